"""Bytes that hold nothing: those in a run of 0x00 or 0xFF, as stored or once decrypted."""

import numpy as np

from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range
from port.rom.image import Program

_SHORTEST = 8  # as for a run that capacity is told is free


def filled(program: Program, chosen: Mask) -> Mask:
    """Those of the `chosen` bytes that are not blank."""
    left = chosen.copy()
    if not left.any():
        return left
    first, last = int(left.argmax()), len(left) - int(left[::-1].argmax())
    near = Range(max(first - _SHORTEST, 0), min(last + _SHORTEST, len(left)))
    for view in (program.data, program.opcodes):
        cells = np.frombuffer(view, np.uint8)[near.start : near.end]
        for fill in (0x00, 0xFF):
            starts, ends = masks.runs(cells == fill)
            long = ends - starts >= _SHORTEST
            blank = masks.from_spans(starts[long], ends[long], Range(0, near.size))
            left[near.start : near.end] &= ~blank
    return left
