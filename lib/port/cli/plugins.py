"""`portkernel plugins`: list the installed game plugins."""

from typing import Any

from port.cli.parser import JSON, Args, Command
from port.core.result import Result
from port.ops.support.declare import with_receipts


@Command("plugins", ("", "--json"), [JSON])
def run(args: Args) -> Result[Any]:
    """List the installed game plugins, and name the broken ones."""
    from port.games.manager import load_plugins
    from port.workspace.inventory import list_plugins

    result = list_plugins(load_plugins())
    return with_receipts(result, ("games",))
