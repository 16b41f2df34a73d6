"""`portkernel controls --roms DIR`: check the user's own dumps."""

import os
import sys
from pathlib import Path

from port.cli.output import Reply
from port.cli.parser import Args
from port.core.codec import plain
from port.core.errors import FileError
from port.core.result import Result
from port.ops.support.declare import with_receipts
from port.views.result import show_findings, show_verdict
from port.views.screen import Screen, colour
from port.workspace.names import find_root
from port_controls.dumps import DumpRun, DumpsRun, run_dumps


def check_dumps(args: Args) -> Reply:
    root = find_root() if args.root is None else Path(os.path.realpath(args.root))
    if root is not None and not root.is_dir():
        raise FileError(f"--root {args.root} is not a folder", "Name your workspace.")
    result = with_receipts(run_dumps(args.roms, root, progress=_progress), ("retail",))
    return Reply(result, lambda screen: _show(screen, result))


def _progress(run: DumpRun) -> None:
    print(f"{run.report.set}: {run.verdict}", file=sys.stderr, flush=True)


def _show(screen: Screen, result: Result[DumpsRun]) -> None:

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
