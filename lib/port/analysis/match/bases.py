"""Where an address register got its value, which is all that says what struct it points at."""

import functools
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role
from port.core.masks import Ints, Mask
from port.m68k.forms import Flow, Mode
from port.m68k.table import table

_SCRATCH = (8, 9)  # a0 and a1, which any call may change
_HANDED_ON = 0.75  # the share of its users that leave a register as they get it
_DEEPEST = 3  # pointers that are loaded through pointers


class _Lost(NamedTuple):
    """An entry or a call, beyond which the value was not followed."""

    instruction: int


class Bases:
    """`engine` marks the routines that are surely the engine's; others' callers are followed."""

    def __init__(self, side: Side, engine: Mask) -> None:
        self._side, self._engine = side, engine
        tokens, known = side.tokens, table()
        self._writes = graph_of(side.rom.survey).effects.defined
        self._pops = tokens.word & 0xF03F == 0x201F  # move.l (sp)+,...
        self._pops |= tokens.word == 0x4CDF  # movem.l (sp)+,...
        self._calls = known.flow[tokens.word] == Flow.CALL
        self._copies = known.named("lea", "movea")
        self._loaded, self._restored = (
            np.bitwise_or.reduceat(self._writes * chosen, side.heads)
            for chosen in (~self._pops, self._pops)
        )
        self._sources: dict[int, list[int]] = defaultdict(list)
        for i in np.flatnonzero(tokens.goes >= 0).tolist():
            self._sources[tokens.goes.item(i)].append(i)
        self._origins = functools.cache(self._trace)

    def alike(self, index: int, register: int, others: Ints, registers: Ints) -> bool | None:
        """Does `register` get its value, on every way to `index`, as one of the others' does?

        False if it is loaded from somewhere else, and None if it cannot be followed.
        """
        wanted = set(self._origins(index, register, _DEEPEST))
        if not wanted:
            return None
        for other, own in zip(others.tolist(), registers.tolist(), strict=True):
            wanted -= self._origins(other, own, _DEEPEST)
            if not wanted:
                return True
        return None if all(isinstance(origin, _Lost) for origin in wanted) else False

    def _trace(self, index: int, register: int, depth: int) -> frozenset[Hashable]:
        side, found = self._side, set[Hashable]()
        todo, seen = [index], set[int]()
        while todo:
            i = todo.pop()
            before = self._sources.get(i, []) + [i - 1] * bool(i and not side.tokens.ends[i - 1])
            routine = side.routine.item(i)
            outer = [
                k for k in before if self._engine[side.routine[k]] and side.routine[k] != routine
            ]
            if not before or outer or (self._engine[routine] and i == side.bounds[routine]):
                found.add(("given", register) if self._is_handed_on[register] else _Lost(i))
            for k in before:
                if k in seen or k in outer:
                    continue
                seen.add(k)
                if self._writes[k] >> register & 1:
                    found |= self._load(k, depth)
                elif k == i - 1 and self._calls[k] and self._spoils(k, register):
                    found.add(_Lost(k))
                else:
                    todo.append(k)
        return frozenset(found)

    def _load(self, index: int, depth: int) -> frozenset[Hashable]:
        tokens = self._side.tokens
        word, role = tokens.word.item(index), tokens.role[0, index]
        how, source = (tokens.loose.item(index), tokens.value.item(0, index)), tokens.register[0]
        mode = table().mode[0, word]
        if self._copies[word] and depth:
            if mode == Mode.AN:
                return self._origins(index, source.item(index), depth - 1)
            if role in (Role.VARIABLE, Role.DATA):
                return frozenset([how])
            if role == Role.FIELD and mode != Mode.INDEX:
                bases = self._origins(index, source.item(index), depth - 1)
                return frozenset((how, base) for base in bases)
        return frozenset([("instruction", index)])

    def _spoils(self, call: int, register: int) -> bool:
        if register in _SCRATCH:
            return True
        if (target := self._side.tokens.goes.item(call)) < 0:
            return False
        routine = self._side.routine[target]
        return bool((self._loaded[routine] & ~self._restored[routine]) >> register & 1)

    @functools.cached_property
    def _is_handed_on(self) -> list[bool]:
        """By register: does the engine keep a struct in it from routine to routine?"""
        side, handed = self._side, []
        for register in range(16):
            uses = ((side.tokens.role == Role.FIELD) & (side.tokens.register == register)).any(0)
            users = np.unique(side.routine[uses])
            kept = self._loaded[users[self._engine[users]]] >> register & 1 == 0
            handed.append(register not in _SCRATCH and kept.any() and kept.mean() >= _HANDED_ON)
        return handed
