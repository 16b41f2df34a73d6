"""Tables that the id indexes by a way which discovery does not follow."""

import re

import pytest

GAME = """
START; bsr.w frame; bra.s start
frame: CODE; moveq #0,d0; bsr.w use; rts
OWN
use: {}
look: add.w d0,d0; lea table:l,a0; move.w (a0,d0.w),0x60(a6); rts
table: .word 1,2,1+2*DONOR; after: rts
"""
WAYS = {
    "copied_struct": "movea.l a6,a0; lea 0x2000(a5),a1; move.w #0xff,d1; 1: move.l (a0)+,(a1)+;"
    "dbra d1,1b; move.b 0x2382(a5),d0",
    "unknown_handler": "lea 0x100(a5),a2; lea look(pc),a0; move.l a0,(a2)+; move.b 0x382(a6),d0;"
    "movea.l 0x100(a5),a1; jmp (a1)",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_read_that_is_not_followed_is_asked_about(pair, way):
    games = pair(GAME.format(WAYS[way]))
    [finding] = games.port().open
    assert finding.code == "id_lost"
    left = games.port(re.search("`(tests.*?)`", finding.next)[1])
    assert left.built.run("frame", 3)[0xFF8461] != games.donor.run("frame", 2)[0xFF8461]


@pytest.mark.parametrize(
    "way", ["lea 0x380(a6),a1; move.b 2(a1),d0", "lea 0x381(a6),a1; tst.b (a1)+; move.b (a1),d0"]
)
def test_a_read_through_the_address_of_an_earlier_field_is_followed(pair, way):
    games = pair(GAME.format(way))
    assert games.port().built.run("frame", 3)[0xFF8461] == games.donor.run("frame", 2)[0xFF8461]


@pytest.mark.parametrize("goes", ["jsr (a1); rts", "jmp (a1)"])
def test_a_stored_handler_is_followed(pair, goes):
    way = f"move.l #look,0x100(a5); move.b 0x382(a6),d0; movea.l 0x100(a5),a1; {goes}"
    games = pair(GAME.format(way))
    assert games.port().built.run("frame", 3)[0xFF8461] == games.donor.run("frame", 2)[0xFF8461]


COPIES = [
    "move.w #0x100,d1; 1: move.l (a0)+,(a1)+; subq.w #1,d1; bne.s 1b",
    "lea 0x400(a6),a2; 1: move.l (a0)+,(a1)+; cmpa.l a2,a0; bne.s 1b",
    "move.w #0xff,d1; 1: move.l (a0)+,d2; move.l d2,(a1)+; dbra d1,1b",
    "move.w #0x3fc,d1; 1: move.l (a0,d1.w),(a1,d1.w); subq.w #4,d1; bpl.s 1b",
    "moveq #0x3f,d1; 1: movem.l (a0)+,d2-d5; movem.l d2-d5,(a1); lea 16(a1),a1; dbra d1,1b",
    "lea 0x400(a0),a0; lea 0x400(a1),a1; move.w #0xff,d1; 1: move.l -(a0),-(a1); dbra d1,1b",
    "move.w #0xe0,d1; 1: move.l (a0)+,(a1)+; subq.w #1,d1; bne.s 1b",  # these two stop short
    "move.w #0xe0,d1; bra.s 2f; 1: move.l (a0)+,(a1)+; 2: dbra d1,1b",
]


def test_any_loop_that_copies_the_id_is_asked_about(pair):
    loops = "".join(
        f"copy{n}: movea.l a6,a0; lea 0x2000(a5),a1; {loop}; rts;" for n, loop in enumerate(COPIES)
    )
    calls = "".join(f"bsr.w copy{n};" for n in range(len(COPIES)))
    games = pair(GAME.format(f"{calls} rts; {loops} copy{len(COPIES)}:"))
    asked = [int(f.place[-8:], 16) for f in games.port().open if f.code == "id_lost"]
    for n in range(len(COPIES)):
        own = range(games.host.at[f"copy{n}"], games.host.at[f"copy{n + 1}"])
        copied = 0xFFA382 in games.host.run(f"copy{n}", 1)
        assert any(at in own for at in asked) == copied, COPIES[n]
