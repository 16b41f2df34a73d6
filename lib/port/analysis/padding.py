"""Padding: runs of 0x00 or 0xFF, as stored or once decrypted, and what each length shows."""

import bisect
import enum
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.rom.image import Program

ERASED = 0xFF
FILLS = (ERASED, 0x00)


class Shortest(enum.IntEnum):
    """How long a run must be for each conclusion: the longer, the more a mistake would cost."""

    BLANK = 8  # it holds no value that could be lost
    UNUSED = 32  # of 0xFF: no row or record that the game reads starts like this
    RUN = 64  # it may be free space; fewer equal bytes are ordinary data
    PADDING = 0x100  # it likely ends what comes before it
    GAP = 0x1000  # it is surely no part of a table


_UNUSED = bytes([ERASED]) * Shortest.UNUSED


class FillRun(NamedTuple):
    start: int
    end: int
    fill: int

    @property
    def size(self) -> int:
        return self.end - self.start


def fill_spans(view: bytes, fill: int, shortest: Shortest) -> tuple[Ints, Ints]:
    """The offsets at which each run of `fill` starts and ends."""
    equal = np.frombuffer(view, np.uint8) == fill
    for half in (1, 2, 4):  # so that only runs of eight are listed; noise has many shorter ones
        equal = equal[:-half] & equal[half:]
    starts, ends = masks.runs(equal)
    ends = ends + (Shortest.BLANK - 1)
    long = ends - starts >= shortest
    return starts[long], ends[long]


def _runs(program: Program) -> Ints:
    """A row for each run: the fields of `FillRun`."""

    def find() -> Ints:
        views, found = [program.data], []
        if program.opcodes != program.data:
            limit = program.range.end if program.limit is None else program.limit
            views.append(program.opcodes[: max(limit - program.base, 0)])
        for view, fill in itertools.product(views, FILLS):
            starts, ends = (at + program.base for at in fill_spans(view, fill, Shortest.BLANK))
            found.append(np.stack([starts, ends, np.full(len(starts), fill)], axis=1))
        return np.concatenate(found)

    return program.derived(FillRun, find)


def fill_runs(program: Program, shortest: Shortest) -> Iterator[FillRun]:
    runs = _runs(program)
    return map(FillRun._make, runs[runs[:, 1] - runs[:, 0] >= shortest].tolist())


def not_blank(program: Program, chosen: Mask) -> Mask:
    """Those of the `chosen` bytes that hold something."""
    starts, ends, _ = _runs(program).T
    return chosen & ~masks.from_spans(starts, ends, program.range)


def first_gap(program: Program, start: int, end: int) -> int | None:
    """The first address from which erased bytes go on for `Shortest.GAP`, short of `end`."""
    at = program.data.find(bytes([ERASED]) * Shortest.GAP, start - program.base, end - program.base)
    return None if at < 0 else program.base + at


def is_unused(program: Program, address: int) -> bool:
    return program.data.startswith(_UNUSED, address - program.base)


class Padding:
    """The runs of a program that are long enough to end an object."""

    def __init__(self, program: Program) -> None:
        self.spans = sorted(Range(r.start, r.end) for r in fill_runs(program, Shortest.PADDING))
        self._starts = [span.start for span in self.spans]
        self._edges = np.array([(-1, -1), *((span.start, span.end) for span in self.spans)]).T

    def has(self, addresses: Ints) -> Mask:
        starts, ends = self._edges
        return np.asarray(addresses < ends[starts.searchsorted(addresses, "right") - 1])

    def at(self, address: int) -> Range | None:
        index = bisect.bisect(self._starts, address) - 1
        return self.spans[index] if index >= 0 and address in self.spans[index] else None
