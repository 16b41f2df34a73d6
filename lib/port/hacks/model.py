"""The result records of the merge classifier."""

from typing import Literal

import attrs

from port.core.address import Address, FighterId
from port.core.ranges import Range
from port.core.result import Listing

Space = Literal["program", "tiles", "sound"]
Kind = Literal[
    # Both change one thing, each in its own way.
    "same_instruction",
    "same_pointer",
    "same_row",
    "same_value",
    "same_bytes",
    "same_tile",
    "same_space",
    # No byte need overlap. In the directed kinds, the first hack breaks what the second does.
    "same_id",
    "edits_moved",
    "edits_abandoned",
    "points_into_moved",
    "points_into_overwritten",
    "points_into_abandoned",
    "cut_off",
    "draws_overwritten",
    # These are never decided.
    "may_be_one_value",
    "may_share_space",
    "edits_copied",
    "same_variable",
    "same_sound",
]
Verdict = Literal["compatible", "needs_rebase", "conflict", "not_checked"]


@attrs.frozen
class Rebase:
    """A move of one hack's new material that settles a conflict."""

    hack: str
    range: Range
    to: Address
    references: int  # sites to rewrite


@attrs.frozen
class Conflict:
    kind: Kind
    hacks: tuple[str, ...]
    space: Space
    start: Address  # an address, a tile, or an offset in the sound files
    end: Address
    detail: str
    certain: bool = True  # if not, it is for review
    # Unknown: it is only a matter of space, but no block could be shown to move safely.
    rebase_settles: Literal["yes", "no", "unknown"] = "no"
    rebase: Rebase | None = None


@attrs.frozen
class HackEdit:
    """A run of whole instructions, pointers, rows or tiles with one verdict."""

    space: Space
    start: Address
    end: Address
    verdict: Literal["only", "identical", "conflict", "undecided"]
    hacks: tuple[str, ...]
    what: str  # what the base has at `start`


@attrs.frozen
class Hack:
    hack: str  # its letter: files of several hacks often have one name
    name: str
    compared: bool
    rekeyed: bool
    program_size: int
    bytes_changed: int
    tiles_changed: int | None  # None if its graphics could not be compared
    ids_taken: tuple[FighterId, ...]


@attrs.frozen
class HackPair:
    hacks: tuple[str, ...]
    verdict: Verdict
    conflicts: int
    undecided: int


@attrs.frozen
class Counts:
    only: int
    identical: int
    conflict: int
    undecided: int


@attrs.frozen
class Merge:
    verdict: Verdict
    hacks: tuple[Hack, ...]
    pairs: tuple[HackPair, ...]
    edit_counts: Counts
    edits: Listing[HackEdit]
    conflicts: Listing[Conflict]
