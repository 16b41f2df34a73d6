"""`portkernel demo`: write the sample workspace, then measure and build its ports."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from port.cli.measure import measure_ports, ports_json
from port.cli.output import Reply
from port.cli.parser import FORCE, JSON, Args, Command, value
from port.core.errors import PortError
from port.core.result import Result
from port.core.words import counted
from port.ops.support.paging import Json, to_json
from port.views.result import say_verdict
from port.views.screen import Screen

if TYPE_CHECKING:
    from port.build.run import Built
    from port.study.fit import PortFit

_IN_THE_SUMMARY = (
    "fields_shift",
    "row_alias",
    "row_equal",
    "id_bit_set",
    "id_range_check",
    "opponents_needed",
)


_OUT = "A new or empty folder, or an earlier demo's. Default: portkernel-demo."


@Command(
    "demo",
    ("", "--out my-demo"),
    [value("--out", "DIR", _OUT, Path, default=Path("portkernel-demo")), FORCE, JSON],
)
def run(args: Args) -> Reply:
    """Write a workspace with two sample games, measure two ports, and build them.

    It needs no ROMs and no toolchain, and exits 0 whatever the ports' verdicts are.
    """
    from port.build.run import build_set
    from port.cli.demo_files import BUILDS, write_demo
    from port.workspace.port_toml import open_workspace

    edited = write_demo(args.out)
    try:
        workspace = open_workspace(args.out).loading_once()
        results = measure_ports(workspace, workspace.ports, {})
        # A newer portkernel may have drawn the games anew.
        builds = [build_set(workspace, name, accept_sets=True, force=args.force) for name in BUILDS]
    except PortError as error:
        if not edited:
            raise
        restore = f"Or delete the edited {', '.join(edited)}, and the demo writes it again."
        raise type(error)(error.cause, f"{error.remedy} {restore}".strip()) from None

    def as_json() -> Json:
        data = ports_json(results)
        data["result"]["builds"] = {one.result.build: to_json(one) for one in builds}
        return data

    def show(screen: Screen) -> None:
        _introduce(screen, args.out, edited)
        _tell(screen, results)
        _tell_builds(screen, builds)
        _point_onward(screen, args.out, builds[0].result)

    return Reply(None, show, as_json)


def _introduce(screen: Screen, out: Path, edited: list[str]) -> None:
    from port.cli.demo_files import SETS

    screen.heading(f"A workspace with two sample CPS-2 games, in {out}")
    screen.pairs(
        (sample.name, f"{file}: {sample.title}, in {sample.set_name}'s file layout")
        for file, sample in SETS.items()
    )
    screen.say("They are this project's own games, not Capcom's, and boot in stock MAME.", indent=2)
    if edited:
        screen.say(f"Kept as you edited them: {', '.join(edited)}.", indent=2)


def _tell(screen: Screen, results: "Mapping[str, Result[PortFit]]") -> None:
    from port.views.port import show_port

    told: set[str] = set()
    before = None
    for name, result in results.items():
        show_port(screen, name, result.result, before)
        before = result.result
        say_verdict(screen, result, indent=2)
        serious = {f.code: f for f in result.findings if f.severity in ("blocker", "warning")}
        serious = {code: f for code, f in serious.items() if code not in _IN_THE_SUMMARY}
        lines: list[tuple[str, str]] = [
            (f.severity, f.message) for code, f in serious.items() if code not in told
        ]
        if again := sum(code in told for code in serious):
            lines.append(("also", f"{counted(again, 'kind')} of problem already described above."))
        screen.pairs(lines, indent=4)
        told |= serious.keys()
    screen.line()
    screen.say(
        "A blocker is work to do, found before a byte is written. Seatable space is free to "
        "overwrite, and a twin is the host's version of a thing."
    )


def _tell_builds(screen: Screen, builds: "list[Result[Built]]") -> None:
    screen.heading("Built from the configs in builds/, which settle those blockers")
    screen.pairs((one.result.build, _outcome(one)) for one in builds)
    screen.say("Not checked: sound, portraits, and the CPU's lists of opponents.", indent=2)


def _outcome(result: "Result[Built]") -> str:
    built = result.result
    if not built.written:
        reasons = [one.message for one in result.findings if one.severity in ("blocker", "review")]
        more = f" And {counted(len(reasons) - 1, 'more finding')}." if reasons[1:] else ""
        return f"Refused. {reasons[0] if reasons else 'The plan is not whole.'}{more}"
    changed = counted(sum(file.state != "unchanged" for file in built.files), "file")
    said = f"{built.out}, for {built.board}: {changed} changed or new, read back and verified."
    return said if built.launch else f"{said} No emulator here can run this build."


def _point_onward(screen: Screen, out: Path, ported: "Built") -> None:
    from port.cli.demo_files import GIANT, ORDINARY

    name = ORDINARY.name
    play = [(ported.launch, f"play the host with {name.title()} in it")] if ported.launch else []
    screen.heading("Play, and look closer")
    _commands(
        screen,
        (f"cd {shlex.quote(str(out))}", ""),
        *play,
        ("mame mvsc -rompath roms/host", "and as it was"),
        (f"portkernel report {name}", "one page: blockers, ROM map, id tables, sprites"),
        (f"portkernel build {name}", f"after you edit builds/{name}.toml"),
        (f"portkernel measure {name}", "each finding, and what to do next"),
        (f"portkernel measure {name} --list sites", "each reference, old and new bytes"),
        (f"portkernel measure {GIANT.name} --board cps2-wide", "the giant on an enlarged board"),
    )
    screen.heading("On your own sets, in a new folder")
    _commands(
        screen,
        ("portkernel init ~/mame/roms", "writes port.toml, with each set's id and hash"),
        ("portkernel capacity mvsc --tiles", "works at once, with nothing declared"),
        ("portkernel measure", "once port.toml has a port"),
    )


def _commands(screen: Screen, *lines: tuple[str, str]) -> None:
    width = max(len(command) for command, comment in lines if comment)
    for command, comment in lines:
        screen.line(f"  {command:{width}}  # {comment}" if comment else f"  {command}")
