"""Load a written set as a user would, and hold it against the edits.

Nothing here uses the code that made the set: that encrypts and shuffles, and this only reads.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.regions import join_region
from port.boards.load import load_image
from port.build.built_set import Made
from port.core.address import hex_address
from port.core.errors import PortError, RomError
from port.core.words import some
from port.plan.model import Edit, TileEdit
from port.rom.image import Image, Program, View
from port.rom.layout import Layout

_VIEWS: tuple[View, ...] = ("opcode", "data")


def verify(
    path: Path, host: Image, made: Made, edits: Sequence[Edit], tile_edits: Sequence[TileEdit]
) -> tuple[Image, Mapping[str, bytes]]:
    """The image and its files as they were read back, or an error that says what differs."""
    try:
        image = _reload(path, host, made)
        files = image.files() if image.files else {path.name: image.program.data}
    except PortError as error:
        raise _failed(path, [f"it does not load ({error.cause})"]) from None
    faults = [*_file_faults(made, image.layout, files, tiles=bool(tile_edits))]
    faults += _program_faults(host.program, image.program, made, edits)
    if tile_edits and host.layout and image.layout:
        faults += _tile_faults(host.layout, host.dump("gfx"), image.layout, files, tile_edits)
    if faults:
        raise _failed(path, faults)
    return image, files


def _failed(path: Path, faults: list[str]) -> RomError:
    return RomError(
        f"{path.name} as written is not what was planned: {'; '.join(faults[:5])}",
        "Nothing was changed. Unless the disk is failing, this is a fault in portkernel.",
    )


def _reload(path: Path, host: Image, made: Made) -> Image:
    if made.layout is None:
        base = host.program.base if made.board == "raw" else None
        return load_image(path, board=made.board, base=base)
    declared = host.identity is None or host.identity().placed_by == "declaration"
    name = made.known.name if made.known else None
    return load_image(path, board=made.board, set=name, layout=made.layout if declared else None)


def _file_faults(
    made: Made, layout: Layout | None, files: Mapping[str, bytes], *, tiles: bool
) -> Iterator[str]:
    if odd := sorted(files.keys() ^ made.files.keys() | made.before.keys() - files.keys()):
        yield f"it lacks or adds {some(odd)}"
    if layout is None:
        return
    regions = ("program", "graphics") if tiles else ("program",)
    edited = {part.name for part in layout.files if part.region in regions}
    for name in sorted(files.keys() - edited):
        if files[name] != made.before.get(name):
            yield f"{name} has changed"


def _program_faults(old: Program, new: Program, made: Made, edits: Sequence[Edit]) -> Iterator[str]:
    if new.range != old.range:
        yield f"the program spans {new.range}, and not {old.range}"
        return
    for edit in edits:
        if new.read(edit.address, len(edit.data), edit.view) != edit.data:
            yield f"the {edit.view} view lacks {edit.purpose} at {hex_address(edit.address)}"
    for view in _VIEWS:
        differs = _bytes(old.view(view)) != _bytes(new.view(view))
        for span in made.repaired:
            differs[span.start - old.base : span.end - old.base] = False
        for edit in edits:
            start, end = edit.address - old.base, edit.range.end - old.base
            if edit.view != view and old.limit is not None and edit.address < old.limit + 2:
                start, end = start & ~1, (end + 1) & ~1  # the other view loses the whole word
            differs[start:end] = False
        if differs.any():
            yield f"the {view} view has changed at {hex_address(old.base + int(differs.argmax()))}"


def _tile_faults(
    old: Layout,
    before: bytes,
    new: Layout,
    files: Mapping[str, bytes],
    edits: Sequence[TileEdit],
) -> Iterator[str]:
    graphics = join_region(new, "graphics", files)
    for edit in edits:
        if not graphics.startswith(edit.data, edit.tile * TILE_SIZE):
            yield f"the graphics lack {edit.purpose} at tile {edit.tile:#07x}"
    found, earlier = _tiles(graphics), _tiles(before)
    kept = len(earlier)
    if new.files != old.files:  # they start where the host's files end
        kept = max((part.end for part in old.parts("graphics")), default=0) // TILE_SIZE
    if len(found) < len(earlier):
        yield "the graphics have shrunk"
        return
    differs = np.empty(len(found), np.bool_)
    differs[:kept] = (found[:kept] != earlier[:kept]).any(axis=1)
    differs[kept:] = (~found[kept:]).any(axis=1)  # new files are blank
    for edit in edits:
        differs[edit.tile : edit.tile + len(edit.data) // TILE_SIZE] = False
    if differs.any():
        yield f"tile {int(differs.argmax()):#07x} has changed"


def _bytes(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


def _tiles(graphics: bytes) -> NDArray[np.uint64]:
    return np.frombuffer(graphics, np.uint64).reshape(-1, TILE_SIZE // 8)
