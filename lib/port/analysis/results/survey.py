"""What a survey holds. Arrays, because a retail program has about a million references."""

import enum
import functools
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Literal

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.core import masks
from port.core.address import Address
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.core.result import Evidence
from port.rom.image import Program, View

SCRATCH = 0x0303  # d0, d1, a0 and a1: what an unknown routine is taken to change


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
    ANCHOR = 9  # what an indexed jump counts from; it matters only when code moves


class Form(enum.IntEnum):
    """How a reference is stored at its `operand`."""

    LONG = 0  # the address
    SHORT = 1  # the address as a sign-extended word
    WORD_OFFSET = 2  # signed, from `origin`
    BYTE_OFFSET = 3
    # Nowhere that could be rewritten. It holds while the target keeps its distance from `origin`.
    IMPLIED = 4
    LONG_OFFSET = 5


WIDTHS = np.array([4, 2, 2, 1, 0, 4])  # of the operand, by form
TableFormat = Literal[
    "word_offset", "byte_offset", "long_offset", "word_pointer", "long_pointer", "branch_ladder"
]
# What fixed a table's length: a comparison or a mask on its index, a plugin, a hint, or layout.
Bound = Literal["check", "mask", "declared", "hinted", "layout"]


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
    rule: Ints  # Rule

    def __len__(self) -> int:
        return len(self.source)

    @property
    def proven(self) -> Mask:
        """Which are addresses for certain. Only these may be rewritten, or end a table or block."""
        return self.rule < Rule.POINTER_LIKE

    def where(self, chosen: Mask | Ints) -> "References":
        if chosen.dtype == np.bool_:
            chosen = np.flatnonzero(chosen)  # once, and not for each column
        return References(*(column[chosen] for column in attrs.astuple(self, recurse=False)))

    @staticmethod
    def of(rows: Iterable[tuple[int, ...]]) -> "References":
        """From rows that hold a value for each column."""
        columns = len(attrs.fields(References))
        return References(*np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, columns).T)

    @staticmethod
    def joined(*parts: "References") -> "References":
        order = np.argsort(np.concatenate([part.source for part in parts]), kind="stable")
        columns = zip(*(attrs.astuple(part, recurse=False) for part in parts), strict=True)
        return References(*(np.concatenate(column, dtype=np.int64)[order] for column in columns))


@attrs.frozen
class JumpTable:
    site: Address  # the jump or call
    table: Address
    entries: int
    format: TableFormat
    stride: int
    view: View
    relative_to: Address | None
    bound: Bound

    @property
    def range(self) -> Range:
        return Range(self.table, self.table + self.entries * self.stride)


@attrs.frozen
class DataTable:
    """Something in the program that an instruction reads with an index, or steps through."""

    address: Address
    reader: Address
    size: int  # of each read
    stride: int | None
    view: View
    count: int | None  # the most rows that the index can reach
    bound: Literal["check", "mask", "unknown"]


@attrs.frozen
class Stop:
    """A path into something that cannot be executed, or a vector that was not followed."""

    at: Address
    reason: Literal["illegal", "truncated", "data", "vector"]


@attrs.frozen(eq=False)
class Survey:
    program: Program
    starts: Ints  # of instructions, sorted
    lengths: Ints
    inferred: Mask  # for each instruction: no path from an entry reaches it
    functions: Ints  # entry addresses, sorted
    references: References  # proven, or by the rule POINTER_LIKE only likely
    doubts: References  # other values that may be addresses and may be numbers
    jump_tables: tuple[JumpTable, ...]
    data_tables: tuple[DataTable, ...]
    # For each byte: is it known to be read, and not code? Most data is only pointed at.
    data: Mask
    decrypted: Mask  # for each byte: is it read in the opcode view?
    unresolved: tuple[int, ...]  # jumps and calls whose targets are not all known
    handlers: Mapping[int, tuple[int, ...]]  # code stored where an unresolved jump looks for it
    causes: Mapping[int, tuple[Rule, int | None]]  # why each run was entered, and from where
    never_return: frozenset[int]  # calls that do not come back
    stops: tuple[Stop, ...]
    odd_accesses: tuple[int, ...]  # instructions that would raise an address error
    # Rows of an instruction that loads an address, and another address that is reached from it.
    displaced: Ints

    def is_inferred(self, address: int) -> bool:
        """Does an instruction that no path reaches start here?"""
        index = int(self.starts.searchsorted(address))
        found = index < len(self.starts) and self.starts.item(index) == address
        return found and bool(self.inferred[index])

    def evidence(self, rule: Rule, source: int) -> Evidence:
        """What is measured in inferred code is itself only inferred."""
        guessed = rule.evidence == "measured" and self.is_inferred(source)
        return "inferred" if guessed else rule.evidence

    @functools.cached_property
    def unproven(self) -> References:
        """Every value that could be an address, and is not proven to be one."""
        return References.joined(self.references.where(~self.references.proven), self.doubts)

    @functools.cached_property
    def code(self) -> Mask:
        """For each byte of the program: is it part of an instruction?"""
        return masks.from_spans(self.starts, self.starts + self.lengths, self.program.range)
