"""Flags: bits of a field or variable that the host numbers otherwise."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from port.analysis.field_accesses import Place
from port.analysis.match.keys import operand_pairs
from port.analysis.match.model import FieldTwin
from port.analysis.match.tokens import Role
from port.m68k.decode import Instruction, signed
from port.m68k.effects import ADDS, SUBTRACTS
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.study.fighter.constants import Constant, MovedCode
from port.study.fighter.model import Doubt, FieldSite
from port.study.fighter.ram_layout import RamLayout

_BY_NUMBER = ("btst", "bset", "bclr", "bchg")
_BY_MASK = ("and", "andi", "or", "ori", "eor", "eori")
_ON_BITS = {*_BY_NUMBER, *_BY_MASK}


class FlagBits:
    """A constant that names such a bit is a site. Any other use of its byte is a doubt."""

    def __init__(self, ram: RamLayout, code: MovedCode) -> None:
        self._ram, self._code, self._graph, self._accesses = ram, code, code.graph, code.accesses
        self._moved = functools.cache(self._moved_in_byte)
        match, tokens = ram.match, ram.match.pairs.donor.tokens
        _, rows, ours, theirs = operand_pairs(match.pairs, match.placed, Role.CONSTANT)
        # The places that twins use with different constants. No other can have moved a flag.
        self._near = set(tokens.value[1, rows[ours != theirs]].tolist())
        self._seen = defaultdict[int, set[int]](set)  # by offset: the kinds in which bits move
        found = [each for it in code.code.values() for each in self._uses(it)]
        self.sites = [each for each in found if isinstance(each, FieldSite)]
        self.doubts = [each for each in found if isinstance(each, Doubt)]

    def _uses(self, it: Instruction) -> Iterator[FieldSite | Doubt]:
        places = [self._accesses.place(it, slot) for slot in range(len(it.operands))]
        if it.name in ("clr", "lea", "pea") or (it.name[0] == "s" and len(places) == 1):
            return
        for slot, place in enumerate(places):
            if place is None or self._near.isdisjoint(range(place.at - 3, place.at + it.size)):
                continue
            if places.count(place) > 1:
                continue
            moved = {
                8 * n + old: 8 * n + new
                for n in range(it.size)
                for old, new in self._moved(place._replace(at=place.at + it.size - 1 - n)).items()
            }
            if not moved or (it.name == "tst" and 8 * it.size - 1 not in {*moved, *moved.values()}):
                continue
            loads, is_all = self._code.sources(it, 1 - slot) if len(places) == 2 else ([], False)
            if is_all and all(
                k.is_proved or self._code.is_only_for(k, {it.address}) for k in loads
            ):
                kinds = self._ram.pointer(it.address, it.operands[slot].register).kinds
                seen = set[int]().union(*(self._seen[place.at + n] for n in range(it.size)))
                is_known = not place.is_field or bool(kinds and kinds <= seen)
                for load in loads:
                    sure = is_known and self._code.is_only_for(load, {it.address})
                    found = (
                        _site(it, c, place, moved, sure=sure) for c in self._code.constants(load)
                    )
                    yield from filter(None, found)
                continue
            old, new = min(moved.items())
            message = f"`{text(it)}` uses {place} with a value that is no constant, and the host "
            message += f"keeps the flag of its bit {old} in bit {new}"
            advice = "If that flag is meant, replace it with a hook that uses the host's bit"
            yield Doubt("field_out_of_reach", it.address, message, advice)

    def _moved_in_byte(self, byte: Place) -> dict[int, int]:
        """The host's number for each bit that all surely matched code has at one other."""
        hosts, writers = defaultdict[int, set[int]](set), dict[int, str]()
        for size, below in ((n, below) for n in (1, 2, 4) for below in range(n)):
            place = Place(byte.is_field, byte.at + 1 + below - size, size)
            for touch in self._accesses.exactly(place) if place.at else ():
                name = self._graph.name(touch.address)
                if touch.access is not Access.READ:
                    writers[touch.address] = name
                it = self._graph.at(touch.address) if name in _ON_BITS else None
                if it and it.operands[0].mode is Mode.IMMEDIATE:
                    values = it.operands[0].value, self._ram.match.host_operand(it.address, 0)
                    old, new = (_bit(it, value) - 8 * below for value in values)
                    if 0 <= old < 8 and 0 <= new < 8:
                        hosts[old].add(new)
                        if old != new and byte.is_field:
                            pointer = self._ram.pointer(it.address, it.operands[1].register)
                            self._seen[byte.at] |= pointer.kinds
        names = set(writers.values())
        # Code may test a bit of a number too, such as a count of frames.
        is_flags = names & _ON_BITS or (
            any(at in self._code.code for at in writers) and not names & {*ADDS, *SUBTRACTS}
        )
        moved = {old: min(new) for old, new in hosts.items() if len(new) == 1 and old not in new}
        return moved if is_flags else {}


def _bit(it: Instruction, value: int | None) -> int:
    """The one bit that the constant singles out, or -1."""
    if value is None or it.name in _BY_NUMBER:
        return -1 if value is None else value % 8
    masks = (mask & (1 << 8 * it.size) - 1 for mask in (value, ~value))
    return next((mask.bit_length() - 1 for mask in masks if mask.bit_count() == 1), -1)


def _site(
    it: Instruction, constant: Constant, place: Place, moved: Mapping[int, int], *, sure: bool
) -> FieldSite | None:
    old, width = constant.value, constant.width or 1
    # A mask that is mostly ones names the bits that it clears.
    flip = -((old & (1 << 8 * it.size) - 1).bit_count() > 4 * it.size)
    if it.name in _BY_NUMBER:
        named, new, note = {old % 8}, moved.get(old % 8, old), "is the number of a bit in"
    else:
        named = {bit for bit in range(8 * it.size) if (old ^ flip) >> bit & 1}
        others = (old ^ flip) - sum(1 << bit for bit in named)
        new = (others | sum({1 << moved.get(bit, bit) for bit in named})) ^ flip
        old, new, note = signed(old, width), signed(new, width), "holds bits of"
    note = f"It {note} {place}"
    if taken := named & {*moved.values()} - {*moved}:
        note += f", and the host has another flag in bit {min(taken)}"
        return constant.site(FieldTwin(old, None, "unmatched", (note,)))
    twin = FieldTwin(old, new, "sure" if sure else "likely", (note,))
    return None if new == old else constant.site(twin)
