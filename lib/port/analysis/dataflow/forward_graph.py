"""A survey's control-flow graph, as the forward dataflow driver takes it."""

import functools
from collections.abc import Sequence

import numpy as np

from port.analysis.cfg import Graph
from port.analysis.dataflow.forward_code import Encodings
from port.analysis.dataflow.liveness import Liveness
from port.analysis.results.rules import Rule
from port.core.masks import as_ints
from port.m68k.forms import Flow


class SurveyedCode:
    """With the ways that the graph leaves out: to stored handlers, and past inline data."""

    live: Sequence[int] = ()  # a walk must reach the calls of unknown code, to report them

    def __init__(self, graph: Graph, liveness: Liveness) -> None:
        self._graph, self._liveness, self._handlers = graph, liveness, graph.survey.handlers
        self._open = frozenset(graph.survey.unresolved).difference(self._handlers)

    @functools.cached_property
    def encodings(self) -> Encodings:
        survey, program = self._graph.survey, self._graph.program
        end = int((survey.starts + survey.lengths).max(initial=program.base))
        return Encodings(program, min(end, program.range.end))

    @functools.cached_property
    def starts(self) -> Sequence[int]:
        starts = np.zeros(len(self.encodings.words), np.uint8)
        starts[self._graph.survey.starts - self._graph.program.base >> 1] = 1
        return as_ints(starts)

    @functools.cached_property
    def _past_data(self) -> dict[int, list[int]]:
        causes = self._graph.survey.causes
        inline = causes.rule == Rule.INLINE_DATA
        calls, backs = causes.source[inline].tolist(), causes.start[inline, None].tolist()
        return dict(zip(calls, backs, strict=True))

    def successors(self, at: int) -> Sequence[int]:
        found = self._graph.successors(at)
        if at in self._graph.inline_switches:  # the driver takes it for a call, by its opcode
            return [to for to in found if to not in self.callees(at)]
        if (flow := self._graph.flow(at)) == Flow.JUMP:
            return [*found, *self._handlers.get(at, ())]
        return found or (self._past_data.get(at, ()) if flow == Flow.CALL else ())

    def callees(self, call: int) -> Sequence[int]:
        if call in self._graph.inline_switches:
            return [self._graph.at(call).operands[0].value]
        return [*self._graph.targets.get(call, ()), *self._handlers.get(call, ())]

    def is_open(self, at: int) -> bool:
        return at in self._open or self._graph.flow(at) == Flow.TRAP

    def clobbers(self, call: int) -> int:
        return self._graph.clobbers(call)

    def may_read(self, at: int, register: int) -> bool:
        return self._liveness.is_argument(at, register)

    def callers(self, at: int) -> tuple[int, ...]:
        return self._graph.callers(at)

    def is_result(self, call: int, register: int) -> bool:
        if not self.clobbers(call) >> register & 1:
            return False
        return any(self._liveness.is_live(after, register) for after in self.successors(call))

    def frame_register(self, at: int) -> int | None:
        return self._graph.frame_register(at)
