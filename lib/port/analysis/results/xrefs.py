"""The cross-reference record: who refers to what, how it is stored, and how sure that is."""

import enum
import functools
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.rom.image import View

LOWEST = 0x40  # smaller values are numbers, even where the program starts at 0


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


TAKES_ADDRESS = (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER, Kind.TABLE)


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


class Seen(enum.IntEnum):
    """The view in which a reference's target is read."""

    DATA = 0
    OPCODE = 1


class XrefConfidence(enum.IntEnum):
    """How sure it is that a value is an address. The rule decides."""

    CHANCE = 0  # it lies in the program, as thousands of numbers do
    WEAK = 1  # it is taken for a number, but code handles it or its neighbours are pointers
    POSSIBLE = 2  # it could be either: a doubt
    LIKELY = 3
    PROVEN = 4  # only these may be rewritten, or end a table or block


_UNPROVEN = {
    Rule.POINTER_LIKE: XrefConfidence.LIKELY,
    Rule.LOOKALIKE: XrefConfidence.POSSIBLE,
    Rule.COMPARED: XrefConfidence.POSSIBLE,
    Rule.MOVED_CONSTANT: XrefConfidence.WEAK,
    Rule.READ_AS_LONG: XrefConfidence.WEAK,
    Rule.CHAINED: XrefConfidence.WEAK,
    Rule.IN_A_ROW: XrefConfidence.WEAK,
    Rule.IN_RANGE: XrefConfidence.CHANCE,
}
_ENUMS = ("kind", "view", "form", "operand_view", "rule")  # columns that are kept in bytes
_BY_RULE = np.full(max(Rule) + 1, XrefConfidence.PROVEN, np.int8)
_BY_RULE[list(_UNPROVEN)] = list(_UNPROVEN.values())


class Xref(NamedTuple):
    """One cross-reference."""

    source: int  # the instruction, or the stored pointer
    target: int
    kind: int  # Kind
    view: int  # Seen
    size: int  # bytes accessed at the target; 0 if unknown
    form: int  # Form
    operand: int  # where the address or offset is stored
    operand_view: int  # Seen
    origin: int  # what an offset counts from
    rule: int  # Rule

    @property
    def confidence(self) -> XrefConfidence:
        return XrefConfidence(_BY_RULE.item(self.rule))

    @property
    def is_doubt(self) -> bool:
        return self.rule in _UNPROVEN

    @property
    def width(self) -> int:
        return int(WIDTHS.item(self.form))

    @property
    def stored_in(self) -> View:
        return "opcode" if self.operand_view else "data"

    @property
    def is_absolute(self) -> bool:
        return self.form <= Form.SHORT

    @property
    def origin_home(self) -> int:
        """A short branch counts from the word after it, but that distance moves with the branch."""
        return self.source if self.rule == Rule.OPERAND else self.origin


@attrs.frozen(eq=False)
class Xrefs:
    """A column for each field of `Xref`, sorted by `source`. A retail program has a million."""

    source: Ints
    target: Ints
    kind: Ints
    view: Ints
    size: Ints
    form: Ints
    operand: Ints
    operand_view: Ints
    origin: Ints
    rule: Ints

    def __len__(self) -> int:
        return len(self.source)

    def __iter__(self) -> Iterator[Xref]:
        columns = (column.tolist() for column in attrs.astuple(self, recurse=False))
        return map(Xref._make, zip(*columns, strict=True))

    @property
    def confidence(self) -> Ints:
        return np.asarray(_BY_RULE.take(self.rule))

    def at_least(self, confidence: XrefConfidence) -> Mask:
        return np.asarray((confidence <= _BY_RULE).take(self.rule))

    @property
    def proven(self) -> Mask:
        return self.at_least(XrefConfidence.PROVEN)

    def into(self, start: int, end: int) -> "Xrefs":
        """Those that lead from `start` up to `end`, in the order of their targets."""
        order, targets = self._by_target
        return self.where(order[slice(*targets.searchsorted((start, end)))])

    def last_target(self, most: int) -> int:
        """The highest that is at most `most`, or -1."""
        targets = self._by_target[1]
        count = int(targets.searchsorted(most, "right"))
        return targets.item(count - 1) if count else -1

    @functools.cached_property
    def _by_target(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.target, kind="stable")
        return order, self.target[order]

    def stored_bytes(self, whole: Range) -> Mask:
        """For each byte: is it part of one of these operands or pointers?"""
        return masks.from_spans(self.operand, self.operand + WIDTHS[self.form], whole)

    def where(self, chosen: Mask | Ints) -> "Xrefs":
        if chosen.dtype == np.bool_:
            chosen = np.flatnonzero(chosen)  # once, and not for each column
        return Xrefs(*(column[chosen] for column in attrs.astuple(self, recurse=False)))

    @staticmethod
    def of(rows: Iterable[tuple[int, ...]]) -> "Xrefs":
        """From rows that hold a value for each column."""
        columns = len(attrs.fields(Xrefs))
        return Xrefs(*np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, columns).T)

    @staticmethod
    def of_longs(at: Ints, targets: Ints, stored_in: Seen, rule: Rule | Ints) -> "Xrefs":
        """Pointers that are stored outside any instruction."""
        constants = (Kind.POINTER, Seen.DATA, 0, Form.LONG, stored_in, rule)
        kind, view, size, form, seen, why = (np.full(len(at), c, np.int64) for c in constants)
        return Xrefs(at, targets, kind, view, size, form, at, seen, at, why)

    @staticmethod
    def joined(*parts: "Xrefs") -> "Xrefs":
        order = np.argsort(np.concatenate([part.source for part in parts]), kind="stable")
        columns = zip(*(attrs.astuple(part, recurse=False) for part in parts), strict=True)
        types: list[Any] = [np.int8 if name in _ENUMS else np.int64 for name in Xref._fields]
        whole = (np.concatenate(c, dtype=kind) for c, kind in zip(columns, types, strict=True))
        return Xrefs(*(column.take(order) for column in whole))
