"""Report progress from long work. It does nothing unless a front end listens.

A listener may raise `Cancelled`, which unwinds the work from that checkpoint. So never put one
where an exception would leave something half written or half remembered.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
# The stage's name, how much of it is done, and of how much if that is known.
Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


class Cancelled(BaseException):
    """As with KeyboardInterrupt, code that catches a plugin's or a file's faults lets it by."""


def stage(name: str, done: int = 0, total: int | None = None) -> None:
    """Cheap enough for each turn of a loop. `name` reads like "tracing code"."""
    if listener := _listener.get():
        listener(name, done, total)


def tracked(name: str, items: Collection[T]) -> Iterator[T]:
    """`items`, with a checkpoint before each."""
    total = len(items)
    for done, item in enumerate(items):
        stage(name, done, total)
        yield item


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hear the checkpoints that this thread passes."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
