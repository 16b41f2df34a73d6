"""Finding a game's pixels in new tiles, on any grid, flipped or turned, and with any pens.

A window of 8 x 8 pixels is known by the shapes that its pens paint, whichever pen paints which. A
tile cut anywhere from a picture of the game's tiles holds a whole quarter of one of them.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from port.boards.cps2.graphics import TILE_SIZE, Bytes, decode_tiles

_SIDE = 8
_BATCH = 256  # tiles decoded at once
_FILTER = np.uint64((1 << 24) - 1)  # the bits of a key that are tried first
# A window's detail is its number of different 2 x 2 patterns, of 49. Plain shapes have few, and
# any two artists draw some alike.
_DETAILED = 16
_UNMISTAKABLE = 24
_NEAR, _TOGETHER = 8, 4  # less detailed windows count if, of so many tiles in a row, so many match
_LEAST_HELD = 48  # pixels of a window that must be published
_Marks = NDArray[np.bool_]
_Keys = NDArray[np.uint64]
_T = TypeVar("_T", bound=np.generic)


class Quarters:
    """The quarters of a game's tiles."""

    def __init__(self, graphics: bytes, without: Sequence[range] = ()) -> None:
        """`without` are tiles to leave out."""
        tiles = _tiles(graphics)
        words = tiles.view(np.uint64)
        drawn = (words != words[:, :1]).any(axis=1)
        for span in without:
            drawn[span.start : span.stop] = False
        keys = (_keys(pens, _SIDE).ravel() for _, pens in _batches(tiles, drawn))
        self._keys = np.sort(np.concatenate([np.zeros(1, np.uint64), *keys]))
        self._filter = np.zeros(int(_FILTER) + 1, np.bool_)
        self._filter[self._keys & _FILTER] = True
        self._filter[_keys(np.zeros((1, 16, 16), np.uint8), _SIDE) & _FILTER] = False  # one pen

    def taken(self, data: bytes, held: _Marks) -> _Marks:
        """The bytes of each tile that shows the game's pixels in bytes that are `held`."""
        tiles = _tiles(data)
        groups = held[: tiles.size].view(np.uint32).reshape(-1, 16, 2) != 0  # of 8 pixels each
        wanted = np.asarray(groups.any(axis=(1, 2)))
        detail, keys = np.zeros(len(tiles), np.int64), np.zeros(len(tiles), np.uint64)
        for numbers, pens in _batches(tiles, wanted):
            shown = groups[numbers].repeat(_SIDE, axis=2)
            for turned, mask in zip(_orientations(pens), _orientations(shown), strict=True):
                rows, found, score = self._matches(turned, mask)
                better = score > detail[numbers[rows]]
                at = numbers[rows][better]
                detail[at], keys[at] = score[better], found[better]
        marks = np.zeros(len(data), np.bool_)
        marks[: tiles.size] = _convincing(detail, keys).repeat(TILE_SIZE)
        return marks

    def _matches(
        self, pens: Bytes, held: _Marks
    ) -> tuple[NDArray[np.intp], _Keys, NDArray[np.int64]]:
        """The tiles that match, each with the key and detail of its most detailed match."""
        keys = _keys(pens, 1)
        likely = self._filter[keys & _FILTER]
        places, found = np.argwhere(likely), keys[likely]
        known = self._keys[self._keys.searchsorted(found, "right") - 1] == found
        places, found = places[known], found[known]
        detail = _detail(_windows(pens, places))
        detail[_windows(held, places).sum(axis=(1, 2)) < _LEAST_HELD] = 0
        order = np.argsort(-detail, kind="stable")
        rows, first = np.unique(places[order, 0], return_index=True)
        return rows, found[order[first]], detail[order[first]]


def _convincing(detail: NDArray[np.int64], keys: _Keys) -> _Marks:
    """Chance matches are few and far apart, or repeat one window."""
    taken, matched = detail >= _UNMISTAKABLE, np.flatnonzero(detail >= _DETAILED)
    ends = matched.searchsorted(matched + _NEAR)
    for start, end in enumerate(ends.tolist()):
        if len(set(keys[matched[start:end]].tolist())) >= _TOGETHER:
            taken[matched[start:end]] = True
    return taken


def _tiles(data: bytes) -> Bytes:
    return np.frombuffer(data, np.uint8, len(data) // TILE_SIZE * TILE_SIZE).reshape(-1, TILE_SIZE)


def _batches(tiles: Bytes, wanted: _Marks) -> Iterator[tuple[NDArray[np.intp], Bytes]]:
    numbers = np.flatnonzero(wanted)
    for start in range(0, len(numbers), _BATCH):
        batch = numbers[start : start + _BATCH]
        yield batch, decode_tiles(tiles[batch].tobytes())


def _orientations(tiles: NDArray[_T]) -> Iterator[NDArray[_T]]:
    for turned in (tiles, tiles.swapaxes(1, 2)):
        yield from (turned, turned[:, ::-1], turned[:, :, ::-1], turned[:, ::-1, ::-1])


def _keys(pens: Bytes, step: int) -> _Keys:
    """A hash of each window at multiples of `step`, as [tile, y, x]."""
    starts = np.arange(0, _SIDE + 1, step, dtype=np.uint16)
    shape, flat = (len(pens), len(starts), len(starts)), np.ascontiguousarray(pens).ravel()
    keys = np.zeros(shape, np.uint64)
    for pen in range(16):
        lines = np.packbits(flat == pen, bitorder="little").view("<u2")
        columns = (lines.reshape(-1, 1, 16) >> starts[:, None]).astype(np.uint8)
        painted: _Keys = np.ndarray(shape, "<u8", columns, 0, (16 * len(starts), step, 16)).copy()
        for _ in range(2):
            painted *= np.uint64(0x9E3779B97F4A7C15)
            painted ^= painted >> np.uint64(32)
        keys += painted  # a sum has no order
    return keys


def _windows(tiles: NDArray[_T], places: NDArray[np.intp]) -> NDArray[_T]:
    every = sliding_window_view(tiles, (_SIDE, _SIDE), axis=(1, 2))
    return np.asarray(every[tuple(places.T)])


def _detail(windows: Bytes) -> NDArray[np.int64]:
    pairs = (windows[:, :, :-1] << 4 | windows[:, :, 1:]).astype(np.uint16)
    cells = np.sort((pairs[:, :-1] << 8 | pairs[:, 1:]).reshape(-1, (_SIDE - 1) ** 2), axis=1)
    return np.asarray(1 + (cells[:, 1:] != cells[:, :-1]).sum(axis=1))
