"""Struct identity: where an address register got its value says which struct it points at."""

import functools
import itertools
from collections.abc import Hashable
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.calls import SCRATCH, saves_and_restores
from port.analysis.cfg import graph_of
from port.analysis.dataflow.reaching import BackwardWalker, SearchLimits
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role
from port.core.masks import Mask, as_ints
from port.m68k.decode import Instruction
from port.m68k.effects import constant_step
from port.m68k.forms import Flow, Mode

_HANDED_ON = 0.75  # the share of its users that leave a register as they get it
_DEEPEST = 3  # pointers that are loaded through pointers
_MOST_STEPS = 64
_STEPS = {Mode.POSTINC: 1, Mode.PREDEC: -1}


@attrs.frozen
class _Unknown:
    """An entry or a call, beyond which the value was not followed."""

    at: int


class Base(NamedTuple):
    """A pointer is what `register` holds before `at`, plus `offset`."""

    at: int
    register: int
    offset: int
    origins: frozenset[Hashable]  # pointers with equal origins lead to the same kind of struct

    @property
    def is_followed(self) -> bool:
        return not all(isinstance(origin, _Unknown) for origin in self.origins)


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

    def of(self, at: int, register: int) -> Base:
        """Back over copies and constant steps, as long as there is one way."""
        offset = 0
        for _ in range(_MOST_STEPS):
            found = self._walker.reaching(at, register).only
            if not found or not (step := self._step(found.instruction, found.register)):
                break
            at, register, offset = found.at, step[0], offset + step[1]
        return Base(at, register, offset, self._origins(at, register, _DEEPEST))

    def _step(self, it: Instruction, register: int) -> tuple[int, int] | None:
        """The register that the instruction takes this one from, and what it adds."""
        if it.flow is not Flow.NEXT:
            return None
        source, last = it.operands[0], it.operands[-1]
        if last.mode > Mode.AN or last.register != register:
            steps = [_STEPS.get(o.mode, 0) for o in it.operands if o.register == register]
            return (register, sum(steps) * it.size) if it.name != "movem" and any(steps) else None
        if it.name in ("move", "movea"):
            return (source.register, 0) if source.mode <= Mode.AN else None
        if it.name == "lea":
            is_field = self._side.tokens.role[0, self._graph.row(it.address)] == Role.FIELD
            return (source.register, source.value) if is_field and not source.index_size else None
        return None if (step := constant_step(it, register)) is None else (register, step)

    def _trace(self, at: int, register: int, depth: int) -> frozenset[Hashable]:
        reaching = self._walker.reaching(at, register)
        found: set[Hashable] = {
            ("given", held) if self._is_handed_on[held] else _Unknown(start)
            for start, held in reaching.unknown
        }
        return frozenset(
            found.union(*(self._load(d.instruction, depth) for d in reaching.definitions))
        )

    def _load(self, load: Instruction, depth: int) -> frozenset[Hashable]:
        if load.flow in (Flow.CALL, Flow.TRAP):
            return frozenset([_Unknown(load.address)])
        tokens, index, source = self._side.tokens, self._graph.row(load.address), load.operands[0]
        how, role = (tokens.loose.item(index), tokens.value.item(0, index)), tokens.role[0, index]
        if load.name in ("lea", "movea") and depth:
            if source.mode is Mode.AN:
                return self._origins(load.address, source.register, depth - 1)
            if role in (Role.VARIABLE, Role.DATA):
                return frozenset([how])
            if role == Role.FIELD and source.mode is not Mode.INDEX:
                bases = self._origins(load.address, source.register, depth - 1)
                return frozenset((how, base) for base in bases)
        return frozenset([("set", load.address)])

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
