"""The records that `layouts` returns."""

import attrs

from port.core.address import Address, Offset
from port.core.result import Evidence, Listing
from port.games.records import FieldType, Sprite


@attrs.frozen
class DataSource:
    """An id table, or an address, and the format of the data there."""

    table: str | None
    address: Address
    format: str | None
    evidence: Evidence | None
    why_not: str | None = None  # it has no format, or a port does not use the one that is shown
    lost_at: Address | None = None  # the instruction at which its reader was lost


@attrs.frozen
class FormatSummary:
    name: str
    evidence: Evidence
    size: int
    records: int
    bytes_: int
    reached_from: tuple[str, ...]  # tables, addresses, and fields as FORMAT.FIELD
    sprite: Sprite | None
    palettes: bool
    inferred_as: str | None  # its name in other commands' findings


@attrs.frozen
class FieldLayout:
    format: str
    name: str
    at: Offset
    type: FieldType
    width: int  # of one item; 0 for an inline record
    to: str | None
    settings: str  # its other keys, as a plugin writes them
    given: str  # the conditions under which it is there
    meanings: tuple[str, ...]
    instructions: tuple[Address, ...]


@attrs.frozen
class Proof:
    """What one instruction does with a field."""

    format: str
    field: str
    meaning: str
    address: Address
    instruction: str
    table: Address | None = None  # that it indexes, or jumps by


@attrs.frozen
class RecordValues:
    address: Address
    format: str
    size: int
    values: str


@attrs.frozen
class GameLayouts:
    sources: tuple[DataSource, ...]
    formats: tuple[FormatSummary, ...]
    bank_table: str | None
    fields: Listing[FieldLayout]
    proofs: Listing[Proof]
    records: Listing[RecordValues]  # only those at an address that was asked about
