"""Hardware sprites: the entries of object RAM, and the tiles that each one covers."""

import functools
import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from port.core.ranges import Range

SHEET_WIDTH = 16  # tiles are numbered across a sheet this wide
OBJECT_RAM = Range(0x700000, 0x710000)
BANK_TILES = 0x10000
STOCK_TILES = 0x40000
SCROLL_TILES = Range(0x10000, 0x20000)  # all that the three scroll layers can reach
LIST_SIZE = 0x2000  # bytes: one bank of object RAM
END_ATTRIBUTES = 0xFF00  # this or more ends the list on every board

_ENTRY = struct.Struct(">4H")
ENTRY_SIZE = _ENTRY.size


class Entry(NamedTuple):
    """The four words of one sprite."""

    x: int
    y: int
    code: int
    attributes: int

    @property
    def empty(self) -> bool:
        """Cleared RAM, which no emulator draws."""
        return self.x == 0 and self.attributes == 0

    @property
    def priority(self) -> int:
        return self.x >> 13

    def pack(self) -> bytes:
        return _ENTRY.pack(*self)


def iter_entries(object_ram: bytes) -> Iterator[Entry]:
    """Every entry of a dump in 68000 byte order, even those after the end of the list."""
    return map(Entry._make, _ENTRY.iter_unpack(object_ram))


@attrs.frozen
class Block:
    """A rectangle of the sheet, from its top left tile."""

    tile: int
    attributes: int = 0

    @property
    def width(self) -> int:
        return (self.attributes >> 8 & 15) + 1

    @property
    def height(self) -> int:
        return (self.attributes >> 12 & 15) + 1

    @property
    def flip_x(self) -> bool:
        return bool(self.attributes & 0x20)

    @property
    def flip_y(self) -> bool:
        return bool(self.attributes & 0x40)

    @property
    def ends_list(self) -> bool:
        return self.attributes >= END_ATTRIBUTES

    @property
    def crosses_column(self) -> bool:
        """Runs past column 15, where implementations disagree."""
        return self.tile % SHEET_WIDTH + self.width > SHEET_WIDTH

    @property
    def crosses_bank(self) -> bool:
        """MAME goes on into the next bank; the FPGA core stays in this one."""
        return self.tile // BANK_TILES != self.last // BANK_TILES

    @property
    def last(self) -> int:
        """The highest number that either rule reaches."""
        return self.tile + self.width - 1 + SHEET_WIDTH * (self.height - 1)

    def wrapped(self, column: int, row: int) -> int:
        return (self.tile & ~15) + (self.tile + column & 15) + SHEET_WIDTH * row

    def carried(self, column: int, row: int) -> int:
        return self.tile + column + SHEET_WIDTH * row

    def tiles(self) -> set[int]:
        """What any implementation may draw. The game flips sprites, so both rules count."""
        column = self.tile % SHEET_WIDTH
        return {self.tile - column + tile for tile in _tiles(column, self.attributes & 0xFF00)}

    def in_mame(self, region_tiles: int) -> tuple[int, ...]:
        """The tile that MAME draws in each cell of the screen, left to right and top to bottom."""
        rule = self.carried if self.flip_x or self.flip_y else self.wrapped
        columns = range(self.width)[:: -1 if self.flip_x else 1]
        rows = range(self.height)[:: -1 if self.flip_y else 1]
        return tuple(rule(column, row) % region_tiles for row in rows for column in columns)


@functools.cache
def _tiles(column: int, shape: int) -> set[int]:
    """Of a block that starts in the sheet's first row."""
    block = Block(column, shape)
    cells = list(itertools.product(range(block.width), range(block.height)))
    return {rule(*cell) for rule in (block.carried, block.wrapped) for cell in cells}
