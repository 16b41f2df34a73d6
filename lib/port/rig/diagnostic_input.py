"""Prepare a diagnostic run: the set to run, and the players' input."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.core.read import Snapshot, read_given
from port.core.result import Finding
from port.rig import mame, probes
from port.rig.crashes import CRASH, crash_findings
from port.rig.emulator import find_mame, is_system_name
from port.rig.inp import INP_LIMIT, PLAYED, parse_input
from port.rig.mame import Recording
from port.rig.probes import Probe
from port.rig.programs import ProgramFailed
from port.workspace.files import candidate_sha256

DEFAULT_FRAMES = 600
MOST_FRAMES = 216_000  # an hour
_INPUTS = 'Use MAME\'s names, such as "P1 Left", "P2 Button 1", "1 Player Start" and "Coin 1".'
_ABOUT_CHECKSUMS = re.compile("WRONG CHECKSUMS|EXPECTED: |FOUND: |might not run correctly")


@attrs.frozen
class DiagnosticSet:
    rom: Rom
    system: str
    files: Mapping[str, bytes] = attrs.field(repr=False)
    mame: Path
    sha256: str  # of all the files
    findings: tuple[Finding, ...]

    @property
    def name(self) -> str:
        return self.rom.image.name

    def crashed(self, run: Recording) -> list[Finding]:
        """The blocker, if the game crashed or froze in that run."""
        return crash_findings(run[CRASH], self.name, self.rom.labels)


@attrs.frozen
class PlayerInput:
    """What the players do, and for how long."""

    frames: int
    recording: Snapshot | None = None
    holds: tuple[tuple[str, Range], ...] = ()

    @property
    def inputs(self) -> dict[str, str]:
        return {Path(self.recording.name).name: self.recording.sha256} if self.recording else {}


def inputs_of(subject: DiagnosticSet, play: PlayerInput) -> dict[str, str]:
    return {subject.name: subject.sha256, **play.inputs}


def subject_of(rom: Rom, program: Path | None = None, system: str | None = None) -> DiagnosticSet:
    image = rom.image
    if not image.board.startswith("cps2") or image.files is None or image.identity is None:
        raise ArgumentError(
            f"{image.name} is a {image.board} image", "The rig runs CPS-2 sets only."
        )
    if image.board != "cps2" and program is None:
        raise ArgumentError(
            f"{image.name} is for a {image.board} board, which stock MAME does not have",
            "Name a MAME that has it with --mame, and its name for the set with --system.",
        )
    if (system := system or image.identity().set) is None:
        raise ArgumentError(f"MAME's name for {image.name} is not known", "Give it with --system.")
    if not is_system_name(system):
        raise ArgumentError(f"{system!r} is not the name of a MAME system", "Try one like mvsc.")
    files = image.files()
    # Only what would spoil a run: the rest is about measuring.
    findings = tuple(finding for finding in rom.findings if finding.severity == "blocker")
    return DiagnosticSet(rom, system, files, find_mame(program), candidate_sha256(files), findings)


def play_of(
    subject: DiagnosticSet,
    frames: int | None,
    playback: Path | None,
    holds: Sequence[tuple[str, Range]] = (),
) -> PlayerInput:
    """By default, a run lasts as long as its recording."""
    if playback and holds:
        raise ArgumentError("a recording overrides held inputs", "Give --replay or --hold.")
    recording = read_given(playback, INP_LIMIT) if playback else None
    length = parse_input(recording, subject.system).frames if recording else DEFAULT_FRAMES
    frames = length if frames is None else frames
    if not 0 < frames <= MOST_FRAMES:
        raise ArgumentError(f"cannot run {frames:,} frames", f"Give 1 to {MOST_FRAMES:,}.")
    return PlayerInput(frames, recording, tuple(holds))


def watch(
    subject: DiagnosticSet, play: PlayerInput, watching: Sequence[Probe[object]]
) -> Recording:
    """One headless run. `DiagnosticSet.crashed` says whether the game survived it."""
    return watch_files(subject.mame, subject.system, subject.files, play, watching)


def watch_files(
    program: Path,
    system: str,
    files: Mapping[str, bytes],
    play: PlayerInput,
    watching: Sequence[Probe[object]] = (),
) -> Recording:
    """As `watch`, for a set that was not loaded."""
    machine = attrs.evolve(mame.cps2(system, files), program=str(program))
    if play.recording:
        machine = attrs.evolve(
            machine,
            files={**machine.files, f"inp/{PLAYED}": play.recording.data},
            arguments=("-input_directory", "inp", "-playback", PLAYED),
        )
    held: dict[str, set[int]] = {}
    for button, when in play.holds:
        held.setdefault(button, set()).update(range(when.start, min(when.end, play.frames + 1)))
    pressing = [probes.hold(button, sorted(when)) for button, when in held.items()]
    try:
        return mame.run(machine, [*watching, *pressing, CRASH], frames=play.frames)
    except ProgramFailed as error:
        if unknown := re.search("has no input named (.*)", error.cause):
            raise ArgumentError(f"{system} has no input {unknown[1]!r}", _INPUTS) from None
        said = (line for line in error.cause.splitlines() if not _ABOUT_CHECKSUMS.search(line))
        raise ProgramFailed(" ".join(said), error.remedy) from None
