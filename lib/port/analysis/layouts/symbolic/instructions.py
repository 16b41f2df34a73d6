"""What each data instruction does to symbolic registers, memory and flags."""

from collections.abc import Callable

from port.analysis.layouts.symbolic.events import Escape, Flags, Location, Value
from port.analysis.layouts.symbolic.operands import ADDED, Operands
from port.analysis.layouts.symbolic.states import SUM
from port.analysis.layouts.symbolic.values import (
    LONG,
    UNKNOWN,
    Number,
    Pointer,
    applied,
    combined,
    constant,
    mask_of,
    mixed,
)
from port.core.address import BUS_MASK
from port.m68k.decode import SP, signed
from port.m68k.effects import ADDS, COMPARES, COPIES, SUBTRACTS
from port.m68k.forms import AN, DN, IMMEDIATE, LIST, PC_DISP, POSTINC, PREDEC, Access

ZERO = constant(0)
_LOGIC = {"and": "and", "andi": "and", "or": "or", "ori": "or", "eor": "eor", "eori": "eor"}
_SHIFTS = {"lsl": "lsl", "asl": "lsl", "lsr": "lsr", "asr": "asr", "rol": "rol", "ror": "rol"}
_BITS = {"btst": None, "bclr": "and", "bset": "or", "bchg": "eor"}


