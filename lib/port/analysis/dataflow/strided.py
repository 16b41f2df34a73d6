"""Strided value analysis: what a register holds at an indirect jump or an indexed read."""

import functools
import weakref
from collections.abc import Callable, Iterable

from port.analysis.dataflow.guards import upper_bound
from port.analysis.dataflow.reaching import (
    BackwardWalker,
    Definition,
    FlowGraph,
    Reaching,
    SearchLimits,
    may_pop_return_address,
    register_operand,
    returned_to,
)
from port.analysis.dataflow.strided_values import (
    UNKNOWN,
    TableRead,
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
from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.effects import ADDS, COPIES, SUBTRACTS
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
    Flow,
)
from port.rom.image import View

_MOST_VALUES = 512
_MOST_ROWS = 64  # of a table of tables
_MOST_DEPTH = 10
_TABLE_DEPTH = 2  # a table of tables is read just before the jump
_NUMBERS = (IMMEDIATE, QUICK)
# An address is often kept for a whole routine, and handed to others. An index is not.
_LIMITS = SearchLimits(16, in_callers=0), SearchLimits(1500, in_callers=30)

# The addresses in a table, given what they count from and the most that there can be.
TableOfBases = Callable[[int, TableRead, int], Iterable[int]]


class StridedValues:
    """`low` and `high` bound the positions that the last `destination` rests on."""

    def __init__(self, graph: FlowGraph, table_of_bases: TableOfBases) -> None:
        self._graph, self._table_of_bases = graph, table_of_bases
        # A cycle would keep the whole graph alive while the collector is paused.
        guard = functools.partial(StridedValues._guards_register, weakref.proxy(self))
        self._walker = BackwardWalker(graph, _LIMITS, guard, builds_on=True)
        self._unguarded = BackwardWalker(graph, _LIMITS, builds_on=True)
        self._known: dict[tuple[int, str, bool], tuple[Values, int, int]] = {}
        self._limits_sought: list[int] = []  # a limit in a register may have a check of its own
        self._spreads: dict[int, Value] = {}
        self._depth = 0
        self._is_index = False  # then it does not matter which memory a number was read from
        self.low = self.high = 0

    def destination(self, site: int) -> Values:
        """Where the indirect jump, call or pushed return at `site` can go."""
        graph, self.low, self.high = self._graph, site, site
        if (jump := graph.at(site)).flow is not Flow.RETURN:
            return self._address(jump.operands[0], site)
        looked_at = [site]
        pushes = returned_to(graph, site, looked_at)
        self.low, self.high = min(looked_at), max(looked_at)
        values = (v for at, move in pushes for v in self._result(move, 8, at))
        return tuple(dict.fromkeys(values)) or (UNKNOWN,)

    def destination_after(self, returns_to: int, load: int, leave: int) -> Values:
        """Where a routine goes on at `leave`, once `load` has fetched this return address."""
        graph, given = self._graph, (constant(returns_to, anchored=True),)
        key = load << 4 | graph.at(load).operands[1].register, "movea", False
        self._known[key] = given, load, load
        last = graph.at(leave)
        if last.flow is Flow.JUMP:
            return self.destination(leave)
        return self.register(last.operands[0].register, leave)

    def definitions(self, register: int, i: int) -> Reaching:
        """With no path cut short by a range check."""
        return self._unguarded.reaching(i, register)

    def spread(self, register: int, i: int) -> Value:
        """The values that `register` can have as an index at `i`."""
        if (key := i << 4 | register) not in self._spreads:
            plain = (v._replace(table=None, anchored=False) for v in self._index(register, i))
            self._spreads[key] = as_index(tuple(plain))[0]
        return self._spreads[key]

    def narrow(self, register: int, i: int, copies: int = 2) -> bool:
        """Was it last loaded with a word or a byte, and so is an index and no address?"""
        found = self.definitions(register, i)
        for definition in found.definitions:
            instruction = definition.instruction
            source = instruction.operands[0]
            copied = copies and instruction.name in ("move", "movea") and source.mode <= AN
            small = 0 < instruction.size < 4 or instruction.name in ("ext", "andi", "and")
            small &= instruction.name != "link"  # its word is a frame's size
            if not (small or (copied and self.narrow(source.register, definition.at, copies - 1))):
                return False
        return register != SP and bool(found.definitions) and found.is_complete

    def register(self, register: int, i: int) -> Values:
        """What `register` can hold just before the instruction at `i`."""
        if register == SP:
            return (UNKNOWN,)
        walk = self._walker.reaching(i, register)
        self.low, self.high = min(self.low, walk.span[0]), max(self.high, walk.span[1], i)
        if only := walk.only:
            return self._defined(only)
        unknown = (*walk.unknown, (i, register)) if walk.gave_up else walk.unknown
        found = [Value(root=at << 4 | held) for at, held in unknown]
        found += (Value(0, 1, count, "check", root=at << 4 | r) for at, r, count in walk.guards)
        for definition in walk.definitions:
            found += self._defined(definition)
        return _limited(tuple(dict.fromkeys(found)))

    def _index(self, register: int, i: int) -> Values:
        outer, self._is_index = self._is_index, True
        values = self.register(register, i)
        self._is_index = outer
        return values

    def _defined(self, definition: Definition) -> Values:
        at, instruction, register = definition[:3]
        if (key := (at << 4 | register, instruction.name, self._is_index)) not in self._known:
            if self._depth > _MOST_DEPTH:
                return (UNKNOWN,)
            outer = self.low, self.high
            self.low = self.high = at
            self._known[key] = (UNKNOWN,), at, at  # what a loop sees
            self._depth += 1
            values = self._result(instruction, register, at) or (Value(root=key[0]),)
            self._depth -= 1
            self._known[key] = _limited(values), self.low, self.high
            self.low, self.high = outer
        values, low, high = self._known[key]
        self.low, self.high = min(self.low, low), max(self.high, high)
        return values

    def _guards_register(self, branch: int, taken: bool, register: int) -> int | None:
        return self._guard(branch, taken, register_operand(register))

    def _guard(self, branch: int, taken: bool, subject: Operand) -> int | None:
        """How many values the comparison before `branch` lets `subject` have on this path."""
        bound = upper_bound(self._graph, branch, taken, subject)
        if bound is None or bound.limit.mode not in (IMMEDIATE, DN, AN):
            return None
        if bound.test in self._limits_sought or len(self._limits_sought) > _MOST_DEPTH:
            return None
        self._limits_sought.append(bound.test)
        value, *others = self._read(bound.limit, bound.size, bound.test)
        self._limits_sought.pop()
        number = value.base & ((1 << 8 * bound.size) - 1)
        return None if others or value.stride or number > 0x7FFF else number + bound.included

    def _result(self, instruction: Instruction, register: int, i: int) -> Values:
        """What the instruction at `i` leaves in `register`; empty if nothing is known."""
        name, size, operands = instruction.name, instruction.size, instruction.operands
        source, target = operands[0], operands[-1]
        root = i << 4 | register
        if target.mode > AN or target.register != register:
            return ()
        if name == "lea":
            return self._address(source, i)
        if name in COPIES:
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
        """The positive constant that a data register was loaded with."""
        load = self.definitions(operand.register, i).only if operand.mode is DN else None
        if load is None or load.instruction.name not in COPIES:
            return None
        self.low, self.high = min(self.low, load.at), max(self.high, load.at)
        source = load.instruction.operands[0]
        return max(source.value, 0) if source.mode in _NUMBERS else None

    def _bases(self, values: Values) -> Values:
        """Where a base was itself read from a table, each of that table's entries."""
        found: list[Value] = []
        for value in values:
            table = value.table
            far = self._depth > _TABLE_DEPTH or len(found) > _MOST_ROWS
            if far or table is None or value.stride != 1 or not (value.anchored or table.size == 4):
                found.append(value)
            else:
                most = min(table.place.span or _MOST_ROWS, _MOST_ROWS)
                bases = self._table_of_bases(value.base, table, most)
                found += (constant(at, anchored=True) for at in bases)
                found += [] if found else [UNKNOWN]
        return tuple(found)

    def _address(self, operand: Operand, i: int, *, is_read: bool = False) -> Values:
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
        is_index = is_read and (operand.index_size == 2 or all(v.anchored for v in bases))
        indexes = (self._index if is_index else self.register)(operand.index_register, i)
        if operand.index_size == 2:
            indexes = tuple(v._replace(anchored=False) for v in indexes)
        return sums(bases, as_index(indexes))

    def _read(self, operand: Operand, size: int, i: int) -> Values:
        mode, program = operand.mode, self._graph.program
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
            return (Value(returns=may_pop_return_address(self._graph, i)),)
        if count := self._checked_in_memory(operand, i):
            return (Value(0, 1, count, "check"),)
        view: View = "opcode" if mode in (PC_DISP, PC_INDEX) else "data"
        # A struct's field is rarely in ROM, and looking for its base costs a long walk.
        in_ram = self._is_index and mode <= INDEX
        in_ram = in_ram or (mode is DISP and (size < 4 or self._is_frame(operand.register, i)))
        places = (UNKNOWN,) if in_ram else self._address(operand, i, is_read=True)
        found = []
        for place in places:
            address = place.base & BUS_MASK
            if not place.anchored or not program.holds(address, size):
                found.append(Value(slot=slot_of(operand)))
            elif place.stride:
                spread = place._replace(base=address, table=None, root=-1, slot=None)
                found.append(Value(table=TableRead(spread, size, view, size > 1)))
            else:
                number = program.number(address, size, view, signed=size > 1)
                found.append(constant(number, anchored=size == 4))
        return tuple(dict.fromkeys(found))

    def _is_frame(self, register: int, i: int) -> bool:
        """Any other value that reaches a frame pointer comes along a path that is never taken."""
        found = () if register == SP else self._walker.reaching(i, register).definitions
        return any(definition.instruction.name == "link" for definition in found)

    def _checked_in_memory(self, operand: Operand, i: int) -> int | None:
        """Unoptimised code compares a variable where it lies, and loads it afterwards."""
        graph, at = self._graph, i
        for _ in range(3):
            if len(ways := graph.predecessors(at)[0]) != 1 or ways[0] != graph.runs_into(at):
                break
            if graph.at(at := ways[0]).flow is Flow.BRANCH:
                return self._guard(at, False, operand)
        return None


def _limited(values: Values) -> Values:
    values = fewer(values)
    return values if 0 < len(values) <= _MOST_VALUES else (*values[:_MOST_VALUES], UNKNOWN)


def _masked(instruction: Instruction, number: int) -> Value:
    step = number & -number
    return Value(0, step, number // step + 1, "mask", root=instruction.address << 8)
