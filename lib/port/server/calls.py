"""Answer one tool call in a worker thread, which reports its progress and can be cancelled."""

import contextlib
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple

import anyio.from_thread
import attrs

from port.analysis.rom import Rom
from port.core.errors import ArgumentError, FileError, PortError
from port.core.progress import Cancelled, Listener, listening, stage
from port.core.result import Result
from port.ops.support.arguments import ROM
from port.ops.support.declare import record_of, with_receipts
from port.ops.support.paging import Json
from port.server.advice import result_for
from port.server.gate import ToolGate
from port.server.limits import KEPT_RESULTS, LISTED_ROMS
from port.server.pictures import PAINTERS, PICTURE, ToolPicture
from port.server.reply import fitted, stamped
from port.server.rom_cache import RomCache
from port.server.tools import Tool
from port.server.watch import Watch
from port.server.workspace_session import WorkspaceSession
from port.workspace.argument_checks import WORKSPACE
from port.workspace.file_index import FileIndex

_ATTEMPTS = 3
_Key = tuple[Tool, int | None, tuple[tuple[str, Any], ...]]  # with the workspace's edition


class Answer(NamedTuple):
    data: Json
    picture: ToolPicture | None = None


class Calls:
    def __init__(self, rom_cache: RomCache, watch: Watch, gate: ToolGate) -> None:
        self._rom_cache, self._watch, self._gate = rom_cache, watch, gate
        self._session = WorkspaceSession(rom_cache)
        self._results: dict[_Key, Result[Any]] = {}
        self._busy = threading.Lock()

    def answer(self, tool: Tool, arguments: Json, listener: Listener) -> Answer:
        """Answer about one state of the workspace. An edit during the call restarts it."""
        with listening(listener), self._turn():
            index = self._watch.index()
            for _ in range(_ATTEMPTS):
                outcome: Answer | PortError
                try:
                    outcome = self._attempt(tool, arguments, index)
                except PortError as error:
                    outcome = error
                before, index = index, self._watch.index()
                lent = tool.operation.takes_workspace and isinstance(outcome, Answer)
                if index.snapshot == before.snapshot and (not lent or self._session.holds()):
                    if isinstance(outcome, PortError):
                        raise outcome
                    return outcome
        raise FileError("the workspace kept changing while it was being read", "Ask again.")

    def _attempt(self, tool: Tool, arguments: Json, index: FileIndex) -> Answer:
        values, request = tool.read(arguments)
        operation, declared = tool.operation, tool.operation.declared
        roms = [p.name for p in operation.parameters if p.spelling is ROM and p.name in values]
        if declared.overview and not roms:
            confined = attrs.evolve(self._rom_cache.workspace(), may_read=self._rom_cache.may_read)
            result = declared.overview(confined, self._rom_cache.plugins)
        else:
            request.check(record_of(operation.function))
            values |= {name: self._load(values[name], declared.allow_missing) for name in roms}
            result = self._measure(tool, values, index)
        result = with_receipts(result, declared.controls, standing=self._gate.standing)
        result, picture = result_for(tool.name, result), None
        if arguments.get(PICTURE):
            picture = PAINTERS[tool.name].draw(result.result, values)
        if operation.takes_workspace:
            request = attrs.evolve(request, snapshot=index.snapshot)
        data = fitted(result, request, whole_page="limit" in arguments)
        return Answer(stamped(data, index.snapshot), picture)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """One at a time: two calls must not survey the same ROM twice, or hold twice the memory."""
        while not self._busy.acquire(timeout=0.5):
            stage("waiting for another call")
        try:
            stage("starting")  # it may have been cancelled while it waited
            yield
        finally:
            self._busy.release()

    def _load(self, ids: str | tuple[str, ...], allow_missing: bool) -> Rom | tuple[Rom, ...]:
        if isinstance(ids, str):
            return self._rom_cache.rom(ids, allow_missing)
        if len(ids) > LISTED_ROMS:
            raise ArgumentError(f"{len(ids)} sets are named", f"Name at most {LISTED_ROMS}.")
        return tuple(self._rom_cache.rom(name, allow_missing) for name in ids)

    def _measure(self, tool: Tool, values: dict[str, Any], index: FileIndex) -> Result[Any]:
        """Run the operation, and keep its result for later pages. A reloaded set misses."""
        edition, supplied = None, {}
        if tool.operation.takes_workspace:
            supplied[WORKSPACE], edition = self._session.workspace(index)
        for key in list(self._results):
            given = (one for _, v in key[2] for one in (v if isinstance(v, tuple) else (v,)))
            outdated = edition is not None and key[1] not in (None, edition)
            if outdated or not all(self._rom_cache.holds(v) for v in given if isinstance(v, Rom)):
                del self._results[key]
        key = (tool, edition, tuple(values.items()))
        result = self._results.pop(key, None) or tool.operation.function(**supplied, **values)
        self._results[key] = result
        if len(self._results) > KEPT_RESULTS:
            del self._results[next(iter(self._results))]
        return result


_INTERVAL = 0.25  # seconds; a quicker call reports nothing

Report = Callable[[float, float | None, str], Coroutine[Any, Any, None]]


class Reporter:
    def __init__(self, report: Report | None) -> None:
        self.cancelled = False
        self._report = report
        self._sent = 0
        self._due = time.monotonic() + _INTERVAL

    def __call__(self, name: str, done: int, total: int | None) -> None:
        if self.cancelled:
            raise Cancelled
        if self._report and time.monotonic() >= self._due:
            # Progress must rise, and nobody knows how many stages are left: so it counts reports.
            self._sent += 1
            message = f"{name}: {done:,} of {total:,}" if total else name
            anyio.from_thread.run(self._report, self._sent, None, message)
            self._due = time.monotonic() + _INTERVAL
