"""One whole port."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Board, Fighter, Twins
from port.ops.support.declare import operation
from port.ops.support.map_option import read_twins

if TYPE_CHECKING:
    import port.study.fit


@operation(
    "measure",
    tool=None,
    controls=("footprint", "match", "capacity", "rebase", "directory", "idsafety", "tiles"),
    examples=(
        "",
        "vesper --list twins",
        "--donor xmvsf.zip --host mvsc.zip --fighter 0x02 --host-id 0x2c --board cps2-wide",
    ),
)
def measure_port(
    *,
    donor: Rom,
    host: Rom,
    fighter: Fighter,
    host_id: Fighter | None = None,
    board: Board | None = None,
    maps: Sequence[Twins] = (),
) -> "Result[port.study.fit.PortFit]":
    """Measure a whole port: space, references, the engines' differences, the id, and tiles.

    Args:
        donor: The game that the fighter comes from.
        host: The game that the fighter goes to.
        fighter: The donor's fighter, by id or name.
        host_id: The id that the fighter is to have in the host, or the name of one to replace.
        board: The board that the port is for. Default: the host's own.
        maps: The host's twin of a routine or variable of the donor, where the match is not sure.
    """
    from port.study.fit import measure_port

    return measure_port(
        donor,
        host,
        fighter_id(donor, fighter),
        host_id=None if host_id is None else fighter_id(host, host_id),
        board=board,
        mapping=read_twins(maps, donor, host),
    )
