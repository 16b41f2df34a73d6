"""Apply a plan's tile edits to unshuffled graphics."""

from collections.abc import Iterable

from port.boards.cps2.graphics import TILE_SIZE
from port.plan.model import TileEdit


def graphics_with(graphics: bytes, edits: Iterable[TileEdit]) -> bytes:
    """Unshuffled. Tiles past the end lengthen it, with blank tiles before them."""
    tiles = bytearray(graphics)
    for edit in edits:
        start = edit.tile * TILE_SIZE
        tiles.extend(b"\xff" * (start - len(tiles)))
        tiles[start : start + len(edit.data)] = edit.data
    return bytes(tiles)
