"""Compare and search bytes: where two files differ, and where a run could be copied from."""

import math
import operator
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Ints, Mask

WINDOW = 8  # every eighth window is indexed, so any match of 15 bytes or more is found
_BATCH = 1 << 16  # windows looked up at once
_CHUNK = 1 << 20  # bytes compared at once
_HASH_BITS = 22
_VARIED = 4  # a run with no more distinct bytes than this is filler, and nobody's
_BYTES = np.uint64(256) ** np.arange(WINDOW, dtype=np.uint64)  # where a number needs one more
_SIZE = operator.itemgetter(1)
_TRIES = 8  # places with the same window that are compared


_Windows = NDArray[np.uint64]  # little-endian


class Piece(NamedTuple):
    """The next `size` bytes of the new file."""

    kind: Literal["kept", "literal", "old", "new"]  # the last two are copies from `at` there
    start: int
    size: int
    at: int = 0


def changed_runs(old: bytes, new: bytes, gap: int) -> list[tuple[int, int]]:
    """What differs or is added, joined across fewer than `gap` equal bytes."""
    edges = [np.arange(0)]
    for at in range(0, len(new), _CHUNK):
        ours, theirs = new[at : at + _CHUNK], old[at : at + _CHUNK]
        if ours != theirs:
            size, differs = min(len(ours), len(theirs)), np.ones(len(ours), np.bool_)
            differs[:size] = np.frombuffer(ours, "u1", size) != np.frombuffer(theirs, "u1", size)
            edges.append(at + np.stack(masks.runs(differs), axis=1).ravel())
    starts, ends = np.concatenate(edges).reshape(-1, 2).T
    if not len(starts):
        return []
    apart = starts[1:] - ends[:-1] >= max(gap, 1)
    return list(
        zip(starts[np.r_[True, apart]].tolist(), ends[np.r_[apart, True]].tolist(), strict=True)
    )


class Wanted:
    """Pieces to be looked up. A hash filter of their windows saves indexing any other."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.pieces = list(pieces)
        self._starts = np.cumsum([0, *map(len, self.pieces)])
        self._windows = windows(b"".join(self.pieces))
        self._hashes = np.empty(len(self._windows), np.int32)
        for at in range(0, len(self._windows), _BATCH):
            self._hashes[at : at + _BATCH] = _hashed(self._windows[at : at + _BATCH])
        self.filter = _filter(self._hashes)

    def quotes(self, game: bytes, shortest: int) -> Iterator[tuple[int, int, int, int]]:
        """For each run that `game` also has: its piece, its start and size, and its place there."""
        if not (index := Index(game, self)):
            return
        hits = np.flatnonzero(masks.look_up(_filter(_hashed(index.keys)), self._hashes))
        hits = hits[index.may_reach(self._windows, hits, shortest)]
        firsts, lasts = hits.searchsorted([self._starts[:-1], self._starts[1:] - WINDOW + 1])
        for number in np.flatnonzero(firsts < lasts).tolist():
            data, done = self.pieces[number], 0
            own = hits[firsts[number] : lasts[number]] - self._starts[number]
            while (row := int(own.searchsorted(done))) < len(own):
                start, size, place = max(index.runs(data, own.item(row), done), key=_SIZE)
                if size >= shortest and len(set(data[start : start + size])) > _VARIED:
                    yield number, start, size, place
                done = start + size


def _hashed(keys: _Windows) -> Ints:
    return (keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _HASH_BITS)).view(np.int64)


def _filter(hashes: NDArray[np.signedinteger]) -> Mask:
    table = np.zeros(1 << _HASH_BITS, np.bool_)
    table[hashes] = True
    return table


class Index:
    """Where `data` has, at multiples of their size, the windows that may be wanted."""

    def __init__(self, data: bytes, wanted: Wanted) -> None:
        self.data = data
        keys = np.frombuffer(data, "<u8", len(data) // WINDOW)
        found = [np.arange(0)]
        for start in range(0, len(keys), _BATCH):  # batches stay in the processor's cache
            batch = keys[start : start + _BATCH]
            # A run of equal windows is known by its first.
            kept = np.append(start == 0 or keys[start - 1] != batch[0], batch[1:] != batch[:-1])
            if kept.any():
                found.append(start + np.flatnonzero(kept & wanted.filter.take(_hashed(batch))))
        places = np.concatenate(found)
        self._places = places[np.argsort(keys[places], kind="stable")]
        self.keys = keys[self._places]

    def __len__(self) -> int:
        return len(self.keys)

    def first_places(self, keys: _Windows) -> Ints:
        """Where each window first occurs, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        rows = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, self._places[rows] * WINDOW, -1)

    def may_reach(self, others: _Windows, at: Ints, size: int) -> Mask:
        """Is each of these windows here? The bytes on both sides must allow a run of `size` too."""
        own, found = windows(self.data), np.zeros(len(at), np.bool_)
        left, rows = np.arange(len(at)), self.keys.searchsorted(others[at])
        for _ in range(_TRIES):
            same = self.keys.take(rows, mode="clip") == others[at[left]]
            left, rows = (each[same & (rows < len(self.keys))] for each in (left, rows))
            here, there = WINDOW * self._places[rows], at[left]
            before, after = (_unlike(own, here + n, others, there + n) for n in (-WINDOW, WINDOW))
            unequal = sum(_BYTES.searchsorted(x, "right") for x in (before, after.byteswap()))
            found[left] = fits = 2 * WINDOW - unequal >= min(size - WINDOW, WINDOW)
            left, rows = left[~fits], rows[~fits] + 1
        return found

    def runs(
        self, data: bytes, at: int, done: int, before: float = math.inf
    ) -> Iterator[tuple[int, int, int]]:
        """The start, size and place of equal runs round the window at `at`, from `done` at most."""
        window, source = data[at : at + WINDOW], self.data
        row = int(self.keys.searchsorted(np.frombuffer(window, "<u8")[0]))
        for place in (WINDOW * self._places[row : row + _TRIES]).tolist():
            if place >= before or not source.startswith(window, place):
                return
            back, most = 0, min(at - done, place)
            while back < most and source[place - back - 1] == data[at - back - 1]:
                back += 1
            yield at - back, back + _equal(source, place, data, at), place - back


