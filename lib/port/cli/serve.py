"""`portkernel serve`: run the MCP server."""

import os
import sys
from pathlib import Path

from port.cli.output import Reply, print_error
from port.cli.parser import NO_CACHE, Args, Command, repeatable, value
from port.core.errors import PortError

BAD_CONFIGURATION = 3
_ROOT = "The workspace, or a folder of sets with no port.toml."


@Command(
    "serve",
    ("--root .", "--root ~/my-port --roms ~/mame/roms"),
    [
        value("--root", "DIR", _ROOT, Path, required=True),
        repeatable("--roms", "DIR", "Another folder whose sets it may read.", Path),
        NO_CACHE,
    ],
)
def run(args: Args) -> Reply:
    """Serve the measurements over MCP on stdio, reading ROMs only in the folders given.

    Exit status: 0 when stdin closes, 3 for a bad folder or port.toml, 4 if stdout breaks.
    """
    _defer_models()
    from port.server.app import serve
    from port.workspace.cache import CacheReader

    try:
        serve(args.root, args.roms, None if args.no_cache else CacheReader())
    except PortError as error:
        print_error(error)
        return Reply(None, status=BAD_CONFIGURATION)
    sys.stderr.flush()
    os._exit(0)  # a cancelled call may still be measuring, and Python would wait for it


def _defer_models() -> None:
    """Build each of the SDK's 500 message validators on first use, since few are ever used."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
