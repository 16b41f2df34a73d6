"""Applies a layout to the bytes of one object: which values are addresses, and which may be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.may_read.model import DataLayout, FlowEntry, Offsets, Read, Source
from port.analysis.padding import is_unused
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import LOWEST
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.rom.image import View

_NEAR = 0x400  # a variable may be a field of a struct that starts this far away


class Pointer(NamedTuple):
    operand: int
    size: int  # 2 for a short address
    target: int
    runs: bool
    source: Source  # where the dataflow of its value starts


class Columns:
    """`span` starts at the object. Its end is where something else is known to start."""

    def __init__(self, survey: Survey, layouts: Layouts, layout: DataLayout, span: Range) -> None:
        self._survey, self._program = survey, survey.program
        self._layouts, self._layout = layouts, layout
        self._start, self.end = span.start, span.end
        self.pointers: list[Pointer] = []
        self.offsets: list[tuple[int, Source]] = []  # what they lead to
        self.unsure: list[int] = []
        self.short: list[int] = []  # those of `unsure` that are words
        for offsets in layout.offsets:
            self.offsets += self._offset_targets(offsets)
        for read in layout.reads:
            meaning = layouts.value(read).meaning if read.size > 1 else "number"
            if meaning == "address":
                self._addresses(read)
            elif meaning == "unknown" and read.size == 4:
                used = layouts.value(read).reads or layouts.value(read).runs
                for at in self._places(read):
                    value = self._program.number(at, 4, read.view)
                    flagged = used and self._may_be_flagged(read, at, value)
                    self.unsure += [at] * bool(flagged or self._may_point(at, read.view))

    def possible_pointers(self) -> list[int]:
        """Each long that could be an address, for data whose readers are not all known."""
        return [at for at in self._in_range() if self._may_point(at, "data")]

    def unread_links(self) -> list[int]:
        """Longs that no known instruction reads, and that point into the object itself."""
        return [
            at
            for at in self._in_range()
            if self._start <= self._program.number(at, 4, "data") < self.end
            if not any(read.covers(at - self._start) for read in self._layout.reads)
        ]

    def _in_range(self) -> list[int]:
        first = self._start + self._start % 2
        data = self._program.read(first, max(self.end - first, 0) & ~1, "data")
        high = np.frombuffer(data, ">u2")[:-1]
        return [first + 2 * n for n in np.flatnonzero((high <= 0xFF) | (high == 0xFFFF)).tolist()]

    def _places(self, read: Read) -> Iterator[int]:
        """`end` may come nearer on the way, as the column's own targets are found."""
        for at in places(self._layout, read, Range(self._start, self.end)):
            if at + read.size > self.end:
                return
            if not at % 2:
                yield at

    def _offset_targets(self, offsets: Offsets) -> Iterator[tuple[int, Source]]:
        read = offsets.read
        for at in self._places(read):
            value = self._program.number(at, read.size, read.view, signed=True)
            origin = (at - read.offset if offsets.moving else self._start) + offsets.base
            if value and self._program.holds(target := origin + value):
                # A header says nothing of where its other fields end.
                if read.stride and not self._is_contested(read, at - self._start):
                    self._cut(at, target)
                yield target, offsets.target

    def relative_targets(self) -> Iterator[int]:
        """Where a distance may lead, if each word that could be one is."""
        for read in self._layout.relative:
            for at in self._places(read):
                value = self._program.number(at, read.size, read.view, signed=True)
                if not value % 2 and self._program.holds(at + value):
                    yield at + value + read.size * (value < 0)

    def _addresses(self, read: Read) -> None:
        source, runs = frozenset([FlowEntry(read.value)]), self._layouts.value(read).runs
        proven = True
        for at in self._places(read):
            value = self._program.number(at, read.size, read.view, signed=True)
            if value in (0, -1):
                continue
            target = value & BUS_MASK
            known = target in self._program.ram or (read.size == 4 and self._in_program(target))
            proven &= known and not (runs and target % 2)
            if proven and not self._is_contested(read, at - self._start):
                self.pointers.append(Pointer(at, read.size, target, runs, source))
                if read.stride:
                    self._cut(at, target)
            elif read.size == 4 and self._may_be_flagged(read, at, value):
                self.unsure.append(at)
            elif read.size == 2 and may_be_short(self._survey, value & 0xFFFF):
                self.unsure.append(at)
                self.short.append(at)

    def _may_be_flagged(self, read: Read, at: int, value: int) -> bool:
        """In a script, every word and a half would pass for a pointer with a flag byte."""
        in_rows = not 0 < read.stride < 4
        return self._may_point(at, read.view) or (
            in_rows and may_point(self._survey, value & BUS_MASK)
        )

    def _cut(self, at: int, target: int) -> None:
        """A list ends where the nearest thing that it leads to begins."""
        if at < target < self.end:
            self.end = target

    def _is_contested(self, read: Read, offset: int) -> bool:
        """May another instruction read these bytes as something else?"""
        return any(
            # A pointer's top byte may hold flags.
            any(map(other.covers, range(offset + (read.size == 4), offset + read.size)))
            for other in self._layout.reads
            if other.at != read.at
            if other.size != read.size
            or (other.offset - read.offset) % (other.stride or read.size)
            or self._layouts.value(other).meaning == "unknown"
            or self._layouts.value(other).counted
        )

    def _in_program(self, target: int) -> bool:
        return target >= LOWEST and self._program.holds(target)

    def _may_point(self, at: int, view: View) -> bool:
        return may_point(self._survey, self._program.number(at, 4, view))


def places(layout: DataLayout, read: Read, span: Range) -> range:
    """The addresses at which `read` may read the object in `span`."""
    first, last = span.start + read.offset, span.end - read.size
    if read.last is not None:
        last = min(last, span.start + read.last)
    # An index that was scaled before it was stored shows no stride, but values do not overlap.
    least = read.size if len(layout.reads) == 1 else min(read.size, 2)
    stride = max(read.stride, least) if read.stride else span.size + 1
    if first < span.start:
        first = span.start + read.offset % stride if read.stride else last + 1
    return range(first, last + 1, stride)


def may_point(survey: Survey, value: int) -> bool:
    """Could this long be an address that a move changes?"""
    program = survey.program
    if value & BUS_MASK in program.ram:
        return value >> 24 == 0 or 0xFFFF8000 <= value < 0xFFFFFF00  # not a small negative number
    if value < LOWEST or not program.holds(value):
        return False
    if is_unused(program, value):
        return False
    at = int(survey.starts.searchsorted(value))
    return not survey.code[value - program.base] or survey.starts[at : at + 1].tolist() == [value]


def may_be_short(survey: Survey, word: int) -> bool:
    """Could this word be the short address of a variable that the program names?"""
    near = np.abs(survey.references.target - (0xFF0000 | word)) < _NEAR
    return word >= 0x8000 and bool(near.any())
