"""Repaired code does what the original did, on an independent 68000 core with two views."""

import pytest

from port.boards.cps2.cipher import decrypt
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.relocate.rebase.apply import moved_blocks
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port_controls.checks.support.rebased_program import stored_program
from port_controls.checks.support.running import call
from port_controls.samples import HOST

pytestmark = pytest.mark.toolchain
pytest.importorskip("m68000_python")

BASE, FAR = 0x1000, 0x12000
# Each step leaves its mark on d7, so a step that is skipped, repeated or misread shows.
GAME = """
start:  moveq #1,d7; bsr.w block; jsr second:w; moveq #2,d0; add.w own(pc),d7
        move.w steps(pc,d0.w),d0; jsr steps(pc,d0.w); rts
steps:  .word mark-steps, second-steps
mark:   rol.l #3,d7; addq.l #1,d7; rts
again:  bsr.s mark; bra.w loop
value:  .word 0x1234
rows:   .word 3, 5, 7, 11
block:  bsr.w mark; jsr mark(pc); add.w value(pc),d7
        move.w d7,d1; andi.w #6,d1; add.w rows(pc,d1.w),d7
        lea plain(pc),a0; add.w (a0),d7; lea plain(pc,d1.w),a1; add.w (a1),d7
        moveq #2,d2
loop:   dbra d2,again; pea plain(pc); movea.l (sp)+,a2; cmp.w d7,d7; beq.w mark; illegal
second: eori.w #0x55,d7; move.w kept:w,0x7000:w; add.w 0x7000:w,d7; bra.w mark
own:    .word 0x4321
kept:   .word 0x77
end:    .word 0x4afc
plain:  .word 2, 4, 8, 16
        .org 0x11200, 0xff
"""


@pytest.fixture
def game(build, encrypted):
    return encrypted(build(GAME, BASE), "kept")


def far(made, to=FAR, first="block", **options):
    return plan_rebase(made.rom, [Move(Range(made.at[first], made.at["end"]), to)], **options)


def outcome(stored):
    run = call(BASE, {BASE: stored}, opcodes={BASE: decrypt(stored, HOST.key, BASE)})
    assert run.returned
    return run.registers


def test_a_far_move_becomes_all_rewrites_and_runs_the_same(game):
    proposed = far(game)
    assert proposed.status == "blocked" and not proposed.result.additions
    needy = {site.address for site in proposed.result.sites if site.why == "out_of_reach"}
    assert needy == {repair.address for repair in proposed.result.repairs}

    answer = far(game, repair=True)
    plan = answer.result
    applied = [repair for repair in plan.repairs if repair.placed_at is not None]
    assert [site for site in plan.sites if site.action == "review"] == []
    assert {repair.kind for repair in applied} == {"stub", "carry", "detour"}
    assert all(r.placed_at in r.window and not r.changes_view for r in applied)
    assert outcome(stored_program(game.rom, plan)) == outcome(game.rom.program.data)
    (tail,) = (addition for addition in plan.additions if addition.tail_of)
    assert moved_blocks(game.rom, plan)[0][tail.address - FAR :] == tail.new


def test_a_read_is_never_moved_to_the_other_view_unsaid(build, encrypted):
    source = "start: jmp block:l; block: move.l end(pc),d0; rts; end: .long 5"
    repairs = far(encrypted(build(source, BASE), None), repair=True).result.repairs
    assert [(r.kind, r.changes_view, r.placed_at is not None) for r in repairs] == [
        ("carry", False, True),
        ("detour", False, False),
        ("widen", True, False),
    ]


def test_a_variable_is_not_copied(build):
    made = build("start: move.w #9,end:l; jmp block:l; block: move.w end(pc),d0; rts; end: .word 5")
    answer = far(made, 0x80000, repair=True)
    assert [r.kind for r in answer.result.repairs if r.placed_at] == ["detour"]
    assert "view_changed" in [finding.code for finding in answer.findings]


def test_a_table_of_unknown_length_is_read_where_it_is(build, encrypted):
    source = """start: move.w 0xff7000,d0; addq.w #2,d0; jmp block:l; rows: .word 0x4afc, 0x1234
        block: move.w rows(pc,d0.w),d1; rts; end: .org 0x11200, 0xff"""
    made = encrypted(build(source, BASE), None)
    plan = far(made, repair=True).result
    assert [(r.kind, r.changes_view) for r in plan.repairs if r.placed_at] == [("detour", False)]
    assert outcome(stored_program(made.rom, plan)) == outcome(made.rom.program.data)
    assert outcome(made.rom.program.data)[1] == 0x1234


