"""`[fighters.NAME]` of a build config."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.address import Address, Tile
from port.core.ranges import Range
from port.plan.tables.config import RowEntry


@attrs.frozen
class FighterEntry:
    donor: str  # the id of a set
    fighter: int | str
    id: int | str | None = None  # a new id in the host
    replace: int | str | None = None  # or the host's fighter whose place it takes
    # Its tiles; see docs/fighter-tiles.md.
    tiles: tuple[Range, ...] | None = None  # of the donor, that no declared record names
    tile_shift: Tile = 0  # added to their codes, in 16 bits
    donor_bank: int | None = None  # where the donor declares none
    host_bank: int | None = None
    bank_stores: Mapping[Address, Literal["follow", "keep"]] = attrs.field(factory=dict)
    keep_sprites: tuple[str, ...] = ()  # formats whose tile codes stay as they are
    accept_formats: tuple[str, ...] = ()  # copied though the host's differ
    # How the host learns the id; see docs/new-ids.md.
    like: int | str | None = None  # the host's fighter to follow where the donor has no answer
    rows: Mapping[str, RowEntry] = attrs.field(factory=dict)  # by the host's table
    masks: Mapping[str, Literal["widen", "leave"]] = attrs.field(factory=dict)  # by address
    tests: Mapping[str, int | str] = attrs.field(factory=dict)  # "leave", or a host's fighter
    # For each of the host's fighters, or "others": the donor's fighter that it counts as.
    opponents: Mapping[str, int | str] = attrs.field(factory=dict)
    types: Mapping[str, int | str] = attrs.field(factory=dict)  # "TABLE:NUMBER" of the donor
    roster: bool | str = True  # false, or the list's address; default: the label `roster`
