"""The AROS Amiga system ROM of 2015 (AROS Public License 1.1), from Debian's fs-uae."""

import functools
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from port.rig import mame, probes
from port.rig.probes import Addresses
from port.workspace.receipts import Input
from port_controls.inputs import registries, trace
from port_controls.inputs.cache import Binary, cached

ENTRY = 0xF800F8

_MAIN = Input(
    "aros-amiga-m68k-rom.bin", "d44fdc6b225d4723822547b8278419baad2d63972066c70a12ff3799feabe8ee"
)
_EXTENSION = Input(
    "aros-amiga-m68k-ext.bin", "4d24fc416521fda568f558ee173cb46922efd694fb15fe63bf8317f14b4ddbf6"
)
# AROS tests for a later CPU by running an F-line word and a `movec`, and catching the trap.
_NOT_68000 = (0xF80302, 0xF8032A)
_FRAMES = 500  # 10 s, all of it start-up code


def main() -> Binary:
    """The image at 0xf80000, entered at `ENTRY`."""
    return _image(_MAIN, 0xF80000)


def extension() -> Binary:
    """The image at 0xe00000, which the main one finds by scanning for its modules."""
    return _image(_EXTENSION, 0xE00000)


def executed(image: Binary) -> Addresses:
    """The address of each 68000 instruction of `image` that runs while an Amiga 500 starts."""
    return np.setdiff1d(trace.load(image, "executed"), _NOT_68000)


def record() -> dict[str, int]:
    """Trace the start-up again and store what was seen."""
    files = {"roms/a500/kick40063.u2": main().data, "extension.bin": extension().data}
    amiga = mame.Machine("a500", files, ("-bios", "kick31", "-kbd", ""))
    span = extension().span
    second_rom = probes.action(f"""
        local rom = assert(io.open("extension.bin", "rb")):read("a")
        taps[output] = space("program"):install_read_tap({span.start}, {span.end - 1}, output,
          function(address) return (string.unpack(">I2", rom, address - {span.start} + 1)) end)""")
    instructions = probes.executed()
    seen = mame.run(amiga, [second_rom, instructions], frames=_FRAMES)[instructions]
    return {
        f"{image.identity.name} executed": trace.store(image, "executed", seen)
        for image in (main(), extension())
    }


@functools.cache
def _image(pinned: Input, base: int) -> Binary:
    def extract(_: Path) -> bytes:
        return _download()[pinned.name]

    return Binary(pinned, cached(pinned.name, extract, pinned.sha256).read_bytes(), base)


@functools.cache
def _download() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory(prefix="portkernel-input-") as scratch:
        files = registries.debian_files("fs-uae", Path(scratch))
        with zipfile.ZipFile(files / "usr/share/fs-uae/fs-uae.dat") as bundle:
            return {
                rom.name: bundle.read(f"share/fs-uae/{rom.name}") for rom in (_MAIN, _EXTENSION)
            }
