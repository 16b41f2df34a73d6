"""Deep comparison of the donor's data with the host's: its bytes, and what its pointers lead to."""

from collections.abc import Iterator, Sequence

import numpy as np

from port.analysis.layouts.may_read.columns import places
from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.may_read.model import DataLayout, Offsets
from port.analysis.match.run import EngineMatch
from port.analysis.results.xrefs import Form, Xrefs
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.core.ranges import Range
from port.fighters.ownership.xref_graph import XrefGraph

_MOST_LINKS = 20000  # in one comparison
_MOST_PLAIN = 200
_MOST_LINKED = 0x10000  # bytes
_UNREAD = DataLayout()
_Pair = tuple[int, int, DataLayout]  # the donor's address, the host's, and what reads there


class TwinData:
    def __init__(self, match: EngineMatch, layouts: Layouts, xref_graph: XrefGraph) -> None:
        self._match, self._layouts, self._xref_graph = match, layouts, xref_graph
        self._ours, self._theirs = match.pairs.donor.data, match.pairs.host.data
        survey = match.donor.survey
        refs = Xrefs.joined(survey.references, survey.doubts)
        stored = ~survey.code.take(refs.operand - survey.program.base, mode="clip")
        refs = refs.where(stored & (refs.form == Form.LONG))
        self._slots, self._proven = np.unique(refs.operand), np.unique(refs.operand[refs.proven])
        self._same: set[_Pair] = set()

    def is_plainly_same(self, span: Range, there: int) -> bool:
        """Equal as far as it can reach, with all that may be a pointer. This needs no layout."""
        queue, seen = [(span, there)], {(span.start, there)}
        for each, other in queue:
            onward = list[_Pair]()
            slots = _within(self._slots, each)
            if not slots and self._ours.read(each.start, each.size) == self._theirs.read(
                other, each.size
            ):
                continue
            if len(queue) > _MOST_PLAIN or self._compare(each, other, _UNREAD, onward) is not None:
                return False
            if any(len(set(self._numbers(at, other - each.start, 4))) == 1 for at in slots):
                return False  # only a layout tells whether that is a pointer
            for here, target, _ in onward:
                if (here, target) not in seen:
                    seen.add((here, target))
                    queue.append((self._xref_graph.boundaries.safe_span(here), target))
        return True

    def difference(
        self,
        span: Range,
        there: int,
        layout: DataLayout,
        offsets: Sequence[tuple[Offsets, int]] = (),
    ) -> int | None:
        """Where in the donor the first difference is.

        `offsets` are those of the table that the span is a row of, each with its address.
        """
        queue = list[_Pair]()
        found = self._compare(span, there, layout, queue, offsets)
        seen = set[_Pair]()
        for pair in queue if found is None else ():
            if pair in seen or pair in self._same:
                continue
            seen.add(pair)
            here, target, reads = pair
            if len(queue) > _MOST_LINKS:
                return here
            if (
                found := self._compare(self._object(here, reads), target, reads, queue)
            ) is not None:
                return found
        self._same |= seen
        return found

    def _object(self, address: int, layout: DataLayout) -> Range:
        span = self._xref_graph.boundaries.likely_span(address)
        exact = (address + read.offset + read.size for read in layout.reads if not read.stride)
        return Range(address, max([span.end, *exact]))

    def _compare(
        self,
        span: Range,
        there: int,
        layout: DataLayout,
        queue: list[_Pair],
        offsets: Sequence[tuple[Offsets, int]] = (),
    ) -> int | None:
        if layout.reach is not None:
            span = Range(span.start, span.start + max(min(span.size, layout.reach), 0))
        donor, host = self._match.donor.program, self._match.host.program
        if not (donor.holds(span.start, span.size) and host.holds(there, span.size)):
            return span.start
        sides = self._ours.read(span.start, span.size), self._theirs.read(there, span.size)
        ours, theirs = (np.frombuffer(side, np.uint8) for side in sides)
        unequal, shift = ours != theirs, there - span.start
        own = [(each, span.start) for each in layout.offsets]
        # Blank bytes at the end hold no link. Past the limit, the bytes themselves must be equal.
        used = max(len(side[:_MOST_LINKED].rstrip(b"\0\xff")) for side in sides)
        linked = Range(span.start, min(span.end, span.start + used + 4))
        for at, size, pair in self._links(linked, shift, layout, [*offsets, *own]):
            unequal[at - span.start : at - span.start + size] = False
            if donor.holds(pair[0]) and not self._xref_graph.is_code(pair[0]):
                queue.append(pair)
            elif self._match.twin(pair[0]).host not in (pair[1], None):
                return at
        return span.start + int(unequal.argmax()) if unequal.any() else None

    def _links(
        self, span: Range, shift: int, layout: DataLayout, offsets: Sequence[tuple[Offsets, int]]
    ) -> Iterator[tuple[int, int, _Pair]]:
        """The place and size of each pointer or offset, and what it leads to in both games."""
        done, program, whole = set[int](), self._match.donor.program, span
        for read in layout.reads:
            for each, table in (pair for pair in offsets if pair[0].read.at == read.at):
                for at in places(layout, read, span):
                    base = at - read.offset + each.base if each.moving else table + each.base
                    here, there = self._numbers(at, shift, read.size, signed=True)
                    pair = base + here, base + shift + there, self._layouts.of(each.target)
                    if program.holds(pair[0]):
                        done.add(at)
                        yield at, read.size, pair
                    if base + here > at and span.end > base + here:  # the records end the rows
                        span = Range(span.start, base + here)
                    if at + read.size >= span.end:
                        break
        pointers = dict.fromkeys(_within(self._slots, whole), _UNREAD)
        proven, listed = set(_within(self._proven, whole)), set(pointers)
        for read in (read for read in layout.reads if read.size == 4):
            if (value := self._layouts.value(read)).meaning == "address":
                found = places(layout, read, whole)
                pointers |= dict.fromkeys(found, value)
                # A read may be conditional, and equal values in data that has moved are numbers.
                proven.update(() if shift or read.stride % 4 else found)
        for at, value in pointers.items():
            here, there = (number & BUS_MASK for number in self._numbers(at, shift, 4))
            is_address = here in program.ram or (here and program.holds(here))
            is_likely = at in proven and (at in listed or self._starts_data(here))
            if at not in done and is_address and (is_likely or here != there):
                flags = self._numbers(at, shift, 1)
                yield at + (flags[0] != flags[1]), 4 - (flags[0] != flags[1]), (here, there, value)

    def _starts_data(self, address: int) -> bool:
        """Does it begin where code, padding or other known data ends?"""
        held = self._match.donor.program.holds(address - 1, 2)
        return held and self._xref_graph.boundaries.likely_span(address - 1).end == address

    def _numbers(self, at: int, shift: int, size: int, *, signed: bool = False) -> tuple[int, int]:
        ours, theirs = self._ours.read(at, size), self._theirs.read(at + shift, size)
        return int.from_bytes(ours, signed=signed), int.from_bytes(theirs, signed=signed)


def _within(slots: Ints, span: Range) -> list[int]:
    """The longs that lie wholly in the span."""
    low, high = slots.searchsorted((span.start, span.end - 3))
    return list(slots[low:high].tolist())
