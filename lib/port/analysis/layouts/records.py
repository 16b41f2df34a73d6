"""Record formats: the fields, steps, tables and offsets behind a pointer, as code reads them.

Records lead to one another, so lists and scripts are cycles. They list only what is seen, and
prove pointers. `infer` flattens the same uses into all bytes that may be read.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs

from port.analysis.dataflow.forward_transfer import TESTS, VALUE_OF, Added, How, Start, Use
from port.analysis.field_accesses import Place
from port.analysis.layouts.fates import Fate, Fates, goes_on
from port.m68k.forms import Access

_MOST_READERS = 48  # of a field; with more, it is many fields of many structs
_MOST_CARRIERS = 16

# What holds a pointer: a register or stack slot, or a variable or field.
Carrier = Start | Place


class PointerField(NamedTuple):
    """A long that is read, and may be used as an address."""

    offset: int
    value: Start  # where it is, once read
    fate: Fate
    disputed: bool  # on another path, these bytes are something else


class Span(NamedTuple):
    offset: int
    size: int


class Rows(NamedTuple):
    """Records that an index chooses between."""

    offset: int
    by: Added
    row: "InferredRecord | Carrier"


class OffsetTable(NamedTuple):
    """A word, or a table of words, that is added to the record's own address."""

    at: int
    by: Added | None  # the index, in a table
    signed: bool
    beyond: int  # what is added besides
    to: "InferredRecord | Carrier"


@attrs.frozen(eq=False)
class InferredRecord:
    pointers: tuple[PointerField, ...] = ()
    numbers: tuple[Span, ...] = ()  # read in parts, or only counted with
    longs: tuple[int, ...] = ()  # read whole, for an unknown use
    steps: tuple[tuple[int, Carrier], ...] = ()  # the pointer is moved on by this much
    tables: tuple[Rows, ...] = ()
    offsets: tuple[OffsetTable, ...] = ()

    @functools.cached_property
    def values(self) -> frozenset[Start]:
        return frozenset(cell.value for cell in self.pointers)

    @functools.cached_property
    def columns(self) -> dict[int, list[PointerField]]:
        """The pointers by offset."""
        found = defaultdict(list)
        for cell in self.pointers:
            found[cell.offset].append(cell)
        return found

    @functools.cached_property
    def has_one_size(self) -> bool:
        return len({by for by, _ in self.steps}) == 1

    @functools.cached_property
    def parities(self) -> frozenset[int]:
        """Of the addresses that it can lie at: the 68000 reads no word at an odd one."""
        wide = {at & 1 for at, size in self.numbers if size > 1}
        wide.update(cell.offset & 1 for cell in self.pointers if not cell.disputed)
        return frozenset([min(wide)] if wide else (0, 1))

    @functools.cached_property
    def extent(self) -> int:
        """From the first byte that is read to the last."""
        longs = (Span(at, 4) for at in (*self.longs, *(cell.offset for cell in self.pointers)))
        spans = [*self.numbers, *longs] or [Span(0, 0)]
        return max(at + size for at, size in spans) - min(at for at, _ in spans)


