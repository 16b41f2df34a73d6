"""The diff of the id tables of the second engine's host and donor."""

from collections.abc import Iterator

import port
from port_controls.checks.second_engine.games import loaded
from port_controls.control import Figure, Trial, control, share
from port_controls.second_engine.generator.cast import REBALANCED, SHARED
from port_controls.second_engine.generator.games import Game
from port_controls.second_engine.generator.truth import IdTable
from port_controls.second_engine.pair import Pair


def _row(game: Game, table: IdTable, id: int) -> bytes:
    start = table.address + id * table.stride
    return game.plain[start : start + table.stride]


def _verdicts(pair: Pair) -> Iterator[tuple[tuple[str, int], str]]:
    """For the engine's rows whose verdict follows from how the games are generated."""
    in_donor = {table.name: table for table in pair.donor.truth.id_tables}
    for old in pair.host.truth.id_tables:
        if not old.name.startswith("t_"):
            continue
        new = in_donor[old.name]
        for id in range(new.count):
            if id >= old.count:
                yield (old.name, id), "added"
            elif old.kind in ("value", "record"):
                same = _row(pair.host, old, id) == _row(pair.donor, new, id)
                yield (old.name, id), "same" if same else "changed"
            elif old.name in ("t_pal", "t_voice"):
                alike = pair.host.side.fighter_for(id) == pair.donor.side.fighter_for(id)
                yield (old.name, id), "relocated" if alike else "changed"
            elif old.name == "t_moves" and SHARED.get(id) in REBALANCED:
                yield (old.name, id), "changed"


@control(
    tier="sample",
    truth="the linker's rows in the two games, and which fighters the generator gives both",
    twin="the host is compared with itself",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    diff = port.idtables(games.host, games.host if trial.damaged else games.donor).result
    labels = {t.name: games.pair.host.truth.label_at(t.old_address)[0] for t in diff.tables}
    known = dict(_verdicts(games.pair))
    said = {(labels[row.table], row.id): row.verdict for row in diff.rows if not row.undecided}
    judged = said.keys() & known.keys()
    right = sum(said[row] == known[row] for row in judged)
    yield share("verdicts that are right", right, len(judged))
    yield share("rows with a verdict", len(judged), len(known), floor=0.9, target=1)
