"""Send a worker thread's progress to the client, and cancel its work."""

import time
from collections.abc import Callable, Coroutine
from typing import Any

import anyio.from_thread

from port.core.progress import Cancelled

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
