"""What a register can hold at an instruction, worked out from where it was set."""

from collections.abc import Iterator

from port.analysis.dataflow.reaching import sources
from port.analysis.dataflow.strided_values import (
    UNKNOWN,
    Table,
    Value,
    Values,
    add,
    as_index,
    constant,
    fewer,
    slot_of,
    sums,
    times,
)
from port.analysis.disassembly.tracer import INSIDE, START, Tracer
from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.effects import ADDS, SUBTRACTS
from port.m68k.forms import (
    AN,
    DISP,
    DN,
    IMMEDIATE,
    INDEX,
    INDIRECT,
    PC_DISP,
    PC_INDEX,
    POSTINC,
    PREDEC,
    QUICK,
    Access,
    Flow,
)
from port.rom.image import View

_MOST_VALUES = 512
_MOST_ROWS = 64  # of a table of tables
_MOST_DEPTH = 10
_TABLE_DEPTH = 2  # a table of tables is read just before the jump
_REGISTERS = [Operand(AN if n >= 8 else DN, Access.READ, n) for n in range(16)]
_NUMBERS = (IMMEDIATE, QUICK)
# After `cmp limit,x`: does the branch when taken mean x is small, and is the limit included?
_GUARDS = {
    "bhi": (False, True), "bgt": (False, True), "bcc": (False, False), "bge": (False, False),
    "bls": (True, True), "ble": (True, True), "bcs": (True, False), "blt": (True, False),
}  # fmt: skip


