"""Repeat each patch of something that was copied, in the original and in the copy."""

from collections.abc import Iterable, Iterator

from port.core.address import hex_address
from port.core.ranges import Range, clipped, without
from port.plan.draft import Draft
from port.plan.model import Blocked, Edit
from port.plan.owner import OwnerKind
from port.plan.step_notes import CopiedBytes


def mirror(draft: Draft, first: int = 0) -> None:
    """The patches from number `first` on."""
    for copy in draft.copies:
        later = draft.edits.patches[max(first, copy.since) :]
        later = [p for p in later if p.owner.entry not in draft.config.keep_old]
        for patch in later:
            with draft.step(patch.purpose):
                for span, shift in _twice(copy, patch):
                    _repeat(draft, copy, patch.part(span), shift, later)
                if not first:
                    _check_kept(copy, patch)


def _twice(copy: CopiedBytes, patch: Edit) -> Iterator[tuple[Range, int]]:
    """The parts of `patch` that have a second place, and how far away that is."""
    for span in clipped(copy.same, patch.range):
        yield span, copy.shift
    # What reads one fighter's row by its address still reads the old table.
    for old in clipped(copy.same, copy.rows) if copy.rows else ():
        new = Range(old.start + copy.shift, old.end + copy.shift)
        for span in clipped([new], patch.range):
            yield span, -copy.shift


def _repeat(draft: Draft, copy: CopiedBytes, part: Edit, shift: int, later: Iterable[Edit]) -> None:
    there = Range(part.address + shift, part.range.end + shift)
    if draft.read(there.start, there.size, copy.view) == part.data:
        return
    for other in later:
        if other.range.overlaps(there) and other.purpose != part.purpose:
            message = (
                f"It writes {part.range}, and {other.purpose} writes {other.range}. "
                f"{copy.owner} makes one a copy of the other."
            )
            raise Blocked("written_twice", part.purpose, message, "Drop one of the two.")
    draft.revise(part.owner, there.start, part.data, copy.view, source=part.source)


def _check_kept(copy: CopiedBytes, patch: Edit) -> None:
    """Offsets are spelled anew in a copy, and a list's end makes way for the newcomers."""
    lost = clipped(without([copy.rows], copy.same), patch.range) if copy.rows else []
    if lost and patch.owner.kind not in (OwnerKind.TABLE, OwnerKind.HOST_CODE):
        raise Blocked(
            "edits_moved",
            patch.purpose,
            f"It edits {hex_address(lost[0].start)}, which means something else where "
            f"{copy.owner} has moved it, at {hex_address(lost[0].start + copy.shift)}.",
            "Patch the copy, or give what the row leads to as `replaces` of a [code] or "
            "[binaries] entry.",
        )
