"""Liveness: can a register still be read? Solved for the whole program at once."""

import functools
from collections.abc import Sequence

import numpy as np

from port.analysis.calls import stack_moves
from port.analysis.cfg import Graph
from port.core.masks import Mask, as_ints
from port.m68k.effects import ALL_REGISTERS, Registers
from port.m68k.forms import Flow
from port.m68k.table import table

_PROLOGUE = ("link", "lea", "subq", "move", "movem")  # when they name a6 or the stack pointer


class Liveness:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def is_live(self, address: int, register: int) -> bool:
        """May it be read from here on, or handed to a caller or to code that is not known?"""
        return self._live[self._graph.row(address)] >> register & 1 == 1

    def is_argument(self, entry: int, register: int) -> bool:
        """May the routine read it, other than to save it?"""
        return self._arguments[self._graph.row(entry)] >> register & 1 == 1

    @functools.cached_property
    def _live(self) -> Sequence[int]:
        return as_ints(self._graph.survey.derived(_live, lambda: _live(self._graph)))

    @functools.cached_property
    def _arguments(self) -> Sequence[int]:
        return as_ints(_arguments(self._graph))


def _live(graph: Graph) -> Registers:
    code, flows = graph.instructions, graph.flows
    leaves = (flows == Flow.RETURN) | code.unknown & (flows == Flow.JUMP)
    read = code.effects.used | code.of_callees(_arguments(graph))
    return code.backward(np.where(leaves, np.uint16(ALL_REGISTERS), read), _kept(graph))


def _arguments(graph: Graph) -> Registers:
    def solve() -> Registers:
        code = graph.instructions
        return code.backward(code.effects.used * ~_saves(graph), _kept(graph), code.into_callees())

    return graph.survey.derived(_arguments, solve)


def _kept(graph: Graph) -> Registers:
    """A trap may switch tasks, which keeps every register."""
    return ~np.where(graph.flows == Flow.TRAP, np.uint16(0), graph.clobbered)


def _saves(graph: Graph) -> Mask:
    """For each instruction: does it push registers for safe keeping, and not as arguments?"""
    known, opcodes, rows = table(), graph.opcodes, np.arange(len(graph.opcodes))
    opening = known.named(*_PROLOGUE).take(opcodes) & (graph.effects.named >> 14 != 0)
    last_entry, last_other = (
        np.maximum.accumulate(np.where(chosen, rows, -1))
        for chosen in (graph.instructions.entries, ~opening)
    )
    in_prologue = (last_entry > last_other) & (known.size.take(opcodes) == 4)
    saves = stack_moves()[0].take(opcodes)
    return np.asarray(saves & (in_prologue | known.named("movem", "link").take(opcodes)))
