"""Draw sprites, tiles and palettes in true colours, as indexed images.

A canvas holds, for each pixel, its palette's number times 16 plus its pen.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from port.boards.cps2.graphics import (
    FALSE_COLOURS,
    TILE_SIZE,
    TRANSPARENT_PEN,
    colour,
    decode_tiles,
)
from port.boards.cps2.profiles import STOCK, Profile
from port.boards.cps2.sprites import SHEET_WIDTH, STOCK_TILES, Block, Entry
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.graphics.frames import Palette, Placed
from port.graphics.hazards import stock_draws
from port.rom.image import Graphics
from port.views.pictures import SIDE, Colour

Canvas = NDArray[np.uint16]
# The tile in each cell of a block, as it lies on the screen. None of them: it is not drawn.
Rule = Callable[[Block], Sequence[int]]

PIXEL_LIMIT = 1 << 26
SCREEN = (384, 224)
_RASTER = (64, 16)  # where the screen starts, with the usual offset registers
_PALETTE_BITS = 0x1F
_PAPER, _INK = (40, 42, 50), (235, 235, 235)
_TITLE = (160, 20)  # pixels, before it is enlarged


@attrs.frozen
class Grid:
    """Frames in equal cells, in the terms of a `[sheets]` entry."""

    cell: tuple[int, int]
    origin: tuple[int, int]
    columns: int
    rows: int


def as_meant(block: Block) -> Sequence[int]:
    """Columns wrap within the row, flipped or not, as FBNeo and the FPGA core have it."""
    columns = range(block.width)[:: -1 if block.flip_x else 1]
    rows = range(block.height)[:: -1 if block.flip_y else 1]
    return [block.wrapped(column, row) for row in rows for column in columns]


def on_stock(frame: Iterable[Placed], written_for: Profile) -> list[Placed]:
    """The sprites that stock MAME gets as far as, with the numbers that it reads."""
    shown = []
    for x, y, block in frame:
        if STOCK.ends_list(entry := written_for.entry(block)):
            break
        shown.append(Placed(x, y, STOCK.block(entry)))
    return shown


def stock_rule(graphics: bytes) -> Rule:
    region = min(len(graphics) // TILE_SIZE, STOCK_TILES)
    return lambda block: stock_draws(STOCK.entry(block), region)


def on_screen(entries: Iterable[Entry], board: Profile) -> list[Placed]:
    """A list of object RAM as `board` reads it. Like MAME, it leaves out priority 0."""
    shown = []
    for entry in entries:
        if board.ends_list(entry):
            break
        if entry.priority:
            x, y = (entry.x & 0x3FF) - _RASTER[0], (entry.y & 0x3FF) - _RASTER[1]
            shown.append(Placed(x, y, board.block(entry)))
    return shown


def check_size(width: int, height: int) -> None:
    if width * height > PIXEL_LIMIT:
        cause = f"a picture of {width:,} x {height:,} is more than {PIXEL_LIMIT:,} pixels"
        raise ArgumentError(cause, "Ask for less, or check the sprite format.")


def blank(width: int, height: int) -> Canvas:
    check_size(width, height)
    return np.full((height, width), TRANSPARENT_PEN, np.uint16)


def slot_of(block: Block) -> int:
    """The number of its palette."""
    return block.attributes & _PALETTE_BITS


def paint(
    canvas: Canvas,
    graphics: bytes | Graphics,
    sprites: Iterable[Placed],
    rule: Rule = as_meant,
    *,
    wraps: bool = False,
) -> None:
    """A tile that the graphics lack is left out. A screen `wraps` at 1,024 pixels."""
    for x, y, block in sprites:
        slot = np.uint16(slot_of(block) << 4)
        for cell, tile in enumerate(rule(block)):
            if data := graphics[tile * TILE_SIZE : (tile + 1) * TILE_SIZE]:
                pens = decode_tiles(data)[0, :: 1 - 2 * block.flip_y, :: 1 - 2 * block.flip_x]
                row, column = divmod(cell, block.width)
                left, top = x + column * SIDE, y + row * SIDE
                if wraps:
                    left, top = ((at + SIDE) % 0x400 - SIDE for at in (left, top))
                _lay(canvas, pens | slot, left, top)


def _lay(canvas: Canvas, tile: Canvas, x: int, y: int) -> None:
    under = canvas[max(y, 0) : max(y + SIDE, 0), max(x, 0) : max(x + SIDE, 0)]
    part = tile[max(-y, 0) :, max(-x, 0) :][: under.shape[0], : under.shape[1]]
    np.copyto(under, part, where=part & 15 != TRANSPARENT_PEN)


def tile_rows(graphics: bytes, tiles: Range, rule: Callable[[int], int | None] = int) -> Canvas:
    """Whole rows of the sheet, from the one that holds the first tile. `rule` swaps tiles."""
    first = tiles.start - tiles.start % SHEET_WIDTH
    rows = -((first - tiles.end) // SHEET_WIDTH)
    canvas = blank(SHEET_WIDTH * SIDE, rows * SIDE)
    shown = map(rule, range(first, first + rows * SHEET_WIDTH))
    parts = (b"" if t is None else graphics[t * TILE_SIZE : (t + 1) * TILE_SIZE] for t in shown)
    pens = decode_tiles(b"".join(part.ljust(TILE_SIZE, b"\xff") for part in parts))
    canvas[:] = pens.reshape(rows, SHEET_WIDTH, SIDE, SIDE).swapaxes(1, 2).reshape(canvas.shape)
    return canvas


def grid_for(frames: Sequence[Sequence[Placed]]) -> Grid:
    """About square, with cells of whole tiles."""
    sprites = [sprite for frame in frames for sprite in frame]
    left, top = min(s.x for s in sprites), min(s.y for s in sprites)
    right = max(s.x + s.block.width * SIDE for s in sprites)
    bottom = max(s.y + s.block.height * SIDE for s in sprites)
    width, height = (size + -size % SIDE for size in (right - left, bottom - top))
    columns = min(max(round((len(frames) * height / width) ** 0.5), 1), len(frames))
    return Grid((width, height), (-left, -top), columns, -(-len(frames) // columns))


def frame_sheet(
    graphics: bytes | Graphics,
    frames: Sequence[Sequence[Placed]],
    grid: Grid,
    rule: Rule = as_meant,
) -> Canvas:
    (width, height), (origin_x, origin_y) = grid.cell, grid.origin
    canvas = blank(width * grid.columns, height * grid.rows)
    for number, frame in enumerate(frames):
        row, column = divmod(number, grid.columns)
        left, top = column * width + origin_x, row * height + origin_y
        paint(canvas, graphics, (Placed(left + x, top + y, block) for x, y, block in frame), rule)
    return canvas


def slots_in(canvas: Canvas) -> list[int]:
    """The palettes that it uses."""
    seen = np.zeros((32, 16), np.bool_)
    seen.ravel()[canvas] = True
    return np.flatnonzero(seen[:, :TRANSPARENT_PEN].any(axis=1)).tolist() or [0]


def coloured(canvas: Canvas, palettes: Mapping[int, Palette]) -> Image.Image:
    """Indexed, with a row of 16 for each palette in use, unless those are more than 16.

    Index 15 is transparent. A palette that is not given is shown in false colours.
    """
    slots = slots_in(canvas)
    colours = [each for slot in slots for each in _colours(palettes.get(slot))]
    table = np.full(32 * 16, TRANSPARENT_PEN, np.uint16)
    for row, slot in enumerate(slots):
        table[slot * 16 : slot * 16 + 15] = np.arange(15) + row * 16
    indices = table[canvas]
    if len(slots) > 16:
        rgba = [(*each, 255 * (n != TRANSPARENT_PEN)) for n, each in enumerate(colours)]
        return Image.fromarray(np.array(rgba, np.uint8)[indices])
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([part for each in colours for part in each])
    image.info["transparency"] = TRANSPARENT_PEN
    return image


def _colours(palette: Palette | None) -> Sequence[Colour]:
    return FALSE_COLOURS if palette is None else [colour(word) for word in palette]


def swatches(palettes: Sequence[Palette]) -> Image.Image:
    """A row of squares for each palette. The last of a row is the pen that is never drawn."""
    rgb = np.array([_colours(palette) for palette in palettes], np.uint8)
    return Image.fromarray(rgb.repeat(SIDE, axis=0).repeat(SIDE, axis=1))


def side_by_side(pictures: Mapping[str, Image.Image]) -> Image.Image:
    """Each under its title, which grows with the picture so that it stays legible."""
    margin, inner = 8, max(_TITLE[0], *(picture.width for picture in pictures.values()))
    scale, width = max(inner // 500, 1), inner + margin
    line, height = _TITLE[1] * scale, max(picture.height for picture in pictures.values())
    page = Image.new("RGB", (margin + width * len(pictures), line + height + margin), _PAPER)
    for number, (title, picture) in enumerate(pictures.items()):
        left, heading = margin + number * width, Image.new("RGB", _TITLE, _PAPER)
        ImageDraw.Draw(heading).text((0, 4), title, _INK)
        page.paste(heading.resize((_TITLE[0] * scale, line), Image.Resampling.NEAREST), (left, 0))
        rgba = picture.convert("RGBA")
        page.paste(rgba, (left, line), rgba)
        if number:
            page.paste(_INK, (left - 5, 0, left - 3, page.height))
    return page
