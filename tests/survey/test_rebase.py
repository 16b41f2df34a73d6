"""The planner against the linker: the same source, laid out twice."""

import attrs
import pytest

from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.relocate.rebase.apply import moved_blocks, rewritten
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase

pytestmark = pytest.mark.toolchain

ENGINE = """
start:  bsr.w block; jsr block:l; movea.l row(pc),a0; jsr (a0); rts
helper: rts
row:    .long second
        .fill 0x80,2,0xffff
"""
BLOCK = """
block:  bsr.w helper; lea text(pc),a0; move.b (a0),d0; move.w table(pc,d0.w),d1; jmp table(pc,d1.w)
table:  .word first-table, second-table, helper-table
first:  move.w d0,0xff8010; move.w d0,0x804040; jmp second:l
second: rts
text:   .word 0x4142
end:    .fill 0x40,2,0xffff
"""


def plan(made, first, last, to, **options):
    span = Range(made.at[first], made.at[last]) if isinstance(first, str) else Range(first, last)
    return plan_rebase(made.rom, [Move(span, to)], **options)


def whys(answer):
    return sorted(site.why for site in answer.result.sites if site.action == "review")


def test_sites_inside_and_outside_equal_a_second_link(build):
    before, after = build(ENGINE + BLOCK), build(ENGINE + ".fill 0x1000,2,0xffff" + BLOCK)
    answer = plan(before, "block", "end", after.at["block"])
    assert answer.status == "pass"
    start, end = (after.at[name] - 0x21000 for name in ("block", "end"))
    assert moved_blocks(before.rom, answer.result) == (after.data[start:end],)
    engine = before.at["block"] - 0x21000
    assert rewritten(before.rom, answer.result)[:engine] == after.data[:engine]


def test_displacements_that_no_longer_reach_block_the_move(build):
    answer = plan(build(ENGINE + BLOCK), "block", "end", 0x80000)
    assert (answer.status, whys(answer)) == ("blocked", ["out_of_reach"] * 3)


def test_to_another_game_every_outside_reference_needs_a_twin(build):
    donor, host = build(ENGINE + BLOCK), build(".fill 8,2,0x4e71" + ENGINE + BLOCK)
    answer = plan(donor, "block", "end", 0x22000, host=host.rom)
    assert answer.status == "blocked"
    found = [(u.target, u.space, u.references) for u in answer.result.unmapped]
    assert found == [(donor.at["helper"], "program", 2), (0xFF8010, "ram", 1)]
    assert whys(answer).count("host_needs_entry") == 3

    twins = {donor.at["helper"]: host.at["helper"], 0xFF8010: 0xFF9020}
    answer = plan(donor, "block", "end", 0x22000, host=host.rom, mapping=twins)
    source = BLOCK.replace("0xff8010", "0xff9020")
    linked = build(".fill 8,2,0x4e71" + ENGINE + ".org 0x1000" + source)
    assert answer.status == "not_checked"  # struct fields and numbers are not planned
    assert moved_blocks(donor.rom, answer.result) == (linked.data[0x1000:-0x80],)


@pytest.mark.parametrize(("first", "last", "why"), [(4, 8, "cut"), (4, 10, "falls_through")])
def test_edges_that_break_code_block_the_move(build, first, last, why):
    answer = plan(build(ENGINE + BLOCK), 0x21000 + first, 0x21000 + last, 0x22000)
    assert answer.status == "blocked" and why in whys(answer)


def test_a_ladder_cannot_leave_its_rungs_behind(build):
    made = build("start: jmp rungs(pc,d0.w); rungs: bra.w start; last: bra.w start; end:")
    assert "fixed_distance" in whys(plan(made, "last", "end", 0x21100))


def test_a_short_branch_cannot_take_the_displacement_zero(build):
    made = build("start: bra.s far; .word -1, -1; far: rts; end:")
    assert whys(plan(made, "far", "end", 0x21002)) == ["out_of_reach"]
    assert whys(plan(made, "far", "end", 0x21004)) == []


