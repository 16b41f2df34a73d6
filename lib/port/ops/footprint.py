"""The `footprint` operation: list what a fighter is made of, and needs from the engine."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Fighter
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.fighters.footprint.model


@operation(
    "footprint",
    tool="port_footprint",
    controls=("footprint",),
    examples=(
        "donor --fighter vesper",
        "xmvsf.zip --fighter 0x06 --list pieces",
        "xmvsf.zip --fighter 0x06 --list routines",
    ),
    cached=True,
)
def footprint(rom: Rom, *, fighter: Fighter) -> "Result[port.fighters.footprint.model.Footprint]":
    """List all that a fighter's rows reach, and all that it needs from the engine.

    Code, records and tiles, each private or shared; then the engine's parts that it names.

    Args:
        rom: The game.
        fighter: An id, such as 0x06, or a fighter's name.
    """
    from port.fighters.footprint.run import footprint

    return footprint(rom, fighter_id(rom, fighter))
