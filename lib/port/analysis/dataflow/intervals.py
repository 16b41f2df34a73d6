"""Interval analysis: the least and greatest value of a register or variable."""

import functools
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.guards import upper_bound
from port.analysis.dataflow.loops import counter_of, rounds_from
from port.analysis.dataflow.reaching import BackwardWalker, register_operand
from port.analysis.field_accesses import Accesses, Place
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.effects import ADDS, COPIES, SUBTRACTS
from port.m68k.forms import Access, Flow, Mode
from port.rom.image import View

_MOST_DEPTH = 14
_NUMBERS = (Mode.IMMEDIATE, Mode.QUICK)


class Interval(NamedTuple):
    low: int
    high: int  # included

    def plus(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, factor: int) -> "Interval":
        return Interval(*sorted((self.low * factor, self.high * factor)))

    @property
    def value(self) -> int | None:
        return self.low if self.low == self.high else None


def exactly(value: int) -> Interval:
    return Interval(value, value)


def is_on_stack(operand: Operand, mode: Mode) -> bool:
    return operand.mode is mode and operand.register == SP


def hull(intervals: Iterable[Interval | None]) -> Interval | None:
    """None if there are none, or one is unknown."""
    found = None
    for each in intervals:
        if each is None:
            return None
        found = Interval(min(each.low, found.low), max(each.high, found.high)) if found else each
    return found


