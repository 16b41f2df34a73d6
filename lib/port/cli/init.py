"""`portkernel init`: make a workspace from folders of sets, or configure an agent host."""

import argparse
import sys
from pathlib import Path
from typing import Any

from port.cli.hosts import HOSTS
from port.cli.output import exit_status, print_json, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json, add_repeatable
from port.core.errors import ArgumentError
from port.ops.support.paging import to_json


def add(commands: Commands) -> None:
    examples = ("~/mame/roms", "roms --root my-port", "hacks/new-hack.zip", "--host codex")
    parser = add_command(commands, "init", run, examples)
    parser.add_argument(
        "folders", nargs="*", type=Path, metavar="FOLDER", help="A folder of sets, or one set."
    )
    parser.add_argument(
        "--root",
        type=Path,
        default=Path(),
        metavar="DIR",
        help="Where port.toml goes. Default: here.",
    )
    group = parser.add_argument_group("agent hosts")
    group.add_argument("--host", choices=HOSTS, help="Add the MCP server to this host's project.")
    group.add_argument("--print", action="store_true", help="Only print the host's entry.")
    add_repeatable(
        group,
        "--roms",
        "DIR",
        "A folder for the server to read, beside those of the workspace's sets.",
        Path,
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    """Make a workspace from a folder of ROM sets, or add new sets to one.

    Each set gets an id and a pinned hash in port.toml. The sets stay where they are,
    and what port.toml already holds is kept as it is.
    It also adds the lines that are missing in .gitattributes and .gitignore.
    With --host, it also tells an agent host how to start the MCP server.
    """
    if not args.host and (args.print or args.roms or not args.folders):
        raise ArgumentError(
            "--print and --roms go with --host" if args.folders else "give a FOLDER, or --host",
            "See `portkernel init --help`.",
        )
    data = _enlist(args) if args.folders else None
    status = int(data is not None and data["status"] == "blocked")
    if args.host:
        data, configured = _configure(args, data)
        status = status or configured
    if args.json:
        print_json(data)
    return status


def _configure(args: argparse.Namespace, sets: dict[str, Any] | None) -> tuple[dict[str, Any], int]:
    """Only the entry goes to stdout, so that it can be piped."""
    from port.cli.host_config import configure_host
    from port.views.words import printable, printable_config
    from port.workspace.port_toml import open_workspace

    result = configure_host(open_workspace(args.root), args.host, args.roms, write=not args.print)
    data, made = to_json(result), result.result
    if not args.json:
        said = [f"{f.place} was left alone: {f.message}. {f.next}" for f in result.findings]
        if made.action == "printed":
            print(printable_config(made.config), end="", flush=True)
        else:
            said.append(f"{made.file}: {made.action}.")
        print(*map(printable, [*said, made.next]), sep="\n", file=sys.stderr)
    if sets:
        status = "blocked" if result.findings else sets["status"]
        findings = [*data["findings"], *sets["findings"]]
        both = sets["result"] | {"host": data["result"]}
        data = sets | {"status": status, "findings": findings, "result": both}
    return data, exit_status(result)


def _enlist(args: argparse.Namespace) -> dict[str, Any]:
    from port.cli.add_sets import enlist

    with stdout_kept_clean():
        result = enlist(args.root, args.folders)
    data = to_json(result)
    if args.json:
        return data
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
    return data
