"""The result records of `check_id_safety`."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.analysis.extents.boundaries import EndReason
from port.core.address import Address, FighterId
from port.core.result import Listing, Severity
from port.fighters.discovery.model import Confidence
from port.fighters.rows.model import DirectoryRow

HazardKind = Literal[
    "mask",
    "range_check",
    "comparison",
    "bit_set",
    "bit_test",
    "stored",
    "changed",
    "copy",
    "overrun",
    "alias",
    "cannot_grow",
    "victim_table",
    "indirect_table",
    "donor_test",
    "donor_table",
    "short_table",
]


@attrs.frozen
class Hazard:
    """A place that depends on the id. A `note` is one that does no harm to this id."""

    kind: HazardKind
    severity: Severity
    game: Literal["host", "donor"]
    address: Address  # of the instruction or the table
    confidence: Confidence
    becomes: FighterId | None  # the id that this one is taken for
    detail: str


@attrs.frozen
class Growth:
    """What it takes to give a table more rows."""

    table: str
    address: Address
    count: int | None
    has_row: bool | None  # for this id; None if that is unknown
    followed_by: EndReason
    in_place: bool | None  # padding follows it; None if it is not known what does
    # How far from its readers it can move without rewriting them; None for anywhere.
    reach: int | None
    readers: tuple[Address, ...]


@attrs.frozen
class NumberedTable:
    """A jump table of the engine that a number other than the id indexes."""

    donor: Address
    host: Address | None
    donor_count: int
    host_count: int | None
    indexed_by: str | None
    used: tuple[int, ...]  # entries that the fighter's code selects, or that lead into it
    own: tuple[int, ...]  # those that lead into the fighter's code
    lost: Address | None = None  # reads a number that may be the fighter's, and is not known


@attrs.frozen
class IdSafety:
    id: FighterId
    name: str | None
    new: bool
    fighter: FighterId | None  # the donor's
    reads: int
    at_least: Mapping[str, int]  # hazards above a note, by kind
    hazards: Listing[Hazard]
    rows: Listing[DirectoryRow]
    growth: Listing[Growth]
    numbered: Listing[NumberedTable]
