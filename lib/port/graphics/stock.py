"""What stock MAME draws when it is given tile numbers that its board does not have."""

from collections.abc import Iterable, Iterator

from port.boards.cps2.profiles import STOCK, Profile
from port.boards.cps2.sprites import BANK_TILES, Block, Entry
from port.core.ranges import Range, merged
from port.graphics.model import Misdraw
from port.graphics.seating import cut


def stock_draws(entry: Entry, region_tiles: int) -> tuple[int, ...]:
    """The tile in each cell of the screen, or none if MAME skips the entry or stops at it."""
    if STOCK.ends_list(entry) or not entry.priority:
        return ()
    return STOCK.block(entry).in_mame(region_tiles)


def misdraws(tiles: Iterable[Range], written_for: Profile, region_tiles: int) -> Iterator[Misdraw]:
    """For each run of tiles that comes out wrong. A stock board's region has `region_tiles`."""
    for run in cut(merged(tiles), BANK_TILES):
        if run.start >= written_for.tiles:
            return
        entry = written_for.entry(Block(run.start))
        if STOCK.ends_list(entry):
            yield Misdraw(run.start, run.end, written_for.name, "list_end", None)
            continue
        lost = run.start - STOCK.block(entry).tile
        for seen in cut([Range(run.start - lost, run.end - lost)], region_tiles):
            start, draws = seen.start + lost, seen.start % region_tiles
            if draws != start:
                yield Misdraw(start, seen.end + lost, written_for.name, "wrong_tile", draws)