def test_short_addresses_that_all_move_far_are_repaired(build):
    """No stub fits in the first 32 KiB, and one instruction has two operands to widen."""
    source = """start: jmp caller:l; block: addq.w #1,d1; rts; one: .word 5; two: .word 0; end:
        caller: jsr block:w; move.w one:w,two:w; add.w two:l,d1; rts; stop:"""
    made = build(source, BASE)
    spans = Range(made.at["block"], made.at["end"]), Range(made.at["caller"], made.at["stop"])
    plan = plan_rebase(made.rom, list(map(Move, spans, (FAR, 2 * FAR))), host=made.rom, repair=True)
    blocks = dict(zip((FAR, 2 * FAR), moved_blocks(made.rom, plan.result), strict=True))
    assert plan.result.blockers == 0
    assert call(2 * FAR, blocks).registers == call(BASE, {BASE: made.data}).registers
    assert call(2 * FAR, blocks).registers[1] == 6


def test_a_base_in_code_is_not_taken_for_the_table(build):
    source = """start: moveq #0x20,d0; .fill 16, 2, 0x4e71; jmp block:l
        block: move.w rows-0x20(pc,d0.w),d1; rts; rows: .word 1, 2; end:"""
    plan = far(build(source), 0x80000, repair=True).result
    assert plan.blockers and not plan.additions


def test_a_table_that_no_detour_can_read_must_move_along(build):
    made = build("start: jmp block:l; t: .word 1, 2; block: move.l t(pc,d0.w),-(sp); rts; end:")
    answer = far(made, 0x80000, repair=True)
    assert (answer.status, [r.kind for r in answer.result.repairs]) == ("blocked", ["move_along"])


def test_to_another_game_data_is_carried_but_pointers_are_not(build):
    made = build(
        """start: jmp block:l; value: .word 0x1234; link: .long start
        block: move.w value(pc),d0; movea.l link(pc),a0; jmp (a0); end:""",
        hints=lambda at: {"pointers": (at["link"],)},
    )
    plan = far(made, 0x80000, host=made.rom, repair=True).result
    assert [addition.new for addition in plan.additions] == [b"\x12\x34"]
    assert [unmapped.target for unmapped in plan.unmapped] == [made.at["link"]]


WIDENED = {
    "bra.w there": "jmp there:l",
    "bsr.s there": "jsr there:l",
    "bgt.w there": "ble.s .+8; jmp there:l",
    "dbeq d3,there": "dbeq d3,.+6; bra.s .+8; jmp there:l",
    "jsr there(pc)": "jsr there:l",
    "lea there(pc,a2.l),a3": "lea there:l,a3; adda.l a2,a3",
    "movem.w there(pc),d0-d1": "movem.w there:l,d0-d1",
    "move.w #7,there:w": "move.w #7,there:l",
    "btst #1,there:w": "btst #1,there:l",
}


def test_widened_forms_are_the_assemblers(build):
    made = build(f"start: {'; '.join(reversed(WIDENED))}; there: nop; nop; rts; end:", BASE)
    repairs = far(made, 0x80000, "there").result.repairs
    expected = build(f".set there,0x80000; start: {'; '.join(reversed(WIDENED.values()))}", BASE)
    widened = [repair for repair in repairs if repair.kind == "widen"]
    assert b"".join(repair.new for repair in widened) == expected.data
    assert sum(r.growth for r in widened) == len(expected.data) - (made.at["there"] - BASE)


def test_a_short_branch_widens_to_a_word_if_that_reaches(build):
    made = build("start: bne.s block; rts; block: rts; end:", BASE)
    assert [r.new.hex() for r in far(made, 0x2000).result.repairs if r.kind == "widen"] == [
        "66000ffe"
    ]


def test_pc_relative_data_above_the_keys_limit_is_encrypted_below_it(build, encrypted):
    source = "start: moveq #2,d0; move.w rows(pc,d0.w),d0; rts; rows: .word 1, 2; end:"
    made = encrypted(build(source, HOST.key.limit + 0x100), None)
    assert [s.view for s in far(made, 0x8000, "start").result.views] == ["opcode"]


def test_a_word_that_is_read_in_both_views_is_for_review(build, encrypted):
    made = encrypted(build("start: move.w x(pc),d0; add.w x:l,d0; rts; x: .word 1; end:"), None)
    assert "both_views" in [site.why for site in far(made, 0x8000, "start").result.sites]


def test_no_program_is_made_from_a_plan_that_cannot_work(game):
    for answer in (far(game), far(game, 0x80000, repair=True), far(game, host=game.rom)):
        with pytest.raises(ArgumentError):
            stored_program(game.rom, answer.result)
