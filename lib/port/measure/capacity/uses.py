"""What the survey's references mean for a blank run in, or just after, the place they name."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.core import masks
from port.core.masks import Ints, Mask
from port.measure.capacity.blanks import Run
from port.measure.capacity.reach import index_of
from port.measure.capacity.rules import (
    GUARD,
    LONG_REACH,
    PREFETCH,
    REACH,
    ROOM,
    ZERO_GUARD,
    Mark,
    Rule,
)
from port.measure.survey.model import Kind, References, Survey

_TAKES_ADDRESS = (Kind.TABLE, Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER)
_GOES_THERE = (Kind.CALL, Kind.JUMP, Kind.BRANCH)


class _Base(NamedTuple):
    """The start of an object whose length nothing states."""

    address: int
    source: int
    reached: bool
    indexed: bool
    reach: int
    proved: bool  # the code keeps its index within `reach`


class Uses:
    def __init__(self, survey: Survey, sized: Mask) -> None:
        """`sized` marks the bytes of tables and records whose length is known."""
        self.survey, self.sized = survey, sized
        self.whole = whole = survey.program.range
        starts, lengths = survey.starts[~survey.inferred], survey.lengths[~survey.inferred]
        self.reached = masks.from_spans(starts, starts + lengths, whole)
        self._guessed = set(survey.starts[survey.inferred].tolist())
        self._stops = np.array(sorted(stop.at for stop in survey.stops), np.int64)

        refs = survey.references
        refs = refs.where((refs.target >= whole.start) & (refs.target < whole.end))
        refs = refs.where(np.argsort(refs.target, kind="stable"))
        at = refs.target - whole.start
        self._joins = np.union1d(refs.target[survey.code[at]], survey.functions)
        self._reads = refs.where(~np.isin(refs.kind, _TAKES_ADDRESS))
        self._plain = refs.where(
            np.isin(refs.kind, _TAKES_ADDRESS[1:]) & ~sized[at] & ~survey.code[at]
        )
        self._tables = sorted(self._indexed(refs.where((refs.kind == Kind.TABLE) & ~sized[at])))
        self._table_starts = np.array([table.address for table in self._tables], np.int64)
        self._proved = [table for table in self._tables if table.proved]
        self._proved_spans = np.array(
            [(table.address, table.address + table.reach) for table in self._proved], np.int64
        ).reshape(-1, 2)
        self._fences = masks.runs(self.reached | sized)[1] + whole.start

    def between_code(self, run: Run) -> bool:
        return self._is(self.reached, run.start - 1) and self._is(self.reached, run.end)

    def marks(self, run: Run, padding: Rule) -> Iterator[Mark]:
        yield from self._guards(run)
        yield from self._direct(run)
        for base in self._bases(run.start, run.end + ROOM):
            yield from _inside(run, base)
        for base in self._last_object(run):
            yield _tail(run, base, padding)
        first, last = self._proved_spans.T
        for number in np.flatnonzero((first < run.end) & (last > run.start)).tolist():
            table = self._proved[number]
            rule = Rule.INDEXED if table.reached else Rule.POSSIBLE_POINTER
            yield Mark(rule, table.address, table.address + table.reach, table.source)

    def _is(self, mask: Mask, address: int) -> bool:
        return address in self.whole and bool(mask[address - self.whole.start])

    def _indexed(self, refs: References) -> Iterator[_Base]:
        columns = refs.target.tolist(), refs.source.tolist(), refs.size.tolist()
        for address, source, size in zip(*columns, strict=True):
            index = index_of(self.survey, source, self._joins)
            if index.highest is not None:
                reach = index.highest + max(size, 4)
            else:
                reach = REACH if index.size == 2 else LONG_REACH
                # A base inside code is biased, as in `table-2*first(pc,d0)`: the rows come after.
                ahead = self.survey.code[address - self.whole.start :][:ROOM]
                address += int(ahead.argmin())
            reached = source not in self._guessed
            yield _Base(address, source, reached, True, reach, index.highest is not None)

    def _bases(self, start: int, end: int) -> Iterator[_Base]:
        yield from self._tables[_between(self._table_starts, start, end)]
        chosen = _between(self._plain.target, start, end)
        seen = set()
        columns = self._plain.target[chosen].tolist(), self._plain.source[chosen].tolist()
        for address, source in zip(*columns, strict=True):
            if (key := (address, source not in self._guessed)) not in seen:
                seen.add(key)
                yield _Base(address, source, key[1], False, REACH, False)

    def _last_object(self, run: Run) -> Iterator[_Base]:
        """The object that the run may be the tail of: no code or other object starts between."""
        fence = _last_below(self._fences, run.start + 1)
        last = max(_last_below(at, run.start) for at in (self._plain.target, self._table_starts))
        if last >= max(fence, 0) and not self._ends_cleanly(run):
            # An array of records is reached through each of its columns.
            yield from self._bases(max(last - GUARD, fence), last + 1)

    def _ends_cleanly(self, run: Run) -> bool:
        """Is the byte before the run the end of a routine, or part of a record of known length?"""
        stopped = _between(self._stops, run.start - 1, run.start + PREFETCH)
        routine = self._is(self.reached, run.start - 1) and stopped.start == stopped.stop
        return routine or self._is(self.sized, run.start - 1)

    def _guards(self, run: Run) -> Iterator[Mark]:
        if not self._ends_cleanly(run):
            yield Mark(Rule.GUARD, run.start, run.start + (GUARD if run.fill else ZERO_GUARD))
        for end in self._fences[_between(self._fences, run.start - PREFETCH, run.end)].tolist():
            if self._is(self.reached, end - 1):
                yield Mark(Rule.PREFETCH, end, end + PREFETCH)
        if run.end < self.whole.end:
            if not (self._is(self.reached, run.end) or self._is(self.sized, run.end)):
                yield Mark(Rule.GUARD, run.end - GUARD, run.end)
            if run.boundary:
                yield Mark(Rule.GUARD, run.boundary, run.end)

    def _direct(self, run: Run) -> Iterator[Mark]:
        reads = self._reads.where(_indices(_between(self._reads.target, run.start - 64, run.end)))
        columns = reads.target, reads.size, reads.kind, reads.source
        for address, size, kind, source in zip(*(c.tolist() for c in columns), strict=True):
            end = address + (2 + PREFETCH if kind in _GOES_THERE else max(size, 1))
            if end <= run.start or self._is(self.survey.code, address):
                continue
            yield Mark(Rule.READ, address, end, source)
            if self._is(self.sized, address):
                continue
            # At the run's edge it is a terminator. Further in, it is a field of something blank.
            inner = run.start + GUARD <= address < run.end - GUARD
            room = ROOM if inner else GUARD
            yield Mark(Rule.NEAR_READ, address - room, end + room, source)
            if inner and not run.fill:
                yield Mark(Rule.ZEROS_IN_USE, run.start, run.end, source)


def _inside(run: Run, base: _Base) -> Iterator[Mark]:
    """For a base in the run, or so soon after it that a negative index comes back."""
    if not base.proved:
        yield Mark(Rule.BENEATH_TABLE, base.address - ROOM, base.address, base.source)
    if base.address >= run.end:
        return
    if not run.fill:
        yield Mark(Rule.ZEROS_IN_USE, run.start, run.end, base.source)
    rule = Rule.INDEXED if base.indexed else Rule.POINTED_INTO
    end = base.address + base.reach
    yield Mark(rule if base.reached else Rule.POSSIBLE_POINTER, base.address, end, base.source)
    if base.reached and (not base.indexed or base.reach == LONG_REACH):
        # Nothing limits a pointer that is stepped along, or a long index.
        yield Mark(Rule.AFTER_POINTER, end, run.end, base.source)


def _tail(run: Run, base: _Base, padding: Rule) -> Mark:
    """For the last object before the run, whose final elements may be blank."""
    end = base.address + base.reach
    if base.indexed:
        return Mark(Rule.TABLE_TAIL, run.start, end, base.source)
    if run.fill and padding in (Rule.END_OF_IMAGE, Rule.TO_BOUNDARY):
        end = min(end, run.start + min(run.size // 4, ROOM))
    return Mark(Rule.OBJECT_TAIL, run.start, end, base.source)


def _between(addresses: Ints, start: int, end: int) -> slice:
    return slice(*np.searchsorted(addresses, (start, end)).tolist())


def _indices(chosen: slice) -> Ints:
    return np.arange(chosen.start, chosen.stop)


def _last_below(addresses: Ints, end: int) -> int:
    count = int(np.searchsorted(addresses, end))
    return addresses.item(count - 1) if count else -1
