"""Reaching definitions: the instructions that may have given a register its value.

This is the one backward walk. Constants, strided values and intervals are domains over it.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from port.analysis.cfg import Graph
from port.m68k.decode import SP, Instruction, Operand
from port.m68k.effects import effects
from port.m68k.forms import (
    AN,
    DISP,
    DN,
    IMMEDIATE,
    INDEX,
    INDIRECT,
    LIST,
    POSTINC,
    PREDEC,
    Access,
    Flow,
)
from port.rom.image import Program

_MOST_ON_STACK = 48  # uses of the stack between a push and its pop
_MOVES = ("move", "movea", "movem")


class FlowGraph(Protocol):
    """`cfg.Graph`, or the disassembler's while it grows. Each has its own kind of position."""

    program: Program

    def at(self, at: int, /) -> Instruction: ...
    def runs_into(self, at: int, /) -> int | None: ...
    def predecessors(self, at: int, /) -> tuple[Sequence[int], Sequence[int]]: ...
    def skip_back(self, at: int, register: int, /) -> int: ...
    def touches(self, at: int, /) -> int: ...


class Definition(NamedTuple):
    """A call defines what it clobbers. A pop is the move or `lea` that its push amounts to."""

    at: int
    instruction: Instruction
    register: int  # not the one asked for, if the value has been exchanged or pushed since
    calls: tuple[int, ...]  # those of the question's that the walk has not gone back through
    jumps: bool = False  # a `dbra` got here by its branch


class Reaching(NamedTuple):
    definitions: tuple[Definition, ...]
    unknown: tuple[tuple[int, int], ...]  # places with no way in that is followed, with a register
    guards: tuple[tuple[int, int, int], ...]  # each a branch, a register and its number of values
    gave_up: bool  # there may be other definitions
    passed: bool  # it may come from a caller beyond the question's `calls`
    steps: int
    span: tuple[int, int]  # the first and last position that the answer rests on

    @property
    def is_complete(self) -> bool:
        return not (self.unknown or self.gave_up)

    @property
    def only(self) -> Definition | None:
        """The definition, if every path has the same."""
        sole = len(self.definitions) == 1 and self.is_complete and not self.guards
        return self.definitions[0] if sole else None


class SearchLimits(NamedTuple):
    """A step passes a straight run of instructions, or just one if some are to be left out."""

    steps: int = 400
    in_callers: int = 400  # further steps, besides a few for each caller; 0 keeps to the routine


Guard = Callable[[int, bool, int], int | None]  # of a branch, whether it is taken, and a register
Without = Callable[[int], bool] | None
_Place = tuple[int, int, tuple[int, ...]]  # before this position, this register, in these calls


def reaching_definitions(
    graph: Graph, at: int, register: int, calls: tuple[int, ...] = (), without: Without = None
) -> Reaching:
    """Just before `at`. `calls` are those that led here; beyond them, every caller counts."""
    walker = graph.survey.derived(BackwardWalker, lambda: BackwardWalker(graph))
    return walker.reaching(at, register, calls, without)


