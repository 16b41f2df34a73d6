"""`portkernel init`: make a workspace from folders of sets, or configure an agent host."""

import sys
from pathlib import Path
from typing import Any

from port.cli.hosts import HOSTS
from port.cli.output import Reply
from port.cli.parser import JSON, Args, Command, flag, group, repeatable, value
from port.cli.rom_options import workspace_of
from port.core.codec import plain
from port.core.errors import ArgumentError
from port.core.result import Result, conclude
from port.core.words import counted
from port.ops.support.paging import Json, to_json
from port.views.result import show_findings
from port.views.screen import Screen
from port.views.words import printable, printable_config

_ROMS = "A folder for the server to read, beside those of the workspace's sets."


@Command(
    "init",
    ("~/mame/roms", "roms --root my-port", "hacks/new-hack.zip", "--host codex"),
    [
        value("folders", "FOLDER", "A folder of sets, or one set.", Path, nargs="*"),
        value("--root", "DIR", "Where port.toml goes. Default: here.", Path, default=Path()),
        group(
            "agent hosts",
            value("--host", None, "Add the MCP server to this host's project.", choices=HOSTS),
            flag("--print", "Only print the host's entry."),
            repeatable("--roms", "DIR", _ROMS, Path),
        ),
        JSON,
    ],
)
def run(args: Args) -> Reply:
    """Make a workspace from a folder of ROM sets, or add new sets to one.

    Each set gets an id and a pinned hash in port.toml. The sets stay where they are,
    and what port.toml already holds is kept as it is.
    It also adds the lines that are missing in .gitattributes and .gitignore.
    With --host, it also tells an agent host how to start the MCP server.
    """
    from port.cli.add_sets import enlist
    from port.cli.host_config import configure_host

    if not args.host and (args.print or args.roms or not args.folders):
        raise ArgumentError(
            "--print and --roms go with --host" if args.folders else "give a FOLDER, or --host",
            "See `portkernel init --help`.",
        )
    sets = enlist(args.root, args.folders) if args.folders else None
    host = args.host and configure_host(
        workspace_of(args), args.host, args.roms, write=not args.print
    )
    result = _both(sets, host) if sets and host else sets or host

    def as_json() -> Json:
        data = to_json(result)
        data["result"] |= {"host": to_json(host)["result"]} if sets and host else {}
        return data

    def show(screen: Screen) -> None:
        if sets:
            _show_sets(screen, sets)
        if host:
            _show_host(host)

    return Reply(result, show, as_json, int(result.status == "blocked"))


def _both(sets: Result[Any], host: Result[Any]) -> Result[Any]:
    return conclude(sets.result, (*host.findings, *sets.findings), sets.coverage, sets.meta.inputs)


def _show_host(result: Result[Any]) -> None:
    """Only the entry goes to stdout, so that it can be piped."""
    made = result.result
    said = [f"{f.place} was left alone: {f.message}. {f.next}" for f in result.findings]
    if made.action == "printed":
        print(printable_config(made.config), end="", flush=True)
    else:
        said.append(f"{made.file}: {made.action}.")
    print(*map(printable, [*said, made.next]), sep="\n", file=sys.stderr)


def _show_sets(screen: Screen, result: Result[Any]) -> None:
    made = result.result
    if made.added:
        screen.table([plain(one) | {"sha256": one.sha256[:12]} for one in made.added])
    show_findings(screen, result.findings, each=len(result.findings))
    screen.line()
    screen.line(f"{made.file}: {counted(len(made.added), 'set')} added, {made.kept} already there.")
    if made.added:
        name = made.added[0].id
        screen.line("Next, in that folder:")
        screen.line(f"  portkernel identify {name}")
        screen.line(f"  portkernel capacity {name}")
        screen.line("  portkernel measure      (once port.toml has a port; its comments show how)")
