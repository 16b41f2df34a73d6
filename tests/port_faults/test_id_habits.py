"""Ways in which arcade games get to a table by the id. The donor's own run is the truth."""

import pytest

GAME = """
START; bsr.w frame; bra.s start
frame: CODE; bsr.w use; rts
OWN
.macro ID; moveq #0,d0; move.b 0x382(a6),d0; .endm
.macro LOOK; add.w d0,d0; lea table(pc),a0; move.w (a0,d0.w),0x60(a6); .endm
.macro VALUES; table: .word 11,22; .if DONOR; .word 33,22; .else; .word 11,22; .endif; .endm
use: {}
after: not.w 0x70(a6); rts
"""
RESULT = range(0xFF8460, 0xFF8464)


def result(game, id, ram=lambda id: {}):
    written = game.run("frame", id, ram=ram(id))
    return [written.get(at) for at in RESULT]


def is_right(games, port, ram=lambda id: {}):
    assert port.open == []
    assert result(port.built, 3, ram) == result(games.donor, 2, ram) != [None] * 4
    for id in (0, 1):
        assert result(port.built, id, ram) == result(games.host, id, ram)
    return True


CURSOR = "look: moveq #0,d0; move.b 12(a3),d0; LOOK; rts; VALUES"
PICKS = {
    "cursor": "seat: move.b 0x200c(a5),0x382(a6); rts",
    "cursor_then_pick": "seat: bsr.s take; bsr.s 1f; rts; 1: move.b 0x2101(a5),0x382(a6); rts;"
    "take: moveq #0,d0; move.b 0x200c(a5),d0; move.w d0,0x2100(a5); rts",
    "walked_picks": "seat: bsr.s take; lea 0x2100(a5),a2; move.w (a2)+,d0; move.b d0,0x382(a6);"
    "rts; take: moveq #0,d0; move.b 0x200c(a5),d0; move.w d0,0x2100(a5); rts",
}


@pytest.mark.parametrize("way", PICKS)
def test_a_table_by_the_select_cursor_gets_a_row(pair, way):
    games = pair(GAME.format(f"lea 0x2000(a5),a3; bsr.s look; bra.w seat; {CURSOR}; {PICKS[way]}"))
    assert is_right(games, games.port(), lambda id: {0xFFA00C: id})


@pytest.mark.parametrize("keep", ["move.l #table,0x90(a6)", "lea table(pc),a1; move.l a1,0x90(a6)"])
def test_a_table_whose_address_is_kept_in_a_field(pair, keep):
    read = "movea.l 0x90(a6),a0; ID; add.w d0,d0; move.w (a0,d0.w),0x60(a6)"
    games = pair(GAME.format(f"{keep}; bsr.s 1f; bra.w after; 1: {read}; rts; VALUES"))
    assert is_right(games, games.port())


def test_a_copy_of_the_id_is_not_looked_for_in_another_pool(pair):
    own = "move.b 0x382(a6),10(a6); moveq #0,d0; move.b 10(a6),d0; LOOK"
    other = "lea 0x1400(a5),a4; move.b 0x90(a5),10(a4); moveq #0,d0; move.b 10(a4),d0;"
    other += "move.b drifts(pc,d0.w),0x62(a6); bra.w after; drifts: .byte 5,6"
    games = pair(GAME.format(f"{own}; {other}; VALUES"))
    assert is_right(games, games.port())


@pytest.mark.parametrize(
    "add", ["move.w (a0,d0.w),d1; add.w d2,d1", "move.w d2,d1; add.w (a0,d0.w),d1"]
)
def test_offsets_with_a_second_index_keep_their_records(pair, add):
    read = f"ID; add.w d0,d0; lea table(pc),a0; moveq #2,d2; and.w 0x90(a5),d2; {add};"
    rows = "table: .word a-table,b-table; .if DONOR; .word c-table,b-table; .else;"
    rows += ".word a-table,b-table; .endif; a: .word 1,2; b: .word 3,4; .if DONOR; c: .word 5,6;"
    games = pair(GAME.format(f"{read} move.w (a0,d1.w),0x60(a6); bra.w after; {rows} .endif"))
    port = games.port()
    for second in (0, 2):
        assert is_right(games, port, lambda id, second=second: {0xFF8091: second})


def test_a_table_in_the_order_that_another_gives_gets_a_row(pair):
    read = "ID; move.b order(pc,d0.w),d0; LOOK; bra.w after"
    order = "order: .if DONOR; .byte 2,0,1,0; .else; .byte 1,0,1,0; .endif"
    poses = "table: .word 22; .if DONOR; .word 33; .endif; .word 11"
    games = pair(GAME.format(f"{read}; {order}; {poses}"))
    assert is_right(games, games.port())


QUEUE = "ID; lsr.w #1,d0; addi.w #12,d0; lea 0x2000(a5),a0; adda.w 0x90(a5),a0; move.w d0,(a0);"
QUEUE += "bsr.s play; bra.w after; play: lea 0x2000(a5),a1; move.w 0x92(a5),d1; add.w d1,d1;"
QUEUE += "move.w (a1,d1.w),d2; {}; rts"


@pytest.mark.parametrize(
    ("use", "codes"), [("move.b d2,0x618003", []), ("mulu d3,d2; move.w d2,0x60(a6)", ["id_lost"])]
)
def test_a_sound_number_is_followed_through_its_queue(pair, use, codes):
    assert pair(GAME.format(QUEUE.format(use))).port().codes == codes


