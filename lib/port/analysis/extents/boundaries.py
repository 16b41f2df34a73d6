"""Object boundaries: the addresses at which something starts, and so what precedes them ends."""

import bisect
import enum
import functools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, cast

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.padding import Padding, Shortest
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.masks import Ints, Mask, distinct
from port.core.ranges import Range

EndReason = Literal[
    "declared",
    "next_table",
    "next_code",
    "next_data",  # something else that is named
    "first_target",  # the nearest place that its own rows lead to
    "bad_row",  # a row that is no pointer
    "padding",
    "program_end",
    "mask",
    "check",
    "unknown",
]
_TERMINATOR = 4  # bytes


class End(NamedTuple):
    address: int
    reason: EndReason


class Trust(enum.IntEnum):
    """The weakest evidence that may end an object. Only proof may shorten what is copied."""

    GUESSED = 0  # values that only look like addresses, least sizes, and any padding
    UNREACHED = 1  # code that no path reaches, and what is proven of it
    PROVEN = 2  # declarations, and reached code


class Boundary(enum.Flag):
    """What starts at an address. Where several do, the first gives the reason."""

    TABLE = enum.auto()  # an id table or a jump table
    INSTRUCTION = enum.auto()
    ENTRY = enum.auto()  # an instruction that is referred to, or that nothing runs into
    INDEXED = enum.auto()  # the base of an indexed read
    NAMED = enum.auto()  # data that an instruction refers to
    DECLARED = enum.auto()  # a label, a record, or what follows something of known length
    POINTED = enum.auto()  # a stored pointer leads here, perhaps into the middle of an object
    PADDING = enum.auto()
    OBJECT = TABLE | ENTRY | NAMED | DECLARED
    REFERENCED = TABLE | ENTRY | NAMED | POINTED
    ANY = OBJECT | POINTED | PADDING


_REASONS: dict[Boundary, EndReason] = {
    Boundary.TABLE: "next_table",
    Boundary.INSTRUCTION: "next_code",
    Boundary.ENTRY: "next_code",
    Boundary.PADDING: "padding",
}


