"""The `idsafety` operation: list the code and tables that would mishandle a new id."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Count, Fighter, Place
from port.ops.support.declare import operation
from port.ops.support.id_options import with_fields

if TYPE_CHECKING:
    import port.study.id_safety.model


@operation(
    "idsafety",
    tool="port_idtables",
    controls=("idsafety",),
    examples=("mvsc.zip --id 0x2e", "host --id 0x08 --donor donor --fighter vesper --list hazards"),
)
def idsafety(
    rom: Rom,
    *,
    id: Fighter,
    donor: Rom | None = None,
    fighter: Fighter | None = None,
    replace: bool = False,
    id_offset: Place | None = None,
    id_step: Count | None = None,
    id_size: Count | None = None,
) -> "Result[port.study.id_safety.model.IdSafety]":
    """Is this id safe for a newcomer? Lists the masks, tests, bit sets and short tables it meets.

    Counts are lower bounds.

    Args:
        rom: The game; with a donor, the host.
        id: The id to judge, such as 0x2e, or the name of a fighter to replace.
        donor: Another game, to compare with this one.
        fighter: The donor's fighter who is to have the id.
        replace: Judge an id of the original cast as a newcomer's.
        id_offset: Where the player struct holds the id, if no plugin says.
        id_step: The distance between ids. Default: the plugin's, or what the readers imply.
        id_size: 1 for a byte or 2 for a word. Default: what most readers take.
    """
    from port.study.id_safety.run import check_id_safety

    rom, donor = with_fields(rom, donor, id_offset, id_step, id_size)
    ported = None if fighter is None else fighter_id(donor, fighter) if donor else 0
    return check_id_safety(rom, fighter_id(rom, id), new=replace, donor=donor, fighter=ported)
