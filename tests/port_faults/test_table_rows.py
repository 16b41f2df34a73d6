"""Tables whose end, or whose rows' contents, are easy to mistake."""

import re

import pytest

from port.study.tables.ids import ids_of
from port.workspace.port_toml import open_workspace

pytestmark = pytest.mark.toolchain

USE = "START; CODE; jsr use; bra.s start; OWN;"


def assert_plays_right(games, port, opponents=((0, 0),)):
    assert port.open == []
    for opponent, in_donor in opponents:
        assert port.built.run("start", 3, opponent) == games.donor.run("start", 2, in_donor)
    for id in (0, 1):
        assert port.built.run("start", id) == games.host.run("start", id)


@pytest.mark.parametrize("script", ["0x08000000,0", "0,0", "A_x,A_y"])
def test_a_row_never_lies_over_what_only_data_points_to(pair, script):
    games = pair(
        USE
        + f"""use: ROW x; move.w (a0),0x10(a6); ROW y; movea.l (a0),a0; move.l 4(a0),0x14(a6)
        andi.l #0xfc0000,0x14(a6); rts
        ROWS y; A_y: .long script; B_y: .long script; .if DONOR; C_y: .long C_y; .long 0; .endif
        x: .long A_x,B_x; .if DONOR; .long C_x; .endif; script: .long {script}
        A_x: .word 0x41; B_x: .word 0x42; .if DONOR; C_x: .word 0x43; .endif"""
    )
    port = games.port()
    at = games.host.at["script"]
    assert port.open == []
    assert port.built.read(at, 8) == games.host.read(at, 8)
    assert (
        port.built.word(
            port.built.long(port.result.result.labels[f"table_{games.host.at['x']:06x}"] + 12)
        )
        == 0x43
    )


def test_a_value_never_lies_over_what_only_data_points_to(pair):
    games = pair(
        USE
        + """use: moveq #0,d0; move.b 0x382(a6),d0; add.w d0,d0; lea x,a0
        move.w (a0,d0.w),0x10(a6); ROW y; move.w (a0),0x12(a6); rts
        .long script; x: .word 0x41,0x42; .if DONOR; .word 0x43,0x41; .endif; script: .word 7,8
        ROWS y; A_y: .word 0x61; B_y: .word 0x62
        .if DONOR; C_y: .word 0x63; .endif"""
    )
    port = games.port()
    assert_plays_right(games, port)
    assert port.built.long(games.host.at["script"]) == 0x00070008


RECORDS = (
    USE
    + """use: moveq #0,d0; move.b 0x382(a6),d0; lsl.w #3,d0; lea moves,a0; adda.w d0,a0
    move.l 4(a0),0x14(a6); movea.l (a0),a0; move.w (a0),0x10(a6); rts
    moves: .long A_script; .word 1,2; .long B_script; .word 3,4
    .if DONOR; .long C_script; .word 5,6; .endif; tail: rts
    A_script: .word 0x41; B_script: .word 0x42; .if DONOR; C_script: .word 0x43; .endif"""
).replace("jsr use;", "jsr use; jsr tail;")
MOVES = '{ name = "moves", address = %(moves)d, stride = 8, kind = "record", view = "data"@ }'
FORMATS = """records.frame = { size = 2, fields = [] }
records.move = { size = 8, fields = [{ name = "to", at = 0, type = "pointer", to = "frame" }] }"""


@pytest.mark.parametrize("tables", [[], [MOVES.replace("@", ', record = "move"')]])
def test_a_pointer_in_a_record_row_is_ported(pair, tables):
    games = pair(RECORDS, tables, FORMATS)
    assert_plays_right(games, games.port())


def test_a_pointer_that_the_declaration_leaves_out_is_asked_for(pair):
    games = pair(RECORDS, [MOVES.replace("@", "")], FORMATS)
    (finding,) = games.port().open
    (line,) = re.findall("`(.*?)`", finding.next)
    assert_plays_right(games, games.port(line))


def own_table(after):
    """C has a word for each opponent. `after` names its last row, as if it were something else."""
    return f"""START; CODE; bra.s start; ROWS code; PLAIN; .if DONOR
        C_code: movea.w 0x32(a6),a4; moveq #0,d0; move.b 0x382(a4),d0; add.w d0,d0; lea grips,a0
        move.w (a0,d0.w),0x10(a6); {after}; rts
        grips: .word 0x51,0x52; last: .word 0x53,0x54; .endif"""


def test_a_fighters_own_table_that_is_measured_too_short(pair):
    after = "move.w 0x60(a6),d0; andi.w #2,d0; lea last,a0; move.w (a0,d0.w),0x12(a6)"
    games = pair(own_table(after))
    assert_plays_right(games, games.port(), opponents=((0, 0), (1, 1), (3, 2)))


@pytest.mark.parametrize("shape", ["bytes", "elsewhere"])
def test_offsets_that_are_not_followed_are_never_copied_or_moved(pair, shape):
    read = "moveq #0,d0; move.b 0x382(a6),d0; lea t,a0; move.b (a0,d0.w),d0"
    base = {"bytes": "t", "elsewhere": "A_x"}[shape]
    games = pair(
        USE
        + f"""use: {read}; lea {base},a1; move.w (a1,d0.w),0x10(a6); lea A_x,a2; rts
        t: .byte A_x-{base},B_x-{base}; .if DONOR; .byte C_x-{base},0; .endif
        A_x: .word 0x41; B_x: .word 0x42; .if DONOR; C_x: .word 0x43; .endif"""
    )
    port = games.port()
    assert port.built is None
    assert f"table_{games.host.at['t']:06x}" in port.open[0].place


def test_blank_words_in_the_last_record_do_not_end_it(pair):
    read = "moveq #0,d0; move.b 0x382(a6),d0; add.w d0,d0; lea t,a0; adda.w (a0,d0.w),a0"
    games = pair(
        USE
        + f"""use: {read}; move.w (a0),0x10(a6); move.w 0x60(a0),0x12(a6); rts
        t: .word A_x-t,B_x-t; .if DONOR; .word C_x-t; .endif
        A_x: .fill 0x31,2,0x41; B_x: .word 0x42; .fill 0x2f,2,-1; .word 0x77
        .if DONOR; C_x: .fill 0x31,2,0x43; .endif; tail: rts"""
    )
    tables = ids_of(open_workspace(games.root).rom("host")).tables
    (table,) = (table for table in tables if table.address == games.host.at["t"])
    assert table.extent.end >= games.host.at["tail"]