class Formats:
    def __init__(self, fates: Fates) -> None:
        self._fates = fates
        self._known: dict[Carrier, InferredRecord] = {}
        self._repeats: dict[Carrier, bool] = {}
        self._plain: dict[object, InferredRecord] = {}  # equal ones are one, so data is walked once
        self._loaded: dict[Place, list[Use]] = {}

    def of(self, carrier: InferredRecord | Carrier) -> InferredRecord:
        if isinstance(carrier, InferredRecord):
            return carrier
        if (found := self._known.get(carrier)) is None:
            found = self._known[carrier] = self._derive(carrier)
        return found

    def read_by(
        self, reads: Iterable[Use], steps: tuple[tuple[int, Carrier], ...] = ()
    ) -> InferredRecord:
        """The record that these uses read."""
        cells, numbers, longs, flags = [], set(), set(), []
        for _, at, _, offset, _, _, size, value, _, _ in reads:
            if self._fates.instruction(at).name in TESTS:
                flags += [Span(offset, 1)] * (size == 1)
            elif size < 4:
                numbers.add(Span(offset, size))
            elif value and (fate := self._fates.of(value)):
                if fate & Fate.ADDRESS:
                    cells.append(PointerField(offset, value, fate, not fate.is_address))
                elif fate.is_number:
                    numbers.add(Span(offset, 4))
                else:
                    longs.add(offset)
        # The top byte may hold flags. Past a step, the next record may have begun.
        others = [*numbers, *flags, *(Span(at, 4) for at in longs)]
        ends = min((by for by, _ in steps if by > 0), default=1 << 24)
        offsets = {cell.offset for cell in cells}
        contested = {
            offset
            for offset in offsets
            if any(at < offset + 4 and at + size > offset + 1 for at, size in others)
            or any(0 < abs(other - offset) < 4 for other in offsets)
            or offset >= ends
        }
        pointers = tuple(
            cell._replace(disputed=True) if cell.offset in contested else cell
            for cell in dict.fromkeys(cells)
        )
        numbers = {span for span in numbers if span.offset < ends}
        fields = pointers, tuple(sorted(numbers)), tuple(sorted(longs)), steps
        if fields not in self._plain:
            self._plain[fields] = InferredRecord(*fields)
        return self._plain[fields]

    def _derive(self, carrier: Carrier) -> InferredRecord:
        reads: dict[Added | None, list[Use]] = defaultdict(list)
        moves: dict[tuple[Added | None, int, Carrier], None] = {}
        todo, seen = [(carrier, 0)], {carrier}
        while todo:
            held, ahead = todo.pop()
            for use in self._uses(held):
                offset = ahead + use.offset
                if use.how is How.READ:
                    reads[use.added].append(use._replace(offset=offset) if ahead else use)
                elif (then := self._next(use)) is None:
                    continue
                elif use.added or (offset and self._is_repeated(then)):
                    moves[use.added, offset, then] = None
                elif then not in seen and len(seen) <= _MOST_CARRIERS:
                    seen.add(then)
                    todo.append((then, offset))
        words = {use.at: use for uses in reads.values() for use in uses if use.size == 2}
        indexed: list[tuple[Added, int, InferredRecord | Carrier]] = [
            (added, offset, then) for added, offset, then in moves if added
        ]
        indexed += ((added, 0, self.read_by(uses)) for added, uses in reads.items() if added)
        tables, offsets = [], []
        for added, offset, to in indexed:
            if words and (word := words.get(self._fates.loader(added) or -1)):
                offsets.append(OffsetTable(word.offset, word.added, added.narrow, offset, to))
            else:
                tables.append(Rows(offset, added, to))
        steps = tuple((offset, then) for added, offset, then in moves if not added)
        record = self.read_by(reads[None], steps)
        if not (tables or offsets):
            return record
        return attrs.evolve(record, tables=tuple(tables), offsets=tuple(offsets))

    def _is_repeated(self, start: Carrier) -> bool:
        """Does the pointer come back here, as it does in a loop over a list?"""
        if start not in self._repeats:
            todo, seen = [start], set[Carrier]()
            while todo and start not in seen and len(seen) <= _MOST_CARRIERS:
                nexts = (self._next(use) for use in self._uses(todo.pop(0)) if not use.added)
                fresh = [then for then in dict.fromkeys(nexts) if then and then not in seen]
                seen.update(fresh)
                todo += fresh
            self._repeats[start] = start in seen
        return self._repeats[start]

    def _next(self, use: Use) -> Carrier | None:
        if use.how is How.STORED:
            return self._fates.place(use.at, use.slot)
        return use.then if goes_on(use) else None

    def _uses(self, carrier: Carrier) -> Sequence[Use]:
        if isinstance(carrier, Start):
            return self._fates.uses(carrier)
        if carrier not in self._loaded:
            readers = self._fates.readers(carrier)
            self._loaded[carrier] = [
                use
                for at, slot, _, access in (readers if len(readers) <= _MOST_READERS else ())
                if access is Access.READ
                for use in self._fates.uses(Start(at, VALUE_OF + slot))
            ]
        return self._loaded[carrier]
