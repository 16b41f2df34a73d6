"""Edit units: the instructions, pointers, rows and values that must change as a whole."""

import enum
from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.results.xrefs import WIDTHS, Form, Kind
from port.analysis.rom import Rom
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.games.layout import known_rows
from port.hacks.common_arrays import Frame

_LONGEST_TABLE = 0x400  # rows of an undeclared table whose index is known to reach them


class EditUnit(enum.IntEnum):
    """Where several hold a byte, the later one names it."""

    BYTES = 0
    VALUE = 1
    POINTER = 2
    INSTRUCTION = 3
    ROW = 4


@attrs.frozen(eq=False)
class EditUnits:
    """Columns of equal length. Units may overlap."""

    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    kinds: NDArray[np.int32]

    @staticmethod
    def of(rom: Rom) -> "EditUnits":
        parts = [(at, at + size, np.full(len(at), kind, np.int8)) for kind, at, size in _units(rom)]
        return EditUnits(*(np.concatenate(c, dtype=np.int32) for c in zip(*parts, strict=True)))

    def touched(self, frame: Frame, mask: Mask) -> "EditUnits":
        """Those that hold a byte of `mask`."""
        marked = np.flatnonzero(mask) + frame.whole.start
        hit = marked.searchsorted(self.starts) < marked.searchsorted(self.ends)
        return EditUnits(self.starts[hit], self.ends[hit], self.kinds[hit])

    def __add__(self, other: "EditUnits") -> "EditUnits":
        columns = zip(*(attrs.astuple(u, recurse=False) for u in (self, other)), strict=True)
        return EditUnits(*map(np.concatenate, columns))

    def around(self, frame: Frame, mask: Mask) -> Mask:
        """`mask`, widened to whole units."""
        hit = self.touched(frame, mask)
        return mask | frame.mask(map(Range, hit.starts.tolist(), hit.ends.tolist()))

    def kinds_by_byte(self, frame: Frame) -> NDArray[np.uint8]:
        found = np.zeros(frame.whole.size, np.uint8)
        for kind in EditUnit:
            if (these := self.kinds == kind).any():
                found[masks.from_spans(self.starts[these], self.ends[these], frame.whole)] = kind
        return found


def _units(rom: Rom) -> Iterator[tuple[EditUnit, Ints, Ints | int]]:
    survey, whole = rom.survey, rom.program.range
    refs = survey.references
    yield EditUnit.INSTRUCTION, survey.starts, survey.lengths
    stored = ~survey.code[np.clip(refs.operand - whole.start, 0, whole.size - 1)]
    stored &= refs.form != Form.IMPLIED
    yield EditUnit.POINTER, refs.operand[stored], WIDTHS[refs.form[stored]]
    read = refs.where((refs.kind == Kind.READ) & (refs.size > 1) & (refs.size <= 4))
    yield EditUnit.VALUE, read.target, read.size
    for found in survey.data_tables:
        if found.stride and 1 < found.size <= 4 and 0 < (found.count or 0) <= _LONGEST_TABLE:
            yield (
                EditUnit.VALUE,
                found.address + found.stride * np.arange(found.count or 0),
                found.size,
            )
    if game := rom.game:
        for table in game.tables:
            rows = np.arange(known_rows(game, table))
            yield EditUnit.ROW, table.address + table.stride * rows, table.row_size
