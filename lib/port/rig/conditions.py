"""Check the conditions of an evidence run by what was observed, not by MAME's options."""

import bisect
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import attrs
import numpy as np

from port.core.errors import PortError
from port.core.read import Snapshot
from port.rig.inp import PLAYED, RECORDED, InputRecording, parse_input
from port.rig.observe import WAV_HEADER
from port.rig.session import AUDIO, CONTROLLER, LOG, Ended, Session

SLOWEST, FASTEST = 90, 105  # percent, over the whole run
_BURST, _BURST_SECONDS = 125, 2.0  # MAME makes up for a tenth of a second that it has lost
_SHORTEST = 1.0  # seconds of play that it takes to tell
_NO_DEVICE = ("dummy", "disk")  # SDL drivers that play to nobody

Clock = Sequence[tuple[float, float]]


@attrs.frozen
class UnmetCondition:
    condition: str  # a field of `Conditions`, or else pinned_mame or clean_exit
    seen: str
    remedy: str


@attrs.frozen
class Observed:
    frames: int | None
    input_changes: int | None
    speed_percent: float | None
    fastest_percent: float | None  # over any two seconds
    looks: int
    window: str | None
    audio_driver: str | None
    audio_peak: int  # of 32,768


def observed(session: Session, ended: Ended) -> Observed:
    recorded, clock, looks = _recorded(session, ended), ended.observer.clock, ended.observer.looks
    driver = re.search(rb"Audio: Driver is (\w+)", ended.read(LOG))
    long_enough = bool(clock) and clock[-1][0] - clock[0][0] >= _SHORTEST
    return Observed(
        frames=recorded.frames if isinstance(recorded, InputRecording) else None,
        input_changes=recorded.changes if isinstance(recorded, InputRecording) else None,
        speed_percent=_speed(clock[0], clock[-1]) if long_enough else None,
        fastest_percent=max(_bursts(clock), default=None),
        looks=len(looks),
        window=looks[-1].window if looks else None,
        audio_driver=driver[1].decode() if driver else None,
        audio_peak=_peak(ended.folder / AUDIO),
    )


def faults(
    session: Session, ended: Ended, binary: tuple[int, ...], seen: Observed
) -> list[UnmetCondition]:
    """`binary` is the identity that MAME's file had when it was hashed."""
    found = [
        *_process(session, ended, binary),
        *_staging(session, ended),
        *_window_and_sound(ended, seen),
        *_pace(seen),
        *_input(session, ended),
    ]
    if ended.exit_status:
        message = f"MAME ended with status {ended.exit_status}"
        found.insert(0, UnmetCondition("clean_exit", message, f"Read {LOG}. Leave MAME with Esc."))
    return found


def _process(session: Session, ended: Ended, binary: tuple[int, ...]) -> Iterator[UnmetCondition]:
    looks, direct = ended.observer.looks, "Name MAME's own binary with --mame, not a launcher."
    if any(look.binary != binary for look in looks):
        yield UnmetCondition("pinned_mame", "the process was not running the pinned binary", direct)
    if not looks or any(look.arguments != session.arguments for look in looks):
        for condition in ("no_script", "no_memory_write"):
            yield UnmetCondition(condition, "MAME's command line was not exactly the rig's", direct)
    if any(look.traced for look in looks):
        yield UnmetCondition("no_memory_write", "a debugger was attached to MAME", "Detach it.")


def _staging(session: Session, ended: Ended) -> Iterator[UnmetCondition]:
    alone, files = "Leave the rig's temporary folder alone.", session.files
    if ended.folder.stat().st_mode & 0o077:
        remedy = "Set TMPDIR to a file system that has permissions."
        yield UnmetCondition("private_staging", "other users could reach the staged set", remedy)
    for name in (name for name, data in files.items() if ended.read(name) != data):
        condition = "clean_config" if name == CONTROLLER else "private_staging"
        yield UnmetCondition(condition, f"{name} changed during the run", alone)
    elsewhere = any(look.folder != str(ended.folder) for look in ended.observer.looks)
    if elsewhere or ended.found != files.keys():
        for condition in ("private_staging", "clean_config", "clean_nvram"):
            yield UnmetCondition(
                condition, "MAME's folder did not hold exactly the staged files", alone
            )


def _window_and_sound(ended: Ended, seen: Observed) -> Iterator[UnmetCondition]:
    looks = ended.observer.looks
    if not looks or any(look.window is None for look in looks):
        message = "the X server did not show a window of MAME's throughout"
        yield UnmetCondition("window", message, "Keep the window on the screen.")
    wakeups = [look.audio_wakeups for look in looks]
    playing = len(wakeups) > 1 and all(before < after for before, after in pairwise(wakeups))
    if not playing or seen.audio_driver in (None, *_NO_DEVICE):
        message = "no sound device took MAME's samples throughout"
        yield UnmetCondition("sound", message, f"Check that sound works; {LOG} names the driver.")


def _pace(seen: Observed) -> Iterator[UnmetCondition]:
    speed, hurried = seen.speed_percent, "Leave MAME's throttle alone."
    if speed is None:
        yield UnmetCondition(
            "throttled", "the run was too short to time", "Play for two seconds or more."
        )
    elif not SLOWEST <= speed <= FASTEST:
        message = f"the game ran at {speed:.0f}% of real time, outside {SLOWEST}% to {FASTEST}%"
        yield UnmetCondition(
            "throttled", message, "Close other programs." if speed < SLOWEST else hurried
        )
    elif (seen.fastest_percent or 0) > _BURST:
        yield UnmetCondition("throttled", f"a stretch ran at {seen.fastest_percent:.0f}%", hurried)


def _input(session: Session, ended: Ended) -> Iterator[UnmetCondition]:
    recorded = _recorded(session, ended)
    if isinstance(recorded, PortError):
        yield UnmetCondition("recorded_input", recorded.cause, "Leave MAME with Esc.")
    elif session.playback:
        played = parse_input(Snapshot(PLAYED, session.playback), session.system)
        if recorded.frames < played.frames:
            message = f"the replay ended at frame {recorded.frames:,} of {played.frames:,}"
            yield UnmetCondition("recorded_input", message, "Let it run to its end.")
        elif recorded.ports[: len(played.ports)] != played.ports:
            message = "the game did not get the input that the recording holds"
            yield UnmetCondition("recorded_input", message, "Record it again with this MAME.")


def _recorded(session: Session, ended: Ended) -> InputRecording | PortError:
    try:
        return parse_input(Snapshot(RECORDED, ended.read(f"inp/{RECORDED}")), session.system)
    except PortError as error:
        return error


def _speed(first: tuple[float, float], last: tuple[float, float]) -> float:
    return round(100 * (last[1] - first[1]) / (last[0] - first[0]), 1)


def _bursts(clock: Clock) -> Iterator[float]:
    for tick in clock:
        if (later := bisect.bisect_left(clock, (tick[0] + _BURST_SECONDS, 0))) < len(clock):
            yield _speed(tick, clock[later])


def _peak(wav: Path) -> int:
    if not wav.is_file() or (count := (wav.stat().st_size - WAV_HEADER) // 2) <= 0:
        return 0
    samples = np.memmap(wav, "<i2", "r", WAV_HEADER, (count,))
    return max(int(samples.max()), -int(samples.min()))