class BackwardWalker:
    """Remembers its answers, so it holds only while the graph stays as it is."""

    def __init__(
        self,
        graph: FlowGraph,
        limits: tuple[SearchLimits, SearchLimits] = (SearchLimits(), SearchLimits()),
        guard: Guard | None = None,
        *,
        builds_on: bool = False,
    ) -> None:
        """`limits` are for data and address registers. A path ends where `guard` bounds the value.

        With `builds_on`, a walk stops at earlier answers. That is quicker, but whether it gives up
        then depends on the order of questions.
        """
        self._graph, self._limits, self._guard = graph, limits, guard
        self._known: dict[_Place, Reaching] = {}
        self._earlier = self._known if builds_on else {}

    def reaching(
        self, at: int, register: int, calls: tuple[int, ...] = (), without: Without = None
    ) -> Reaching:
        """Paths through the instructions that `without` accepts are left out."""
        if without:
            return self._walk((at, register, calls), without)
        start = self._graph.skip_back(at, register), register, calls
        if (found := self._known.get(start)) is None:
            found = self._known[start] = self._walk(start, None)
        return found

    def _walk(self, start: _Place, without: Without) -> Reaching:
        graph, earlier = self._graph, self._earlier
        skip_back, predecessors, touches = graph.skip_back, graph.predecessors, graph.touches
        if without:  # it must see every instruction
            skip_back, earlier = lambda at, register: at, {}
        most, in_callers = self._limits[start[1] >> 3]
        definitions: dict[Definition, None] = {}
        unknown: dict[tuple[int, int], None] = {}
        guards: dict[tuple[int, int, int], None] = {}
        gave_up = passed = False
        queue, later = deque([start]), list[_Place]()  # callers come after the routine itself
        queued, seen, looked_at = {start}, set[_Place](), list[int]()
        while len(seen) < most and (queue or later):
            if not queue:
                most = min(most, len(seen) + in_callers + 4 * len(later))
                queue, later = deque(later), []
            at, register, calls = queue.popleft()
            at = skip_back(at, register) if seen else at  # the start has been skipped to
            if (place := (at, register, calls)) in seen:
                continue
            seen.add(place)
            looked_at.append(at)
            if known := earlier.get(place):
                definitions.update(dict.fromkeys(known.definitions))
                unknown.update(dict.fromkeys(known.unknown))
                guards.update(dict.fromkeys(known.guards))
                gave_up, passed = gave_up or known.gave_up, passed or known.passed
                looked_at += known.span
                continue
            inner, callers = predecessors(at)
            if calls:
                callers = calls[-1:] if calls[-1] in callers else ()
            if callers and in_callers:
                passed = passed or not calls
                later += (
                    (c, register, calls[:-1]) for c in callers if not (without and without(c))
                )
            elif callers or not inner:
                unknown[at, register] = None
            if without:
                inner = [way for way in inner if not without(way)]
            for way in inner:
                if not touches(way) >> register & 1:
                    if (onward := (way, register, calls)) not in queued:
                        queued.add(onward)
                        queue.append(onward)
                    continue
                for step in self._across(way, place, looked_at):
                    if isinstance(step, Definition):
                        definitions[step] = None
                    elif isinstance(step, int):
                        guards[way, register, step] = None
                    else:
                        queue.append(step)
        if not gave_up and (queue or later):
            gave_up = any((skip_back(*p[:2]), *p[1:]) not in seen for p in (*queue, *later))
        steps, span = len(seen), (min(looked_at), max(looked_at))
        found = Reaching((*definitions,), (*unknown,), (*guards,), gave_up, passed, steps, span)
        if earlier is self._known and found.only:
            earlier.update(dict.fromkeys(seen, found))  # no other can reach a place on the way
        return found

    def _across(
        self, way: int, place: _Place, looked_at: list[int]
    ) -> Iterable[Definition | _Place | int]:
        """Back over an instruction that touches the register. A number is a guard's."""
        graph, (at, register, calls) = self._graph, place
        instruction = graph.at(way)
        name, operands = instruction.name, instruction.operands
        if instruction.flow is Flow.BRANCH:
            taken = graph.runs_into(at) != way
            if len(operands) == 2:
                return (Definition(way, instruction, register, calls, taken),)
            return ((self._guard and self._guard(way, taken, register)) or (way, register, calls),)
        if name == "exg":
            return ((way, operands[operands[0].register == register].register, calls),)
        if name in _MOVES and operands[0].register == SP and operands[0].mode is POSTINC:
            steps: list[Definition | _Place] = [
                (push, move.operands[0].register, calls)
                if move.size == 4 and move.operands[0].mode <= AN
                else Definition(push, move, register, calls)
                for push, move in _pushes(graph, way, register, looked_at) or ()
            ]
            if steps:
                return steps
        return (Definition(way, instruction, register, calls),)


def may_pop_return_address(graph: FlowGraph, pop: int) -> bool:
    """Not if the routine is seen to have written what the instruction takes off the stack."""
    return _pushes(graph, pop, graph.at(pop).operands[-1].register, []) is None


