"""Finding a game's pixels in new tiles, on any grid, flipped or turned, and with any pens.

A window of 8 x 8 pixels is known by the shapes that its pens paint, whichever pen paints which. A
tile cut anywhere from a picture of the game's tiles holds a whole quarter of one of them.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from port.boards.cps2.graphics import TILE_SIZE, Bytes, decode_tiles, encode_tiles

_SIDE = 8
_BATCH = 1 << 14  # windows hashed at once: 4 for each tile of a game, and 81 for a new one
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
        keys = (_keys(tiles[numbers], _SIDE).ravel() for numbers in _batches(drawn, _BATCH // 4))
        self._keys = np.sort(np.concatenate([np.zeros(1, np.uint64), *keys]))
        self._filter = np.zeros(int(_FILTER) + 1, np.bool_)
        self._filter[self._keys & _FILTER] = True
        self._filter[_keys(_tiles(bytes(TILE_SIZE)), _SIDE) & _FILTER] = False  # one pen

    def taken(self, data: bytes, held: _Marks) -> _Marks:
        """The bytes of each tile that shows the game's pixels in bytes that are `held`."""
        tiles = _tiles(data)
        groups = held[: tiles.size].view(np.uint32).reshape(-1, 16, 2) != 0  # of 8 pixels each
        wanted = np.asarray(groups.any(axis=(1, 2)))
        detail, keys = np.zeros(len(tiles), np.int64), np.zeros(len(tiles), np.uint64)
        for numbers in _batches(wanted, _BATCH // 81):
            pens = decode_tiles(tiles[numbers].tobytes())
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
        keys = _keys(_tiles(encode_tiles(pens)), 1)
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


def _batches(wanted: _Marks, size: int) -> Iterator[NDArray[np.intp]]:
    numbers = np.flatnonzero(wanted)
    return (numbers[start : start + size] for start in range(0, len(numbers), size))


def _orientations(tiles: NDArray[_T]) -> Iterator[NDArray[_T]]:
    for turned in (tiles, tiles.swapaxes(1, 2)):
        yield from (turned, turned[:, ::-1], turned[:, :, ::-1], turned[:, ::-1, ::-1])


def _keys(tiles: Bytes, step: int) -> _Keys:
    """A hash of each window at multiples of `step`, as [tile, y, x]."""
    shifts = np.arange(_SIDE, -1, -step, dtype=np.uint16)
    shape = (4, len(tiles), len(shifts), len(shifts))
    halves = tiles.reshape(-1, 16, 2, 4).transpose(2, 3, 0, 1).astype(np.uint16, order="C")
    lines = halves[0] << 8 | halves[1]  # [plane, tile, y]
    columns = (lines[:, :, None] >> shifts[:, None]).astype(np.uint8, order="C")
    planes: _Keys = np.ndarray(shape, "<u8", columns, 0, (*columns.strides[:2], step, 16)).copy()
    low, high = (
        [a & b for a in (one, ~one) for b in (two, ~two)] for one, two in (planes[:2], planes[2:])
    )
    keys = np.zeros(shape[1:], np.uint64)
    for painted in (a & b for a in low for b in high):  # the pixels of each pen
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
