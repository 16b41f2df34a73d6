import numpy as np
import pytest

from port.rig.programs import find_program
from port_controls.control import (
    Unavailable,
    control,
    exactly,
    holds,
    none_of,
    passes,
    same,
    share,
)


def run(check):
    return control(tier="synthetic", truth="arithmetic", twin="a byte is lost")(check).run()


def honest(trial):
    data = trial.uses_bytes("digits", b"123")
    yield same("bytes", data[:2] if trial.damaged else data, b"123")


def test_a_control_passes_when_its_twin_fails():
    outcome = run(honest)
    assert (outcome.name, outcome.verdict, outcome.reason) == ("honest", "pass", "")
    assert (outcome.twin.caught_by.count, outcome.twin.caught_by.of) == (2, 3)
    assert outcome.inputs[0].sha256.startswith("a665a45920422f9d")  # sha256sum of "123"


def cannot_fail(trial):
    yield holds("anything", trial.uses_bytes("x", b"x"))


def silent(trial):
    return []


def anonymous(trial):
    yield holds("intact", not trial.damaged)


def below_floor(trial):
    yield share("found", 94, 100, floor=0.95)


def no_floor(trial):
    yield from honest(trial)
    yield share("found", 0, 100, floor=0)


def crashing_twin(trial):
    yield holds("divided", 1 / (not trial.damaged))


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (cannot_fail, "negative twin passed"),
        (silent, "measured nothing"),
        (anonymous, "named no input"),
        (below_floor, "found: 94 of 100"),
        (no_floor, "floor of 'found' is not above 0"),
        (crashing_twin, "ZeroDivisionError"),
    ],
)
def test_an_unsound_control_fails(check, reason):
    outcome = run(check)
    assert outcome.verdict == "fail"
    assert reason in outcome.reason


def offline():
    raise Unavailable("cannot download it")


@pytest.mark.parametrize("need", [offline, lambda: find_program("no-such-assembler")])
def test_a_missing_tool_or_input_is_not_run_and_hides_no_failure(need):
    def check(trial, right=True):
        yield holds("first", right)
        need()

    assert run(check).verdict == "not_run"
    assert run(lambda trial: check(trial, right=False)).verdict == "fail"


@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        (share("", 999, 1000, floor=0.999), True),
        (share("", 998, 1000, floor=0.999), False),
        (share("", 0, 0, floor=0.5), False),
        (exactly("", 7, 7), True),
        (exactly("", 8, 7), False),
        (none_of("", 0, 9), True),
        (none_of("", 1, 9), False),
        (same("", b"ab", b"abc"), False),
        (same("", b"abc", b"ab"), False),
        (same("", b"", b""), False),
        (same("", [(1, 2), "x"], [(1, 2), "x"]), True),
        (same("", np.eye(2), np.eye(2)), True),
        (same("", np.eye(2), np.ones((2, 2))), False),
    ],
)
def test_floors(figure, expected):
    assert passes(figure) is expected


def test_a_missed_target_is_recorded_and_does_not_fail():
    short, met = (share("", count, 100, floor=0.9, target=0.99) for count in (98, 99))
    assert (short.target.outcome, met.target.outcome) == ("short", "met")
    assert passes(short)
