"""A fighter once its bytes have a place: what the table and graphics steps are given."""

from collections.abc import Mapping

import attrs

from port.core.ranges import Range
from port.measure.rebase.model import Move
from port.measure.rom import Rom
from port.plan.fighter.config import FighterEntry
from port.plan.model import Source
from port.rom.image import View


@attrs.frozen
class Newcomer:
    name: str  # the NAME of `[fighters.NAME]`
    entry: FighterEntry
    donor: Rom = attrs.field(repr=False)
    donor_id: int
    host_id: int
    moves: tuple[Move, ...] = ()  # its blocks, by their place in the donor
    # The host's place for what stays behind: sure twins of what it names, and all that was given.
    twins: Mapping[int, int] = attrs.field(factory=dict, repr=False)

    @property
    def key(self) -> str:
        return f"fighters.{self.name}"

    @property
    def replaces(self) -> bool:
        return self.entry.replace is not None

    def moved(self, address: int) -> int | None:
        """Where this byte of the donor is in the build, if it came along."""
        return next((address + m.shift for m in self.moves if address in m.range), None)

    def resolve(self, address: int) -> int | None:
        """What a pointer to this place of the donor must become."""
        moved = self.moved(address)
        return self.twins.get(address) if moved is None else moved

    def holds(self, span: Range) -> bool:
        return any(move.range.covers(span) for move in self.moves)

    def source(self, address: int, view: View = "data") -> Source:
        return Source(self.entry.donor, address, view)
