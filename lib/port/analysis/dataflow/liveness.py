"""Liveness: can a register still be read? Solved for the whole program at once."""

import functools
from collections.abc import Sequence

from port.analysis.calls import kept
from port.analysis.cfg import Graph
from port.core.masks import as_ints
from port.m68k.effects import ALL_REGISTERS, Registers
from port.m68k.forms import Flow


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
        return as_ints(self._graph.arguments)


def _live(graph: Graph) -> Registers:
    code, flows = graph.instructions, graph.flows
    leaves = (flows == Flow.RETURN) | code.unknown & (flows == Flow.JUMP)
    read = code.effects.used | code.of_callees(graph.arguments)
    read[leaves] = ALL_REGISTERS
    return code.backward(read, kept(code, graph.clobbered))
