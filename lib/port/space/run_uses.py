"""Mark the parts of a blank run that references into it, or just before it, may use."""

from collections.abc import Iterator

import numpy as np

from port.analysis.padding import FillRun
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core import masks
from port.core.masks import Ints, Mask
from port.space.blanks import round_end
from port.space.object_starts import ObjectStart, ReachedBy, object_starts
from port.space.rules import (
    GUARD,
    LONG_REACH,
    PREFETCH,
    REACH,
    ROOM,
    SHORT_REACH,
    ZERO_GUARD,
    Mark,
    Rule,
)

_WIDEST_READ = 64  # a movem of every register


class RunUses:
    def __init__(self, survey: Survey, sized: Mask) -> None:
        """`sized` marks the bytes of tables and records whose length is known."""
        self.survey, self.sized = survey, sized
        self.whole = whole = survey.program.range
        self.reached = survey.reached_code
        self._stops = np.array(sorted(stop.at for stop in survey.stops), np.int64)
        self._code_ends = masks.runs(self.reached)[1] + whole.start
        self._fences = masks.runs(self.reached | sized)[1] + whole.start

        self._reads = reads = survey.references.where(survey.references.kind <= Kind.WRITE)
        self._bases = object_starts(survey, sized)
        self._starts = np.array([base.address for base in self._bases], np.int64)
        # Reads that no operand names: through a register that the survey knows, plus an offset.
        read = masks.runs(survey.data & ~sized)[0] + whole.start
        named = np.concatenate([self._starts, reads.target, survey.references.operand])
        self._displaced = read[~np.isin(read, named, kind="table")]
        self._bounded = [base for base in self._bases if base.access is ReachedBy.BOUNDED]
        spans = [(base.address, base.address + base.reach) for base in self._bounded]
        self._bounded_spans = np.array(spans, np.int64).reshape(-1, 2)

    def between_code(self, run: FillRun) -> bool:
        return self._is(self.reached, run.start - 1) and self._is(self.reached, run.end)

    def open_from(self, run: FillRun) -> int:
        """The lowest address at which an object that has the run for its tail can start."""
        if self._ends_cleanly(run):
            return run.start
        # An array of records is reached through each of its columns, so the last start has company.
        last = _last_below(self._starts, run.start) - GUARD
        return max(last, _last_below(self._fences, run.start + 1))

    def marks(self, run: FillRun, padding: Rule) -> Iterator[Mark]:
        yield from self._guards(run)
        yield from self._direct(run)
        for address in self._displaced[_between(self._displaced, run.start, run.end)].tolist():
            yield Mark(Rule.NEAR_READ, address - REACH, address + ROOM)
        for base in self._bases[_between(self._starts, run.start, run.end + ROOM)]:
            yield from _inside(run, base)
        lowest = max(self.open_from(run), run.start - LONG_REACH)
        for base in self._bases[_between(self._starts, lowest, run.start)]:
            yield tail(run, base, padding)
        first, last = self._bounded_spans.T
        for number in np.flatnonzero((first < run.end) & (last > run.start)).tolist():
            table = self._bounded[number]
            rule = Rule.INDEXED if table.sure else Rule.POSSIBLE_POINTER
            yield Mark(rule, table.address, table.address + table.reach, table.source)

    def _is(self, mask: Mask, address: int) -> bool:
        return address in self.whole and bool(mask[address - self.whole.start])

    def _ends_cleanly(self, run: FillRun) -> bool:
        """Is the byte before the run the end of a routine, or part of a record of known length?"""
        stopped = _between(self._stops, run.start - 1, run.start + PREFETCH)
        routine = self._is(self.reached, run.start - 1) and stopped.start == stopped.stop
        return routine or self._is(self.sized, run.start - 1)

    def _guards(self, run: FillRun) -> Iterator[Mark]:
        if not self._ends_cleanly(run):
            yield Mark(Rule.GUARD, run.start, run.start + (GUARD if run.fill else ZERO_GUARD))
        ends = self._code_ends[_between(self._code_ends, run.start - PREFETCH, run.end)]
        for end in ends.tolist():
            yield Mark(Rule.PREFETCH, end, end + PREFETCH)
        if run.end < self.whole.end:
            if not (self._is(self.reached, run.end) or self._is(self.sized, run.end)):
                yield Mark(Rule.GUARD, run.end - GUARD, run.end)
            if boundary := round_end(run):
                yield Mark(Rule.GUARD, boundary, run.end)

    def _direct(self, run: FillRun) -> Iterator[Mark]:
        for read in self._reads.into(run.start - _WIDEST_READ, run.end):
            source, address, kind, _, size = read[:5]
            end = address + (2 + PREFETCH if kind <= Kind.BRANCH else max(size, 1))
            if end <= run.start or self._is(self.survey.code, address):
                continue
            yield Mark(Rule.READ, address, end, source)
            if self._is(self.sized, address):
                continue
            # At the run's edge it is a terminator. Further in, it is a field of something blank.
            inner = run.start + GUARD <= address < run.end - GUARD
            room = ROOM if inner else GUARD
            yield Mark(Rule.NEAR_READ, address - room, end + room, source)
            if inner and not run.fill and self._is(self.survey.code, source):
                yield Mark(Rule.ZEROS_IN_USE, run.start, run.end, source)


def _inside(run: FillRun, base: ObjectStart) -> Iterator[Mark]:
    """For a base in the run, or so soon after it that a negative index comes back."""
    follows_run = base.found_in_data and base.address >= run.end
    if base.access is not ReachedBy.BOUNDED and not follows_run:
        yield Mark(Rule.BENEATH_TABLE, base.address - ROOM, base.address, base.source)
    if base.address >= run.end:
        return
    if not run.fill:
        yield Mark(Rule.ZEROS_IN_USE, run.start, run.end, base.source)
    indexed, end = base.access >= ReachedBy.INDEXED, base.address + base.reach
    rule = Rule.INDEXED if indexed else Rule.POINTED_INTO
    yield Mark(rule if base.sure else Rule.POSSIBLE_POINTER, base.address, end, base.source)
    if base.proven and (not indexed or base.reach == LONG_REACH):
        # Nothing limits a pointer that is stepped along, or a long index.
        yield Mark(Rule.AFTER_POINTER, end, run.end, base.source)


def tail(run: FillRun, base: ObjectStart, padding: Rule) -> Mark:
    """For an object that starts before the run, and whose final elements may be blank."""
    end = base.address + (min(base.reach, REACH) if run.fill else base.reach)
    if base.access >= ReachedBy.INDEXED:
        return Mark(Rule.TABLE_TAIL, run.start, end, base.source)
    if run.fill and padding in (Rule.END_OF_IMAGE, Rule.TO_BOUNDARY):
        end = min(end, run.start + min(run.size // 4, SHORT_REACH))  # the rest is surely padding
    return Mark(Rule.OBJECT_TAIL, run.start, end, base.source)


def _between(addresses: Ints, start: int, end: int) -> slice:
    return slice(*np.searchsorted(addresses, (start, end)).tolist())


def _last_below(addresses: Ints, end: int) -> int:
    count = int(np.searchsorted(addresses, end))
    return addresses.item(count - 1) if count else -1
