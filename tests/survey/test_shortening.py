"""Only proof ends a table, drops a path or takes a base away."""

import attrs
import pytest

from port.analysis.results.rules import Rule
from port.analysis.rom import Rom
from port.analysis.survey_report.report import survey_report
from port.core.ranges import Range
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase

pytestmark = pytest.mark.toolchain

STATE = "addq.w #1,0x50(a6); move.w 0x52(a6),d0; add.w d0,0x54(a6); rts;"
DISPATCH = "moveq #0,d0; move.b 5(a6),d0; move.w t(pc,d0.w),d1; jmp t(pc,d1.w);"
STATES = "".join(f"s{k}: {STATE}" for k in range(6))
OFFSETS = "t: .word s0-t,s1-t,s2-t,s3-t,s4-t,s5-t;"
POINTERS = "moveq #0,d0; move.b 5(a6),d0; movea.l t(pc,d0.w),a0; jmp (a0);"
POINTERS += "t: .long s0,s1,s2,s3,s4,s5;"
COPY = "movem.l d0/a0-a1,-(sp); lea 0xff0000,a0; lea 0x900000,a1;"
COPY += "move.l (a0)+,(a1)+;" * 16


@pytest.mark.parametrize("table", [DISPATCH + OFFSETS, POINTERS])
@pytest.mark.parametrize("number", ["move.l #t+4,0x40(a6)", "movea.l #t+4,a3; move.l a3,8(a6)"])
def test_a_number_does_not_end_a_jump_table(build, table, number):
    made = build(f"start: {number}; {STATE[:-4]} jsr states; bra.s start; states: {table}{STATES}")
    assert [t.entries for t in made.rom.survey.jump_tables] == [6]
    assert made.rom.survey.starts.tolist() == made.starts


def test_an_address_that_is_read_through_ends_one(build):
    made = build(
        "start: move.l #next,d2; movea.l d2,a1; move.l (a1),d2;"
        f"{POINTERS} next: .long s0,s1; {STATES}"
    )
    assert [t.entries for t in made.rom.survey.jump_tables] == [6]


def test_a_state_that_is_an_unrolled_copy_does_not_end_one(build):
    made = build(f"start: {DISPATCH} t: .word s0-t,s1-t,s2-t; s0: {STATE} s1: {COPY} rts; s2: rts")
    assert made.rom.survey.starts.tolist() == made.starts


@pytest.mark.parametrize("guess", ["andi.w #0x2f0,-(a5)", "lea 0xff1000,a5"])
def test_a_guess_does_not_take_away_the_base(build, guess):
    body = "".join(
        f"move.w {0x180 + 2 * k}(a6),d0; addi.w #{k + 9},d0; move.w d0,0x54(a6);addq.w #1,0x82(a5);"
        for k in range(6)
    )
    made = build(f"start: lea 0xff8000,a5; loop: {body} bra.s loop; guess: {guess}; {body} rts")
    survey = made.rom.survey
    assert survey.is_inferred(made.at["guess"])
    based = survey.references.where(survey.references.rule == Rule.GLOBAL_BASE)
    assert based.target.tolist() == [0xFF8082] * 6
    assert based.source.max() < made.at["guess"]


def test_return_addresses_in_the_base_register_do_not_hide_the_base(build):
    calls = "".join(f"lea b{k}(pc),a5; bra.w clear; b{k}: nop;" for k in range(3))
    made = build(
        f"start: {calls} lea 0xff8000,a5; loop: addq.w #1,0x82(a5); bra.s loop;"
        "clear: clr.l 0xff0000; jmp (a5)"
    )
    refs = made.rom.survey.references
    assert refs.target[refs.rule == Rule.GLOBAL_BASE].tolist() == [0xFF8082]


def with_vector(build, vector, handler, main="nop"):
    made = build(
        f".long 0xff8000,start; .org {vector}; .long handler; .org 0x400;"
        f"start: {main}; bra.s start; .org 0x800,0xff; handler: {handler};"
        f".org 0x4000,0xff; callee: {STATE} end: .fill 0x1000,1,0xff",
        base=0,
    )
    program = attrs.evolve(made.rom.program, has_vectors=True)
    return Rom(attrs.evolve(made.rom.image, program=program), hints=made.rom.hints), made.at


ODD_CODE = "nbcd (a1); abcd -(a1),-(a2); chk (a3),d5; roxr.w 0x7351(a3); sbcd d3,d5;" * 2


@pytest.mark.parametrize(
    ("vector", "body", "main"),
    [
        (0x78, COPY, "nop"),
        (0x10, COPY, "nop"),
        (0x68, ODD_CODE, "nop"),
        (0x8C, ODD_CODE, "trap #3"),
    ],
)
def test_a_used_vector_is_followed_however_it_scores(build, vector, body, main):
    rom, at = with_vector(build, vector, f"{body} call: bsr.w callee; rte", main)
    plan = plan_rebase(rom, [Move(Range(at["callee"], at["end"]), 0x4800)]).result
    assert [(s.address, s.action) for s in plan.sites] == [(at["call"] + 2, "rewrite")]
    assert not rom.survey.is_inferred(at["call"])


@pytest.mark.parametrize(
    ("handler", "comes_back"),
    [
        ("addq.l #6,sp; bra.w start", False),
        ("clr.b (a6); bra.w on; on: lea 0xff8000,sp; bra.w start", False),
        ("move.l sp,0x10(a6); lea 0xff8000,sp; bra.w start", True),
        ("move.w (sp)+,2(a6); move.l (sp)+,4(a6); lea 0xff8000,sp; bra.w start", True),
        ("tst.w d0; beq.s on; addq.l #6,sp; bra.w start; on: rte", True),
        ("addq.l #2,sp; rts", True),
    ],
)
def test_a_trap_ends_the_path_if_its_handler_drops_the_return_address(build, handler, comes_back):
    rom, at = with_vector(build, 0x84, handler, "trap #1; after: move.b -(a0),d0")
    reached = rom.survey.starts[~rom.survey.inferred]
    assert (at["after"] in reached) == comes_back


@pytest.mark.parametrize(("vector", "body"), [(0x8C, ODD_CODE), (0x78, "nop; .word 0x4afb;")])
def test_a_vector_that_is_not_followed_is_a_finding(build, vector, body):
    rom, at = with_vector(build, vector, f"{body} bsr.w callee; rte")
    assert [(stop.at, stop.reason) for stop in rom.survey.stops] == [(at["handler"], "vector")]
    moved = plan_rebase(rom, [Move(Range(at["callee"], at["end"]), 0x4800)])
    for result in survey_report(rom), moved:
        assert "path_stops" in [finding.code for finding in result.findings]
        assert result.status != "pass"
