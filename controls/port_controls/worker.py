"""Run one module's controls in a process of their own, so that no crash ends the whole run."""

import importlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from port.cli.process import tune_process
from port.core.codec import plain, structure
from port.core.errors import PortError
from port.core.read import read_inside
from port.workspace.receipts import ControlOutcome

PATIENCE = 1800  # seconds: far more than any module needs, first downloads included


class WorkerDied(PortError):
    """The controls could not be loaded, or their process ended before they did."""


def outcomes_of(
    checks: str, environment: Mapping[str, str] | None = None
) -> tuple[ControlOutcome, ...]:
    """Run the `CONTROLS` of the Python module named `checks`."""
    with tempfile.TemporaryDirectory(prefix="portkernel-controls-") as scratch:
        report = Path(scratch, "outcomes.json")
        command = [sys.executable, "-P", "-m", __name__, checks, str(report)]
        try:
            done = subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PATIENCE,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise WorkerDied(f"{checks} did not end within {PATIENCE:g} s.") from None
        if done.returncode or not report.exists():
            said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
            raise WorkerDied(" ".join([f"{checks} ended with status {done.returncode}.", *said]))
        outcomes = read_inside(report.parent, report.name).json()
    return tuple(structure(outcome, ControlOutcome, checks) for outcome in outcomes)


def _work(checks: str, report: str) -> None:
    controls = importlib.import_module(checks).CONTROLS
    if len({control.name for control in controls}) != len(controls):
        raise ValueError("two controls share a name")
    outcomes = [plain(control.run()) for control in controls]
    Path(report).write_text(json.dumps(outcomes), encoding="utf-8")


if __name__ == "__main__":
    tune_process()
    _work(*sys.argv[1:])
