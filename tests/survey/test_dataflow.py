"""Every analysis walks backward in the same way, so each keeps a value wherever another does."""

import random

import pytest

from port.analysis.cfg import graph_of
from port.analysis.dataflow.constants import UNKNOWN, Origins
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.intervals import Intervals
from port.analysis.dataflow.liveness import Liveness
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import accesses_in
from port.analysis.operand_targets import operand_targets
from port_controls.checks.support.running import call

pytestmark = pytest.mark.toolchain

A0 = 8
# Each leaves in a0 what LOAD puts in the register after it.
KEPT = {
    "exg": "LOAD a1; exg a1,a0",
    "exg with data": "LOAD a1; exg d3,a1; moveq #1,d2; exg d3,a0",
    "push and pop": "LOAD a0; move.l a0,-(sp); suba.l a0,a0; movea.l (sp)+,a0",
    "into another": "LOAD a1; move.l a1,-(sp); move.w d0,-(sp); addq.l #2,sp; movea.l (sp)+,a0",
    "movem": "LOAD a0; movem.l d0/d5/a0/a3,-(sp); lea 0,a0; movem.l (sp)+,d0/d5/a0/a3",
    "around a call": "LOAD a0; move.l a0,-(sp); bsr spoil; movea.l (sp)+,a0",
    "on two paths": "LOAD a0; pea (a0); beq skip; lea 0,a0; skip: movea.l (sp)+,a0",
    "in a callee": "LOAD a0; bsr keep",
}
LOST = {
    "overwritten": "LOAD a0; move.l a0,-(sp); move.w d0,2(sp); movea.l (sp)+,a0",
    "changed through a pointer": "LOAD a0; move.l a0,-(sp); movea.l sp,a1; clr.l (a1); "
    "movea.l (sp)+,a0",
    "another slot": "LOAD a0; move.l a0,-(sp); move.l d0,-(sp); movea.l (sp)+,a0",
    "an argument": "LOAD a1; move.l a1,-(sp); bsr spoil; movea.l (sp)+,a0",
    "clobbered": "LOAD a0; bsr spoil",
}
ROUTINES = """
spoil: movea.l d7,a0; rts
keep: move.l a0,-(sp); bsr spoil; movea.l (sp)+,a0; rts
x: moveq #1,d0; rts
"""


def analyses(made):
    graph = graph_of(made.rom.survey)
    return graph, Origins(graph, accesses_in(graph)), Intervals(graph, accesses_in(graph))


@pytest.mark.parametrize("name", [*KEPT, *LOST])
def test_a_jump_resolves_for_every_caller_or_for_none(build, name):
    way = (KEPT | LOST)[name].replace("LOAD ", "lea x(pc),")
    made = build(f"start: {way}; site: jmp (a0); {ROUTINES}")
    (graph, origins, intervals), site = analyses(made), made.at["site"]
    expected = made.at["x"] if name in KEPT else None
    interval = intervals.register(site, A0, 4)
    stated = [to for it, _, to in operand_targets(graph.survey) if it.address == site]
    assert (site in graph.survey.unresolved) == (expected is None)
    assert graph.targets.get(site, [None]) == [expected]
    assert origins.constant(site, A0) == expected
    assert (interval and interval.value) == expected
    assert (stated or [None]) == [expected]


@pytest.mark.parametrize("way", ["exg d1,d0", "move.w d1,-(sp); moveq #0,d1; move.w (sp)+,d0"])
def test_an_index_keeps_its_range(build, way):
    made = build(
        f"start: move.w (a6),d1; andi.w #6,d1; {way}; load: move.w table(pc,d0.w),d0\n"
        "jmp table(pc,d0.w); table: .word one-table, one-table, one-table, one-table; one: rts"
    )
    graph, _, intervals = analyses(made)
    assert [(t.entries, t.bound) for t in graph.survey.jump_tables] == [(4, "mask")]
    assert spread(graph, made.at["load"], 0) == (2, 6, False)
    assert intervals.register(made.at["load"], 0, 2) == (0, 6)


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        ("lsl.w #2,d0; move.w d0,d1; add.w d0,d0; add.w d1,d0", (12, None, False)),
        ("andi.w #3,d0; add.w d0,d0; addq.w #4,d0", (2, 10, False)),
        ("moveq #0,d0; again: addq.w #4,d0; tst.w (a0)+; bne again", (4, None, False)),
        ("moveq #2,d0; beq on; moveq #3,d0; on: lsl.w #3,d0", (8, 24, False)),
        ("move.w (a0),d0; movea.l a1,a0; add.w (a0),d0", (1, None, False)),
        ("andi.w #0xf000,d0; rol.w #4,d0", (1, None, False)),
        ("ext.w d0; add.w d0,d0", (2, None, True)),
    ],
)
def test_an_index_has_its_stride_and_limit(build, way, expected):
    made = build(f"start: {way}; load: move.w (a2,d0.w),d2; rts")
    assert spread(graph_of(made.rom.survey), made.at["load"], 0) == expected


