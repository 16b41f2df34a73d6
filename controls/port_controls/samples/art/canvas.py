"""One brush: a shaded, outlined stroke with round ends, which may taper."""

from functools import cache

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

Pens = NDArray[np.uint8]
Point = tuple[int, int]  # x forwards, y up
Ink = tuple[int, int, int, int]  # pens for the outline, shadow, body and highlight

CLEAR = 15
# Sixteen directions, as vectors of length 16.
_QUARTER = ((16, 0), (15, 6), (11, 11), (6, 15))
COMPASS: tuple[Point, ...] = tuple(
    ((x, y), (-y, x), (-x, -y), (y, -x))[quarter] for quarter in range(4) for x, y in _QUARTER
)


def shaded(first_pen: int) -> Ink:
    """Three pens from dark to light, outlined in pen 0."""
    return 0, first_pen, first_pen + 1, first_pen + 2


def dimmed(ink: Ink) -> Ink:
    return ink[0], ink[1], ink[1], ink[2]


def flat(pen: int) -> Ink:
    return pen, pen, pen, pen


def ramp(rgb: int) -> list[int]:
    """A 12-bit colour as shadow, body and highlight."""
    return [blend(rgb, 0x102, 6), rgb, blend(rgb, 0xFFE, 7)]


def blend(rgb: int, other: int, sixteenths: int) -> int:
    return sum(
        ((rgb >> at & 15) * (16 - sixteenths) + (other >> at & 15) * sixteenths + 8) // 16 << at
        for at in (8, 4, 0)
    )


@frozen(eq=False)
class Canvas:
    pens: Pens
    origin: Point  # the column and row of (0, 0)
    scale: int  # pixels to 16 units

    @staticmethod
    def blank(reach: int, above: int, below: int, scale: int = 16) -> "Canvas":
        reach, above, below = (size * scale // 16 for size in (reach, above, below))
        return Canvas(np.full((above + below, 2 * reach), CLEAR, np.uint8), (reach, above), scale)

    def stroke(self, start: Point, end: Point, radii: tuple[int, int], ink: Ink) -> None:
        x0, y0, x1, y1, r0, r1 = (n * self.scale // 16 for n in (*start, *end, *radii))
        left, top, shades = _shape(x1 - x0, y0 - y1, r0, r1)
        left, top = left + self.origin[0] + x0, top + self.origin[1] - y0
        under = self.pens[top : top + shades.shape[0], left : left + shades.shape[1]]
        np.copyto(under, np.array((0, *ink), np.uint8).take(shades), where=shades > 0)

    def disc(self, centre: Point, radius: int, ink: Ink) -> None:
        self.stroke(centre, centre, (radius, radius), ink)


@cache
def _shape(dx: int, dy: int, r0: int, r1: int) -> tuple[int, int, Pens]:
    """Left, top, and for each pixel 0 if outside or else 1 + its place in an `Ink`."""
    left, top = min(-r0, dx - r1), min(-r0, dy - r1)
    x = np.arange(left, max(r0, dx + r1) + 1, dtype=np.int32)
    y = np.arange(top, max(r0, dy + r1) + 1, dtype=np.int32)[:, None]
    along = ((x * dx + y * dy) * 64 // max(dx * dx + dy * dy, 1)).clip(0, 64)
    across, down = x * 64 - dx * along, y * 64 - dy * along
    radius = r0 * 64 + (r1 - r0) * along + 24
    distance, light = across * across + down * down, across - down
    body = 2 + (light * 2 > -radius).astype(np.uint8) + (light * 3 > 2 * radius)
    inside = np.where((distance < (radius - 64) ** 2) & (radius > 64), body, 1)
    return left, top, (inside * (distance < radius * radius)).astype(np.uint8)
