"""The graphics region: its shuffle, its tiles, and palette colours."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from port.core.errors import ArgumentError

TILE_SIZE = 128  # bytes: 16 x 16 pixels of four bits
TRANSPARENT_PEN = 15
SHUFFLE_BLOCK = 0x200000

Bytes = NDArray[np.uint8]
# For when no palette is known. Neighbouring pens differ, so shapes show. The last is transparent.
FALSE_COLOURS: tuple[tuple[int, int, int], ...] = (
    *((20, 20, 20), (240, 240, 240), (230, 60, 50), (250, 170, 60), (250, 230, 90)),
    *((90, 190, 80), (30, 120, 70), (80, 210, 220), (60, 120, 230), (40, 50, 150)),
    *((160, 90, 220), (240, 130, 190), (140, 90, 50), (240, 200, 160), (170, 170, 170)),
    (72, 76, 88),
)


def unshuffle(region: Bytes) -> None:
    """Turn interleaved files into consecutive tiles, in place.

    In each block, the even 8-byte units become the first half and the odd ones the second.
    """
    for block in _blocks(region):
        block.reshape(2, -1)[:] = block.reshape(-1, 2).copy().T


def shuffle(region: Bytes) -> None:
    """Undo `unshuffle`, in place."""
    for block in _blocks(region):
        block[0::2], block[1::2] = block.reshape(2, -1).copy()


def _blocks(region: Bytes) -> NDArray[np.uint64]:
    if region.size % SHUFFLE_BLOCK:
        raise ArgumentError(f"{region.size:#x} bytes of graphics are not a multiple of 2 MiB")
    return region.view(np.uint64).reshape(-1, SHUFFLE_BLOCK // 8)


def decode_tiles(data: bytes) -> Bytes:
    """The pens of unshuffled tiles, indexed [tile, y, x]."""
    if len(data) % TILE_SIZE:
        raise ArgumentError(f"{len(data)} bytes are not whole tiles of {TILE_SIZE} bytes")
    planes = np.unpackbits(np.frombuffer(data, np.uint8)).reshape(-1, 4, 8)
    pens = planes[:, 0] | planes[:, 1] << 1 | planes[:, 2] << 2 | planes[:, 3] << 3
    return pens.astype(np.uint8, copy=False).reshape(-1, 16, 16)


def encode_tiles(pens: ArrayLike) -> bytes:
    """The bytes of one tile [y, x] or of several [tile, y, x]."""
    pixels = np.asarray(pens)
    if pixels.shape[-2:] != (16, 16) or ((pixels < 0) | (pixels > 15)).any():
        raise ArgumentError("a tile is 16 x 16 pens, each from 0 to 15")
    eights = pixels.astype(np.uint8).reshape(-1, 1, 8)
    return np.packbits(eights >> np.arange(4, dtype=np.uint8)[:, None] & 1).tobytes()


def colour(word: int) -> tuple[int, int, int]:
    """A palette word as 8-bit red, green and blue. Brightness 0 is a third, not black."""
    scale = 17 * (15 + 2 * (word >> 12 & 15))
    red, green, blue = ((word >> shift & 15) * scale // 45 for shift in (8, 4, 0))
    return red, green, blue
