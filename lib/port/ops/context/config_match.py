"""Check that a port's build config agrees with its entry in port.toml."""

from collections.abc import Iterator

from port.core.errors import PortError
from port.core.result import Finding
from port.fighters.lookup import fighter_id
from port.plan.config.build import BUILDS, BuildConfig
from port.plan.config.fighter import FighterEntry
from port.workspace.port_toml import Workspace


def config_mismatches(
    workspace: Workspace, port: str, build: str, config: BuildConfig
) -> Iterator[Finding]:
    """It loads the sets, since a fighter may be named in one place and numbered in the other."""
    if (entry := workspace.ports.get(port)) is None:
        return
    path = f"{BUILDS}/{build}.toml"

    def is_same(rom: str, one: int | str | None, other: int | str) -> bool:
        if one is None or one == other:
            return one == other
        try:
            loaded = workspace.rom(rom)
            return fighter_id(loaded, one) == fighter_id(loaded, other)
        except PortError:
            return False

    def seat(one: FighterEntry) -> int | str | None:
        return one.id if one.replace is None else one.replace

    # The host may be a hack of the port's, as a base for further work.
    hosted = entry.host in workspace.lineage(config.host)
    ours = (one for one in config.fighters.values() if hosted and one.donor == entry.donor)
    carried = [one for one in ours if is_same(entry.donor, one.fighter, entry.fighter)]
    if not carried:
        yield Finding(
            "fighter_not_carried",
            "blocker",
            path,
            f"None of its fighters is the one that [ports.{port}] moves to {entry.host}.",
            f'Add [fighters.{port}] with port = "{port}". If the config brings the fighter by '
            f"other means, drop [ports.{port}].",
        )
        return
    wanted = entry.host_id
    if wanted is not None and not any(is_same(config.host, seat(c), wanted) for c in carried):
        message = f"It gives the fighter another id than host_id in [ports.{port}]."
        yield Finding("port_differs", "blocker", path, message, "Make the two agree.")
    board = config.board or workspace.rom(config.host).image.board
    if entry.board not in (None, board):
        message = f"It builds for {board}, and [ports.{port}] is for {entry.board}."
        remedy = f'Put board = "{entry.board}" at the top of the config, or change the port\'s.'
        yield Finding("port_differs", "blocker", path, message, remedy)