def windows(data: bytes) -> _Windows:
    """The window at each offset that has a whole one."""
    return np.ndarray(max(len(data) - WINDOW + 1, 0), "<u8", data, 0, (1,))


def _unlike(one: _Windows, at_one: Ints, other: _Windows, at_other: Ints) -> _Windows:
    """The bits in which the windows differ. Past an edge, none is known to."""
    inside = (np.minimum(at_one, at_other) >= 0) & (at_one < len(one)) & (at_other < len(other))
    return np.where(inside, one[at_one * inside] ^ other[at_other * inside], np.uint64(0))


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
        keys = windows(new.data)[at : min(at + _BATCH, end)].copy()
        own = new.first_places(keys)
        earlier = (own >= 0) & (own < np.arange(at, at + len(keys)))
        hits = at + np.flatnonzero((old.first_places(keys) >= 0) | earlier)
        while (row := int(hits.searchsorted(done))) < len(hits):
            copy = _longest(old, new, int(hits[row]), done)
            yield copy
            done = copy.start + copy.size
        at = max(at + _BATCH, done)


def _longest(old: Index, new: Index, at: int, done: int) -> Piece:
    found = [Piece("old", *run) for run in old.runs(new.data, at, done)]
    found += (Piece("new", *run) for run in new.runs(new.data, at, done, before=at))
    return max(found, key=lambda piece: piece.size)


def _equal(one: bytes, at_one: int, other: bytes, at_other: int) -> int:
    """How many bytes are equal from there on."""
    most, size, step = min(len(one) - at_one, len(other) - at_other), 0, 32
    while size < most:
        end = min(size + step, most)
        a, b = one[at_one + size : at_one + end], other[at_other + size : at_other + end]
        if a != b:
            return end - ((int.from_bytes(a) ^ int.from_bytes(b)).bit_length() + 7) // 8
        size, step = end, min(4 * step, 2048)
    return most
