"""The match of the second engine's donor with its host."""

from collections.abc import Iterator, Sequence

import port
from port_controls.checks.second_engine.games import loaded
from port_controls.control import Figure, Trial, control, share
from port_controls.second_engine.generator.cast import REBALANCED
from port_controls.second_engine.generator.ram import A5


def _figures(what: str, answers: Sequence[tuple[str, bool]], floor: float) -> Iterator[Figure]:
    """Each answer is its confidence, and whether it is right."""
    sure = [right for confidence, right in answers if confidence == "sure"]
    yield share(f"sure {what} that are right", sum(sure), len(sure))
    settled = sum(right for confidence, right in answers if confidence in ("sure", "likely"))
    yield share(f"{what} right, as sure or likely", settled, len(answers), floor=floor, target=0.95)


@control(
    tier="sample",
    truth="the addresses and offsets that the two links give to the same names",
    twin="the donor stands in for the host",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    pair, truth = games.pair, games.pair.donor.truth
    report = port.match(games.donor, games.donor if trial.damaged else games.host).result
    routines = [
        (twin.confidence, twin.host == pair.twin(twin.donor))
        for twin in report.functions
        if truth.item_at(twin.donor).owner not in REBALANCED  # no truth: they were generated apart
        and (twin.confidence == "sure" or pair.twin(twin.donor) is not None)
    ]
    yield from _figures("routines", routines, 0.9)
    fields = [(f.confidence, f.host == pair.field(f.donor)) for f in report.fields if f.donor >= 0]
    yield from _figures("fields", fields, 0.9)
    variables = [
        (twin.confidence, twin.host == pair.twin(twin.donor))
        for twin in report.variables
        if twin.donor != A5 and pair.twin(twin.donor) is not None
    ]
    yield from _figures("variables", variables, 0.9)
