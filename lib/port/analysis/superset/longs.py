"""Candidate pointers: the long at every even offset, whatever the bytes are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Ints
from port.core.ranges import Range, merged

Longs = NDArray[np.uint32]


def longs_of(view: bytes) -> Longs:
    """Indexed by word. They overlap, and are read in place."""
    return np.ndarray((max(len(view) // 2 - 1, 0),), ">u4", view, strides=(2,))


def longs_into(view: bytes, ranges: Sequence[Range]) -> tuple[Ints, Ints]:
    """The word index of each long whose value lies in one of `ranges`, and that value."""
    spans = merged(ranges)
    low, high = (spans[0].start, spans[-1].end) if spans else (0, 0)
    longs = longs_of(view)
    high_words = np.frombuffer(view, ">u2", len(longs))
    at = np.flatnonzero((high_words >= low >> 16) & (high_words <= high >> 16))
    values = longs[at].astype(np.int64)
    inside = masks.inside(values, spans) if len(spans) != 1 else (values >= low) & (values < high)
    return at[inside], values[inside]


def long_at(data: NDArray[np.uint8], offsets: Ints) -> Ints:
    """The longs at these byte offsets, which may be odd."""
    return sum((data[offsets + n].astype(np.int64) << 24 - 8 * n for n in range(4)), 0 * offsets)
