"""A sibling as witness: what it settles about the references and doubts."""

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
from port.relocate.rebase.sibling_diff import Hearing


@attrs.frozen(eq=False)
class Testimony:
    """The survey's references and doubts, as far as a sibling settles them."""

    references: Xrefs
    decrypted: Mask
    witnessed: tuple[Witnessed, ...] = ()
    shifts: Mapping[int, int] = attrs.field(factory=dict)  # of each operand's target, by operand
    # By operand, for an end or a base: the address that the sibling shows it to move with.
    homes: Mapping[int, int] = attrs.field(factory=dict)
    rejected: tuple[Range, ...] = ()  # ranges that are not the same material in the sibling
    places: Moves | None = None

    def parts(self, operand: int, address: int) -> bool:
        """Does this operand's target go one way in the sibling, and `address` another?"""
        place = self.places.holding(address) if self.places else None
        return place is not None and self.shifts.get(operand, place.shift) != place.shift


def testimony(rom: Rom, refs: Xrefs, sibling: Sibling | None) -> Testimony:
    decrypted = views.decrypted(rom.survey)
    if sibling is None or not sibling.places:
        return Testimony(refs, decrypted)
    heard = Hearing(rom, decrypted, sibling)
    strangers = heard.strangers(refs)
    settled = refs if strangers else heard.settle(refs)
    if strangers := strangers or heard.strangers():
        rest = [place for place in sibling.places if place.range not in strangers]
        found = testimony(rom, refs, attrs.evolve(sibling, places=rest))
        return attrs.evolve(found, rejected=(*strangers, *found.rejected))
    witnessed = tuple(sorted(dict.fromkeys(heard.witnessed), key=lambda seen: seen.address))
    return Testimony(
        settled, heard.sides.decrypted, witnessed, heard.shifts, heard.homes, (), heard.places
    )
