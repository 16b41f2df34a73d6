"""Runs of free space, and what fits in them."""

from collections.abc import Iterable, Sequence

from port.core.address import BUS_MASK
from port.core.ranges import Range

ANYWHERE = Range(0, BUS_MASK + 1)


def clipped(runs: Iterable[Range], window: Range) -> list[Range]:
    return [
        Range(max(run.start, window.start), min(run.end, window.end))
        for run in runs
        if run.overlaps(window)
    ]


def usable(run: Range, align: int, phase: int) -> Range:
    """The part of `run` from its first address that is `phase` past a multiple of `align`."""
    return Range(min(run.start + (phase - run.start) % align, run.end), run.end)


def snuggest(runs: Sequence[Range], size: int, align: int, phase: int) -> int | None:
    """The start of the smallest run that holds `size` bytes, which keeps long runs whole."""
    fitting = [run for run in (usable(r, align, phase) for r in runs) if run.size >= size]
    return min(fitting, key=lambda run: (run.size, run.start)).start if fitting else None


def largest(runs: Iterable[Range], align: int, phase: int) -> int:
    return max((usable(run, align, phase).size for run in runs), default=0)
