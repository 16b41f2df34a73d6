"""`[fighters.NAME]` of a build config."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.plan.tables.config import RowEntry


@attrs.frozen
class FighterEntry:
    donor: str  # the id of a set
    fighter: int | str
    id: int | str | None = None  # a new id in the host
    replace: int | str | None = None  # or the host's fighter whose place it takes
    # How the host learns the id; see docs/new-ids.md.
    like: int | str | None = None  # the host's fighter to follow where the donor has no answer
    rows: Mapping[str, RowEntry] = attrs.field(factory=dict)  # by the host's table
    masks: Mapping[str, Literal["widen", "leave"]] = attrs.field(factory=dict)  # by address
    tests: Mapping[str, int | str] = attrs.field(factory=dict)  # "leave", or a host's fighter
    # For each of the host's fighters, or "others": the donor's fighter that it counts as.
    opponents: Mapping[str, int | str] = attrs.field(factory=dict)
    types: Mapping[str, int | str] = attrs.field(factory=dict)  # "TABLE:NUMBER" of the donor
    roster: bool | str = True  # false, or the list's address; default: the label `roster`
