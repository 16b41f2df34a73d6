"""Numbers in a fighter's code or data that mean something else in the host."""

import re

import pytest

pytestmark = pytest.mark.toolchain

GAME = """START; CODE; moveq #0,d0; move.b 0x382(a6),d0; jsr speed; move.w d0,0x10(a6)
jsr engine; bra.s start
speed: add.w d0,d0; by_offset: lea x,a0; move.w (a0,d0.w),d0; rts
x: .word 0x41,0x42; .if DONOR; .word 0x43; .else; .word 0x41; .endif; .word 0x42
engine: {engine}; rts
stacked: move.w 4(sp),d0; bra.w speed
twice: move.w d0,0x16(a6); bra.w speed
ROWS code; A_code: addq.w #1,0x50(a6); {calls}; rts; B_code: subq.w #2,0x52(a6); rts
.if DONOR; C_code: {own}; move.w d0,0x12(a6); rts; .endif
"""
CALLS = "jsr stacked; jsr twice; jsr by_offset"


def made(pair, own, engine="nop"):
    calls = f"tst.b 0x60(a6); beq.s 1f; move.w 0x62(a6),d0; {CALLS}; 1:"
    return pair(GAME.format(own=own, engine=engine, calls=calls))


def offered(port):
    [finding] = port.open
    return re.search(r'ids\."[^"]+" = "\w+"', finding.next)[0]


@pytest.mark.parametrize(
    "own",
    [
        "moveq #2,d0; jsr speed",
        "move.w #2,d3; move.w d3,d0; jsr speed",
        "move.w #2,-(sp); jsr stacked; addq.l #2,sp",
        "moveq #1,d0; jsr speed",  # B has that id in both games
        "moveq #2,d0",  # a plain number
    ],
)
def test_a_constant_that_picks_a_row_picks_the_same_fighter_in_the_build(pair, own):
    games = made(pair, own)
    port = games.port()
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2)


def test_a_constant_that_is_stored_and_then_picks_a_row_is_asked_about(pair):
    engine = "move.w 0x40(a6),d0; bsr.w speed; move.w d0,0x14(a6); clr.w 0x40(a6)"
    games = made(pair, "move.w #2,0x40(a6); moveq #9,d0", engine)
    port = games.port()
    assert port.codes == ["id_unsure"]
    port = games.port(offered(port))
    assert port.built.run("start", 3) == games.donor.run("start", 2)


def test_a_constant_that_is_also_used_as_a_number_is_not_rewritten_unasked(pair):
    assert made(pair, "moveq #2,d0; jsr twice").port().codes == ["id_unsure"]


def test_the_offset_of_the_fighters_row_is_refused(pair):
    assert made(pair, "moveq #4,d0; jsr by_offset").port().codes == ["id_not_rewritten"]


SCRIPTS = """START; CODE; ROW script; bsr.w next; bra.s start; OWN
next: move.w (a0)+,d0; move.w ops(pc,d0.w),d0; jmp ops(pc,d0.w)
ops: .word done-ops,one-ops; .if !DONOR; .word other-ops; .endif; .word two-ops
TWO = 6-2*DONOR
done: rts
one: addq.w #1,0x10(a6); bra.s next
.if !DONOR; other: not.l 0x18(a6); clr.b 0x1c(a6); bra.s next; .endif
two: move.w #7,0x12(a6); eori.w #5,0x14(a6); bra.s next
ROWS script; A_script: .word 2,0; B_script: .word TWO,0; .if DONOR; C_script: .word 2,TWO,0; .endif
"""


def test_an_opcode_that_is_an_offset_into_its_table_is_renumbered(pair):
    games = pair(SCRIPTS)
    port = games.port(f'types."{games.donor.at["ops"]:#08x}:0x02" = 3')
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2)


@pytest.mark.parametrize("row", [1, 2])
def test_a_row_that_is_read_by_displacement_is_the_same_fighters(pair, row):
    games = made(pair, f"lea x,a0; move.w {2 * row}(a0),d0")
    port = games.port()
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2)


def test_a_read_of_two_rows_at_once_is_refused(pair):
    assert "id_not_rewritten" in made(pair, "lea x,a0; move.l 2(a0),d0").port().codes
