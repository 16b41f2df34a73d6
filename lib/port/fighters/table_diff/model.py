"""What `diff_tables` answers."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.address import Address, FighterId
from port.core.result import Evidence, Listing

Verdict = Literal["same", "relocated", "changed", "added", "missing"]
# What was compared: the row alone, the walked records, the instructions with their addresses
# blanked, or data up to an inferred bound.
Compared = Literal["row", "structure", "code", "bytes"]


@attrs.frozen
class RowDiff:
    table: str
    id: FighterId
    verdict: Verdict
    old: bytes | None
    new: bytes | None
    old_target: Address | None
    new_target: Address | None
    compared: Compared = "row"
    evidence: Evidence = "measured"
    # What it points at could not be compared to the end, so the verdict is on the row alone.
    undecided: bool = False
    differs_at: Address | None = None  # in the new build


@attrs.frozen
class TableDiff:
    name: str
    old_address: Address
    new_address: Address
    old_rows: int
    new_rows: int
    verdicts: Mapping[str, int]


@attrs.frozen
class Alias:
    """A row of the new build that points at another fighter's material."""

    table: str
    id: FighterId
    of: FighterId
    target: Address
    before: bool  # it did in the old build too


@attrs.frozen
class TablesDiff:
    verdicts: Mapping[str, int]
    tables: tuple[TableDiff, ...]
    rows: Listing[RowDiff]
    changes: Listing[RowDiff]  # the rows that are changed, added, missing or undecided
    aliases: Listing[Alias]
