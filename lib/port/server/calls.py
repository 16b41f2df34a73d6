"""Answering one tool call. This runs in a worker thread."""

import threading
from typing import Any

from port.core.errors import ArgumentError
from port.core.result import Result
from port.measure.rom import Rom
from port.ops.arguments import ROM
from port.ops.declare import WORKSPACE, vouched
from port.ops.lists import Json
from port.ops.signature import record_of
from port.server.limits import KEPT_RESULTS, LISTED_ROMS
from port.server.reply import fitted
from port.server.shelf import Shelf
from port.server.tools import Tool
from port.server.wording import result_for

_Key = tuple[str, tuple[tuple[str, Any], ...]]


class Calls:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._results: dict[_Key, Result[Any]] = {}
        # One at a time: two calls must not survey the same ROM twice, or hold twice the memory.
        self._turn = threading.Lock()

    def answer(self, tool: Tool, arguments: Json) -> Json:
        values, request = tool.read(arguments)
        declared = tool.operation.declared
        roms = [p.name for p in tool.operation.parameters if p.spelling is ROM and p.name in values]
        with self._turn:
            if declared.overview and not roms:
                shelf = self._shelf
                result = declared.overview(shelf.workspace(), shelf.plugins, shelf.may_read)
            else:
                request.check(record_of(tool.operation.function))
                values |= {name: self._load(values[name], declared.allow_missing) for name in roms}
                result = self._measure(tool, values)
            result = result_for(tool.name, vouched(result, declared.controls))
            return fitted(result, request, whole_page="limit" in arguments)

    def _load(self, ids: str | tuple[str, ...], allow_missing: bool) -> Rom | tuple[Rom, ...]:
        if isinstance(ids, str):
            return self._shelf.rom(ids, allow_missing)
        if len(ids) > LISTED_ROMS:
            raise ArgumentError(f"{len(ids)} sets are named", f"Name at most {LISTED_ROMS}.")
        return tuple(self._shelf.rom(name, allow_missing) for name in ids)

    def _measure(self, tool: Tool, values: dict[str, Any]) -> Result[Any]:
        """Kept, so that the next page costs nothing. A Rom equals only itself, so a changed
        set, which the shelf loads anew, misses."""
        if tool.operation.takes_workspace:
            return tool.operation.function(**values, **{WORKSPACE: self._shelf.lent()})
        for key in list(self._results):
            given = (one for _, v in key[1] for one in (v if isinstance(v, tuple) else (v,)))
            if not all(self._shelf.holds(v) for v in given if isinstance(v, Rom)):
                del self._results[key]
        key = (tool.name, tuple(values.items()))
        result = self._results.pop(key, None) or tool.operation.function(**values)
        self._results[key] = result
        if len(self._results) > KEPT_RESULTS:
            del self._results[next(iter(self._results))]
        return result
