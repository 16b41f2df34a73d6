"""Handle the protocol's requests: list and call tools, list and get prompts."""

import base64
import functools
import traceback

import anyio.to_thread
import mcp.types as t
from mcp import MCPError
from mcp.server.context import ServerRequestContext

from port.core.errors import FileError, PortError
from port.core.schema import Schema
from port.ops.registry import OPERATIONS
from port.ops.support.paging import Json, error_json
from port.server import prompts
from port.server.advice import error_for
from port.server.calls import Answer, Calls, Reporter
from port.server.gate import ToolGate
from port.server.manifest import MANIFEST_DESCRIPTION, MANIFEST_TOOL, Manifest, manifest
from port.server.reply import as_text, encodable, fitted, stamped, stamped_schema
from port.server.rom_cache import RomCache
from port.server.tools import ToolGroup, by_name, check_arguments, page_asked, paged_input_schema
from port.server.watch import Watch

_READ_ONLY = t.ToolAnnotations(
    read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)

Context = ServerRequestContext[object, object]


class InternalError(PortError):
    code = "internal_error"


class Handlers:
    def __init__(self, rom_cache: RomCache) -> None:
        self._rom_cache, self._watch, self._gate = rom_cache, Watch(rom_cache.root), ToolGate()
        self._calls = Calls(rom_cache, self._watch, self._gate)
        self._tools: dict[str, ToolGroup] = {}

    def _check_source(self) -> None:
        """Before each request. The first imports the measurements; the handshake does not."""
        if not self._tools:
            from port.ops.context.tools import CONTEXT_OPERATIONS

            tools = by_name((*CONTEXT_OPERATIONS, *OPERATIONS))
            for tool in tools.values():
                _ = tool.records
            self._gate.code_imported({module for one in tools.values() for module in one.modules})
            self._tools = tools
        self._gate.look_again()

    async def list_tools(self, _: Context, __: object) -> t.ListToolsResult:
        self._check_source()
        gives = stamped_schema([Manifest])
        listed = [_tool(MANIFEST_TOOL, MANIFEST_DESCRIPTION, _manifest_takes(), gives)]
        for tool in self._tools.values():
            if (standing := self._gate.weakest(tool.modules)).validated:
                description = f"{tool.description} Highest control tier passed: {standing.tier}."
                listed.append(_tool(tool.name, description, tool.input_schema, tool.output_schema))
        return t.ListToolsResult(tools=listed)

    async def call_tool(self, ctx: Context, params: t.CallToolRequestParams) -> t.CallToolResult:
        try:
            data, picture = await self._answer(ctx, params.name, params.arguments or {})
        except PortError as error:
            # No structured content: some clients hold it to the output schema even on an error.
            failure = self._stamped(error_json(error_for(params.name, error)))
            return t.CallToolResult(content=[_text(as_text(failure))], is_error=True)
        content: list[t.ContentBlock] = [_text(as_text(data))]
        if picture:
            encoded = base64.b64encode(picture.png).decode()
            content.append(t.ImageContent(type="image", data=encoded, mime_type="image/png"))
            content.append(_text(picture.caption.encode(errors="replace").decode()))
        return t.CallToolResult(content=content, structured_content=data, is_error=False)

    async def list_prompts(self, _: Context, __: object) -> t.ListPromptsResult:
        self._check_source()
        offered = self._gate.weakest(self._tools[prompts.TOOL].modules).validated
        return t.ListPromptsResult(prompts=prompts.listed() if offered else [])

    async def get_prompt(self, ctx: Context, params: t.GetPromptRequestParams) -> t.GetPromptResult:
        try:
            arguments = prompts.packet_arguments(params.name, params.arguments or {})
            return prompts.filled((await self._answer(ctx, prompts.TOOL, arguments)).data)
        except PortError as error:
            failure = self._stamped(error_json(error))
            raise MCPError(t.INVALID_PARAMS, failure["error"]["message"], failure) from None

    async def _answer(self, ctx: Context, name: str, arguments: Json) -> Answer:
        reporter = Reporter(ctx.session.report_progress)
        try:
            data, picture = await anyio.to_thread.run_sync(
                self._work, name, arguments, reporter, abandon_on_cancel=True
            )
        except (PortError, MCPError):
            raise
        except OSError as error:
            raise FileError(str(error)) from None
        except Exception as error:
            traceback.print_exc()
            remedy = "This is a fault in portkernel or a plugin. The server's stderr has the trace."
            raise InternalError(f"{name} failed: {error!r}", remedy) from None
        finally:
            reporter.cancelled = True  # if the work is still running, nobody is waiting for it
        return Answer(encodable(data), picture)

    def _work(self, name: str, arguments: Json, reporter: Reporter) -> Answer:
        self._check_source()
        if name == MANIFEST_TOOL:
            return self._manifest(arguments)
        if (tool := self._tools.get(name)) is None:
            raise MCPError(t.INVALID_PARAMS, f"Unknown tool: {name[:80]}", self._stamped({}))
        if not (standing := self._gate.weakest(tool.modules)).validated:
            message = f"{name} is withheld: {standing.why_not}"
            raise MCPError(t.INVALID_PARAMS, message, self._stamped({}))
        return self._calls.answer(tool.choose(arguments), arguments, reporter)

    def _manifest(self, arguments: Json) -> Answer:
        check_arguments(arguments, _manifest_takes())
        (request := page_asked(arguments)).check(Manifest)
        standings = {name: self._gate.weakest(tool.modules) for name, tool in self._tools.items()}
        result = manifest(self._rom_cache, self._watch, standings)
        data = fitted(result, request, whole_page="limit" in arguments)
        return Answer(stamped(data, result.result.snapshot))

    def _stamped(self, data: Json) -> Json:
        return stamped(data, self._watch.index().snapshot)


@functools.cache
def _manifest_takes() -> Schema:
    return paged_input_schema({}, [], [Manifest])


def _tool(name: str, description: str, takes: Schema, gives: Schema) -> t.Tool:
    return t.Tool(
        name=name,
        description=description,
        input_schema=takes,
        output_schema=gives,
        annotations=_READ_ONLY,
    )


def _text(text: str) -> t.TextContent:
    return t.TextContent(type="text", text=text)
