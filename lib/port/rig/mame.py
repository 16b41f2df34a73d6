"""Run MAME headless in a scratch folder, with probes attached.

    shots = probes.pictures([30, 60])
    marker = probes.memory(0xFF0000, 2, frame=60)
    walk = probes.hold("P1 Right", range(20, 50))
    seen = mame.run(mame.cps2("mvsc", Path("roms/mvsc.zip")), [shots, marker, walk])
    seen[shots][60]  # rows x columns x RGB
    seen[marker]  # two bytes

Start-up takes one to two seconds, so put many probes in one run. Measured on MAME 0.251 only.
"""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import TypeVar, cast

from attrs import frozen

from port.boards.cps2.catalogue import QSOUND_NAME, QSOUND_SIZE
from port.rig.probes import Probe
from port.rig.programs import MAME, ProgramFailed, run_program

T = TypeVar("T")

_HEADLESS = (
    *("-noreadconfig", "-noplugins", "-skip_gameinfo", "-nothrottle"),
    *("-video", "none", "-sound", "none", "-rompath", "roms"),
    *("-cfg_directory", "cfg", "-nvram_directory", "nvram", "-snapshot_directory", "snap"),
)
_NO_DEVICES = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
_SLOWEST_REFRESH = 49  # frames a second, just under PAL


@frozen
class Machine:
    """A MAME system, the files to lay in its scratch folder, and any further arguments."""

    system: str
    files: Mapping[str, bytes | Path]
    arguments: tuple[str, ...] = ()
    program: str = MAME  # a name on PATH, or the path of another build


@frozen
class Recording:
    """What each probe of a run saw: `recording[probe]`."""

    _seen: Mapping[Probe[object], object]
    arguments: tuple[str, ...] = ()  # MAME's

    def __getitem__(self, probe: Probe[T]) -> T:
        return cast(T, self._seen[probe])


def cps2(set_name: str, roms: Path | Mapping[str, bytes]) -> Machine:
    """A CPS-2 set: a zip or 7z, a folder to use as `-rompath`, or its files by name.

    MAME needs every file of the set, but only warns about wrong checksums and lengths. Files
    given by name get a blank QSound image; an archive or a folder is run exactly as it is.
    """
    if isinstance(roms, Path):
        place = "roms" if roms.is_dir() else f"roms/{set_name}{roms.suffix}"
        return Machine(set_name, {place: roms})
    files = {QSOUND_NAME: bytes(QSOUND_SIZE), **roms}
    return Machine(set_name, {f"roms/{set_name}/{name}": data for name, data in files.items()})


def genesis(cartridge: bytes) -> Machine:
    """A Mega Drive with a plain big-endian cartridge image."""
    return Machine("genesis", {"cartridge.md": cartridge}, ("-cart", "cartridge.md"))


def start_headless(program: str, arguments: Sequence[str], folder: Path, last_frame: int) -> None:
    """Run MAME on what is staged in `folder`, where it leaves what the probes saw."""
    patience = 1200 + last_frame  # a trace can take most of a second for a frame
    run_program(program, arguments, folder=folder, environment=_NO_DEVICES, timeout=patience)
    if not (folder / "done").exists():
        raise ProgramFailed(
            f"MAME stopped {arguments[0]} before frame {last_frame}",
            remedy="Check that the set boots in MAME by itself.",
        )


def run(
    machine: Machine,
    probes: Iterable[Probe[object]],
    *,
    frames: int = 0,
    start: Callable[[str, Sequence[str], Path, int], None] = start_headless,
) -> Recording:
    """Run until the last frame that a probe names, and for at least `frames` frames.

    Frame 0 is the moment before the first instruction; frame n is the end of the nth picture.
    Probes that act at the same frame do so in the order given.
    """
    outputs = {probe: f"probe{n}.out" for n, probe in enumerate(probes)}
    last_frame = max([frames, *(probe.last_frame for probe in outputs)])
    overtime = max((probe.overtime for probe in outputs), default=0)
    backstop = (last_frame + overtime) // _SLOWEST_REFRESH + 2
    arguments = [machine.system, *_HEADLESS, *machine.arguments]
    arguments += ["-seconds_to_run", str(backstop), "-autoboot_script", "script.lua"]
    if any(probe.debugger for probe in outputs):
        arguments += ["-debug", "-debugger", "none"]
    with tempfile.TemporaryDirectory(prefix="portkernel-mame-") as scratch:
        folder = Path(scratch)
        stage(folder, {**machine.files, "script.lua": _script(outputs, last_frame).encode()})
        start(machine.program, arguments, folder, last_frame)
        seen = {probe: probe.read(folder / name) for probe, name in outputs.items()}
        return Recording(seen, tuple(arguments))


def _script(outputs: Mapping[Probe[object], str], last_frame: int) -> str:
    runtime = resources.files("port.rig").joinpath("runtime.lua").read_text(encoding="utf-8")
    blocks = [f'do local output = "{name}"\n{probe.lua}\nend' for probe, name in outputs.items()]
    return "\n".join([runtime, f"start({last_frame}, function()", *blocks, "end)"])


def stage(folder: Path, files: Mapping[str, bytes | Path]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content.resolve())
        else:
            path.write_bytes(content)
