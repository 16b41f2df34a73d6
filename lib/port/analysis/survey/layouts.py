"""The layout of the record that a pointer leads to, as the code that has the pointer reads it."""

import functools
from collections import defaultdict
from typing import NamedTuple

import attrs

from port.analysis.disassembly.tracer import Tracer
from port.analysis.survey.usage import Fate, Usage
from port.analysis.survey.uses import COMPARES, Added, Holder, How, Use
from port.m68k.decode import SP
from port.m68k.forms import Access, Mode

_MOST_READERS = 48  # of a field; with more, it is many fields of many structs
_MOST_CARRIERS = 16

# What holds a pointer: a register or stack slot, or a variable or field.
Carrier = Holder | int


class Cell(NamedTuple):
    """A long that is read, and may be used as an address."""

    offset: int
    holder: Holder  # of its value
    fate: Fate
    disputed: bool  # on another path, these bytes are something else


class Span(NamedTuple):
    offset: int
    size: int


class Rows(NamedTuple):
    """Records that an index chooses between."""

    offset: int
    by: Added
    row: "Layout | Carrier"


class Offsets(NamedTuple):
    """A word, or a table of words, that is added to the record's own address."""

    at: int
    by: Added | None  # the index, in a table
    signed: bool
    beyond: int  # what is added besides
    to: "Layout | Carrier"


@attrs.frozen(eq=False)
class Layout:
    pointers: tuple[Cell, ...] = ()
    numbers: tuple[Span, ...] = ()  # read in parts, or only counted with
    longs: tuple[int, ...] = ()  # read whole, for an unknown use
    steps: tuple[tuple[int, Carrier], ...] = ()  # the pointer is moved on by this much
    tables: tuple[Rows, ...] = ()
    offsets: tuple[Offsets, ...] = ()

    @functools.cached_property
    def holders(self) -> frozenset[Holder]:
        return frozenset(cell.holder for cell in self.pointers)

    @functools.cached_property
    def extent(self) -> int:
        """From the first byte that is read to the last."""
        longs = (Span(at, 4) for at in (*self.longs, *(cell.offset for cell in self.pointers)))
        spans = [*self.numbers, *longs] or [Span(0, 0)]
        return max(at + size for at, size in spans) - min(at for at, _ in spans)


class Layouts:
    def __init__(self, tracer: Tracer, usage: Usage) -> None:
        self._tracer, self._code, self._usage = tracer, tracer.code, usage
        self._known: dict[Carrier, Layout] = {}
        self._loaders: dict[Added, int | None] = {}
        self._repeats: dict[Carrier, bool] = {}

    def of(self, carrier: Layout | Carrier) -> Layout:
        if isinstance(carrier, Layout):
            return carrier
        if carrier not in self._known:
            self._known[carrier] = self._derive(carrier)
        return self._known[carrier]

    def read_by(self, uses: list[Use], steps: tuple[tuple[int, Carrier], ...] = ()) -> Layout:
        """The record that these accesses read."""
        cells, numbers, longs, flags = [], set(), set(), []
        for use in uses:
            instruction = self._code.at(use.site)
            if instruction.name in COMPARES and use.size == 1:
                flags.append(Span(use.offset, 1))
            if instruction.name in COMPARES or instruction.operands[0].mode in (Mode.DN, Mode.AN):
                continue
            if instruction.size < 4:
                if instruction.operands[0].access is Access.READ:
                    numbers.add(Span(use.offset, use.size))
                continue
            for further, holder in self._usage.loaded_by(use.site):
                fate, offset = self._usage.of(holder), use.offset + further
                if fate & Fate.ADDRESS:
                    cells.append(Cell(offset, holder, fate, not fate.is_address))
                elif fate.is_number:
                    numbers.add(Span(offset, 4))
                elif fate:
                    longs.add(offset)
        # The top byte may hold flags. Past a step, the next record may have begun.
        others = [*numbers, *flags, *(Span(at, 4) for at in longs)]
        ends = min((by for by, _ in steps if by > 0), default=1 << 24)
        pointers = tuple(
            cell._replace(disputed=True)
            if any(at < cell.offset + 4 and at + size > cell.offset + 1 for at, size in others)
            or any(0 < abs(other.offset - cell.offset) < 4 for other in cells)
            or cell.offset >= ends
            else cell
            for cell in dict.fromkeys(cells)
        )
        numbers = {span for span in numbers if span.offset < ends}
        return Layout(pointers, tuple(sorted(numbers)), tuple(sorted(longs)), steps)

    def _derive(self, carrier: Carrier) -> Layout:
        reads: dict[Added | None, list[Use]] = defaultdict(list)
        moves: dict[tuple[Added | None, int, Carrier], None] = {}
        todo, seen = [(carrier, 0)], {carrier}
        while todo:
            held, ahead = todo.pop()
            for use in self._uses(held):
                offset, then = ahead + use.offset, self._next(use)
                if use.how is How.ACCESS:
                    reads[use.added].append(use._replace(offset=offset))
                elif then is None:
                    continue
                elif use.added or (offset and self.repeats(then)):
                    moves[use.added, offset, then] = None
                elif then not in seen and len(seen) <= _MOST_CARRIERS:
                    seen.add(then)
                    todo.append((then, offset))
        words = {use.site: use for uses in reads.values() for use in uses if use.size == 2}
        indexed: list[tuple[Added, int, Layout | Carrier]] = [
            (added, offset, then) for added, offset, then in moves if added
        ]
        indexed += ((added, 0, self.read_by(uses)) for added, uses in reads.items() if added)
        tables, offsets = [], []
        for added, offset, to in indexed:
            if word := self._word_added(added, words):
                offsets.append(Offsets(word.offset, word.added, added.narrow, offset, to))
            else:
                tables.append(Rows(offset, added, to))
        steps = tuple((offset, then) for added, offset, then in moves if not added)
        layout = self.read_by(reads[None], steps)
        return attrs.evolve(layout, tables=tuple(tables), offsets=tuple(offsets))

    def repeats(self, start: Carrier) -> bool:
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
        return self._usage.place(use.site, 1) if use.how is How.STORED else use.then

    def _uses(self, carrier: Carrier) -> list[Use]:
        usage = self._usage
        if not isinstance(carrier, int):
            return usage.uses(carrier)
        readers = usage.readers(carrier)
        if len(readers) > _MOST_READERS:
            return []
        loaded = (holder for site in readers for at, holder in usage.loaded_by(site) if not at)
        return [use for holder in loaded for use in usage.uses(holder)]

    def _word_added(self, added: Added, words: dict[int, Use]) -> Use | None:
        """The read of the record itself that gave the amount, if one did."""
        site = self.loader(added) if words else None
        return None if site is None else words.get(site)

    def loader(self, added: Added) -> int | None:
        """The one instruction that fetches the amount, if it is added as it was fetched."""
        if added not in self._loaders:
            self._loaders[added] = self._find_loader(added)
        return self._loaders[added]

    def _find_loader(self, added: Added) -> int | None:
        if added.register == SP:
            return added.site if self._code.at(added.site).name == "adda" else None
        load = self._usage.evaluator.definitions(added.register, added.site).only
        return load.at if load and load.instruction.name in ("move", "movea") else None
