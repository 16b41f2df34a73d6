"""The state and lookups that the parts of the table step share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import attrs

from port.core.address import hex_address
from port.core.result import Finding, Severity
from port.core.words import some
from port.fighters.discovery.run import known_game
from port.games.records import Game
from port.plan.config.ids import OTHERS
from port.plan.draft import Draft
from port.plan.lookups import fighter_in
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.plan.tables.cells import RowValue
from port.plan.tables.rewrite import Rewriter
from port.study.tables.model import Table, TableStudy

_MANY = 3  # findings with one cause


def name_of(game: Game, id: int) -> str:
    return game.fighters.get(id, f"{id:#04x}")


def game_of(newcomer: Newcomer) -> Game:
    assert newcomer.donor.game
    return newcomer.donor.game


def add_line(newcomer: Newcomer, *lines: str) -> str:
    """The remedy of a blocker: any one of `lines` settles it."""
    return f"Under [{newcomer.key}], add {' or '.join(f'`{line}`' for line in lines)}."


@attrs.frozen
class Context:
    draft: Draft
    code: Rewriter
    newcomers: Sequence[Newcomer]
    studies: Mapping[str, TableStudy]
    # New rows of the tables that the values of an id table index.
    indexed: dict[Table, dict[int, RowValue]] = attrs.field(factory=lambda: defaultdict(dict))
    # By newcomer: the findings that one `like` line would settle, each with its place in the host.
    for_like: dict[str, dict[Finding, int]] = attrs.field(factory=lambda: defaultdict(dict))

    @property
    def game(self) -> Game:
        game = known_game(self.draft.base)
        assert game
        return game

    @property
    def any_study(self) -> TableStudy:
        """For what it says of the host, which is the same in all."""
        return self.studies[self.newcomers[0].name]

    @property
    def veterans(self) -> list[int]:
        """The host's fighters that stay."""
        return sorted(set(self.game.fighters) - {each.host_id for each in self.newcomers})

    @property
    def example(self) -> str:
        """A fighter of the host, for a remedy to name."""
        return name_of(self.game, min(self.game.fighters, default=0))

    def report(
        self, code: str, severity: Severity, place: str, message: str, remedy: str
    ) -> Finding:
        self.draft.report(finding := Finding(code, severity, place, message, remedy))
        return finding

    def reporter(self, newcomer: Newcomer) -> Reporter:
        return Reporter(self.draft, newcomer)

    def like(self, newcomer: Newcomer) -> int | None:
        """Ask only where nothing else has an answer: the line then counts as used."""
        newcomer.used.add(("like",))
        given = newcomer.entry.like
        return None if given is None else fighter_in(self.draft.host, given)

    def ask_for_like(self) -> None:
        """Many findings with this one cause become one, until the porter answers one of them."""
        for newcomer in self.newcomers:
            found, entry = self.for_like[newcomer.name], newcomer.entry
            rows = [finding for finding in found if finding.code == "row_needed"]
            one_by_one = any(row.like is not None for row in entry.rows.values())
            if len(found) < _MANY or one_by_one or not rows:
                continue
            first, *others = dict.fromkeys((*rows, *found))
            places = some([hex_address(found[other]) for other in others], 12)
            message = (
                f"{first.message} Nor does the donor say how {len(others)} more of the host's "
                f"tables and sets treat {newcomer.name}: {places}. A `like` line settles them all."
            )
            one = attrs.evolve(first, message=message, sites=tuple(sorted(found.values())))
            kept = (finding for finding in self.draft.findings if finding not in others)
            self.draft.findings[:] = [one if finding == first else finding for finding in kept]

    def in_build(self, newcomer: Newcomer, donor_id: int) -> int | None:
        """The id that a fighter of the newcomer's donor has in the build, if it is there."""
        for each in sorted(self.newcomers, key=lambda each: each is not newcomer):
            if (each.entry.donor, each.donor_id) == (newcomer.entry.donor, donor_id):
                return each.host_id
        name = game_of(newcomer).fighters.get(donor_id)
        return next((id for id in self.veterans if self.game.fighters[id] == name), None)

    def counts_as(self, newcomer: Newcomer) -> dict[int, int | None]:
        """For each fighter of the build: who the newcomer's own code takes it for."""
        donor, given = game_of(newcomer), dict(newcomer.entry.opponents)
        others = fighter_in(newcomer.donor, given.pop(OTHERS)) if OTHERS in given else None
        everyone = [*self.veterans, *(each.host_id for each in self.newcomers)]
        found: dict[int, int | None] = dict.fromkeys(everyone, others)
        for donor_id in donor.fighters:
            if (id := self.in_build(newcomer, donor_id)) is not None:
                found[id] = donor_id
        for each in self.newcomers:
            if each.entry.donor == newcomer.entry.donor:
                found[each.host_id] = each.donor_id
        names = {each.name: each.host_id for each in self.newcomers}
        for key, value in given.items():
            found[names[key] if key in names else fighter_in(self.draft.base, key)] = fighter_in(
                newcomer.donor, value
            )
        return found

    def ask_for_opponents(self, newcomer: Newcomer, what: str, *also: str) -> None:
        """Once, for the first of the places that need the answer."""
        place = f"{newcomer.key}.opponents"
        if any((f.code, f.place) == ("opponents_needed", place) for f in self.draft.findings):
            return
        missing = [id for id, taken in self.counts_as(newcomer).items() if taken is None]
        donor = game_of(newcomer)
        self.report(
            "opponents_needed",
            "blocker",
            place,
            f"{what} goes by the donor's ids, and has no answer for "
            f"{', '.join(name_of(self.game, id) for id in missing)}.",
            add_line(
                newcomer,
                f'opponents.{OTHERS} = "{name_of(donor, min(donor.fighters, default=0))}"',
                *also,
            )
            + " Name the donor's fighter that they count as, together or one by one.",
        )
