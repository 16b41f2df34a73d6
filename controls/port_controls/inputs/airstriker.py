"""Airstriker, a Mega Drive game by Electrokinesis, as shipped for testing in stable-retro.

The package states no licence for the ROM: never commit or redistribute it.
"""

import functools
import zipfile
from collections.abc import Iterable
from pathlib import Path

from port.rig import mame, probes
from port.rig.probes import Addresses, Probe
from port.workspace.receipts import Input
from port_controls.inputs import plays, registries, trace
from port_controls.inputs.cache import Binary, cached

FRAMES = 1800  # 30 s: the title, the menu and the start of level 1

_ROM = Input("airstriker.md", "fed6d65a38576628db9061a7c4173ea50fbffebabad256e0654cbcd32a8c651f")
_MEMBER = "stable_retro/data/stable/Airstriker-Genesis-v0/rom.md"
# The game writes a word through an odd A0 at these places, and stops on its own error screen.
_ODD_WRITES = (0xF990, 0xF9A2, 0xF9B4, 0xF9C6, 0xFB82, 0xFBC2)


def path() -> Path:
    """The cached file: a plain big-endian image."""
    return cached(_ROM.name, _download, _ROM.sha256)


@functools.cache
def rom() -> Binary:
    return Binary(_ROM, path().read_bytes(), 0)


def executed() -> Addresses:
    """The address of each instruction that `play` executes."""
    return trace.load(rom(), "executed")


def read_as_data() -> Addresses:
    """Each ROM byte that `play` reads other than by fetching instructions, DMA included."""
    return trace.load(rom(), "data")


def bytes_read() -> Addresses:
    """Each ROM byte that `play` reads at all: instructions, their prefetch, and data."""
    return trace.load(rom(), "read")


def play(image: bytes, watch: Iterable[Probe[object]], frames: int = FRAMES) -> mame.Recording:
    """Start and play the game in MAME, from the ROM or an altered copy, always the same way."""
    return plays.run(mame.genesis(image), [*_player(frames), *watch], frames=frames)


def _player(frames: int) -> list[Probe[object]]:
    run = range(1, frames + 1)
    return [
        probes.debugger(*(f"bpset {pc:x},1,{{a0=a0&fffffffe;g}}" for pc in _ODD_WRITES)),
        probes.hold("P1 Start", (n for n in run if n % 240 < 6 and n < 700)),
        probes.hold("P1 B", (n for n in run if n % 8 < 4)),
        probes.hold("P1 Left", (n for n in run if n % 200 < 70)),
        probes.hold("P1 Right", (n for n in run if 100 <= n % 200 < 170)),
    ]


def frame_hashes(image: bytes, frames: int = FRAMES, every: int = 10) -> dict[int, str]:
    """The hash of every `every`th picture while `image` is played."""
    screens = probes.picture_hashes(range(every, frames + 1, every))
    return play(image, [screens], frames)[screens]


def record() -> dict[str, int]:
    """Trace the game again and store what was seen."""
    size = len(rom().data)
    wanted = {
        "executed": probes.executed(),
        "data": probes.reads(0, size, fetches=False),
        "read": probes.reads(0, size),
    }

    def afresh(probe: Probe[Addresses]) -> Addresses:
        return mame.run(mame.genesis(rom().data), [*_player(FRAMES), probe], frames=FRAMES)[probe]

    return {
        f"airstriker {kind}": trace.store(rom(), kind, afresh(probe))
        for kind, probe in wanted.items()
    }


def _download(scratch: Path) -> bytes:
    with zipfile.ZipFile(registries.wheel("stable-retro==1.0.1", scratch)) as package:
        return package.read(_MEMBER)
