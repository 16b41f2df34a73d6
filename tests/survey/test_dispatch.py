"""Each way of jumping through a table or a register. The assembler says what is code."""

import pytest

from port.core.ranges import Range
from port.games.hints import TableHint

pytestmark = pytest.mark.toolchain

CASES = "one: moveq #1,d2; rts; two: moveq #2,d2; rts; three: moveq #3,d2; rts"
WORDS = "table: .word one-table, two-table, three-table"
LONGS = "table: .long one, two, three"
INDEX = "start: move.w 4(a6),d0"
PC_JUMP = "move.w table(pc,d0.w),d1; jmp table(pc,d1.w)"
TABLES = {
    "word offsets": (f"{INDEX}; {PC_JUMP}; {WORDS}; {CASES}", "word_offset", "opcode", "layout"),
    "checked": (
        f"{INDEX}; cmpi.w #2,d0; bhi.s one; add.w d0,d0; {PC_JUMP}; {WORDS}; .word 8; {CASES}",
        "word_offset", "opcode", "check",
    ),
    "checked the other way round": (
        f"{INDEX}; moveq #2,d1; cmp.w d0,d1; bcs.s one; lsl.w #1,d0; {PC_JUMP}; {WORDS}; {CASES}",
        "word_offset", "opcode", "check",
    ),
    "a mask that is wider than the table": (
        f"{INDEX}; andi.w #0x1e,d0; {PC_JUMP}; {WORDS}; {CASES}", "word_offset", "opcode", "layout",
    ),
    "a mask in a register": (
        f"start: moveq #6,d0; and.w d7,d0; {PC_JUMP}; {WORDS}; {CASES}",
        "word_offset", "opcode", "layout",
    ),
    "an index from 1": (
        f"{INDEX}; move.w table-2(pc,d0.w),d1; jmp table(pc,d1.w); {WORDS}; {CASES}",
        "word_offset", "opcode", "layout",
    ),
    "targets behind, code after": (
        f"{CASES}; {INDEX}; bsr.s after; {PC_JUMP}; {WORDS}; after: move.w 6(a6),d3; rts",
        "word_offset", "opcode", "layout",
    ),
    "offsets through a register": (
        f"{INDEX}; lea table(pc),a0; adda.w (a0,d0.w),a0; jmp (a0); {WORDS}; {CASES}",
        "word_offset", "data", "layout",
    ),
    "byte offsets": (
        f"{INDEX}; moveq #0,d1; move.b table(pc,d0.w),d1; jmp table(pc,d1.w);"
        f"table: .byte one-table, two-table, three-table, 0; {CASES}",
        "byte_offset", "opcode", "layout",
    ),
    "long pointers": (
        f"{INDEX}; lsl.w #2,d0; movea.l #table,a1; movea.l (a1,d0.w),a0; jsr (a0); rts;"
        f"{CASES}; {LONGS}; .long 0x12345678",
        "long_pointer", "data", "layout",
    ),
    "push and return": (
        f"{INDEX}; move.l table(pc,d0.w),-(sp); rts; {LONGS}; {CASES}",
        "long_pointer", "opcode", "layout",
    ),
    "a base passed to a subroutine": (
        f"{INDEX}; lea table(pc),a1; bsr.s go; rts; go: move.w (a1,d0.w),d0; jmp (a1,d0.w);"
        f"{WORDS}; {CASES}",
        "word_offset", "data", "layout",
    ),
    "pointers inside records": (
        f"{INDEX}; lea rows(pc),a1; lsl.w #3,d0; movea.l 4(a1,d0.w),a0; jmp (a0); {CASES};"
        "rows: .long 7; table: .long one, 8, two, 9, three",
        "long_pointer", "data", "layout",
    ),
    "a ladder of short branches": (
        f"{INDEX}; jmp table(pc,d0.w); table: bra.s one; bra.s two; bra.s three; .word -1; {CASES}",
        "branch_ladder", "opcode", "layout",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_to_its_exact_end(build, name):
    source, *shape = TABLES[name]
    made = build(source)
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts
    assert not survey.inferred.any() and not survey.unresolved
    (table,) = survey.jump_tables
    assert (table.table, table.entries) == (made.at["table"], 3)
    assert [table.format, table.view, table.bound] == shape


FLOWS = {
    "a return address in a register": (
        "start: lea b1(pc),a3; bra.s sub; .word -1; b1: lea b2(pc),a3; bra.s sub; .word -1;"
        "b2: rts; sub: addq.w #1,d0; jmp (a3)"
    ),
    "a routine kept in a register across calls": (
        "start: lea sub(pc),a2; jsr (a2); jsr (a2); rts; .word -1; sub: addq.w #1,d0; rts"
    ),
    "words after a call": (
        "start: bsr.s sub; .word 0x7001, 0x7002; moveq #0,d0; rts;"
        "sub: movea.l (sp)+,a0; move.w (a0)+,d1; move.w (a0)+,d2; jmp (a0)"
    ),
    "a long after a call, stepped over on the stack": (
        "start: bsr.s sub; .long 0x70017002; moveq #0,d0; rts;"
        "sub: movea.l (sp),a0; move.l (a0),d1; addq.l #4,(sp); rts"
    ),
    "text after a call": (
        'start: bsr.s sub; .asciz "pqpq"; .even; moveq #0,d0; rts; sub: movea.l (sp)+,a0;'
        "more: move.b (a0)+,(a1); bne.s more; move.l a0,d0; addq.l #1,d0; andi.w #-2,d0;"
        "movea.l d0,a0; jmp (a0)"
    ),
    "a routine that never returns": (
        "start: bsr.s die; .word 0x7001, 0x0008, 0x0009; die: addq.w #1,d0; bra.s die"
    ),
    "a trap that comes back": "start: trap #3; moveq #0,d0; rts",
}


@pytest.mark.parametrize("name", FLOWS)
def test_flow_is_followed_and_data_is_not(build, name):
    made = build(FLOWS[name])
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts
    assert not survey.inferred.any() and not survey.unresolved and not survey.stops


@pytest.mark.parametrize("slot", ["0x30(a6)", "0xff8010"])
def test_a_stored_handler_is_found_but_its_jump_stays_unresolved(build, slot):
    made = build(
        f"start: move.l #handler,{slot}; movea.l {slot},a0; site: jmp (a0); .word -1;"
        "handler: moveq #1,d0; rts"
    )
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts and not survey.inferred.any()
    assert survey.unresolved == (made.at["site"],)
    assert survey.handlers == {made.at["site"]: (made.at["handler"],)}


def test_back_to_back_tables_do_not_run_into_each_other(build):
    made = build(
        f"{INDEX}; movea.l first(pc,d0.w),a0; jsr (a0); movea.l second(pc,d0.w),a0; jmp (a0);"
        f"first: .long one, two; second: .long three, one, two; {CASES}"
    )
    found = [(table.table, table.entries) for table in made.rom.survey.jump_tables]
    assert found == [(made.at["first"], 2), (made.at["second"], 3)]


# The index is mixed with another register, and nothing in the targets reads as code by itself.
OPAQUE = (
    "start: movea.l d3,a0; site: jmp (a0); table: .word one-table, two-table; .word -1;"
    "one: sbcd d1,d2; rtr; .word -1; two: nbcd d3; rtr; end:"
)


@pytest.mark.parametrize(
    "hints",
    [
        lambda at: {"tables": (TableHint(at["table"], 2, "word_offset", at["site"]),)},
        lambda at: {"tables": (TableHint(at["table"], 2, "word_offset"),)},
        lambda at: {"executed": (at["one"], at["two"], 0xFF0000)},
        lambda at: {"code": (Range(at["one"], at["one"] + 4), Range(at["two"], at["end"]))},
    ],
)
def test_hints_supply_what_cannot_be_found(build, hints):
    assert len(build(OPAQUE).rom.survey.starts) == 2
    made = build(OPAQUE, hints=hints)
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts and not survey.inferred.any()
    named_the_jump = any(table.site for table in made.rom.hints.tables)
    assert survey.unresolved == (() if named_the_jump else (made.at["site"],))


def test_a_hinted_count_bounds_a_table(build):
    source = f"{INDEX}; {PC_JUMP}; {WORDS}; {CASES}"
    made = build(source, hints=lambda at: {"tables": (TableHint(at["table"], 2),)})
    assert [(t.entries, t.bound) for t in made.rom.survey.jump_tables] == [(2, "hinted")]