class Boundaries:
    def __init__(
        self,
        survey: Survey,
        tables: Iterable[int] = (),
        declared: Iterable[int] = (),
        least_ends: Iterable[int] = (),
    ) -> None:
        """`tables` are the starts of id tables, and `declared` those of other known things.

        `least_ends` follow records, whose declared size is only a least size.
        """
        self.survey, self.program = survey, survey.program
        self._tables, self._declared, self._least_ends = (
            np.fromiter(given, np.int64) for given in (tables, declared, least_ends)
        )
        self._sorted: dict[tuple[Boundary, Trust], Sequence[int]] = {}

    @functools.cached_property
    def padding(self) -> Padding:
        return self.program.derived(Padding, lambda: Padding(self.program))

    def addresses(self, kinds: Boundary, trust: Trust) -> Sequence[int]:
        """In order, and then the end of the program."""
        if (found := self._sorted.get((kinds, trust))) is None:
            at, whole = np.concatenate([self._find(k, trust) for k in kinds]), self.program.range
            held = (at >= whole.start) & (at < whole.end)
            for hole in self.program.holes:
                held &= (at < hole.start) | (at >= hole.end)
            # A memoryview is searched about as quickly as a list, and is a fifth of the size.
            ordered = np.append(distinct(at[held]), whole.end).astype(np.int32).data
            found = self._sorted[kinds, trust] = cast(Sequence[int], ordered)
        return found

    def first(self, kinds: Boundary, trust: Trust, least: int) -> End:
        """The first boundary at or after `least`."""
        ends = [End(self._next(k, trust, least), _REASONS.get(k, "next_data")) for k in kinds]
        return earliest([End(self.program.range.end, "program_end"), *ends])

    def last(self, kinds: Boundary, trust: Trust, most: int) -> int:
        """The last boundary at or before `most`, or -1."""
        addresses = self.addresses(kinds, trust)
        count = bisect.bisect(addresses, most, hi=len(addresses) - 1)
        return addresses[count - 1] if count else -1

    def starts_object(self, address: int) -> bool:
        """Does an instruction, a row, a declared record or a label start something here?"""
        found = self._next(Boundary.OBJECT, Trust.UNREACHED, address)
        return found == address != self.program.range.end

    def likely_span(self, address: int) -> Range:
        """Data that is only pointed at has no measured end: take the next thing that is known."""
        return Range(address, self.likely_ends(np.array([address])).item())

    def likely_ends(self, starts: Ints) -> Ints:
        known = np.asarray(self.addresses(Boundary.ANY, Trust.GUESSED))
        ends = known.take(known.searchsorted(starts.astype(known.dtype), "right"), mode="clip")
        return np.where(self.padding.has(starts), np.minimum(ends, starts + Shortest.PADDING), ends)

    def safe_span(self, address: int) -> Range:
        """What must be copied. No stored pointer ends it: that may lead into the same object."""
        end = self._next(Boundary.OBJECT | Boundary.PADDING, Trust.UNREACHED, address + 1)
        if not (padding := self.padding.at(address)):
            return Range(address, self.with_terminators(np.array([end])).item())
        is_gap = padding.size >= Shortest.GAP
        return Range(address, min(end, address + Shortest.PADDING) if is_gap else end)

    def with_terminators(self, ends: Ints) -> Ints:
        """A terminator looks like the padding after it."""
        longer = np.minimum(ends + _TERMINATOR + ends % 2, self.likely_ends(ends))
        return np.where(self.padding.has(ends), longer, ends)

    def _next(self, kinds: Boundary, trust: Trust, least: int) -> int:
        addresses = self.addresses(kinds, trust)
        return addresses[bisect.bisect_left(addresses, least, hi=len(addresses) - 1)]

    def _find(self, kind: Boundary, trust: Trust) -> Ints:
        survey, refs = self.survey, self.survey.references
        jumps = [
            table
            for table in (survey.jump_tables if kind & (Boundary.TABLE | Boundary.DECLARED) else ())
            if trust < Trust.PROVEN or not survey.is_inferred(table.site)
        ]
        match kind:
            case Boundary.TABLE:
                return np.append(self._tables, _array(table.table for table in jumps))
            case Boundary.INSTRUCTION:
                return survey.starts[~survey.inferred] if trust is Trust.PROVEN else survey.starts
            case Boundary.ENTRY:
                rows = self._entries
                rows = rows[~survey.inferred[rows]] if trust is Trust.PROVEN else rows
                return np.asarray(survey.starts[rows])
            case Boundary.INDEXED:
                # `lea table+8,a0` may take one fighter's row. Only what is indexed starts anew.
                read = _array(table.address for table in survey.data_tables)
                read = read[np.isin(read, self.addresses(Boundary.NAMED, trust), kind="table")]
                return np.append(self._targets(refs.kind == Kind.TABLE, trust), read)
            case Boundary.NAMED:
                to_data = (refs.kind >= Kind.READ) & (refs.kind <= Kind.IMMEDIATE_ADDRESS)
                return self._targets(to_data, trust)
            case Boundary.DECLARED:
                least_ends = self._least_ends if trust is Trust.GUESSED else self._least_ends[:0]
                ends = _array(table.range.end for table in jumps)
                return np.concatenate([self._declared, ends, least_ends])
            case Boundary.POINTED:
                return self._targets(refs.kind == Kind.POINTER, min(trust, Trust.UNREACHED))
        # Short padding before unnamed bytes may be a table's empty rows.
        return _array(
            span.start
            for span in self.padding.spans
            if trust is Trust.GUESSED or span.size >= Shortest.GAP or self.starts_object(span.end)
        )

    @functools.cached_property
    def _entries(self) -> Ints:
        """Rows of `survey.starts`."""
        survey, refs = self.survey, self.survey.references
        leaders = np.concatenate([refs.target[refs.kind != Kind.ANCHOR], self._declared])
        return graph_of(survey).blocks(np.append(leaders, self._tables))[0]

    def _targets(self, chosen: Mask, trust: Trust) -> Ints:
        refs = self.survey.references
        if trust >= Trust.UNREACHED:
            chosen = chosen & refs.proven
        if trust is Trust.PROVEN:
            reached = self.addresses(Boundary.INSTRUCTION, trust)
            chosen &= np.isin(refs.source, reached, kind="table")
        return np.asarray(refs.target[chosen])


def earliest(ends: Iterable[End]) -> End:
    return min(ends, key=lambda end: end.address)


def _array(addresses: Iterable[int]) -> Ints:
    return np.fromiter(addresses, np.int64)
