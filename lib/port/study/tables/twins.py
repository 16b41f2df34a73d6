"""Pair the donor's id tables and id checks with the host's."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator

from port.analysis.match.run import match_engines
from port.analysis.rom import Rom
from port.fighters.discovery.run import with_discovered
from port.fighters.ownership import find_ownership
from port.fighters.table_pairing import common_cast, pair_tables
from port.study.tables.ids import ids_of
from port.study.tables.model import ArrayDirectory, IdCheck, Table

_TELLING = 8  # fighters on whom two sets must agree


class _Game:
    """One game's tables and checks, and whose they are."""

    def __init__(self, rom: Rom, also: list[int]) -> None:
        wide = with_discovered(rom)
        assert rom.game and wide.game
        self.rom, self.game, self.ids = rom, rom.game, ids_of(rom)
        self.ownership = find_ownership(wide, wide.game, also)

    def code_owners(self, address: int) -> set[str]:
        return {
            self.game.fighters.get(id, f"{id:#04x}") for id in self.ownership.owners_at(address)
        }

    def by_id(self, directory: ArrayDirectory) -> Table | None:
        """The id table that the directory is, if each of its arrays is one fighter's."""
        tables = (t for t in self.ids.tables if (t.address, t.stride) == (directory.address, 4))
        return next(tables, None)


class Twins:
    def __init__(self, donor: Rom, id: int, host: Rom) -> None:
        self._donor, self._host = ours, theirs = _Game(donor, [id]), _Game(host, [])
        self._id, self._common = id, common_cast(donor, host)
        self._match = functools.partial(match_engines, donor, host)
        declared = {table.name for table in ours.game.tables}
        # The donor's table for each of the host's.
        self.pairs = {t.name: t.name for t in theirs.game.tables if t.name in declared}
        self.rivals: dict[str, str] = {}
        for pair in pair_tables(donor, host):
            if pair.donor_name and pair.host_name and pair.host_name not in self.pairs:
                (self.pairs if pair.is_settled else self.rivals)[pair.host_name] = pair.donor_name
        for own, other in itertools.product(ours.ids.directories, theirs.ids.directories):
            self._pair_arrays(own, other)

    def _pair_arrays(self, own: ArrayDirectory, other: ArrayDirectory) -> None:
        ours, theirs = self._donor.by_id(own), self._host.by_id(other)
        if ours and theirs:
            if self.pairs.get(theirs.name) != ours.name:
                return
            step = self._host.game.id_step
            entries = [
                (other.tables[there // step], own.tables[here // step])
                for here, there in self._common
                if there // step < len(other.tables) and here // step < len(own.tables)
            ]
        elif len(own.tables) == len(other.tables) and any(
            self._match().twin(reader).settled in other.readers for reader in own.readers
        ):
            entries = list(zip(other.tables, own.tables, strict=True))
        else:
            return
        # Entries that share an array in the host, but not in the donor, cannot share a row.
        twins = defaultdict(set)
        for name, twin in entries:
            twins[name].add(twin)
        self.pairs |= {name: min(found) for name, found in twins.items() if len(found) == 1}

    def unplaced(self) -> Iterator[str]:
        """Tables of the donor's engine that the host lacks, and that tell the fighter apart."""
        donor = self._donor
        personal = {name for d in donor.ids.directories if donor.by_id(d) for name in d.tables}
        placed = {*self.pairs.values(), *donor.ownership.hosts, *personal}
        for table in donor.ids.tables:
            if table.name not in placed and not self._is_uniform(table):
                yield table.name

    def _is_uniform(self, table: Table) -> bool:
        """Does the fighter have the same row as all who do without the table in the host?"""
        ids, step = (self._id, *(id for id, _ in self._common)), self._donor.game.id_step
        rows = [table.content(self._donor.rom.program, id // step) for id in ids]
        return len(rows) >= _TELLING and all(rows) and len(set(rows)) == 1

    def checks(self) -> dict[int, int]:
        donor, host = self._donor, self._host
        theirs = {check.use.address: check for check in host.ids.checks}
        found = {}
        for check in donor.ids.checks:
            twin = theirs.get(self._match().twin(check.use.address).settled or -1)
            if twin and not self._are_strangers(check, twin):
                found[twin.use.address] = check.use.address
        sets = [check for check in donor.ids.checks if check.use.is_set]
        for twin in (check for check in host.ids.checks if check.use.is_set):
            same = [check for check in sets if self._is_same_set(check, twin)]
            if len({check.use.has(self._id) for check in same}) == 1:
                free = [c.use.address for c in same if c.use.address not in found.values()]
                if found.get(twin.use.address) not in [check.use.address for check in same]:
                    found[twin.use.address] = [*free, same[0].use.address][0]
        return found

    def _are_strangers(self, check: IdCheck, twin: IdCheck) -> bool:
        """Fighters' code is much alike, so the match may pair one's set with another's."""
        if not check.use.is_set:
            return False
        ours = self._donor.code_owners(check.use.address)
        theirs = self._host.code_owners(twin.use.address)
        return bool(ours and theirs and not ours & theirs)

    def _is_same_set(self, check: IdCheck, twin: IdCheck) -> bool:
        ours = [check.use.has(id) for id, _ in self._common]
        if len(ours) < _TELLING or len(set(ours)) < 2:
            return False
        if ours != [twin.use.has(id) for _, id in self._common]:
            return False
        owners = self._donor.code_owners(check.use.address)
        return bool(owners) and owners == self._host.code_owners(twin.use.address)

    def absent(self) -> Iterator[int]:
        """The donor's checks in a fighter, or in a fighter's routine, that the host lacks."""
        cast = set(self._host.game.fighters.values())
        for check in self._donor.ids.checks:
            owners = self._donor.code_owners(check.use.address)
            if owners and (owners.isdisjoint(cast) or not self._has_twin(check.use.address)):
                yield check.use.address

    def _has_twin(self, address: int) -> bool:
        match = self._match()
        side = match.pairs.donor
        return match.routines.twin(side.routine.item(side.tokens.at(address))).host is not None
