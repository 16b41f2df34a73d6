"""The fights that a build must get right."""

import functools
from pathlib import Path

from port_controls.second_engine.generator.ram import FROM_THE_ID
from port_controls.second_engine.judge.play import Comparison, Round, compare, record
from port_controls.second_engine.pair import Pair

_CAST = [Round(id, 15 - id, 8) for id in range(8)]


def _rounds_of(id: int) -> list[Round]:
    """On each side against the four fighters whom its code may test for, and against itself."""
    return [Round(id, 0, 2), Round(id, 3, 4), Round(1, id, 4), Round(5, id, 4), Round(id, id, 4)]


def fighter(pair: Pair, donor: Path, built: Path) -> Comparison:
    """The newcomer in the build, against itself in the donor."""
    features = pair.recipe.features
    ignored = FROM_THE_ID + (("opp", "owner") if "ram_word" in features else ())
    play = functools.partial(record, picks="picks" in features, ignored=ignored)
    at_home = play(pair.donor.side.set_name, donor, pair.donor.truth.ram, _rounds_of(pair.donor_id))
    ported = play(pair.host.side.set_name, built, pair.ported_ram, _rounds_of(pair.host_id))
    return compare(at_home, ported)


def cast(pair: Pair, host: Path, built: Path) -> Comparison:
    """Each of the host's fighters in the build, against itself in the untouched host."""
    name, ram = pair.host.side.set_name, pair.host.truth.ram
    play = functools.partial(record, picks="picks" in pair.recipe.features)
    return compare(play(name, host, ram, _CAST), play(name, built, ram, _CAST))