@pytest.mark.parametrize(("hint", "actions"), [("pointers", ["rewrite"]), ("not_pointers", [])])
def test_a_hint_settles_a_doubt(build, hint, actions):
    source = "start: cmpi.l #thing,d0; rts; thing: .word 1; end:"
    assert whys(plan(build(source), "thing", "end", 0x30000)) == ["pointer_or_number"]
    made = build(source, hints=lambda at: {hint: (at["start"] + 2,)})
    assert [site.action for site in plan(made, "thing", "end", 0x30000).result.sites] == actions


@pytest.mark.parametrize(
    ("to", "limit", "code"),
    [
        (0x22001, None, "odd_move"),
        (0x21000, None, "place_in_use"),
        (0x21FFE, 0x22000, "limit_word"),
        (0x22002, 0x22000, "above_limit"),
    ],
)
def test_the_destination_is_checked(build, to, limit, code):
    made = build(ENGINE + BLOCK)
    program = attrs.evolve(made.rom.program, limit=limit)
    made.rom = attrs.evolve(made.rom, image=attrs.evolve(made.rom.image, program=program))
    assert code in [finding.code for finding in plan(made, "block", "end", to).findings]


@pytest.mark.parametrize(
    "moves",
    [
        [],
        [(0, 8, 0x100)],
        [(0x21000, 0x21000, 0)],
        [(0x21000, 0x21008, 0xFFFFFE)],
        [(0x21000, 0x21008, 0), (0x21006, 0x21010, 0x100)],
    ],
)
def test_impossible_moves_are_refused(build, moves):
    with pytest.raises(ArgumentError):
        plan_rebase(build(ENGINE + BLOCK).rom, [Move(Range(a, b), to) for a, b, to in moves])


def test_a_short_branch_that_ends_a_block_moves_with_it(build):
    made = build("start: jsr block:l; rts; block: nop; bra.s block; end: .fill 0x20,2,0xffff")
    sites = plan(made, "block", "end", made.at["block"] + 0x10).result.sites
    assert [site.source for site in sites] == [made.at["start"]]


def test_the_end_of_an_array_is_not_taken_for_the_start_of_the_next(build):
    made = build("""
    start: bsr.s other; lea first:l,a0; lea second:l,a1
    again: add.w (a0)+,d0; cmpa.l a1,a0; bne.s again; rts
    other: move.w second:l,d0; rts
    first: .word 1, 2, 3; second: .word 4; end:""")
    for span in (("first", "second"), ("second", "end")):
        sites = plan(made, *span, 0x30000).result.sites
        assert [s.why for s in sites if s.address == made.at["again"] - 4] == ["just_outside"]


def test_a_base_in_the_block_for_a_table_after_it_is_not_rewritten(build):
    source = (
        "start: lea rows-2:l,a0; add.w (a0,d0.w),d1; bra.w block; block: nop; rts; rows: .word 1"
    )
    made = build(source)
    assert whys(plan(made, "block", "rows", 0x21100)) == ["just_outside"]


def test_a_round_pointer_to_a_start_that_nothing_else_names_is_listed(build):
    made = build(
        "start: rts; .word 7; row: .long thing; .org 0x100; thing: .word 1, 2; end:", 0x1FF00
    )
    assert [site.address for site in plan(made, "thing", "end", 0x30000).result.sites] == [
        made.at["row"]
    ]


def test_rewrites_that_overlap_are_not_made(build):
    source = "start: rts; row: .word 2, 0x1002, 0x1004; end:"
    made = build(source, hints=lambda at: {"pointers": (at["row"], at["row"] + 2)})
    assert whys(plan(made, "start", "end", 0x30000)) == ["conflict"] * 2


def test_a_jump_at_a_distance_from_a_base_that_stays_is_for_review(build):
    made = build("start: lea start(pc),a0; jmp block-start(a0); block: nop; rts; end:")
    assert whys(plan(made, "block", "end", 0x30000)) == ["computed_target"]
