"""The records that discovery returns: tables, their readers, and other uses of the id."""

from collections.abc import Iterable, Mapping
from typing import Literal

import attrs

from port.analysis.extents.boundaries import EndReason
from port.analysis.extents.id_tables import IDS
from port.analysis.field_accesses import Place
from port.core.address import Address, FighterId, Offset
from port.core.ranges import Range
from port.fighters.numbers.values import UseKind
from port.games.records import LINK_SIZES, IdTable, RowKind
from port.rom.image import View

# `possible` means that something speaks against it. Nothing is built on what is only possible.
Confidence = Literal["sure", "likely", "possible"]
CONFIDENCES: tuple[Confidence, ...] = ("sure", "likely", "possible")


@attrs.frozen(order=True)
class SecondIndex:
    """An instruction that adds a variable to the id, or to the address of its row."""

    address: Address
    step: int  # how far apart two fighters are in what it adds to
    register: int | None = attrs.field(order=False)  # of the variable; None if it is in memory


@attrs.frozen
class Reader:
    """An instruction that reads an id's row, or takes its address."""

    address: Address
    id_read: Address  # where the id, or a copy of it, was read
    pc_relative: bool
    names_table: tuple[Address, ...]  # the instructions that hold the table's address
    # For each id, the row that it reads; None if a test keeps that id away.
    rows: tuple[int | None, ...] = attrs.field(repr=False)
    second_indexes: tuple[SecondIndex, ...] = ()


@attrs.frozen
class DiscoveredTable:
    name: str  # the declared one, or else made from the address
    address: Address  # of the row for id 0
    stride: int
    kind: RowKind
    view: View
    size: int  # bytes of each row that are this table's
    count: int | None
    bound: EndReason  # what fixed the count
    room: int  # rows before the next thing known; the count is at most this
    followed_by: EndReason  # what that thing is
    confidence: Confidence
    evidence: str
    readers: tuple[Reader, ...]
    is_declared: bool = False
    first_row: int = 0  # those before it are not there: the reader subtracts, or keeps them away
    # False if the first ids have no row, or ids share rows by division. A plugin cannot say that.
    regular: bool = True
    # The second index of a table with a row for each id and a column for each opponent.
    across: bool = False
    added_to: tuple[Address, ...] = ()  # the places in the program that its rows are offsets from

    @property
    def range(self) -> Range:
        """The rows that it is known to have, or else the first."""
        rows = self.first_row, max((self.count or 0) - 1, self.first_row)
        first, last = (self.address + row * self.stride for row in rows)
        return Range(first, last + self.size)

    def declared(self) -> IdTable:
        """As a plugin would declare it."""
        size = None if self.kind in LINK_SIZES or self.size == self.stride else self.size
        place = (self.name, self.address, self.stride, self.kind, self.view)
        return IdTable(*place, count=self.count, reader=self.readers[0].address, size=size)


@attrs.frozen
class IndirectTable:
    """The id indexes something whose address is not a constant of the program."""

    reader: Address
    stride: int
    through: Literal["directory", "ram", "pointer"]
    address: Address | None  # of the directory of pointers, or of the table in RAM
    arrays: tuple[Address, ...]  # what the directory points at; each has a row for every id
    confidence: Confidence


@attrs.define
class DirectoryReading:
    """What the readers of one directory do with the rows of its arrays."""

    regular: bool = True  # the arrays start with the row of id 0
    loaders: set[int] = attrs.field(factory=set)  # they load an array's address
    # For each offset and size within a row: "jump", "follow", and the bases that it is added to.
    uses: dict[tuple[int, int], set[str | int]] = attrs.field(factory=dict)


@attrs.frozen
class IdUse:
    """Something that an instruction does with the id, other than index a table."""

    address: Address
    kind: UseKind
    id_read: Address
    confidence: Confidence
    on_copy: bool
    instruction: str
    constant: int | None = None  # the mask, the bits of a set, or the number stored
    # For each id. Mask: the lowest id that gives the same result. Test: 1 if it holds. Bit set:
    # the bit. Stored: 1 for that id. None if the id does not get here.
    outcomes: tuple[int | None, ...] = attrs.field(default=(), repr=False)
    detail: str = ""
    width: int = 0  # of a bit set

    @property
    def is_set(self) -> bool:
        return self.kind == "bit_set" and self.constant is not None

    @property
    def tests_set(self) -> bool:
        return self.is_set and self.instruction.startswith(("btst", "lsr", "asr", "ror"))

    def has(self, id: int) -> bool:
        """Of a bit set: is the id in it?"""
        return bool((self.constant or 0) >> (self.outcomes[id] or 0) % self.width & 1)

    def folds(self, id: int) -> bool:
        """Of a mask: does it turn the id into another?"""
        return self.outcomes[id] not in (None, id)

    def singles_out(self, id: int, cast: Iterable[int]) -> str | None:
        """How it treats this fighter unlike the rest, if it does."""
        if self.confidence == "possible" or not self.outcomes or self.outcomes[id] is None:
            return None
        if self.kind in ("comparison", "stored") and self.outcomes[id]:
            return "stores the fighter's id" if self.kind == "stored" else "tests for the fighter"
        if self.is_set and self.instruction.startswith("btst") and self.has(id):
            return f"has the fighter in the set {self.constant:#x}"
        ways = [self.outcomes[other] for other in cast if other < IDS]
        apart = 2 * ways.count(self.outcomes[id]) < len(ways)
        is_test = self.kind in ("range_check", "bit_test")
        return "sets the fighter apart from most of the cast" if is_test and apart else None


@attrs.frozen
class IdField:
    offset: Offset
    size: int
    step: int

    @property
    def ids(self) -> range:
        return range(0, IDS, self.step)


@attrs.frozen
class Discovery:
    field: IdField
    structs: tuple[Address, ...]  # in RAM, as far as code names them
    reads: int  # of the field and of its copies
    cast: tuple[FighterId, ...]
    tables: tuple[DiscoveredTable, ...]  # with those that are only possible
    indirect: tuple[IndirectTable, ...]
    uses: tuple[IdUse, ...]
    rows_for_cast: int | None = None  # what most tables have, if the declared cast needs more
    directories: Mapping[int, DirectoryReading] = attrs.field(factory=dict)  # by address

    def is_id(self, place: Place | None) -> bool:
        """Does it end where the id field does, in any struct or in a known one?"""
        base = place and place.at + place.size - self.field.offset - self.field.size
        return base == 0 or base in self.structs
