"""Every way of reading a table still gives each fighter its row, wherever the table goes."""

import re

import pytest

from port.core.codec import plain, structure
from port.core.ranges import Range
from port.study.tables.model import TableStudy
from port.study.tables.run import tables_of

# A register that held a table's address is cleared, as it rightly differs. That sets no flag.
SHAPES = """
        .macro VALUES size, first
        \\size \\first+HOST*0x40, \\first+0x11+HOST*0x40, \\first+0x22+HOST, -\\first-HOST
        .endm
        .macro LINKS size, name, less=0
        \\size \\name\\()0-\\less, \\name\\()1-\\less, \\name\\()2-\\less, \\name\\()3-\\less
        .endm
r_indexed: move.w ID(a6),d0; add.w t_indexed(pc,d0.w),d1; rts
t_indexed: VALUES .word, 1
r_bytes: move.w ID(a6),d2; lsr.w #1,d2; move.b t_bytes(pc,d2.w),d3; beq.s 1f; moveq #5,d4
1:      rts
t_bytes: .byte 0, 7+HOST, 0x80, 9
r_flags: move.w ID(a6),d0; cmpi.w #0x2222,d1; lea t_flags(pc),a1; seq d5; move.w (a1,d0.w),d6
        suba.l a1,a1; rts
t_flags: VALUES .word, 3
r_entered: move.w ID(a6),d3; add.w d3,d3; tst.w d2; bne.s 1f; moveq #0,d3
1:      move.l t_entered(pc,d3.w),d4; bmi.s 2f; not.l d4
2:      rts
t_entered: VALUES .long, 4
r_bank: move.w ID(a6),d0; lea (t_first).l,a2; move.w (a2,d0.w),d1; sub.w 8(a2,d0.w),d2
        eor.w d1,d7; suba.l a2,a2; rts
t_first: VALUES .word, 5
t_second: VALUES .word, 6
r_record: move.w ID(a6),d5; mulu #3,d5; movea.l #t_record,a3; adda.w d5,a3; movem.w (a3),d1-d3
        suba.l a3,a3; rts
t_record: VALUES .word, 7; VALUES .word, 8; VALUES .word, 9
r_row:  move.w ID(a6),d7; lsl.w #2,d7; lea t_row(pc,d7.w),a0; move.l (a0)+,d1; move.l (a0),d2
        suba.l a0,a0; rts
t_row:  VALUES .long, 10; VALUES .long, 11
r_pointer: move.w ID(a6),d0; add.w d0,d0; movea.l t_pointer(pc,d0.w),a0; jsr (a0); suba.l a0,a0
        addq.w #1,d1; rts
t_pointer: LINKS .long, code
r_offset: move.w ID(a6),d0; move.w t_offset(pc,d0.w),d0; jsr t_offset(pc,d0.w); moveq #0,d0; rts
t_offset: LINKS .word, code, t_offset
r_ladder: move.w ID(a6),d6; add.w d6,d6; jmp t_ladder(pc,d6.w)
t_ladder: bra.w code0; bra.w code1; bra.w code2; bra.w code3
r_added: lea (t_added).l,a0; move.w ID(a6),d0; adda.w (a0,d0.w),a0; move.w 2(a0),d1; suba.l a0,a0
        rts
t_added: LINKS .word, data, t_added
r_late: move.w ID(a6),d4; move.w t_late(pc,d4.w),d4; lea t_late(pc,d4.w),a1; move.l (a1),d4
        suba.l a1,a1; rts
t_late: LINKS .word, data, t_late
r_columns: move.w ID(a6),d0; mulu #3,d0; lea t_columns(pc),a2; move.w 4(a2,d0.w),d3
        movea.l (a2,d0.w),a2; add.w (a2),d3; suba.l a2,a2; rts
t_columns: .long data0; .word 1; .long data1; .word 2+HOST; .long data2; .word 3; .long data3
        .word 4
code0:  moveq #10+HOST,d1; rts
code2:  moveq #30+HOST,d1; rts
code3:  moveq #40+HOST,d1; rts
data0:  .long 0x100+HOST
data2:  .long 0x300+HOST
data3:  .long 0x400+HOST
own:
code1:  moveq #20+HOST,d1; rts
own_data:
data1:  .long 0x200+HOST
own_end:
"""
ROUTINES = re.findall(r"\b(r_\w+):", SHAPES)
# These leave the id, times something, in a register.
INDEX = {"r_bytes": 2, "r_entered": 3, "r_record": 5, "r_row": 7, "r_ladder": 6}


def without_index(registers, routine):
    return [value for n, value in enumerate(registers) if n != INDEX.get(routine, 0)]


def check(games, built, veterans, newcomers):
    assert built.blockers == []
    for routine in ROUTINES:
        for id in veterans:
            assert built.run(routine, id) == games.original("host", routine, id), (routine, id)
        wanted = without_index(games.original("donor", routine, 2), routine)
        for id in newcomers:
            assert without_index(built.run(routine, id), routine) == wanted, (routine, id)


def test_two_ids_past_the_end_of_every_table(siblings):
    games = siblings(SHAPES)
    built = games.port("id = 8", "id = 12")
    check(games, built, (0, 6), (8, 12))
    assert sum(f.code == "table_moved" for f in built.draft.findings) == 14


