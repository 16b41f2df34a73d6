"""Cutting a picture into frames of hardware sprites, and packing their tiles onto a sheet."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.boards.cps2.graphics import TRANSPARENT_PEN, Bytes, encode_tiles
from port.boards.cps2.sprites import ENTRY_SIZE, LIST_SIZE, SHEET_WIDTH, Block
from port.core.errors import FormatError
from port.core.ranges import Range, merged
from port.graphics.frames import Placed
from port.graphics.seating import Piece
from port.plan.config.sheets import SheetEntry

SIDE = 16  # pixels of a tile
MOST_SPRITES = LIST_SIZE // ENTRY_SIZE
_FLIPS = ((0, 1, 1), (0x20, 1, -1), (0x40, -1, 1), (0x60, -1, -1))  # attribute bits, y and x steps


@attrs.frozen
class Cut:
    """Tiles are numbered on a sheet of their own, from 0."""

    frames: tuple[tuple[Placed, ...], ...]
    tiles: dict[int, bytes] = attrs.field(repr=False)
    pieces: tuple[Piece, ...] = attrs.field(repr=False)  # no block runs from one into another
    saved: int  # tiles, by sharing


def tiles_of(pens: Bytes) -> Bytes:
    """[y, x] as [row, column, y, x]."""
    return pens.reshape(pens.shape[0] // SIDE, SIDE, -1, SIDE).swapaxes(1, 2)


def cut_sheet(pixels: Bytes, entry: SheetEntry) -> Cut:
    shelves, frames = _Shelves(entry.share_flips), []
    cells = list(_cells(pixels, entry))
    while cells and (cells[-1][2] & 15 == TRANSPARENT_PEN).all():
        cells.pop()
    if not cells:
        raise FormatError(f"{entry.file} is wholly transparent", "Check its transparent index.")
    origin_x, origin_y = entry.origin or (0, 0)
    for left, top, cell in cells:
        sprites = []
        # An empty frame draws a blank tile, since many engines cannot count to nothing.
        for x, y, part in list(_blocks(cell, entry)) or [(0, 0, cell[:SIDE, :SIDE])]:
            pens = part & np.uint8(15)
            palettes = np.unique(part[pens != TRANSPARENT_PEN] >> 4).tolist() or [0]
            if len(palettes) > 1:
                raise FormatError(
                    f"{entry.file} mixes palettes {palettes[0]} and {palettes[1]} in the sprite "
                    f"at ({left + x}, {top + y})",
                    "A sprite has one palette. Repaint it, or give a smaller block.",
                )
            tile, attributes = shelves.place(pens)
            block = Block(tile, attributes | palettes[0])
            sprites.append(Placed(x - origin_x, y - origin_y, block))
        if len(sprites) > MOST_SPRITES:
            raise FormatError(
                f"the frame at ({left}, {top}) of {entry.file} takes {len(sprites):,} sprites, "
                f"and the board draws {MOST_SPRITES:,}",
                "Give the size of one frame as cell, or a larger block.",
            )
        frames.append(tuple(sprites))
    return Cut(tuple(frames), shelves.tiles, shelves.pieces(), shelves.saved)


def _cells(pixels: Bytes, entry: SheetEntry) -> Iterator[tuple[int, int, Bytes]]:
    """In reading order, each filled out to whole tiles."""
    height, width = pixels.shape
    across, down = entry.cell or (width, height)
    if width % across or height % down:
        raise FormatError(
            f"{entry.file} is {width} x {height}, which cells of {across} x {down} do not fill",
            "Correct cell, or trim the picture.",
        )
    if (count := width // across * (height // down)) > 0x10000:
        raise FormatError(f"{entry.file} has {count:,} cells", "Give a larger cell.")
    margins = (0, -down % SIDE), (0, -across % SIDE)
    for top in range(0, height, down):
        for left in range(0, width, across):
            cell = pixels[top : top + down, left : left + across]
            yield left, top, np.pad(cell, margins, constant_values=TRANSPARENT_PEN)


def _blocks(cell: Bytes, entry: SheetEntry) -> Iterator[tuple[int, int, Bytes]]:
    """A grid of the largest block, each shrunk to the tiles that hold paint."""
    across, down = entry.block or (1, 1)
    painted = (tiles_of(cell) & 15 != TRANSPARENT_PEN).any(axis=(2, 3))
    grid = dict.fromkeys(map(tuple, (np.argwhere(painted) // (down, across)).tolist()))
    for row, column in sorted(grid):
        top, left = row * down, column * across
        rows, columns = np.nonzero(painted[top : top + down, left : left + across])
        y, x = (top + int(rows.min())) * SIDE, (left + int(columns.min())) * SIDE
        bottom, right = (top + rows.max() + 1) * SIDE, (left + columns.max() + 1) * SIDE
        yield x, y, cell[y:bottom, x:right]


class _Shelves:
    """First fit on shelves of one height each, so that no block crosses column 15."""

    def __init__(self, flips: bool) -> None:
        self.tiles: dict[int, bytes] = {}
        self.saved = 0
        self._flips = _FLIPS if flips else _FLIPS[:1]
        self._known: dict[tuple[int, bytes], int] = {}
        self._shelves: dict[int, list[Range]] = {}  # by their first tile
        self._open: dict[int, list[int]] = {}  # by height, the first empty tile of each
        self._end = 0

    def place(self, pens: Bytes) -> tuple[int, int]:
        """The block's first tile, and its attributes."""
        rows, columns = pens.shape[0] // SIDE, pens.shape[1] // SIDE
        shape = (rows - 1) << 12 | (columns - 1) << 8
        for bits, down, across in self._flips:
            if (tile := self._known.get((shape, pens[::down, ::across].tobytes()))) is not None:
                self.saved += rows * columns
                return tile, shape | bits
        tile = self._known[shape, pens.tobytes()] = self._room(rows, columns)
        for row, line in enumerate(tiles_of(pens)):
            start = tile + SHEET_WIDTH * row
            self._shelves[tile - tile % SHEET_WIDTH].append(Range(start, start + columns))
            self.tiles.update(
                zip(range(start, start + columns), map(encode_tiles, line), strict=True)
            )
        return tile, shape

    def pieces(self) -> tuple[Piece, ...]:
        return tuple(map(merged, self._shelves.values()))

    def _room(self, rows: int, columns: int) -> int:
        shelves = self._open.setdefault(rows, [])
        tile = next((t for t in shelves if t % SHEET_WIDTH + columns <= SHEET_WIDTH), None)
        if tile is None:
            tile, self._end = self._end, self._end + SHEET_WIDTH * rows
            self._shelves[tile] = []
        else:
            shelves.remove(tile)
        if (tile + columns) % SHEET_WIDTH:
            shelves.append(tile + columns)
        return tile
