"""Which tables are indexed by id?"""

from typing import TYPE_CHECKING

from port.core.address import parse_hex
from port.core.result import Result
from port.measure.rom import Rom
from port.ops.arguments import Count, Place
from port.ops.declare import operation

if TYPE_CHECKING:
    import port.measure.discovery.report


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
) -> "Result[port.measure.discovery.report.FoundTables]":
    """Find the tables that are indexed by id, by following every read and copy of the id field.

    Args:
        rom: The game; with a donor, the host.
        donor: Another game, to compare with this one.
        id_offset: Where the player struct holds the id, if no plugin says.
        id_step: The distance between ids. Default: the plugin's, or what the readers imply.
        id_size: 1 for a byte or 2 for a word. Default: what most readers take.
    """
    from port.measure.discovery.report import report_tables

    return report_tables(*with_fields(rom, donor, id_offset, id_step, id_size))


def with_fields(
    rom: Rom, donor: Rom | None, offset: int | str | None, step: int | None, size: int | None
) -> tuple[Rom, Rom | None]:
    """The options describe the donor too, unless its id field is declared."""
    from port.measure.discovery.run import knows_id_field, with_field

    field = None if offset is None else parse_hex(offset), step, size
    if donor and not knows_id_field(donor):
        donor = with_field(donor, *field)
    return with_field(rom, *field), donor
