"""What one instruction does with one tracked value."""

import enum
from typing import NamedTuple

from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Access, Mode

# A holder is a register (0-15), a place on the stack, or an operand of the first instruction.
STACK = 16  # plus the distance above the stack pointer
VALUE_OF = -2  # plus the operand's slot: what the operand reads
ADDRESS_OF = -4  # likewise: the address that it names

_COPIES = ("move", "movea")
_ADDS = ("add", "adda", "addi", "addq")
_SUBTRACTS = ("sub", "suba", "subi", "subq")
_TESTS = ("cmp", "cmpa", "cmpi", "cmpm", "tst", "btst", "chk")
_MASKS = ("and", "andi", "bclr")
_SHIFTS = ("lsl", "lsr", "asl", "asr", "rol", "ror", "swap")
_LITERAL = (Mode.IMMEDIATE, Mode.QUICK)
_BUS = 0xFFFFFE  # a mask that keeps these bits keeps an address


class How(enum.Enum):
    READ = enum.auto()  # memory is read through it
    WRITE = enum.auto()
    GOTO = enum.auto()
    INDEXED = enum.auto()  # something variable is added to it
    ADDED = enum.auto()  # it is added to another long, and either may be the address
    SHIFTED = enum.auto()  # its bits are moved, and it goes on as another value
    INDEX = enum.auto()  # it is added to an address
    STORED = enum.auto()
    NUMBER = enum.auto()
    PASSED = enum.auto()  # it is in a register at a jump or call whose target is not known
    LOST = enum.auto()


class Start(NamedTuple):
    """Before the instruction `at`, `holder` has the value."""

    at: int
    holder: int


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
    then: Start | None = None  # where the value read, or the sum, is next

    @property
    def site(self) -> tuple[int, int]:
        return self.at, self.slot


class Held(NamedTuple):
    holder: int
    offset: int = 0
    scale: int = 1


def transfer(instruction: Instruction, holder: int, width: int) -> tuple[list[Use], list[Held]]:
    """The uses of a value of `width` bytes, and where it is afterwards. Calls are not entered."""
    step = _Step(instruction, holder, width)
    step.addressing()
    if instruction.name == "movem":
        step.move_multiple()
    elif instruction.operands:
        step.as_source()
        step.as_target()
    return step.uses, step.after()


def registers_in(operand: Operand) -> list[int]:
    return [register for register in range(16) if operand.value >> register & 1]


