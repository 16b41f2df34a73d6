"""Loops: the one around an instruction, what counts its rounds, and how many there can be."""

from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.index_ranges import spread
from port.core.masks import Ints
from port.m68k.decode import Instruction
from port.m68k.forms import Flow, Mode

_LONGEST = 64  # instructions
_PAST_ZERO = ("bpl", "bcc", "bge")  # these run once more, with a count of zero


class Loop(NamedTuple):
    body: tuple[Instruction, ...]  # the last one goes back to the first
    counter: Instruction | None  # that counts a register down in each round
    skips: bool  # it is entered at its counter
    most: int | None  # that the counter can start at

    @property
    def register(self) -> int | None:
        """That is counted down."""
        if self.counter is None:
            return None
        return self.counter.operands[self.counter.flow is Flow.NEXT].register

    def rounds(self, start: int | None = None) -> int | None:
        """The most, if the counter starts at this or else at `most`."""
        start = self.most if start is None else start
        if self.counter is None or start is None or start < 0:
            return None
        return rounds_from(start, self.counter, self.body[-1]) - self.skips


def counter_of(graph: Graph, branch: int) -> Instruction | None:
    """The instruction that counts down for this backward branch, which may be itself."""
    instruction = graph.at(branch)
    if instruction.flow is not Flow.BRANCH or instruction.operands[-1].value > branch:
        return None
    if instruction.name.startswith("db"):
        return instruction
    inner, _ = graph.predecessors(branch)
    if instruction.name not in ("bne", "bgt", "bhi", *_PAST_ZERO) or len(inner) != 1:
        return None
    step = graph.at(inner[0])
    return step if step.name in ("subq", "subi") and step.operands[0].value else None


def rounds_from(start: int, counter: Instruction, branch: Instruction) -> int:
    by = 1 if counter == branch else counter.operands[0].value
    return start // by + 1 if counter == branch or branch.name in _PAST_ZERO else -(-start // by)


def loop_around(graph: Graph, at: int) -> Loop | None:
    """The innermost, going by addresses."""
    (closes, heads), row = _back_edges(graph), graph.row(at)
    near = slice(*closes.searchsorted((row, row + _LONGEST)))
    edges = zip(heads[near].tolist(), closes[near].tolist(), strict=True)
    if not (around := sorted(edge for edge in edges if edge[0] <= row)):
        return None
    head, close = around[-1]
    body = tuple(map(graph.at, graph.survey.starts[head : close + 1].tolist()))
    counter = counter_of(graph, body[-1].address)
    is_sole = sum(edge[0] == head for edge in around) == 1
    if (
        counter is None
        or not is_sole
        or (counter != body[-1] and counter.operands[1].mode > Mode.AN)
    ):
        return Loop(body, None, False, None)
    loop = Loop(
        body, counter, graph.predecessors(body[0].address) == ([body[-1].address], []), None
    )
    skips = loop.skips and all(it.flow is Flow.NEXT for it in body[:-1])
    skips = skips and not graph.entered[head + 1 : graph.row(counter.address)].any()
    most = spread(graph, counter.address, loop.register or 0, entering_past=counter.address).most
    return loop._replace(skips=skips, most=most)


def loop_bodies(graph: Graph) -> Iterator[slice]:
    """The rows of each."""
    closes, heads = _back_edges(graph)
    return map(slice, heads.tolist(), (closes + 1).tolist())


def _back_edges(graph: Graph) -> tuple[Ints, Ints]:
    """The row of each short branch or jump back, in order, and of its target."""

    def find() -> tuple[Ints, Ints]:
        source, target = graph.edges
        back = (
            (target <= source) & (source - target < _LONGEST) & (graph.flows[source] != Flow.CALL)
        )
        return source[back], target[back]

    return graph.survey.derived(_back_edges, find)
