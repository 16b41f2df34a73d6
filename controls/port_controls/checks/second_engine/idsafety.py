"""What the second engine's host does with a new id."""

from collections.abc import Iterator

import port
from port_controls.checks.second_engine.games import loaded
from port_controls.control import Figure, Trial, control, holds, share

_SECRET_ID = 0x18


@control(
    tier="sample",
    truth="the masks, bit sets and short tables that the source marks",
    twin="the id is one that every table has a row for",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    truth = games.pair.host.truth
    hazards = port.idsafety(games.host, id=3 if trial.damaged else _SECRET_ID).result.hazards
    told = {(hazard.kind, hazard.address) for hazard in hazards}
    planted = {
        "overrun": [truth.labels["t_guts"], truth.labels["t_stun"]],
        "mask": [item.address for item in truth.tagged("mask")],
        "bit_set": [item.address for item in truth.tagged("bit_test")],
    }
    for kind, places in planted.items():
        yield share(
            f"{kind}: places reported", sum((kind, at) in told for at in places), len(places)
        )
    stored = any((hazard.kind, hazard.severity) == ("stored", "blocker") for hazard in hazards)
    yield holds("the id of the secret fighter, whom no roster lists, blocks", stored)
