"""Id hazards from the donor: what its engine does for one fighter and the host's does not."""

from collections.abc import Iterator, Sequence

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.result import Severity
from port.fighters.discovery.model import IdUse
from port.fighters.discovery.run import discover, with_discovered
from port.fighters.ownership import material
from port.study.id_safety.model import Hazard, NumberedTable
from port.study.tables.run import tables_of
from port.study.tables.selectors import types_of


class Donor:
    """As the builder's study of the port has it."""

    def __init__(self, rom: Rom, fighter: int, host: Rom) -> None:
        self._rom, self._fighter, self._host = rom, fighter, host
        self._study, self._own = (
            tables_of(rom, fighter, host),
            material(with_discovered(rom), fighter),
        )

    def hazards(self, host_id: int) -> Iterator[Hazard]:
        found, ownership = discover(self._rom), self._own.ownership
        for use in found.uses:
            if does := use.singles_out(self._fighter, found.cast):
                owners = ownership.owners_at(use.address) if ownership else ()
                severity, where = self._where(use, owners, host_id)
                detail = f"`{use.instruction}` {does} {where}"
                yield Hazard(
                    "donor_test", severity, "donor", use.address, use.confidence, None, detail
                )
        for table in self._study.donor.tables:
            if table.name in self._study.unplaced:
                detail = f"{table.name} has no settled twin in the host"
                yield Hazard(
                    "donor_table", "review", "donor", table.address, "likely", None, detail
                )
        for own in found.tables:
            if ownership and ownership.hosts.get(own.name) == self._fighter:
                detail = f"{own.name} lies in the fighter's code and needs a row for each host id"
                yield Hazard(
                    "victim_table", "review", "donor", own.address, own.confidence, None, detail
                )

    def _where(self, use: IdUse, owners: tuple[int, ...], host_id: int) -> tuple[Severity, str]:
        if owners == (self._fighter,):
            where = "in the fighter's own code, which must use the new id"
            return "note" if host_id == self._fighter else "blocker", where
        if owners and self._fighter not in owners:
            return "warning", "in another fighter's code, which stays behind"
        for twin in (check.use for check in self._study.host.checks):
            if self._study.twins.get(twin.address) == use.address:
                there = f"`{twin.instruction}` at {hex_address(twin.address)}"
                return "review", f"in shared code; the host has {there}"
        return "review", "in shared code; no such test was found in the host"

    def numbered(self) -> list[NumberedTable]:
        """The engine's other jump tables that the fighter uses, or that are shorter in the host."""
        found = []
        for pair in types_of(self._rom, self._fighter, self._host).pairs:
            own = tuple(u.entry for u in pair.uses if u.is_own)
            used = tuple(use.entry for use in pair.uses if use.sites or use.entry in own)
            at, count = (
                (pair.host.table.address, pair.host.table.count) if pair.host else (None, None)
            )
            is_shorter = count is not None and count < pair.entries
            # Many tables share a field such as the state, so a stored number alone says little.
            if own or is_shorter or any(use.certain for use in pair.uses):
                # Another fighter's handlers are not listed among the uses.
                lost = pair.lost if any(u.entry >= (count or 0) for u in pair.uses) else None
                sizes = pair.entries, count
                found.append(NumberedTable(pair.donor, at, *sizes, pair.field, used, own, lost))
        return found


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
