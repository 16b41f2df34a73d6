"""`portkernel report`: write one HTML page for a port."""

import hashlib

import attrs

from port.cli.output import Reply
from port.cli.parser import FORCE, JSON, WORKSPACE, Args, Command, file, value
from port.cli.rom_options import workspace_of
from port.core.errors import ArgumentError
from port.views.result import say_verdict
from port.views.screen import Screen


@attrs.frozen
class ReportFile:
    port: str
    out: str
    size: int
    sha256: str
    holds_art: bool


@Command(
    "report",
    ("vesper", "vesper --out v.html"),
    [
        value("port", "PORT", "An id under [ports], or a build config's."),
        file("--out", "Default: out/PORT.html in the workspace."),
        FORCE,
        JSON,
        WORKSPACE,
    ],
)
def run(args: Args) -> Reply:
    """Write one HTML page for a port: blockers, ROM map, id tables, tiles and sprites.

    The page holds the game's art. It is written whatever the verdict, which gives the exit status.
    """
    from port.ops.context.verdict import about_ports
    from port.store.outputs import write_output
    from port.views.report.gather import gather
    from port.views.report.page import render

    if args.out and args.out.suffix.lower() not in (".html", ".htm"):
        raise ArgumentError(f"{args.out} is not named as a web page", "End the name in .html.")
    report = gather(workspace_of(args), args.port)
    out, data = args.out or report.root / "out" / f"{report.state.port}.html", render(report)
    write_output(out, data, report.sources, force=args.force)
    digest = hashlib.sha256(data).hexdigest()
    page = ReportFile(report.state.port, str(out), len(data), digest, report.holds_art)
    result = about_ports(page, [report.state])

    def show(screen: Screen) -> None:
        screen.line(f"Wrote {out}")
        if page.holds_art:
            screen.say("It holds the game's art and bytes, so share it only as you would the ROM.")
        say_verdict(screen, result)

    return Reply(result, show)
