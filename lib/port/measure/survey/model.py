"""What a survey holds. Arrays, because a retail program has about a million references."""

import enum
import functools
from typing import Literal

import attrs
import numpy as np

from port.core import masks
from port.core.address import Address
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.rom.image import Program, View


class Kind(enum.IntEnum):
    """What a reference does with its target."""

    CALL = 0
    JUMP = 1
    BRANCH = 2  # conditional
    READ = 3
    WRITE = 4
    TABLE = 5  # the base of an indexed access
    ADDRESS = 6  # lea, pea
    IMMEDIATE_ADDRESS = 7  # a constant that is used as an address
    POINTER = 8  # stored outside any instruction


class Form(enum.IntEnum):
    """How a reference is stored at its `operand`."""

    LONG = 0  # the address
    SHORT = 1  # the address as a sign-extended word
    WORD_OFFSET = 2  # signed, from `origin`
    BYTE_OFFSET = 3
    IMPLIED = 4  # nowhere: it follows from another reference, as a ladder's rungs do


class Seen(enum.IntEnum):
    """The view in which a reference's target is read."""

    DATA = 0
    OPCODE = 1


@attrs.frozen(eq=False)
class References:
    """Columns of equal length, sorted by `source`."""

    source: Ints  # the instruction, or the stored pointer
    target: Ints
    kind: Ints
    view: Ints  # Seen
    size: Ints  # bytes accessed at the target; 0 if unknown
    form: Ints
    operand: Ints  # where the address or offset is stored
    operand_view: Ints  # Seen
    origin: Ints  # what an offset counts from

    def __len__(self) -> int:
        return len(self.source)

    def where(self, chosen: Mask | Ints) -> "References":
        return References(*(column[chosen] for column in attrs.astuple(self, recurse=False)))


@attrs.frozen
class JumpTable:
    site: Address  # the jump or call
    table: Address
    entries: int
    format: Literal["word_offset", "byte_offset", "long_pointer", "branch_ladder"]
    stride: int
    view: View
    relative_to: Address | None
    # What fixed the number of entries.
    bound: Literal["check", "mask", "declared", "layout"]

    @property
    def range(self) -> Range:
        return Range(self.table, self.table + self.entries * self.stride)


@attrs.frozen
class Stop:
    """A path that ran into something that cannot be executed."""

    at: Address
    reason: Literal["illegal", "truncated", "data"]


@attrs.frozen(eq=False)
class Survey:
    program: Program
    starts: Ints  # of instructions, sorted
    lengths: Ints
    inferred: Mask  # for each instruction: no path from an entry reaches it
    functions: Ints  # entry addresses, sorted
    references: References
    jump_tables: tuple[JumpTable, ...]
    unresolved: tuple[int, ...]  # jumps and calls whose targets are not known
    stops: tuple[Stop, ...]
    odd_accesses: tuple[int, ...]  # instructions that would raise an address error

    @functools.cached_property
    def code(self) -> Mask:
        """For each byte of the program: is it part of an instruction?"""
        return masks.from_spans(self.starts, self.starts + self.lengths, self.program.range)

    @functools.cached_property
    def data(self) -> Mask:
        """For each byte: is it known to be read, and not code? Most data is only pointed at."""
        refs, whole = self.references, self.program.range
        widths = np.array([4, 2, 2, 1, 0])[refs.form]
        read = masks.from_spans(refs.target, refs.target + refs.size, whole)
        stored = masks.from_spans(refs.operand, refs.operand + widths, whole)
        tables = masks.from_ranges((table.range for table in self.jump_tables), whole)
        return (read | stored | tables) & ~self.code
