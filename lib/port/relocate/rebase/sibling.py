"""Align a sibling, a copy of the blocks at other addresses, with them byte for byte."""

from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.results.survey import Survey
from port.analysis.rom import Rom
from port.core import masks
from port.core.errors import ArgumentError
from port.core.masks import Mask
from port.relocate.rebase.model import Move
from port.rom.image import Program

Bytes = NDArray[np.uint8]


@attrs.frozen
class Sibling:
    """`rom` may be the game itself. Each of `places` takes one of our ranges to its twin there."""

    rom: Rom
    places: Sequence[Move]

    def __attrs_post_init__(self) -> None:
        whole = self.rom.program.range
        for place in self.places:
            if not whole.covers(place.destination):
                raise ArgumentError(
                    f"{place.destination} is not all in the sibling, {self.rom.image.name}",
                    f"It spans {whole}. A bare image needs its own base: --sibling-base.",
                )


@attrs.frozen(eq=False)
class SideBySide:
    """Each has a value for every byte of our program. Outside `compared`, theirs are ours."""

    ours: Bytes  # as the 68000 reads them
    theirs: Bytes
    decrypted: Mask
    compared: Mask


def side_by_side(survey: Survey, decrypted: Mask, sibling: Sibling) -> SideBySide:
    program = survey.program
    ours = _both_views(program)
    theirs, whole = ours.copy(), _both_views(sibling.rom.program)
    for place in sibling.places:
        here, there = place.range.start - program.base, place.to - sibling.rom.program.base
        theirs[:, here : here + place.range.size] = whole[:, there : there + place.range.size]
    compared = masks.from_ranges((place.range for place in sibling.places), program.range)
    if program.limit is not None or sibling.rom.program.limit is not None:
        unread = compared & ~survey.code & ~survey.data
        decrypted = _views_shown(ours == theirs, decrypted, unread)
    ours, theirs = (np.where(decrypted, views[0], views[1]) for views in (ours, theirs))
    return SideBySide(ours, theirs, decrypted, compared)


def _both_views(program: Program) -> Bytes:
    return np.stack([np.frombuffer(view, np.uint8) for view in (program.opcodes, program.data)])


def _views_shown(equal: Mask, guess: Mask, unread: Mask) -> Mask:
    """The cipher depends on the address, so a word is equal only in the view it was stored for."""
    size = len(guess) & ~1
    as_opcode, as_data = equal[:, :size:2] & equal[:, 1:size:2]
    shown, views = as_opcode != as_data, guess.copy()
    for start, end in zip(*masks.runs(unread[:size:2] & unread[1:size:2]), strict=True):
        if len(votes := start + np.flatnonzero(shown[start:end])):
            # A word that differs in both, as a pointer's does, goes with the nearest that shows.
            nearest = votes[np.searchsorted((votes[:-1] + votes[1:]) / 2, np.arange(start, end))]
            views[2 * start : 2 * end] = np.repeat(as_opcode[nearest], 2)
    return views