@pytest.mark.parametrize(("donors", "codes"), [(1, []), (3, ["id_mask"])])
def test_a_stepped_id_is_one_question_unless_the_donor_wraps_it_alike(pair, donors, codes):
    mask = f".if DONOR; andi.b #{donors},0x382(a6); .else; andi.b #1,0x382(a6); .endif"
    games = pair(GAME.format(f"addq.b #1,0x382(a6); {mask}; rts"))
    assert [finding.code for finding in games.port().open] == codes


@pytest.mark.parametrize(
    ("use", "codes"),
    [("rts", []), ("moveq #0,d0; move.b 0x90(a5),d0; LOOK; rts; VALUES", ["id_mask"])],
)
def test_a_masked_copy_is_asked_about_only_if_it_is_read(pair, use, codes):
    games = pair(GAME.format(f"move.b 0x382(a6),0x90(a5); andi.b #1,0x90(a5); {use}"))
    assert games.port().codes == codes


def test_tables_that_share_a_reader_pair_by_what_names_them(pair):
    games = pair(
        GAME.format(
            "bsr.s one; move.w 0x60(a6),0x62(a6); bsr.s two; bra.w after;"
            "one: movea.l #first,a0; bra.s look; two: movea.l #second,a0;"
            "look: ID; add.w d0,d0; move.w (a0,d0.w),0x60(a6); rts;"
            "first: .word 1,2,1+2*DONOR,2; second: .word 5,6,5+4*DONOR,6"
        )
    )
    assert is_right(games, games.port())


def test_a_copy_is_followed_through_a_field_that_holds_a_record_elsewhere(pair):
    """Structs share offsets, so the pointer to the owner looks like one into the program."""
    other = "lea 0x1400(a5),a4; move.l #after,0x30(a4); move.l a6,d1; swap d1; swap d1"
    own = "move.b 0x382(a6),10(a6); move.l d1,0x30(a6); movea.l 0x30(a6),a1; moveq #0,d0"
    games = pair(GAME.format(f"{other}; {own}; move.b 10(a1),d0; LOOK; bra.w after; VALUES"))
    assert is_right(games, games.port())


@pytest.mark.parametrize(
    ("other", "codes"),
    [
        ("lea 0x1400(a5),a4; movea.l 8(a4),a1; clr.w (a1)", []),
        ("movea.l 8(a6),a1; move.l a1,0x1400(a5)", ["id_lost"]),
        ("lea after,a1; moveq #0,d0; move.b 10(a1),d0; movea.l 0x40(a6),a0; tst.b (a0,d0.w)", []),
    ],
)
def test_another_objects_bytes_at_the_offset_of_a_copy_are_no_question(pair, other, codes):
    games = pair(GAME.format(f"move.b 0x382(a6),10(a6); {other}; rts"))
    assert games.port().codes == codes


@pytest.mark.parametrize(("donors", "codes"), [(3, []), (1, ["id_mask"])])
def test_a_mask_is_widened_if_the_donors_is_wider(pair, donors, codes):
    mask = f"ID; .if DONOR; andi.w #{donors},d0; .else; andi.w #1,d0; .endif; LOOK; bra.w after"
    games = pair(GAME.format(f"{mask}; table: .word 11,22; .if DONOR; .word 33,44; .endif"))
    port = games.port()
    assert port.codes == codes
    assert codes or is_right(games, port)


def test_tables_that_only_the_host_has_are_one_question(pair):
    reads = "".join(f"ID; move.b t{n}(pc,d0.w),0x6{n}(a6);" for n in range(3))
    tables = "".join(f"t{n}: .byte {n}1,{n}2,{n}1,{n}2;" for n in (2, 1, 0))
    games = pair(GAME.format(f".if 1-DONOR; {reads} bra.w after; {tables} .endif"))
    [finding] = games.port().open
    assert set(finding.sites) == {games.host.at[f"t{n}"] for n in range(3)}
    assert result(games.port('like = "B"').built, 3) == result(games.host, 1)
    assert len(games.port('rows.table_%(t0)06x = { like = "A" }').open) == 2


SCRIPT = """
START; bsr.w frame; bra.s start
frame: CODE; ROW scripts
next: moveq #0,d0; move.b (a0)+,d0; add.w d0,d0; move.w ops(pc,d0.w),d0; jmp ops(pc,d0.w)
ops: .word stop-ops; .if DONOR; .word more-ops,turn-ops; .else; .word turn-ops,more-ops; .endif
stop: rts
more: move.b (a0)+,d1; add.b d1,0x60(a6); addq.w #1,0x66(a6); bra.s next
turn: not.b 0x61(a6); rol.w 0x60(a6); bra.s next
OWN; ROWS scripts
.org 0x12340,0xff; A_scripts: .byte 2-DONOR,7,0,0; B_scripts: .byte 1+DONOR,0
.if DONOR; C_scripts: .byte 1,2,2,1,1,0; .endif
"""


def test_a_scripts_opcodes_get_the_hosts_numbers_and_its_operands_stay(pair):
    games = pair(SCRIPT)
    assert is_right(games, games.port())


def test_the_columns_of_a_row_are_as_long_as_its_pointers(pair):
    read = "ID; lsl.w #3,d0; lea rows(pc),a0; adda.w d0,a0; movea.l (a0)+,a1; move.w (a0),d1"
    rows = "x: .word 5; y: .word 6; rows: .long x,1<<16,y,2<<16,x+2*DONOR,(1+2*DONOR)<<16"
    rest = ".long y,2<<16; .fill 32,4,0x1234567"
    usual = "ID; LOOK; bra.s 1f; VALUES; 1:"  # so that most tables have four rows
    code = f"{usual} {read}; add.w (a1),d1; move.w d1,0x62(a6); bra.w after"
    games = pair(GAME.format(f"{code}; {rows}; {rest}"))
    assert "table_length_unknown" not in games.plan().codes
    assert is_right(games, games.port())
