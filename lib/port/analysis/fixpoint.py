"""Solve a backward bit-vector dataflow problem for a whole program at once."""

from typing import NamedTuple

import numpy as np

from port.core.masks import Ints, Mask, distinct
from port.m68k.effects import Registers


class Edges(NamedTuple):
    """Each source takes those bits of its target's value that `mask` has."""

    source: Ints
    target: Ints
    mask: Registers


def solve(own: Registers, onward: Registers, *edges: Edges) -> Registers:
    """The least values with `value[i] = own[i] | value[i + 1] & onward[i]`, and what edges bring.

    Straight runs are solved by doubling, and the rest by a worklist, so the time is linear.
    """
    if not len(own):
        return own
    source, target, mask = (np.concatenate(column) for column in zip(*edges, strict=True))
    is_last = onward == 0
    is_last[source] = is_last[target - 1] = is_last[-1] = True
    lasts, block = np.flatnonzero(is_last), np.cumsum(is_last, dtype=np.int32) - is_last
    own, passes = _to_block_ends(own, onward, is_last)

    runs_on = lasts[:-1][onward[lasts[:-1]] != 0]
    source, target = np.concatenate([source, runs_on]), np.concatenate([target, runs_on + 1])
    mask = np.concatenate([mask, onward[runs_on]])
    taken = np.zeros(len(lasts), np.uint16)  # what each block's last node takes from elsewhere
    np.bitwise_or.at(taken, block[source], own[target] & mask)
    _spread(taken, block[source], block[target], mask & passes[target])
    return np.asarray(own | taken[block] & passes)


def _to_block_ends(own: Registers, onward: Registers, is_last: Mask) -> tuple[Registers, Registers]:
    """For each node: what the rest of its block gives it, and lets through from beyond."""
    own, passes = own.copy(), np.where(is_last, np.uint16(0xFFFF), onward)
    unfinished, step = np.where(is_last, np.uint16(0), np.uint16(0xFFFF)), 1
    while unfinished.any():
        own[:-step] |= own[step:] & passes[:-step] & unfinished[:-step]
        passes[:-step] &= passes[step:] | ~unfinished[:-step]
        unfinished[:-step] &= unfinished[step:]
        step *= 2
    return own, passes


def _spread(values: Registers, source: Ints, target: Ints, mask: Registers) -> None:
    order = np.argsort(target, kind="stable")
    source, target, mask = source[order], target[order], mask[order]
    counts = np.bincount(target, minlength=len(values))
    ends, changed = counts.cumsum(), np.flatnonzero(values)
    while len(changed):
        count = counts[changed]
        edge = np.repeat(ends[changed] - count.cumsum(), count)
        edge += np.arange(len(edge))
        takers = source[edge]
        new = values[target[edge]] & mask[edge] & ~values[takers]
        gains = np.flatnonzero(new)
        np.bitwise_or.at(values, takers[gains], new[gains])
        changed = distinct(takers[gains])
