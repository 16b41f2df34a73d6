"""The `ledger` operation: list who has claimed which space, tiles and ids."""

from typing import TYPE_CHECKING

from port.core.address import parse_address, parse_hex
from port.core.result import Result
from port.ops.support.arguments import Id, Place, TileNumber
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.workspace.ledger_report
    from port.workspace.allocations import Space
    from port.workspace.port_toml import Workspace


@operation(
    "ledger",
    tool="port_ledger",
    controls=("ledger",),
    examples=(
        "",
        "host --at 0x3f0000 --list claims",
        "host --allocate 4096 --code --owner notes --purpose 'select screen'",
        "host --release notes",
    ),
)
def ledger(
    workspace: "Workspace",
    name: str | None = None,
    *,
    owner: str | None = None,
    at: Place | None = None,
    tile: TileNumber | None = None,
    id: Id | None = None,
) -> "Result[port.workspace.ledger_report.Allocations]":
    """Say who has claimed which program space, RAM, tiles and ids, and check for overlaps.

    Args:
        name: A ledger, by default named after its host. Default: all.
        owner: Only this owner's claims.
        at: Only the claim on this address.
        tile: Only the claim on this tile.
        id: Only the claim on this id.
    """
    from port.workspace.ledger_report import allocations

    places: dict[Space, int] = {}
    if at is not None:
        places["program"] = places["ram"] = parse_address(at)
    if tile is not None:
        places["tiles"] = parse_hex(tile)
    if id is not None:
        places["ids"] = parse_hex(id)
    return allocations(workspace, name, owner, places)
