"""What the footprint answers."""

from typing import Literal

import attrs

from port.core.address import Address, FighterId, Offset, Tile
from port.core.ranges import Range
from port.core.result import Evidence, Listing
from port.fighters.ownership.claims import Rule
from port.rom.image import View

Role = Literal["code", "record", "jump_table", "id_table", "data"]
# `shared`: only other fighters' rows reach it, or several fighters'. `unknown`: nothing known does.
Whose = Literal["own", "engine", "shared", "unknown"]


@attrs.frozen
class Part:
    """A range of the program whose bytes are all of one kind and have the same users."""

    start: Address
    end: Address
    role: Role
    format: str | None  # of a record
    via: str | None  # for data with no format, the table or record that points at it
    view: View
    evidence: Evidence
    rule: Rule
    shared_with: tuple[FighterId, ...]  # empty if it is private

    @property
    def range(self) -> Range:
        return Range(self.start, self.end)


@attrs.frozen
class Total:
    of: str  # a role or a record format
    private: int  # bytes
    shared: int


@attrs.frozen
class TileRun:
    start: Tile
    end: Tile
    shared_with: tuple[FighterId, ...]


@attrs.frozen
class OwnRow:
    table: str
    source: Literal["declared", "measured"]
    address: Address
    value: bytes
    target: Address | None


@attrs.frozen
class Need:
    """A routine, table, variable or hardware register that the fighter's own bytes name."""

    address: Address
    label: str | None
    whose: Whose | None  # None outside the program
    uses: tuple[str, ...]  # call, jump, read, write, ...
    sites: tuple[Address, ...]  # the instructions or stored pointers


@attrs.frozen
class FieldUse:
    offset: Offset
    sizes: tuple[int, ...]  # none if only its address is taken
    uses: tuple[str, ...]
    sites: tuple[Address, ...]


@attrs.frozen
class NumberUse:
    """A constant of the fighter's that selects an entry of one of the engine's jump tables."""

    table: Address
    indexed_by: str
    number: int
    entry: int
    handler: Address
    whose: Whose  # the handler is
    certain: bool  # False if the same field indexes other tables, which may be the ones meant
    sites: tuple[Address, ...]


@attrs.frozen
class Footprint:
    fighter: FighterId
    name: str | None
    alias_of: FighterId | None
    code_bytes: int
    data_bytes: int
    shared_bytes: int
    tile_count: int | None  # None if they could not be read
    totals: tuple[Total, ...]
    pieces: Listing[Part]
    tiles: Listing[TileRun]
    rows: Listing[OwnRow]
    routines: Listing[Need]
    tables: Listing[Need]
    variables: Listing[Need]
    hardware: Listing[Need]
    fields: Listing[FieldUse]
    numbers: Listing[NumberUse]
