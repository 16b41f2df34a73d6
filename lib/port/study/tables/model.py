"""The records of a table study: id tables, their readers, and id checks."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.address import Address, FighterId
from port.core.ranges import Range
from port.core.result import Finding
from port.fighters.discovery.model import IdUse, IndirectTable
from port.games.records import RowKind
from port.rom.image import Program, View

Kind = Literal[RowKind, "ladder"]  # a ladder's rows are branches
LINKS = ("code_pointer", "data_pointer", "code_offset", "data_offset", "ladder")
RELATIVE = ("code_offset", "data_offset", "ladder")


@attrs.frozen(order=True)
class Spot:
    """An instruction that may have to be replaced by a longer one."""

    address: Address
    # It and its neighbours, as far as nothing enters among them: a jump may take their place.
    run: tuple[Address, ...]

    def shifted(self, by: int) -> "Spot":
        return Spot(self.address + by, tuple(at + by for at in self.run))


@attrs.frozen
class Routes:
    """All that has to change if a table moves."""

    holders: tuple[Spot, ...] = ()  # hold its address, for it alone
    sharers: tuple[Spot, ...] = ()  # index it from a base that serves other things too
    adders: tuple[Spot, ...] = ()  # turn one of its data offsets into an address
    pointers: tuple[tuple[Address, ...], ...] = ()  # stored; for the data, then the opcode view
    left: tuple[Address, ...] = ()  # may name it too, and are not redirected
    stuck: str | None = None  # why it cannot move
    with_records: bool = False  # its readers stay as they are, so its offsets must keep their reach


@attrs.frozen
class Lookup:
    """The row that each id gets from one read of the id. None if a test keeps it away."""

    id_read: Address
    rows: tuple[int | None, ...] = attrs.field(repr=False)
    masked: bool  # a mask is known to follow this very read


@attrs.frozen
class Indexed:
    """A table that the values of an id table index."""

    address: Address
    stride: int
    # If it holds plain values and is all that they are used for, so that it can get a new row.
    table: "Table | None" = None


@attrs.frozen(cache_hash=True)
class Table:
    name: str
    address: Address  # of the row for id 0
    stride: int
    size: int
    kind: Kind
    view: View
    count: int | None
    room: int  # the count is at most this
    start: Address  # of the array whose rows it shares with other tables
    first_row: int = 0
    lookups: tuple[Lookup, ...] = ()  # none if it is only declared
    routes: Routes = Routes()
    holds_ids: Literal["yes", "maybe", "no"] = "no"
    id_size: int = 0  # of each, if it does
    pointers: tuple[Address, ...] = ()  # inside its values or records
    lookalikes: tuple[Address, ...] = ()  # inside its records; they may be pointers
    obscure: str | None = None  # why a row of it cannot be taken to another game
    matrix: str | None = None  # how a second index gives each id several rows, if one does
    hops: int = 0  # pointers between where a row leads and its data
    proven: int | None = None  # rows that are surely its own, if fewer than the count
    added_to: tuple[Address, ...] = ()  # what its values are offsets from
    indexes: tuple[Indexed, ...] = ()
    used: int = 0  # rows up to the last that an id which the game stores can read
    # Longer than most, with rows of its own past the cast: another numbering may index it.
    is_long: bool = False
    self_relative: bool = False  # a row holds offsets from itself, so no other row can copy it
    # Of data offsets: the rows, and all the records that they lead to. It may be too long.
    extent: Range | None = None
    listed: bool = False  # a directory leads to it, and its readers serve other arrays too

    def row(self, index: int) -> Range:
        at = self.address + index * self.stride
        return Range(at, at + self.size)

    @property
    def moves_with_records(self) -> bool:
        return self.kind == "data_offset" and (self.listed or self.routes.with_records)

    @property
    def rows(self) -> range:
        """Those that it has, or may have."""
        return range(self.first_row, self.count or self.room)

    def row_for(self, id: int, step: int) -> int | None:
        """The row that the id gets as things are. Where readers differ, its own one counts."""
        rows = {row for lookup in self.lookups if (row := lookup.rows[id]) is not None}
        return id // step if id // step in rows or not self.lookups else min(rows, default=None)

    def content(self, program: Program, row: int) -> bytes:
        """Empty outside the program."""
        at = self.row(row).start
        return program.read(at, self.size, self.view) if program.holds(at, self.size) else b""


@attrs.frozen
class IdCheck:
    """A mask, test, bit set or store of the id."""

    use: IdUse
    spot: Spot
    holder: Spot | None  # the instruction that holds its constant, if only one does


@attrs.frozen
class ArrayDirectory:
    address: Address
    readers: tuple[Address, ...]
    tables: tuple[str, ...]  # by name, for each of its entries


@attrs.frozen
class Ids:
    """Where one game depends on the id."""

    tables: tuple[Table, ...]
    checks: tuple[IdCheck, ...]
    directories: tuple[ArrayDirectory, ...]
    indirect: tuple[IndirectTable, ...]  # all others
    lost: tuple[IdUse, ...]
    possible: tuple[Table, ...]  # something speaks against them
    size: int  # of the id field
    followed: tuple[Address, ...]  # instructions that copy the id or read by it, and need no line
    doubts: tuple[Finding, ...] = ()  # declarations that the program speaks against


@attrs.frozen
class Roster:
    table: Table  # its last row is the terminator
    ids: tuple[FighterId, ...]
    lengths: tuple[str, ...] = ()  # the places in the program that depend on its length


@attrs.frozen
class TableStudy:
    host: Ids
    donor: Ids
    pairs: Mapping[str, str]  # the donor's table for each of the host's that has one
    rivals: Mapping[str, str]  # a candidate, where that is not settled
    unplaced: tuple[str, ...]  # tables of the donor's engine that the host lacks
    twins: Mapping[Address, Address]  # the donor's check for each of the host's that has one
    absent: tuple[Address, ...]  # the donor's checks in the code of fighters whom the host lacks
    roster: Roster | None  # at the host's label `roster`
