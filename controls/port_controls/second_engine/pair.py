"""Two sibling games, the port to make between them, and what in one is what in the other."""

import functools

from attrs import frozen

from port_controls.second_engine.generator.cast import DONOR, HOST, NEWCOMERS, REBALANCED, SHARED
from port_controls.second_engine.generator.games import Game, generate
from port_controls.second_engine.generator.ram import A5, PLAYER_SIZE, Ram
from port_controls.second_engine.generator.recipe import Recipe
from port_controls.second_engine.generator.truth import ENGINE

RAM_START = 0xFF0000
_ALIKE = {ENGINE, *SHARED.values()} - set(REBALANCED)


@frozen(eq=False)
class Pair:
    recipe: Recipe
    donor: Game
    host: Game
    fighter: str
    host_id: int

    @property
    def donor_id(self) -> int:
        return DONOR.ids[self.fighter]

    @functools.cached_property
    def ported_ram(self) -> Ram:
        return self.donor.truth.ram.ported_to(self.host.truth.ram)

    def twin(self, address: int) -> int | None:
        """The host's address for the donor's routine, table or variable, if the host has it."""
        if address >= RAM_START:
            return self._variable(address)
        donor, host = self.donor.truth, self.host.truth
        label, offset = donor.label_at(address)
        item = donor.item_at(address)
        if label not in host.labels or item.owner not in _ALIKE or "places" in item.tags:
            return None
        return host.labels[label] + offset

    def field(self, offset: int) -> int:
        """The host's offset for one of the donor's struct."""
        fields = self.donor.truth.ram.fields
        start, name = max((at, name) for name, at in fields.items() if at <= offset)
        return self.ported_ram.fields[name] + offset - start

    def donor_table(self, host_address: int) -> int | None:
        """The donor's table that holds what this one of the host does."""
        label, offset = self.host.truth.label_at(host_address)
        return None if offset else self.donor.truth.labels.get(label)

    def _variable(self, address: int) -> int | None:
        donor, host = self.donor.truth.ram, self.host.truth.ram
        below = [(A5 + at, name) for name, at in donor.globals.items() if A5 + at <= address]
        if not below:
            return None
        start, name = max(below)
        offset = address - start
        if name in ("p1", "p2") and offset < PLAYER_SIZE:
            offset = self.field(offset)
        return host.address(name) + offset


def pair_of(recipe: Recipe, fighter: str | None = None, host_id: int | None = None) -> Pair:
    """By default the seeds take the newcomers in turn, each to an id that is not its own."""
    fighter = fighter or list(NEWCOMERS.values())[-recipe.seed % len(NEWCOMERS)]
    if host_id is None:
        host_id = 0x15 if DONOR.ids[fighter] == 0x11 else 0x11
    return Pair(recipe, generate(recipe, DONOR), generate(recipe, HOST), fighter, host_id)