class Intervals:
    """An answer of None means that nothing bounds the value."""

    def __init__(self, graph: Graph, accesses: Accesses) -> None:
        self.graph, self._accesses = graph, accesses
        self._walkers = {
            size: BackwardWalker(graph, guard=functools.partial(self._guard, size))
            for size in (1, 2, 4)
        }
        self._known: dict[tuple[Instruction, int], Interval | None] = {}
        self._held: dict[tuple[Place, int], Interval | None] = {}
        self._depth = 0

    def register(
        self, at: int, register: int, size: int, *, loops: Container[int] = ()
    ) -> Interval | None:
        """Its low `size` bytes before `at`, leaving out the ways back from the branches `loops`."""
        return hull(self._ways(at, register, size, loops, -1))

    def operand(self, at: int, slot: int, size: int) -> Interval | None:
        return self._operand(self.graph.at(at), slot, size)

    def _operand(self, instruction: Instruction, slot: int, size: int) -> Interval | None:
        at, operand, program = instruction.address, instruction.operands[slot], self.graph.program
        if operand.mode in _NUMBERS:
            return exactly(signed(operand.value, max(size, 2)))
        if operand.mode <= Mode.AN:
            return self.register(at, operand.register, size)
        if Mode.SHORT <= operand.mode <= Mode.PC_DISP and program.holds(operand.value, size):
            view: View = "opcode" if operand.mode is Mode.PC_DISP else "data"
            return exactly(program.number(operand.value, size, view, signed=size > 1))
        return self._stored(self.place(at, slot, size), -1)

    def place(self, at: int, slot: int, size: int) -> Place | None:
        """The variable or struct field that an operand names."""
        operand = self.graph.at(at).operands[slot]
        if (address := self._accesses.variable(at, slot)) is not None:
            return Place(False, address, size)
        is_field = operand.mode in (Mode.INDIRECT, Mode.DISP) and operand.register != SP
        return Place(True, operand.value, size) if is_field else None

    def trips(self, branch: int) -> Interval | None:
        """How often the body of the loop that `branch` closes runs, each time it is entered."""
        if (step := counter_of(self.graph, branch)) is None:
            return None
        graph, is_db = self.graph, step.address == branch
        held = step.operands[not is_db]
        if held.mode <= Mode.AN:
            start = hull(self._ways(step.address, held.register, step.size, (), step.address))
        elif is_on_stack(held, Mode.INDIRECT):
            head = graph.at(branch).operands[-1].value
            start = hull(self._pushed(at) for at in graph.predecessors(head)[0] if at != branch)
        else:
            start = self._stored(self.place(step.address, 1, step.size), step.address)
        if start is None:
            return None
        if is_db:
            start = exactly(start.low & 0xFFFF) if start.value is not None else start
        counts = Interval(*(rounds_from(end, step, graph.at(branch)) for end in start))
        return counts if start.low >= 0 and counts.high else None

    def _pushed(self, at: int) -> Interval | None:
        push = self.graph.at(at)
        is_push = push.name == "move" and is_on_stack(push.operands[1], Mode.PREDEC)
        return self.operand(at, 0, push.size) if is_push else None

    def _stored(self, place: Place | None, counter: int) -> Interval | None:
        if place is None:
            return None
        if (place, counter) in self._held:
            return self._held[place, counter]
        writes = (t for t in self._accesses.exactly(place) if t.access is not Access.READ)
        stores = (self.graph.at(t.address) for t in writes if t.address != counter)
        found = hull(self._result(store, place.size) for store in stores)
        if found or not self._depth:  # deeper down, None may only mean that the search ended
            self._held[place, counter] = found
        return found

    def _ways(
        self, start: int, register: int, size: int, loops: Container[int], counter: int
    ) -> Iterator[Interval | None]:
        """What each path brings. The instruction `counter` only lowers it, and is passed over."""
        without = loops.__contains__ if loops else None
        found = self._walkers[size or 4].reaching(start, register, without=without)
        if not found.is_complete:
            yield None
        yield from (Interval(0, count - 1) for _, _, count in found.guards)
        for at, instruction, held, _, jumps in found.definitions:
            if at != counter:
                yield self._written(instruction, held, size)
            elif instruction.flow is Flow.BRANCH and not jumps:
                yield None  # it ran out, and is used again

    def _guard(self, size: int, branch: int, taken: bool, register: int) -> int | None:
        bound = upper_bound(self.graph, branch, taken, register_operand(register))
        if bound is None or bound.signed or bound.size < size or register >= 8:
            return None
        return bound.limit.value + bound.included if bound.limit.mode is Mode.IMMEDIATE else None

    def _written(self, instruction: Instruction, register: int, size: int) -> Interval | None:
        at, last = instruction.address, instruction.operands[-1]
        if instruction.name == "dbra":
            return self._result(instruction, 2)
        if last.mode > Mode.AN or last.register != register:
            return None
        width = 4 if register >= 8 or instruction.name.startswith("mul") else instruction.size
        found = self._result(instruction, min(size, width))
        if width >= size:
            return found
        # The rest of the register keeps what it had.
        whole = Interval(0, (1 << 8 * width) - 1)
        is_popped = instruction != self.graph.at(at)
        rest = None if is_popped else self._result(instruction, -size)
        if rest is None or hull([rest, whole]) != whole:
            return None
        return found if found and hull([found, whole]) == whole else whole

    def _result(self, instruction: Instruction, size: int) -> Interval | None:
        """What the instruction leaves in its last operand; with `-size`, what it found there."""
        if (key := (instruction, size)) not in self._known and self._depth < _MOST_DEPTH:
            self._known[key] = None  # what a cycle sees
            self._depth += 1
            if size < 0:
                found = self.register(instruction.address, instruction.operands[-1].register, -size)
            else:
                found = self._computed(instruction, size)
            if size == 1 and (found is None or found.low < 0 or found.high > 0xFF):
                found = Interval(0, 0xFF)
            self._known[key] = found
            self._depth -= 1
        return self._known.get(key)

    def _computed(self, instruction: Instruction, size: int) -> Interval | None:
        at, name, source = instruction.address, instruction.name, instruction.operands[0]
        width, number = instruction.size, source.value if source.mode in _NUMBERS else None
        if name == "dbra":
            trips = self.trips(at)
            return trips and Interval(0, trips.high - 1)
        if name == "clr":
            return exactly(0)
        if name == "lea":
            return exactly(source.value) if Mode.SHORT <= source.mode <= Mode.PC_DISP else None
        if name in COPIES:
            return self._operand(
                instruction, 0, min(size, width) if source.mode <= Mode.AN else width
            )
        if name in ("and", "andi"):
            return None if number is None else Interval(0, number & (1 << 8 * size) - 1)
        if name == "ext":
            half = 1 << 4 * width - 1
            inner = self._operand(instruction, 0, width // 2)
            return inner if inner and inner.high < half else Interval(-half, half - 1)
        if len(instruction.operands) < 2:
            return None
        old = self._operand(instruction, 1, min(size, width))
        if name in (*ADDS, *SUBTRACTS):
            change = old and self._operand(instruction, 0, min(size, width))
            return old and change and old.plus(change.times(1 if name in ADDS else -1))
        if number is not None and name == "lsr":
            top = old.high if old and old.low >= 0 and size >= width else (1 << 8 * width) - 1
            return Interval(0, top >> number)
        if number is not None and old and name in ("lsl", "asl", "mulu", "muls"):
            return old.times(number if name[0] == "m" else 1 << number)
        return None
