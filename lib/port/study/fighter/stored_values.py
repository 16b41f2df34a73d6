"""Find variables and fields that a fighter reads, and that the host's engine sets otherwise."""

from collections.abc import Iterator, Mapping

from port.analysis.field_accesses import Place
from port.analysis.match.run import EngineMatch
from port.core.address import hex_address
from port.fighters.selections import Selections
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Mode
from port.study.fighter.callees import told
from port.study.fighter.model import Doubt

_ADVICE = "If the value means something to the fighter, patch its code to expect the host's"


def other_values(
    match: EngineMatch, own: Selections, code: Mapping[int, Instruction]
) -> Iterator[Doubt]:
    """One for each place. A number that indexes a jump table is renumbered instead."""
    accesses = own.numbers.accesses
    asked = {switch.place for switch in own.switches.values()}
    for it in code.values():
        for slot, operand in enumerate(it.operands):
            place = accesses.place(it, slot) if operand.access is Access.READ else None
            # Structs share offsets, so a field counts only where it is tested for that value.
            if not place or place in asked or (place.is_field and it.name != "cmpi"):
                continue
            if store := next(_differing(match, own, place, it), None):
                asked.add(place)
                message = f"It reads {place} at {hex_address(it.address)}, which the engine sets "
                yield Doubt("twin_differs", it.address, f"{message}with {store}", _ADVICE, False)


def _differing(
    match: EngineMatch, own: Selections, place: Place, reader: Instruction
) -> Iterator[str]:
    follower, host = own.numbers, match.pairs.host.tokens.graph
    for touch in follower.accesses.touching(place):
        store = follower.graph.at(at := touch.address)
        if touch.access is not Access.WRITE or own.is_own(at) or own.is_anothers(at):
            continue
        if store.operands[0].mode is not Mode.IMMEDIATE:
            continue
        for found in match.differences_in(at):
            if (found.donor, found.kind) != (at, "constant"):
                continue
            values = store.operands[0].value, host.at(found.host).operands[0].value
            if reader.name != "cmpi" or reader.operands[0].value in values:
                yield told(found)