class Evaluator:
    """Holds for the code claimed when it was made. `low` and `high` bound what it looked at."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._code = tracer.code
        self._known: dict[int, tuple[Values, int, int]] = {}
        self._spreads: dict[int, Value] = {}
        self._depth = 0
        self.joins = len(tracer.joins)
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
        if (key := i << 4 | register) not in self._spreads:
            plain = (v._replace(table=None, anchored=False) for v in self.register(register, i))
            self._spreads[key] = as_index(tuple(plain))[0]
        return self._spreads[key]

    def narrow(self, register: int, i: int, copies: int = 2) -> bool:
        """Was it last loaded with a word or a byte, and so is an index and no address?"""
        walk = sources(self._tracer, register, i)
        for setter in walk.setters:
            instruction = self._code.at(setter)
            source = instruction.operands[0]
            copied = copies and instruction.name in ("move", "movea") and source.mode <= AN
            small = 0 < instruction.size < 4 or instruction.name in ("ext", "andi", "and")
            small &= instruction.name != "link"  # its word is a frame's size
            if not (small or (copied and self.narrow(source.register, setter, copies - 1))):
                return False
        return register != SP and bool(walk.setters) and not walk.unknown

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
        subject = _REGISTERS[register]
        self._tracer.junction[start] = True  # so that a later walk stops here, for this answer
        walk = sources(
            self._tracer,
            register,
            start,
            self._known,
            lambda at, taken: self._guard(at, taken, subject),
        )
        self.low, self.high = min(self.low, min(walk.passed)), max(self.high, max(walk.passed))
        found = [Value(root=at << 4 | register) for at in walk.unknown]
        for at, count in walk.guards:
            found.append(Value(0, 1, count, "check", root=at << 4 | register))
        for at in walk.asked:
            found += self.register(register, at)
        for setter in dict.fromkeys(walk.setters):
            found += self._result(register, setter) or (Value(root=setter << 4 | register),)
        values = fewer(tuple(dict.fromkeys(found)))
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
        if limit.mode not in (IMMEDIATE, DN, AN):
            return None
        value, *others = self._read(limit, instruction.size, test)
        number = value.base & ((1 << 8 * instruction.size) - 1)
        return None if others or value.stride or number > 0x7FFF else number + included

    def _result(self, register: int, i: int) -> Values:
        """What the instruction at `i` leaves in `register`; empty if nothing is known."""
        instruction = self._code.at(i)
        name, size, operands = instruction.name, instruction.size, instruction.operands
        source, target = operands[0], operands[-1]
        root = i << 4 | register
        if target.mode > AN or target.register != register:
            return ()
        if name == "lea":
            return self._address(source, i)
        if name in ("move", "movea", "moveq"):
            loaded = self._read(source, size, i)
            return tuple(v._replace(root=root) if v.stride and v.root == -1 else v for v in loaded)
        if name == "clr":
            return (constant(0),)
        if name == "ext":
            return tuple(
                v._replace(table=v.table._replace(signed=True)) if v.table and size == 2 else v
                for v in self.register(register, i)
            )
        if name in ADDS:
            if source[0::2] == target[0::2]:  # the same register: mode, number and index agree
                return tuple(times(v, 2) for v in self.register(register, i))
            held = self.register(register, i)
            nested = source.mode is INDEX and source.register == register
            return sums(self._bases(held) if nested else held, self._read(source, size, i))
        if name == "ori" and size == 4:  # a base with its low bits clear, and a small index
            held, room = self.register(register, i), source.value & -source.value
            if all(v.span and v.base >= 0 and v.base + v.stride * v.span <= room for v in held):
                return sums(self._read(source, size, i), held)
        if source.mode in _NUMBERS:
            return self._with_constant(instruction, source.value, target, i)
        if name == "and":  # either side may be the mask
            for side, other in ((source, target), (target, source)):
                if mask := self._just_loaded(side, i):
                    if mask == 0xFF:
                        return self._with_constant(instruction, mask, other, i)
                    return (_masked(instruction, mask),)
        return ()

    def _with_constant(
        self, instruction: Instruction, number: int, other: Operand, i: int
    ) -> Values:
        """`other` after an operation with `number`; empty if that leaves nothing known."""
        name, size = instruction.name, instruction.size
        if name in SUBTRACTS:
            return tuple(
                add(v, constant(-signed(number, size))) for v in self._read(other, size, i)
            )
        if name in ("lsl", "asl", "mulu", "muls"):
            factor = number if "mul" in name else 1 << number
            return tuple(times(v, factor) for v in self._read(other, size, i))
        if name in ("lsr", "asr"):
            values = self._read(other, size, i)
            if all(v.stride % (1 << number) == 0 for v in values):
                return tuple(
                    v._replace(base=v.base >> number, stride=v.stride >> number, anchored=False)
                    for v in values
                )
        if name not in ("and", "andi") or not number:
            return ()
        if number in (0xFF, 0xFFFF):
            values = self._read(other, size, i)
            if all(v.table or v.bound == "check" for v in values):
                return values  # only clears the upper part
        return (_masked(instruction, number),)

    def _just_loaded(self, operand: Operand, i: int) -> int | None:
        """The positive constant that one of the last few instructions put in a data register."""
        tracer = self._tracer
        for _ in range(3) if operand.mode is DN else ():
            if i in tracer.jumps_to or (before := tracer.previous(i)) is None:
                break
            if tracer.touches[i := before] >> operand.register & 1:
                setter = self._code.at(i)
                number = setter.name in ("move", "moveq") and setter.operands[0].mode in _NUMBERS
                return max(setter.operands[0].value, 0) if number else None
        return None

    def _bases(self, values: Values) -> Values:
        """Where a base was itself read from a table, each of that table's entries."""
        found: list[Value] = []
        for value in values:
            table = value.table
            far = self._depth > _TABLE_DEPTH or len(found) > _MOST_ROWS
            if far or table is None or value.stride != 1 or not (value.anchored or table.size == 4):
                found.append(value)
            else:
                found += (constant(at, anchored=True) for at in self._targets(value.base, table))
                found += [] if found else [UNKNOWN]
        return tuple(found)

    def _targets(self, base: int, table: Table) -> Iterator[int]:
        program, tracer, start = self._code.program, self._tracer, table.place.base
        stride, end = table.stride, program.range.end
        most = min(table.place.span or _MOST_ROWS, _MOST_ROWS)
        for at, number in table.entries(program, range(start, start + stride * most, stride)):
            word = (at - program.base) >> 1
            if (
                at + table.size > end
                or tracer.mark[word] in (START, INSIDE)
                or (at > start and tracer.labels[word])
            ):
                return
            target = base + number
            if self._code.sweep.index(target) < 0 or start <= target <= at:
                return
            end = min(end, target) if target > at else end
            tracer.name(self._code.sweep.index(target))
            yield target

    def _address(self, operand: Operand, i: int) -> Values:
        mode = operand.mode
        if mode is INDIRECT:
            return self.register(operand.register, i)
        if mode in (POSTINC, DISP, INDEX):
            offset = constant(operand.value)
            held = self.register(operand.register, i)
            bases = tuple(add(v, offset) for v in (self._bases(held) if mode is INDEX else held))
        elif mode is PREDEC:
            return (UNKNOWN,)
        else:
            bases = (constant(operand.value, anchored=True),)
        if mode not in (INDEX, PC_INDEX):
            return bases
        indexes = self.register(operand.index_register, i)
        if operand.index_size == 2:
            indexes = tuple(v._replace(anchored=False) for v in indexes)
        return sums(bases, as_index(indexes))

    def _read(self, operand: Operand, size: int, i: int) -> Values:
        mode, program = operand.mode, self._code.program
        if mode <= AN:
            return self.register(operand.register, i)
        if mode is QUICK:
            return (constant(operand.value),)
        if mode is IMMEDIATE:
            plausible = size == 4 and operand.value >= 0x100 and program.holds(operand.value)
            return (constant(signed(operand.value, size), anchored=plausible),)
        if mode > IMMEDIATE:
            return (UNKNOWN,)
        if mode is POSTINC and operand.register == SP:
            return (Value(returns=True),)
        if count := self._checked_in_memory(operand, i):
            return (Value(0, 1, count, "check"),)
        view: View = "opcode" if mode in (PC_DISP, PC_INDEX) else "data"
        # A struct's field is rarely in ROM, and looking for its base costs a long walk.
        places = (UNKNOWN,) if mode is DISP and size < 4 else self._address(operand, i)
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
                found.append(constant(number, anchored=size == 4))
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


def _masked(instruction: Instruction, number: int) -> Value:
    step = number & -number
    return Value(0, step, number // step + 1, "mask", root=instruction.address << 8)


def _same_place(a: Operand, b: Operand) -> bool:
    return a.mode is b.mode and a[2:] == b[2:]
