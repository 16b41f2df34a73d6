"""The addresses at which each instruction reads data of an inferred format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import attrs

from port.analysis.cfg import Graph
from port.analysis.dataflow.forward_transfer import VALUE_OF, Start
from port.analysis.layouts.may_read.model import Read
from port.analysis.layouts.symbolic.events import FieldUse
from port.analysis.record_walk import Root, walk
from port.analysis.record_walk.walker import number_places
from port.games.records import Game
from port.m68k.forms import Mode
from port.rom.image import Program


def places_of(
    program: Program, game: Game, roots: Sequence[Root], uses: Iterable[FieldUse]
) -> Iterator[tuple[FieldUse, list[int]]]:
    """Each use that the data has a field for, with the addresses of that field."""
    spans = defaultdict(list)
    for record in walk(program, game, roots).records:
        spans[record.format].append(record)
    # Commands of a script share their bytes, so a use in only some cases gets a field of its own.
    records, names = dict(game.records), {use: use.field for use in uses if use.format in spans}
    for use in (use for use in names if use.given):
        fields = records[use.format].fields
        for field in (field for field in fields if field.name == use.field):
            names[use] = f" {len(fields)}"
            own = attrs.evolve(field, name=names[use], given=(*field.given, *use.given))
            records[use.format] = attrs.evolve(records[use.format], fields=(*fields, own))
    numbers = number_places(program, attrs.evolve(game, records=records), roots)
    for use, name in names.items():
        found = numbers.get((use.format, name), [])
        if stride := use.stride:
            rows = (range(r.start + use.offset, r.end, stride) for r in spans[use.format])
            found = [at for row in rows for at in row]
        if found:
            yield use, found


def as_read(graph: Graph, use: FieldUse, earlier: int) -> Read:
    """For the analyses that follow a value. The instruction reads `earlier` fields before it."""
    it = graph.at(use.at)
    slot = next(n for n, o in enumerate(it.operands) if Mode.AN < o.mode < Mode.IMMEDIATE)
    value = Start(use.at, VALUE_OF + slot)
    if it.name == "movem":
        listed = [n for n in range(16) if it.operands[1].value >> n & 1]
        value = Start(use.at + it.length, listed[earlier % len(listed)])
    last = None if use.stride else use.offset
    return Read(use.at, use.offset, use.stride, use.size, "data", value, last)
