"""A sample game as the files of a MAME set."""

import functools
import lzma
from pathlib import Path

import numpy as np

from port.boards.cps2.catalogue import QSOUND_NAME, QSOUND_SIZE, known_set
from port.boards.cps2.graphics import TILE_SIZE, encode_tiles
from port.boards.cps2.key import encode_key
from port.boards.cps2.regions import split_regions
from port_controls.samples.art import scenery
from port_controls.samples.art.canvas import Pens
from port_controls.samples.art.sheets import effects_sheet, fighter_sheet
from port_controls.samples.cast import HOST, Sample, Variant

TILE_COUNT = 0x40000
# MAME will not start without a file of this name. Zeros do, since the games are silent.
_QSOUND_STAND_IN = {QSOUND_NAME: QSOUND_SIZE}


def files(sample: Sample, variant: Variant | None = None) -> dict[str, bytes]:
    """Every file that MAME needs, by name. Only a variant needs the toolchain."""
    return files_with(sample, program(sample, variant))


def files_with(sample: Sample, stored_program: bytes) -> dict[str, bytes]:
    """The same around another program, such as a patched one."""
    layout = known_set(sample.set_name).layout
    made = split_regions(layout, {"program": stored_program}) | _graphics_files(sample)
    made |= {part.name: encode_key(sample.key) for part in layout.parts("key")}
    sizes = {part.name: part.size for part in layout.files} | _QSOUND_STAND_IN
    return {name: made.get(name) or bytes(size) for name, size in sizes.items()}


@functools.lru_cache(2)  # drawing them takes longer than most uses of a set
def _graphics_files(sample: Sample) -> dict[str, bytes]:
    return split_regions(known_set(sample.set_name).layout, {"graphics": graphics(sample)})


def program(sample: Sample, variant: Variant | None = None) -> bytes:
    """The program as stored, in 68000 byte order."""
    if variant is None:
        return lzma.decompress(shipped_path(sample).read_bytes())
    from port_controls.samples.link import assemble

    return assemble(sample, variant).program


def shipped_path(sample: Sample) -> Path:
    return Path(__file__).with_name("programs") / f"{sample.name}.bin.xz"


def graphics(sample: Sample) -> bytes:
    """The unshuffled graphics region."""
    region = np.tile(_encoded(scenery.filler()), (TILE_COUNT // 256, 1))
    for run in sample.free_tiles:
        region[run.start : run.end] = 0xFF
    for first, pens in scroll_art(sample).items():
        region[first : first + len(pens)] = _encoded(pens)
    for sheet in (effects_sheet(), *map(fighter_sheet, sample.fighters)):
        pens = np.concatenate([block.pens.reshape(-1, 16, 16) for block in sheet.blocks])
        region[sheet.tiles] = _encoded(pens)
    return region.tobytes()


def scroll_art(sample: Sample) -> dict[int, Pens]:
    """The runs of tiles that scroll layers use, by their first tile."""
    return {
        sample.font_tile + ord(" ") // 2: scenery.font(),
        sample.stage_tile: scenery.stage(harbour=sample.name == HOST.name),
    }


def _encoded(pens: Pens) -> Pens:
    return np.frombuffer(encode_tiles(pens), np.uint8).reshape(-1, TILE_SIZE)
