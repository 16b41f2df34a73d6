"""What a register can hold at an instruction, found by walking back to where it was set."""

import math
from typing import Literal, NamedTuple

from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Access, Flow, Mode
from port.measure.survey.model import Bound
from port.measure.survey.reaching import sources
from port.measure.survey.tracer import Tracer
from port.rom.image import View

# A place outside the program: an absolute address, or an offset in some struct.
Slot = tuple[Literal["address", "field"], int]


class Value(NamedTuple):
    """`base + stride * n`, where n is below `span`, or is an entry of `table`."""

    base: int = 0
    stride: int = 1  # 0 for a constant
    span: int | None = None
    bound: Bound = "layout"
    anchored: bool = False  # `base` comes from an address in the code
    table: "Table | None" = None
    returns: bool = False  # it was taken off the stack, as a return address is
    slot: Slot | None = None  # it was loaded from here
    root: int = -1  # values with one root have the same n


class Table(NamedTuple):
    place: Value
    size: int
    view: View
    signed: bool


Values = tuple[Value, ...]
UNKNOWN = Value()
_MOST_VALUES = 64
_MOST_DEPTH = 10
# After `cmp limit,x`: does the branch when taken mean x is small, and is the limit included?
_GUARDS = {
    "bhi": (False, True), "bgt": (False, True), "bcc": (False, False), "bge": (False, False),
    "bls": (True, True), "ble": (True, True), "bcs": (True, False), "blt": (True, False),
}  # fmt: skip


def slot_of(operand: Operand) -> Slot | None:
    if operand.mode in (Mode.SHORT, Mode.LONG):
        return "address", operand.value
    if operand.mode is Mode.DISP and operand.register != SP:
        return "field", operand.value
    return None


def _constant(number: int, *, anchored: bool = False) -> Value:
    return Value(number, 0, 1, anchored=anchored)


def _add(a: Value, b: Value) -> Value:
    base, anchored = a.base + b.base, a.anchored or b.anchored
    if not a.stride or not b.stride:
        v = a if a.stride else b
        return Value(base, v.stride, v.span, v.bound, anchored, v.table, v.returns, v.slot, v.root)
    if a.root == b.root != -1:
        return a._replace(base=base, stride=a.stride + b.stride)
    return Value(base, math.gcd(a.stride, b.stride), anchored=anchored)


def _times(value: Value, factor: int) -> Value:
    return value._replace(base=value.base * factor, stride=value.stride * factor, anchored=False)