class Instructions(Operands):
    def execute(self) -> None:
        it, flags = self.it, self.flags
        if self.env.sets_flags[it.opcode]:
            self.flags = None
        _HANDLERS.get(it.name, Instructions._other)(self)
        if not self.env.sets_flags[it.opcode]:
            self.flags = flags
        self.registers[SUM] = UNKNOWN

    def _test(
        self, value: Value, size: int, carry: Number | None = None, ordered: bool = True
    ) -> None:
        if isinstance(value, Number) and (
            value.operations is not None or value.constant(size) is not None
        ):
            self.flags = Flags(value, ZERO, size, ordered, carry)

    def _move(self) -> None:
        size = self.it.size
        value = self.get(0, size)
        if self.it.name == "movea" and size == 2:
            value, size = applied(self.as_number(value, 2), ("extend", 4, 2)), 4
            value = self.named(known) if (known := value.constant()) is not None else value
        self.put(1, value, size)
        self._test(value, size)

    def _lea(self) -> None:
        address = self.address(0, 0)
        if self.it.name == "lea":
            self.put(1, address, 4)
        else:
            self._push(address)

    def _push(self, value: Value) -> None:
        self.registers[SP] = self.plus(self.registers[SP], -4)
        self.store(self.registers[SP], value, 4)

    def _link(self) -> None:
        register, registers = self.it.operands[0].register, self.registers
        if self.it.name == "link":
            self._push(registers[register])
            registers[register] = registers[SP]
            registers[SP] = self.plus(registers[SP], signed(self.it.operands[1].value, 2))
        elif isinstance(frame := registers[register], Location):
            registers[register], registers[SP] = self.load(frame, 4), self.plus(frame, 4)
        else:
            registers[register] = UNKNOWN

    def _movem(self) -> None:
        it, size = self.it, self.it.size
        stores = it.operands[0].mode is LIST
        listed = [n for n in range(16) if it.operands[not stores].value >> n & 1]
        values, memory = [self.registers[n] for n in listed], it.operands[stores]
        first = self.address(stores, size * len(listed))
        for n, register in enumerate(listed):
            address = self.plus(first, n * size)
            if stores:
                self.store(address, values[n], size, n * size)
            elif register != memory.register or memory.mode not in (POSTINC, PREDEC):
                value = self.load(address, size, memory.mode >= PC_DISP)
                if size == 2:
                    value = applied(self.as_number(value, 2), ("extend", 4, 2))
                self.registers[register] = value

    def _exchange(self) -> None:
        a, b = (operand.register for operand in self.it.operands)
        self.registers[a], self.registers[b] = self.registers[b], self.registers[a]

    def _clear(self) -> None:
        self.put(0, ZERO, self.it.size)
        self._test(ZERO, self.it.size)

    def _compare(self) -> None:
        it, size = self.it, self.it.size
        right = ZERO if it.name == "tst" else self.get(0, size)
        left = self.get(len(it.operands) - 1, size)
        for one in (left, right):
            self.use(self.as_number(one, size) if isinstance(one, Number) else one, "tested")
            if isinstance(one, Pointer) and it.name == "cmpa":
                self.note(Escape("compared", it.address))
        if isinstance(left, Number) and isinstance(right, Number) and it.name != "cmpa":
            self.flags = Flags(left, right, size)
        elif isinstance(left, Number) and isinstance(right, Number) and right.constant(size) == 0:
            self.flags = Flags(left, ZERO, 4)

    def _modify(self, size: int, change: Callable[[Value], Value]) -> Value:
        """Replace the last operand by what `change` makes of it."""
        slot = len(self.it.operands) - 1
        operand = self.it.operands[slot]
        if operand.mode <= AN:
            result = self.registers[operand.register] = change(self.registers[operand.register])
        elif operand.mode >= IMMEDIATE:
            result = UNKNOWN
        else:
            address = self.address(slot, size)
            old = self.load(address, size)
            result = change(old)
            if (
                old == UNKNOWN
                and not isinstance(address, Pointer)
                and self.it.address not in self.ports
            ):
                self.use(result, "added")
            else:
                self.store(address, result, size)
        return result

    def _in_place(self, value: Value, size: int) -> Number:
        """The bytes above `size` stay, so a long field is not narrowed."""
        return value if isinstance(value, Number) else self.as_number(value, size)

    def _add(self) -> None:
        it, is_add = self.it, self.it.name in ADDS
        source, size, (first, last) = self.get(0, it.size), it.size, it.operands
        amount = source.settled(size) if isinstance(source, Number) else None

        def change(old: Value) -> Value:
            if (
                last.mode is AN or (size == 4 and not isinstance(old, Number))
            ) and amount is not None:
                return self.plus(old, signed(amount, size) * (1 if is_add else -1))
            if last.mode is AN and is_add:
                index = first.register if first.mode <= AN else None
                return self.sum(old, last.register, source, index, size)
            pointers = [each for each in (old, source) if isinstance(each, Pointer)]
            if is_add and size == 4 and last.mode is DN and len(pointers) == 1:
                return pointers[0] if self.modulus else Pointer(pointers[0].offset, ADDED)
            left, right = self._in_place(old, size), self.as_number(source, size)
            if not is_add:
                self.flags = Flags(left, right, size)
            if first == last._replace(access=first.access) and first.mode is DN:
                return (
                    self._shifted(left, "lsl", size, 1)
                    if is_add
                    else applied(left, ("and", size, 0))
                )
            result = self._arithmetic("add" if is_add else "sub", size, left, right)
            if is_add:
                self._test(result, size, ordered=False)
            return result

        self._modify(size, change)

    def _arithmetic(self, name: str, size: int, left: Number, right: Number) -> Number:
        by = right.settled(size) if left.fields else right.constant(size)
        if by is not None:
            return applied(
                left, ("add", size, -by & mask_of(size)) if name == "sub" else (name, size, by)
            )
        if name != "sub" and right.fields and (by := left.settled(size)) is not None:
            return applied(right, (name, size, by))
        return combined(name, size, left, right)

    def _logic(self) -> None:
        name, size = _LOGIC[self.it.name], self.it.size
        source = self.get(0, size)

        def change(old: Value) -> Value:
            mask = source.constant(3) if isinstance(source, Number) else None
            if (name, size, mask) == ("and", 4, BUS_MASK) and not isinstance(old, Number):
                return old
            return self._arithmetic(
                name, size, self._in_place(old, size), self.as_number(source, size)
            )

        self._test(self._modify(size, change), size)

    def _shifted(self, number: Number, name: str, size: int, by: int) -> Number:
        result, last_out = (
            applied(number, (name, size, by)),
            8 * size - by if name == "lsl" else by - 1,
        )
        is_known = name != "rol" and 0 <= last_out < 8 * size
        self._test(
            result, size, applied(number, ("and", size, 1 << last_out)) if is_known else None, False
        )
        return result

    def _shift(self) -> None:
        it, size = self.it, self.it.size
        count = self.as_number(self.get(0, 1), 1) if len(it.operands) == 2 else constant(1)

        def change(old: Value) -> Value:
            number = self._in_place(old, size)
            if (by := count.constant(1)) is None:
                return mixed(number)
            by = -by % (8 * size) if it.name == "ror" else by % 64
            return self._shifted(number, _SHIFTS[it.name], size, by)

        self._modify(size, change)

    def _bit(self) -> None:
        it, name = self.it, _BITS[self.it.name]
        bit = self.as_number(self.get(0, 1), 1).constant(1)
        size = 4 if it.operands[1].mode is DN else 1

        def change(old: Value) -> Value:
            number = self._in_place(old, size)
            self.use(number, "tested")
            if bit is None:
                return mixed(number)
            mask = 1 << bit % (8 * size)
            self._test(applied(number, ("and", size, mask)), size, ordered=False)
            return (
                applied(number, (name, size, ~mask & LONG if name == "and" else mask))
                if name
                else old
            )

        if name:
            self._modify(size, change)
        elif isinstance(value := self.get(1, size), Number):
            change(value)

    def _unary(self) -> None:
        it = self.it
        operation = {
            "neg": ("neg", it.size, 0),
            "not": ("eor", it.size, LONG),
            "swap": ("swap", 4, 0),
            "ext": ("extend", it.size, it.size // 2),
        }[it.name]
        size = operation[1]
        result = self._modify(size, lambda old: applied(self._in_place(old, size), operation))
        self._test(result, size, ordered=it.name != "neg")

    def _multiply(self) -> None:
        source = self.as_number(self.get(0, 2), 2)

        def change(old: Value) -> Value:
            number, by = self.as_number(old, 2), source.constant(2)
            return mixed(number, source) if by is None else applied(number, (self.it.name, 4, by))

        self._modify(4, change)

    def _other(self) -> None:
        """Whatever it writes is made of all that it reads."""
        it, size, numbers = self.it, self.it.size or 4, list[Number]()
        for slot, operand in enumerate(it.operands):
            if operand.access is Access.READ:
                numbers.append(self.as_number(self.get(slot, size), size))
            elif operand.access is Access.WRITE:
                self.put(slot, mixed(*numbers), size)
            elif slot == len(it.operands) - 1:
                self._modify(size, lambda old: mixed(*numbers, self._in_place(old, size)))


_HANDLERS: dict[str, Callable[[Instructions], None]] = {
    name: handler
    for names, handler in (
        ((*COPIES, "movep"), Instructions._move),
        (("lea", "pea"), Instructions._lea),
        (("link", "unlk"), Instructions._link),
        (("movem",), Instructions._movem),
        (("exg",), Instructions._exchange),
        (("clr",), Instructions._clear),
        ((*COMPARES, "tst"), Instructions._compare),
        ((*ADDS, *SUBTRACTS), Instructions._add),
        (_LOGIC, Instructions._logic),
        (_SHIFTS, Instructions._shift),
        (_BITS, Instructions._bit),
        (("neg", "not", "swap", "ext"), Instructions._unary),
        (("mulu", "muls"), Instructions._multiply),
    )
    for name in names
}
