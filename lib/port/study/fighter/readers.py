"""Compare the engine's reads of a fighter's data with the host's: which bytes go where."""

import functools
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from port.analysis.dataflow.analyses import analyses_of
from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start, Use
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.layouts.model import Read
from port.analysis.match.keys import operand_pairs
from port.analysis.match.run import EngineMatch
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role
from port.core.address import hex_address
from port.m68k.decode import Instruction, Operand
from port.m68k.effects import constant_step
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.study.fighter.model import Doubt

_ADVICE = "Data is not converted: patch it to the host's format"


class Readers:
    def __init__(self, match: EngineMatch) -> None:
        self._match = match
        self._operands = functools.cache(
            functools.partial(operand_pairs, match.pairs, match.placed)
        )
        self._ours, self._theirs = analyses_of(match.donor.survey), analyses_of(match.host.survey)

    def doubts(self, reads: Iterable[Read]) -> Iterator[Doubt]:
        """One for each instruction of the engine among these reads of the fighter's data."""
        for at, slot in sorted({(r.at, int(r.value.holder == VALUE_OF + 1)) for r in reads}):
            if (there := self._twin(at)) is None:
                continue
            ours, theirs = self._ours.graph.at(at), self._theirs.graph.at(there)
            if why := next(self._differences(ours, theirs, slot), None):
                message = f"`{text(ours)}` reads the fighter's data. The host's `{text(theirs)}`, "
                message += f"at {hex_address(there)}, {why}"
                yield Doubt("twin_differs", at, message, _ADVICE, blocks=False)

    def unmatched(self, reads: Iterable[tuple[Read, Collection[int]]]) -> Iterator[Doubt]:
        """One for each routine with no twin that alone reads some of these places."""
        lone, confirmed = dict[int, tuple[int, Collection[int]]](), set[int]()
        for read, places in reads:
            routine = self._ours.graph.routine(read.at)
            if self._twin(read.at) is None and self._twin(routine) is None:
                lone.setdefault(routine, (read.at, places))
            else:
                confirmed.update(places)
        for at, places in sorted(lone.values(), key=lambda each: each[0]):
            if confirmed.isdisjoint(places):
                message = f"`{text(self._ours.graph.at(at))}` reads the fighter's data at "
                message += f"{hex_address(min(places))}. Its routine has no twin, so it is not "
                message += "known that the host reads such data in the same way"
                yield Doubt("twin_differs", at, message, _ADVICE, blocks=False)

    def _twin(self, at: int) -> int | None:
        there = self._match.twin(at).settled
        return there if there is not None and there in self._theirs.graph.starts else None

    def _differences(self, ours: Instruction, theirs: Instruction, slot: int) -> Iterator[str]:
        if (ours.size, len(ours.operands)) != (theirs.size, len(theirs.operands)):
            yield "reads another size"
            return
        source, twin = ours.operands[slot], theirs.operands[slot]
        if max(source.mode, twin.mode) <= Mode.INDEX:
            pairs = self._match.pairs
            steps = _steps(pairs.donor, ours, source), _steps(pairs.host, theirs, twin)
            if source.value != twin.value or steps[0] != steps[1]:
                yield "reads at another place"
            starts = Start(ours.address, source.register), Start(theirs.address, twin.register)
            for use, others in self._stores(*starts, 4):
                if others and not any(u.stride or u.offset == use.offset for u in others):
                    yield f"steps on by another size before {hex_address(others[0].at)}"
        starts = Start(ours.address, VALUE_OF + slot), Start(theirs.address, VALUE_OF + slot)
        for use, others in self._stores(*starts, ours.size or 4):
            store = f"`{text(self._ours.graph.at(use.at))}` at {hex_address(use.at)}"
            alike = [
                each for each in others if (each.scale, each.offset) == (use.scale, use.offset)
            ]
            places = [self._other_place(use, each) for each in alike]
            if not alike:
                yield f"hands on another value than the donor stores with {store}"
            elif None not in places:
                yield f"leads to another place than {store}, whose twin is {places[0]:#x}"

    def _stores(self, ours: Start, theirs: Start, width: int) -> Iterator[tuple[Use, list[Use]]]:
        """Each store of the donor's value, with those of the host's value that may be its twin."""
        stores = [u for u in self._ours.values.uses(ours, width) if u.how is How.STORED]
        uses = self._theirs.values.uses(theirs, width) if stores else ()
        if any(use.how is How.LOST for use in uses):
            return
        others, routine = [use for use in uses if use.how is How.STORED], self._ours.graph.routine
        for use in (use for use in stores if not use.stride):
            if (there := self._twin(use.at)) is not None:
                yield use, [each for each in others if each.at == there]
            elif others and routine(use.at) == routine(ours.at):
                yield use, others

    def _other_place(self, ours: Use, theirs: Use) -> int | None:
        """The twin of the variable or field that is stored to, if the host stores to another."""
        donor, host = self._match.pairs.donor, self._match.pairs.host
        i, j = donor.tokens.at(ours.at), host.tokens.at(theirs.at)
        role, here = donor.tokens.role[ours.slot, i], donor.tokens.value.item(ours.slot, i)
        there = host.tokens.value.item(theirs.slot, j)
        if role not in (Role.FIELD, Role.VARIABLE) or role != host.tokens.role[theirs.slot, j]:
            return None
        if self._is_read_back(Role(role), here, there):
            return None
        twin = self._match.field(here) if role == Role.FIELD else self._match.twin(here)
        if twin.confidence == "sure":
            return twin.host if twin.host != there else None
        # Two stores that have changed places spoil the vote on both, so the rivals tell.
        span = host.span(host.routine.item(j))
        beside = host.tokens.role[:, span] == role
        beside &= host.tokens.register[:, span] == host.tokens.register[theirs.slot, j]
        named = set(np.unique(host.tokens.value[:, span][beside]).tolist()) - {there}
        return min(named & {twin.host, *(rival.host for rival in twin.rivals)}, default=None)

    def _is_read_back(self, role: Role, here: int, there: int) -> bool:
        """Do twins read these two places? Other structs may outvote them on the same offset."""
        slots, rows, ours, theirs = self._operands(role)
        starts, chosen = self._match.pairs.donor.tokens.starts, (ours == here) & (theirs == there)
        uses = zip(starts[rows[chosen]].tolist(), slots[chosen].tolist(), strict=True)
        return any(self._ours.graph.at(at).operands[n].access is not Access.WRITE for at, n in uses)


def _steps(side: Side, reader: Instruction, source: Operand) -> set[int]:
    """The constants that its routine last adds to its address register.

    An interpreter has none, since its handlers are compared one by one.
    """
    found = reaching_definitions(side.tokens.graph, reader.address, source.register).definitions
    routine = side.routine[side.tokens.at(reader.address)]
    starts = side.tokens.starts[side.span(routine)].tolist()
    if any(len(side.tokens.graph.targets.get(at, ())) > 1 for at in starts):
        return set()
    near = (each for each in found if side.routine[side.tokens.at(each.at)] == routine)
    steps = (constant_step(d.instruction, d.register) for d in near if d.instruction.operands)
    return {step for step in steps if step}
