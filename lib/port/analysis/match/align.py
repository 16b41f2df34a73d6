"""Align two routines by the longest common subsequence of their instructions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.analysis.match.sides import Side
from port.core.masks import Ints, Mask

_MOST_CELLS = 400_000_000  # bits of memory that one comparison may take


class Alignment(NamedTuple):
    donor: Ints | slice  # instructions
    host: NDArray[Any]
    firm: Mask | bool  # its neighbours line up too, so it is no chance meeting beside an edit
    likeness: float  # 0 to 1


def common(left: Sequence[int], right: Sequence[int]) -> list[tuple[int, int]]:
    """The index pairs of a longest common subsequence, by Hyyrö's bit-parallel method."""
    start, i, j = 0, len(left), len(right)
    while start < min(i, j) and left[start] == right[start]:
        start += 1
    found = []
    while start < min(i, j) and left[i - 1] == right[j - 1]:
        i, j = i - 1, j - 1
        found.append((i, j))
    if 0 < (i - start) * (j - start) <= _MOST_CELLS:
        places: dict[int, int] = {}
        for bit, token in enumerate(right[start:j]):
            places[token] = places.get(token, 0) | 1 << bit
        rows = [ones := (1 << j - start) - 1]
        for token in left[start:i]:
            hits = rows[-1] & places.get(token, 0)
            rows.append((rows[-1] + hits | rows[-1] - hits) & ones)
        in_step = True
        while i > start and j > start:
            spare = rows[i - start] >> (j - 1 - start) & 1  # right[j - 1] adds nothing
            # After an edit, pass over what is spare first: that keeps stretches whole.
            if left[i - 1] == right[j - 1] and (in_step or not spare):
                i, j, in_step = i - 1, j - 1, True
                found.append((i, j))
            else:
                i, j, in_step = i - (not spare), j - spare, False
    return [(k, k) for k in range(start)] + found[::-1]


def align(donor: Side, host: Side, ours: int, theirs: int) -> Alignment:
    left, right = donor.span(ours), host.span(theirs)
    sizes = left.stop - left.start, right.stop - right.start
    if donor.shape[ours] == host.shape[theirs]:
        return Alignment(left, np.arange(right.start, right.stop, dtype=np.int32), True, 1.0)
    pairs = common(donor.tokens.exact[left].tolist(), host.tokens.exact[right].tolist())
    pairs = _fill(pairs, donor.tokens.shape[left].tolist(), host.tokens.shape[right].tolist())
    strict = len(pairs)
    pairs = _fill(pairs, donor.tokens.loose[left].tolist(), host.tokens.loose[right].tolist())
    likeness = (strict + 0.75 * (len(pairs) - strict)) * 2 / sum(sizes)

    i, j = np.array([(-1, -1), *pairs, sizes], dtype=np.int64).T
    joined = (np.diff(i) == 1) & (np.diff(j) == 1)
    i, j = i[1:-1] + left.start, j[1:-1] + right.start
    before = joined[:-1] | (donor.tokens.ends[i - 1] & host.tokens.ends[j - 1] & joined[1:])
    after = joined[1:] | (donor.tokens.ends[i] & host.tokens.ends[j] & joined[:-1])
    return Alignment(i, j, before & after, likeness)


def _fill(pairs: list[tuple[int, int]], left: list[int], right: list[int]) -> list[tuple[int, int]]:
    """`pairs`, and what coarser tokens match in the gaps between them."""
    filled, i, j = [], 0, 0
    for next_i, next_j in (*pairs, (len(left), len(right))):
        if next_i > i and next_j > j:
            filled += [(i + a, j + b) for a, b in common(left[i:next_i], right[j:next_j])]
        filled.append((next_i, next_j))
        i, j = next_i + 1, next_j + 1
    return filled[:-1]
