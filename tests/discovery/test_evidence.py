"""Tests of the id behind other instructions, the id before its field, and what may end a table."""

import attrs
import pytest

from port.fighters.discovery.run import discover_tables, with_field
from port.study.id_safety.run import check_id_safety

pytestmark = pytest.mark.toolchain

PLAIN = """
    r_p: move.w 0x52(a6),d0; move.w p(pc,d0.w),d1; move.w q(pc,d0.w),d2; rts
    p: .word 1,2,3,4
    q: .word 5,6,7,8
    r_q: rts
"""


def uses(built):
    return {(built.name(use.address), use.kind) for use in built.found.uses if use.kind != "copy"}


@pytest.mark.parametrize(
    "between",
    [
        "addq.l #2,a0",
        "subq.w #4,a1",
        "unlk a5",
        "link a5,#-4",
        "movep.w d1,0(a1)",
        "st 0x10(a6)",
        "jmp (1f).l; 1:",
        "bsr.s 1f; bra.s 2f; 1: lea 4(a0),a0; rts; 2:",
    ],
)
def test_a_range_check_behind_what_keeps_the_flags(program, between):
    built = program(
        f"{PLAIN} r_a: here: cmpi.w #8,0x52(a6); {between}; bcc.s 3f; clr.w 4(a6); 3: rts"
    )
    assert {kind for _, kind in uses(built)} == {"range_check"}
    assert "id_range_check" in {f.code for f in check_id_safety(built.rom, 8).findings}


def test_a_range_check_whose_caller_branches(program):
    built = program(
        f"{PLAIN} r_a: bsr.s here; bcc.s 1f; clr.w 4(a6); 1: rts; here: cmpi.w #8,0x52(a6); rts"
    )
    assert uses(built) == {("here", "range_check")}


@pytest.mark.parametrize("between", ["addq.l #2,d1", "btst #0,d1", "move.w sr,d2; clr.w d3"])
def test_a_comparison_that_no_test_is_found_for_is_lost(program, between):
    built = program(f"{PLAIN} r_a: nop; here: cmpi.w #8,0x52(a6); {between}; bcc.s 1f; nop; 1: rts")
    assert uses(built) == {("here", "lost")}


@pytest.mark.parametrize(
    ("pick", "store"),
    [
        ("(0xff4090).l", "move.w (0xff4090).l,0x52(a6)"),
        ("0xe(a4)", "move.w 0xe(a4),d3; clr.w 4(a6); move.w d3,0x52(a6)"),
    ],
)
def test_a_table_by_the_pick_that_becomes_the_id(program, pick, store):
    reader = f"r_a: move.w {pick},d0; move.w names(pc,d0.w),d1; rts; names: .word 9,8,7,6"
    assert "names" in program(f"{PLAIN} {reader}; r_b: {store}; rts").tables
    assert "names" not in program(f"{PLAIN} {reader}; r_b: rts").tables


def test_tables_whose_address_is_kept_in_a_field(program):
    source = f"""{PLAIN}
        r_a: move.l #low,0x1d0(a6); tst.b 4(a6); beq.s 1f; move.l #high,0x1d0(a6); 1: rts
        r_b: move.w 0x52(a6),d1; movea.l 0x1d0(a6),a1; move.w (a1,d1.w),d2; rts
        low: .word 1,2,3,4
        high: .word 1,2,3,4
        r_c: """
    built = program(source + "rts")
    assert ({"low", "high"} <= built.tables.keys(), built.found.indirect) == (True, ())
    unknown = program(source + "move.l a2,0x1d0(a6); rts")
    assert [table.through for table in unknown.found.indirect] == ["pointer"]


def test_another_pool_with_a_number_where_one_keeps_the_id(program):
    built = program(
        f"""{PLAIN}
        r_a: lea 0xff1000,a4; move.w 0x52(a6),0xa(a4); lea 0xff3000,a4; move.w #4,0xa(a4); rts
        r_b: lea 0xff1000,a3; move.w 0xa(a3),d1; move.w ours(pc,d1.w),d2; rts
        ours: .word 1,2,3,4
        r_c: lea 0xff3000,a3; move.w 0xa(a3),d1; move.w theirs(pc,d1.w),d2; rts
        theirs: .word 1,2,3,4
        r_d: rts"""
    )
    assert built.tables.keys() == {"p", "q", "ours"}


def test_unreached_code_does_not_end_a_table_at_an_unlikely_length(program):
    """The last rows happen to read as a routine, which a stray long points to."""
    rows = "move.w 0x50(a6),d0; addq.w #1,d0; move.w d0,0x54(a6); clr.w 0x56(a6); " * 3
    built = program(
        f"""r_p: move.w 0x52(a6),d0; lea (t).l,a0; move.w (a0,d0.w),d1; move.l #tail,0x40(a6); rts
        t: .word 0xa001,0xa002,0xa003,0xa004,0xa005
        tail: {rows} rts
        r_q: rts"""
    )
    table = built.tables["t"]
    assert built.rom.survey.is_inferred(built.at["tail"])
    assert (table.count, table.room) == (None, (built.at["r_q"] - built.at["t"]) // 2)


def test_even_ids_are_guessed_although_a_wide_row_is_read_by_columns(program):
    built = program(
        f"""{PLAIN}
        r_a: move.w 0x52(a6),d1; lsl.w #2,d1; move.l t(pc,d1.w),d2; move.l t+4(pc,d1.w),d3; rts
        t: .fill 8,4,0x70000001
        r_b: rts"""
    )
    guessed = with_field(attrs.evolve(built.rom, game=None), 0x52)
    assert [(t.address, t.stride) for t in discover_tables(guessed)] == [
        (built.at[name], stride) for name, stride in {"p": 2, "q": 2, "t": 8}.items()
    ]


def test_a_watchdog_instruction_is_no_test_of_the_id(program):
    built = program(f"{PLAIN} r_a: move.w 0x52(a6),d0; cmpi.l #0x19660419,d0; moveq #0,d0; rts")
    assert uses(built) == set()
