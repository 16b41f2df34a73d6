"""The records of a rebase."""

from typing import Literal

import attrs

from port.core.address import Address
from port.core.ranges import Range
from port.core.result import Evidence, Listing
from port.rom.image import View

Why = Literal[
    # To rewrite.
    "moved",
    "mapped",
    # Blockers.
    "out_of_reach",
    "unmapped",
    "falls_through",
    "cut",
    "fixed_distance",
    # To review.
    "pointer_or_number",
    "just_outside",
    "open_table",
    "unresolved_table",
    "host_needs_entry",
]
BLOCKERS: tuple[Why, ...] = ("out_of_reach", "unmapped", "falls_through", "cut", "fixed_distance")


@attrs.frozen
class Move:
    range: Range
    to: Address

    @property
    def shift(self) -> int:
        return self.to - self.range.start

    @property
    def destination(self) -> Range:
        return Range(self.to, self.to + self.range.size)


@attrs.frozen
class Site:
    address: Address  # of the operand, before the move
    action: Literal["rewrite", "review"]
    why: Why
    inside: bool  # does it move with a block?
    source: Address  # the instruction or stored pointer
    target: Address
    new_target: Address | None
    old: bytes
    new: bytes | None  # for a review: what it would be, if it is an address and can be written
    view: View  # in which the operand is read
    evidence: Evidence


@attrs.frozen
class Unmapped:
    """Something outside the blocks that they refer to, and whose place in the host is not given."""

    target: Address
    space: Literal["program", "ram"]
    label: str | None
    references: int


@attrs.frozen
class Stretch:
    """Moved bytes, at their new address, that must be stored for one view."""

    start: Address
    end: Address
    view: View


@attrs.frozen
class RebasePlan:
    moves: tuple[Move, ...]
    rewrites: int
    reviews: int
    blockers: int  # the reviews that stop the move as it stands
    sites: Listing[Site]
    unmapped: Listing[Unmapped]
    views: Listing[Stretch]
