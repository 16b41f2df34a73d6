"""Moved code that assumes the donor's struct layout is translated, or the build is refused.

A port is right if it writes what the same source does when it is assembled for the host's layout.
"""

import re

import pytest

pytestmark = pytest.mark.toolchain

# A and B move together, C moves farther, and STAYS does not move.
LAYOUT = """
STAYS = 0x58; OPP = 0x32
.if DONOR; A = 0x60; B = 0x64; C = 0x68; SCRIPT = 0x90; SLOT = 0x80; P2 = -0x7800; V = 0x104
.else; A = 0x6c; B = 0x70; C = 0x78; SCRIPT = 0xa0; SLOT = 0xa0; P2 = -0x7600; V = 0x110; .endif
"""
ENGINE = """
START; lea P2+0x8000(a5),a4; move.w a4,OPP(a6); move.w a6,OPP(a4); bsr.w player
lea P2+0x8000(a5),a6; bsr.w books; lea 0x400(a5),a6; bra.w start
player: bsr.w books; bsr.w pool; CODE; rts
books: tst.b 0x382(a6); tst.l A(a6); neg.l B(a6); tst.w C(a6); tst.w C+2(a6); tst.w STAYS(a6)
  tst.w OPP(a6); tst.l 0x100(a5); tst.w V(a5); movea.l SCRIPT(a6),a3; rts
pool: lea 0x1000(a5),a3; moveq #3,d7; 1: tst.b (a3); tst.w STAYS(a3); lea SLOT(a3),a3; dbra d7,1b
  rts
bump: addq.w #1,(a6,d0.w); rts
bump_inline: movea.l (sp),a0; move.w (a0),d0; addq.l #2,(sp); addq.w #2,(a6,d0.w); rts
set_inline: movea.l (sp)+,a0; move.l (a0)+,A(a6); movea.l (a0)+,a1; move.w (a1),C(a6); jmp (a0)
poke_inline: movea.l (sp)+,a0; movea.w (a0)+,a1; addq.w #5,(a1); jmp (a0)
ROWS code; PLAIN
"""
TWINS = {0x60: 0x6C, 0x64: 0x70, 0x68: 0x78, 0x66: 0x72, 0x90: 0xA0, 0x80: 0xA0, 0x0C00: 0x0E00}


@pytest.fixture
def fighter(pair):
    """The two games, and what the host would write if the fighter had been made for it."""

    def made(code, data=""):
        own = f"C_code: {code}; rts; .org 0x12340,0xff; {data}"
        native = ENGINE.replace("CODE;", "jsr C_code:l;")
        wanted = pair(f"{LAYOUT}{native}{own}").host.run("start", 0)
        wanted[0xFF8421] = 3  # C's animation
        return pair(f"{LAYOUT}{ENGINE}.if DONOR; {own}; .endif"), wanted

    return made


def answered(games, lines=""):
    """Each `field_unsure` gets the source's answer."""
    asked = (f.next for f in games.plan(lines).open if f.code == "field_unsure")
    keys = {re.search(r'fields\."((-?\w+)[^"]*)"', line).groups() for line in asked}
    for key, offset in sorted(keys):
        twin = TWINS.get(abs(int(offset, 16)), abs(int(offset, 16)))
        lines += f'\nfields."{key}" = "{"-" * (offset[0] == "-")}{twin:#x}"'
    return games.port(lines)


@pytest.mark.parametrize(
    "code",
    [
        "movea.l a6,a0; adda.w #B,a0; addq.w #4,(a0)",
        "move.l a6,d0; addi.l #C,d0; movea.l d0,a0; addq.w #4,(a0)",
        "movea.w OPP(a6),a0; adda.w #C,a0; addq.w #4,(a0)",
        "moveq #C,d0; addq.w #4,(a6,d0.w)",
        "move.w #C,d0; jsr bump:l",
        "jsr bump_inline:l; .word C; addq.w #1,A(a6); addq.w #1,A(a6)",
        "jsr poke_inline:l; .word V+0x8000; addq.w #1,A(a6); addq.w #1,A(a6)",
        "lea A(a6),a0; move.l #0x01010101,(a0)+; move.w #7,(a0)",
        "moveq #-1,d0; moveq #-2,d1; movem.l d0-d1,A(a6)",
        "lea A(a6),a0; moveq #3,d0; 1: addq.w #1,(a0)+; dbra d0,1b",
        "move.w #(P2+0x8400)&0xffff,d0; sub.w a6,d0; movea.w d0,a0; addq.w #4,C(a0)",
        "move.w a6,d0; eori.w #(P2^0x8400)&0xffff,d0; movea.w d0,a0; addq.w #4,C(a0)",
        "move.w STAYS(a6),d0; addq.w #2,d0; mulu #SLOT,d0; lea 0x1000(a5),a0;"
        "addq.w #4,STAYS(a0,d0.w)",
        "lea 0x1000(a5),a0; adda.w #SLOT,a0; addq.w #4,STAYS(a0)",
    ],
)
def test_a_constant_or_run_follows_the_hosts_layout(fighter, code):
    games, wanted = fighter(code)
    port = answered(games)
    assert port.open == []
    assert port.built.run("start", 3) == wanted


