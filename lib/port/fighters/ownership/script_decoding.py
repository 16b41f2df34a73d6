"""Decode a bytecode script: tell its opcodes from their operands, by what each handler reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from port.analysis.cfg import Graph, jump_targets
from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward_graph import SurveyedCode
from port.analysis.dataflow.forward_transfer import How, Start
from port.analysis.dataflow.value_flow import THOROUGH
from port.analysis.layouts.infer import Layouts
from port.analysis.results.survey import JumpTable
from port.fighters.numbers.slices import Datum, Feeds
from port.fighters.numbers.switches import Numbers
from port.m68k.decode import Instruction
from port.m68k.effects import COPIES
from port.m68k.forms import Flow, Mode

_BEFORE_JUMP = 8  # instructions
_MOST_STEPS = 40  # of the script's pointer, in one handler
# For each object that an instruction may read, the places in it, in order.
Runs = Callable[[int], Iterable[Sequence[Datum]]]


class _Handler(NamedTuple):
    """Offsets count from the end of the opcode."""

    operands: Mapping[int, set[int]]  # by the instruction that reads them
    lengths: set[int]  # where the next opcode is; empty if that is not known
    size: int  # at least


_NONE = _Handler({}, set(), 0)


class _OneOpcode(SurveyedCode):
    """The program without the jump at `site`, so that a walk ends with the next opcode's read."""

    def __init__(self, analyses: Analyses, site: int) -> None:
        super().__init__(analyses.graph, analyses.liveness)
        self.encodings, self._site = analyses.code.encodings, site

    def successors(self, at: int) -> Sequence[int]:
        is_cut = at == self._site and self._graph.flow(at) == Flow.JUMP
        return () if is_cut else super().successors(at)

    def callees(self, call: int) -> Sequence[int]:
        return () if call == self._site else super().callees(call)


def decode_scripts(
    numbers: Numbers, layouts: Layouts, tables: Iterable[JumpTable], runs: Runs, feeds: Feeds
) -> dict[int, set[int]]:
    """For instructions of an interpreter: the only places in the scripts that each can read."""
    graph, found = numbers.graph, defaultdict[int, set[int]](set)
    for jumps in tables:
        if (fetch := _fetch(graph, jumps.site)) is None or not any(runs(fetch.address)):
            continue
        targets = jump_targets(graph.survey, jumps)
        chains = Chains(_OneOpcode(layouts.follower, jumps.site), THOROUGH)
        handlers = {to: _handler(layouts, chains, fetch, to) for to in set(targets)}
        selects = {p.at: targets[p.entry] for p in feeds.of(jumps, None).picks if p.datum}
        starts = defaultdict[int, set[int]](set)  # of the operands, by handler
        for run in runs(fetch.address):
            for at in _opcodes(run, {d.address: handlers.get(selects.get(d[0], -1)) for d in run}):
                found[fetch.address].add(at)
                if at in selects:
                    starts[selects[at]].add(at + fetch.size)
        for read in {at for each in handlers.values() if each for at in each.operands}:
            gates = numbers.pools.gates(read, None)
            ways = [(to, (handlers[to] or _NONE).operands.get(read)) for to in gates & {*starts}]
            if selects and gates and gates <= set(targets) and all(each for _, each in ways):
                found[read].update(
                    s + n for to, each in ways for s in starts[to] for n in each or ()
                )
    return dict(found)


def _fetch(graph: Graph, at: int) -> Instruction | None:
    """The one read of an opcode that leads to this jump."""
    for _ in range(_BEFORE_JUMP):
        inner, calls = graph.predecessors(at)
        if len(inner) != 1 or calls:
            break
        it = graph.at(at := inner[0])
        if it.name == "move" and it.operands[0].mode is Mode.POSTINC:
            return it
    return None


def _handler(layouts: Layouts, chains: Chains, fetch: Instruction, entry: int) -> _Handler | None:
    """None if the script's pointer could not be followed through it."""
    if entry not in layouts.follower.graph.starts:
        return None
    operands, lengths, is_handed_on = defaultdict[int, set[int]](set), set[int](), False
    queue = [(Start(entry, fetch.operands[0].register), 0)]
    for start, moved in queue:
        for use in chains.of(start):
            offset = moved + use.offset
            if use.at == fetch.address:
                lengths.update([offset] * (use.how is How.READ))
            elif use.how is How.READ and not use.added:
                operands[use.at].add(offset)
            elif use.how in (How.STEPPED, How.STORED):  # it is stored to go on in a later frame
                onward = [use.then] if use.then else layouts.loads_after(use, 4)
                if onward is None or len(queue) > _MOST_STEPS:
                    return None
                queue += ((each, offset) for each in onward if (each, offset) not in queue)
            elif use.how is How.PASSED:  # code that the script names may read on in it
                is_handed_on = True
            elif use.how is not How.COMPARED:
                return None
    first = layouts.follower.graph.at(entry)  # what it surely reads
    size = first.size if operands.get(entry) == {0} and first.name in COPIES else 0
    if is_handed_on or min(lengths, default=0) < 0:
        lengths = set()
    return _Handler(operands, lengths, size)


def _opcodes(run: Sequence[Datum], handlers: Mapping[int, _Handler | None]) -> list[int]:
    """Past one whose length is not known, or that ends the script, every place may hold one."""
    found, expected = list[int](), {run[0].address} if run else set()
    for at, size, _ in (datum for datum in run if datum.address in expected):
        handler = handlers[at] or _NONE
        found.append(at)
        expected.update(at + size + length for length in handler.lengths)
        if not handler.lengths:
            expected.update(d.address for d in run if d.address >= at + size + handler.size)
    return found
