"""The census of the second engine's host."""

from collections.abc import Iterator

import port
from port.core.ranges import Range, total, without
from port_controls.checks.second_engine.games import erased, loaded, padding
from port_controls.control import Figure, Trial, control, none_of, share
from port_controls.second_engine.generator.sets import BACKGROUND_TILES, TILE_COUNT


@control(
    tier="sample",
    truth="the assembler's padding, and the tiles that the generator painted",
    twin="the census is given a copy in which a block of data is erased",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    truth, rom = games.pair.host.truth, games.host
    if trial.damaged:
        rom = erased(rom, truth.item_at(truth.labels["filler5"]).range)
    census = port.capacity(rom, tiles=not trial.damaged).result
    seatable = [Range(one.start, one.end) for one in census.regions if one.class_ == "seatable"]
    free = padding(games.pair.host)
    in_use = total(without(seatable, free))
    yield none_of("seatable bytes that are padding", in_use, total(seatable))
    yield share("padding that is seatable", total(seatable) - in_use, total(free), floor=0.7)
    runs = (run for run in census.tile_regions if run.class_ == "seatable")
    offered = {tile for run in runs for tile in range(run.start, run.end)}
    blank = set(range(BACKGROUND_TILES, TILE_COUNT)).difference(*truth.tiles.values())
    yield share("seatable tiles that are blank", len(offered & blank), len(offered))
    yield share("blank tiles that are seatable", len(offered & blank), len(blank), floor=0.9)
