"""What instructions do to the stack pointer, and to the values on the stack."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from port.analysis.superset.sweep import Sweep
from port.core.masks import Ints, as_ints
from port.m68k.decode import SP
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_NO_DISPLACEMENT = -0x8000


class StackEffects(NamedTuple):
    """By word index, so that a walk need not decode most instructions."""

    pushed: Sequence[int]  # bytes, by `pea` and the modes -(sp) and (sp)+; negative if popped
    # The displacement of each operand that is (An), (An)+ or d(An). `rts` reads (sp)+.
    first: Sequence[int]
    second: Sequence[int]
    loads: Sequence[int]  # a bit for each register that it may set in any other way


def stack_effects(sweep: Sweep, starts: Ints) -> StackEffects:
    known = table()
    steps = (known.mode == Mode.PREDEC).astype(np.int16) - (known.mode == Mode.POSTINC)
    pushes = (steps * (known.register == SP)).sum(axis=0) * np.maximum(known.size, 2)
    pushes += 4 * known.named("pea")
    direct = (known.mode == Mode.AN) & (known.access != Access.READ)
    sets = np.bitwise_or.reduce(direct << known.register.astype(np.int64))
    sets[known.named("link", "unlk")] |= 1 << SP
    sets[known.mode[1] == Mode.LIST] = 0xFFFF
    at_zero = (known.mode == Mode.INDIRECT) | (known.mode == Mode.POSTINC) | known.named("rts")

    words = sweep.words.take(starts)
    pushed, loads = np.zeros(len(sweep.words), np.int16), np.zeros(len(sweep.words), np.uint16)
    pushed[starts], loads[starts] = pushes.take(words), sets.take(words)
    lists = starts[known.named("movem").take(words)]
    pushed[lists] *= np.bitwise_count(sweep.words.take(lists + 1))
    displacements = np.full((2, len(sweep.words)), _NO_DISPLACEMENT, dtype=np.int16)
    for slot, found in enumerate(displacements):
        found[starts[at_zero[slot].take(words)]] = 0
        at = starts[known.mode[slot].take(words) == Mode.DISP]
        found[at] = sweep.words.take(at + known.at[slot].take(sweep.words.take(at)) // 2)
    return StackEffects(*map(as_ints, (pushed, *displacements, loads)))
