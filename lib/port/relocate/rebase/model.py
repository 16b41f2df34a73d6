"""The result records of a rebase."""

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
    "repaired",
    # Blockers.
    "out_of_reach",
    "unmapped",
    "falls_through",
    "cut",
    "fixed_distance",
    "conflict",
    # To review.
    "pointer_or_number",
    "just_outside",
    "open_table",
    "unresolved_table",
    "host_needs_entry",
    "computed_target",
    "both_views",
    "unexplained",
]
BLOCKERS: tuple[Why, ...] = (
    "out_of_reach",
    "unmapped",
    "falls_through",
    "cut",
    "fixed_distance",
    "conflict",
)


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
class RebaseSite:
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

    @property
    def range(self) -> Range:
        return Range(self.address, self.address + len(self.old))

    @staticmethod
    def remark(
        address: int,
        why: Why,
        target: int,
        *,
        inside: bool,
        old: bytes = b"",
        view: View = "opcode",
    ) -> "RebaseSite":
        """A place for review that has no operand to rewrite."""
        return RebaseSite(
            address, "review", why, inside, address, target, None, old, None, view, "measured"
        )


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
class Witnessed:
    """Bytes that differ in the sibling, or that would have to if they were an address."""

    address: Address
    sibling_address: Address
    verdict: Literal["pointer", "number", "unexplained"]
    survey: Literal["pointer", "doubt", "nothing"]  # what it was taken for without the sibling
    ours: bytes
    theirs: bytes
    view: View
    target: Address | None = None
    sibling_target: Address | None = None
    shift: int | None = None  # from the one target to the other


@attrs.frozen
class Repair:
    """One way to repair a site that does not reach. A site may have several."""

    address: Address  # of the site
    kind: Literal["stub", "detour", "carry", "widen", "move_along"]
    new: bytes | None  # what to place in `window`; for `widen`, the instruction's replacement
    window: Range | None  # where `new` must start; for `move_along`, where the target must lie
    growth: int  # bytes more than before
    changes_view: bool  # a pc-relative read becomes an absolute one, which is not decrypted
    placed_at: Address | None = None  # if it was applied


@attrs.frozen
class Addition:
    """Stubs and carried data that repairs placed. All are read in the opcode view."""

    address: Address
    new: bytes
    tail_of: Address | None  # the block that it follows, by its old start; None in vacated space

    @property
    def range(self) -> Range:
        return Range(self.address, self.address + len(self.new))


@attrs.frozen
class RebasePlan:
    moves: tuple[Move, ...]
    rewrites: int
    reviews: int
    blockers: int  # the reviews that stop the move as it stands
    sites: Listing[RebaseSite]
    unmapped: Listing[Unmapped]
    views: Listing[Stretch]
    witnessed: Listing[Witnessed]
    repairs: Listing[Repair]
    additions: Listing[Addition]
    to_host: bool
