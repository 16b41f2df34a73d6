"""The tiles of the second engine's newcomers, and their places in the host."""

from collections.abc import Iterator

import attrs

import port
from port.analysis.rom import Rom
from port.fighters.discovery.run import with_game
from port_controls.checks.second_engine.games import loaded
from port_controls.control import Figure, Trial, control, holds, share
from port_controls.second_engine.generator.cast import NEWCOMERS
from port_controls.second_engine.generator.sets import BACKGROUND_TILES, TILE_COUNT


def _with_formats_of(rom: Rom, other: Rom) -> Rom:
    assert rom.game and other.game
    return with_game(rom, attrs.evolve(rom.game, records=other.game.records))


@control(
    tier="sample",
    truth="the tiles that the generator painted for each fighter",
    twin="the donor is declared with the host's tile bias",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    pair = games.pair
    donor = _with_formats_of(games.donor, games.host) if trial.damaged else games.donor
    blank = set(range(BACKGROUND_TILES, TILE_COUNT)).difference(*pair.host.truth.tiles.values())
    for name in NEWCOMERS.values():
        check = port.tiles(donor, fighter=name, host=games.host).result
        found = {tile for run in check.ranges for tile in range(run.start, run.end)}
        painted = set(pair.donor.truth.tiles[name])
        yield share(f"{name}: tiles found that are its own", len(found & painted), len(found))
        yield share(f"{name}: tiles found", len(found & painted), len(painted))
        seats = [
            m.to + t - m.start for m in check.moves for t in range(m.start, m.end) if t in found
        ]
        yield share(f"{name}: tiles with a blank seat each", len(blank & set(seats)), len(found))
        yield holds(f"{name}: they stay in one bank", len({tile >> 16 for tile in seats}) == 1)
