"""Where a new file differs from an old one, and where those bytes could be copied from."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.core import masks

WINDOW = 8  # every eighth window is indexed, so any match of 15 bytes or more is found
_BATCH = 1 << 16  # windows looked up at once
_HASH_BITS = 22
_TRIES = 8  # places with the same window that are compared


class Piece(NamedTuple):
    """The next `size` bytes of the new file."""

    kind: Literal["kept", "literal", "old", "new"]  # the last two are copies from `at` there
    start: int
    size: int
    at: int = 0


def changed_runs(old: bytes, new: bytes, gap: int) -> list[tuple[int, int]]:
    """What differs or is added, joined across fewer than `gap` equal bytes."""
    common = min(len(old), len(new))
    differs = np.ones(len(new), np.bool_)
    differs[:common] = np.frombuffer(old, np.uint8, common) != np.frombuffer(new, np.uint8, common)
    starts, ends = masks.runs(differs)
    if not len(starts):
        return []
    apart = starts[1:] - ends[:-1] >= gap
    return list(
        zip(starts[np.r_[True, apart]].tolist(), ends[np.r_[apart, True]].tolist(), strict=True)
    )


class Wanted:
    """A hash filter of the windows that will be looked up, which saves indexing the rest."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._table = np.zeros(1 << _HASH_BITS, np.bool_)
        for piece in pieces:
            self._table[self._hashed(windows(piece, 0, len(piece)))] = True

    def passes(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return self._table.take(self._hashed(keys))

    @staticmethod
    def _hashed(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        return (keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _HASH_BITS)).view(np.int64)


class Index:
    def __init__(self, data: bytes, wanted: Wanted | None = None) -> None:
        self.data = data
        keys = np.frombuffer(data, np.uint64, len(data) // WINDOW)
        found = [np.arange(0)]
        for start in range(0, len(keys), _BATCH):  # batches stay in the processor's cache
            batch = keys[start : start + _BATCH]
            # A run of equal windows is known by its first.
            kept = np.append(start == 0 or keys[start - 1] != batch[0], batch[1:] != batch[:-1])
            found.append(start + np.flatnonzero(kept & wanted.passes(batch) if wanted else kept))
        places = np.concatenate(found)
        self._places = places[np.argsort(keys[places], kind="stable")]
        self._keys = keys[self._places]

    def __len__(self) -> int:
        return len(self._keys)

    def first_places(self, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Where each window first occurs, or -1."""
        if not len(self._keys):
            return np.full(len(keys), -1)
        rows = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[rows] == keys, self._places[rows] * WINDOW, -1)

    def places(self, window: bytes) -> list[int]:
        key = np.frombuffer(window, np.uint64)[0]
        row = int(self._keys.searchsorted(key))
        rows = slice(row, row + _TRIES)
        return [WINDOW * int(place) for place in self._places[rows][self._keys[rows] == key]]


def windows(data: bytes, start: int, end: int) -> NDArray[np.uint64]:
    """The window at each offset from `start` to `end` that has a whole one."""
    count = max(min(end, len(data) - WINDOW + 1) - start, 0)
    return np.ndarray(count, np.uint64, data, start if count else 0, (1,)).copy()


def pieces(old: bytes, new: bytes) -> Iterator[Piece]:
    """All of `new`, in order. Bytes that `old` has anywhere are copies, not literals."""
    runs, done = changed_runs(old, new, gap=4), 0
    if any(end - start >= WINDOW for start, end in runs):
        wanted = Wanted(new[start : end + WINDOW] for start, end in runs)
        indexes = (Index(old, wanted), Index(new, wanted))
    for start, end in runs:
        if start > done:
            yield Piece("kept", done, start - done)
            done = start
        for copy in _copies(*indexes, done, end) if end - done >= WINDOW else ():
            if copy.start > done:
                yield Piece("literal", done, copy.start - done)
            yield copy
            done = copy.start + copy.size
        if end > done:
            yield Piece("literal", done, end - done)
            done = end
    if len(new) > done:
        yield Piece("kept", done, len(new) - done)


def _copies(old: Index, new: Index, done: int, end: int) -> Iterator[Piece]:
    at = done
    while at < end:
        keys = windows(new.data, at, min(at + _BATCH, end))
        own = new.first_places(keys)
        earlier = (own >= 0) & (own < np.arange(at, at + len(keys)))
        hits = at + np.flatnonzero((old.first_places(keys) >= 0) | earlier)
        while (row := int(hits.searchsorted(done))) < len(hits):
            copy = _longest(old, new, int(hits[row]), done)
            yield copy
            done = copy.start + copy.size
        at = max(at + _BATCH, done)


def _longest(old: Index, new: Index, at: int, done: int) -> Piece:
    window, found = new.data[at : at + WINDOW], []
    for index in (old, new):
        for place in index.places(window):
            if index is new and place >= at:
                break
            run = common(index.data, place, new.data, at, done)
            found.append(Piece("old" if index is old else "new", *run))
    return max(found, key=lambda piece: piece.size)


def common(source: bytes, place: int, data: bytes, at: int, done: int) -> tuple[int, int, int]:
    """The start, size and place of the equal run round `at` and `place`, from `done` at most."""
    before = 0
    while before < min(at - done, place) and source[place - before - 1] == data[at - before - 1]:
        before += 1
    return at - before, before + _equal(source, place, data, at), place - before


def _equal(one: bytes, at_one: int, other: bytes, at_other: int) -> int:
    """How many bytes are equal from there on."""
    most, size, step = min(len(one) - at_one, len(other) - at_other), 0, 16
    while step and size < most:
        step = min(step, most - size)
        a, b = at_one + size, at_other + size
        if one[a : a + step] == other[b : b + step]:
            size, step = size + step, step * 2
        else:
            most, step = size + step - 1, step // 2
    return size
