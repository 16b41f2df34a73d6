"""How far code gets from a pointer: dataflow through registers, calls, variables and fields."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.intervals import (
    Interval,
    Intervals,
    exactly,
    hull,
    is_on_stack,
)
from port.analysis.field_accesses import Accesses, Place
from port.m68k.decode import SP, Instruction, Operand
from port.m68k.effects import ADDS, SUBTRACTS
from port.m68k.forms import Access, Flow, Mode
from port.space.rules import REACH, ROOM, STACK_DEPTH

# A register before the instruction at an address, or a variable or field.
Node = tuple[int, int] | Place
UNBOUNDED = Interval(-ROOM, REACH)
_SAME = exactly(0)
_MOVES = ("move", "movea")
_KEEPS = ("ext", "andi", "ori", "bclr")  # as in aligning a pointer
_MOST_STEPS = 600  # from a push to its pop
_MOST_NODES = 30_000  # from one start; a pointer that gets further may reach anything


class Edge(NamedTuple):
    """The pointer, plus `change`, goes on to a node. With no node, that offset is accessed."""

    to: Node | None
    change: Interval = _SAME


class _TooFarError(Exception):
    pass


class Reach:
    """Each answer is the offsets that may be accessed, or None if nothing is."""

    def __init__(self, graph: Graph, accesses: Accesses) -> None:
        self._graph, self._accesses = graph, accesses
        self._values = Intervals(graph, accesses)
        self._edges: dict[Node, list[Edge]] = {}
        self._solved: dict[Node, Interval | None] = {}
        self._nodes_left = 0

    def of_result(self, at: int) -> Interval | None:
        """From the value that the instruction loads, stores or pushes."""
        return self._total(list(self._delivered(self._graph.at(at), _SAME)))

    def of_use(self, at: int, register: int) -> Interval | None:
        """From what this one instruction does with the register."""
        return self._total(list(self._uses(self._graph.at(at), register)))

    def _total(self, edges: list[Edge]) -> Interval | None:
        roots = (edge.to for edge in edges if edge.to)
        self._nodes_left = _MOST_NODES
        try:
            for component in _components(roots, self._unsolved):
                self._solve(component)
        except _TooFarError:
            for node in reversed(self._edges):  # all that lead to where it was given up
                self._solved[node] = hull([self._over(self._edges[node]) or _SAME, UNBOUNDED])
            self._edges.clear()
            return hull([self._over(edges) or _SAME, UNBOUNDED])
        return self._over(edges)

    def _over(self, edges: Iterable[Edge]) -> Interval | None:
        ends = ((self._solved.get(to) if to else _SAME, change) for to, change in edges)
        return hull(end.plus(change) for end, change in ends if end)

    def _unsolved(self, node: Node) -> list[Node]:
        if node in self._solved:
            return []
        if node not in self._edges:
            if not self._nodes_left:
                raise _TooFarError
            self._nodes_left -= 1
            found = self._loads(node) if isinstance(node, Place) else self._step(*node)
            self._edges[node] = list(found)
        return [to for to, _ in self._edges[node] if to and to not in self._solved]

    def _solve(self, component: list[Node]) -> None:
        if component[0] in self._solved:
            return
        found = self._over(edge for node in component for edge in self._edges[node])
        found = found and found.plus(self._growth(component))
        for node in component:
            self._solved[node] = found
            del self._edges[node]

    def _growth(self, component: list[Node]) -> Interval:
        """How far the loops of one strongly connected component move the pointer."""
        inside = set(component)
        steps = [
            (node, to, change)
            for node in component
            for to, change in self._edges[node]
            if to in inside and change != _SAME
        ]
        if not steps:
            return _SAME
        counted = {
            (self._graph.at(node[0]).operands[-1].value, node[0]): trips.high
            for node in component
            if not isinstance(node, Place) and (trips := self._values.trips(node[0]))
        }

        def uncounted(node: Node) -> list[Node]:
            ahead = (to for to, _ in self._edges[node] if to and to in inside)
            return [to for to in ahead if (to[0], node[0]) not in counted]

        loops = enumerate(_components(component, uncounted))
        loop_of: dict[Node | None, int] = {node: n for n, nodes in loops for node in nodes}
        grown = _SAME
        for node, to, change in steps:
            if loop_of[node] == loop_of[to]:
                step = Interval(-REACH * (change.low < 0), REACH * (change.high > 0))
            else:
                around = [n for (head, end), n in counted.items() if head <= node[0] <= end]
                step = change.times(math.prod(around or counted.values()))
            grown = grown.plus(Interval(min(step.low, 0), max(step.high, 0)))
        return grown

    def _loads(self, place: Place) -> Iterator[Edge]:
        for touch in self._accesses.exactly(place):
            instruction = self._graph.at(touch.address)
            if touch.access is Access.READ and instruction.name in _MOVES:
                yield from self._delivered(instruction, _SAME)
            elif touch.access is Access.MODIFY and instruction.name in (*ADDS, *SUBTRACTS):
                yield Edge(place, self._amount(instruction))
            elif instruction.name in ADDS and instruction.size == 4:
                yield from self._delivered(instruction, self._value(instruction, 1))

    def _step(self, at: int, register: int) -> Iterator[Edge]:
        if register == SP:
            yield Edge(None, Interval(-STACK_DEPTH, 0))
            return
        graph, flow = self._graph, self._graph.flow(at)
        named, changed = graph.registers(at)
        change: Interval | None = _SAME
        if named >> register & 1:
            yield from self._uses(graph.at(at), register)
        if changed >> register & 1:
            change = self._change(graph.at(at), register)
        if change is None:
            return
        onward = graph.successors(at)
        if flow == Flow.NEXT:  # a branch keeps its own target, by which its loop is known
            onward = [graph.skip_ahead(to, register) for to in onward]
        elif flow == Flow.CALL:
            onward = [*onward, *graph.targets.get(at, ())]
        elif flow == Flow.RETURN:
            calls = (c for c in graph.callers(at) if graph.effect_of_call(c)[1] >> register & 1)
            onward = [after for call in calls for after in graph.successors(call)]
        yield from (Edge((to, register), change) for to in onward)

    def _change(self, instruction: Instruction, register: int) -> Interval | None:
        """What is added to the register. None if it gets another value."""
        source, last = instruction.operands[0], instruction.operands[-1]
        if last.mode <= Mode.AN and last.register == register and last.access is not Access.READ:
            if instruction.name in (*ADDS, *SUBTRACTS):
                return self._amount(instruction)
            return _SAME if instruction.name in _KEEPS else None
        if last.mode is Mode.LIST and last.value >> register & 1:
            return None
        steps = [
            _width(instruction) * (1 if operand.mode is Mode.POSTINC else -1)
            for operand in (source, last)[: len(instruction.operands)]
            if operand.register == register and operand.mode in (Mode.POSTINC, Mode.PREDEC)
        ]
        return exactly(sum(steps)) if steps else None

    def _uses(self, instruction: Instruction, register: int) -> Iterator[Edge]:
        at, name, operands = instruction.address, instruction.name, instruction.operands
        for operand in operands:
            if (offset := self._offset(instruction, operand, register)) is None:
                continue
            if operand.access is Access.ADDRESS:
                yield from self._delivered(instruction, offset)
            else:
                yield Edge(None, offset.plus(Interval(0, max(_width(instruction) - 1, 0))))
        source = operands[0]
        if name == "exg":
            other = operands[source.register == register].register
            yield from (Edge((to, other)) for to in self._graph.successors(at))
        elif source.mode is Mode.LIST and source.value >> register & 1:
            yield from (Edge((to, register)) for to, _ in self._pops(at, register))
        elif source.mode <= Mode.AN and source.register == register and instruction.size > 1:
            if name in _MOVES:
                yield from self._delivered(instruction, _SAME)
            elif name in ADDS and instruction.size == 4:
                yield from self._delivered(instruction, self._value(instruction, 1))

    def _offset(self, instruction: Instruction, operand: Operand, register: int) -> Interval | None:
        """Of the address that the operand forms from the register, if it does."""
        if not Mode.INDIRECT <= operand.mode <= Mode.INDEX:
            return None
        offset = exactly(-_width(instruction) if operand.mode is Mode.PREDEC else operand.value)
        if operand.mode is not Mode.INDEX:
            return offset if operand.register == register else None
        if operand.register == register:
            other = operand.index_register
        elif (operand.index_register, operand.index_size) == (register, 4):
            other = operand.register
        else:
            return None
        index = self._values.register(instruction.address, other, operand.index_size)
        return offset.plus(_bounded(index))

    def _delivered(self, instruction: Instruction, change: Interval) -> Iterator[Edge]:
        """To where the instruction puts its result."""
        at, last = instruction.address, instruction.operands[-1]
        if instruction.name == "pea" or is_on_stack(last, Mode.PREDEC):
            pops = list(self._pops(at, None))
            yield from (Edge(pop, change) for pop in pops)
            if instruction.size != 2 and (instruction.name == "pea" or not pops):
                yield Edge(None, change.plus(UNBOUNDED))  # an argument, which is not followed
        elif last.mode <= Mode.AN:
            yield from (Edge((to, last.register), change) for to in self._graph.successors(at))
        elif place := self._values.place(at, len(instruction.operands) - 1, instruction.size):
            yield Edge(place, change)

    def _pops(self, push: int, listed: int | None) -> Iterator[tuple[int, int]]:
        """The registers that get what was pushed here: alone, or as `listed` in a movem."""
        graph, queue, seen = self._graph, [push], {push}
        for at in queue:
            operands = graph.at(at).operands if graph.registers(at)[1] >> SP & 1 else ()
            if operands and is_on_stack(operands[0], Mode.POSTINC):
                last = operands[-1]
                if listed is None and last.mode <= Mode.AN:
                    yield from ((to, last.register) for to in graph.successors(at))
                elif listed is not None and last.mode is Mode.LIST and last.value >> listed & 1:
                    yield from ((to, listed) for to in graph.successors(at))
                    continue
            for after in graph.successors(at) if len(queue) < _MOST_STEPS else ():
                if (to := graph.skip_ahead(after, SP)) not in seen:
                    seen.add(to)
                    queue.append(to)

    def _amount(self, instruction: Instruction) -> Interval:
        return self._value(instruction, 0).times(1 if instruction.name in ADDS else -1)

    def _value(self, instruction: Instruction, slot: int) -> Interval:
        return _bounded(self._values.operand(instruction.address, slot, instruction.size))


def _bounded(value: Interval | None) -> Interval:
    is_open = value is None or (value.value is None and value.high > REACH)
    return UNBOUNDED if is_open or value is None else value


def _width(instruction: Instruction) -> int:
    lists = (o.value.bit_count() for o in instruction.operands if o.mode is Mode.LIST)
    return instruction.size * next(lists, 2 if instruction.name == "movep" else 1)


def _components(roots: Iterable[Node], ahead: Callable[[Node], list[Node]]) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components, each after all that it leads to."""
    low: dict[Node, float] = {}
    stack: list[Node] = []
    for root in (root for root in roots if root not in low):
        low[root] = 0
        stack.append(root)
        path = [(root, 0, iter(ahead(root)))]
        while path:
            node, depth, onward = path[-1]
            for to in onward:
                if to not in low:
                    low[to] = len(stack)
                    path.append((to, len(stack), iter(ahead(to))))
                    stack.append(to)
                    break
                low[node] = min(low[node], low[to])
            else:
                path.pop()
                if low[node] == depth:
                    component, stack[depth:] = stack[depth:], []
                    low.update(dict.fromkeys(component, math.inf))
                    yield component
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])
