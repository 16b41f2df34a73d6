"""Long runs of MAME, kept by the hash of all that goes into them.

MAME is deterministic, so a set that the kernel builds byte for byte as before plays as before.
One changed byte of the set, the script or the arguments, or another MAME, starts a real run.
"""

import hashlib
import io
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from port.rig import mame
from port.rig.probes import Probe
from port.rig.programs import find_program
from port_controls.inputs.cache import cached


def run(
    machine: mame.Machine, probes: Iterable[Probe[object]], *, frames: int = 0
) -> mame.Recording:
    """As `mame.run`."""
    return mame.run(machine, probes, frames=frames, start=_start_once)


def _start_once(program: str, arguments: Sequence[str], folder: Path, last_frame: int) -> None:
    staged = set(folder.iterdir())

    def play(_: Path) -> bytes:
        mame.start_headless(program, arguments, folder, last_frame)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in filter(Path.is_file, set(folder.iterdir()) - staged):
                archive.write(path, path.name)
        return packed.getvalue()

    name = f"plays/{_key(program, arguments, folder)}.zip"
    with zipfile.ZipFile(cached(name, play)) as archive:
        archive.extractall(folder)


def _key(program: str, arguments: Sequence[str], folder: Path) -> str:
    binary = find_program(program).resolve()
    stat = binary.stat()  # hashing its 350 MB would cost what a short run does
    said = [str(binary), stat.st_size, stat.st_mtime_ns, *arguments, *_listing(folder)]
    return hashlib.sha256(repr(said).encode()).hexdigest()


def _listing(folder: Path) -> list[object]:
    """Through links too, as MAME reads it."""
    return [
        (path.name, _listing(path) if path.is_dir() else hashlib.sha256(path.read_bytes()).digest())
        for path in sorted(folder.iterdir())
    ]
