"""What `directory_rows` answers."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.address import Address, FighterId
from port.core.result import Evidence
from port.games.records import RowKind
from port.rom.image import View

Verdict = Literal[
    "own",
    "alias",  # the same pointer as another fighter, who had it first
    "inside",  # points into another fighter's code or data
    "borrows",  # points at records of its own, which lead on into another fighter's
    "shared",  # the same pointer as several fighters, or as one and the engine
    "default",  # what most of the cast has, or the engine's
    "equal",  # a value or record that another fighter has too
    "empty",  # a null pointer, or one into padding
    "invalid",  # cannot be followed
    "past_end",
    "unknown",  # the table may or may not be this long
    "folded",  # the table has no such row, and every reader masks the id or tests it first
]


@attrs.frozen
class DirectoryRow:
    table: str
    kind: RowKind
    view: View
    address: Address
    value: bytes | None  # what the game reads there; None outside the program
    target: Address | None
    verdict: Verdict
    whose: tuple[FighterId, ...]  # the other fighters that the verdict is about
    evidence: Evidence
    detail: str
    host: FighterId | None = None  # the fighter whose response to each opponent this table holds
    source: Literal["declared", "measured"] = "declared"  # measured: discovery found the table


@attrs.frozen
class Directory:
    id: FighterId
    name: str | None
    new: bool  # was it judged as a new id, rather than as one of the original cast?
    alias_of: FighterId | None  # the fighter that most of its pointers are copied from
    verdicts: Mapping[str, int]
    rows: tuple[DirectoryRow, ...]
