"""Play a set in a window and record the input, with no authorisation and no credit."""

from pathlib import Path

import attrs

from port.boards.cps2.catalogue import QSOUND_NAME, QSOUND_SIZE
from port.core.errors import ArgumentError
from port.core.result import Coverage, Finding, Result, conclude
from port.rig import conditions
from port.rig.conditions import Observed
from port.rig.controller import controller_file
from port.rig.diagnostic_files import NO_CREDIT, DiagnosticRun, DiagnosticWriter
from port.rig.diagnostic_input import DiagnosticSet, PlayerInput, inputs_of, play_of
from port.rig.inp import parse_input
from port.rig.observe import identity
from port.rig.replay import replay_for_crashes
from port.rig.session import Session, check_desktop, running, seconds_for
from port.rig.staged_files import qsound_image


@attrs.frozen
class Played:
    observed: Observed
    run: DiagnosticRun


def play(
    subject: DiagnosticSet,
    keeper: DiagnosticWriter,
    *,
    playback: Path | None = None,
    seconds: int | None = None,
    video: bool = False,
    qsound: Path | None = None,
    controls: Path | None = None,
) -> Result[Played]:
    """It starts from the same clean state, so its recording replays in any other run."""
    if seconds == 0:
        raise ArgumentError("cannot play for 0 seconds", "Leave it out to play until Esc.")
    check_desktop()
    recording = play_of(subject, None, playback).recording
    if recording and seconds is None:
        seconds = seconds_for(parse_input(recording, subject.system))
    roms = {QSOUND_NAME: bytes(QSOUND_SIZE), **subject.files}
    if qsound:
        roms[QSOUND_NAME] = qsound_image(qsound, Path(subject.name), {})
    played = recording.data if recording else None
    controller = controller_file(controls)
    session = Session(subject.mame, subject.system, roms, controller, played, seconds, video)
    binary = identity(subject.mame)
    with running(session) as ended:
        seen = conditions.observed(session, ended)
        faults = conditions.faults(session, ended, binary, seen)
        lasted = PlayerInput(seen.frames or 0)
        crashed, unwatched = replay_for_crashes(
            session, ended, seen, subject.name, subject.rom.labels
        )
        faults += unwatched
        run = keeper.keep("play", subject, lasted, session.arguments, ended.artifacts(), crashed)
    # Only a lost recording blocks. The rest tells how an evidence run would fare here.
    findings = [
        Finding(
            f"unmet_{fault.condition}",
            "blocker" if fault.condition in ("clean_exit", "recorded_input") else "warning",
            subject.name,
            fault.seen,
            fault.remedy,
        )
        for fault in faults
    ]
    coverage = Coverage(f"recording a play of {subject.name}", not_examined=(NO_CREDIT,))
    inputs = inputs_of(subject, PlayerInput(0, recording))
    return conclude(Played(seen, run), [*subject.findings, *crashed, *findings], coverage, inputs)
