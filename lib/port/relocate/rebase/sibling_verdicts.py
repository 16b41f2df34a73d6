"""Settle the survey's references and doubts with a sibling, where one is given."""

from collections.abc import Mapping

import attrs

from port.analysis.results.xrefs import Xrefs
from port.analysis.rom import Rom
from port.core.masks import Mask
from port.core.ranges import Range
from port.relocate.rebase import views
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import Witnessed
from port.relocate.rebase.sibling import Sibling
from port.relocate.rebase.sibling_diff import SiblingDiff


@attrs.frozen(eq=False)
class SettledReferences:
    """The survey's references and doubts, as far as a sibling settles them."""

    references: Xrefs
    decrypted: Mask
    witnessed: tuple[Witnessed, ...] = ()
    shifts: Mapping[int, int] = attrs.field(factory=dict)  # of each operand's target, by operand
    # By operand, for an end or a base: the address that the sibling shows it to move with.
    homes: Mapping[int, int] = attrs.field(factory=dict)
    rejected: tuple[Range, ...] = ()  # ranges that are not the same material in the sibling
    places: Moves | None = None

    def moves_apart(self, operand: int, address: int) -> bool:
        """Do this operand's target and `address` have different shifts in the sibling?"""
        place = self.places.holding(address) if self.places else None
        return place is not None and self.shifts.get(operand, place.shift) != place.shift


def settle_references(rom: Rom, refs: Xrefs, sibling: Sibling | None) -> SettledReferences:
    decrypted = views.decrypted(rom.survey)
    if sibling is None or not sibling.places:
        return SettledReferences(refs, decrypted)
    diff = SiblingDiff(rom, decrypted, sibling)
    mismatches = diff.mismatches(refs)
    settled = refs if mismatches else diff.settle(refs)
    if mismatches := mismatches or diff.mismatches():
        rest = [place for place in sibling.places if place.range not in mismatches]
        found = settle_references(rom, refs, attrs.evolve(sibling, places=rest))
        return attrs.evolve(found, rejected=(*mismatches, *found.rejected))
    witnessed = tuple(sorted(dict.fromkeys(diff.witnessed), key=lambda seen: seen.address))
    return SettledReferences(
        settled, diff.sides.decrypted, witnessed, diff.shifts, diff.homes, (), diff.places
    )
