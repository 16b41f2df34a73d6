"""`capacity` and the planner agree on what fits."""

import itertools
import random

import attrs

import port
from port.analysis.rom import Rom
from port.core.ranges import Range, merged, total, without
from port.games.hints import Hints
from port.plan.config.build import BuildConfig
from port.plan.inputs import Inputs
from port.plan.load import no_files
from port.plan.run import make_plan
from port.rom.image import Image, Program
from port.workspace.allocations import Ledger

FREE = (Range(0x100, 0x164), Range(0x200, 0x264), Range(0x300, 0x350))
DATA = bytearray(b"Nu" + b"\x55\xaa" * 0x1FF)
for run in FREE:
    DATA[run.start : run.end] = b"\xff" * run.size
HOST = Rom(Image("host", "raw", Program.plain(bytes(DATA)), ""), hints=Hints((0,), free=FREE))


def planned(sizes, ledger=None):
    """One step for each block, so that none knows of the others."""
    steps = [lambda d, n=name, s=size: d.add(n, bytes(s)) for name, size in sizes.items()]
    inputs = Inputs("b", BuildConfig(1, "host"), lambda _: HOST, no_files, Ledger())
    return make_plan(attrs.evolve(inputs, ledger=ledger or Ledger()), steps).result


def starts(plan):
    return {claim.purpose: claim.start for claim in plan.claims}


def test_both_give_the_answer_of_brute_force():
    chance, answers = random.Random(1), set()
    for _ in range(60):
        sizes = [2 * chance.randint(12, 34) for _ in range(6)]
        fits = any(
            all(
                sum(size for size, at in zip(sizes, runs, strict=True) if at == run) <= run.size
                for run in FREE
            )
            for runs in itertools.product(FREE, repeat=len(sizes))
        )
        plan = planned({f"block{n}": size for n, size in enumerate(sizes)})
        assert plan.complete == fits == (port.capacity(HOST, blocks=sizes).status == "pass")
        taken = [claim.range for claim in plan.claims]
        assert total(merged(taken)) == total(taken) and not without(taken, FREE)
        answers.add(fits)
    assert answers == {True, False}


def test_blocks_of_the_last_build_move_only_if_nothing_else_makes_room():
    first = planned({"old": 30})
    ledger = Ledger(claims=first.claims)
    more = planned({"a": 40, "b": 50, "c": 60, "d": 100, "old": 30}, ledger)
    assert more.complete and starts(more)["old"] == starts(first)["old"]
    crowded = planned({"a": 80, "b": 100, "c": 70, "old": 30}, ledger)
    assert crowded.complete and starts(crowded)["old"] != starts(first)["old"]
    again = planned({"a": 80, "b": 100, "c": 70, "old": 30}, Ledger(claims=crowded.claims))
    assert starts(again) == starts(crowded)
