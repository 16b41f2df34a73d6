"""A roster's length in the host's code. The truth is whether the build ever offers the new id."""

import re

import pytest

GAME = """
START; bsr.w frame; bra.s start
frame: CODE; bsr.w offer; rts
OWN
offer: lea 0x2000(a5),a1; {offer}; rts
pick: lea roster:l,a0; move.w 0x40(a5),d0; move.b (a0,d0.w),d0; st (a1,d0.w); rts
roster: .byte 1,0; .fill {longer},1,1; .byte -1; .even
size: .word 3
"""
MARK = "moveq #0,d0; move.b (a0)+,d0; st (a1,d0.w)"
TURNS = "moveq #20,d7; 1: bsr.w pick; {}; 2: dbra d7,1b"
FORMS = {
    "to_its_end": "lea roster:l,a0; 1: moveq #0,d0; move.b (a0)+,d0; bmi.s 2f; st (a1,d0.w);"
    "bra.s 1b; 2:",
    "wraps_at_its_end": TURNS.format(
        "addq.w #1,0x40(a5); move.w 0x40(a5),d0; tst.b (a0,d0.w); bpl.s 2f; clr.w 0x40(a5)"
    ),
    "dbra": f"lea roster:l,a0; moveq #2,d6; 1: {MARK}; dbra d6,1b",
    "counted_down": f"lea roster:l,a0; moveq #3,d6; 1: {MARK}; subq.w #1,d6; bne.s 1b",
    "counted_up": "lea roster:l,a0; moveq #0,d6; moveq #0,d0; 1: move.b (a0,d6.w),d0;"
    "st (a1,d0.w); addq.w #1,d6; cmpi.w #3,d6; bne.s 1b",
    "compared": TURNS.format("addq.w #1,0x40(a5); cmpi.w #3,0x40(a5); bcs.s 2f; clr.w 0x40(a5)"),
    "compared_with_data": TURNS.format(
        "addq.w #1,0x40(a5); move.w 0x40(a5),d1; cmp.w size(pc),d1; bcs.s 2f; clr.w 0x40(a5)"
    ),
    "masked": TURNS.format("addq.w #1,0x40(a5); andi.w #1,0x40(a5)"),
    "wraps_backward": TURNS.format("subq.w #1,0x40(a5); bpl.s 2f; move.w #2,0x40(a5)"),
    "modulo": TURNS.format("moveq #0,d1; move.w d7,d1; divu #3,d1; swap d1; move.w d1,0x40(a5)"),
}
DECLARED = "records.frame = { size = 2, fields = [] }\nlabels = { roster = %(roster)d }"


@pytest.mark.parametrize("form", FORMS)
def test_a_length_in_code_is_refused(pair, form):
    games = pair(GAME.format(offer=FORMS[form], longer=int(form != "masked")), declared=DECLARED)
    port = built = games.port(roster=True)
    if port.open:
        assert port.codes == ["roster_length"]
        offers = ", ".join(re.search(r'"\w+@\w+"', f.next)[0] for f in port.open)
        built = games.port(f"accept = [{offers}]", roster=True)
    is_offered = 0xFFA003 in built.built.run("offer", 0)
    assert is_offered == form.endswith("its_end") == (port.open == [])


def test_the_address_of_its_end_is_a_length(pair):
    offer = f"lea roster:l,a0; 1: {MARK}; last: cmpa.l #roster+3,a0; bne.s 1b"
    games = pair(GAME.format(offer=offer, longer=1), declared=DECLARED)
    [finding] = (f for f in games.port(roster=True).open if f.code == "roster_length")
    assert f"{games.host.at['last']:#08x}" in finding.message
