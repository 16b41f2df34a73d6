"""Which games and revisions are these?"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from port.core.result import Result
from port.measure.rom import Rom
from port.ops.declare import operation

if TYPE_CHECKING:
    import port.measure.identify
    import port.records.inventory
    from port.games.manager import Plugins
    from port.records.workspace import Workspace


def inventory(
    workspace: "Workspace", plugins: "Plugins", may_read: Callable[[Path], bool]
) -> "Result[port.records.inventory.Inventory]":
    from port.records.inventory import list_workspace

    return list_workspace(workspace, plugins, may_read)


@operation(
    "identify",
    tool="port_games",
    controls=("games",),
    examples=("mvsc.zip", "mvsc.7z --set mvscj", "hack/ --board cps2-wide --json", ""),
    overview=inventory,
    allow_missing=True,
)
def identify(rom: Rom) -> "Result[port.measure.identify.Identification]":
    """Name a ROM's game and revision, and each file as matching, modified or missing.

    With no ROM, the command and the tool list the sets, ports and plugins that they can see.

    Args:
        rom: The ROM to identify.
    """
    from port.measure.identify import identify

    return identify(rom)
