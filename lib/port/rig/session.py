"""Run MAME as a player would: in a window, with sound, at 1x, from clean settings."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from port.core.errors import PortError
from port.rig.diagnostic_files import Artifact
from port.rig.inp import PLAYED, RECORDED, InputRecording
from port.rig.mame import stage
from port.rig.observe import SAMPLE_RATE, Observer, display_answers
from port.rig.programs import XDOTOOL, find_program

AUDIO, VIDEO, LOG = "audio.wav", "video.avi", "mame.log"
CONTROLLER = "ctrlr/rig.cfg"
UNATTENDED = 300  # seconds; before a longer run, MAME waits for a key at its checksum warning

# Artwork can carry Lua, and boot.lua runs even with -noplugins, so both are sought where none is.
_NOWHERE = ("pluginspath", "artpath", "cheatpath", "inipath", "homepath", "hashpath", "samplepath")
_ORDINARY = (
    *("-noreadconfig", "-noplugins", "-noconsole", "-nocheat", "-nodebug", "-noautosave"),
    *(word for option in _NOWHERE for word in (f"-{option}", "none")),
    *("-rompath", "roms", "-cfg_directory", "cfg", "-nvram_directory", "nvram"),
    *("-input_directory", "inp", "-snapshot_directory", "snap", "-snapname", "%i"),
    *("-ctrlrpath", "ctrlr", "-ctrlr", "rig", "-skip_gameinfo", "-verbose"),
    *("-window", "-video", "accel", "-videodriver", "x11"),
    *("-sound", "sdl", "-samplerate", str(SAMPLE_RATE), "-wavwrite", AUDIO),
    *("-throttle", "-speed", "1", "-frameskip", "0", "-record", RECORDED),
)
# What it takes to reach the screen and the speakers. LD_PRELOAD and SDL's switches stay behind.
_PASSED_ON = (
    *("DISPLAY", "XAUTHORITY", "HOME", "LANG", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("PULSE_SERVER", "PULSE_SINK", "PULSE_COOKIE", "PIPEWIRE_RUNTIME_DIR", "ALSA_CARD"),
)


class RigRefused(PortError):
    """A run cannot start as it must."""

    code = "rig_refused"


@attrs.frozen
class Session:
    mame: Path
    system: str
    roms: Mapping[str, bytes] = attrs.field(repr=False)  # with the QSound image
    controller: bytes = attrs.field(repr=False)
    playback: bytes | None = attrs.field(default=None, repr=False)
    seconds: int | None = None  # else until the player presses Esc
    video: bool = False

    @property
    def arguments(self) -> tuple[str, ...]:
        return (
            self.system,
            *_ORDINARY,
            *(("-playback", PLAYED) if self.playback else ()),
            *(("-seconds_to_run", str(self.seconds)) if self.seconds else ()),
            *(("-aviwrite", VIDEO) if self.video else ()),
        )

    @property
    def files(self) -> dict[str, bytes]:
        """All that the private folder holds when MAME starts."""
        return {
            **{f"roms/{self.system}/{name}": data for name, data in self.roms.items()},
            **({f"inp/{PLAYED}": self.playback} if self.playback else {}),
            CONTROLLER: self.controller,
        }


@attrs.frozen
class Ended:
    folder: Path
    found: frozenset[str]  # the files that were there just before MAME started
    exit_status: int
    observer: Observer

    def read(self, name: str) -> bytes:
        """Empty if MAME did not write it."""
        return path.read_bytes() if (path := self.folder / name).is_file() else b""

    def artifacts(self) -> list[Artifact]:
        roles = {
            f"inp/{RECORDED}": "input",
            f"inp/{PLAYED}": "playback",
            AUDIO: "audio",
            f"snap/{VIDEO}": "video",
            CONTROLLER: "controller",
            LOG: "log",
        }
        paths = ((role, self.folder / name) for name, role in roles.items())
        shots = sorted(self.folder.glob("snap/*.png"))
        return [
            *((role, path.name, path) for role, path in paths if path.is_file()),
            *(("snapshot", f"snapshot-{shot.name}", shot) for shot in shots),
        ]


def seconds_for(recording: InputRecording) -> int:
    """MAME stops at the first frame past a whole second, and saves a snapshot of it."""
    return math.floor(recording.seconds - recording.period) + 1


def check_desktop() -> None:
    if not sys.platform.startswith("linux"):
        raise RigRefused(
            "a run in a window can be watched only on Linux", "The headless runs work anywhere."
        )
    find_program(XDOTOOL)
    if not display_answers():
        raise RigRefused(
            "there is no X display to open MAME's window on",
            "Run it from a desktop, where DISPLAY is set; XWayland will do.",
        )


@contextlib.contextmanager
def running(session: Session) -> Iterator[Ended]:
    """Run to the end. The private folder lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="portkernel-rig-") as scratch:
        folder = Path(scratch).resolve()
        stage(folder, session.files)
        found = [path for path in folder.rglob("*") if not path.is_dir()]
        for path in found:
            path.chmod(0o400)
        with (folder / LOG).open("xb") as log:
            process = subprocess.Popen(
                [session.mame, *session.arguments],
                cwd=folder,
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        observer = Observer(process.pid, folder / AUDIO)
        status = _wait(process, observer, session.seconds)
        names = frozenset(path.relative_to(folder).as_posix() for path in found)
        yield Ended(folder, names, status, observer)


def _wait(process: "subprocess.Popen[bytes]", observer: Observer, seconds: int | None) -> int:
    """Ctrl-C and a hang both end MAME, and leave a run that can still be recorded as failed."""
    patience = 60 + 4 * seconds if seconds and seconds < UNATTENDED else math.inf
    deadline = time.monotonic() + patience
    try:
        with contextlib.suppress(KeyboardInterrupt):
            while process.poll() is None and time.monotonic() < deadline:
                observer.poll()
                time.sleep(0.05)
    finally:
        process.kill()
        status = process.wait()
    observer.finish()
    return status
