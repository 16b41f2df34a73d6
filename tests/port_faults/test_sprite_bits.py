"""What decides a sprite's tiles must be what a build rewrites. `odd` marks what is not."""

import pytest

import port

GAME = """
START; bsr.w join; CODE; bsr.w step; bsr.w draw; bra.s start
join: moveq #0,d0; move.b 0x382(a6),d0; add.w d0,d0; lea banks:l,a0; move.w (a0,d0.w),0x18(a6); rts
step: ROW frames; move.l (a0)+,0x1c(a6); {command}; move.w (a0)+,0x24(a6); rts
draw: lea 0x708000,a1; movea.l 0x1c(a6),a0; move.w (a0)+,d7
1: movem.w (a0)+,d0-d3; {bank}; or.w 0x22(a6),d3; {shape}
move.w d0,(a1)+; move.w d1,(a1)+; move.w d2,(a1)+; move.w d3,(a1)+; {after}; dbra d7,1b; rts
ROWS code; PLAIN; .if DONOR; C_code: {own}; not.w 0x50(a6); rts; .endif
.org 0x8000,0xff; banks: .word 0,0x2000,0x4000*DONOR,0x2000; ROWS frames
A_frames: .long A_picture; .word 1,1,1; A_picture: .word 0, 1,2,0x10,0
B_frames: .long B_picture; .word 1,1,1; B_picture: .word 0, 1,2,0x20,0
.if DONOR; C_frames: .long C_picture; .word {operand},1,1; C_picture: .word 0, 1,2,0x30,0; .endif
"""
BANK = "andi.w #0x3ff,d1; or.w 0x18(a6),d1"
PLAIN = {"command": "", "bank": BANK, "shape": "", "after": "", "own": "", "operand": 1}
CASES = {
    "plain": {},
    "flipped": {"shape": "eori.w #0x20,d3"},
    "a palette from its data": {"command": "move.w (a0)+,0x22(a6)"},
    "a palette from its code": {"own": "move.b #3,0x23(a6)"},
    "a shape ORed in": {"shape": "odd: ori.w #0x100,d3"},
    "a shape's bit set": {"shape": "odd: bset #8,d3"},
    "a shape by a register": {"shape": "odd: move.w #0x100,d4; add.w d4,d3"},
    "a shape from its data": {"command": "odd: move.w (a0)+,0x22(a6)", "operand": 0x100},
    "a shape from its code": {"own": "odd: bset #0,0x22(a6)"},
    "a bank from its data": {"command": "odd: move.w (a0)+,0x18(a6)", "operand": 0x4000},
    "a bank from a command": {"command": "odd: move.w #0x4000,0x18(a6)"},
    "a bank by its offset": {"command": "move.w (a0)+,d0; odd: clr.w (a6,d0.w)", "operand": 0x18},
    "a bank changed by its code": {"own": "odd: eori.b #0x40,0x18(a6)"},
    "a bank changed when drawn": {"bank": f"{BANK}; odd: eori.w #0x4000,d1"},
    "a code changed afterwards": {"after": "odd: addq.w #2,-4(a1)"},
}


@pytest.mark.parametrize("name", CASES)
def test_other_sources_of_the_deciding_bits_are_named(pair, name):
    games = pair(GAME.format_map(PLAIN | CASES[name]))
    found = [f.message for f in games.port().open if f.code == "sprites_undeclared"]
    if (odd := games.donor.at.get("odd")) is None:
        assert found == []
    else:
        assert any(f"at {odd:#08x} may set" in message for message in found)


@pytest.mark.parametrize("after", ["", "ori.w #0x100,-2(a1)", "bset #0,-2(a1)"])
def test_a_shape_that_is_changed_afterwards_leaves_the_tiles_unknown(pair, after):
    games = pair(GAME.format_map(PLAIN | {"after": after}))
    games.plan()
    config = games.root / "builds/c.toml"
    config.write_text(config.read_text().replace("tiles = []", ""))
    findings = port.check(port.open_workspace(games.root), "c").findings
    assert ("tiles_unknown" in {finding.code for finding in findings}) == bool(after)
