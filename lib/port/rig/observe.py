"""Observe a running MAME from outside, through /proc, the X server and the clock."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import attrs

from port.core.read import stamp_of
from port.rig.programs import XDOTOOL, find_program

SAMPLE_RATE = 48000
_BYTES_A_SECOND = 4 * SAMPLE_RATE  # of MAME's WAV file
WAV_HEADER = 44
_LOOK_EVERY = 0.5  # seconds


@attrs.frozen
class ProcessSample:
    """The process at one moment of play."""

    emulated: float  # seconds so far
    window: str | None  # the size of a visible window of this process
    audio_wakeups: int  # of the thread that the sound device pulls samples through
    binary: tuple[int, ...]  # the `identity` of what it is executing
    arguments: tuple[str, ...]
    folder: str
    traced: bool


@attrs.define
class Observer:
    """Samples the process. The length of MAME's WAV file gives the emulated time."""

    pid: int
    wav: Path
    clock: list[tuple[float, float]] = attrs.field(factory=list)  # real and emulated seconds
    looks: list[ProcessSample] = attrs.field(factory=list)
    _next_look: float = 0

    def poll(self) -> None:
        now, emulated = time.monotonic(), self._emulated()
        if emulated <= 0 or time.monotonic() - now > 0.02:  # not begun, or we were kept waiting
            return
        self.clock.append((now, emulated))
        if now >= self._next_look:
            self._next_look = now + _LOOK_EVERY
            with contextlib.suppress(OSError):  # it has just ended
                self.looks.append(self._look())

    def finish(self) -> None:
        """Forget what was seen while MAME closed down, and last flushed the file."""
        end = self._emulated() - 0.1
        self.clock = [tick for tick in self.clock if tick[1] < end]
        self.looks = [look for look in self.looks if look.emulated < end]

    def _emulated(self) -> float:
        try:
            return (self.wav.stat().st_size - WAV_HEADER) / _BYTES_A_SECOND
        except OSError:
            return 0

    def _look(self) -> ProcessSample:
        process = Path("/proc", str(self.pid))
        words = (process / "cmdline").read_bytes().split(b"\0")[1:-1]
        return ProcessSample(
            window=_window(self.pid),
            audio_wakeups=sum(map(_audio_wakeups, (process / "task").iterdir())),
            binary=identity(process / "exe"),
            arguments=tuple(map(os.fsdecode, words)),
            folder=str((process / "cwd").readlink()),
            traced=_status(process, "TracerPid") != 0,
            emulated=self._emulated(),  # last, so that `finish` can tell that MAME still ran
        )


def identity(path: Path) -> tuple[int, ...]:
    """Identify a file, with its ctime, which cannot be set back."""
    status = path.stat()
    return *stamp_of(status), status.st_ctime_ns


def display_answers() -> bool:
    return bool(os.environ.get("DISPLAY")) and bool(_ask_x("getdisplaygeometry"))


def _window(pid: int) -> str | None:
    its_own = ("--all", "--onlyvisible", "--pid", str(pid), "--name", ".")
    said = _ask_x("search", *its_own, "getwindowgeometry")
    return size[1] if (size := re.search(r"Geometry: (\d+x\d+)", said)) else None


def _ask_x(*words: str) -> str:
    command = [str(find_program(XDOTOOL)), *words]
    for _ in range(2):  # a search fails if any window closes in the middle of it
        with contextlib.suppress(subprocess.SubprocessError):
            return subprocess.run(
                command,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=5,
                check=True,
            ).stdout
    return ""


def _audio_wakeups(thread: Path) -> int:
    try:
        plays = (thread / "comm").read_bytes().startswith(b"SDLAudio")
        return _status(thread, "voluntary_ctxt_switches") if plays else 0
    except OSError:  # some other thread, which has ended
        return 0


def _status(task: Path, name: str) -> int:
    found = re.search(rf"(?m)^{name}:\s*(\d+)", (task / "status").read_text("utf-8", "replace"))
    return int(found[1]) if found else 0
