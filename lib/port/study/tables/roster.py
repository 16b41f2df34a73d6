"""Read the roster: the list of ids that a game offers, ended by a negative one."""

import attrs

from port.analysis.rom import Rom
from port.games.roster import ROSTER, is_of_fighters, listed_ids
from port.study.tables.model import Roster, Table
from port.study.tables.roster_length import roster_lengths
from port.study.tables.routes import code_of


def read_roster(host: Rom, address: int, size: int) -> Roster | None:
    """None if no such list starts at `address`."""
    assert host.game
    program = host.program
    if not program.holds(address):
        return None
    view = code_of(host).view_at(address)
    for width in (size, 3 - size):
        ids = listed_ids(program, address, width, view)
        if ids and is_of_fighters(ids, width, host.game.fighters):
            name = ROSTER if host.labels.get(ROSTER) == address else f"{ROSTER}_{address:06x}"
            rows = len(ids) + 1
            table = Table(name, address, width, width, "value", view, rows, rows, address)
            table = attrs.evolve(table, routes=code_of(host).routes(table))
            return Roster(table, ids, roster_lengths(host, address, width, len(ids)))
    return None
