"""Code or data? How much more like code each even offset looks, in bits."""

import functools

import numpy as np
from numpy.typing import NDArray

from port.analysis.superset import word_costs
from port.analysis.superset.word_costs import Bits
from port.core.masks import Ints, Mask
from port.m68k.forms import Access, Mode
from port.m68k.table import table

Words = NDArray[np.uint16]
Index = NDArray[np.int32]

_ECHO_DISTANCES = (1, 2, 3, 4, 6, 8)  # in words: the usual sizes of rows and records
_MONOTONOUS = 24  # echoes among 32 words; code has about 8
_SHORT_RUNS = 3  # rounds of `run_scores`
_TEXT_BITS = 10
_ARBITRARY, _PER_ARBITRARY_NEIGHBOUR = 15, 2.5
_MOST_FOR_EXTENSION = 3  # an operand says little; the first word has to carry the verdict
_MOST_FOR_FIRST = np.array([np.inf, 0], dtype=np.float32)  # if it is new, and if it repeats


def printable(values: NDArray[np.uint8]) -> Mask:
    return np.asarray(((values - np.uint8(0x20)) < 0x5F) | (values == 0x0A))


def bits_as_data(words: Words) -> Bits:
    """What each word costs as data, text included."""
    bits = word_costs.data_bits().take(words)
    letters = printable(words.view(np.uint8)).view(np.uint16) == 0x0101
    run = letters[:-4] & letters[1:-3] & letters[2:-2] & letters[3:-1] & letters[4:]
    text = np.zeros(len(words), dtype=np.bool_)
    for shift in range(5):
        text[shift : len(run) + shift] |= run
    np.copyto(bits, np.float32(_TEXT_BITS), where=text)
    # Numbers come in company. One between two arbitrary words is more likely an operand.
    arbitrary = (bits > _ARBITRARY).astype(np.float32)
    bits[1:-1] += _PER_ARBITRARY_NEIGHBOUR * (arbitrary[:-2] + arbitrary[2:])
    np.minimum(bits, 16, out=bits)
    return bits


def echoes(words: Words) -> Mask:
    """Words that equal or nearly equal one shortly before, as in tables and pictures."""
    found = np.zeros(len(words), dtype=np.bool_)
    for distance in _ECHO_DISTANCES:
        found[distance:] |= words[distance:] == words[:-distance]
    for distance in (1, 2, 4):
        found[distance:] |= (words[distance:] - words[:-distance] + np.uint16(4)) <= 8
    return found


def _monotonous(repeated: Mask) -> Mask:
    """Words in a stretch where most are echoes."""
    count = repeated.view(np.uint8).copy()
    for half in (1, 2, 4, 8, 16):  # sums over 32 words, by doubling
        count[:-half] += count[half:]
    return np.roll(count >= _MONOTONOUS, 16)


@functools.cache
def _roles() -> tuple[NDArray[np.uint8], Bits]:
    """The role of each of a first word's four extension words, and each role's costs."""
    known, costs = table(), word_costs.extension_bits()
    number = {role: n for n, role in enumerate(costs, 1)}
    roles = np.zeros((4, 0x10000), dtype=np.uint8)
    for slot in (0, 1):
        mode, access = known.mode[slot], known.access[slot]
        even = ((known.size > 1) & ~known.named("movep")) | (access == Access.GOTO)
        immediate = mode == Mode.IMMEDIATE
        absolute = (mode == Mode.SHORT) | (mode == Mode.LONG)
        low_half = (mode == Mode.LONG).astype(np.uint8)
        for chosen, role, further in (
            (mode == Mode.DISP, "displacement", 0),
            ((mode == Mode.DISP) & even, "even displacement", 0),
            ((mode == Mode.INDEX) | (mode == Mode.PC_INDEX), "index", 0),
            (mode == Mode.LONG, "bank", 0),
            (absolute, "address", low_half),
            (absolute & even, "even address", low_half),
            ((mode == Mode.PC_DISP) | (mode == Mode.BRANCH16), "reach", 0),
            ((mode == Mode.SHORT) & (access == Access.ADDRESS), "short address", 0),
            (immediate, "number", 0),
            (immediate & (known.size == 1), "byte", 0),
            (immediate & (known.size == 4), "number", 1),
            (mode == Mode.LIST, "list", 0),
        ):
            position = known.at[slot] // 2 - 1 + further
            roles[position[chosen], word_costs.WORDS[chosen]] = number[role]
    return roles, np.concatenate([np.zeros(0x10000, dtype=np.float32), *costs.values()])


def extension_costs(banks: range) -> Bits:
    """By role and word. `banks` are the high words of the program's own addresses."""
    costs, first = _roles()[1].copy(), (1 + list(word_costs.extension_bits()).index("bank")) << 16
    costs[first + banks.start : first + banks.stop] = 1 + np.log2(len(banks))
    return costs


def gains(words: Words, stored: Words, at: Ints, costs: Bits) -> Bits:
    """Bits saved by reading the words from each of `at` as one instruction rather than as data.

    `stored` is the data view. Where that is orderly, the opcode view is noise, not code.
    """
    as_data, repeated = bits_as_data(words), echoes(words)
    if stored is not words:
        as_data = np.minimum(as_data, bits_as_data(stored))
        repeated |= echoes(stored)
    dull = _monotonous(repeated)
    repeated |= dull
    first = words.take(at).astype(np.intp)
    gain = as_data.take(at) - word_costs.opcode_bits().take(first)
    gain = np.minimum(gain, _MOST_FOR_FIRST.take(repeated.view(np.uint8).take(at)))
    gain -= dull.take(at) * np.float32(0.5)
    roles, longer = _roles()[0], np.arange(len(at))
    for position in range(4):
        role = roles[position].take(first)
        kept = np.flatnonzero(role > 0)
        longer, first = longer.take(kept), first.take(kept)
        where = at.take(longer) + (position + 1)
        cost = costs.take(role.take(kept).astype(np.intp) << 16 | words.take(where))
        most = ~repeated.take(where) * np.float32(_MOST_FOR_EXTENSION)
        gain[longer] += np.minimum(as_data.take(where) - cost, most)
    return np.asarray(gain)


def run_scores(gain: Bits, floor: Bits, following: Index, rounds: int = 32) -> Bits:
    """Solve `score[i] = max(gain[i] + score[following[i]], floor[i])`; -1 follows the last.

    Each round joins a stretch of instructions to the next stretch, so lengths double. Runs are
    cut short after 2**rounds instructions.
    """
    # A last row that gains nothing and follows itself, so that a round need not leave any out.
    gain, floor = np.append(gain, np.float32(0)), np.append(floor, np.float32(-np.inf))
    after = np.append(following, -1).astype(np.intp)
    after += (after < 0) * len(after)
    rows: slice | Ints = slice(None)
    for done in range(rounds):
        if done >= _SHORT_RUNS:  # by now, most runs in data have ended
            unfinished = np.flatnonzero(after[rows] < len(following))
            rows = unfinished if isinstance(rows, slice) else rows[unfinished]
            if not len(rows):
                break
        onward = after[rows]
        floor[rows] = np.maximum(floor[rows], gain[rows] + floor.take(onward))
        gain[rows] += gain.take(onward)
        after[rows] = after.take(onward)
    return np.asarray(np.maximum(gain, floor)[:-1])
