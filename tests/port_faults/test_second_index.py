"""Tables that hold several rows for each id, and rows or ids that are loaded as a block."""

import re

import pytest

pytestmark = pytest.mark.toolchain

USE = "START; CODE; jsr use; jsr tail; bra.s start; OWN; use:"
ID = "moveq #0,d0; move.b 0x382(a6),d0"
STATE = "moveq #0,d1; move.b 0x30(a6),d1"
# Each set of rows has one for every fighter of its game.
SETS = """.macro SET n; .word 0x\\n\\()1,0x\\n\\()2; .if DONOR; .word 0x\\n\\()3; .endif; .endm
SPAN = 4+2*DONOR;"""
TABLE = "rts; x: SET 4; SET 5; SET 6; tail: rts"
REPLACE = 'replace = "B"'


def offered(port, code):
    return [re.findall("`(.*?)`", f.next) for f in port.open if f.code == code]


@pytest.mark.parametrize("place", ["id = 2", REPLACE])
@pytest.mark.parametrize(
    "reader",
    [
        "mulu #SPAN,d1; add.w d0,d0; add.w d0,d1; lea x,a0; move.w (a0,d1.w),0x10(a6)",
        "mulu #SPAN/2,d1; add.w d1,d0; add.w d0,d0; move.w x(pc,d0.w),0x10(a6)",
        "add.w d0,d0; add.w 0x32(a6),d0; lea x,a0; move.w (a0,d0.w),0x10(a6)",
        "mulu #SPAN,d1; add.w d0,d0; lea x,a0; adda.w d1,a0; move.w (a0,d0.w),0x10(a6)",
        "mulu #SPAN,d1; add.w d0,d0; lea x,a0; adda.w d0,a0; move.w (a0,d1.w),0x10(a6)",
        "add.w d0,d0; lea x,a0; adda.w d0,a0; adda.w 0x32(a6),a0; move.w (a0),0x10(a6)",
        "add.w d0,d0; lea x,a0; 1: move.w (a0,d0.w),0x10(a6); addq.l #SPAN,a0; dbra d1,1b",
    ],
)
def test_a_table_by_state_and_id_gets_no_row_over_another_state(pair, reader, place):
    games = pair(f"{SETS} {USE} {ID}; {STATE}; {reader}; {TABLE}")
    name = f"table_{games.host.at['x']:06x}"
    donor = f'rows.{name} = {{ donor = "table_{games.donor.at["x"]:06x}" }}'
    port = games.plan(donor, place)
    assert offered(port, "table_is_matrix")[0] == [f"rows.{name} = {{ skip = true }}"]
    skips = "\n".join(lines[0] for lines in offered(port, "table_is_matrix"))
    assert "table_is_matrix" not in games.plan(skips, place).codes


@pytest.mark.parametrize(
    "reader",
    [
        "add.w d1,d1; add.w d1,d0; lea x,a0; move.w (a0,d0.w),0x10(a6)",
        "add.w d1,d1; lea x,a0; adda.w d1,a0; move.w (a0,d0.w),0x10(a6)",
        "andi.w #2,d1; lea x,a0; adda.w d0,a0; move.w (a0,d1.w),0x10(a6)",
    ],
)
def test_a_second_index_within_the_row_is_no_matrix(pair, reader):
    rows = "x: .word 1,2,3,4; .if DONOR; .word 5,6; .endif"
    games = pair(f"{USE} {ID}; lsl.w #2,d0; {STATE}; {reader}; rts; {rows}; tail: rts")
    port, state = games.port(), {0xFF8430: 2 if "andi" in reader else 1}
    assert port.open == []
    assert port.built.run("start", 3, ram=state) == games.donor.run("start", 2, ram=state)
    assert port.built.run("start", 1, ram=state) == games.host.run("start", 1, ram=state)


@pytest.fixture(params=["addq.w #SPAN,d0", "lea SPAN(a0),a0"])
def halves(pair, request):
    reader = f"add.w d0,d0; lea x,a0; tst.b 0x30(a6); beq.s 1f; {request.param}"
    table = "1: move.w (a0,d0.w),0x10(a6); rts; x: SET 4; SET 5; tail: rts"
    return pair(f"{SETS} {USE} {ID}; {reader}; {table}")


def test_each_half_of_a_table_takes_its_row_from_the_same_half(halves):
    port = halves.port(place=REPLACE)
    assert port.open == []
    for ram in ({0xFF8430: 0}, {0xFF8430: 1}):
        assert port.built.run("start", 1, ram=ram) == halves.donor.run("start", 2, ram=ram)
        assert port.built.run("start", 0, ram=ram) == halves.host.run("start", 0, ram=ram)


def test_halves_that_would_have_to_part_are_refused_for_that(halves):
    port = halves.port()
    assert port.codes == ["table_stuck"]
    assert all("must stay 0x4 bytes apart" in finding.message for finding in port.open)
    skips = "\n".join(lines[-1] for lines in offered(port, "table_stuck"))
    assert halves.port(skips).codes == ["row_skipped"]


def test_a_pointer_in_a_row_that_is_copied_to_fields_is_ported(pair):
    games = pair(
        f"""{USE} {ID}; lsl.w #3,d0; lea x,a0; adda.w d0,a0; lea 0x40(a6),a1
        move.l (a0)+,(a1)+; move.l (a0)+,(a1)+; bsr.w later; clr.l 0x44(a6); rts
        later: movea.l 0x44(a6),a1; move.w (a1),0x10(a6); rts
        x: .long 0x10000,A_x,0x20000,B_x; .if DONOR; .long 0x30000,C_x; .endif; tail: rts
        A_x: .word 0x41; B_x: .word 0x42; .if DONOR; C_x: .word 0x43; .endif"""
    )
    port = games.port()
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2)
    assert port.built.run("start", 1) == games.host.run("start", 1)


@pytest.mark.parametrize("load", ["0x382(a6),d0-d1", "0x37e(a6),d0-d3"])
def test_an_id_that_a_movem_loads_with_its_neighbour_is_asked_about(pair, load):
    games = pair(f"{USE} movem.w {load}; move.w d0,0x10(a6); tail: rts")
    [finding] = games.port().open
    assert finding.code == "id_lost"
    assert "together with the bytes beside it" in finding.message


@pytest.mark.parametrize("load", ["0x40(a6),d0-d1", "0x3c(a6),d4-d5/a1; move.w a1,d0"])
def test_an_id_is_followed_through_a_movem(pair, load):
    games = pair(
        f"""{USE} {ID}; move.w d0,0x40(a6); bsr.w later; clr.w 0x40(a6); rts
        later: movem.w {load}; add.w d0,d0; lea x,a0; move.w (a0,d0.w),0x10(a6); rts
        x: .word 1,2; .if DONOR; .word 3; .endif; tail: rts"""
    )
    port = games.port()
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2)
