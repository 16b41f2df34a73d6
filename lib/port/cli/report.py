"""`portkernel report`: write one HTML page for a port."""

import argparse
import hashlib
from pathlib import Path

import attrs

from port.cli.output import exit_status, print_json, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_force, add_json, add_root
from port.cli.rom_options import add_no_cache, workspace_of
from port.core.errors import ArgumentError
from port.ops.support.paging import to_json


@attrs.frozen
class ReportFile:
    port: str
    out: str
    size: int
    sha256: str
    holds_art: bool


def add(commands: Commands) -> None:
    parser = add_command(commands, "report", run, ("vesper", "vesper --out v.html"))
    parser.add_argument("port", metavar="PORT", help="An id under [ports], or a build config's.")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="Default: out/PORT.html in the workspace."
    )
    add_force(parser)
    add_json(parser)
    add_root(parser)
    add_no_cache(parser)


def run(args: argparse.Namespace) -> int:
    """Write one HTML page for a port: blockers, ROM map, id tables, tiles and sprites.

    The page holds the game's art. It is written whatever the verdict, which gives the exit status.
    """
    from port.ops.context.verdict import about_ports
    from port.store.outputs import write_output
    from port.views.report.gather import gather
    from port.views.report.page import render
    from port.views.result import say_verdict
    from port.views.screen import Screen

    if args.out and args.out.suffix.lower() not in (".html", ".htm"):
        raise ArgumentError(f"{args.out} is not named as a web page", "End the name in .html.")
    with stdout_kept_clean():
        report = gather(workspace_of(args), args.port)
    out, data = args.out or report.root / "out" / f"{report.state.port}.html", render(report)
    write_output(out, data, report.sources, force=args.force)
    digest = hashlib.sha256(data).hexdigest()
    page = ReportFile(report.state.port, str(out), len(data), digest, report.holds_art)
    result = about_ports(page, [report.state])
    if args.json:
        print_json(to_json(result))
    else:
        screen = Screen()
        screen.line(f"Wrote {out}")
        if page.holds_art:
            screen.say("It holds the game's art and bytes, so share it only as you would the ROM.")
        say_verdict(screen, result)
    return exit_status(result)
