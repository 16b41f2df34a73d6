"""Refuse calls out of order and unknown parameters, which the SDK lets through."""

from typing import Any

import mcp.types as t
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

_FIRST_WITHOUT_HANDSHAKE = "2026-07-28"
_PARAMETERS = {
    "tools/call": {"name", "arguments", "_meta"},
    "tools/list": {"cursor", "_meta"},
    "prompts/get": {"name", "arguments", "_meta"},
    "prompts/list": {"cursor", "_meta"},
    "ping": {"_meta"},
}


class Lifecycle:
    def __init__(self) -> None:
        self._greeted = False
        self._ready = False

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        given = set(ctx.params or ())
        if unknown := sorted(given - _PARAMETERS.get(ctx.method, given)):
            raise MCPError(t.INVALID_PARAMS, f"Unknown parameter {unknown[0][:40]!r}")
        if ctx.protocol_version >= _FIRST_WITHOUT_HANDSHAKE or ctx.method == "ping":
            return await call_next(ctx)
        if ctx.method == "initialize":
            if self._greeted:
                raise MCPError(t.INVALID_REQUEST, "This connection is already initialized")
            result = await call_next(ctx)
            self._greeted = True
            return result
        if ctx.method == "notifications/initialized":
            if not self._greeted:
                return None
            self._ready = True
        elif not self._ready and ctx.method.startswith(("tools/", "prompts/")):
            raise MCPError(t.INVALID_REQUEST, "Send initialize, then notifications/initialized")
        return await call_next(ctx)
