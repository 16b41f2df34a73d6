"""Load a written set as a user would, and hold it against the edits.

Nothing here uses the code that made the set: that encrypts and shuffles, and this only reads.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.graphics import SHUFFLE_BLOCK, TILE_SIZE
from port.boards.cps2.regions import graphics_block, parts_under, region_size
from port.boards.load import load_image
from port.build.built_set import Made
from port.core.address import hex_address
from port.core.errors import PortError, RomError
from port.core.ranges import Range
from port.core.words import some
from port.plan.model import TileEdit
from port.rom.image import Image, Program, View
from port.rom.layout import Layout

_VIEWS: tuple[View, ...] = ("opcode", "data")


def verify(path: Path, host: Image, made: Made) -> Image:
    """The image as it was read back, or an error that says what differs."""
    try:
        image = _reload(path, host, made)
        if image.files and host.files:
            image.files.share(host.files)
        files = image.files() if image.files else {path.name: image.program.data}
    except PortError as error:
        raise _failed(path, [f"it does not load ({error.cause})"]) from None
    faults = [*_file_faults(made, image.layout, files)]
    faults += _program_faults(host.program, image.program, made)
    if made.tile_edits and host.layout and image.layout:
        faults += _tile_faults(host.layout, made.before, image.layout, files, made.tile_edits)
    # The receipt lists the files as they were made.
    faults += (f"{name} differs" for name, data in files.items() if data != made.files.get(name))
    if faults:
        raise _failed(path, faults)
    return image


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


def _file_faults(made: Made, layout: Layout | None, files: Mapping[str, bytes]) -> Iterator[str]:
    if odd := sorted(files.keys() ^ made.files.keys() | made.before.keys() - files.keys()):
        yield f"it lacks or adds {some(odd)}"
    if layout is None:
        return
    regions = ("program", "graphics") if made.tile_edits else ("program",)
    edited = {part.name for part in layout.files if part.region in regions}
    for name in sorted(files.keys() - edited):
        if files[name] != made.before.get(name):
            yield f"{name} has changed"


def _program_faults(old: Program, new: Program, made: Made) -> Iterator[str]:
    if new.range != old.range:
        yield f"the program spans {new.range}, and not {old.range}"
        return
    for edit in made.edits:
        if new.read(edit.address, len(edit.data), edit.view) != edit.data:
            yield f"the {edit.view} view lacks {edit.purpose} at {hex_address(edit.address)}"
    for view in _VIEWS:
        differs = _bytes(old.view(view)) != _bytes(new.view(view))
        for span in made.repaired:
            differs[span.start - old.base : span.end - old.base] = False
        for edit in made.edits:
            start, end = edit.address - old.base, edit.range.end - old.base
            if edit.view != view and old.limit is not None and edit.address < old.limit + 2:
                start, end = start & ~1, (end + 1) & ~1  # the other view loses the whole word
            differs[start:end] = False
        if differs.any():
            yield f"the {view} view has changed at {hex_address(old.base + int(differs.argmax()))}"


def _tile_faults(
    old: Layout,
    before: Mapping[str, bytes],
    new: Layout,
    files: Mapping[str, bytes],
    edits: Sequence[TileEdit],
) -> Iterator[str]:
    """Each shuffle block must be the host's with the edits in it."""
    size, kept = region_size(new, "graphics"), region_size(old, "graphics")
    if size < kept:
        yield "the graphics have shrunk"
    if new.files != old.files:  # they start where the host's files end, and are blank
        kept = max((part.end for part in old.parts("graphics")), default=0)
    same = {part for part in old.parts("graphics") if files.get(part.name) == before[part.name]}
    spans = [Range(e.tile * TILE_SIZE, e.tile * TILE_SIZE + len(e.data)) for e in edits]
    under = defaultdict(list)
    for edit, span in zip(edits, spans, strict=True):
        for base in range(span.start - span.start % SHUFFLE_BLOCK, span.end, SHUFFLE_BLOCK):
            under[base].append((edit, span))
    for base in sorted({*range(0, size, SHUFFLE_BLOCK), *under}):
        parts, end = parts_under(new, base), base + SHUFFLE_BLOCK
        is_hosts = end <= kept and parts == parts_under(old, base) and same.issuperset(parts)
        if is_hosts and base not in under:
            continue
        found, wanted = graphics_block(new, files, base), graphics_block(old, before, base)
        wanted[max(kept - base, 0) :] = 0xFF
        for edit, span in under[base]:
            data = edit.data[max(base - span.start, 0) : end - span.start]
            cells = slice(max(span.start - base, 0), span.end - base)
            wanted[cells] = found[cells]
            if found[cells].tobytes() != data or span.end > size:
                yield f"the graphics lack {edit.purpose} at tile {edit.tile:#07x}"
        if (differs := found != wanted).any():
            yield f"tile {(base + int(differs.argmax())) // TILE_SIZE:#07x} has changed"


def _bytes(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)
