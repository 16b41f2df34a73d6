"""The transfer function for one value: what an instruction does with it, and where it is next."""

import enum
from typing import NamedTuple

from port.analysis.dataflow.forward_code import (
    STACK,
    Encoding,
    base_of,
    bytes_moved,
    first_byte,
)
from port.m68k.decode import SP, Operand, signed
from port.m68k.effects import ADDS, COMPARES, COPIES, SUBTRACTS
from port.m68k.forms import (
    AN,
    DN,
    IMMEDIATE,
    INDEX,
    INDIRECT,
    LIST,
    POSTINC,
    PREDEC,
    QUICK,
    Access,
)

VALUE_OF = -2  # a holder, plus an operand's slot: what the operand reads
ADDRESS_OF = -4  # likewise: the address that it names
RETURN_ADDRESS = STACK + 3  # at a routine's entry

TESTS = (*COMPARES, "tst", "btst", "chk")
_MASKS = ("and", "andi", "bclr")
_SHIFTS = ("lsl", "lsr", "asl", "asr", "rol", "ror", "swap")
_LITERAL = (IMMEDIATE, QUICK)
_BUS = 0xFFFFFE  # a mask that keeps these bits keeps an address


class How(enum.IntEnum):
    READ = enum.auto()  # memory is read through it
    WRITE = enum.auto()
    GOTO = enum.auto()
    STORED = enum.auto()
    STEPPED = enum.auto()  # it is moved on or scaled by a constant
    INDEXED = enum.auto()  # something variable is added to it
    ADDED = enum.auto()  # it is added to another long, and either may be the address
    SUBTRACTED = enum.auto()  # from another long
    ACCUMULATED = enum.auto()  # it is added to, or taken from, a field or variable
    SHIFTED = enum.auto()  # its bits are moved, and it goes on as another value
    INDEX = enum.auto()  # it is added to an address
    COMPARED = enum.auto()
    NUMBER = enum.auto()  # multiplied, masked, counted with, or used in part
    STACK_POINTER = enum.auto()  # it becomes that
    PASSED = enum.auto()  # it is held at a jump or call whose target is not known
    LOST = enum.auto()


ACCESSES = (How.READ, How.WRITE)


class Start(NamedTuple):
    """Before the instruction `at`, `holder` has the value."""

    at: int
    holder: int
    calls: tuple[int, ...] = ()  # that led here, innermost last


class Added(NamedTuple):
    """The other term of a sum."""

    register: int  # SP if it is not in a register, or is not added as it is
    at: int
    narrow: bool = False  # only a word, so the value is the base
    is_base: bool = False  # it is the operand's address register, and the value is its index


class Use(NamedTuple):
    """What is used is `scale * value + offset`, plus any multiple of `stride`.

    A scale of 0 says that something variable has been added.
    """

    how: How
    at: int
    slot: int = 0  # of the operand
    offset: int = 0
    stride: int = 0
    scale: int = 1
    size: int = 0
    then: Start | None = None  # where the value read, or the result, is next
    added: Added | None = None
    down: bool = False  # the multiples of `stride` may be negative

    @property
    def site(self) -> tuple[int, int]:
        return self.at, self.slot


def transfer(
    encoding: Encoding, holder: int, width: int, frame: int | None, stack: bool
) -> tuple[list[Use], list[tuple[int, int]]]:
    """The uses of a value of `width` bytes, and each holder that has it afterwards, plus what.

    Addresses count from the instruction. Without `stack`, a push is a store like any other.
    """
    step = _Step(encoding, holder, width, frame, stack)
    name = encoding.instruction.name
    if encoding.instruction.operands:
        step.addressing()
    if name == "movem":
        step.move_multiple()
    elif name == "rts" and holder == RETURN_ADDRESS:
        step.use(How.GOTO)
    elif name in ("link", "unlk"):
        step.kept = None if holder == encoding.instruction.operands[0].register else step.kept
    elif encoding.instruction.operands:
        step.data()
    return step.uses, step.copies if step.kept is None else [(holder, step.kept), *step.copies]


def registers_in(operand: Operand) -> list[int]:
    """Those of a list, in the order in which memory holds them."""
    return [register for register in range(16) if operand.value >> register & 1]


