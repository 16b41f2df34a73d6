"""Prove that only what a build rewrites decides which tiles a fighter's sprites draw.

The bits that decide are the tile code, the block's shape, and the bank in the Y word.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator

from port.analysis.cfg import graph_of
from port.analysis.dataflow.forward_transfer import registers_in
from port.analysis.field_accesses import Place
from port.analysis.layouts.formats.bit_sources import BitSlice, Term, Ways
from port.analysis.layouts.symbolic.operands import SPRITE_WORDS
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.fighters.contents.banks import bank_field_of
from port.fighters.contents.trace import FighterContents
from port.fighters.discovery.run import executor_of, formats_of, known_game
from port.games.formats import has_sprites
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text
from port.study.fighter.model import Doubt

_DECIDING = {"y": 0x6000, "tile": 0xFFFF, "attributes": 0xFF00}
_NAMES = {"y": "tile bank", "tile": "tile code", "attributes": "block's shape"}
_MOST_PLACES = 16  # that the bits are copied through
_MOST_STEPS = 64
_NEAR = 8  # instructions from a script's command to the read of the next one

Unproved = tuple[int, str]  # an instruction, and what of a sprite it may change


def sprite_doubts(
    donor: Rom, contents: FighterContents, runs: Callable[[int], bool]
) -> Iterator[Doubt]:
    """`runs` tells whether the fighter may run an instruction."""
    if not has_sprites(known_game(donor)):
        return
    graph = graph_of(donor.survey)
    for at, word in sorted(dict(_Proof(donor, contents, runs).faults()).items()):
        message = f"`{text(graph.at(at))}` at {hex_address(at)} may set the {_NAMES[word]} of its "
        message += "sprites in a way that no format says, so it may draw unmoved tiles"
        advice = 'List those tiles as tiles = ["START:END"], and correct the value with a patch'
        yield Doubt("sprites_undeclared", at, message, advice)
    for data, layout in contents.read_as:
        if found := contents.sprite_reads.intersection(read.at for read in layout.reads):
            message = f"This data has no format, and `{text(graph.at(min(found)))}` at "
            message += f"{hex_address(min(found))} reads sprites through it that are not moved"
            advice = "Give it a format in the donor's hints.formats (`portkernel layouts` shows "
            advice += 'them), or list its tiles as tiles = ["START:END"]'
            yield Doubt("sprites_undeclared", data.start, message, advice)


class _Proof:
    def __init__(self, donor: Rom, contents: FighterContents, runs: Callable[[int], bool]) -> None:
        executor = executor_of(donor)
        self._program, self._contents, self._runs = donor.program, contents, runs
        self._env, self._ports, self._graph = executor.env, executor.ports, executor.env.graph
        self._bank = bank_field_of(donor)
        self._writes = functools.cache(lambda place, bits: list(self._find_writes(place, bits)))
        stores = itertools.chain(*formats_of(donor).inferred.stores.values())
        self._fixed = {(s.at, s.bank) for s in stores if s.word == "y" and s.has_fixed_bank}
        self._table_reads = {path.read for path in self._bank.loads} if self._bank else set()
        self._data = defaultdict[int, list[int]](list)  # by instruction: where it reads the data
        for read, places in contents.reads():
            if places:
                self._data[read.at] += places

    def faults(self) -> Iterator[Unproved]:
        loads = self._bank.loads if self._bank else ()
        banks = {Place(True, path.field, 2) for path in loads if path.field is not None}
        carriers = {("y", place, _DECIDING["y"]) for place in banks}
        for store in self._contents.sprite_stores:
            calls = tuple(filter(None, map(self._graph.runs_into, store.calls)))
            for word, ways in self._words(store.at, calls, store.word):
                if word == "y" and store.has_fixed_bank:
                    continue
                if word == "y" and store.bank is not None:  # on some paths only
                    yield store.at, word
                for way in ways:
                    held = [term for term in way if term.place and term.at not in self._data]
                    if (at := self._stray(word, way, held, store.at)) is not None:
                        yield at, word
                    else:
                        carriers.update((word, t.place, t.bits) for t in held if t.place)
        stored = {store.word for store in self._contents.sprite_stores}
        if stored and "y" not in stored:
            yield self._contents.sprite_stores[0].at, "y"
        if stored:
            yield from self._later_changes()
        for word, place, bits in sorted(carriers):
            yield from ((at, word) for at in self._changes(word, place, bits))

    def _words(self, at: int, calls: tuple[int, ...], only: str = "") -> Iterator[tuple[str, Ways]]:
        """The deciding bits of each word that this store fills."""
        it = self._graph.at(at)
        count = len(registers_in(it.operands[0])) if it.name == "movem" else 1
        for first in {word for _, word in self._ports.get(at, ()) if word in SPRITE_WORDS}:
            for into in range(0, count * it.size, 2):
                word = SPRITE_WORDS[(SPRITE_WORDS.index(first) + into // 2) % 4]
                if word not in _DECIDING or only not in ("", word):
                    continue
                nth, rest = divmod(into, it.size)
                bits = _DECIDING[word] << 8 * it.size >> 16 + 8 * rest  # a byte: as the top half
                yield word, BitSlice(self._env.analyses).stored(at, bits, calls, nth)

    def _stray(self, word: str, way: tuple[Term, ...], held: list[Term], store: int) -> int | None:
        """The instruction that gives the bits something else than a format can say."""
        own = [term for term in way if term.kind == "read" and term not in held]
        if word == "tile":  # the format's bias has all that is added to its field
            return None if own or any(term.kind == "unknown" for term in way) else store
        if word == "attributes":
            plain = [*held, *(t for t in own[:1] if not t.is_shifted and t.size > 1)]
            return next(
                (term.at for term in way if term not in plain), own[1].at if own[1:] else None
            )
        # The same store may draw portraits too, whose reader sets their bank.
        if len(way) < 2 and all(term.kind == "constant" for term in way):
            bits = sum(term.bits | term.bits >> 16 for term in way)
            if (store, bits >> 13 & 3) in self._fixed or (way and self._is_late(way[0].at)):
                return None
        banks = [term for term in held if self._is_bank(term)]
        if len(way) == len(banks) == 1:
            return None
        return next((term.at for term in way if term not in banks), store)

    def _is_late(self, start: int) -> bool:
        """Do records get read from here on, with no address taken from RAM before?

        Then a format's reader that comes this way holds its pointer, and has seen the constant.
        """
        queue, accesses = [start], self._env.analyses.accesses
        for at in itertools.islice(queue, _MOST_STEPS):
            if at in self._data:
                continue
            it = self._graph.at(at)
            if it.name in ("move", "movea") and it.size == 4 and accesses.place(it, 0):
                return False
            onward = [*self._env.targets(at)]
            if it.flow in (Flow.NEXT, Flow.BRANCH) and (after := self._graph.after(at)):
                onward.append(after)
            queue += (to for to in onward if to not in queue)
        return len(queue) <= _MOST_STEPS and not self._data.keys().isdisjoint(queue)

    def _is_bank(self, term: Term) -> bool:
        if term.place is None or term.is_shifted or term.bits.bit_count() != 2:
            return False
        writes = self._writes(term.place, term.bits)
        return not self._bank or any(t.at in self._table_reads for _, way in writes for t in way)

    def _later_changes(self) -> Iterator[Unproved]:
        """Stores that go back to an entry, or change it in place."""
        known = {store.at for store in self._contents.sprite_stores}
        for at in self._ports:
            it = self._graph.at(at)
            to = it.operands[-1]
            goes_back = to.mode is Mode.DISP and to.value < 0 and at not in known
            for word, ways in self._words(at, ()):
                terms = [term for way in ways for term in way]
                reads = (self._graph.at(t.at).operands[0] for t in terms if t.kind == "read")
                reads_back = any(o[:1] + o[2:] == to[:1] + to[2:] for o in reads)
                if (
                    (to.access is Access.MODIFY and terms)
                    or goes_back
                    or (reads_back and to.mode is not Mode.POSTINC)
                ):
                    yield at, word

    def _find_writes(self, place: Place, bits: int) -> Iterator[tuple[int, tuple[Term, ...]]]:
        """Each store to these bits of the place, or of one that is copied there, and its terms."""
        queue, accesses = [(place, bits)], self._env.analyses.accesses
        for (is_field, start, size), wanted in itertools.islice(queue, _MOST_PLACES):
            for width in (1, 2, 4):
                for n in range(1 - width, size):
                    part = wanted << 8 * (n + width) >> 8 * size & (1 << 8 * width) - 1
                    touches = accesses.exactly(Place(is_field, start + n, width)) if part else ()
                    for at in (each.address for each in touches if each.access is not Access.READ):
                        for way in BitSlice(self._env.analyses).stored(at, part):
                            yield at, way
                            copied = (t for t in way if t.at not in self._data)
                            onward = {(t.place, t.bits) for t in copied if t.place}
                            queue += sorted(onward.difference(queue))
                            if onward.intersection(queue[_MOST_PLACES:]):
                                yield at, (Term("unknown", at, part),)

    def _changes(self, word: str, place: Place, bits: int) -> Iterator[int]:
        """Where the fighter's data or code can set these bits."""
        asked = {store.address for store in self._bank.stores} if self._bank else set()
        for at, way in self._writes(place, bits):
            is_own = any(at in span for span in self._contents.ranges)
            it = self._graph.at(at)
            if any(term.at in self._table_reads for term in way) or (is_own and at in asked):
                continue
            data = [term for term in way if term.kind == "read" and term.at in self._data]
            made = [term for term in way if not term.place and term not in data]
            if word == "y":
                is_modified = it.operands[-1].access is Access.MODIFY
                is_set = bool(made or not (way or is_modified))
                is_theirs = is_own or self._leads_to_data(at) or (is_modified and self._runs(at))
                is_theirs |= any(t.at in span for t in made for span in self._contents.ranges)
                if data or (is_set and is_theirs):
                    yield at
            elif any(map(self._holds_bits, data)) or any(
                is_own or (self._runs(term.at) and term.kind != "read") for term in made
            ):
                yield at
        for use, places in self._contents.values if place.is_field else ():
            if use.meaning == "struct_offset" and self._graph.at(use.at).operands[-1].index_size:
                to, size = self._graph.at(use.at).operands[-1], self._graph.at(use.at).size
                values = (self._program.number(at, use.size, "data") for at in places)
                starts = (value * (use.scale or 1) + to.value - place.at for value in values)
                parts = (
                    bits << 8 * (n + size) >> 8 * place.size & (1 << 8 * size) - 1
                    for n in starts
                    if -size < n < place.size
                )
                if to.access is not Access.READ and any(parts):
                    yield use.at

    def _holds_bits(self, term: Term) -> bool:
        places = (at for at in self._data[term.at] if self._program.holds(at, term.size))
        return any(self._program.number(at, term.size, "data") & term.bits for at in places)

    def _leads_to_data(self, start: int) -> bool:
        """Does a read of the fighter's records follow at once, as after a script's command?"""
        queue = [start]
        for at in itertools.islice(queue, _NEAR):
            it = self._graph.at(at)
            to = it.operands[-1].value if it.flow is Flow.JUMP else self._graph.after(at)
            if it.flow in (Flow.NEXT, Flow.JUMP) and to and to in self._graph.starts:
                queue.append(to)
        return any(read.at in queue for read in self._contents.exact)