@pytest.mark.parametrize(
    "code",
    [
        "lea B(a6),a0; move.l #1,(a0)+; move.w #2,(a0)",
        "lea C(a6),a0; move.w #1,(a0); move.l #2,-(a0)",
        "movea.l a6,a0; adda.w #B,a0; clr.l (a0); addq.l #4,a0; clr.w (a0)",
        "movem.l d0-d1,B(a6)",
        "clr.l C-2(a6)",
        "lea A(a6),a0; moveq #4,d0; 1: addq.w #1,(a0)+; dbra d0,1b",
        "moveq #9,d0; 1: clr.b A(a6,d0.w); dbra d0,1b",
        "move.w STAYS(a6),d0; andi.w #4,d0; addq.w #1,B(a6,d0.w)",
        "movea.l a6,a0; moveq #0x20,d0; 1: clr.l (a0)+; dbra d0,1b",
        "lea 0x100(a5),a0; clr.l (a0)+; clr.w (a0)",
    ],
)
def test_a_run_across_fields_that_the_host_keeps_apart_is_refused(fighter, code):
    games, _ = fighter(code)
    assert "fields_apart" in answered(games).codes


def test_a_long_offset_is_not_taken_for_an_address(fighter):
    games, wanted = fighter("movea.w OPP(a6),a0; adda.l #C,a0; addq.w #4,(a0)")
    assert answered(games, 'map."0x000100" = "0x000100"').built.run("start", 3) == wanted


def test_a_run_is_checked_against_the_porters_lines(fighter):
    games, _ = fighter("lea 0x200(a6),a0; move.w #1,(a0)+; move.w #2,(a0); addq.w #1,0x202(a6)")
    lines = 'fields."0x200" = "0x240"\nfields."0x202" = "%#x"'
    assert games.port(lines % 0x250).codes == ["fields_apart"]
    assert games.port(lines % 0x242).built.run("start", 3)[0xFF8643] == 3


def test_an_offset_that_is_also_a_number_is_asked_about(fighter):
    games, _ = fighter("moveq #C,d0; addq.w #4,(a6,d0.w); add.w d0,STAYS(a6)")
    assert "Field 0x68" in " ".join(finding.message for finding in games.plan().open)


def test_a_stride_that_is_a_shift_is_refused(fighter):
    games, _ = fighter("move.w STAYS(a6),d0; lsl.w #7,d0; lea 0x1000(a5),a0; st (a0,d0.w)")
    assert answered(games).codes == ["field_out_of_reach"]


def test_a_pointer_among_a_calls_arguments_is_asked_about(fighter):
    games, wanted = fighter(
        "jsr set_inline:l; .long 0x40000; argument: .long word; addq.w #1,B(a6); addq.w #1,B(a6)",
        "word: .word 0x4343",
    )
    assert answered(games).codes == ["pointer_or_number"]
    port = answered(games, f'pointers = ["{games.donor.at["argument"]:#x}"]')
    assert port.built.run("start", 3) == wanted


def test_code_that_the_survey_missed_is_refused_until_it_is_hinted(fighter):
    games, wanted = fighter(
        "pea second(pc); move.l #first,-(sp); rts; first: addq.w #4,A(a6); rts;"
        "second: addq.w #4,C(a6)"
    )
    [asked] = answered(games).open
    entry = re.search(r'Add ("\w+") to hints.entries', asked.next)[1]
    assert (asked.code, int(entry[1:-1], 16)) == ("may_be_code", games.donor.at["second"])
    with (games.root / "port.toml").open("a") as file:
        file.write(f"[sets.donor.hints]\nentries = [{entry}]\n")
    assert answered(games).built.run("start", 3) == wanted


def test_an_offset_in_data_is_found_through_the_opponents_pointer(fighter):
    games, _ = fighter(
        "lea offset:l,a0; movea.w OPP(a6),a1; move.w (a0),d0; move.w (a1,d0.w),A(a6)",
        "offset: .word C",
    )
    assert answered(games).codes == ["offsets_in_data"]


TEST_LOW_WORD = "cmpi.w #(end-start+0x400)&0xffff,SCRIPT+2(a6); seq C(a6)"
SCRIPT = "script: .word 0x4141,0x4242; end: .word 0x4343"


def test_the_low_word_of_a_moved_address_follows_it(fighter):
    games, _ = fighter(
        "move.l #script,SCRIPT(a6); movea.l SCRIPT(a6),a0; move.l (a0)+,A(a6);"
        f"move.l a0,SCRIPT(a6); {TEST_LOW_WORD}",
        SCRIPT,
    )
    port = answered(games, 'fields."0x92" = "0xa2"')
    assert port.built.run("start", 3)[0xFF8478] == 0xFF


def test_a_low_word_with_no_sure_address_is_refused(fighter):
    games, _ = fighter(f"lea script:l,a0; move.l (a0),A(a6); {TEST_LOW_WORD}", SCRIPT)
    assert answered(games, 'fields."0x92" = "0xa2"').codes == ["low_word_unsure"]


def test_the_declared_id_offset_of_the_opponent_is_no_question(fighter):
    games, _ = fighter("movea.w OPP(a6),a1; tst.b 0x382(a1)")
    assert not [f for f in games.plan().open if f.message.startswith("Field 0x382")]
