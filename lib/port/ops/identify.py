"""The `identify` operation: name a ROM's game and revision."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.analysis.identify
    import port.workspace.inventory
    from port.games.manager import Plugins
    from port.workspace.port_toml import Workspace


def inventory(
    workspace: "Workspace", plugins: "Plugins"
) -> "Result[port.workspace.inventory.Inventory]":
    from port.workspace.inventory import list_workspace

    return list_workspace(workspace, plugins)


@operation(
    "identify",
    tool="port_games",
    controls=("games",),
    examples=("mvsc.zip", "mvsc.7z --set mvscj", "hack/ --board cps2-wide --json", ""),
    overview=inventory,
    allow_missing=True,
)
def identify(rom: Rom) -> "Result[port.analysis.identify.Identification]":
    """Name a ROM's game and revision, and each file as matching, modified or missing.

    With no ROM, it lists the sets, ports and plugins.

    Args:
        rom: The ROM to identify.
    """
    from port.analysis.identify import identify

    return identify(rom)
