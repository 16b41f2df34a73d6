import io

import numpy as np
from PIL import Image

from port.core.ranges import Range
from port.graphics.model import TileRegion
from port.views import pictures

# Four bit planes for each eight pixels: the top left pixel has pen 5, and all others pen 0.
MARKED = bytes([0x80, 0, 0x80, 0]) + bytes(124)


def colours(image):
    return Image.open(io.BytesIO(pictures.png(image))).convert("RGB")


def test_a_block_takes_its_rows_from_the_sheet_and_marks_tiles_that_are_absent():
    image = colours(pictures.draw_block(bytes(128 * 17) + MARKED, pictures.block(1, 2, 2)))
    assert image.size == (32, 32)
    found = [image.getpixel(at) for at in ((0, 0), (0, 16), (1, 16), (16, 16))]
    assert found == [*(pictures.FALSE_COLOURS[pen] for pen in (0, 5, 0)), (255, 0, 255)]


def test_the_blocks_of_a_range_cover_it_and_a_full_sheet_says_how_many_it_shows():
    blocks = list(pictures.blocks_of([Range(5, 2000)]))
    assert sorted(tile for block in blocks for tile in block.tiles()) == list(range(5, 2000))
    sheet, shown = pictures.tile_sheet(b"", blocks)
    assert 0 < shown < len(blocks) and sheet.height <= 512


def test_a_map_has_a_pixel_for_each_tile():
    regions = [
        TileRegion(0, 700, "art", "", "measured"),
        TileRegion(700, 800, "seatable", "", "measured"),
    ]
    pixels = np.asarray(colours(pictures.tile_map(regions))).reshape(-1, 3)
    green = (pixels == pictures.CLASS_COLOURS["seatable"][1]).all(axis=1)
    assert np.flatnonzero(green).tolist() == list(range(700, 800))
