"""The offsets that code can access from a pointer: intervals over its def-use chains."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward import Held, Limit, Limits
from port.analysis.dataflow.forward_code import BRANCHES, STACK, ControlFlow, Encoding, base_of
from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start, Use
from port.analysis.dataflow.intervals import Interval, Intervals, exactly, hull
from port.analysis.dataflow.loops import counter_of
from port.analysis.field_accesses import Place
from port.m68k.decode import SP, Instruction
from port.m68k.effects import ADDS, COPIES, SUBTRACTS
from port.m68k.forms import Access, Mode
from port.space.rules import REACH, ROOM, STACK_DEPTH

Node = Start | Place
UNBOUNDED = Interval(-ROOM, REACH)
_SAME = exactly(0)
_KEEPS = ("ext", "andi", "ori", "bclr")  # as in aligning a pointer
_DEEPEST = 0x200  # bytes
_SMALL = 0xFFFF00
_ACCESSES = (How.READ, How.WRITE, How.GOTO)
# A player's struct is handed to most of a game.
_LIMITS = Limits(steps=30_000, beyond=1 << 40, found=1 << 20, depth=16, returns=4, callers=1 << 16)
_MOST_STEPS = 100_000  # from one start; a pointer that gets further may reach anything


class _Edge(NamedTuple):
    """The pointer, plus `change`, goes on to a node. With no node, that offset is accessed."""

    to: Node | None
    change: Interval = _SAME
    at: int = 0  # the instruction that it passes last


class _TooFarError(Exception):
    pass


class _Rounds(Chains):
    """Chains that also end where a counted loop goes round, so that its rounds can be counted."""

    also_watches = BRANCHES
    is_order_free = False  # one census asks, always in the same order

    def __init__(self, code: ControlFlow, values: Intervals) -> None:
        super().__init__(code, _LIMITS)
        self._values, self.steps_left, self.seen = values, 0, _SAME

    def step(
        self, at: int, encoding: Encoding, held: Held[None], path: int, found: list[Use]
    ) -> Sequence[tuple[Held[None], int]]:
        """`seen` keeps the offsets of all uses, for a walk that is broken off."""
        self.steps_left -= 1
        if self.steps_left < 0:
            raise _TooFarError
        if held[0][0] > STACK + _DEEPEST:  # a loop that only pushes would make nodes without end
            self.give_up(at, held, Limit.STACK, found)
            return ()
        before, states = len(found), super().step(at, encoding, held, path, found)
        for use in found[before:]:
            if not self.seen.low <= use.offset <= self.seen.high:
                self.seen = Interval(
                    min(self.seen.low, use.offset), max(self.seen.high, use.offset)
                )
        return states

    def along(self, at: int, to: int, held: Held[None], path: int, found: list[Use]) -> int | None:
        if to > at or not counter_of(self._values.graph, at):
            return path
        found.append(Use(How.STEPPED, at, 1, path, then=Start(to, held[0][0])))
        return None

    def give_up(self, at: int, held: Held[None], why: Limit, found: list[Use]) -> None:
        super().give_up(at, held, why, found)
        if why is not Limit.UNKNOWN_CODE:  # it is unbounded now, and more steps add little
            self.steps_left = min(self.steps_left, _MOST_STEPS // 20)

    def lifted(self, found: Sequence[Use], path: int, call: int | None) -> Iterable[Use]:
        """Another routine's uses become a node of their own, so that no caller copies them."""
        if not found:
            return ()
        self.remember(node := Start(-id(found), 0), found)
        return [Use(How.STEPPED, call or 0, 0, path, then=node)]

    def condensed(self, found: list[Use]) -> list[Use]:
        """Of the plain accesses, only the outermost matter."""
        plain = [use for use in found if use.how in _ACCESSES and not use.added]
        others = (use for use in found if use.how not in _ACCESSES or use.added)
        kept = [use for use in others if use.how not in (How.COMPARED, How.PASSED) or use.size]
        if plain:
            kept += min(plain, key=lambda u: u.offset), max(plain, key=lambda u: u.offset + u.size)
        return kept


