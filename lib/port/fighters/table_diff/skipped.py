"""Rows that may exist, but that no count vouches for. If they differ, the diff cannot pass."""

from collections.abc import Iterator

from port.analysis.extents.id_tables import IDS
from port.analysis.record_walk import Row, row
from port.analysis.rom import Rom
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.run import discover, discover_tables
from port.fighters.ownership import Ownership
from port.fighters.ownership.cast import is_link
from port.fighters.table_diff.lineup import Lineup, stayed
from port.games.layout import rows_of_room
from port.games.records import IdTable
from port.rom.image import View


def rows_beyond(rom: Rom, ownership: Ownership, table: IdTable) -> dict[int, Row]:
    """What follows the known rows of a table with no count, up to the next thing known."""
    if table.count is not None:
        return {}
    cast, step = ownership.cast, ownership.cast.game.id_step
    rooms = [t.room for t in discover_tables(rom) if t.address == table.address]
    room = min(IDS // step, rows_of_room(cast.game, table) or IDS, *rooms)
    targets = {each.target for rows in cast.rows.values() for each in rows.values()}
    beyond = {}
    for id in range(len(cast.rows[table.name]) * step, room * step, step):
        found = row(rom.program, cast.game, table, id)
        if found is None or ownership.xref_graph.is_code(found.address):
            break
        if is_link(table) and found.address in targets:
            break
        beyond[id] = found
    return beyond


def unlisted_changes(old: Rom, new: Rom, lineup: Lineup, rows: int) -> Iterator[str]:
    """The tables that are not compared row by row, and whose bytes differ.

    They are the irregular ones, the possible ones and the arrays behind a directory. Without a
    count, one is taken to have `rows` rows.
    """
    if not lineup.searched:
        return

    def differs(a: int, b: int, size: int, view: View) -> bool:
        if not (old.program.holds(a, size) and new.program.holds(b, size)):
            return False
        return old.program.read(a, size, view) != new.program.read(b, size, view)

    def size(table: DiscoveredTable) -> int:
        count = table.count or min(table.room, rows)
        return max(count - table.first_row - 1, 0) * table.stride + table.size

    before, after = discover(old), discover(new)
    possible = [t for t in before.tables if t.confidence == "possible" and stayed(t, old, new)]
    for a, b in (*lineup.irregular, *zip(possible, possible, strict=True)):
        if differs(a.range.start, b.range.start, max(size(a), size(b)), a.view):
            yield a.name
    later = {table.reader: table for table in after.indirect}
    for first in before.indirect:
        if second := later.get(first.reader):
            for x, y in zip(first.arrays, second.arrays, strict=False):
                if differs(x, y, rows * first.stride, "data"):
                    yield f"the array at {y:#08x}"