@pytest.mark.parametrize(("more", "is_known"), [("nop", True), ("move.l a3,0x30(a4)", False)])
def test_a_field_holds_the_address_that_a_register_stored(build, more, is_known):
    made = build(
        f"start: lea x(pc),a1; move.l a1,0x30(a6); {more}; movea.l 0x30(a6),a0; use: rts; x: nop"
    )
    assert analyses(made)[1].constant(made.at["use"], A0) == (made.at["x"] if is_known else None)


def test_a_walk_that_gives_up_says_so(build):
    joins = "".join(f"beq j{n}; nop; j{n}: " for n in range(450))
    made = build(f"start: lea start(pc),a0; near: {joins} far: rts")
    graph, origins, _ = analyses(made)
    assert reaching_definitions(graph, made.at["near"], A0).is_complete
    assert reaching_definitions(graph, made.at["far"], A0).gave_up
    assert origins.of(made.at["far"], A0) == {UNKNOWN}


def test_a_saved_register_is_no_argument(build):
    made = build(
        "start: bsr outer; moveq #0,d2; moveq #0,d3; last: rts\n"
        "outer: movem.l d2/d4,-(sp); bsr inner; movem.l (sp)+,d2/d4; rts\n"
        "inner: moveq #0,d2; add.w d3,d2; rts"
    )
    live, at = Liveness(graph_of(made.rom.survey)), made.at
    assert [r for r in range(8) if live.is_argument(at["outer"], r)] == [3]
    assert [r for r in (2, 3) if live.is_live(at["start"], r)] == [3]
    assert live.is_live(at["last"], 2)


def test_a_register_that_is_read_after_its_restore_is_an_argument(build):
    made = build(
        "start: bsr outer; rts\n"
        "outer: movem.l d2/d4,-(sp); moveq #0,d2; moveq #0,d4; movem.l (sp)+,d2/d4\n"
        "move.w d4,0xff8000; rts"
    )
    live = Liveness(graph_of(made.rom.survey))
    assert [r for r in range(8) if live.is_argument(made.at["outer"], r)] == [4]


def shuffle(chance):
    """Loads, copies, exchanges and every kind of access to the stack."""
    names = ["d0", "d1", "a0", "a1", "a2"]
    lines = [f"move.l #{chance.randrange(1 << 20)},{name}" for name in names]
    lines.append("movem.l d0-d1/a0-a2,-(sp)")
    depth = 5
    for _ in range(14):
        a, b = chance.sample(names, 2)
        slot = 4 * chance.randrange(depth)
        line, pushed = chance.choice([
            (f"exg {a},{b}", 0), (f"move.l {a},{b}", 0), (f"addq.l #2,{a}", 0),
            (f"move.l {a},-(sp)", 1), (f"pea {chance.randrange(999)}", 1), ("subq.l #4,sp", 1),
            (f"movem.l {a}/{b},-(sp)", 2), (f"move.l {a},{slot}(sp)", 0),
            (f"addq.w #1,{slot + 2}(sp)", 0), (f"move.l {slot}(sp),-(sp)", 1),
            *[(f"move.l (sp)+,{a}", -1), (f"movem.l (sp)+,{a}/{b}", -2), ("addq.l #4,sp", -1)] * 2,
        ])  # fmt: skip
        if depth + pushed > 0:
            lines.append(line)
            depth += pushed
    return "; ".join([*lines, f"lea {4 * depth}(sp),sp"])


def test_each_constant_is_what_the_emulator_computes(build):
    chance, count = random.Random(12), 40
    source = "\n".join(f"s{n}: {shuffle(chance)}; e{n}: rts" for n in range(count))
    made = build(
        source, entry=None, hints=lambda at: {"entries": tuple(at[f"s{n}"] for n in range(count))}
    )
    _, origins, _ = analyses(made)
    known = 0
    for n in range(count):
        run = call(made.at[f"s{n}"], {made.at["s0"]: made.data})
        for register in (0, 1, 8, 9, 10):
            value = origins.constant(made.at[f"e{n}"], register)
            assert value in (None, run.registers[register]), (n, register)
            known += value is not None
    assert known > 3 * count