class PointerReach:
    """Each answer is the offsets that may be accessed, or None if nothing is."""

    def __init__(self, analyses: Analyses) -> None:
        self._graph, self._accesses = analyses.graph, analyses.accesses
        self._values = Intervals(analyses.graph, analyses.accesses)
        self._chains = _Rounds(analyses.code, self._values)
        self._edges: dict[Node, list[_Edge]] = {}
        self._solved: dict[Node, Interval | None] = {}
        self._in_loops: set[_Edge] = set()  # steps that the growth of a loop includes already

    def of_source(self, at: int) -> Interval | None:
        """From the first operand: the value that the instruction loads, adds, stores or pushes."""
        it = self._graph.at(at)
        if it.name in ADDS and it.size < 4 and it.operands[1].mode <= Mode.AN:
            return self._total([_Edge(Start(at + it.length, it.operands[1].register))])
        if it.name == "pea" and it.operands[0].mode is Mode.SHORT and it.operands[0].value > _SMALL:
            return UNBOUNDED  # compilers push small negative numbers so, all over a program
        return self._total([_Edge(Start(at, VALUE_OF))])

    def of_use(self, at: int, register: int) -> Interval | None:
        """From what this one instruction does with the register."""
        self._chains.steps_left = 1
        encoding, uses = self._chains.code.encodings.at(at), list[Use]()
        after, popped = at + encoding.instruction.length, encoding.stack or 0
        for ((holder, _),), offset in self._chains.step(at, encoding, ((register, None),), 0, uses):
            if holder != register:
                copy = Start(after, holder - popped * (base_of(holder) == base_of(STACK)))
                uses.append(Use(How.STEPPED, at, 0, offset, then=copy))
        return self._total([edge for use in uses for edge in self._after(use)])

    def _total(self, edges: list[_Edge]) -> Interval | None:
        roots = (edge.to for edge in edges if edge.to)
        self._chains.steps_left, self._chains.seen = _MOST_STEPS, _SAME
        try:
            for component in _components(roots, self._unsolved):
                self._solve(component)
        except _TooFarError:
            anywhere = hull([self._chains.seen, UNBOUNDED])
            for node in reversed(self._edges):  # all that lead to where it was given up
                self._solved[node] = hull([self._over(self._edges[node]) or _SAME, anywhere])
            self._edges.clear()
            return hull([self._over(edges) or _SAME, anywhere])
        return self._over(edges)

    def _over(self, edges: Iterable[_Edge]) -> Interval | None:
        edges = (_Edge(edge.to) if edge in self._in_loops else edge for edge in edges)
        ends = ((self._solved.get(to) if to else _SAME, change) for to, change, _ in edges)
        return hull(end.plus(change) for end, change in ends if end)

    def _unsolved(self, node: Node) -> list[Node]:
        if node in self._solved:
            return []
        if node not in self._edges:
            if self._chains.steps_left < 0:
                raise _TooFarError
            if isinstance(node, Place):
                found = list(self._loads(node))
            else:
                chain = self._chains.of(node)
                found = [edge for use in chain for edge in self._after(use)]
            self._edges[node] = list(dict.fromkeys(found))
            self._chains.steps_left -= len(found) + 8
        return [to for to, _, _ in self._edges[node] if to and to not in self._solved]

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
        inner = [(node, e) for node in component for e in self._edges[node] if e.to in inside]
        if not (steps := [(node, edge) for node, edge in inner if edge.change != _SAME]):
            return _SAME
        counted = {
            (to.at, at): trips.high
            for _, (to, _, at) in inner
            if isinstance(to, Start) and 0 <= to.at < at and (trips := self._values.trips(at))
        }

        def is_counted(edge: _Edge) -> bool:
            return isinstance(edge.to, Start) and (edge.to.at, edge.at) in counted

        def uncounted(node: Node) -> list[Node]:
            return [
                e.to for e in self._edges[node] if e.to and e.to in inside and not is_counted(e)
            ]

        loops = enumerate(_components(component, uncounted))
        loop_of: dict[Node | None, int] = {node: n for n, nodes in loops for node in nodes}
        grown = set[tuple[int, Interval]]()  # several chains may end in one step
        for node, edge in steps:
            if loop_of[node] == loop_of[edge.to] and not is_counted(edge):
                step = Interval(-REACH * (edge.change.low < 0), REACH * (edge.change.high > 0))
            else:
                around = [n for (head, end), n in counted.items() if head <= edge.at <= end]
                step = edge.change.times(math.prod(around or counted.values()))
            grown.add((edge.at, step))
            self._in_loops.add(edge)
        return Interval(sum(min(s.low, 0) for _, s in grown), sum(max(s.high, 0) for _, s in grown))

    def _loads(self, place: Place) -> Iterator[_Edge]:
        for at, slot, _, access in self._accesses.exactly(place):
            it = self._graph.at(at)
            if access is Access.MODIFY and it.name in (*ADDS, *SUBTRACTS):
                yield _Edge(place, self._amount(it), at)
            elif access is Access.READ and (
                it.name in COPIES or (it.name in ADDS and it.size == 4)
            ):
                yield _Edge(Start(at, VALUE_OF + slot), _SAME, at)

    def _after(self, use: Use) -> Iterator[_Edge]:
        """Where one use takes the pointer."""
        how, at, offset = use.how, use.at, exactly(use.offset)
        if how is How.STEPPED:
            yield _Edge(use.then, offset, at)
        elif how in _ACCESSES:
            yield _Edge(None, self._indexed(use).plus(Interval(0, max(use.size - 1, 0))))
        elif how is How.LOST or (how is How.PASSED and use.size):
            yield _Edge(None, offset.plus(UNBOUNDED))
        elif how is How.STACK_POINTER:
            yield _Edge(None, self._indexed(use).plus(Interval(-STACK_DEPTH, 0)))
        elif how not in (How.COMPARED, How.PASSED):
            it = self._graph.at(at)
            if how is How.INDEXED:
                is_sum = it.name in (*ADDS, *SUBTRACTS)
                yield _Edge(
                    use.then, offset.plus(self._amount(it)) if is_sum else self._indexed(use), at
                )
            elif how in (How.ADDED, How.ACCUMULATED) and it.name in ADDS:
                yield from self._to(use, it, offset.plus(self._value(it, 1)))
            elif how is How.STORED or (how is How.NUMBER and it.name in COPIES and it.size > 1):
                yield from self._to(use, it, offset)  # RAM is reached by a word too
            elif how is How.NUMBER and it.name in _KEEPS and use.then:
                yield _Edge(use.then, offset, at)

    def _to(self, use: Use, it: Instruction, change: Interval) -> Iterator[_Edge]:
        if to := use.then or self._values.place(use.at, len(it.operands) - 1, it.size):
            yield _Edge(to, change, use.at)

    def _indexed(self, use: Use) -> Interval:
        """The use's offset, with the other term of its operand."""
        if (added := use.added) is None:
            return exactly(use.offset)
        size = 2 if added.narrow else 4
        other = added.register != SP and self._values.register(use.at, added.register, size)
        return exactly(use.offset).plus(_bounded(other or None))

    def _amount(self, instruction: Instruction) -> Interval:
        return self._value(instruction, 0).times(1 if instruction.name in ADDS else -1)

    def _value(self, instruction: Instruction, slot: int) -> Interval:
        return _bounded(self._values.operand(instruction.address, slot, instruction.size))


def _bounded(value: Interval | None) -> Interval:
    is_open = value is None or (value.value is None and value.high > REACH)
    return UNBOUNDED if is_open or value is None else value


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
