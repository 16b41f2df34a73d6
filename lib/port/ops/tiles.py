"""The `tiles` operation: say which boards can draw some tiles."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.address import parse_hex
from port.core.ranges import parse_range
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import (
    Board,
    ByteOrder,
    Contents,
    Count,
    Fighter,
    Span,
    TileNumber,
)
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.graphics.model


@operation(
    "tiles",
    tool="port_tiles",
    controls=("tiles",),
    examples=(
        "donor --fighter 0x02 --host host",
        "--count 14095 --host mvsc.zip",
        "--range 0x40000:0x40100 --board cps2 --list misdraws",
        "--object-ram frame.bin --encoding cps2-wide --board cps2",
    ),
    cached=True,
)
def tiles(
    rom: Rom | None = None,
    *,
    fighter: Fighter | None = None,
    count: Count | None = None,
    ranges: Sequence[Span] = (),
    object_ram: Contents | None = None,
    encoding: Board | None = None,
    byte_order: ByteOrder | None = None,
    host: Rom | None = None,
    to: TileNumber | None = None,
    board: Board | None = None,
) -> "Result[port.graphics.model.TileCheck]":
    """Say which boards can draw some tiles, and what stock MAME would draw in their place.

    Give one of a fighter, a count, ranges, or a dump of object RAM.

    Args:
        rom: The ROM that the tiles come from. Only a fighter needs one.
        fighter: The tiles of this fighter's sprite records, by id or name.
        count: This many tiles.
        ranges: These tiles.
        object_ram: The tiles in this dump of object RAM.
        encoding: The board that the dump was written for.
        byte_order: The dump's byte order. Default: detect it.
        host: Seat the tiles in this ROM's free tiles, and check them there.
        to: Move the tiles to this tile number, and check them there.
        board: The board that the verdict is about. Default: the host's own.
    """
    from port.graphics.check import check_tiles

    return check_tiles(
        rom,
        fighter=None if fighter is None else fighter_id(rom, fighter),
        count=count,
        ranges=[parse_range(span) for span in ranges],
        object_ram=object_ram,
        encoding=encoding,
        swapped=None if byte_order is None else byte_order == "swapped",
        host=host,
        base=None if to is None else parse_hex(to),
        board=board,
    )
