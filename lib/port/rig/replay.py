"""Replay a windowed run headless to detect a crash, since that run may have no script."""

from collections.abc import Mapping

from port.core.errors import PortError
from port.core.read import Snapshot
from port.core.result import Finding
from port.rig.conditions import Observed, UnmetCondition
from port.rig.crashes import CRASH, crash_findings
from port.rig.diagnostic_input import PlayerInput, watch_files
from port.rig.inp import RECORDED
from port.rig.session import Ended, Session


def replay_for_crashes(
    session: Session, ended: Ended, seen: Observed, name: str, labels: Mapping[str, int]
) -> tuple[list[Finding], list[UnmetCondition]]:
    """Plays the run's own recording back, headless. A run without one is blocked already."""
    if not seen.frames:
        return [], []
    play = PlayerInput(seen.frames, Snapshot(RECORDED, ended.read(f"inp/{RECORDED}")))
    try:
        again = watch_files(session.mame, session.system, session.roms, play)
    except (PortError, KeyboardInterrupt) as error:  # what was played must still be kept
        why = error.cause if isinstance(error, PortError) else "it was interrupted"
        message = f"the recording was not played back to look for a crash: {why}"
        return [], [UnmetCondition("recorded_input", message, "Make another run.")]
    return crash_findings(again[CRASH], name, labels), []
