"""Parts of addresses: a low word that stands for one, as in "is this player 1?", and other bits."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start
from port.analysis.dataflow.linear import LITERAL, Linear, Term
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.may_read.model import FlowEntry
from port.analysis.layouts.struct_offsets import may_be_ram, ram_bases
from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.m68k.decode import SP, Instruction
from port.m68k.effects import ADDS, COMPARES, SUBTRACTS
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.relocate.relocation import Relocation, RelocationForm
from port.study.fighter.constants import Load, MovedCode
from port.study.fighter.model import Doubt
from port.study.fighter.offsets import is_distance
from port.study.fighter.ram_layout import Kinds, RamLayout

_HIGH = 0xFF0000
_ARITHMETIC = ("sub", "subi", "suba", "eori")  # these test for equality too, or give an index
_ON_BITS = (
    *("and", "andi", "or", "ori", "eor", "eori", "not", "btst", "bchg", "bclr", "bset", "swap"),
    *("lsl", "lsr", "asl", "asr", "rol", "ror", "mulu", "muls", "divu", "divs"),
)
_DIVISIONS = ("lsr", "asr", "divu", "divs")
_PLACE_BITS = 0xFFFFFC  # those of an address that a move changes
_THROUGH = (How.READ, How.WRITE, How.GOTO)
_MOST_WITNESSES = 64
_LAST_SCRATCH = 11  # a3; the registers above it mostly hold a struct
_HOOK = "Replace it with a hook that uses the whole address"
# Constants, their form if they are addresses, and a test of whether one is.
_Address = tuple[Load, RelocationForm, Callable[[int], bool]]


class _Holder(NamedTuple):
    """A struct that keeps a pointer in some field."""

    register: int  # that points at the struct
    kinds: Kinds
    in_ram: bool  # the struct is known to be
    to_ram: bool  # the pointer leads there


class AddressParts:
    def __init__(self, ram: RamLayout, moved: MovedCode) -> None:
        self._ram, self._moved, self._code, self._forms = ram, moved, moved.code, moved.forms
        self._layouts, self._graph, self._accesses = ram.layouts, moved.graph, moved.accesses
        self._holders = functools.cache(self._pointer_holders)

    def relocations(self) -> Iterator[Relocation]:
        """Constants that are compared with an address, kept as one, or used as a short one.

        One in data is in doubt if another instruction may read its bytes as something else.
        """
        found, loads = [*self._compared(), *self._kept()], self._moved.loads
        taken = {load.read for load, *_ in found if not load.is_proved}
        others = {at for k in loads if taken and k.read not in taken for at in k.places}
        for load, form, is_wanted in found:
            for at, operand, width, value in self._moved.constants(load):
                target = value & BUS_MASK | _HIGH * (form == "low_word")
                if width > 1 and not operand % 2 and is_wanted(target):
                    doubt = not (load.is_proved or others.isdisjoint(range(at - 2, at + width)))
                    yield Relocation(at, operand, width, form, target, doubt=doubt)

    def _compared(self) -> Iterator[_Address]:
        readers = {load.it for load in self._moved.loads if load.source != "code"}
        for it in sorted({*self._code.values(), *readers}):
            if it.name not in (*COMPARES, *_ARITHMETIC) or it.size == 1:
                continue
            is_extended = it.operands[1].mode is Mode.AN
            for slot in (0, 1) if it.name in (*COMPARES, "sub") else (0,) * (not is_extended):
                loads = [k for k in self._moved.sources(it, slot)[0] if k.read.size == it.size]
                if not loads or not self._is_address(it, 1 - slot):
                    continue
                if it.size == 4:  # the survey has seen to those in code
                    yield from ((k, "long", self._is_known) for k in loads if k.source != "code")
                    continue
                # A bound, as in "is it below the pool?", need not be named by anything else.
                is_bound = is_extended and not slot and self._ram.structs_move
                is_bound = is_bound and bool(
                    self._ram.pointer(it.address, it.operands[1].register).kinds
                )
                is_wanted = self._graph.program.ram.__contains__ if is_bound else self._is_named
                yield from ((k, "short" if is_extended else "low_word", is_wanted) for k in loads)

    def _kept(self) -> Iterator[_Address]:
        """Words that are read through, or stored where a pointer is kept."""
        in_ram = self._graph.program.ram.__contains__
        for load in self._moved.loads:
            if load.read.size != 2 or load.it.name not in ("move", "movea"):
                continue
            values = [constant.value for constant in self._moved.constants(load)]
            # The tracing of data has seen to the words in it that are read through.
            may_be_short = load.source != "data" and any(in_ram(n & BUS_MASK) for n in values)
            if may_be_short and self._layouts.value(load.read).meaning == "address":
                yield load, "short", in_ram
            elif any(self._is_named(_HIGH | value & 0xFFFF) for value in set(values)):
                stores = (u for u in self._layouts.uses(load.read.value, 2) if u.how is How.STORED)
                if any(self._pointer_at(self._graph.at(use.at), use.slot) for use in stores):
                    yield load, "low_word", self._is_named

    def _is_named(self, target: int) -> bool:
        """Is it a variable that the program names, or a struct?"""
        if target == _HIGH or target not in self._graph.program.ram:
            return False
        spot = self._ram.locate(target)
        return bool(self._ram.named_between(target, target + 1) or (spot and not spot.offset))

    def _is_known(self, target: int) -> bool:
        return self._is_named(target) or any(target in s for s in self._moved.contents.ranges)

    def moved_low_words(
        self, blocks: Sequence[Range], links: Sequence[Relocation]
    ) -> Iterator[Relocation]:
        """Tests of a pointer's low word, where the same code stores a pointer into that block."""
        moves = ((self._graph.at(k.source), k.target) for k in links if k.in_code and not k.doubt)
        stored = [
            (it.operands[1]._replace(value=it.operands[1].value + 2, access=Access.READ), target)
            for it, target in moves
            if it.name == "move" and it.operands[0].mode is Mode.IMMEDIATE
        ]
        known = {link.operand for link in links if not link.doubt}
        for it in self._code.values():
            if it.name not in COMPARES or it.size != 2 or it.address + 2 in known:
                continue
            constant, other = it.operands
            near = [
                target
                for block in blocks
                if constant.mode is Mode.IMMEDIATE and constant.value
                if any(place == other and to in block for place, to in stored)
                for first in [block.start + (constant.value - block.start) % 0x10000]
                for target in range(first, block.end, 0x10000)
            ]
            if len(near) == 1 and self._is_address(it, 1):
                yield Relocation(it.address, it.address + 2, 2, "low_word", near[0])

    def doubts(self, links: Iterable[Relocation], settled: Iterable[int]) -> Iterator[Doubt]:
        """`settled` are instructions whose constant is rewritten, as those of `links` are."""
        done = {*(link.source for link in links if link.in_code or link.form != "long"), *settled}
        for it in self._code.values():
            if not it.operands or it.address in done:
                continue
            told = f"`{text(it)}`"
            if self._takes_part(it, done):
                done.add(it.address)
                message = f"{told} tests or sets a part of an address, which differs in the host"
                yield Doubt("low_word_unsure", it.address, message, _HOOK)
            elif at := self._is_put_together(it, done):
                message = f"{told} makes an address from parts, and they are not rewritten. "
                message += f"It is used at {hex_address(at)}"
                yield Doubt("address_computed", it.address, message, _HOOK)

    def _takes_part(self, it: Instruction, done: set[int]) -> bool:
        slot, source, target = len(it.operands) - 1, it.operands[0], it.operands[-1]
        literal = source.value if source.mode in LITERAL and slot else None
        if literal == 0 and it.name[0] != "b":
            return False
        if target.mode is Mode.DN and it.name in _ON_BITS:
            if it.name == "eor" and done & self._forms.value(it, 0).steps:
                return False
            if it.name == "eor" and self._is_address(it, 0):  # a test for the same
                return False
            if literal is not None and not _depends_on_place(it, literal):
                return False
            if it.name[:2] == "or" and self._ram.fields_move and self._is_address(it, slot):
                return True  # it adds an offset
            if it.name in _DIVISIONS and is_distance(
                self._ram, self._forms, it.address, target.register
            ):
                return bool(self._ram.resized())
            return self._differs(it, slot)
        if it.name in (*COMPARES, "sub", "subi") and it.size < 4 and target.mode is not Mode.AN:
            for own in (0, 1):
                loads = (k.it for k in self._moved.sources(it, own)[0] if k.source == "code")
                left = [k for k in loads if k.address not in done and k.operands[0].value]
                if it.name[0] == "s" and all(abs(k.operands[0].value) < 0x100 for k in left):
                    continue  # a step
                if left and self._is_top_byte(it, 1 - own) is False and self._differs(it, 1 - own):
                    return True
        if target.mode <= Mode.AN or it.size == 4 or it.name in ("clr", "tst", *COMPARES):
            return False
        pointer = self._pointer_at(it, slot)
        if not pointer or pointer[1] == it.size or self._is_top_byte(it, slot):
            return False
        if it.name == "move" and literal is None and self._is_address(it, 0):
            return False  # a pointer is copied in halves
        is_step = it.name[:3] in ("add", "sub") and pointer[2]  # RAM lies in one 64 KiB
        return not is_step and self._differs(it, slot)

    def _is_top_byte(self, it: Instruction, slot: int) -> bool:
        """That of a long pointer may hold flags."""
        pointer = self._pointer_at(it, slot)
        return it.size == 1 and pointer is not None and pointer[:2] == (0, 4)

    def _is_put_together(self, it: Instruction, done: set[int]) -> int | None:
        """Where memory is reached by a value that has no whole address among its sources."""
        source, target = it.operands[0], it.operands[-1]
        if it.name not in ("move", "movea"):
            return None
        if (it.size, source.mode, target.register) == (2, Mode.IMMEDIATE, SP):  # a half is pushed
            later = self._layouts.uses(Start(it.address, VALUE_OF), 2)
            return next((u.at for u in later if u.how in _THROUGH and u.scale == 1), None)
        if it.size != 4 or source.mode is not Mode.DN or target.mode is Mode.DN:
            return None
        form = self._forms.value(it, 0)
        last = reaching_definitions(self._graph, it.address, source.register).definitions
        halves = [
            s
            for _, s, *_ in last
            if s.address in self._code and s.size < 4 and s.name in ("move", *ADDS, *SUBTRACTS)
        ]
        if any(self._stays_in_ram(step, done) for step in halves):
            return None
        if not halves and (form.steps & done or any(map(self._may_be_whole, form.terms.values()))):
            return None
        if not form.terms and len(form.steps) < 2 and not halves:
            return None
        value = self._layouts.of(frozenset([FlowEntry(Start(it.address, VALUE_OF))]))
        uses = [u.at for u in self._layouts.uses(Start(it.address, VALUE_OF)) if u.how in _THROUGH]
        uses += (read.at for read in value.reads)
        if not uses or set(uses) & set(self._moved.contents.computed.values()):
            return None
        return uses[0]

    def _stays_in_ram(self, step: Instruction, done: set[int]) -> bool:
        """Is a low word that is no constant put under the high word of RAM?"""
        bases = ram_bases(self._layouts, step.address, step.operands[-1].register)
        rewritten = step.address in done or step.operands[0].mode not in LITERAL
        return bool(bases) and (rewritten or step.name != "move")

    def _may_be_whole(self, term: Term) -> bool:
        it = self._graph.at(term.at)
        if term.operand is None:
            return it.name not in _ON_BITS or (it.name[0] == "b" and it.size == 4)
        return term.operand.mode <= Mode.AN or it.size == 4 or it.name == "movea"

    def _is_address(self, it: Instruction, slot: int) -> bool:
        """Does the operand hold an address, or a part of one?"""
        operand = it.operands[slot]
        if operand.mode is Mode.DN:
            return bool(self._addresses(self._forms.value(it, slot)))
        return operand.mode is Mode.AN or self._pointer_at(it, slot) is not None

    def _differs(self, it: Instruction, slot: int) -> bool:
        """Does it hold an address that may be another in the host?"""
        if it.operands[slot].mode is Mode.DN:
            in_ram = self._addresses(self._forms.value(it, slot))
        else:
            in_ram = [pointer[2]] if (pointer := self._pointer_at(it, slot)) else []
        return bool(in_ram) and (not all(in_ram) or self._ram.structs_move)

    def _addresses(self, form: Linear) -> list[bool]:
        """For each address in the sum: is it a struct's? Empty if they cancel out."""
        found: list[tuple[int, bool]] = []
        for term in form.terms.values():
            it, operand = self._graph.at(term.at), term.operand
            if operand is None or operand.mode is Mode.DN:
                continue
            if operand.mode is Mode.AN:
                found.append((term.factor, may_be_ram(self._layouts, term.at, operand.register)))
            elif operand.access is Access.ADDRESS:
                found.append((term.factor, False))
            elif not self._is_top_byte(it, slot := it.operands.index(operand)):
                pointer = self._pointer_at(it, slot)
                found += [(term.factor, pointer[2])] if pointer else []
        total = sum(factor for factor, _ in found)
        return [in_ram for _, in_ram in found] if total in (1, -1) else []

    def _pointer_at(self, it: Instruction, slot: int) -> tuple[int, int, bool] | None:
        """If the operand lies in a pointer: how far in, its size, and whether it leads to RAM."""
        if (own := self._accesses.place(it, slot)) is None:
            return None
        register = it.operands[slot].register
        for size in (2, 4):
            for into in range(size - it.size + 1):
                for holder in self._holders(Place(own.is_field, own.at - into, size)):
                    if not own.is_field or self._is_alike(holder, it.address, register):
                        return into, size, holder.to_ram
        return None

    def _is_alike(self, holder: _Holder, at: int, register: int) -> bool:
        """May the register point at the kind of struct that holds the pointer?"""
        if holder.kinds and (kinds := self._ram.pointer(at, register).kinds):
            return bool(holder.kinds & kinds)
        # Records in the program have pointers at small offsets too.
        in_ram = holder.in_ram or holder.register == register > _LAST_SCRATCH
        return in_ram and may_be_ram(self._layouts, at, register)

    def _pointer_holders(self, place: Place) -> list[_Holder]:
        """As the instructions show them that take this place for a pointer."""
        found = list[_Holder]()
        for at, slot, *_ in self._accesses.exactly(place) if not place.at % 2 else ():
            it = self._graph.at(at)
            if it.name not in ("move", "movea", "cmpa") or it.operands[1 - slot].mode != Mode.AN:
                continue
            held = Start(at + it.length * (it.name == "movea"), it.operands[1 - slot].register)
            to_ram = held.at in self._graph.starts and bool(ram_bases(self._layouts, *held[:2]))
            if place.size == 2 and it.name == "movea":  # it may only extend a number's sign
                to_ram = any(use.how in _THROUGH for use in self._layouts.uses(held))
            if to_ram or place.size == 4:
                base = it.operands[slot].register
                in_ram = place.is_field and bool(ram_bases(self._layouts, at, base))
                kinds = self._ram.pointer(at, base).kinds if in_ram else frozenset()
                found.append(_Holder(base, kinds, in_ram, to_ram))
            if len(found) == _MOST_WITNESSES:
                break
        return list(dict.fromkeys(found))


def _depends_on_place(it: Instruction, literal: int) -> bool:
    """Does the instruction do more than handle a pointer's flag bits?"""
    if it.name[0] == "b":
        return bool(1 << literal % 32 & _PLACE_BITS)
    bits = _PLACE_BITS & (1 << 8 * it.size) - 1
    if it.name[:3] == "and":
        return literal & bits not in (0, bits)
    return bool(literal & bits) if it.name[:2] in ("or", "eo") else True
