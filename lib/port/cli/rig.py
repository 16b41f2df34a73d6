"""`portkernel rig`: request, authorise and carry out an evidence run."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from port.cli import rig_diagnostics
from port.cli.output import emit
from port.cli.parser import Commands, add_command, add_group, add_json, add_root
from port.cli.rig_options import add_keymap, add_mame, add_window
from port.core.errors import ArgumentError
from port.core.result import Result

_ABOUT = """Run a set in MAME: for evidence, or to diagnose it.

An evidence run takes three steps, request, authorise and run, and then a person's review.
Every other run is classed diagnostic_* and closes no lane."""


def add(commands: Commands) -> None:
    examples = ("snapshot host --frame 300", "diff host out/mvsc.zip", "request first --live")
    steps = add_group(commands, "rig", _ABOUT, examples)

    ways = ("first --lane select --live", "first --replay input.inp --qsound qsound_hle.zip")
    parser = add_command(steps, "request", request, ways)
    parser.add_argument("port", metavar="PORT", help="The port whose contract has the lanes.")
    parser.add_argument(
        "--lane", action="append", default=[], help="Repeatable. Default: all that allow the run."
    )
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument("--live", action="store_true", help="Someone plays, and MAME records it.")
    how.add_argument("--replay", type=Path, metavar="FILE", help="Play this .inp back.")
    add_window(parser)
    add_mame(parser)
    add_root(parser)
    add_json(parser)

    parser = add_command(steps, "authorise", authorise, ("REQUEST --by NAME",))
    parser.add_argument("request", metavar="REQUEST", help="The id that `request` printed.")
    parser.add_argument("--by", required=True, metavar="NAME", help="Who allows the run.")
    parser.add_argument(
        "--confirm", metavar="HASH", help="The start of the candidate's SHA-256. Default: ask."
    )
    add_root(parser)
    add_json(parser)

    parser = add_command(steps, "run", run, ("REQUEST", "REQUEST --keymap ~/.mame/cfg/default.cfg"))
    parser.add_argument("request", metavar="REQUEST", help="The id of an authorised request.")
    add_keymap(parser)
    add_root(parser)
    add_json(parser)

    rig_diagnostics.add(steps)


def request(args: argparse.Namespace) -> int:
    """Ask for an evidence run, pinning the candidate, the contract, MAME and the QSound image."""
    from port.rig.request import make_request
    from port.workspace.port_toml import open_workspace

    result = make_request(
        open_workspace(args.root),
        args.port,
        args.lane,
        replay=args.replay,
        seconds=args.seconds,
        video=args.video,
        mame=args.mame,
        system=args.system,
        qsound=args.qsound,
    )
    return _emit(args, result, f"portkernel rig authorise {result.result.id} --by NAME")


def authorise(args: argparse.Namespace) -> int:
    """Allow one run of a request, after reading it."""
    from port.rig.request import authorise
    from port.workspace.port_toml import open_workspace

    root = open_workspace(args.root).root
    confirmation = _ask(root, args.request) if args.confirm is None else args.confirm
    result = authorise(root, args.request, args.by, confirmation)
    return _emit(args, result, f"portkernel rig run {args.request}")


def run(args: argparse.Namespace) -> int:
    """Carry out an authorised request, in a window, and write its receipt.

    Esc ends a live run and F12 takes a snapshot. MAME's other keys are switched off.
    """
    from port.rig.evidence import is_isolated, run_evidence
    from port.workspace.port_toml import open_workspace

    if not is_isolated():
        return _run_isolated(args)
    result = run_evidence(open_workspace(args.root), args.request, args.keymap)
    seen = result.result
    review = (
        f"portkernel acceptance review {seen.port} --run {seen.run.id} --lane {seen.lanes[0]} "
        "--accept --by NAME --saw TEXT"
    )
    return _emit(args, result, review)


def _run_isolated(args: argparse.Namespace) -> int:
    """With -I, neither PYTHONPATH nor a file in the current folder can stand in for the rig."""
    python = [sys.executable, "-I"]
    if subprocess.run([*python, "-c", "import port.rig"], capture_output=True).returncode:
        raise ArgumentError(
            "an isolated Python cannot import portkernel",
            "Install it in a virtual environment or with pipx, not with --user or PYTHONPATH.",
        )
    given = {"--root": args.root, "--keymap": args.keymap}
    words = [f"{flag}={value}" for flag, value in given.items() if value is not None]
    words += ["--json"] if args.json else []
    sys.stdout.flush()
    os.execv(sys.executable, [*python, "-m", "port", "rig", "run", *words, "--", args.request])


def _ask(root: Path, name: str) -> str:
    from port.rig.request import CONFIRM_DIGITS, read_request
    from port.views.words import printable

    file = read_request(root, name)[1]
    if not sys.stdin.isatty():
        raise ArgumentError(
            "there is no terminal to ask at",
            f"Read {file.name}, then give the start of its candidate_sha256 with --confirm.",
        )
    print(*map(printable, file.text().splitlines()), sep="\n", file=sys.stderr)
    question = f"To allow this run, type the first {CONFIRM_DIGITS} digits of candidate_sha256: "
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def _emit(args: argparse.Namespace, result: Result[Any], following: str) -> int:
    status = emit(args, result)
    if not (status or args.json):
        print(f"Next: {following}")
    return status
