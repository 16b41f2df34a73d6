"""Lines for the MCP server. Each request must get a well-formed reply, and so must the next."""

import contextlib
import io
import json
import sys
from typing import Any
from unittest import mock

import anyio
import mcp.types as t

from fuzz import trees
from fuzz.target import Target
from fuzz.world import World
from port.core.json import strict_json
from port.core.result import Validation
from port.server.app import make_server
from port.server.handlers import Handlers
from port.server.transport import serve_streams

_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}
_HOST, _FIRST = {"rom": "host"}, {"port": "first"}
_CALLS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("harness_snapshot", {"limit": 2}),
    ("blocker_summary", _FIRST),
    ("evidence_matrix", {**_FIRST, "lane": "walk"}),
    ("context_search", {"query": "walks", "kind": "note"}),
    ("artifact_lookup", {"query": "one.json"}),
    ("port_games", _HOST),
    ("port_codeblock_survey", {**_HOST, "range": "0x400:0x500", "why": "helper"}),
    ("port_read", {**_HOST, "at": 0x1000, "type": "pointer", "count": 2, "view": "data"}),
    ("port_read", {**_HOST, "find": "4e75", "range": "0x400:0x500"}),
    ("port_capacity", {**_HOST, "blocks": [0x100], "code_blocks": ["0x20"], "align": 2}),
    ("port_rebase_plan", {**_HOST, "ranges": ["0x490:0x49e"], "to": [0x2000], "repair": True}),
    ("port_directory_rows", {**_HOST, "fighter": "Bob"}),
    ("port_idtables", {**_HOST, "id_offset": 0x52, "id_step": 2, "id_size": 1}),
    ("port_idtables", {**_HOST, "id": 4}),
    ("port_footprint", {**_HOST, "fighter": 2}),
    ("port_tiles", {**_HOST, "fighter": "Bob", "picture": True}),
    ("port_engine_match", {"donor": "raw", "host": "host", "at": [0x480]}),
    ("port_merge_classify", {"original": "raw", "hacks": ["hack", "other"]}),
    ("port_facts", {"rom": "raw", "text": "speed", "history": True}),
    ("port_ledger", {"name": "raw", "at": 0x2000}),
    ("port_check", {"build": "cartridge"}),
)


def _line(method: str, id: int | str | None = 1, **params: Any) -> bytes:
    named = {} if id is None else {"id": id}
    return (
        f"{json.dumps({'jsonrpc': '2.0', **named, 'method': method, 'params': params})}\n".encode()
    )


def _vouching() -> contextlib.AbstractContextManager[object]:
    """In place of receipts, which any edit makes stale: withheld tools would go unfuzzed."""
    return mock.patch(
        "port.workspace.gate.ReceiptCheck.standing",
        lambda _, name: Validation(name, True, "sample"),
    )


def lines(world: World) -> Target:
    _ = world.records
    with _vouching():
        handlers = Handlers(world.rom_cache)
    client = {"name": "fuzz", "version": "0"}
    before = _line("initialize", "hello", **_HELLO, clientInfo=client)
    before += _line("notifications/initialized", None)
    after = b"\n" + _line("ping", "still there")

    def run(data: bytes) -> list[Any]:
        out, faults = io.BytesIO(), list[BaseException | None]()
        # The server answers a fault of its own in good form, and prints it. Here it counts.
        noting = mock.patch("traceback.print_exc", lambda: faults.append(sys.exception()))
        with _vouching(), noting:
            anyio.run(serve_streams, make_server(handlers), io.BytesIO(before + data + after), out)
        for fault in filter(None, faults):
            raise fault
        replies = list(map(strict_json, out.getvalue().decode().split("\n")[:-1]))
        for reply in replies:
            t.jsonrpc_message_adapter.validate_python(reply)
            assert reply.get("error", {}).get("code") != t.INTERNAL_ERROR, reply
        assert {"jsonrpc": "2.0", "id": "still there", "result": {}} in replies
        return replies

    seeds = [_line("tools/call", name=name, arguments=arguments) for name, arguments in _CALLS]
    seeds += [
        _line("prompts/get", name="artifact_audit", arguments=_FIRST),
        _line("prompts/list", _meta={"progressToken": 1})
        + _line("notifications/cancelled", None, requestId=2),
    ]
    return Target(seeds, run, trees.json_lines(seeds))
