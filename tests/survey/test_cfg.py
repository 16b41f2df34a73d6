"""The control-flow graph and the call summaries, on a few assembled lines."""

import random

import numpy as np
import pytest

from port.analysis.cfg import graph_of
from port.analysis.disassembly.routines import CallSummaries
from port.analysis.fixpoint import Edges, solve
from port.analysis.superset.code import Code
from port.analysis.superset.sweep import sweep
from port.m68k.decode import SP
from port.m68k.text import REGISTERS
from port_controls.checks.support.running import call

ROUTINES = {
    "plain": "moveq #1,d3; lea 4(a2),a2; rts",
    "saved": "movem.l d2-d3/a2,-(sp); moveq #1,d2; moveq #1,d4; movem.l (sp)+,d2-d3/a2; rts",
    "changed before the save": "moveq #1,d2; move.l d2,-(sp); moveq #2,d2; move.l (sp)+,d2; rts",
    "changed after the restore": "move.l d2,-(sp); move.l (sp)+,d2; moveq #2,d2; rts",
    "restored on one path": "move.l d2,-(sp); moveq #2,d2; bne out; move.l (sp)+,d2; rts\n"
    "out: addq.l #4,sp; rts",
    "framed": "link a6,#0; move.l d2,-(sp); moveq #1,d2; move.l -4(a6),d2; unlk a6; rts",
    "by a callee": "move.l a2,-(sp); bsr inner; move.l (sp)+,a2; rts\n"
    "inner: addq.l #2,a2; addq.l #2,a3; rts",
    "by a callee after the restore": "move.l a2,-(sp); move.l (sp)+,a2; bsr inner; rts\n"
    "inner: addq.l #2,a2; rts",
    "recursive": "addq.w #1,d5; cmpi.w #3,d5; beq out; bsr other; out: rts\n"
    "other: moveq #1,d6; bra routine",
    "deep": "".join(f"bsr f{n}; rts; f{n}: " for n in range(20)) + "moveq #1,d7; rts",
    "long": "nop; " * 700 + "moveq #1,d7; rts",
}


@pytest.mark.toolchain
@pytest.mark.parametrize("name", ROUTINES)
def test_a_call_clobbers_what_the_emulator_sees_changed(build, name):
    made = build(f"start: bsr routine; rts; routine: {ROUTINES[name]}")
    run = call(made.at["start"], {made.at["start"]: made.data})
    clobbers = graph_of(made.rom.survey).clobbers(made.at["start"])
    assert run.returned
    early = CallSummaries(Code(sweep(made.rom.program))).touches[0]
    assert early == clobbers | 1 << SP
    assert [r for n, r in enumerate(REGISTERS) if clobbers >> n & 1] == [
        r for r, value in zip(REGISTERS[:15], run.registers, strict=False) if value
    ]


@pytest.mark.toolchain
def test_a_call_that_never_returns_does_not_fall_through(build):
    made = build(
        "start: beq last; bsr back; last: bsr stay; back: nop; loop: dbra d0,loop; rts\n"
        "stay: bra stay"
    )
    graph, at = graph_of(made.rom.survey), made.at
    assert graph is graph_of(made.rom.survey)
    assert not graph.falls_through(at["last"]) and graph.runs_into(at["back"]) is None
    assert graph.predecessors(at["back"]) == ([], [made.starts[1]])
    assert graph.successors(at["start"]) == [made.starts[1], at["last"]]
    heads = made.rom.survey.starts[graph.blocks()[0]].tolist()
    assert heads == made.starts  # each of these instructions starts a block


@pytest.mark.parametrize("seed", range(20))
def test_the_solver_agrees_with_plain_iteration(seed):
    chance, count = random.Random(seed), 60
    own = [chance.getrandbits(16) & chance.getrandbits(16) & 0x1111 << n % 4 for n in range(count)]
    onward = [chance.choice((0, 0xFFFF, 0xFFFF, chance.getrandbits(16))) for _ in range(count)]
    edges = [(*chance.choices(range(count), k=2), chance.getrandbits(16)) for _ in range(seed)]
    expected = list(own)
    for _ in range(count):
        for source, target, mask in [*edges, *((n, n + 1, onward[n]) for n in range(count - 1))]:
            expected[source] |= expected[target] & mask
    source, target, mask = np.array(edges, np.int64).reshape(-1, 3).T
    given = (np.array(each, np.uint16) for each in (own, onward))
    assert solve(*given, Edges(source, target, mask.astype(np.uint16))).tolist() == expected


@pytest.mark.toolchain
@pytest.mark.parametrize("push", ["link a6,#-4", "pea 2"])
def test_a_local_on_the_stack_is_not_the_return_address(build, push):
    leave = "unlk a6" if "link" in push else "addq.l #4,sp"
    made = build(f"start: bsr routine; nop; rts; routine: {push}; addq.l #1,(sp); {leave}; rts")
    assert made.rom.survey.starts.tolist() == made.starts


@pytest.mark.toolchain
def test_a_return_goes_back_to_the_callers_of_all_code_that_leads_there(build):
    made = build(
        "start: bsr first; second_call: bsr second; far_call: bsr far; rts\n"
        "first: moveq #1,d0; loop: nop; second: nop; shared: dbra d0,loop; rts\n"
        "far: nop; near: " + "nop; " * 700 + "end: rts"
    )
    graph, at = graph_of(made.rom.survey), made.at
    assert graph.callers(at["first"]) == (at["start"],)
    for label in ("loop", "second", "shared"):
        assert graph.callers(at[label]) == (at["start"], at["second_call"])
    assert graph.callers(at["near"]) == (at["far_call"],)
    assert graph.callers(at["end"]) == ()  # the search has a limit, whatever was asked before
