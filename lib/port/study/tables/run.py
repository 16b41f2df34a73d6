"""Study both games' id tables for one fighter. It depends on no config."""

from port.analysis.rom import Rom
from port.games.roster import ROSTER
from port.study.tables.ids import ids_of
from port.study.tables.model import TableStudy
from port.study.tables.roster import read_roster
from port.study.tables.twins import Twins


def tables_of(donor: Rom, id: int, host: Rom) -> TableStudy:
    return donor.analysis(f"tables {id}", TableStudy, lambda: study_tables(donor, id, host), host)


def study_tables(donor: Rom, id: int, host: Rom) -> TableStudy:
    theirs, twins = ids_of(host), Twins(donor, id, host)
    return TableStudy(
        theirs,
        ids_of(donor),
        twins.pairs,
        twins.rivals,
        tuple(twins.unplaced()),
        twins.checks(),
        tuple(twins.absent()),
        read_roster(host, host.labels[ROSTER], theirs.size) if ROSTER in host.labels else None,
    )
