"""What the scroll layers show: the font and the stage."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from port_controls.samples.art.canvas import CLEAR, Pens, blend

STAGE_COLUMNS, STAGE_ROWS = 24, 16
_HORIZON, _GROUND = 150, 184

# Seven rows of five dots, one base-32 digit a row.
_GLYPHS = {
    "1": "4c4444e", "<": "248g842", ">": "8421248",
    "A": "ehhvhhh", "B": "uhhuhhu", "C": "ehggghe", "D": "uhhhhhu", "E": "vgguggv", "F": "vgguggg",
    "G": "ehgnhhf", "H": "hhhvhhh", "I": "e44444e", "J": "72222ic", "K": "hikokih", "L": "ggggggv",
    "M": "hrllhhh", "N": "hhpljhh", "O": "ehhhhhe", "P": "uhhuggg", "Q": "ehhhlid", "R": "uhhukih",
    "S": "fgge11u", "T": "v444444", "U": "hhhhhhe", "V": "hhhhha4", "W": "hhhllrh", "X": "hha4ahh",
    "Y": "hha4444", "Z": "v1248gv",
}  # fmt: skip
TEXT_PALETTE = [0xF000 | rgb for rgb in (0x112, 0xFFF, 0xFD7, 0xFE5, 0xEA1, 0x622, *[0] * 10)]

# The top of the sky, the horizon and the land, at four times of day.
_LIGHTS = (
    (0x48D, 0xCEF, 0x687),
    (0x114, 0x769, 0x446),
    (0x579, 0xFDA, 0x676),
    (0x426, 0xF96, 0x756),
)


def font() -> Pens:
    """The font's tiles. A tile holds two characters, each in both of its halves."""
    return np.tile(_cells(), 2).reshape(-1, 16, 16)


def lettering(text: str) -> Pens:
    """A line of text as the screen should show it."""
    return np.hstack([_cells()[ord(character) - 0x20] for character in text])


@cache
def _cells() -> Pens:
    """Characters 0x20 to 0x5F, 8 by 8."""
    cells = np.full((0x40, 8, 8), CLEAR, np.uint8)
    for character, rows in _GLYPHS.items():
        dots = np.array([[int(row, 32) >> 4 - x & 1 for x in range(5)] for row in rows], bool)
        cell = cells[ord(character) - 0x20]
        cell[1:, 2:7][dots] = 0
        cell[:7, 1:6][dots] = 1
        cell[4:7][cell[4:7] == 1] = 2
    cells[ord("#") - 0x20] = np.array([1, 3, 3, 3, 4, 4, 4, 1], np.uint8)[:, None]
    cells[ord("$") - 0x20] = np.array([1, 5, 5, 5, 5, 5, 5, 1], np.uint8)[:, None]
    return cells


def stage_palettes() -> list[list[int]]:
    """Pens 0-5 are sky, 6 light, 7-10 the distance and 11-14 the floor."""
    palettes = []
    for top, horizon, land in _LIGHTS:
        sky = [blend(top, horizon, 16 * band // 5) for band in range(6)]
        distance = [blend(land, horizon, 9), blend(land, horizon, 5), land, blend(land, 0x001, 5)]
        floor = [blend(land, wood, 10) for wood in (0x321, 0x754, 0x975, 0xCA7)]
        palettes.append([0xF000 | rgb for rgb in (*sky, 0xFFD, *distance, *floor, 0)])
    return palettes


def stage(*, harbour: bool) -> Pens:
    """The stage's tiles, row by row. The top two rows are blank, to leave the gauges on black."""
    y, x = np.mgrid[: 16 * STAGE_ROWS, : 16 * STAGE_COLUMNS]
    pens = ((y - 32 + (x + y) % 2 * 4) // 20).clip(0, 5)
    pens[(x - (84 if harbour else 300)) ** 2 + (y - 76) ** 2 < 330] = 6
    if harbour:
        sea = y >= _HORIZON
        pens[y > _HORIZON - 26 + abs(x - 310) // 3 + _zigzag(x, 9) // 2] = 8
        pens[(abs(x - 310) < 3 + (y - 84) // 12) & (y > 84) & (y < 130)] = 9
        pens[(abs(x - 310) < 3) & (abs(y - 90) < 3)] = 6
        pens[sea] = np.where((x + y * y * 7) % 47 < 9, 5, 1 + y % 2)[sea]
        for mast in (48, 190):
            pens[(x >= mast) & (x - mast < (y - 118) // 2) & (y < 150)] = 6
            pens[(abs(x - mast - 5) < 172 - y) & (y > 151) & (y < 158)] = 10
        pens[((x + 20) % 64 < 7) & (y > 164) | (y == 168 + _zigzag(x + 17, 32) // 6)] = 11
    else:
        pens[((x * x * 31 + y * y * 17 + x * y) % 509 == 77) & (y < 110)] = 6
        pens[y > 92 + _zigzag(x + 20, 70) * 3 // 4 + _zigzag(x, 11) // 2] = 7
        pens[y > 128 + _zigzag(x + 90, 52) // 2 + _zigzag(x, 7) // 2] = 8
        pens[y > 150 + _zigzag(x, 9) * 2 + _zigzag(x, 61) // 6] = 9
        pens[y > 168 + _zigzag(x + 5, 6) * 2] = 10
    depth = (y - _GROUND + 40).clip(1)
    board, course = (x - 192) * 64 // depth + 4096, 1600 // depth
    floor = np.where(board % 40 < 2, 11, 12 + (board // 40 + (0 if harbour else course // 5)) % 2)
    pens = np.where(y > _GROUND, floor, pens)
    pens[_GROUND - 1 : _GROUND + 1] = 14
    pens[:32] = CLEAR
    tiles = pens.astype(np.uint8).reshape(STAGE_ROWS, 16, STAGE_COLUMNS, 16).swapaxes(1, 2)
    return tiles.reshape(-1, 16, 16)


def filler() -> Pens:
    """256 patterned tiles, which stand in for the rest of a real game's art."""
    n, y, x = np.mgrid[:256, :16, :16]
    return np.asarray(((x >> n % 3) * (n // 16 + 1) + (y >> n % 4) + n) % 15, np.uint8)


def _zigzag(x: NDArray[np.int64], half_period: int) -> NDArray[np.int64]:
    return np.abs(x % (2 * half_period) - half_period)
