"""The id tables of the second engine's games, of which a porter's notes give seven."""

from collections.abc import Iterator

import port
from port_controls.checks.second_engine.games import loaded
from port_controls.checks.support.first_day import agree
from port_controls.control import Figure, Trial, control, share


@control(
    tier="sample",
    truth="the tables that the source marks, at the linker's addresses",
    twin="the id field is given as the one beside it",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    pair = games.pair
    field = pair.host.truth.ram.fields["id"] - 2 if trial.damaged else None
    for game, rom in ((pair.host, games.host), (pair.donor, games.donor)):
        found = port.discover(rom, id_offset=field).result.tables
        yield agree(
            f"{game.side.name}: id tables, with kind, stride, view and count",
            {(t.address, t.kind, t.stride, t.view, t.count) for t in found},
            {(t.address, t.kind, t.stride, t.view, t.count) for t in game.truth.id_tables},
        )
    known = {
        (pair.donor_table(table.address), table.address) for table in pair.host.truth.id_tables
    }
    known = {(donor, host) for donor, host in known if donor is not None}
    pairs = port.discover(games.host, donor=games.donor).result.pairs
    sure = {(p.donor, p.host) for p in pairs if p.confidence == "sure"}
    yield share("sure pairs that are right", len(sure & known), len(sure))
    said = {(p.donor, p.host) for p in pairs if p.confidence in ("sure", "likely")}
    yield share("sure or likely pairs that are right", len(said & known), len(said), floor=0.97)
    yield share("pairs found", len(said & known), len(known), floor=0.94, target=1)
