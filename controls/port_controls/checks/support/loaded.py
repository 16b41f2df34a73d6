"""Inputs of controls, loaded from disk as a user's would be."""

import functools
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from port.analysis.rom import Rom
from port.boards.cps2.catalogue import known_set
from port.boards.cps2.key import Key, encode_key
from port.boards.cps2.regions import split_regions
from port.boards.load import load_image
from port.build.sets import write_folder
from port.games.choose import choose_game
from port.games.hints import Hints
from port.games.manager import load_plugins
from port.rom.image import Image
from port_controls import samples
from port_controls.inputs.cache import run_cache
from port_controls.samples import Sample


def set_files(set_name: str, program: bytes, graphics: bytes, key: Key) -> dict[str, bytes]:
    """A silent set in the file layout of `set_name`."""
    layout = known_set(set_name).layout
    made = split_regions(layout, {"program": program, "graphics": graphics})
    made |= {part.name: encode_key(key) for part in layout.parts("key")}
    return {part.name: made.get(part.name) or bytes(part.size) for part in layout.files}


def load_set(set_name: str, files: Mapping[str, bytes]) -> Image:
    with tempfile.TemporaryDirectory(prefix="portkernel-set-") as scratch:
        write_folder(Path(scratch, set_name), files)
        image = load_image(Path(scratch, set_name))
        if image.graphics:
            image.graphics()  # while the files are still there
        return image


def load_file(data: bytes, board: str, base: int | None = None) -> Image:
    with tempfile.TemporaryDirectory(prefix="portkernel-image-") as scratch:
        Path(scratch, "image.bin").write_bytes(data)
        return load_image(Path(scratch, "image.bin"), board=board, base=base)


@functools.cache
def sample_rom(sample: Sample) -> Rom:
    """With what its plugin declares."""
    image = load_set(sample.set_name, samples.files(sample))
    return Rom(image, choose_game(load_plugins(), image).game, cache=run_cache())


def raw_rom(data: bytes, base: int, entries: Iterable[int] = ()) -> Rom:
    return Rom(load_file(data, "raw", base), hints=Hints(entries=tuple(entries)), cache=run_cache())
