"""Calling conventions: the registers that a fighter and the engine hand each other, or keep."""

from collections.abc import Iterator, Mapping

from port.analysis.cfg import Graph, graph_of
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import accesses_of
from port.analysis.match.run import EngineMatch
from port.core.address import hex_address
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Flow
from port.study.fighter.model import Doubt
from port.study.fighter.ram_layout import GLOBALS


class Conventions:
    def __init__(self, match: EngineMatch, code: Mapping[int, Instruction]) -> None:
        self._match, self._code = match, code
        self._ours, self._theirs = graph_of(match.donor.survey), graph_of(match.host.survey)
        # Variables are relocated to the host's base, however each engine loads or restores it.
        ours, theirs = (accesses_of(rom.survey).bases for rom in (match.donor, match.host))
        self._bases = sum(1 << register for register in {GLOBALS, *theirs})
        self._shared = sum(1 << register for register in ours.keys() & theirs.keys() & {GLOBALS})

    def of_routine(self, entry: int, there: int | None) -> Iterator[str]:
        """How an engine routine that the fighter calls uses registers otherwise than its twin."""
        ours, theirs = self._ours, self._theirs
        if there is None or there not in theirs.starts or entry not in ours.starts:
            return
        rows = ours.row(entry), theirs.row(there)
        changes = ours.clobbered_from.item(rows[0]) ^ theirs.clobbered_from.item(rows[1])
        for call in (at for at in ours.callers(entry) if at in self._code):
            if kept := _names(changes & self._read_after(call) & ~self._shared):
                yield f"a twin that leaves something else in {kept}, read after {hex_address(call)}"
                break
        given = self._bases | ours.arguments.item(rows[0])
        if more := _names(theirs.arguments.item(rows[1]) & ~given):
            yield f"a twin that also reads {more}"

    def _read_after(self, call: int) -> int:
        """By the fighter, also once it has returned to itself."""
        queue, found = [call], 0
        for at in queue:
            found |= _needed(self._ours, at)
            queue += (c for c in self._ours.callers(at) if c in self._code and c not in queue)
        return found

    def at_entries(self) -> Iterator[Doubt]:
        """One for each of the engine's ways into the fighter whose twin has another convention."""
        ours, entries = self._ours, dict[int, list[int]]()
        for at in self._code:
            inner, calls = ours.predecessors(at)
            for site in (site for site in (*inner, *calls) if site not in self._code):
                entries.setdefault(site, []).append(ours.row(at))
        for site, rows in sorted(entries.items()):
            there = self._match.twin(site).settled
            if there is None or there not in self._theirs.starts:
                continue
            reads = changes = 0
            for row in rows:
                reads |= ours.arguments.item(row)
                changes |= ours.clobbered_from.item(row)
            lacking = sum(1 << r for r in range(SP) if reads >> r & self._differs(site, there, r))
            if names := _names(lacking & ~self._shared):
                why = f"hands it something else in {names}, which it reads"
            elif names := _names(changes & _kept(self._theirs, there) & ~_kept(ours, site)):
                why = f"needs {names} kept, which it changes"
            else:
                continue
            message = f"The engine enters the fighter here. The host's {hex_address(there)} {why}"
            advice = "Set or save those registers in a hook"
            yield Doubt("twin_differs", site, message, advice, blocks=False)

    def _differs(self, site: int, there: int, register: int) -> bool:
        """Does the donor set the register for the fighter, and the host not in the same way?"""
        found = reaching_definitions(self._ours, site, register)
        others = reaching_definitions(self._theirs, there, register).definitions
        loads = [each.instruction for each in found.definitions]
        if not (found.is_complete and loads and all(it.flow is Flow.NEXT for it in loads)):
            return False
        if twins := {self._match.twin(it.address).settled for it in loads} - {None}:
            return twins.isdisjoint(each.at for each in others)
        return {_shape(it) for it in loads}.isdisjoint(_shape(each.instruction) for each in others)


def _shape(it: Instruction) -> object:
    return it.name, it.size, *(operand.mode for operand in it.operands)


def _needed(graph: Graph, call: int) -> int:
    after = graph.after(call)
    return 0 if after is None else int(graph.arguments[graph.row(after)])


def _kept(graph: Graph, site: int) -> int:
    """The registers that are read after this call or jump, and that nothing it leads to changes."""
    found = 0
    for call in [site] if graph.flow(site) == Flow.CALL else graph.callers(site):
        found |= _needed(graph, call) & ~graph.clobbers(call)
    return found


def _names(bits: int) -> str:
    return ", ".join(f"{'da'[n >> 3]}{n & 7}" for n in range(SP) if bits >> n & 1)
