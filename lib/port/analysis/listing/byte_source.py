"""Choose the bytes to show: in the view that was asked for, or the one that the program reads."""

import numpy as np

from port.analysis.listing.model import ShownView
from port.analysis.results.survey import Survey
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.rom.image import Program, View


class ByteSource:
    def __init__(self, program: Program, view: View | None, survey: Survey | None) -> None:
        self.program = program
        self._view = view
        self._decrypted = survey.decrypted if survey and view is None else None

    def read(self, address: int, size: int, view: View | None = None) -> tuple[bytes, ShownView]:
        """`view` is that of these bytes' own reader, where it is known."""
        if views_agree(self.program, Range(address, address + size)):
            return self.program.read(address, size, "data"), "either"
        decrypted = self._decrypted is not None and self._decrypted[address - self.program.base]
        view = self._view or view or ("opcode" if decrypted else "data")
        return self.program.read(address, size, view), view

    def array(self, span: Range) -> "np.ndarray[tuple[int], np.dtype[np.uint8]]":
        window = self._window(span)
        chosen = np.frombuffer(self.program.view(self._view or "data"), np.uint8)[window]
        if self._decrypted is not None:
            opcodes = np.frombuffer(self.program.opcodes, np.uint8)[window]
            return np.where(self._decrypted[window], opcodes, chosen).ravel()
        return chosen

    def changes(self, span: Range) -> Mask:
        """For each byte of `span`: is it the first, or in another view than the one before?"""
        return edges(
            np.zeros(span.size, np.bool_)
            if self._decrypted is None
            else self._decrypted[self._window(span)]
        )

    def _window(self, span: Range) -> slice:
        return slice(span.start - self.program.base, span.end - self.program.base)


def views_agree(program: Program, span: Range) -> bool:
    window = slice(span.start - program.base, span.end - program.base)
    return program.opcodes is program.data or program.opcodes[window] == program.data[window]


def edges(mask: Mask) -> Mask:
    changed: Mask = np.diff(mask, prepend=~mask[:1])
    return changed


def pieces(cuts: Mask, widest: int | Ints) -> Ints:
    """Where lines start, and the last one ends: at each cut, and `widest` after any other start."""
    starts = np.flatnonzero(cuts)
    counts = ((np.diff(starts, append=len(cuts)) + widest - 1) // widest).astype(np.int64)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    widths = np.repeat(np.broadcast_to(widest, starts.shape), counts)
    return np.append(np.repeat(starts, counts) + steps * widths, len(cuts))
