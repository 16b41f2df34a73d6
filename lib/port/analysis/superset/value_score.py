"""Pointer or number? What a value alone says, in bits, before any code is known."""

import numpy as np
from numpy.typing import NDArray

from port.analysis.superset import word_costs
from port.core.masks import Ints
from port.rom.image import Program

Scores = NDArray[np.float64]


def scale(program: Program) -> float:
    """How many places a pointer can lead to. Even a small program has some room."""
    return float(max(len(program.data), 0x4000))


def value_worth(program: Program, values: Ints, stored_at: Ints) -> Scores:
    """How much likelier each value is as an address, whatever is there."""
    odds, low = word_costs.number_odds(), values & 0xFFFF
    # Half of all pointers lead somewhere near, at any scale of nearness.
    size = scale(program)
    as_pointer = 0.5 / size + 0.5 / (2 * np.log(size) * (np.abs(values - stored_at) + 32))
    # As two words, or as one long. Only a word has its negative numbers just below 0x10000.
    as_words, as_long = odds[values >> 16] * odds[low], 0.02 / (values + 2)
    as_number = np.where(
        (values < 0x10000) & (low < 0xFFFE), np.minimum(as_words, 8 * as_long), as_words
    )
    bits: Scores = np.log2(as_pointer / as_number)
    bits -= 2 * ((low & 0xFF == 0xFF) | (values % 1000 == 0))
    bits -= 3 * (np.bitwise_count(values + (values & 1)) <= 2)
    return bits
