"""`portkernel plugins`: list the installed game plugins."""

import argparse

from port.cli.output import emit, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json


def add(commands: Commands) -> None:
    add_json(add_command(commands, "plugins", run, ("", "--json")))


def run(args: argparse.Namespace) -> int:
    """List the installed game plugins, and name the broken ones."""
    from port.games.manager import load_plugins
    from port.ops.support.declare import with_receipts
    from port.workspace.inventory import list_plugins

    with stdout_kept_clean():
        result = list_plugins(load_plugins())
    return emit(args, with_receipts(result, ("games",)))
