"""Convert ranges to boolean arrays and back."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from port.core.ranges import Range, merged

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
T = TypeVar("T", bound=np.generic)

_BLOCK = 0x8000  # keys that fit in the processor's cache


def as_ints(array: NDArray[Any]) -> Sequence[int]:
    """For single items: a memoryview is several times quicker than an array, and copies nothing."""
    return cast(Sequence[int], array.data)


def runs(mask: Mask) -> tuple[Ints, Ints]:
    """The start and end index of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def distinct(values: Ints) -> Ints:
    """As `np.unique`, which since numpy 2.3 hashes, and takes up to thirty times as long."""
    values = np.sort(values)
    return np.append(values[:1], values[1:][values[1:] != values[:-1]])


def joined(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """As `ranges.merged`, for many spans held in arrays."""
    order = np.flatnonzero(ends > starts)
    order = order[np.argsort(starts[order])]
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    first = starts > np.append(-1, ends[:-1])
    return starts[first], ends[np.roll(first, -1)]


def to_ranges(mask: Mask, base: int = 0) -> tuple[Range, ...]:
    starts, ends = runs(mask)
    return tuple(map(Range, (starts + base).tolist(), (ends + base).tolist()))


def from_ranges(ranges: Iterable[Range], within: Range) -> Mask:
    """One value for each address of `within`: is it in one of `ranges`?"""
    mask = np.zeros(within.size, dtype=np.bool_)
    for r in ranges:
        mask[max(r.start - within.start, 0) : max(r.end - within.start, 0)] = True
    return mask


def at_points(addresses: Ints, within: Range) -> Mask:
    """One value for each address of `within`: is it one of `addresses`?"""
    mask = np.zeros(within.size, dtype=np.bool_)
    mask[addresses[(addresses >= within.start) & (addresses < within.end)] - within.start] = True
    return mask


def inside(addresses: Ints, ranges: Iterable[Range]) -> Mask:
    """For each of `addresses`: is it in one of `ranges`?"""
    edges = np.array([(r.start, r.end) for r in merged(ranges)], np.int64).ravel()
    return np.asarray(edges.searchsorted(addresses, "right") & 1 == 1)


def spread(starts: Ints, ends: Ints) -> Ints:
    """Each index that lies in one of these spans, once and in order."""
    starts, ends = joined(starts, ends)
    counts = ends - starts
    return np.asarray(np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum()))


def look_up(table: NDArray[T], keys: NDArray[Any]) -> NDArray[T]:
    """As `table.take(keys)`, which first copies millions of narrow keys into 64 bits."""
    found = np.empty(len(keys), table.dtype)
    for start in range(0, len(keys), _BLOCK):
        found[start : start + _BLOCK] = table.take(keys[start : start + _BLOCK])
    return found


def from_spans(starts: NDArray[Any], ends: NDArray[Any], within: Range) -> Mask:
    """As `from_ranges`, for many spans held in arrays."""
    order = np.argsort(starts, kind="stable")
    edges = np.stack([starts[order], ends[order]], axis=1).astype(np.int64).ravel() - within.start
    # Where spans overlap, each starts no earlier than the last has ended.
    edges = np.maximum.accumulate(np.clip(edges, 0, within.size))
    lengths = np.diff(edges, prepend=0, append=within.size)
    return np.repeat(np.arange(len(lengths)) & 1 == 1, lengths)
