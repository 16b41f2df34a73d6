"""A newcomer: a fighter that a build adds, with its config entry and its new addresses."""

from collections.abc import Mapping

import attrs

from port.analysis.record_walk import Root
from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.ranges import Range
from port.plan.config.fighter import FighterEntry
from port.plan.model import CopiedFrom
from port.relocate.rebase.model import Move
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
    # The new place of each byte that a later step may edit, in instructions that run in a detour.
    displaced: Mapping[int, int] = attrs.field(factory=dict, repr=False)
    roots: tuple[Root, ...] = ()  # records that its code names, besides those of its rows
    # The lines of its entry that any step has had a use for: a key, and what tells them apart.
    used: set[tuple[object, ...]] = attrs.field(factory=set, repr=False, eq=False)

    @property
    def key(self) -> str:
        return f"fighters.{self.name}"

    @property
    def replaces(self) -> bool:
        return self.entry.replace is not None

    def moved(self, address: int) -> int | None:
        """Where this byte of the donor is in the build, if it came along."""
        return next((address + m.shift for m in self.moves if address in m.range), None)

    def to_edit(self, address: int) -> int | None:
        """As `moved`, for an instruction or its constant. A detour leaves only a jump behind."""
        return self.displaced.get(address, self.moved(address))

    def resolve(self, address: int) -> int | None:
        """What a pointer to this place of the donor must become."""
        if (moved := self.moved(address)) is not None:
            return moved
        self.used.add(("map", address))
        return self.twins.get(address)

    def site(self, place: str) -> int | None:
        """The donor's address in what follows the @ of a key, if anything does."""
        return parse_address(place, self.donor.labels) if place else None

    def holds(self, span: Range) -> bool:
        return any(move.range.covers(span) for move in self.moves)

    def source(self, address: int, view: View = "data") -> CopiedFrom:
        return CopiedFrom(self.entry.donor, address, view)
