"""The `rows` operation: read an id's row in each table, and say whose data it points at."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Fighter
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.fighters.rows.model


@operation(
    "rows",
    tool="port_directory_rows",
    controls=("directory",),
    examples=(
        "host --fighter 0x08",
        "hack.zip --hack-of mvsc.zip --fighter 0x2c --accept shadows",
        "game.zip --fighter 0x04 --table frames=0x1000,data_pointer,data,count=19,id_step=2",
    ),
)
def rows(
    rom: Rom, *, fighter: Fighter, new: bool = False, accept: Sequence[str] = ()
) -> "Result[port.fighters.rows.model.Directory]":
    """Read an id's row in every declared or discovered table, and say whose data it points at.

    This catches a new id whose rows still point at another fighter.

    Args:
        rom: The game.
        fighter: An id, such as 0x2c, or a fighter's name.
        new: Demand rows of its own even of an id of the original cast, as for a replacement.
        accept: A table in which this id is meant to share a row.
    """
    from port.fighters.rows.report import directory_rows

    return directory_rows(rom, fighter_id(rom, fighter), new=new or None, accept=accept)
