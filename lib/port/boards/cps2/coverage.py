"""The tiles that many sprites cover together."""

from collections.abc import Iterable

import numpy as np

from port.boards.cps2.sprites import SHEET_WIDTH, Block
from port.core import masks
from port.core.masks import Ints
from port.core.ranges import Range


def covered(blocks: Iterable[Block]) -> tuple[Range, ...]:
    pairs = np.array([(block.tile, block.attributes) for block in blocks], np.int64)
    return covered_by(*pairs.reshape(-1, 2).T)


def covered_by(tiles: Ints, attributes: Ints) -> tuple[Range, ...]:
    """The same for blocks given as columns."""
    if not len(tiles):
        return ()
    # Blocks of one shape and column cover the same tiles, rows apart.
    kinds = attributes & 0xFF00 | tiles % SHEET_WIDTH
    order = np.argsort(kinds)
    used = np.zeros(tiles.max() + Block(0, 0xFF00).last + 1, np.bool_)
    for group in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        shape, column = divmod(kinds.item(group[0]), 0x100)
        rows = masks.distinct(tiles[group]) - column
        used[np.add.outer(rows, list(Block(column, shape << 8).tiles()))] = True
    return masks.to_ranges(used)
