"""The `capacity` operation: count free program space, RAM and tiles, and fit blocks in them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.ranges import parse_range
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Board, ByteOrder, Contents, Count, Fighter, Span
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.space.model


@operation(
    "capacity",
    tool="port_capacity",
    controls=("capacity",),
    examples=(
        "mvsc.zip --tiles --ram",
        "mvsc.zip --list regions --limit 0 --json",
        "mvsc.zip --block 234899 --code-block 0x4000 --tile-count 14095",
        "host --donor donor --fighter 0x02 --board cps2-wide",
    ),
    switches={"tile_regions": "tiles", "ram_regions": "ram"},
)
def capacity(
    rom: Rom,
    *,
    blocks: Sequence[Count] = (),
    code_blocks: Sequence[Count] = (),
    align: Count = 2,
    code_above_limit: bool = False,
    tiles: bool = False,
    tile_count: Count | None = None,
    tile_ranges: Sequence[Span] = (),
    object_ram: Contents | None = None,
    encoding: Board | None = None,
    byte_order: ByteOrder | None = None,
    donor: Rom | None = None,
    fighter: Fighter | None = None,
    board: Board | None = None,
    ram: bool = False,
) -> "Result[port.space.model.Capacity]":
    """Count the space that can be allocated, and say whether blocks and tiles fit in it.

    Blank is not free: only regions of class seatable may be allocated.

    Args:
        rom: The host.
        blocks: The size in bytes of a block of data to seat.
        code_blocks: The size of a block of code, which goes below the key's limit.
        align: Start each block at a multiple of this. Default: 2.
        code_above_limit: Let code go above the key's limit, which MiSTer cannot run.
        tiles: Count the tiles too. Asking to seat any does that anyway.
        tile_count: Seat this many tiles.
        tile_ranges: Seat these tiles.
        object_ram: Seat the tiles in this dump of object RAM.
        encoding: The board that the dump was written for.
        byte_order: The dump's byte order. Default: detect it.
        donor: The ROM that the fighter comes from.
        fighter: Seat the tiles of this fighter of the donor, by id or name.
        board: Seat the tiles for this board. Default: the host's own.
        ram: Count work RAM too.
    """
    from port.space.model import Block
    from port.space.run import capacity

    data = [Block(size, name=f"block {n}") for n, size in enumerate(blocks, 1)]
    code = [Block(size, True, f"code block {n}") for n, size in enumerate(code_blocks, 1)]
    return capacity(
        rom,
        blocks=[*data, *code],
        align=align,
        code_above_limit=code_above_limit,
        tile_census=tiles,
        tile_count=tile_count,
        tile_ranges=[parse_range(span) for span in tile_ranges],
        object_ram=object_ram,
        encoding=encoding,
        swapped=None if byte_order is None else byte_order == "swapped",
        donor=donor,
        fighter=None if fighter is None else fighter_id(donor, fighter),
        board=board,
        ram=ram,
    )