def returned_to(graph: FlowGraph, site: int, looked_at: list[int]) -> list[tuple[int, Instruction]]:
    """Each push of the address that a return takes off the stack, as a move to a0."""
    above = 0 if graph.at(site).name == "rts" else 2  # the status word
    return _pushed(graph, site, above, 4, 8, looked_at) or []


def _pushes(
    graph: FlowGraph, pop: int, register: int, looked_at: list[int]
) -> list[tuple[int, Instruction]] | None:
    """Each push of what `pop` loads into the register, as a move to it.

    Empty if the value may have been changed, and None if its place cannot be followed that far.
    """
    size, loaded = graph.at(pop).size, graph.at(pop).operands[-1]
    if register == SP or not (loaded.mode <= AN or loaded.mode is LIST):
        return None
    above = (loaded.value & (1 << register) - 1).bit_count() * size
    return _pushed(graph, pop, above, size, register, looked_at)


def _pushed(
    graph: FlowGraph, pop: int, above: int, size: int, register: int, looked_at: list[int]
) -> list[tuple[int, Instruction]] | None:
    queue, found = [(pop, above, False)], []  # with where the value lies, and if a call is between
    for at, offset, called in queue:
        looked_at.append(at := graph.skip_back(at, SP))
        inner, callers = graph.predecessors(at)
        if callers or not inner or len(queue) > _MOST_ON_STACK:
            return None
        for way in inner:
            instruction = graph.at(way)
            if instruction.flow in (Flow.CALL, Flow.TRAP):
                step = way, offset, True
            elif (source := _stored(instruction, offset, size)) is not None:
                # A routine may change its arguments, but not a register that was only saved.
                if called and not (source.mode <= AN and source.register == register):
                    return []
                found.append((way, _as_move(instruction, source, register)))
                continue
            elif (moved := _passes(instruction, offset, size)) is not None:
                step = way, offset + moved, called
            else:
                return None if effects(instruction).stack is None else []
            if step not in queue:
                queue.append(step)
    return found


def _stored(instruction: Instruction, offset: int, size: int) -> Operand | None:
    """What the instruction puts at `offset` from the stack pointer that it leaves."""
    if instruction.name == "pea":
        source = instruction.operands[0]
        if (offset, size) != (0, 4) or _is_on_stack(source):
            return None
        return register_operand(source.register) if source.mode is INDIRECT else source
    if instruction.name not in _MOVES or instruction.size != size:
        return None
    source, to = instruction.operands
    if to.register != SP or to.mode not in (PREDEC, INDIRECT, DISP) or _is_on_stack(source):
        return None
    if source.mode is not LIST:
        return source if offset == to.value and source.mode <= IMMEDIATE else None
    listed = (register for register in range(SP) if source.value >> register & 1)
    places = dict(zip(itertools.count(to.value, size), listed, strict=False))
    return register_operand(places[offset]) if offset in places else None


def _passes(instruction: Instruction, offset: int, size: int) -> int | None:
    """Its change of the stack pointer, if it surely leaves the value at `offset` alone."""
    moved = effects(instruction).stack
    if moved is None or offset + moved < 0:
        return None
    count = max((o.value.bit_count() for o in instruction.operands if o.mode is LIST), default=1)
    for operand in filter(_is_on_stack, instruction.operands):
        if operand.mode is AN or operand.access is Access.ADDRESS:
            if not moved or instruction.name == "pea":
                return None  # the stack's address is taken
        elif operand.access is not Access.READ:
            start = operand.value - moved * (operand.mode is POSTINC)
            if operand.mode is INDEX or offset - count * instruction.size < start < offset + size:
                return None
    return moved


def _is_on_stack(operand: Operand) -> bool:
    return operand.register == SP


def _as_move(push: Instruction, source: Operand, register: int) -> Instruction:
    name = "movea" if register >= 8 else "move"
    name = "lea" if source.access is Access.ADDRESS else name
    to = register_operand(register)._replace(access=Access.WRITE)
    return push._replace(
        name=name, size=0 if name == "lea" else push.size or 4, operands=(source, to)
    )


def register_operand(register: int) -> Operand:
    return Operand(AN if register >= 8 else DN, Access.READ, register)