def _as_index(values: Values) -> Values:
    """Keep addresses and table entries apart, and merge the rest into one spread."""
    kept = tuple(v for v in values if v.anchored or v.table)
    rest = [v for v in values if not (v.anchored or v.table)]
    # Subtracting from an unknown index makes it start at 0; it does not reach below the table.
    rest = [v._replace(base=0) if v.span is None and v.base < 0 else v for v in rest]
    if len(rest) == 1 and rest[0].stride:
        return (*kept, rest[0])
    if not rest:
        return kept
    # A constant index says nothing of the table's size: other callers may be undiscovered.
    stride = math.gcd(*(v.stride for v in rest), *(v.base for v in rest))
    if not any(v.stride for v in rest):
        return (*kept, UNKNOWN)
    if any(v.span is None or v.base < 0 for v in rest):
        return (*kept, Value(0, stride))
    widest = max(rest, key=lambda v: v.base + v.stride * ((v.span or 1) - 1))
    last = widest.base + widest.stride * ((widest.span or 1) - 1)
    return (*kept, Value(0, stride, last // stride + 1, widest.bound))


class Evaluator:
    """Holds for the code claimed when it was made. `low` and `high` bound what it looked at."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._code = tracer.code
        self._known: dict[int, tuple[Values, int, int]] = {}
        self._depth = 0
        self.low = self.high = 0

    def destination(self, site: int) -> Values:
        """Where the indirect jump, call or pushed return at `site` can go."""
        self.low = self.high = site
        if self._code.flow[site] != Flow.RETURN:
            return self._address(self._code.at(site).operands[0], site)
        push = self._tracer.previous(site)
        return (UNKNOWN,) if push is None else self._read(self._code.at(push).operands[0], 4, push)

    def spread(self, register: int, i: int) -> Value:
        """The values that `register` can have as an index at `i`."""
        values = self.register(register, i)
        return _as_index(tuple(v._replace(table=None, anchored=False) for v in values))[0]

    def register(self, register: int, i: int) -> Values:
        """What `register` can hold just before the instruction at `i`."""
        key = i << 4 | register
        if key not in self._known:
            if self._depth > _MOST_DEPTH or register == SP:
                return (UNKNOWN,)
            outer = self.low, self.high
            self.low = self.high = i
            self._known[key] = (UNKNOWN,), i, i  # what a loop sees
            self._depth += 1
            values = self._gather(register, i)
            self._depth -= 1
            self._known[key] = values, self.low, self.high
            self.low, self.high = outer
        values, low, high = self._known[key]
        self.low, self.high = min(self.low, low), max(self.high, high)
        return values

    def _gather(self, register: int, start: int) -> Values:
        subject = Operand(Mode.AN if register >= 8 else Mode.DN, Access.READ, register)
        self._tracer.junction[start] = True  # so that a later walk stops here, for this answer
        walk = sources(
            self._tracer,
            register,
            start,
            self._known,
            lambda at, taken: self._guard(at, taken, subject),
        )
        self.low, self.high = min(self.low, walk.low), max(self.high, walk.high)
        found = [Value(root=at << 4 | register) for at in walk.unknown]
        found += (Value(0, 1, count, "check", root=at << 4 | register) for at, count in walk.guards)
        for at in walk.asked:
            found += self.register(register, at)
        for setter in dict.fromkeys(walk.setters):
            found += self._result(register, setter)
        values = tuple(dict.fromkeys(found))
        return values if 0 < len(values) <= _MOST_VALUES else (*values[:_MOST_VALUES], UNKNOWN)

    def _guard(self, branch: int, taken: bool, subject: Operand) -> int | None:
        """How many values the comparison before `branch` lets `subject` have on this path."""
        guard, test = _GUARDS.get(self._code.at(branch).name), self._tracer.previous(branch)
        if guard is None or test is None or self._code.at(test).name not in ("cmp", "cmpi", "cmpa"):
            return None
        (small, included), instruction = guard, self._code.at(test)
        limit, tested = instruction.operands
        if _same_place(limit, subject):  # `cmp x,limit` says the opposite
            limit, tested, small, included = tested, limit, not small, not included
        if small != taken or not _same_place(tested, subject):
            return None
        if limit.mode not in (Mode.IMMEDIATE, Mode.DN, Mode.AN):
            return None
        value, *others = self._read(limit, instruction.size, test)
        number = value.base & ((1 << 8 * instruction.size) - 1)
        return None if others or value.stride or number > 0x7FFF else number + included

    def _result(self, register: int, i: int) -> Values:
        """What the instruction at `i` leaves in `register`."""
        instruction = self._code.at(i)
        name, size, operands = instruction.name, instruction.size, instruction.operands
        source, target = operands[0], operands[-1]
        unknown = (Value(root=i << 4 | register),)
        if target.mode > Mode.AN or target.register != register:
            return unknown
        if name == "lea":
            return self._address(source, i)
        if name in ("move", "movea", "moveq"):
            loaded = self._read(source, size, i)
            root = unknown[0].root
            return tuple(v._replace(root=root) if v.stride and v.root == -1 else v for v in loaded)
        if name == "clr":
            return (_constant(0),)
        if name == "ext":
            return tuple(
                v._replace(table=v.table._replace(signed=True)) if v.table and size == 2 else v
                for v in self.register(register, i)
            )
        if name in ("add", "adda", "addi", "addq"):
            if source[0::2] == target[0::2]:  # the same register: mode, number and index agree
                return tuple(_times(v, 2) for v in self.register(register, i))
            return self._sum(self.register(register, i), self._read(source, size, i))
        if source.mode in (Mode.IMMEDIATE, Mode.QUICK):
            return self._with_constant(instruction, self.register(register, i)) or unknown
        return unknown

    def _with_constant(self, instruction: Instruction, values: Values) -> Values:
        name, number = instruction.name, instruction.operands[0].value
        if name in ("sub", "suba", "subi", "subq"):
            return tuple(_add(v, _constant(-signed(number, instruction.size))) for v in values)
        if name in ("lsl", "asl", "mulu", "muls"):
            return tuple(_times(v, number if "mul" in name else 1 << number) for v in values)
        if name in ("lsr", "asr") and all(v.stride % (1 << number) == 0 for v in values):
            return tuple(
                v._replace(base=v.base >> number, stride=v.stride >> number, anchored=False)
                for v in values
            )
        if name not in ("and", "andi") or not number:
            return ()
        if number in (0xFF, 0xFFFF) and all(v.table or v.bound == "check" for v in values):
            return values  # only clears the upper part
        step = number & -number
        return (Value(0, step, number // step + 1, "mask", root=instruction.address << 8),)

    def _sum(self, left: Values, right: Values) -> Values:
        if any(v.anchored for v in left):
            right = right if all(not v.stride for v in right) else _as_index(right)
        elif any(v.anchored for v in right):
            left = _as_index(left)
        sums = tuple(dict.fromkeys(_add(a, b) for a in left for b in right))
        return sums if len(sums) <= _MOST_VALUES else (UNKNOWN,)

    def _address(self, operand: Operand, i: int) -> Values:
        mode = operand.mode
        if mode is Mode.INDIRECT:
            return self.register(operand.register, i)
        if mode in (Mode.POSTINC, Mode.DISP, Mode.INDEX):
            offset = _constant(operand.value)
            bases = tuple(_add(v, offset) for v in self.register(operand.register, i))
        elif mode is Mode.PREDEC:
            return (UNKNOWN,)
        else:
            bases = (_constant(operand.value, anchored=True),)
        if mode not in (Mode.INDEX, Mode.PC_INDEX):
            return bases
        indexes = self.register(operand.index_register, i)
        if operand.index_size == 2:
            indexes = tuple(v._replace(anchored=False) for v in indexes)
        return self._sum(bases, _as_index(indexes))

    def _read(self, operand: Operand, size: int, i: int) -> Values:
        mode, program = operand.mode, self._code.program
        if mode <= Mode.AN:
            return self.register(operand.register, i)
        if mode is Mode.QUICK:
            return (_constant(operand.value),)
        if mode is Mode.IMMEDIATE:
            plausible = size == 4 and operand.value >= 0x100 and program.holds(operand.value)
            return (_constant(signed(operand.value, size), anchored=plausible),)
        if mode > Mode.IMMEDIATE:
            return (UNKNOWN,)
        if mode is Mode.POSTINC and operand.register == SP:
            return (Value(returns=True),)
        if count := self._checked_in_memory(operand, i):
            return (Value(0, 1, count, "check"),)
        view: View = "opcode" if mode in (Mode.PC_DISP, Mode.PC_INDEX) else "data"
        # A struct's field is rarely in ROM, and looking for its base costs a long walk.
        places = (UNKNOWN,) if mode is Mode.DISP and size < 4 else self._address(operand, i)
        found = []
        for place in places:
            address = place.base & BUS_MASK
            if not place.anchored or not program.holds(address, size):
                found.append(Value(slot=slot_of(operand)))
            elif place.stride:
                spread = place._replace(base=address, table=None, root=-1, slot=None)
                found.append(Value(table=Table(spread, size, view, size > 1)))
            else:
                number = program.number(address, size, view, signed=size > 1)
                found.append(_constant(number, anchored=size == 4))
        return tuple(dict.fromkeys(found))

    def _checked_in_memory(self, operand: Operand, i: int) -> int | None:
        """Unoptimised code compares a variable where it lies, and loads it afterwards."""
        at: int | None = i
        for _ in range(3):
            if at is None or at in self._tracer.jumps_to:
                break
            at = self._tracer.previous(at)
            if at is not None and self._code.flow[at] == Flow.BRANCH:
                return self._guard(at, False, operand)
        return None


def _same_place(a: Operand, b: Operand) -> bool:
    return a.mode is b.mode and a[2:] == b[2:]
