"""Files to regions and back. Programs are in 68000 byte order, graphics unshuffled."""

import functools
import io
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from port.boards.cps2.graphics import SHUFFLE_BLOCK, Bytes, shuffle, unshuffle
from port.core.errors import ArgumentError, RomError
from port.rom.image import Graphics
from port.rom.lanes import extract, place
from port.rom.layout import Layout, Part, Region
from port.rom.romset import RomSet


class SetGraphics(Graphics):
    """Joined from a set's files. A slice reads only the files of the shuffle blocks under it."""

    def __init__(self, files: RomSet) -> None:
        self._files, self._layout = files, files.layout
        self._names = files.layout.names("graphics")
        self._whole: bytes | None = None
        self._blocks: dict[int, bytes] = {}

    def __call__(self) -> bytes:
        if self._whole is None:
            self._check()
            self._whole = _joined(self._layout, "graphics", self._files.stream(self._names))
            self._files.release(self._names)
            self._blocks.clear()
        return self._whole

    def __getitem__(self, span: slice) -> bytes:
        start, end, _ = span.indices(self.size)
        found = []
        for base in range(start - start % SHUFFLE_BLOCK, end, SHUFFLE_BLOCK):
            if (block := self._blocks.get(base)) is None:
                block = self._blocks[base] = self._block(base)
            found.append(block[max(start - base, 0) : end - base])
        return b"".join(found)

    @functools.cached_property
    def size(self) -> int:
        self._check()
        return region_size(self._layout, "graphics")

    def pieces(self) -> Iterator[bytes]:
        bases = range(0, self.size, SHUFFLE_BLOCK)
        return self._streamed(bases) if self._whole is None else map(self._block, bases)

    def _streamed(self, bases: range) -> Iterator[bytes]:
        """In one pass, which a solid archive needs. A file is dropped after its last block."""
        ends = {part.name: part.end for part in self._layout.parts("graphics")}
        stream = zip(self._names, self._files.stream(self._names), strict=True)
        files: dict[str, bytes] = {}
        for base in bases:
            while any(part.name not in files for part in parts_under(self._layout, base)):
                files.update([next(stream)])
            yield graphics_block(self._layout, files, base).tobytes()
            files = {name: files[name] for name in files if ends[name] > base + SHUFFLE_BLOCK}
        next(stream, None)  # at its end, an archive checks that it has not changed

    def key(self) -> str | None:
        return self._files.key(self._names)

    def _block(self, base: int) -> bytes:
        if self._whole is not None:
            return self._whole[base : base + SHUFFLE_BLOCK]
        files = self._files.hold([part.name for part in parts_under(self._layout, base)])
        return graphics_block(self._layout, files, base).tobytes()

    def _check(self) -> None:
        if not self._names:
            raise RomError(
                f"{self._files.finder.container.given} has no graphics files",
                "Add them, or declare its layout in the workspace.",
            )
        self._files.members(self._names)


def parts_under(layout: Layout, base: int) -> list[Part]:
    """The graphics files that reach into the shuffle block at `base`."""
    return [p for p in layout.parts("graphics") if p.start < base + SHUFFLE_BLOCK and base < p.end]


def graphics_block(layout: Layout, files: Mapping[str, bytes], base: int) -> Bytes:
    """The tiles of the shuffle block at `base`."""
    cells = np.zeros(SHUFFLE_BLOCK, np.uint8)
    for part in parts_under(layout, base):
        place(cells, part, files[part.name], base)
    unshuffle(cells)
    return cells


def region_size(layout: Layout, region: Region) -> int:
    size = layout.size(region)
    return size + -size % SHUFFLE_BLOCK if region == "graphics" else size


def join_region(layout: Layout, region: Region, files: Mapping[str, bytes]) -> bytes:
    """One region, from the files that `layout` names for it."""
    return _joined(layout, region, (files[part.name] for part in layout.parts(region)))


def _joined(layout: Layout, region: Region, files: Iterable[bytes]) -> bytes:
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
