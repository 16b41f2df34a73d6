"""Id hazards from the donor: what its engine does for one fighter and the host's does not."""

import functools
from collections.abc import Iterator, Sequence

from port.analysis.cfg import jump_targets
from port.analysis.extents.id_tables import IDS
from port.analysis.match.run import match_engines
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.result import Severity
from port.fighters.discovery.model import IdUse
from port.fighters.discovery.run import discover, with_discovered
from port.fighters.numbers.slices import Feed
from port.fighters.ownership import find_ownership
from port.fighters.selections import selections_of
from port.fighters.table_pairing import pair_tables
from port.study.id_safety.model import Hazard, NumberedTable


class Donor:
    def __init__(self, rom: Rom, fighter: int, host: Rom) -> None:
        self._rom, self._fighter, self._host = rom, fighter, host
        self._found, wide = discover(rom), with_discovered(rom)
        assert wide.game
        self._ownership = find_ownership(wide, wide.game, also=[fighter])
        self._match = functools.partial(match_engines, rom, host)

    def _owners(self, address: int) -> tuple[int, ...]:
        """Empty for the engine, and for what nobody is known to reach."""
        piece = self._ownership.at(address)
        return piece.owners if piece and not piece.engine else ()

    def tests(self, host_id: int) -> Iterator[Hazard]:
        """The places that single the fighter out."""
        hosts = {use.address: use for use in discover(self._host).uses}
        for use in self._found.uses:
            if use.confidence == "possible" or not (does := self._singles_out(use)):
                continue
            severity: Severity = "review"
            owners = self._owners(use.address)
            if owners == (self._fighter,):
                severity = "note" if host_id == self._fighter else "blocker"
                where = "in the fighter's own code, which must use the new id"
            elif owners and self._fighter not in owners:
                severity, where = "warning", "in another fighter's code, which stays behind"
            elif (twin := hosts.get(self._match().twin(use.address).settled or -1)) is None:
                where = "in shared code; no such test was found in the host"
            else:
                where = f"in shared code; the host has `{twin.instruction}`"
                where += f" at {hex_address(twin.address)}"
            detail = f"`{use.instruction}` {does} {where}"
            yield Hazard("donor_test", severity, "donor", use.address, use.confidence, None, detail)

    def _singles_out(self, use: IdUse) -> str | None:
        outcome = use.outcomes[self._fighter] if use.outcomes else None
        if outcome is None:
            return None
        if use.kind in ("comparison", "stored") and outcome:
            return (
                "tests for the fighter" if use.kind == "comparison" else "stores the fighter's id"
            )
        if use.kind == "bit_set" and use.instruction.startswith("btst"):
            member = (use.constant or 0) >> outcome % use.width & 1
            return f"has the fighter in the set {use.constant:#x}" if member else None
        if use.kind in ("range_check", "bit_test"):
            cast = [use.outcomes[id] for id in self._found.cast if id < IDS]
            if 2 * cast.count(outcome) < len(cast):
                return "sets the fighter apart from most of the cast"
        return None

    def unpaired(self) -> Iterator[Hazard]:
        """Id tables of the engine that have no settled place for the fighter's row in the host."""
        for pair in pair_tables(self._rom, self._host):
            settled = pair.confidence in ("sure", "likely")
            if pair.donor is None or settled:
                continue
            if pair.donor_name not in self._ownership.hosts:
                detail = f"{pair.donor_name} has no settled twin in the host: {pair.evidence}"
                yield Hazard("donor_table", "review", "donor", pair.donor, "likely", None, detail)

    def carried(self) -> Iterator[Hazard]:
        """Id tables inside the fighter, whose rows are in the donor's order."""
        for table in self._found.tables:
            if self._ownership.hosts.get(table.name) == self._fighter:
                detail = f"{table.name} lies in the fighter's code and needs a row for each host id"
                yield Hazard(
                    "victim_table", "review", "donor", table.address, table.confidence, None, detail
                )

    def numbered(self) -> list[NumberedTable]:
        """The engine's other jump tables that the fighter uses, or that are shorter in the host."""
        hosts = {jumps.site: jumps for jumps in self._host.survey.jump_tables}
        found: dict[int, NumberedTable] = {}
        if (fighter := selections_of(self._rom, self._fighter)) is None:
            return []
        by_id = {table.range.start for table in self._found.tables}
        for jumps in (jumps for jumps in fighter.tables if jumps.table not in by_id):
            targets = list(jump_targets(self._rom.survey, jumps))
            own = tuple(entry for entry, to in enumerate(targets) if fighter.is_own(to))
            twin = hosts.get(self._match().twin(jumps.site).settled or -1)
            switch = fighter.switches.get(jumps)
            shorter = twin is not None and twin.entries < jumps.entries
            # Many tables share a field such as the state, so a stored number alone says little.
            if not (own or shorter or (switch and switch.is_by_type)):
                continue
            feed = fighter.feed(jumps) if shorter else Feed()
            used = {
                *own,
                *(c.entry for c in fighter.choices(jumps)),
                *(p.entry for p in feed.picks),
            }
            unclaimed = twin and not all(map(fighter.is_anothers, targets[twin.entries :]))
            if used or shorter:
                found[jumps.table] = NumberedTable(
                    jumps.table,
                    twin.table if twin else None,
                    jumps.entries,
                    twin.entries if twin else None,
                    str(switch.place) if switch else None,
                    tuple(sorted(used)),
                    own,
                    (feed.lost or fighter.unexplained(jumps, twin.entries))
                    if twin and unclaimed
                    else None,
                )
        return list(found.values())


def numbered_hazard(table: NumberedTable) -> Iterator[Hazard]:
    what = f"the jump table indexed by {table.indexed_by or 'a number'}"
    severity: Severity
    if table.host_count is None:
        severity, detail = "review", f"{what}, which the fighter uses, has no twin in the host"
    else:
        lengths = f"{what} has {table.donor_count} entries, and the host's at"
        lengths += f" {hex_address(table.host or 0)} has {table.host_count}"
        if beyond := [entry for entry in table.used if entry >= table.host_count]:
            severity, detail = "blocker", f"{lengths}; the fighter uses {_entries(beyond)}"
        elif table.own:
            severity = "blocker"
            detail = f"{lengths}; the host has other code at the fighter's {_entries(table.own)}"
        elif table.lost is not None:
            severity = "review"
            detail = f"{lengths}; the number at {hex_address(table.lost)} could not be read"
        elif table.host_count < table.donor_count:
            severity, detail = "note", f"{lengths}; the fighter does not use the rest"
        else:
            return
    yield Hazard("short_table", severity, "donor", table.donor, "likely", None, detail)


def _entries(entries: Sequence[int]) -> str:
    return f"{'entry' if len(entries) == 1 else 'entries'} {', '.join(map(str, entries))}"
