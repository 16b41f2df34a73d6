"""Each target on its seeds and a few mutations, without atheris, so that the harness cannot rot."""

import contextlib
from random import Random

import pytest
from fuzz.targets import TARGETS
from fuzz.world import BUILDS

import port
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port.server.calls import Calls


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_valid_and_mutations_raise_only_our_error(world, name):
    target, random = TARGETS[name](world), Random(name)

    def blind(data):
        at = random.randrange(len(data) + 1)
        return data[:at] + random.randbytes(1) + data[at + 1 :]

    for seed in target.seeds:
        answer = target.run(seed)
        if name == "mcp":
            assert not [r for r in answer if "error" in r or r["result"].get("isError")]
        elif isinstance(answer, port.Result):  # these report a damaged file, and raise nothing
            assert not [f for f in answer.findings if f.code.endswith(("damaged", "invalid"))]
    mutants = [target.mutate(random.choice(target.seeds), random, blind) for _ in range(4)]
    assert set(mutants) - set(target.seeds)
    for mutant in mutants:
        with contextlib.suppress(port.PortError):
            target.run(mutant)


@pytest.mark.parametrize("build", BUILDS)
def test_seed_configs_get_through_the_whole_planner(world, build):
    planned = make_plan(load_inputs(world.workspace, build))
    plan = planned.result
    assert plan.complete, [f for f in planned.findings if f.severity in ("blocker", "review")]
    assert plan.edits


def test_a_fault_that_the_server_survives_still_counts(world, monkeypatch):
    monkeypatch.setattr(Calls, "answer", lambda *_: 1 // 0)
    target = TARGETS["mcp"](world)
    with pytest.raises(ZeroDivisionError):
        target.run(target.seeds[0])
