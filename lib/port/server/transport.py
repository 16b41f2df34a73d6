"""JSON-RPC over stdio, stricter than the SDK's own transport.

The SDK accepts duplicate keys, NaN, bad UTF-8 and lines of any length, answers nothing to text
that is not JSON, and drops calls in flight when stdin closes.
"""

import json
import os
from typing import Any, BinaryIO

import anyio
import anyio.to_thread
import mcp.types as t
from mcp.server import Server
from mcp.shared.message import SessionMessage

from port.core.json import strict_json
from port.server.limits import MESSAGE_BYTES

BROKEN_TRANSPORT = 4
_GRACE_SECONDS = 300  # for calls in flight when stdin closes

Message = t.JSONRPCRequest | t.JSONRPCNotification


class BadMessage(Exception):
    def __init__(self, code: int, reason: str, request_id: int | str | None = None) -> None:
        error = t.ErrorData(code=code, message=reason.partition("\n")[0][:200])
        self.reply = t.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)


def take_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Keep stdin and stdout for the protocol. From here on, a stray print goes to stderr."""
    wire = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return wire


def decode(line: bytes) -> Message:
    if len(line.rstrip(b"\r\n")) > MESSAGE_BYTES:
        raise BadMessage(t.INVALID_REQUEST, "message over 1 MiB")
    try:
        text = line.decode()
        # Leniently first, to tell bad syntax from a refused value and to learn the id.
        pairs = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise BadMessage(t.PARSE_ERROR, f"not JSON: {error}") from None
    if not isinstance(pairs, tuple):
        raise BadMessage(t.INVALID_REQUEST, "a message is one JSON object; batches are refused")
    ids = [value for key, value in pairs if key == "id"]
    request_id = ids[0] if len(ids) == 1 and _is_id(ids[0]) else None
    try:
        body = strict_json(text)
        json.dumps(body, ensure_ascii=False).encode()  # a lone surrogate raises here
        if unknown := sorted(body.keys() - {"jsonrpc", "id", "method", "params"}):
            raise ValueError(f"unknown field {unknown[0]!r}")
        if ids and request_id is None:
            raise ValueError("an id is a string or an integer")
        return (t.JSONRPCRequest if ids else t.JSONRPCNotification).model_validate(body)
    except (ValueError, RecursionError) as error:
        raise BadMessage(t.INVALID_REQUEST, str(error), request_id) from None


def _is_id(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= 256 and value.isprintable()
    return type(value) is int


def _read_line(stream: BinaryIO) -> bytes:
    try:
        line = tail = stream.readline(MESSAGE_BYTES + 2)
        while tail and not tail.endswith(b"\n"):  # discard the rest of an oversized line
            tail = stream.readline(MESSAGE_BYTES)
    except OSError:
        os._exit(BROKEN_TRANSPORT)
    return line


async def serve_streams(server: Server[Any], wire_in: BinaryIO, wire_out: BinaryIO) -> None:
    """Serve until stdin closes and what was already asked is answered."""
    to_sdk, inbox = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outbox, from_sdk = anyio.create_memory_object_stream[SessionMessage]()
    pending: set[object] = set()
    reader = anyio.CapacityLimiter(1)  # its own, so that queued calls cannot starve it

    def write(message: t.JSONRPCMessage) -> None:
        try:
            wire_out.write(message.model_dump_json(by_alias=True, exclude_unset=True).encode())
            wire_out.write(b"\n")
            wire_out.flush()
        except OSError:
            os._exit(BROKEN_TRANSPORT)  # the reader is blocked on stdin and cannot be joined

    async def pump_in() -> None:
        async with to_sdk:
            while line := await anyio.to_thread.run_sync(_read_line, wire_in, limiter=reader):
                if line.isspace() and len(line) <= MESSAGE_BYTES:
                    continue
                try:
                    message = decode(line)
                except BadMessage as refusal:
                    write(refusal.reply)
                    continue
                if isinstance(message, t.JSONRPCRequest):
                    pending.add(str(message.id))
                elif message.method == "notifications/cancelled":
                    pending.discard(str((message.params or {}).get("requestId")))
                await to_sdk.send(SessionMessage(message))
            with anyio.move_on_after(_GRACE_SECONDS):
                while pending:
                    await anyio.sleep(0.01)

    async def pump_out() -> None:
        async for item in from_sdk:
            write(item.message)
            pending.discard(str(getattr(item.message, "id", None)))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pump_in)
        tasks.start_soon(pump_out)
        await server.run(inbox, outbox, server.create_initialization_options())
