"""The abstract values of the id's dataflow, and the notes that it takes."""

from collections import defaultdict
from typing import Literal, NamedTuple

import attrs

from port.analysis.dataflow.constants import Origin
from port.analysis.field_accesses import Place
from port.fighters.numbers.curves import EVERY_ID, Curve
from port.rom.image import View

UseKind = Literal[
    "mask", "range_check", "comparison", "bit_set", "bit_test", "stored", "changed", "copy", "lost"
]
THROUGH_POINTER = "stored through a pointer"


class Addend(NamedTuple):
    """The instruction at `address` adds something unknown to `curve`."""

    address: int
    register: int | None  # that holds it; None if it is in memory
    curve: Curve


class Number(NamedTuple):
    """The id, or something computed from it."""

    curve: Curve
    loose: frozenset[Addend] = frozenset()


class Site(NamedTuple):
    """An instruction that adds a `Number` to a base."""

    address: int
    index: Number  # type: ignore[assignment]  # it hides the method of tuples
    bases: frozenset[Origin]
    pc_relative: bool = False

    @property
    def tables(self) -> list[int]:
        """The bases that are known addresses."""
        return sorted({base.value for base in self.bases if base.kind == "constant"})


class RowAddress(NamedTuple):
    site: Site
    offset: int


class Cell(NamedTuple):
    """What was read from a row."""

    site: Site
    offset: int
    size: int
    view: View


class Target(NamedTuple):
    """A cell added to a base, as offsets are."""

    cell: Cell


Value = Number | RowAddress | Cell | Target


class Flags(NamedTuple):
    """The condition codes, after a comparison of a `Number` with a constant."""

    address: int
    curve: Curve
    other: int
    size: int
    swapped: bool = False


class Event(NamedTuple):
    address: int
    kind: UseKind
    curve: Curve | None = None
    constant: int | None = None
    holds: int = 0  # for a test: the ids for which it does. For a bit set: how many bits it has
    detail: str = ""


@attrs.define
class Notes:
    """From one read of the id. Sites and events map to the ids that can get there."""

    sites: dict[Site, int] = attrs.field(factory=lambda: defaultdict(int))
    events: dict[Event, int] = attrs.field(factory=lambda: defaultdict(int))
    # What is done with a cell: "jump", "follow", "number", a base it is added to, or where it goes.
    cells: dict[Cell, set[str | int | Place]] = attrs.field(factory=lambda: defaultdict(set))
    whole: set[RowAddress] = attrs.field(factory=set)  # kept, stepped through or indexed again
    # What is added to the address of a row.
    addends: dict[Site, set[Addend]] = attrs.field(factory=lambda: defaultdict(set))
    widened: set[Site] = attrs.field(factory=set)  # only half of a sum
    ladders: set[RowAddress] = attrs.field(factory=set)  # jumped to
    copies: dict[tuple[int, Place], Number] = attrs.field(factory=dict)
    buffered: dict[int, Number] = attrs.field(factory=dict)  # by the store, which also loses it
    # Comparisons with what is no constant: the instruction, and which operand is the id.
    compared: set[tuple[int, int]] = attrs.field(factory=set)
    comparisons: set[int] = attrs.field(factory=set)  # with a constant

    def lose(self, address: int, why: str) -> None:
        self.events[Event(address, "lost", detail=why)] = EVERY_ID
