"""Where the rows of an id table lie."""

from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.games.records import Game, IdTable


def row_address(game: Game, table: IdTable, id: int) -> int:
    return table.address + table.stride * (id // game.id_step)


def row_target(content: bytes, origin: int | None) -> int | None:
    """Where a row leads that holds a pointer, or an offset from `origin`. None if it is null."""
    if origin is None:
        return int.from_bytes(content) & BUS_MASK or None
    return (origin + int.from_bytes(content, signed=True)) & BUS_MASK if any(content) else None


def known_rows(game: Game, table: IdTable) -> int:
    """The declared count. Without one: rows up to the last of the cast, short of the next table."""
    if table.count is not None:
        return table.count
    named = max(game.cast, default=-1) // game.id_step + 1
    room = rows_of_room(game, table)
    return named if room is None else min(named, room)


def rows_of_room(game: Game, table: IdTable) -> int | None:
    """How many rows fit before the next declared table. Columns of one array do not count."""
    starts = [
        other.address
        for other in game.tables
        if other.address >= table.address + table.stride and not _interleaved(table, other)
    ]
    return (min(starts) - table.address - table.row_size) // table.stride + 1 if starts else None


def _interleaved(table: IdTable, other: IdTable) -> bool:
    phase = (other.address - table.address) % table.stride
    return other.stride == table.stride and table.row_size <= phase <= table.stride - other.row_size


def extent(game: Game, table: IdTable) -> Range:
    """From the first row to the end of the last one that is known."""
    rows = known_rows(game, table)
    return Range(
        table.address, table.address + (rows and (rows - 1) * table.stride + table.row_size)
    )
