"""The entries of the engine's jump tables that a fighter selects, with its data taken in."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.fighters.contents.run import contents_of
from port.fighters.contents.trace import FighterContents
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import with_discovered
from port.fighters.ownership import material
from port.fighters.ownership.index_sources import Datum
from port.fighters.ownership.selections import Selections


def selections_of(
    rom: Rom, id: int, moved: Sequence[Range] | None = None, contents: FighterContents | None = None
) -> Selections | None:
    """`moved` and its `contents` are the fighter's own unless given. None if no table is known."""
    wide = with_discovered(rom)
    own = material(wide, id)
    if (ownership := own.ownership) is None:
        return None

    @functools.cache
    def reads() -> dict[int, list[list[Datum]]]:
        found: dict[int, list[list[Datum]]] = defaultdict(list)
        for read, places in (contents or contents_of(rom, own, ownership)).reads():
            found[read.at].append([Datum(at, read.size, read.view) for at in places])
        return found

    spans = own.ranges if moved is None else moved
    return Selections(wide, layouts_of(rom), ownership, id, spans, lambda at: reads().get(at, ()))
