"""Ranges to boolean arrays and back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from port.core.ranges import Range

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]


def runs(mask: Mask) -> tuple[Ints, Ints]:
    """The start and end index of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def to_ranges(mask: Mask, base: int = 0) -> tuple[Range, ...]:
    starts, ends = runs(mask)
    return tuple(map(Range, (starts + base).tolist(), (ends + base).tolist()))


def from_ranges(ranges: Iterable[Range], within: Range) -> Mask:
    """One value for each address of `within`: is it in one of `ranges`?"""
    mask = np.zeros(within.size, dtype=np.bool_)
    for r in ranges:
        mask[max(r.start - within.start, 0) : max(r.end - within.start, 0)] = True
    return mask


def from_spans(starts: NDArray[Any], ends: NDArray[Any], within: Range) -> Mask:
    """As `from_ranges`, for many spans held in arrays."""
    steps = np.zeros(within.size + 1, dtype=np.int32)
    for edges, step in ((starts, 1), (ends, -1)):
        at = np.clip(edges.astype(np.int64) - within.start, 0, within.size)
        np.add.at(steps, at, np.int32(step))
    return np.cumsum(steps[:-1], dtype=np.int32) > 0
