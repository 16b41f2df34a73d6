"""A copy of blocks of a program, to be rewritten. It is read and written by their old addresses."""

import bisect
import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from port.core.address import BUS_MASK
from port.core.ranges import Range, merged, without
from port.rom.image import Program, View


class BlockCopy:
    """`blocks` are sorted and apart. Each byte is as the 68000 reads it."""

    def __init__(
        self, program: Program, blocks: Sequence[Range], decrypted: Iterable[Range]
    ) -> None:
        self.blocks = blocks
        self._starts = [block.start for block in blocks]
        self._offsets = [0, *itertools.accumulate(block.size for block in blocks)]
        self._bytes = bytearray().join(program.read(b.start, b.size, "data") for b in blocks)
        decrypted = merged(decrypted)
        spans: list[tuple[Range, View]] = [(span, "opcode") for span in decrypted]
        spans += ((span, "data") for span in without(blocks, decrypted))
        self._stretches = sorted(spans, key=_start)
        for span in decrypted:
            self.put(span.start, program.read(span.start, span.size, "opcode"))

    def copy(self) -> "BlockCopy":
        other = copy.copy(self)
        other._bytes = self._bytes.copy()
        return other

    def block_at(self, address: int) -> int | None:
        index = bisect.bisect(self._starts, address) - 1
        return index if index >= 0 and address < self.blocks[index].end else None

    def covers(self, address: int, size: int) -> bool:
        index = self.block_at(address)
        return index is not None and address + size <= self.blocks[index].end

    def get(self, address: int, size: int) -> bytes:
        return bytes(self._bytes[self._part(address, size)])

    def put(self, address: int, new: bytes) -> None:
        """What lies past the block's end is dropped: a cut value has been reported already."""
        part = self._part(address, len(new))
        self._bytes[part] = new[: part.stop - part.start]

    def shift_pointers(self, places: Sequence[int], shifts: Sequence[int]) -> None:
        """Add to the long at each of `places` the shift of the block that it leads into.

        The top byte is kept, since it may hold flags. A long that a block's end cuts is left.
        """
        starts, offsets = np.array(self._starts), np.array(self._offsets)
        at, cells = np.array(places, np.int64), np.frombuffer(self._bytes, np.uint8)
        block = starts.searchsorted(at, "right") - 1
        at += offsets[block] - starts[block]
        fields = at[at + 4 <= offsets[block + 1], None] + np.arange(1, 4)
        bits = np.array([16, 8, 0])
        targets = (cells[fields].astype(np.int64) << bits).sum(axis=1)
        targets += np.array(shifts)[starts.searchsorted(targets, "right") - 1]
        cells[fields] = (targets[:, None] & BUS_MASK) >> bits & 0xFF

    def view(self, address: int) -> View:
        return self._stretches[bisect.bisect(self._stretches, address, key=_start) - 1][1]

    def stretches(self, block: int) -> Iterator[tuple[Range, View]]:
        """The block's parts, each of which is stored for one view."""
        span = self.blocks[block]
        first = bisect.bisect_left(self._stretches, span.start, key=_start)
        return iter(
            self._stretches[first : bisect.bisect_left(self._stretches, span.end, key=_start)]
        )

    def _part(self, address: int, size: int) -> slice:
        index = bisect.bisect(self._starts, address) - 1
        end = self._offsets[index + 1]
        start = min(self._offsets[index] + address - self._starts[index], end)
        return slice(start, min(start + size, end))


def _start(stretch: tuple[Range, View]) -> int:
    return stretch[0].start
