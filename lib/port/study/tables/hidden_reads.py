"""Uses of the id that discovery cannot follow, because no operand names its field."""

from collections.abc import Iterator

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start
from port.analysis.dataflow.index_ranges import counted_loop
from port.analysis.field_accesses import Place
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.struct_offsets import is_player
from port.analysis.rom import Rom
from port.core.address import BUS_MASK
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.model import Discovery, IdUse
from port.m68k.forms import Access
from port.m68k.text import text

_NEAR = 64  # bytes before the id from which a pointer is followed
_COPY_MASK, _COPY = 0xC1F8, 0x00D8  # of the first word: `move (An)+,(An)+`


def hidden_reads(rom: Rom, found: Discovery) -> list[IdUse]:
    layouts, field = layouts_of(rom), found.field
    places = [Place(True, field.offset, field.size)]
    places += (Place(False, struct + field.offset, field.size) for struct in found.structs)
    lost = dict(_copied(layouts, [place.at for place in places[1:]]))
    for place in places:
        lost.update(_through_pointer(layouts, place))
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
    graph, follower = layouts.follower.graph, layouts.follower
    moves = (graph.opcodes & _COPY_MASK == _COPY) & (graph.opcodes >> 12 != 0)
    for at in filter(follower.accesses.lists, graph.survey.starts[moves].tolist()):
        if loop := counted_loop(graph, at):
            copy, head = graph.at(at), graph.at(loop[1] - 4).operands[1].value
            size = (loop[0] + 1) * copy.size * (loop[1] - 4 - head) // copy.length
            known = follower.origins.of(head, copy.operands[0].register)
            starts = [each.value & BUS_MASK for each in known if each.kind == "constant"]
            if any(start <= id < start + size for start in starts for id in ids):
                yield at, "it is copied as part of a block"