class _Step:
    def __init__(self, instruction: Instruction, holder: int, width: int) -> None:
        self._it, self._holder, self._width = instruction, holder, width
        self._next = instruction.address + instruction.length
        lists = [registers_in(o) for o in instruction.operands if o.mode is Mode.LIST]
        self._listed = lists[0] if lists else []
        self._bytes = instruction.size * (len(self._listed) or 1)
        self.uses: list[Use] = []
        self._kept: Held | None = Held(holder) if holder >= 0 else None
        self._copies: list[Held] = []

    def after(self) -> list[Held]:
        kept = self._kept
        if kept and kept.holder >= STACK:
            moved = self._stack_change()
            on_stack = moved is not None and kept.holder - moved >= STACK
            kept = kept._replace(holder=kept.holder - (moved or 0)) if on_stack else None
        return [*self._copies, kept] if kept else self._copies

    def addressing(self) -> None:
        """Operands that form an address from the value."""
        for slot, operand in enumerate(self._it.operands):
            if operand.index_size and operand.index_register == self._holder:
                whole = operand.index_size == self._width == 4
                self._use(How.LOST if whole else How.INDEX, slot)
            if self._holder == ADDRESS_OF + slot:
                self._through(slot, operand, 0)
            elif Mode.INDIRECT <= operand.mode <= Mode.INDEX and operand.register == self._holder:
                step = {Mode.POSTINC: self._bytes, Mode.PREDEC: -self._bytes}.get(operand.mode, 0)
                before = self._kept.offset if self._kept else 0
                self._kept = Held(self._holder, before + step)
                self._through(slot, operand, before + operand.value + min(step, 0))

    def _through(self, slot: int, operand: Operand, offset: int) -> None:
        name, size = self._it.name, self._it.size
        if operand.access is Access.ADDRESS:
            to = self._it.operands[1].register if name == "lea" else STACK
            if operand.index_size:
                self._use(How.INDEXED, slot, offset, then=Start(self._next, to))
            else:
                self._copies.append(Held(to, offset))
        elif operand.access is Access.GOTO:
            self._use(How.GOTO, slot, offset)
        elif operand.access is not Access.READ:
            self._use(How.WRITE, slot, offset, self._bytes)
        elif self._listed:
            for n, register in enumerate(self._listed):
                self._use(How.READ, slot, offset + n * size, size, Start(self._next, register))
        else:
            self._use(How.READ, slot, offset, size, Start(self._it.address, VALUE_OF + slot))

    def move_multiple(self) -> None:
        source, target = self._it.operands
        size, listed = self._it.size, self._listed
        if source.mode is Mode.LIST:
            if self._holder in listed and target.register == SP and target.mode <= Mode.DISP:
                self._copies.append(Held(STACK + target.value + size * listed.index(self._holder)))
            elif self._holder in listed:
                self._use(How.LOST)
            return
        if self._holder in listed:
            self._kept = None
        if self._holder == VALUE_OF:
            self._copies.append(Held(listed[0]))
        elif self._holder >= STACK and source.register == SP and source.mode <= Mode.DISP:
            n, rest = divmod(self._holder - STACK - source.value, size)
            if 0 <= n < len(listed) and not rest:
                self._copies.append(Held(listed[n]))

    def as_source(self) -> None:
        name, operands = self._it.name, self._it.operands
        if len(operands) < 2 or not self._holds(0) or name in _TESTS or name[:2] == "db":
            return
        target, to = operands[1], self._holder_of(1)
        if name == "exg":
            self._kept = Held(target.register)
        elif name in ("link", "lea"):
            return
        elif self._it.size < self._width == 4 or name not in (*_COPIES, *_ADDS):
            if not (name in _SUBTRACTS and target.mode <= Mode.AN):  # a distance between two
                self._use(How.NUMBER)
        elif name in _COPIES:
            if to is None:
                self._use(How.STORED, 1)
            else:
                self._copies.append(Held(to))
        elif to == self._holder:
            self._scale(2)
        elif target.mode > Mode.AN:
            self._use(How.NUMBER)
        else:
            if target.mode is Mode.AN:
                self._use(How.INDEX, 1)
            if self._width == 4:
                self._use(How.ADDED, 1, then=Start(self._next, target.register))
            elif target.mode is Mode.DN:
                self._use(How.NUMBER)

    def as_target(self) -> None:
        name, operands = self._it.name, self._it.operands
        slot, source, target = len(operands) - 1, operands[0], operands[-1]
        if not self._holds(slot) or target.access not in (Access.WRITE, Access.MODIFY):
            return
        if slot and self._holds(0):
            if name not in (*_COPIES, *_ADDS):
                self._kept = None
        elif name == "exg":
            self._kept = Held(source.register)
        elif target.access is Access.WRITE:
            self._kept = None
        elif name in (*_ADDS, *_SUBTRACTS):
            self._summed(source, target)
        elif name in _SHIFTS and self._it.size + 2 * (name == "swap") == 4 and self._holder >= 0:
            self._use(How.NUMBER)
            self._use(How.SHIFTED, then=Start(self._next, self._holder))
            self._kept = self._kept if self._width < 4 and name in ("lsl", "asl") else None
            if self._kept and source.mode in _LITERAL:
                self._scale(1 << source.value)
        elif name in ("lsl", "asl", "mulu", "muls") and source.mode in _LITERAL:
            self._scale(source.value if name[0] == "m" else 1 << source.value)
        elif not self._survives(source):
            self._use(How.NUMBER)
            self._kept = None

    def _summed(self, source: Operand, target: Operand) -> None:
        name = self._it.name
        # A change in memory is a store of the sum to the same place.
        to = self._holder if self._holder >= 0 else None
        if source.mode in _LITERAL:
            amount = signed(source.value, max(self._it.size, 2)) * (1 if name in _ADDS else -1)
            if to is None:
                self._use(How.STORED, 1, amount)
            elif self._kept:
                self._kept = self._kept._replace(offset=self._kept.offset + amount)
            return
        if self._width == 4 and to is not None:
            before = self._kept.offset if self._kept else 0
            self._use(How.INDEXED, 1, before, then=Start(self._next, to))
        elif self._width == 4:
            self._use(How.STORED, 1, stride=1)
        else:
            self._use(How.NUMBER)
            self._kept = self._kept and self._kept._replace(scale=0)
            return
        self._kept = None

    def _survives(self, source: Operand) -> bool:
        """Is the value still itself, extended or without its flag bits?"""
        name = self._it.name
        if self._width < 4:
            return name == "ext" or (name in _MASKS and source.mode is Mode.IMMEDIATE)
        if source.mode is not Mode.IMMEDIATE or name not in _MASKS:
            return False
        return not 0 < source.value < 24 if name == "bclr" else source.value & _BUS == _BUS

    def _scale(self, factor: int) -> None:
        if self._width == 4 or self._kept is None:
            self._use(How.NUMBER)
            self._kept = None
        else:
            self._kept = self._kept._replace(scale=factor)

    def _holds(self, slot: int) -> bool:
        if self._holder < 0:
            return self._holder == VALUE_OF + slot
        return self._it.operands[slot].mode is not Mode.PREDEC and (
            self._holder == self._holder_of(slot)
        )

    def _holder_of(self, slot: int) -> int | None:
        operand = self._it.operands[slot]
        if operand.mode <= Mode.AN:
            return operand.register
        on_stack = operand.register == SP and operand.mode <= Mode.DISP and operand.value >= 0
        return STACK + operand.value if on_stack else None

    def _stack_change(self) -> int | None:
        """What is added to the stack pointer, if that is known."""
        name, operands = self._it.name, self._it.operands
        if name in ("link", "unlk"):
            if name == "link":
                self._use(How.LOST)  # arguments are then read through the frame pointer
            return None
        change = -4 if name == "pea" else 0
        for operand in operands:
            if operand.register == SP and operand.mode in (Mode.POSTINC, Mode.PREDEC):
                change += max(self._bytes, 2) * (1 if operand.mode is Mode.POSTINC else -1)
        if not operands or (operands[-1].mode, operands[-1].register) != (Mode.AN, SP):
            return change
        source = operands[0]
        if name == "lea" and (source.mode, source.register) == (Mode.DISP, SP):
            return source.value
        if source.mode in _LITERAL and name in (*_ADDS, *_SUBTRACTS):
            return signed(source.value, max(self._it.size, 2)) * (1 if name in _ADDS else -1)
        return None

    def _use(
        self,
        how: How,
        slot: int = 0,
        offset: int = 0,
        size: int = 0,
        then: Start | None = None,
        stride: int = 0,
    ) -> None:
        self.uses.append(Use(how, self._it.address, slot, offset, stride, 1, size, then))
