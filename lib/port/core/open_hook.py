"""Report the files that plugins and build steps open, through Python's audit events."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Listener = Callable[[Path, bool], object]  # a file, and whether it is opened for writing
_thread = threading.local()


@contextlib.contextmanager
def on_open(listener: Listener) -> Iterator[None]:
    """Call `listener` just before this thread opens a file. It must not open one itself."""
    _install()
    outer = getattr(_thread, "listeners", ())
    _thread.listeners = (*outer, listener)
    try:
        yield
    finally:
        _thread.listeners = outer


@functools.cache
def _install() -> None:
    sys.addaudithook(_hook)  # for good: a hook cannot be removed


def _hook(event: str, args: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(args[0], int):
        for listener in getattr(_thread, "listeners", ()):
            writes = bool(args[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT))
            listener(Path(os.fsdecode(args[0])).absolute(), writes)
