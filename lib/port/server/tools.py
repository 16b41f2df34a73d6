"""Make an operation's MCP schemas, and read its arguments. Operations may share a tool."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from port.core.errors import ArgumentError
from port.core.schema import Schema
from port.ops.support.declare import record_of
from port.ops.support.paging import DEFAULT_LIMIT, Json, PageRequest, item_types
from port.ops.support.signature import DeclaredOperation, Parameter
from port.server.limits import PAGE_ITEMS
from port.server.pictures import PAINTERS, PICTURE
from port.server.reply import stamped_schema


@attrs.frozen(eq=False)
class Tool:
    name: str
    operation: DeclaredOperation

    @functools.cached_property
    def records(self) -> list[type]:
        functions = (self.operation.function, self.operation.declared.overview)
        return [record_of(function) for function in functions if function]

    @functools.cached_property
    def input_schema(self) -> Schema:
        parameters = self.operation.parameters
        properties = {p.name: _property(p) for p in parameters}
        if painter := PAINTERS.get(self.name):
            properties[PICTURE] = {"type": "boolean", "description": painter.help}
        return paged_input_schema(
            properties, [p.name for p in parameters if p.required], self.records
        )

    def read(self, arguments: Json) -> tuple[dict[str, Any], PageRequest]:
        """The operation's arguments, with ROMs still as ids, and the page that is asked for."""
        check_arguments(arguments, self.input_schema)
        given = (p for p in self.operation.parameters if p.name in arguments)
        request = page_asked(arguments, self.operation.main_list(arguments))
        values = {p.name: p.read(arguments[p.name]) for p in given}
        if arguments.get(PICTURE):
            values |= PAINTERS[self.name].implies
        return values | self.operation.flags_for(request.name), request


def paged_input_schema(properties: Schema, required: list[str], records: Sequence[type]) -> Schema:
    """With the arguments for paging. The server's instructions explain those once for all."""
    lists = dict.fromkeys(name for record in records for name in item_types(record))
    paging = {
        "list": {"enum": list(lists)},
        "limit": {"type": "integer", "minimum": 1, "maximum": PAGE_ITEMS},
        "cursor": {"type": "string"},
    }
    return {
        "type": "object",
        "properties": properties | paging,
        "required": required,
        "additionalProperties": False,
    }


def page_asked(arguments: Json, main_list: str | None = None) -> PageRequest:
    limit = arguments.get("limit", DEFAULT_LIMIT)
    return PageRequest(arguments.get("list", main_list), limit, arguments.get("cursor"))


def check_arguments(arguments: Json, schema: Schema) -> None:
    from jsonschema.exceptions import best_match

    if error := best_match(_validator()(schema).iter_errors(arguments)):
        name = f"{error.absolute_path[0]}: " if error.absolute_path else ""
        known = ", ".join(schema["properties"]) or "none"
        raise ArgumentError(f"{name}{error.message[:300]}", f"The arguments are: {known}.")


@functools.cache
def _validator() -> Any:
    """JSON Schema counts 5.0 as an integer; an address must not arrive as a float."""
    from jsonschema import Draft202012Validator, validators

    strict = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, v: type(v) is int)
    return validators.extend(Draft202012Validator, type_checker=strict)  # type: ignore[no-untyped-call]


def _property(parameter: Parameter) -> Schema:
    one, form = parameter.spelling.schema, parameter.spelling.in_json
    shape = {"type": "array", "items": one, "maxItems": 4096} if parameter.many else one
    said = f"{parameter.help} {form}".strip()
    return {**shape, "description": said} if said else shape


@attrs.frozen(eq=False)
class ToolGroup:
    name: str
    tools: tuple[Tool, ...]

    @property
    def modules(self) -> tuple[str, ...]:
        """Those whose receipts it needs."""
        return tuple(module for tool in self.tools for module in tool.operation.declared.controls)

    @property
    def records(self) -> list[type]:
        return [record for tool in self.tools for record in tool.records]

    @property
    def description(self) -> str:
        several = len(self.tools) > 1
        texts = (f"With {_needs(t)}: " * several + t.operation.description for t in self.tools)
        return " ".join(" ".join(texts).split())

    @functools.cached_property
    def output_schema(self) -> Schema:
        return stamped_schema(self.records)

    @functools.cached_property
    def input_schema(self) -> Schema:
        schemas = [tool.input_schema for tool in self.tools]
        properties = {key: value for one in schemas for key, value in one["properties"].items()}
        lists = dict.fromkeys(name for one in schemas for name in one["properties"]["list"]["enum"])
        properties["list"] = {**properties["list"], "enum": list(lists)}
        required = [key for key in properties if all(key in one["required"] for one in schemas)]
        return {**schemas[0], "properties": properties, "required": required}

    def choose(self, arguments: Json) -> Tool:
        """Of those whose required arguments are all there, the one that requires the most."""
        check_arguments(arguments, self.input_schema)
        fitting = [t for t in self.tools if arguments.keys() >= set(t.input_schema["required"])]
        if not fitting:
            choices = "; or ".join(map(_needs, self.tools))
            raise ArgumentError("required arguments are missing", f"Give {choices}.")
        return max(fitting, key=lambda tool: len(tool.input_schema["required"]))


def _needs(tool: Tool) -> str:
    return " and ".join(tool.input_schema["required"])


def by_name(operations: Iterable[DeclaredOperation]) -> dict[str, ToolGroup]:
    tools: dict[str, list[Tool]] = {}
    for operation in operations:
        if name := operation.declared.tool:
            tools.setdefault(name, []).append(Tool(name, operation))
    return {name: ToolGroup(name, tuple(forms)) for name, forms in tools.items()}
