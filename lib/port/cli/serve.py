"""`portkernel serve`: run the MCP server."""

import argparse
import os
import sys
from pathlib import Path

from port.cli.output import print_error
from port.cli.parser import Commands, add_command, add_repeatable
from port.cli.rom_options import add_no_cache
from port.core.errors import PortError

BAD_CONFIGURATION = 3


def add(commands: Commands) -> None:
    examples = ("--root .", "--root ~/my-port --roms ~/mame/roms")
    parser = add_command(commands, "serve", run, examples)
    parser.add_argument(
        "--root",
        type=Path,
        required=True,
        metavar="DIR",
        help="The workspace, or a folder of sets with no port.toml.",
    )
    add_repeatable(parser, "--roms", "DIR", "Another folder whose sets it may read.", Path)
    add_no_cache(parser)
    parser.set_defaults(progress=False)  # it waits, and its stdout is the protocol's


def run(args: argparse.Namespace) -> int:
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
        return BAD_CONFIGURATION
    sys.stderr.flush()
    os._exit(0)  # a cancelled call may still be measuring, and Python would wait for it


def _defer_models() -> None:
    """Build each of the SDK's 500 message validators on first use, since few are ever used."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
