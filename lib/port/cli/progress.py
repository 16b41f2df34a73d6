"""A progress bar on stderr, for a command that keeps a person waiting.

It is one line of plain characters. A live display such as rich's would hide the cursor and own the
terminal, but commands ask questions, print as they go, and replace their own process.
"""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, TextIO, cast

from port.core.progress import listening
from port.views.words import printable

DELAY = 1.0  # seconds of silence before the bar appears
_TICK = 0.1
_CELLS = 24
_PULSE = "===="  # moves to and fro when the total is not known


@contextlib.contextmanager
def shown() -> Iterator[None]:
    """With stdout piped, whatever reads it may be drawing on the terminal, so there is no bar."""
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    if not on_terminal or os.environ.get("TERM") == "dumb":
        yield
        return
    bar = _Bar(sys.stderr)
    painter = threading.Thread(target=bar.paint, daemon=True)
    out, err = (
        cast(TextIO, _BarClearingStream(stream, bar)) for stream in (sys.stdout, sys.stderr)
    )
    try:
        with listening(bar.hear), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            painter.start()
            yield
    finally:
        bar.ended.set()
        bar.hide()


def line(name: str, done: int, total: int | None, seconds: float) -> str:
    if total:
        cells, count = "=" * (_CELLS * min(done, total) // total), f" {done:,}/{total:,}"
    else:
        room = _CELLS - len(_PULSE)
        cells, count = " " * abs(int(seconds / _TICK) % (2 * room) - room) + _PULSE, ""
    return f"[{cells:{_CELLS}}] {seconds:.0f}s {printable(name)}{count}"


class _Bar:
    def __init__(self, terminal: TextIO) -> None:
        self.ended = threading.Event()
        self._terminal = terminal
        self._lock = threading.RLock()
        self._began = self._quiet_since = time.monotonic()
        self._stage: tuple[str, int, int | None] | None = "working", 0, None
        self._drawn = 0  # characters

    def hear(self, name: str, done: int, total: int | None) -> None:
        self._stage = name, done, total

    def paint(self) -> None:
        with contextlib.suppress(OSError):  # the terminal has gone
            while not self.ended.wait(_TICK):
                with self._lock:
                    now, stage = time.monotonic(), self._stage
                    if stage and now - self._quiet_since >= DELAY and not self.ended.is_set():
                        # A line that wraps cannot be drawn over.
                        columns = os.get_terminal_size(self._terminal.fileno()).columns or 80
                        self._draw(line(*stage, now - self._began)[: columns - 1])

    def hide(self) -> None:
        """Until the next checkpoint, since what is printed next may be a question."""
        with self._lock:
            self._stage, self._quiet_since = None, time.monotonic()
            if self._drawn:
                self._draw("")

    def _draw(self, text: str) -> None:
        covering, self._drawn = text.ljust(self._drawn), len(text)
        self._terminal.write(f"\r{covering}\r")
        self._terminal.flush()


class _BarClearingStream:
    """A stream that clears the bar away before anything is printed."""

    def __init__(self, stream: TextIO, bar: _Bar) -> None:
        self._stream, self._bar = stream, bar

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._bar.hide()
        return self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._bar.hide()
        self._stream.writelines(lines)

    def flush(self) -> None:
        self._bar.hide()
        self._stream.flush()
