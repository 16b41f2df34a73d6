"""Struct identity: where an address register got its value says which struct it points at."""

import functools
import itertools
from collections.abc import Hashable

import attrs
import numpy as np

from port.analysis.calls import SCRATCH, saves_and_restores
from port.analysis.cfg import graph_of
from port.analysis.dataflow.reaching import BackwardWalker, SearchLimits
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role
from port.core.masks import Ints, Mask, as_ints
from port.m68k.decode import Instruction
from port.m68k.forms import Flow, Mode

_HANDED_ON = 0.75  # the share of its users that leave a register as they get it
_DEEPEST = 3  # pointers that are loaded through pointers


@attrs.frozen
class _Lost:
    """An entry or a call, beyond which the value was not followed."""

    at: int


@attrs.frozen
class _Set:
    """An instruction that works the value out."""

    at: int


def _place(origin: Hashable) -> int | None:
    """The instruction that an origin stands for, or goes back to, if it is of just one."""
    while isinstance(origin, tuple):
        origin = origin[-1]
    return origin.at if isinstance(origin, _Lost | _Set) else None


class _WithinEngine:
    """The graph, in which each of the engine's routines is entered from outside."""

    def __init__(self, side: Side, engine: Mask) -> None:
        self._graph = graph = graph_of(side.rom.survey)
        self.program, self.at, self.runs_into = graph.program, graph.at, graph.runs_into
        self.touches = graph.touches
        self._entry = as_ints(graph.survey.starts[side.heads][side.routine])
        self._in_engine = as_ints(engine[side.routine])

    def skip_back(self, at: int, register: int) -> int:
        return max(self._graph.skip_back(at, register), self._entry[self._graph.row(at)])

    def predecessors(self, at: int) -> tuple[list[int], list[int]]:
        """What the walk follows, and in place of callers, what it does not."""
        row, entry = self._graph.row, self._entry[self._graph.row(at)]
        followed, outer = list[int](), [at] if at == entry and self._in_engine[row(at)] else []
        for way in itertools.chain(*self._graph.predecessors(at)):
            is_outer = self._in_engine[row(way)] and self._entry[row(way)] != entry
            (outer if is_outer else followed).append(way)
        return followed, outer


class Bases:
    """`engine` marks the routines that are surely the engine's; others' callers are followed."""

    def __init__(self, side: Side, engine: Mask) -> None:
        self._side, self._engine, self._graph = side, engine, graph_of(side.rom.survey)
        whole = SearchLimits(len(side.routine) * 16, in_callers=0)  # so that it never gives up
        self._walker = BackwardWalker(_WithinEngine(side, engine), (whole, whole), builds_on=True)
        self._origins = functools.cache(self._trace)

    def alike(self, index: int, register: int, others: Ints, registers: Ints) -> bool | None:
        """Does `register` get its value, on every way to `index`, as one of the others' does?

        False if it is loaded from somewhere else, and None if it cannot be followed.
        """
        wanted = set(self._origins(index, register, _DEEPEST))
        if not wanted:
            return None
        # The likeliest come first. Only code that an instruction leads to can share its result.
        order = np.argsort(registers != register, kind="stable")
        near = self._led_to({at for at in map(_place, wanted) if at is not None})
        is_near = np.isin(self._side.routine[others[order]], near).tolist()
        voters = zip(others[order].tolist(), registers[order].tolist(), is_near, strict=True)
        anywhere = {origin for origin in wanted if _place(origin) is None}
        for other, own, may_share in voters:
            if may_share or not wanted.isdisjoint(anywhere):
                wanted -= self._origins(other, own, _DEEPEST)
            if not wanted:
                return True
        return None if all(isinstance(origin, _Lost) for origin in wanted) else False

    def _led_to(self, places: set[int]) -> list[int]:
        """The routines from which a walk can get back to these instructions."""
        side, (source, target) = self._side, self._graph.edges
        found = {side.routine.item(self._graph.row(at)) for at in places}
        for routine in (queue := list(found)):
            if not self._engine[routine]:
                span = slice(*source.searchsorted(side.bounds[routine : routine + 2]))
                new = {routine + 1, *side.routine[target[span]].tolist()} - found - {len(side)}
                found |= new
                queue += new
        return queue

    def _trace(self, index: int, register: int, depth: int) -> frozenset[Hashable]:
        reaching = self._walker.reaching(self._graph.survey.starts.item(index), register)
        found: set[Hashable] = {
            ("given", held) if self._is_handed_on[held] else _Lost(at)
            for at, held in reaching.unknown
        }
        for definition in reaching.definitions:
            found |= self._load(definition.instruction, depth)
        return frozenset(found)

    def _load(self, load: Instruction, depth: int) -> frozenset[Hashable]:
        if load.flow in (Flow.CALL, Flow.TRAP):
            return frozenset([_Lost(load.address)])
        tokens, index, source = self._side.tokens, self._graph.row(load.address), load.operands[0]
        how, role = (tokens.loose.item(index), tokens.value.item(0, index)), tokens.role[0, index]
        if load.name in ("lea", "movea") and depth:
            if source.mode is Mode.AN:
                return self._origins(index, source.register, depth - 1)
            if role in (Role.VARIABLE, Role.DATA):
                return frozenset([how])
            if role == Role.FIELD and source.mode is not Mode.INDEX:
                bases = self._origins(index, source.register, depth - 1)
                return frozenset((how, base) for base in bases)
        return frozenset([_Set(load.address)])

    @functools.cached_property
    def _is_handed_on(self) -> list[bool]:
        """By register: does the engine keep a struct in it from routine to routine?"""
        side, code, handed = self._side, self._graph.instructions, []
        loads = code.effects.defined & ~saves_and_restores(code)[1]
        loaded = np.bitwise_or.reduceat(loads, side.heads)
        for register in range(16):
            uses = ((side.tokens.role == Role.FIELD) & (side.tokens.register == register)).any(0)
            users = np.unique(side.routine[uses])
            kept = loaded[users[self._engine[users]]] >> register & 1 == 0
            handed.append(not SCRATCH >> register & 1 and kept.any() and kept.mean() >= _HANDED_ON)
        return handed
