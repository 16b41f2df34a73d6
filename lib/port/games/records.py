"""What a plugin or a workspace can say about a game."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.address import Address, FighterId, Offset, Tile
from port.core.ranges import Range
from port.rom.image import View

RowKind = Literal[
    "code_pointer",  # a long address
    "data_pointer",
    "code_offset",  # a signed word, counted from the table's address
    "data_offset",
    "value",
    "record",  # the row is the data, or its own address is what gets used
]
FieldType = Literal["u8", "u16", "s16", "u32", "pointer", "offset", "inline", "unknown"]
LINK_SIZES = {"code_pointer": 4, "data_pointer": 4, "code_offset": 2, "data_offset": 2}
FIELD_SIZES = {"u8": 1, "u16": 2, "s16": 2, "u32": 4, "pointer": 4, "offset": 2}
CODE = "code"  # as a field's `to`: it leads to instructions
TO_FIRST_TARGET = "to_first_target"


@attrs.frozen
class IdTable:
    """A table with a row for each fighter, at `address + stride * (id / id_step)`."""

    name: str  # the same in every game that has this table
    address: Address
    stride: int
    kind: RowKind
    view: View
    count: int | None = None  # rows, if known
    record: str | None = None  # the format of what a row holds or points at
    reader: Address | None = None
    size: int | None = None  # of a value or record, where other tables share the stride

    @property
    def row_size(self) -> int:
        return LINK_SIZES.get(self.kind) or self.size or self.stride


@attrs.frozen
class Condition:
    """Holds if `field & mask` is `equals`, or lies in one of `ranges`. `negated` reverses that."""

    field: str
    equals: Offset
    mask: Offset = 0xFFFFFFFF
    ranges: tuple[Range, ...] = ()
    negated: bool = False


@attrs.frozen
class Field:
    """Part of a record: a number, or a way to further records of the format `to`.

    A `pointer` is a long address and an `offset` a word counted from the record's start.
    Either leads nowhere if it is zero, to instructions if `to` is "code", and to data of no known
    format if `to` is left out. An `inline` record starts at the field itself.
    An `unknown` field has no bytes: a record that has it cannot be read, and stops the walk.
    A record can use the fields of the records that led to it.
    """

    name: str
    at: Offset
    type: FieldType
    to: str | None = None
    # A number, the name of an earlier field, or "to_first_target" for a list of pointers or
    # offsets that ends where the nearest thing it points at begins.
    count: int | str = 1
    count_add: int = 0
    stride: int | None = None  # default: the size of the type, or of the inline record
    when: Condition | None = None
    unless: Condition | None = None
    signed: bool = False  # an offset or a skip that can lead backwards
    # All must hold. Unlike `when`, they do not list every case that the record may have.
    given: tuple[Condition, ...] = ()
    origin: int = 0  # an offset counts from this many bytes into the record
    most: int | None = None  # items of a "to_first_target" list
    mask: Offset | None = None  # the bits that count, of the field named by `count` or `skip`
    # An inline record lies `skip_scale` times the value of this earlier field further on.
    skip: str | None = None
    skip_scale: int = 1


@attrs.frozen
class Sprite:
    """Marks a record as one hardware sprite, by naming the fields that hold its words."""

    tile: str
    attributes: str | None = None
    bias: Tile = 0  # added to the tile word by the engine
    bank: int | None = None  # default: the fighter's row of the game's bank table
    # The record's own fields for its place, in pixels right and down. Only pictures need them.
    x: str | None = None
    y: str | None = None


@attrs.frozen
class RecordFormat:
    size: Offset  # at least this many bytes; fields may reach further
    fields: tuple[Field, ...] = ()
    view: View = "data"
    sprite: Sprite | None = None
    palettes: bool = False  # it is palettes of 16 colour words, and nothing else


@attrs.frozen
class Source:
    """Where a fact was read."""

    repository: str
    path: str
    commit: str | None = None  # None if it was not recorded
    note: str = ""


@attrs.frozen
class Fact:
    """A published claim. Its labels are put to use, in its `sets` alone; the rest is for people."""

    about: str
    sources: tuple[str, ...]
    sets: tuple[str, ...] = ()  # the catalogue's names for the revisions it was measured on
    date: str | None = None  # given instead by some sources. Sets of one date can still differ.
    text: str = ""
    labels: Mapping[str, Address] = attrs.field(factory=dict)
    values: Mapping[str, Offset] = attrs.field(factory=dict)
    conflict: str | None = None  # how the sources disagree


@attrs.frozen
class PublishedTable:
    """An id table as its sources give it. What they leave open, or dispute, is None."""

    name: str
    set: str
    address: Address
    sources: tuple[str, ...]
    stride: int | None = None
    kind: Literal[RowKind, "pointer"] | None = None  # a `pointer` leads to code or to data
    view: View | None = None
    view_inferred: bool = False  # from how the source reads it, or from its twin
    count: int | None = None
    rows_used: int | None = None  # by the source; the table may be longer
    record: str | None = None
    reader: Address | None = None  # the read, or an instruction shortly before it
    banks: bool = False  # it is the set's bank table
    text: str = ""
    conflict: str | None = None
    # Only a receipt changes this; a plugin may not.
    state: Literal["unverified", "verified", "contradicted"] = "unverified"


@attrs.frozen
class Published:
    """What others have published about a catalogued game, revision by revision."""

    family: str  # the catalogue's parent set
    sources: Mapping[str, Source] = attrs.field(factory=dict)
    facts: tuple[Fact, ...] = ()
    tables: tuple[PublishedTable, ...] = ()
    # The sets that the loaded program is. Only loading fills this in.
    chosen: tuple[str, ...] = ()

    @property
    def own_tables(self) -> tuple[PublishedTable, ...]:
        return tuple(table for table in self.tables if table.set in self.chosen)


@attrs.frozen
class Game:
    name: str
    title: str
    # SHA-256 of each program that these facts hold for, by revision name.
    revisions: Mapping[str, str] = attrs.field(factory=dict)
    fighters: Mapping[FighterId, str] = attrs.field(factory=dict)
    id_step: int = 1
    id_offset: Offset | None = None  # of the id in the player struct
    tables: tuple[IdTable, ...] = ()
    records: Mapping[str, RecordFormat] = attrs.field(factory=dict)
    # The id table of tile banks. Its rows hold the bank as the bits of a sprite's Y word.
    bank_table: str | None = None
    labels: Mapping[str, Address] = attrs.field(factory=dict)
    reserved: tuple[Range, ...] = ()
    reserved_tiles: tuple[Range, ...] = ()
    # Ids that are being added to the game. Their rows are not taken on trust.
    newcomers: tuple[FighterId, ...] = ()
    published: Published | None = None
    # The formats that were derived from the code, and not declared. Only inference fills this in.
    inferred: tuple[str, ...] = ()

    @property
    def cast(self) -> frozenset[int]:
        """The named fighters that the game came with."""
        return frozenset(self.fighters).difference(self.newcomers)
