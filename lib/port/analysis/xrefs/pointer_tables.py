"""Recognise pointer tables: rows of longs that each name the start of a known object."""

import numpy as np

from port.analysis.superset.code_score import Words
from port.core.masks import Ints, Mask, distinct

STRIDES = (4, 6, 8, 10, 12, 14, 16, 20, 24, 32)
_SHARE_OF_GROUP = 0.8  # other structs have other things at the same offset
_MOST_NULLS = 3  # in a row
# How many different objects a run must name: as a whole table, and as a part of one.
_PAIR, _ALONE, _AMONG_OTHERS = 2, 3, 5


def in_pointer_tables(
    words: Words, at: Ints, values: Ints, members: Mask, known: Mask, likely: Mask
) -> Mask:
    """Which of the longs at the word indexes `at` stand in such a table.

    `known` marks those that name a known object, and `members` those that a table may hold.
    Those that are not `likely` by their looks count only side by side with others.
    """
    found = np.zeros(len(at), dtype=np.bool_)
    others = np.zeros(len(words) + 2 * max(STRIDES), dtype=np.bool_)
    others[at[~members]] = True
    for stride in STRIDES:
        # A table that is found lends no support to another stride.
        step, rows = stride // 2, np.flatnonzero(members & ~found)
        if not len(rows):
            break
        rows = rows[np.argsort(at[rows] % step, kind="stable")]
        places = at[rows]
        gap = np.diff(places)
        joined = (gap > 0) & (gap % step == 0) & (gap <= step * (_MOST_NULLS + 1))
        joined &= (gap == 2) | (likely[rows][:-1] & likely[rows][1:])
        for skipped in range(1, _MOST_NULLS + 1):
            between = places[:-1] + skipped * step
            null = (words.take(between, mode="clip") | words.take(between + 1, mode="clip")) == 0
            joined &= null | (gap <= skipped * step)
        run = np.append(0, np.cumsum(~joined))
        objects = distinct((run << 32 | values[rows])[known[rows]]) >> 32
        objects = np.bincount(objects, minlength=run[-1] + 1)
        beside = others[places - step] | others[places + step]
        pair = ((stride == 4) | (np.bincount(run) >= _AMONG_OTHERS)) & (
            np.bincount(run, ~likely[rows]) == 0
        )
        alone = np.where(pair, _PAIR, _ALONE)
        least = np.where(np.bincount(run, beside) > 0, _AMONG_OTHERS, alone)
        found[rows[(objects >= least)[run]]] = True
    return found


def in_pointer_groups(groups: Ints, values: Ints, known: Mask) -> Mask:
    """The same for the constants that code stores in one field, or that lead into one pool."""
    names, group = np.unique(groups, return_inverse=True)
    every, objects = (
        np.bincount(distinct(keys) >> 32, minlength=len(names))
        for keys in (group << 32 | values, (group << 32 | values)[known])
    )
    tables = (objects >= _ALONE) & (objects >= _SHARE_OF_GROUP * every) & (names >= 0)
    return np.asarray(known & tables[group])
