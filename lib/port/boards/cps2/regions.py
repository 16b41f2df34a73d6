"""Files to regions and back. Programs are in 68000 byte order, graphics unshuffled."""

import io
from collections.abc import Iterable, Mapping

import numpy as np

from port.boards.cps2.graphics import SHUFFLE_BLOCK, shuffle, unshuffle
from port.core.errors import ArgumentError
from port.rom.lanes import extract, place
from port.rom.layout import Layout, Region


def region_size(layout: Layout, region: Region) -> int:
    size = layout.size(region)
    return size + -size % SHUFFLE_BLOCK if region == "graphics" else size


def join_region(layout: Layout, region: Region, files: Mapping[str, bytes]) -> bytes:
    """One region, from the files that `layout` names for it."""
    return join_in_order(layout, region, (files[part.name] for part in layout.parts(region)))


def join_in_order(layout: Layout, region: Region, files: Iterable[bytes]) -> bytes:
    """The same from files in the layout's order, which can be read while others are placed."""
    # BytesIO hands its memory over as bytes, which saves copying 32 MiB.
    buffer = io.BytesIO(bytes(region_size(layout, region)))
    _fill(buffer.getbuffer(), layout, region, files)
    return buffer.getvalue()


def split_regions(layout: Layout, regions: Mapping[Region, bytes]) -> dict[str, bytes]:
    """The files of these regions, by name: the inverse of loading. The program is the stored one.

    Bytes that no file can hold are refused, never dropped. A file that a later one hides
    completely gets the later one's bytes.
    """
    files: dict[str, bytes] = {}
    for region, data in regions.items():
        if len(data) != (size := region_size(layout, region)):
            raise ArgumentError(
                f"the {region} region has {len(data):#x} bytes, but this layout holds {size:#x}",
                "Pad it, or use a layout of that size.",
            )
        cells = np.frombuffer(data, np.uint8).copy()
        if region == "graphics":
            shuffle(cells)
        files |= {part.name: extract(cells, part) for part in layout.parts(region)}
        if (kept := join_region(layout, region, files)) != data:
            lost = np.frombuffer(kept, np.uint8) != np.frombuffer(data, np.uint8)
            raise ArgumentError(
                f"no file of this layout holds offset {lost.argmax():#x} of the {region} region",
                "Move those bytes, or add a file for them to the layout.",
            )
    return {part.name: files[part.name] for part in layout.files if part.name in files}


def _fill(memory: memoryview, layout: Layout, region: Region, files: Iterable[bytes]) -> None:
    cells = np.frombuffer(memory, np.uint8)
    if region == "program":
        cells[:] = layout.program_fill
    for part, data in zip(layout.parts(region), files, strict=True):
        if len(data) != part.size:
            raise ArgumentError(f"{part.name} has {len(data):,} bytes instead of {part.size:,}")
        place(cells, part, data)
    if region == "graphics":
        unshuffle(cells)
