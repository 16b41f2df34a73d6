"""A fighter reads a state that the host numbers otherwise. The donor's own run is the truth."""

import re

import pytest

pytestmark = pytest.mark.toolchain

GAME = """IDLE = 0; JUMP = 2-DONOR; DIZZY = 1+DONOR; HURT = 3
START; bsr.w frame; bra.s start
frame: move.l #0xff8800,0x70(a6); CODE; lea 0x800(a5),a6; bsr.w states; lea 0x400(a5),a6
states: moveq #0,d0; move.b 2(a6),d0; {engine}; lsl.w #2,d0; movea.l st(pc,d0.w),a0; jmp (a0)
st: .long idle; .if DONOR; .long jump,dizzy; .else; .long dizzy,jump; .endif; .long hurt
idle: addq.w #1,0x10(a6); rts
jump: not.l 0x14(a6); subi.w #77,0x18(a6); rts
dizzy: eori.w #5,0x1a(a6); st 0x1c(a6); addq.w #3,0x1e(a6); rts
hurt: neg.w 0x22(a6); move.w #9,0x24(a6); rts
enter: move.b d0,2(a6); rts
gain: add.w d0,0x26(a6); rts
ROWS code; A_code: moveq #JUMP,d0; jsr gain; jsr enter; rts; B_code: move.b #HURT,2(a6); rts
.if DONOR; C_code: movea.l 0x70(a6),a0; {own}; rts; {data}; .endif
"""
STATES = (0xFF8402, 0xFF8802, 0xFF8430, 0xFF8830)  # and the engine's copies
IN_HOST = (0, 2, 1, 3)  # for each of the donor's states


def made(pair, own, data="", engine="nop", **more):
    return pair(GAME.format(own=own, data=data, engine=engine), **more)


def played(game, id, state):
    written = game.run("frame", id, ram=dict.fromkeys(STATES[1::2], state))
    return {at: byte for at, byte in written.items() if at not in STATES}


def plays_right(games, port):
    assert port.open == []
    for ours, theirs in enumerate(IN_HOST):
        assert played(port.built, 3, theirs) == played(games.donor, 2, ours)
    return True


@pytest.mark.parametrize(
    "own",
    [
        "cmpi.b #DIZZY,2(a0); seq 0x50(a6); cmpi.b #JUMP,2(a0); seq 0x51(a6)",
        "move.b 2(a0),d0; cmpi.b #DIZZY,d0; seq 0x50(a6)",
        "moveq #DIZZY,d1; cmp.b 2(a0),d1; seq 0x50(a6)",
        "cmpi.w #DIZZY<<8,2(a0); seq 0x50(a6)",
        "tst.b 2(a0); seq 0x50(a6); cmpi.b #HURT,2(a0); scs 0x51(a6)",  # the same in both
        "move.b 2(a0),d0; cmp.b 2(a6),d0; seq 0x50(a6)",
    ],
)
def test_a_plain_test_of_the_state_holds_for_the_same_state(pair, own):
    games = made(pair, own)
    assert plays_right(games, games.port())


@pytest.mark.parametrize(
    ("own", "engine"),
    [
        ("lea 2(a0),a1; cmpi.b #DIZZY,(a1); seq 0x50(a6)", "nop"),
        ("cmpi.b #DIZZY,0x30(a0); seq 0x50(a6)", "move.b d0,0x30(a6)"),
    ],
)
def test_a_test_that_may_be_of_the_state_is_settled_by_the_line_offered(pair, own, engine):
    games = made(pair, own, engine=engine)
    (finding,) = games.port().open
    assert finding.code == "type_needed"
    assert plays_right(games, games.port(re.search("`(.*?)`", finding.next)[1]))


@pytest.mark.parametrize(
    ("own", "data"),
    [
        ("here: cmpi.b #DIZZY,2(a0); scs 0x50(a6)", ""),
        ("here: move.b 2(a0),0x50(a6)", ""),
        ("move.b 2(a0),d0; moveq #1<<DIZZY,d1; here: btst d0,d1; seq 0x50(a6)", ""),
        ("move.b 2(a0),d0; lea t(pc),a1; here: cmp.b (a1),d0; seq 0x50(a6)", "t: .byte DIZZY,0"),
        ("moveq #0,d0; move.b 2(a0),d0; here: move.b t(pc,d0.w),0x50(a6)", "t: .byte 5,6,7,8"),
        ("here: moveq #DIZZY,d0; move.w d0,0x50(a6); jsr enter", ""),
        ("here: moveq #DIZZY,d0; jsr gain; jsr enter", ""),
    ],
)
def test_any_other_use_is_asked_about_once_and_is_wrong_if_left(pair, own, data):
    games = made(pair, own, data)
    (finding,) = games.port().open
    accept = f'"type_suspect@{games.donor.at["here"]:#08x}"'
    assert accept in finding.next
    left = games.port(f"accept = [{accept}]").built
    assert any(played(left, 3, n) != played(games.donor, 2, m) for m, n in enumerate(IN_HOST))


def test_a_test_that_cannot_hold_the_hosts_number_is_refused(pair):
    (finding,) = made(pair, "move.b 2(a0),d0; subq.b #DIZZY,d0; seq 0x50(a6)").port().open
    assert "cannot be rewritten" in finding.message


def test_an_entry_that_the_fighter_picks_from_the_engines_table_is_asked_about(pair):
    games = made(pair, "moveq #4*DIZZY,d0; lea st,a1; movea.l (a1,d0.w),a1; jsr (a1)")
    (finding,) = games.port(f'map."{games.donor.at["st"]:#08x}" = "%(st)#08x"').open
    assert "picks an entry by address" in finding.message
    assert "0x01, 0x02" in finding.message


def test_an_entry_that_the_fighter_names_does_not_end_the_table_unnoticed(pair):
    source = GAME.format(own="move.b #DIZZY,2(a6); move.l st+4*JUMP,0x50(a6)", data="", engine="")
    table = re.search("^st: .*\n", source, re.MULTILINE)[0]
    apart = source.replace(table, "").replace("movea.l st(pc,", "lea st,a0; movea.l (a0,")
    games = pair(f"{apart}; .org 0x2000,0xff; {table}")
    (finding,) = (each for each in games.port().open if each.code == "open_table")
    assert "address = 0x002000" in finding.next
    workspace = games.root / "port.toml"
    hint = "[sets.donor.hints]\ntables = [{ address = 0x2000, count = 4 }]\n"
    workspace.write_text(workspace.read_text() + hint)
    lines = 'map."0x002004" = "0x002008"\naccept = ["twin_suspect@0x002004"]'
    written = games.port(lines).built.run("frame", 3)
    assert written[0xFF841B] == games.donor.run("frame", 2)[0xFF841B] == 5  # dizzy has run
    assert written[0xFF8453] == games.host.at["jump"] & 0xFF
