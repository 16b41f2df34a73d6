"""`portkernel init`."""

import argparse
from pathlib import Path

from port.cli.output import print_json, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json
from port.ops.lists import to_json


def add(commands: Commands) -> None:
    examples = ("~/mame/roms", "roms --root my-port", "hacks/new-hack.zip")
    parser = add_command(commands, "init", run, run.__doc__, examples)
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="A folder of sets, or one set."
    )
    parser.add_argument(
        "--root",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="Where port.toml goes. Default: here.",
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    """Make a workspace from a folder of ROM sets, or add new sets to one.

    Each set gets an id and a pinned hash in port.toml. The sets stay where they are,
    and what port.toml already holds is kept as it is.
    """
    from port.cli.enlist import enlist

    with stdout_kept_clean():
        result = enlist(args.root, args.folders)
    data = to_json(result)
    if args.json:
        print_json(data)
        return 0
    from port.core.words import counted
    from port.views.result import show_findings
    from port.views.screen import Screen

    screen, made = Screen(), result.result
    if made.added:
        screen.table([row | {"sha256": row["sha256"][:12]} for row in data["result"]["added"]])
    show_findings(screen, result.findings, each=len(result.findings))
    screen.line()
    screen.line(f"{made.file}: {counted(len(made.added), 'set')} added, {made.kept} already there.")
    if made.added:
        name = made.added[0].id
        screen.line("Next, in that folder:")
        screen.line(f"  portkernel identify {name}")
        screen.line(f"  portkernel capacity {name}")
        screen.line("  portkernel measure      (once port.toml has a port; its comments show how)")
    return 0
