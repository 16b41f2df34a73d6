"""Draw tiles and tile maps in false colours, and encode images as PNG."""

import io
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from PIL import Image

from port.boards.cps2.graphics import FALSE_COLOURS, TILE_SIZE, decode_tiles
from port.boards.cps2.sprites import SHEET_WIDTH, Block
from port.core.ranges import Range
from port.graphics.model import TileCheck, TileClass, TileRegion

Colour = tuple[int, int, int]

SIDE = 16  # pixels of a tile
MAP_WIDTH = 512  # tiles in a row of a map
CLASS_COLOURS: Mapping[TileClass, tuple[str, Colour]] = {
    "art": ("grey", (150, 150, 150)),
    "seatable": ("green", (40, 190, 110)),
    "referenced": ("blue", (50, 110, 230)),
    "reserved": ("red", (210, 60, 50)),
    "doubtful": ("yellow", (245, 215, 70)),
    "unknown": ("purple", (150, 70, 190)),
}
MAP_KEY = f"a pixel for each tile, {MAP_WIDTH:#x} to a row: " + ", ".join(
    f"{kind} {name}" for kind, (name, _) in CLASS_COLOURS.items()
)
_GAP = 2  # pixels between blocks
_SHEET = (2 * SHEET_WIDTH * SIDE + 3 * _GAP, 512)  # pixels
_ABSENT, _BACKGROUND = 16, 17  # after the pens
_AFTER_PENS = ((255, 0, 255), (40, 42, 50))


def png(image: Image.Image, zoom: int = 1) -> bytes:
    file = io.BytesIO()
    size = image.width * zoom, image.height * zoom
    image.resize(size, Image.Resampling.NEAREST).save(file, "PNG")
    return file.getvalue()


def blocks_of(ranges: Iterable[Range]) -> Iterable[Block]:
    """Ranges of tiles as they lie on the sheet: a block for each row's worth."""
    for tiles in ranges:
        start = tiles.start
        while start < tiles.end:
            width = min(SHEET_WIDTH - start % SHEET_WIDTH, tiles.end - start)
            rows = min((tiles.end - start) // SHEET_WIDTH, 15) if width == SHEET_WIDTH else 1
            yield block(start, width, rows)
            start += width * rows


def block(tile: int, width: int, height: int) -> Block:
    return Block(tile, (height - 1) << 12 | (width - 1) << 8)


def draw_block(graphics: bytes, sprite: Block) -> Image.Image:
    """Unflipped, by MAME's rule. A tile that the graphics lack is magenta."""
    pens = np.full((sprite.height, SIDE, sprite.width, SIDE), _ABSENT, np.uint8)
    for row, column in np.ndindex(sprite.height, sprite.width):
        at = sprite.wrapped(column, row) * TILE_SIZE
        if at + TILE_SIZE <= len(graphics):
            pens[row, :, column] = decode_tiles(graphics[at : at + TILE_SIZE])[0]
    image = Image.fromarray(pens.reshape(sprite.height * SIDE, -1))
    return _coloured(image, (*FALSE_COLOURS, *_AFTER_PENS))


def tile_sheet(graphics: bytes, blocks: Iterable[Block]) -> tuple[Image.Image, int]:
    """As many of the blocks as fit on a sheet, in reading order, and how many those are."""
    sheet = _coloured(Image.new("L", _SHEET, _BACKGROUND), (*FALSE_COLOURS, *_AFTER_PENS))
    x = y = right = bottom = _GAP
    shown = 0
    for each in blocks:
        if x + each.width * SIDE + _GAP > _SHEET[0]:
            x, y = _GAP, bottom
        if y + each.height * SIDE + _GAP > _SHEET[1]:
            break
        sheet.paste(draw_block(graphics, each), (x, y))
        x += each.width * SIDE + _GAP
        right, bottom = max(right, x), max(bottom, y + each.height * SIDE + _GAP)
        shown += 1
    return sheet.crop((0, 0, right, bottom)), shown


def checked_tiles(graphics: bytes, check: TileCheck) -> tuple[Image.Image, str, int | None]:
    """A sheet of its sprites, or else of its ranges; how many that shows; where the rest start."""
    sprites = dict.fromkeys(block(each.tile, each.width, each.height) for each in check.sprites)
    blocks = list(sprites or blocks_of(Range(each.start, each.end) for each in check.ranges))
    sheet, shown = tile_sheet(graphics, blocks)
    count = f"{shown:,} of {len(blocks):,} {'sprites' if sprites else 'blocks'}"
    return sheet, count, blocks[shown].tile if blocks[shown:] else None


def tile_map(regions: Sequence[TileRegion]) -> Image.Image:
    """A pixel for each tile, coloured by its class, in rows of MAP_WIDTH."""
    classes = list(CLASS_COLOURS)
    rows = -(-max((region.end for region in regions), default=1) // MAP_WIDTH)
    pixels = np.full(rows * MAP_WIDTH, len(classes), np.uint8)
    for region in regions:
        pixels[region.start : region.end] = classes.index(region.class_)
    colours = [colour for _, colour in CLASS_COLOURS.values()]
    return _coloured(Image.fromarray(pixels.reshape(rows, -1)), (*colours, _AFTER_PENS[1]))


def _coloured(image: Image.Image, colours: Sequence[Colour]) -> Image.Image:
    image.putpalette([part for colour in colours for part in colour])
    return image
