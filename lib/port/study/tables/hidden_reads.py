"""Uses of the id that discovery cannot follow, because no operand names its field."""

from collections.abc import Iterator

import numpy as np

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.loops import Loop, loop_around, loop_bodies
from port.analysis.field_accesses import Place
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.struct_offsets import is_player
from port.analysis.rom import Rom
from port.core.address import BUS_MASK
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.model import Discovery, IdUse
from port.m68k.decode import SP, Instruction, Operand
from port.m68k.forms import Access, Mode
from port.m68k.text import text

_NEAR = 64  # bytes before the id from which a pointer is followed
_FARTHEST = 0x10000
_STRUCT = 0x400  # bytes before the id from which a loop of unknown length may get to it


def hidden_reads(rom: Rom, found: Discovery) -> list[IdUse]:
    layouts, field = layouts_of(rom), found.field
    places = [Place(True, field.offset, field.size)]
    places += (Place(False, struct + field.offset, field.size) for struct in found.structs)
    lost = dict(_copied(layouts, [place.at for place in places[1:]]))
    named = {touch.address for touch in layouts.follower.accesses.touching(places[0])}
    for place in places:
        pointed = (each for each in _through_pointer(layouts, place) if each[0] not in named)
        lost.update(pointed)
    graph, known = layouts.follower.graph, {use.address for use in found.uses}
    return [
        IdUse(at, "lost", at, "likely", False, text(graph.at(at)), detail=why)
        for at, why in sorted(lost.items())
        if at not in known
    ]


def _through_pointer(layouts: Layouts, id: Place) -> Iterator[tuple[int, str]]:
    graph, accesses = layouts.follower.graph, layouts.follower.accesses
    for distance in range(1, min(_NEAR, id.at - 1) + 1):
        for lea in accesses.pointing(id._replace(at=id.at - distance)):
            base = graph.at(lea.address).operands[lea.slot].register
            is_lea = lea.access is Access.ADDRESS
            if not is_lea or (id.is_field and not is_player(layouts, lea.address, base)):
                continue
            for use in layouts.uses(Start(lea.address, ADDRESS_OF + lea.slot)):
                if use.how is How.READ and use.offset <= distance < use.offset + use.size:
                    yield use.at, "it is read through the address of an earlier field"


def _copied(layouts: Layouts, ids: list[int]) -> Iterator[tuple[int, str]]:
    """Reads in a loop that moves on both where it reads and where it writes."""
    follower, graph = layouts.follower, layouts.follower.graph
    changes = graph.effects.defined
    for rows in loop_bodies(graph):
        changed, starts = int(np.bitwise_or.reduce(changes[rows])), graph.survey.starts[rows]
        moves = [it for it in map(graph.at, starts.tolist()) if it.name in ("move", "movem")]
        if not any(_moves_on(it.operands[1], changed) for it in moves):
            continue
        for it in (it for it in moves if _moves_on(it.operands[0], changed)):
            loop = loop_around(graph, it.address) if follower.accesses.lists(it.address) else None
            if loop and _gets_to(layouts, loop, it, ids, ()):
                # A shared routine gets its count from the caller that gives it the address.
                ways: list[tuple[int, ...]]
                ways = [(call,) for call in graph.callers(it.address)] or [()]
                if any(_gets_to(layouts, loop, it, ids, calls) for calls in ways):
                    yield it.address, "it is copied as part of a block"


def _moves_on(operand: Operand, changed: int) -> bool:
    if not Mode.INDIRECT <= operand.mode <= Mode.INDEX or operand.register == SP:
        return False
    index = operand.index_register if operand.index_size else operand.register
    return bool((changed >> operand.register | changed >> index) & 1)


def _gets_to(
    layouts: Layouts, loop: Loop, read: Instruction, ids: list[int], calls: tuple[int, ...]
) -> bool:
    head, source = loop.body[0].address, read.operands[0]

    def constants(register: int) -> list[int]:
        found = layouts.follower.origins.of(head, register, calls)
        return [each.value for each in found if each.kind == "constant" and not each.loose]

    distances = [id - (start & BUS_MASK) for start in constants(source.register) for id in ids]
    if not (distances := [distance for distance in distances if abs(distance) < _FARTHEST]):
        return False
    given = constants(loop.register) if calls and loop.register is not None else []
    count = max(given, default=loop.most)
    for use in (
        u for u in layouts.uses(Start(head, source.register)) if u.site == (read.address, 0)
    ):
        rounds, step = loop.rounds(count), use.stride
        last = (rounds - 1) * step if rounds else _STRUCT
        if source.index_size:
            most = spread(layouts.follower.graph, use.at, source.index_register).most
            most = count if source.index_register == loop.register else most
            last, step = _STRUCT if most is None else most, 1
        firsts = range(0, last + 1, step) if step else range(0)
        places = {use.offset + (-n if use.down else n) + b for n in firsts for b in range(use.size)}
        if not places.isdisjoint(distances):
            return True
    return False
