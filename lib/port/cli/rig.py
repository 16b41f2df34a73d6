"""`portkernel rig`: request, authorise and carry out an evidence run."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from port.cli.output import Reply
from port.cli.parser import JSON, ROOT, Args, Command, flag, one_of, repeatable, value
from port.cli.rig_options import KEYMAP, MAME, REPLAY, WINDOW
from port.cli.rom_options import workspace_of
from port.core.errors import ArgumentError
from port.views.words import printable

_ABOUT = """Run a set in MAME: for evidence, or to diagnose it.

An evidence run takes three steps, request, authorise and run, and then a person's review.
Every other run is classed diagnostic_* and closes no lane."""


_GROUP = Command(
    "rig",
    ("snapshot host --frame 300", "diff host out/mvsc.zip", "request first --live"),
    about=_ABOUT,
)


@Command(
    "rig request",
    ("first --lane select --live", "first --replay input.inp --qsound qsound_hle.zip"),
    [
        value("port", "PORT", "The port whose contract has the lanes."),
        repeatable("--lane", "LANE", "Default: all that allow the run."),
        one_of(flag("--live", "Someone plays, and MAME records it."), REPLAY, required=True),
        WINDOW,
        MAME,
        ROOT,
        JSON,
    ],
)
def request(args: Args) -> Reply:
    """Ask for an evidence run, pinning the candidate, the contract, MAME and the QSound image."""
    from port.rig.request import make_request

    names = "replay", "seconds", "video", "mame", "system", "qsound"
    given = {name: getattr(args, name) for name in names}
    result = make_request(workspace_of(args), args.port, args.lane, **given)
    return Reply(result, following=f"portkernel rig authorise {result.result.id} --by NAME")


@Command(
    "rig authorise",
    ["REQUEST --by NAME"],
    [
        value("request", "REQUEST", "The id that `request` printed."),
        value("--by", "NAME", "Who allows the run.", required=True),
        value("--confirm", "HASH", "The start of the candidate's SHA-256. Default: ask."),
        ROOT,
        JSON,
    ],
)
def authorise(args: Args) -> Reply:
    """Allow one run of a request, after reading it."""
    from port.rig.request import authorise

    root = workspace_of(args).root
    confirmation = _ask(root, args.request) if args.confirm is None else args.confirm
    result = authorise(root, args.request, args.by, confirmation)
    return Reply(result, following=f"portkernel rig run {args.request}")


@Command(
    "rig run",
    ("REQUEST", "REQUEST --keymap ~/.mame/cfg/default.cfg"),
    [value("request", "REQUEST", "The id of an authorised request."), KEYMAP, ROOT, JSON],
)
def run(args: Args) -> Reply:
    """Carry out an authorised request, in a window, and write its receipt.

    Esc ends a live run and F12 takes a snapshot. MAME's other keys are switched off.
    """
    from port.rig.evidence import is_isolated, run_evidence

    if not is_isolated():
        _run_isolated(args)
    result = run_evidence(workspace_of(args), args.request, args.keymap)
    seen = result.result
    review = (
        f"portkernel acceptance review {seen.port} --run {seen.run.id} --lane {seen.lanes[0]} "
        "--accept --by NAME --saw TEXT"
    )
    return Reply(result, following=review)


def _run_isolated(args: Args) -> NoReturn:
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
    os.execv(sys.executable, [*python, "-m", "port", "rig", "run", *words, "--", args.request])


def _ask(root: Path, name: str) -> str:
    from port.rig.request import CONFIRM_DIGITS, read_request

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
