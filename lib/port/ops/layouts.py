"""The `layouts` operation: show record formats, with the instructions that prove them."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Fighter, Place
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.fighters.layouts.model


@operation(
    "layouts",
    tool="port_layouts",
    controls=("layouts",),
    examples=(
        "donor",
        "donor --fighter vesper",
        "donor --only animations --list proofs",
        "xmvsf.zip --at 0x100400",
    ),
    cached=True,
)
def layouts(
    rom: Rom, *, fighter: Fighter | None = None, only: str | None = None, at: Place | None = None
) -> "Result[port.fighters.layouts.model.GameLayouts]":
    """Show declared and inferred record formats, and the code that proves them.

    Args:
        rom: The game.
        fighter: Only the data of this id or name.
        only: Only what this id table leads to.
        at: Only the records at this address.
    """
    from port.fighters.layouts.run import describe_layouts

    id = None if fighter is None else fighter_id(rom, fighter)
    return describe_layouts(rom, id, only, None if at is None else parse_address(at, rom.labels))
