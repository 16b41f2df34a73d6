"""The `measure` operation: measure a whole port."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from port.analysis.rom import Rom
from port.core.collector import collector_paused
from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Board, Fighter, Twins, read_twins
from port.ops.support.declare import operation
from port.workspace.cache import graphics_key

if TYPE_CHECKING:
    import port.study.fit
    from port.workspace.port_toml import PortEntry, Workspace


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
    from port.study.fit.model import PortFit, PortQuestion

    id = fighter_id(donor, fighter)
    new_id = None if host_id is None else fighter_id(host, host_id)
    twins = dict(read_twins(maps, donor, host))

    @collector_paused()
    def measure() -> Result[PortFit]:
        from port.plan.dry_run import dry_run
        from port.study.fit.run import port_fit

        return port_fit(PortQuestion(donor, host, id, new_id, board, twins), dry_run)

    graphics = [graphics_key(rom) for rom in (donor, host)]
    asked = host, graphics, id, new_id, board, twins
    return donor.analysis("port", Result[PortFit], measure, *asked)


def measure_entry(
    workspace: "Workspace", entry: "PortEntry", **amended: Any
) -> "Result[port.study.fit.PortFit]":
    """`amended` overrides what the entry says, to try another board or id."""
    values: dict[str, Any] = {
        "donor": workspace.rom(entry.donor),
        "host": workspace.rom(entry.host),
        "fighter": entry.fighter,
        "host_id": entry.host_id,
        "board": entry.board,
        **amended,
        "maps": [*entry.map.items(), *amended.get("maps", ())],
    }
    return measure_port(**values)
