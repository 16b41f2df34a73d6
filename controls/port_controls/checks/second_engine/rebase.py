"""Moves within the second engine's donor, where many numbers read as addresses."""

from collections.abc import Iterator

import port
from port.core.ranges import Range
from port_controls.checks.second_engine.games import loaded
from port_controls.control import Figure, Trial, control, share

_SHIFT = 0x20000


@control(
    tier="sample",
    truth="the linker's relocations that lead into the fighters' code, data, tables and animations",
    twin="the blocks are moved two bytes too far",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    truth = games.pair.donor.truth
    at = truth.labels
    blocks = [Range(at["Abel_init"], at["filler4"]), Range(at["Abel_anim_a"], at["filler5"])]
    to = [block.start + _SHIFT + 2 * trial.damaged for block in blocks]
    plan = port.rebase(games.donor, ranges=blocks, to=to).result
    right = {
        (one.address, (one.target + _SHIFT).to_bytes(one.size))
        for one in truth.relocations
        if any(one.target in block for block in blocks)
    }
    rewrites = {(site.address, site.new) for site in plan.sites if site.action == "rewrite"}
    yield share("rewrites that the linker makes too", len(rewrites & right), len(rewrites))
    listed = {site.address for site in plan.sites}
    yield share(
        "relocations rewritten or listed for review", sum(a in listed for a, _ in right), len(right)
    )
    yield share("relocations rewritten", len(rewrites & right), len(right), floor=0.98, target=1)
