"""The result of a survey: instructions, routines, tables and cross-references."""

import functools
from collections.abc import Mapping
from typing import Literal

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Xrefs
from port.core import masks
from port.core.address import Address
from port.core.masks import Ints, Mask
from port.core.memo import Memo
from port.core.ranges import Range
from port.core.result import Evidence
from port.rom.image import Program, View

TableFormat = Literal[
    "word_offset", "byte_offset", "long_offset", "word_pointer", "long_pointer", "branch_ladder"
]
# What fixed a table's length: a comparison or a mask on its index, a plugin, a hint, or layout.
Bound = Literal["check", "mask", "declared", "hinted", "layout"]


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

    def reach(self, rows: int) -> int:
        """The bytes from its start to the end of the read in the last of so many rows."""
        return (rows - 1) * (self.stride or self.size) + self.size


@attrs.frozen
class Stop:
    """A path into something that cannot be executed, or a vector that was not followed."""

    at: Address
    reason: Literal["illegal", "truncated", "data", "vector"]


@attrs.frozen(eq=False)
class Causes:
    """Why each run of instructions was entered. Columns, sorted by `start`."""

    start: Ints
    rule: Ints
    source: Ints  # what led there; -1 if nothing did

    def __len__(self) -> int:
        return len(self.start)

    def of(self, address: int) -> tuple[int, Rule, int | None]:
        """The row of the last run that starts at or before `address`."""
        row = int(self.start.searchsorted(address, "right")) - 1
        source = self.source.item(row)
        return self.start.item(row), Rule(self.rule.item(row)), source if source >= 0 else None


@attrs.frozen(eq=False)
class Survey(Memo):
    program: Program
    starts: Ints  # of instructions, sorted
    lengths: Ints
    inferred: Mask  # for each instruction: no path from an entry reaches it
    functions: Ints  # entry addresses, sorted
    references: Xrefs  # proven, or by the rule POINTER_LIKE only likely
    doubts: Xrefs  # other values that may be addresses and may be numbers
    # Sources whose value is proved a number: stored longs, and instructions that load or read one.
    numbers: Ints
    jump_tables: tuple[JumpTable, ...]
    data_tables: tuple[DataTable, ...]
    # For each byte: is it known to be read, and not code? Most data is only pointed at.
    data: Mask
    decrypted: Mask  # for each byte: is it read in the opcode view?
    unresolved: tuple[int, ...]  # jumps and calls whose targets are not all known
    handlers: Mapping[int, tuple[int, ...]]  # code stored where an unresolved jump looks for it
    causes: Causes
    never_return: frozenset[int]  # calls that do not come back
    stops: tuple[Stop, ...]
    odd_accesses: tuple[int, ...]  # instructions that would raise an address error
    # Rows of an instruction that loads an address, and another address that is reached from it.
    displaced: Ints

    def is_instruction(self, address: int) -> bool:
        index = int(self.starts.searchsorted(address))
        return index < len(self.starts) and self.starts.item(index) == address

    def is_inferred(self, address: int) -> bool:
        """Does an instruction that no path reaches start here?"""
        index = int(self.starts.searchsorted(address))
        found = index < len(self.starts) and self.starts.item(index) == address
        return found and bool(self.inferred[index])

    def from_inferred_code(self, refs: Xrefs) -> Mask:
        return np.isin(refs.source, self.starts[self.inferred], kind="table")

    def evidence(self, rule: Rule, source: int) -> Evidence:
        """What is measured in inferred code is itself only inferred."""
        guessed = rule.evidence == "measured" and self.is_inferred(source)
        return "inferred" if guessed else rule.evidence

    @functools.cached_property
    def proven(self) -> Xrefs:
        return self.references.where(self.references.proven)

    @functools.cached_property
    def unproven(self) -> Xrefs:
        """Every value that could be an address, and is not proven to be one."""
        return Xrefs.joined(self.references.where(~self.references.proven), self.doubts)

    @functools.cached_property
    def code(self) -> Mask:
        """For each byte of the program: is it part of an instruction?"""
        return masks.from_spans(self.starts, self.starts + self.lengths, self.program.range)

    @property
    def reached_code(self) -> Mask:
        """The same for the instructions that a path from an entry reaches. It is not kept."""
        starts, lengths = self.starts[~self.inferred], self.lengths[~self.inferred]
        return masks.from_spans(starts, starts + lengths, self.program.range)
