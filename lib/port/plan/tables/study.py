"""The costly half of the table step. It depends only on the two ROMs and the fighter."""

import functools
import itertools
from collections import Counter

from port.games.roster import ROSTER
from port.measure.discovery.pairing import pair_tables
from port.measure.discovery.run import with_discovered
from port.measure.ownership import Ownership, find_ownership
from port.measure.rom import Rom
from port.plan.engines import engine_match
from port.plan.tables.ids import ids_of
from port.plan.tables.model import Study
from port.plan.tables.roster import read_roster


def tables_of(donor: Rom, id: int, host: Rom) -> Study:
    return donor.analysis(f"tables {id}", Study, lambda: study_tables(donor, id, host), host)


def study_tables(donor: Rom, id: int, host: Rom) -> Study:
    match = functools.partial(engine_match, donor, host)
    ours, theirs = ids_of(donor), ids_of(host)
    ownership = _ownership(donor, id)
    assert donor.game and host.game
    declared = {table.name for table in donor.game.tables}
    pairs = {table.name: table.name for table in host.game.tables if table.name in declared}
    rivals = {}
    for pair in pair_tables(donor, host, match):
        if not (pair.donor_name and pair.host_name) or pair.host_name in pairs:
            continue
        owner = ownership.hosts.get(pair.donor_name)
        # One wrestler's table of holds looks just like another's, and says something else.
        comparable = owner is None or _has_own(host, donor.game.fighters.get(owner), pair.host_name)
        if pair.confidence in ("sure", "likely") and comparable:
            pairs[pair.host_name] = pair.donor_name
        else:
            rivals[pair.host_name] = pair.donor_name
    for own, other in itertools.product(ours.directories, theirs.directories):
        alike = any(match().twin(reader).settled in other.readers for reader in own.readers)
        if alike and len(own.tables) == len(other.tables):
            # Entries that share an array in the host, but not in the donor, cannot share a row.
            entries = set(zip(other.tables, own.tables, strict=True))
            times = Counter(name for name, _ in entries)
            pairs |= {name: twin for name, twin in sorted(entries) if times[name] == 1}
    placed = {*pairs.values(), *ownership.hosts}
    checked = {check.use.address for check in theirs.checks}
    twins = {
        twin: check.use.address
        for check in ours.checks
        if (twin := match().twin(check.use.address).settled) is not None and twin in checked
    }
    return Study(
        theirs,
        ours,
        pairs,
        rivals,
        tuple(table.name for table in ours.tables if table.name not in placed),
        twins,
        read_roster(host, host.labels[ROSTER], theirs.size) if ROSTER in host.labels else None,
    )


def _ownership(rom: Rom, id: int) -> Ownership:
    wide = with_discovered(rom)
    assert wide.game
    return find_ownership(wide, wide.game, also=[id])


def _has_own(host: Rom, name: str | None, table: str) -> bool:
    """Does the table lie in the code of the host's fighter of this name?"""
    assert host.game
    id = next((id for id, own in host.game.fighters.items() if own == name), None)
    return id is not None and _ownership(host, min(host.game.fighters)).hosts.get(table) == id
