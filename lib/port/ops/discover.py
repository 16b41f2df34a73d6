"""The `discover` operation: find the tables that are indexed by fighter id."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.ops.support.arguments import Count, Place
from port.ops.support.declare import operation
from port.ops.support.id_options import with_fields

if TYPE_CHECKING:
    import port.fighters.discovery_report


@operation(
    "discover",
    tool="port_idtables",
    controls=("discovery",),
    examples=(
        "mvsc.zip",
        "game.zip --id-offset 0x382 --list uses",
        "host --donor donor --list pairs",
    ),
)
def discover(
    rom: Rom,
    *,
    donor: Rom | None = None,
    id_offset: Place | None = None,
    id_step: Count | None = None,
    id_size: Count | None = None,
) -> "Result[port.fighters.discovery_report.FoundTables]":
    """Find the tables that are indexed by id, by following every read and copy of the id field.

    Args:
        rom: The game; with a donor, the host.
        donor: Another game, to compare with this one.
        id_offset: Where the player struct holds the id, if no plugin says.
        id_step: The distance between ids. Default: the plugin's, or what the readers imply.
        id_size: 1 for a byte or 2 for a word. Default: what most readers take.
    """
    from port.fighters.discovery_report import report_tables

    return report_tables(*with_fields(rom, donor, id_offset, id_step, id_size))