@pytest.mark.parametrize("near", [False, True])
def test_in_place_of_a_fighter(siblings, near):
    games = siblings(SHAPES)
    built = games.port("replace = 4", free=[Range(0xA000, 0xA100)] * near)
    check(games, built, (2,), (4,))
    moved = {name for name in games.at if f"table_{games.at[name]:06x}" in built.draft.new_labels}
    # A jump near the table serves for code, but not for data.
    assert moved == {"t_added", "t_late"} | (set() if near else {"t_offset", "t_ladder"})


def test_bytes_from_a_game_name_their_source(siblings):
    games = siblings(SHAPES)
    draft = games.port("id = 8").draft
    start = draft.labels[f"table_{games.at['t_row']:06x}"]
    sources = [edit.source for edit in draft.edits.under(Range(start, start + 40))]
    assert [(source.set, source.start) for source in sources] == [
        ("host", games.at["t_row"]),
        ("donor", games.donor_at["t_row"] + 8),
    ]


def test_a_study_survives_the_codec(siblings):
    games = siblings(SHAPES)
    study = tables_of(games.donor, 2, games.host)
    assert structure(plain(study), TableStudy, "study") == study


CRAMPED = """
r_tight: move.w ID(a6),d0; tst.w d2; beq.s 2f; bne.s 1f; nop
1:      move.w t_tight(pc,d0.w),d1
2:      rts
t_tight: .word 1, 2+HOST, 3, 4
r_last: move.w ID(a6),d0; lea (t_last).l,a0; move.w (a0,d0.w),d2; suba.l a0,a0; rts
t_last: .word 5, 6+HOST, 7, 8
end:
"""


@pytest.mark.parametrize("space", [Range(0x400, 0x406), Range(0xA000, 0xA006)])
def test_four_bytes_give_way_to_a_short_jump(siblings, space):
    games = siblings(CRAMPED)
    built = games.port("id = 8\nrows.table_<t_last> = { skip = true }", free=[space])
    assert built.blockers == []
    assert [built.run("r_tight", id)[1] & 0xFFFF for id in (2, 8)] == [3, 2]


def test_four_bytes_with_no_space_in_reach_block(siblings):
    blockers = siblings(CRAMPED).port("id = 8\nrows.table_<t_last> = { skip = true }").blockers
    assert [(f.code, "hints.free" in f.next) for f in blockers] == [("id_reader_stuck", True)]


def test_a_table_grows_where_free_space_follows(siblings):
    games = siblings(CRAMPED)
    end = games.at["end"]
    built = games.port(
        "id = 10\nrows.table_<t_tight> = { skip = true }", free=[Range(end, end + 4)]
    )
    assert (built.blockers, built.draft.new_labels) == ([], {})
    assert built.run("r_last", 10)[2] & 0xFFFF == 6


BOXES = """
r_box:  move.w 0x60(a4),d1; lsl.w #2,d1; lea (boxes).l,a0; movea.l (a0,d1.w),a0
        move.w ID(a6),d0; add.w d0,d0; move.l (a0,d0.w),d2; suba.l a0,a0; rts
boxes:  .long low, high, wide
low:    .long 0x70000001, 0x70000002+HOST*16, 0x70000003, 0x70000004
high:   .long 0x70000005, 0x70000006+HOST*16, 0x70000007, 0x70000008
wide:   .long 0x70000009, 0x7000000a+HOST*16, 0x7000000b, 0x7000000c
r_end:  rts
"""


def test_every_array_of_a_directory_gets_a_row(siblings):
    games = siblings(BOXES)
    built = games.port("id = 8")
    assert built.blockers == []
    assert [built.run("r_box", id)[2] for id in (2, 8)] == [0x70000012, 0x70000002]
    pointers = built.draft.read(games.at["boxes"], 12)
    rows = [built.draft.read(int.from_bytes(pointers[at : at + 4]) + 16, 4) for at in (4, 8)]
    assert [row.hex() for row in rows] == ["70000006", "7000000a"]


def test_a_reader_that_a_merged_hack_changed_blocks(siblings):
    games = siblings(CRAMPED)

    def hack(draft):
        draft.patch("merge.hack", games.at["r_last"] + 8, b"\xa0\x00", "opcode")

    blockers = games.port("replace = 2", earlier=hack).blockers
    assert [f.code for f in blockers] == ["table_reader_changed"]


AWKWARD = """
r_direct: move.w ID(a6),d0; move.w t_direct(pc,d0.w),d0; move.w t_direct(pc,d0.w),d1; rts
t_direct: .word 1f-t_direct, 2f-t_direct, 1f-t_direct, 1f-t_direct
1:      .word 1
2:      .word 2
r_pair: move.w ID(a6),d0; lsl.w #2,d0; lea (t_pair).l,a1; adda.w d0,a1; move.w ID(a4),d2
        move.w (a1,d2.w),d1; rts
t_pair: .fill 16, 2, 0x7007
r_end:  rts
"""


def test_tables_that_cannot_be_lengthened_block_until_they_are_skipped(siblings):
    games, config = siblings(AWKWARD), 'id = 8\nrows.table_<t_direct> = { like = "Bo" }'
    blockers = games.port(config).blockers
    assert sorted(f.code for f in blockers) == ["table_is_matrix", "table_stuck"]
    lines = [re.findall("`(.*?)`", finding.next)[0] for finding in blockers]
    assert games.port("\n".join(["id = 8", *lines])).blockers == []