class _Step:
    def __init__(
        self, encoding: Encoding, holder: int, width: int, frame: int | None, stack: bool
    ) -> None:
        self._it = it = encoding.instruction
        self._holder, self._width, self._popped = holder, width, encoding.stack or 0
        self._bytes = bytes_moved(it)
        self._first = [
            first_byte(it, slot, frame) if stack else None for slot in range(len(it.operands))
        ]
        self._pushed = STACK - 1 if stack else None  # where `pea` puts it
        self.uses: list[Use] = []
        self.kept: int | None = 0 if holder >= 0 else None  # what is added to it in its holder
        self.copies: list[tuple[int, int]] = []

    def addressing(self) -> None:
        """Operands that form an address from the value."""
        holder = self._holder
        for slot, operand in enumerate(self._it.operands):
            mode = operand.mode
            if operand.index_size and operand.index_register == holder:
                if operand.index_size == self._width == 4:
                    base = Added(operand.register if mode is INDEX else SP, 0, is_base=True)
                    self._through(slot, operand, operand.value * (mode is INDEX), base)
                else:
                    self.use(How.INDEX, slot)
            takes_address = operand.access is Access.ADDRESS and holder == VALUE_OF + slot
            if takes_address or holder == ADDRESS_OF + slot:
                self._through(slot, operand, 0, _index(operand))
            elif INDIRECT <= mode <= INDEX and operand.register == holder:
                step = self._bytes if mode is POSTINC else -self._bytes if mode is PREDEC else 0
                before = self.kept or 0
                self.kept = before + step
                self._through(slot, operand, before + operand.value + min(step, 0), _index(operand))

    def _through(self, slot: int, operand: Operand, offset: int, added: Added | None) -> None:
        it = self._it
        if operand.access is Access.ADDRESS:
            to = it.operands[1].register if it.name == "lea" else self._pushed
            if to is None or to == SP:
                how = How.STORED if to is None else How.STACK_POINTER
                self.use(how, slot, offset, added=added)
            elif added:
                self.use(How.INDEXED, slot, offset, then=self._next(to), added=added)
            elif to == self._holder and offset:
                self.use(How.STEPPED, slot, offset, then=self._next(to))
            else:
                self.copies.append((to, offset))
        elif operand.access is Access.GOTO:
            self.use(How.GOTO, slot, offset, added=added)
        elif operand.access is not Access.READ:
            self.use(How.WRITE, slot, offset, self._bytes, added=added)
        elif it.name == "movem":
            for n, register in enumerate(registers_in(it.operands[1])):
                self.use(How.READ, slot, offset + n * it.size, it.size, self._next(register), added)
        else:
            self.use(How.READ, slot, offset, it.size, Start(0, VALUE_OF + slot), added)

    def move_multiple(self) -> None:
        it, holder = self._it, self._holder
        loads = it.operands[1].mode is LIST
        listed, first = registers_in(it.operands[loads]), self._first[not loads]
        on_stack = -1 if first is None else (holder - first) // it.size
        if holder in listed and not loads:
            if first is None:
                self.use(How.LOST)
            else:
                self.copies.append((first + it.size * (listed.index(holder) + 1) - 1, 0))
        elif holder in listed or (not loads and 0 <= on_stack < len(listed)):
            self.kept = None
        elif loads and 0 <= on_stack < len(listed):
            self.copies.append((listed[on_stack], 0))
        elif holder == VALUE_OF and listed:
            self.copies.append((listed[0], 0))

    def data(self) -> None:
        """Operands that are the value."""
        it, last = self._it, len(self._it.operands) - 1
        is_source, is_target = last > 0 and self._holds(0), self._holds(last)
        if it.name in TESTS:
            if is_source or is_target:
                self.use(How.COMPARED, last if is_target else 0)
        elif it.name == "exg":
            if is_source or is_target:
                self.kept, self.copies = None, [(it.operands[is_source].register, 0)]
        elif it.name[:2] == "db":
            if is_source and self._width == 4:
                self._counted()
        elif is_source and is_target:
            if it.name in ADDS:
                self._scale(2)
            elif it.name in (*SUBTRACTS, "eor"):  # it is cleared
                self.kept = None
            elif it.name not in (*COPIES, "and", "or"):
                self._counted()
        elif is_source:
            self._as_source()
        elif is_target and it.operands[last].access is Access.WRITE:
            self.kept = None
        elif is_target and it.operands[last].access is Access.MODIFY:
            self._as_target()
        elif is_target:
            self.use(How.NUMBER)

    def _as_source(self) -> None:
        it, to, whole = self._it, self._holder_of(1), self._width == 4
        name, target = it.name, it.operands[1]
        then = None if to is None or to == SP else self._next(to)
        if name in COPIES and to == SP:
            self.use(How.STACK_POINTER, 1)
        elif (whole and it.size < 4) or name not in (*COPIES, *ADDS, *SUBTRACTS) or to == SP:
            self.use(How.NUMBER, then=then)
        elif name in COPIES:
            if to is None:
                self.use(How.STORED, 1)
            else:
                self.copies.append((to, 0))
        elif to is None:
            self.use(How.ACCUMULATED, 1)
        elif name in SUBTRACTS:
            if whole:
                self.use(How.SUBTRACTED, 1, then=then, added=Added(SP, 0))
        else:
            if target.mode is AN:
                self.use(How.INDEX, 1)
            if whole:
                other = Added(target.register if target.mode <= AN else SP, 0)
                self.use(How.ADDED, 1, then=then, added=other)
            elif target.mode is not AN:
                self.use(How.NUMBER)

    def _as_target(self) -> None:
        it, holder = self._it, self._holder
        name, source = it.name, it.operands[0]
        literal, is_long = source.mode in _LITERAL, it.size == 4 or name == "swap"
        if name in (*ADDS, *SUBTRACTS):
            self._summed(source)
        elif name in _SHIFTS and is_long and holder >= 0:
            self.use(How.SHIFTED, then=self._next(holder))
            if self._width < 4 and name in ("lsl", "asl"):
                self.use(How.NUMBER)
                self._scale(1 << source.value if literal else 0)
            else:
                self._counted(keeps_units=name == "asr")
        elif name in ("lsl", "asl", "mulu", "muls") and literal:
            self._scale(source.value if name[0] == "m" else 1 << source.value)
        elif not self._survives(source):
            self._counted(keeps_units=name == "neg" and is_long)

    def _summed(self, source: Operand) -> None:
        it, holder, before = self._it, self._holder, self.kept or 0
        adds = it.name in ADDS
        if source.mode in _LITERAL:
            amount = signed(source.value, max(it.size, 2)) * (1 if adds else -1)
            if holder < 0:  # a change in memory is a store of the sum to the same place
                self.use(How.STORED, 1, amount)
            else:
                self.use(How.STEPPED, 1, before + amount, then=self._next(holder))
        elif self._width < 4:
            self.use(How.NUMBER)
            self._scale(0)
        elif holder < 0:
            self.uses.append(Use(How.STORED, 0, 1, stride=1))
        else:
            other = Added(source.register if adds and source.mode <= AN else SP, 0, it.size < 4)
            self.use(How.INDEXED, 1, before, then=self._next(holder), added=other)
        self.kept = None

    def _survives(self, source: Operand) -> bool:
        """Is the value still itself, extended or without its flag bits?"""
        name = self._it.name
        if self._width < 4:
            return name == "ext" or (name in _MASKS and source.mode is IMMEDIATE)
        if source.mode is not IMMEDIATE or name not in _MASKS:
            return False
        return not 0 < source.value < 24 if name == "bclr" else source.value & _BUS == _BUS

    def _scale(self, factor: int) -> None:
        if self._width == 4 or self._holder < 0:
            self._counted()
        else:
            self.uses.append(Use(How.STEPPED, 0, scale=factor, then=self._next(self._holder)))
            self.kept = None

    def _counted(self, keeps_units: bool = False) -> None:
        """A speed that is negated or halved is still a speed, and `added` says so."""
        then = self._next(self._holder) if self._holder >= 0 else None
        self.use(How.NUMBER, then=then, added=Added(SP, 0) if keeps_units and then else None)
        self.kept = None

    def _holds(self, slot: int) -> bool:
        """Is this operand the value? Notes an operand that only overlaps it on the stack."""
        holder, first, operand = self._holder, self._first[slot], self._it.operands[slot]
        if holder < 0:
            return holder == VALUE_OF + slot and operand.access is not Access.ADDRESS
        if first is None:
            return DN <= operand.mode <= AN and operand.register == holder
        last, own = first + (self._it.size or 1) - 1, holder - self._width + 1
        if first > holder or last < own:
            return False
        if operand.access is Access.ADDRESS:
            if self._it.name == "pea" or self._it.operands[1].register != SP:
                self.use(How.LOST, slot)
        elif last == holder:
            return True
        elif operand.access is not Access.WRITE:
            self.use(How.NUMBER if last < holder else How.LOST, slot)
        elif last > holder:
            self.kept = None
        return False

    def _holder_of(self, slot: int) -> int | None:
        operand, first = self._it.operands[slot], self._first[slot]
        if operand.mode <= AN:
            return operand.register
        return None if first is None else first + self._it.size - 1

    def _next(self, holder: int) -> Start:
        return Start(self._it.length, holder - self._popped * (base_of(holder) == SP))

    def use(
        self,
        how: How,
        slot: int = 0,
        offset: int = 0,
        size: int = 0,
        then: Start | None = None,
        added: Added | None = None,
    ) -> None:
        self.uses.append(Use(how, 0, slot, offset, 0, 1, size, then, added))


def _index(operand: Operand) -> Added | None:
    return Added(operand.index_register, 0, operand.index_size == 2) if operand.index_size else None
