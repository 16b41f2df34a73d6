"""`portkernel controls`: run the controls and compare the receipts, or check the user's dumps."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from port.cli.output import Reply
from port.cli.parser import JSON, ROOT, Args, Command, flag, repeatable, value
from port.core.codec import plain
from port.core.errors import ArgumentError, FileError
from port.core.result import Result
from port.ops.support.declare import with_receipts
from port.views.result import show_findings, show_gaps, show_verdict
from port.views.screen import Screen, colour, verdict
from port.workspace.names import find_root

if TYPE_CHECKING:
    from port_controls.dumps import DumpRun, DumpsRun
    from port_controls.runner import ControlsRun, ModuleRun


_ROMS = "Check your own dumps instead, with receipts in the workspace."


@Command(
    "controls",
    ("", "survey rebase --update", "--roms ~/mame/roms"),
    [
        value("modules", "MODULE", "Default: all of them.", nargs="*"),
        flag("--update", "Write the receipts."),
        repeatable("--roms", "DIR", _ROMS, Path),
        ROOT,
        JSON,
    ],
)
def run(args: Args) -> Reply:
    """Check each module against independent answers, and against its receipt.

    The controls need MAME and the m68k binutils and gcc; those that cannot run are not_run.
    With --roms it checks your dumps' checksums, keys and published tables, and needs neither.
    """
    if args.roms:
        if args.modules or args.update:
            remedy = "Leave out the modules and --update: it always writes its own receipts."
            raise ArgumentError("--roms runs the retail controls alone", remedy)
        return _check_dumps(args)
    from port_controls.runner import run_controls

    result = run_controls(args.modules, update=args.update, progress=_progress)
    return Reply(result, lambda screen: _show(screen, result))


def _progress(run: "ModuleRun") -> None:
    print(f"{run.module}: {run.verdict}", file=sys.stderr, flush=True)


def _show(screen: Screen, result: "Result[ControlsRun]") -> None:

    for run in result.result.modules:
        screen.heading(f"{run.module}: {run.verdict}, receipt {run.receipt}")
        for outcome in run.controls:
            said = (outcome.verdict, colour(outcome.verdict))
            screen.say(said, f" {outcome.name} ({outcome.tier})", indent=2)
            for figure in outcome.figures:
                aim = figure.target
                target = f"; target {aim.share * 100:g}% {aim.outcome}" if aim else ""
                note = f" ({figure.note})" if figure.note else ""
                counts = f"{figure.count:,} of {figure.of:,}"
                screen.say(f"{figure.name}: {counts}{target}{note}", indent=7)
    show_findings(screen, result.findings, each=len(result.findings))
    show_gaps(screen, result)
    screen.line()
    screen.say(verdict(result.status), f" for {result.coverage.scope}.")


def _check_dumps(args: Args) -> Reply:
    from port_controls.dumps import run_dumps

    root = find_root() if args.root is None else Path(os.path.realpath(args.root))
    if root is not None and not root.is_dir():
        raise FileError(f"--root {args.root} is not a folder", "Name your workspace.")
    result = with_receipts(run_dumps(args.roms, root, progress=_dump_progress), ("retail",))
    return Reply(result, lambda screen: _show_dumps(screen, result))


def _dump_progress(run: "DumpRun") -> None:
    print(f"{run.report.set}: {run.verdict}", file=sys.stderr, flush=True)


def _show_dumps(screen: Screen, result: "Result[DumpsRun]") -> None:

    for run in result.result.dumps:
        screen.heading(f"{run.report.set} ({run.file}): {run.verdict}")
        for check in run.report.checks:
            verdict = (check.verdict, colour(check.verdict))
            screen.say(verdict, f" {check.name}: {check.detail}", indent=2)
        if tables := [plain(table) for table in run.report.tables]:
            shown = ("name", "address", "verdict", "stride", "view", "detail")
            screen.table([{key: table[key] for key in shown} for table in tables])
        if run.receipt:
            screen.say(f"Receipt: {run.receipt}", indent=2)
    show_findings(screen, result.findings, each=len(result.findings))
    show_verdict(screen, result)
