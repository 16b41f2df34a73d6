"""Find where a walk's fields lie, and which instructions read the bytes there."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence

from port.analysis.layouts.formats.read_places import places_of
from port.analysis.layouts.symbolic.events import FieldUse
from port.analysis.record_walk import RecordSpan, Root, walk
from port.analysis.record_walk.walker import number_places
from port.games.formats import is_number
from port.games.records import FIELD_SIZES, Game, RecordFormat
from port.rom.image import Program

Places = dict[tuple[str, str], set[int]]  # by format and field


def field_places(program: Program, game: Game, roots: Sequence[Root]) -> Places:
    """A format without fields has one with no name, at each of its words."""
    found = walk(program, game, roots)
    places = defaultdict[tuple[str, str], set[int]](set)
    places.update({key: set(each) for key, each in number_places(program, game, roots).items()})
    links = {(link.operand, link.size, link.to) for link in found.links}
    for start, end, name, _ in found.records:
        if name and not game.records[name].fields:
            places[name, ""].update(range(start, end, 2))
        for field in game.records[name].fields if name else ():
            if (size := FIELD_SIZES.get(field.type)) is None or is_number(field):
                continue
            items: Sequence[int] = range(start + field.at, end, field.stride or size)
            if isinstance(field.count, int):
                items = items[: field.count + field.count_add]
            if field.type in ("pointer", "offset"):
                items = [at for at in items if (at, size, field.to) in links]
            places[name or "", field.name].update(items)
    return dict(places)


def items_in(span: RecordSpan, record: RecordFormat) -> range:
    """The start of each record in the span, which may be a packed list of them."""
    is_flat = all(
        isinstance(f.count, int)
        and f.type not in ("pointer", "offset", "inline", "unknown")
        and f.at + FIELD_SIZES[f.type] * f.count <= record.size
        for f in record.fields
    )
    return range(span.start, span.end, (record.size if is_flat else 0) or span.end - span.start)


class Readers:
    """What instructions do with the data that inferred formats describe."""

    def __init__(
        self, program: Program, game: Game, roots: Sequence[Root], uses: Iterable[FieldUse]
    ) -> None:
        self._places = [(use, set(at)) for use, at in places_of(program, game, roots, uses)]

    def of(self, places: set[int]) -> list[FieldUse]:
        return [use for use, read in self._places if not read.isdisjoint(places)]

    def nearest(self, address: int) -> FieldUse | None:
        """The read of these bytes, or else the last one before them."""
        reads = [(use, sorted(read)) for use, read in self._places if use.meaning == "read"]
        before = ((read[n - 1], use) for use, read in reads if (n := bisect.bisect(read, address)))
        return max(before, key=lambda pair: pair[0], default=(0, None))[1]
