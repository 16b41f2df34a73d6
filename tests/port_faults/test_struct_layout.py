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
clear: clr.l (a0)+; dbra d0,clear; rts
ROWS code; PLAIN
"""
C_FROM_A = 0x08
TWINS = {0x60: 0x6C, 0x64: 0x70, 0x68: 0x78, 0x66: 0x72, 0x90: 0xA0, 0x80: 0xA0, 0x0C00: 0x0E00}
TWINS |= {0x100: 0x140, C_FROM_A: 0x0C}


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


@pytest.mark.parametrize(("callee", "is_asked"), [("clr.w (a1)+", False), ("movea.l a6,a1", True)])
def test_a_pointer_into_hardware_that_a_call_steps_is_no_struct(fighter, callee, is_asked):
    games, _ = fighter(
        f"lea 0x900000,a1; bsr.s 2f; moveq #0x20,d0; 1: clr.l (a1)+; dbra d0,1b; rts;2: {callee}"
    )
    assert ("fields_apart" in games.port().codes) == is_asked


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


def test_an_offset_in_data_is_rewritten_unless_it_is_a_number_too(fighter):
    code = "lea offset:l,a0; movea.w OPP(a6),a1; move.w (a0),d0; addq.w #1,(a1,d0.w)"
    games, wanted = fighter(code, "offset: .word C")
    assert games.port().built.run("start", 3) == wanted
    games, _ = fighter(f"{code}; move.w (a0),A(a6)", "offset: .word C")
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


POOL, NUMBER = "lea 0x1000(a5),a0;", "move.w STAYS(a6),d0; addq.w #1,d0;"
UNKNOWN = "move.l a6,usp; move.l usp,a1;"  # nothing shows where A1 comes from
FOLLOWED = [
    f"{NUMBER} mulu #SLOT,d0; add.w 0x32(a6),d0; sub.w 0x32(a6),d0; {POOL} addq.b #1,(a0,d0.w)",
    f"{POOL} move.w #2*SLOT,d0; addq.b #1,(a0,d0.w)",
    f"{UNKNOWN} moveq #C,d0; move.w (a1,d0.w),d1; add.w d1,A(a6)",
    f"{UNKNOWN} adda.w #C,a1; move.w (a1),d1; add.w d1,A(a6)",
    "movea.w #C,a1; move.l a6,d0; addq.w #1,(a1,d0.l)",
    "moveq #C,d0; add.l a6,d0; movea.l d0,a0; addq.w #1,(a0)",
    "moveq #C-A,d0; addq.w #1,A(a6,d0.w)",
    "moveq #4,d0; lea players:l,a0; movea.l (a0,d0.w),a1; addq.w #1,C(a1)",
    "lea distance:l,a0; move.w (a0),d0; addq.w #1,A(a6,d0.w)",
    f"lea slot:l,a1; move.w (a1),d0; {POOL} addq.b #1,(a0,d0.w)",
    # The rest each count a comparison that holds.
    "moveq #C,d0; tst.w (a6,d0.w); cmpi.w #C,d0; COUNT",
    "moveq #C,d0; tst.w (a6,d0.w); moveq #C,d1; cmp.w d1,d0; COUNT",
    "lea C(a6),a0; move.l a0,d0; sub.l a6,d0; cmpi.w #C,d0; COUNT",
    "move.w #P2&0xffff,d0; cmp.w OPP(a6),d0; COUNT",
    "move.w #P2&0xffff,B(a6); move.w OPP(a6),d0; cmp.w B(a6),d0; COUNT",
    "lea second:l,a1; movea.w OPP(a6),a0; cmpa.w (a1),a0; COUNT",
    "lea pointer:l,a1; lea script:l,a0; tst.w (a0); cmpa.l (a1),a0; COUNT",
]


def test_offsets_strides_and_low_words_in_other_forms_follow_the_host(fighter):
    code = ";".join(["addq.w #1,C(a6)", *FOLLOWED])
    games, wanted = fighter(
        code.replace("COUNT", "bne.s 1f; addq.w #1,A+2(a6); 1:"),
        f"players: .long 0xff8400,0x1000000+P2; second: .word P2; pointer: .long script; {SCRIPT};"
        "distance: .word C-A; slot: .word SLOT",
    )
    port = answered(games, 'fields."0x62" = "0x6e"')
    assert port.open == []
    assert wanted[0xFF846F] == code.count("COUNT")
    assert port.built.run("start", 3) == wanted


READ = "movea.l d0,a0; move.w (a0),C(a6)"
REFUSED = {
    "field_out_of_reach": [
        f"{NUMBER} move.w d0,d1; lsl.w #8,d0; lsl.w #7,d1; sub.w d1,d0; {POOL} st (a0,d0.w)",
        f"{NUMBER} {POOL} lsl.w #6,d0; adda.w d0,a0; adda.w d0,a0; st (a0)",
        f"{NUMBER} ext.l d0; lsl.l #8,d0; lsr.l #1,d0; addi.l #0xff9000,d0; movea.l d0,a0; st (a0)",
        f"move.w STAYS(a6),d0; andi.w #0x180,d0; {POOL} st (a0,d0.w)",
    ],
    "low_word_unsure": [
        "cmpi.w #1,SCRIPT(a6)",
        "lea script:l,a0; tst.w (a0); move.l a0,d0; swap d0",
        "move.w #0x2344,SCRIPT+2(a6)",
        "addq.w #4,SCRIPT+2(a6)",
        "move.w #0x2340,B(a6); lea script:l,a0; move.w a0,d0; cmp.w B(a6),d0",
        "btst #3,OPP(a6)",
        "move.l a6,d0; divu #SLOT,d0",
        f"{UNKNOWN} {POOL} move.l a1,d0; sub.l a0,d0; lsr.w #7,d0",
        "move.l a6,d0; ori.w #C,d0",
    ],
    "address_computed": [
        f"move.w #1,d0; swap d0; move.w #0x2340,d0; {READ}",
        f"moveq #1,d0; swap d0; ori.w #0x2340,d0; {READ}",
        "move.w #0x2340,-(sp); move.w #1,-(sp); movea.l (sp)+,a0; move.w (a0),C(a6)",
    ],
    "offsets_in_data": [
        "lea flagged:l,a0; move.w (a0),d0; andi.w #0x7fff,d0; st (a6,d0.w)",
        "lea across:l,a0; move.w (a0),d0; clr.l (a6,d0.w)",
        f"{UNKNOWN} lea offset:l,a0; move.w (a0),d0; move.w (a1,d0.w),A(a6)",
        "lea distance:l,a0; move.w (a0),d0; st A(a6,d0.w); mulu d0,d1",
        f"lea slot:l,a1; move.w (a1),d0; {POOL} st (a0,d0.w); mulu d0,d1",
    ],
    "fields_apart": [
        "move.w STAYS(a6),d0; st B(a6,d0.w)",
        "lea B(a6),a0; adda.w STAYS(a6),a0; st (a0)",
        "move.w STAYS(a6),d0; lea 0x100(a5),a0; st (a0,d0.w)",
        f"{POOL} moveq #0,d0; 1: st (a0,d0.w); addi.w #SLOT,d0; cmpi.w #3*SLOT,d0; bne.s 1b",
        f"{POOL} moveq #SLOT/4-1,d0; 1: clr.l (a0)+; dbra d0,1b",
        f"{UNKNOWN} moveq #SLOT/4-1,d0; 1: clr.l (a1)+; dbra d0,1b",
        f"{POOL} moveq #SLOT/4-1,d0; jsr clear:l",
        "movep.l d0,B(a6)",
    ],
}


def test_what_cannot_follow_the_host_is_refused_where_it_stands(fighter):
    cases = [(code, case) for code, own in REFUSED.items() for case in own]
    source = "".join(f"case{n}: {case};" for n, (_, case) in enumerate(cases))
    games, _ = fighter(
        f"{source} case{len(cases)}:",
        f"{SCRIPT}; offset: .word C; distance: .word C-A; slot: .word SLOT;"
        "flagged: .word 0x8000+C; across: .word C-2",
    )
    found = [(f.code, int(f.place.split()[-1], 16)) for f in answered(games).open]
    at = games.donor.at
    for n, (code, case) in enumerate(cases):
        own = range(at[f"case{n}"], at[f"case{n + 1}"])
        assert code in {each for each, place in found if place in own}, case


def test_the_same_idioms_raise_no_question_where_the_games_agree(pair):
    cases = [*REFUSED["field_out_of_reach"], *REFUSED["fields_apart"], "btst #3,OPP(a6)"]
    same = LAYOUT.replace(".if DONOR", ".if 1")
    games = pair(f"{same}{ENGINE}.if DONOR; C_code: {';'.join(cases)}; rts; .endif")
    assert not {*games.port().codes} & {*REFUSED}


def test_a_run_into_a_field_with_no_twin_is_asked_about(pair):
    """The games use LONE in routines that do not match, and the host keeps it elsewhere."""
    lone = ".if DONOR; lone: not.w C+4(a6); .else; lone: moveq #1,d0; add.w d0,0x200(a6); .endif"
    engine = ENGINE.replace("player: ", f"{lone}; rts; player: bsr.w lone;")
    own = "C_code: lea C+2(a6),a0; move.l #0x01020304,(a0); rts"
    games = pair(f"{LAYOUT}{engine}.if DONOR; {own}; .endif")
    assert [f.message[:10] for f in games.plan().open if "goes on" in f.message] == ["Field 0x6c"]
    assert games.port('fields."0x6c" = "0x200"').codes == ["fields_apart"]


def test_a_run_of_variables_is_checked_against_the_porters_lines(fighter):
    games, _ = fighter("lea 0x3000(a5),a0; clr.w (a0)+; move.w #2,(a0); addq.w #1,0x3002(a5)")
    lines = 'map."0xffb000" = "0xffc000"\nmap."0xffb002" = "%#x"'
    assert "fields_apart" in games.port(lines % 0xFFC010).codes
    assert "fields_apart" not in games.port(lines % 0xFFC002).codes


def test_a_field_of_another_kind_of_struct_does_not_take_the_players_shift(pair):
    """A6 holds a player, and then each object. Only a player's +0x68 moves."""
    objects = """objects: ROW shots; movea.l a0,a2; move.l a6,-(sp); lea 0x2000(a5),a6; moveq #1,d7
      1: tst.w 0x66(a6); tst.w 0x6e(a6); jsr (a2); lea 0x100(a6),a6; dbra d7,1b; movea.l (sp)+,a6
      rts; ROWS shots; A_shots: not.w 0x10(a6); rts; B_shots: neg.w 0x12(a6); rts"""
    engine = ENGINE.replace("player: ", f"{objects}; player: bsr.w objects;")
    own = "C_code: addq.w #1,C(a6); rts; C_shots: addq.w #2,0x68(a6); rts"
    games = pair(f"{LAYOUT}{engine}.if DONOR; {own}; .endif")
    written = games.port().built.run("start", 3)
    assert (written[0xFF8479], written[0xFFA069]) == (1, 2)


def test_other_differences_that_the_engine_shows_are_followed_or_refused(pair):
    """The host has another bit for a flag, another place for palettes, and a shorter pool."""
    more = """.if DONOR; BIT = 3; PALETTE = 0x90c000; SLOTS = 4; .else; BIT = 5; PALETTE = 0x914000
      SLOTS = 2; .endif;"""
    engine = ENGINE.replace("books: ", "books: bclr #BIT,STAYS(a6); tst.w PALETTE;")
    engine = engine.replace("moveq #3,d7", "moveq #SLOTS-1,d7")
    own = f"""C_code: bset #BIT,STAYS(a6); st PALETTE; cmpa.w #0x8c00,a6; {POOL} moveq #SLOTS-1,d0
      1: tst.b (a0); step: lea SLOT(a0),a0; dbra d0,1b; rts"""
    games = pair(f"{LAYOUT}{more}{engine}.if DONOR; {own}; .endif")
    lines = 'fields."0x03" = "0x05"\nfields."0x80" = "0xa0"\n'
    assert games.port(lines).codes == ["fields_apart", "twin_missing"]
    lines += 'map."0xff8c00" = "0xff8e00"\n'
    lines += f'accept = ["twin_suspect@0xff8c00", "fields_apart@{games.donor.at["step"]:#x}"]'
    port = games.port(lines)
    assert port.open == []
    written = port.built.run("start", 3)
    assert (written[0xFF8458], written[0x914000]) == (1 << 5, 0xFF)


def test_a_stride_that_only_the_engines_arithmetic_shows_is_asked_about(pair):
    """No field moves, and no loop steps through the rows."""
    row = f"{NUMBER} mulu #0x50-0x20*DONOR,d0; lea 0x3000(a5),a0;"
    engine = f"START; bsr.w rows; CODE; bra.w start; rows: {row} tst.w (a0,d0.w); rts"
    own = f"C_code: {row} st (a0,d0.w); rts"
    games = pair(f"STAYS = 0x58; {engine}; ROWS code; PLAIN; .if DONOR; {own}; .endif")
    assert "Field 0x30" in " ".join(finding.message for finding in games.plan().open)
    assert games.port('fields."0x30" = "0x50"').built.run("start", 3)[0xFFB050] == 0xFF


def with_engine(pair, routines, code, data="", layout=""):
    """The engine also has these routines, and runs the one called `more`."""
    engine = ENGINE.replace("player: ", f"{routines}; player: bsr.w more;")
    own = f"C_code: {code}; rts; .org 0x12340,0xff; {data}"
    return pair(f"{LAYOUT}{layout};{engine}.if DONOR; {own}; .endif")


def fields_written(game, id):
    """By the names of A, B and C, and the byte in each."""
    starts = {name: 0xFF8400 + game.at[name] for name in "ABC"}
    written = game.run("start", id)
    return {(name, n): written.get(at + n) for name, at in starts.items() for n in range(4)}


def refused_cases(games, count, code):
    """Which of the labels `case0`, `case1`, ... are followed by such a finding."""
    found = [int(f.place.split()[-1], 16) for f in answered(games).open if f.code == code]
    spans = (
        range(games.donor.at[f"case{n}"], games.donor.at[f"case{n + 1}"]) for n in range(count)
    )
    return [any(at in span for at in found) for span in spans]


# Each adds 1 to D0 + 1 words from A0 on, but for the last, which does so to D0 words.
LOOPS = [
    "1: addq.w #1,(a0)+; subq.w #1,d0; bpl.s 1b",
    "1: tst.w (a0); bmi.s 2f; addq.w #1,(a0); 2: addq.l #2,a0; dbra d0,1b",
    f"1: addq.w #1,(a0)+; {'nop;' * 20} dbra d0,1b",
    "bsr.s 1f; rts; 1: addq.w #1,(a0)+; dbra d0,1b",
    "bra.s 2f; 1: addq.w #1,(a0)+; 2: dbra d0,1b",
]
ENGINE_LOOPS = "".join(f"loop{n}: {loop}; rts;" for n, loop in enumerate(LOOPS)) + (
    "from_a: lea A(a6),a0; 1: addq.w #1,(a0)+; subq.w #1,d0; bpl.s 1b; rts;"
    "by_call: bsr.s 1f; dbra d0,by_call; rts; 1: addq.w #1,(a0)+; rts;"
    "fixed: addq.l #1,(a0)+; addq.w #1,(a0); rts;"
    "element: st (a0,d0.w); rts;"
    "more: lea 0x200(a6),a0; moveq #0,d0; bsr.w element;"
    "lea A(a6),a0; bsr.w fixed; lea A(a6),a0; moveq #1,d0; bsr.w by_call;"
    + "".join(f"lea A(a6),a0; moveq #1,d0; bsr.w loop{n};" for n in range(len(LOOPS)))
    + "moveq #1,d0; bsr.w from_a; move.w STAYS(a6),d0; andi.w #2,d0; tst.w B(a6,d0.w); rts"
)


def counted(words):
    last = len(LOOPS) - 1
    return [f"lea A(a6),a0; moveq #{words - (n < last)},d0; jsr loop{n}:l" for n in range(last + 1)]


def test_a_run_that_the_engine_takes_past_the_hosts_gap_is_refused(pair):
    cases = [
        *counted(5),
        "lea A(a6),a0; moveq #4,d0; jsr by_call:l",
        "lea B(a6),a0; jsr fixed:l",
        "lea B(a6),a0; move.w STAYS(a6),d0; jsr element:l",
        "lea A(a6),a0; moveq #2,d1; 1: moveq #1,d0; 2: clr.w (a0)+; dbra d0,2b; dbra d1,1b",
        "move.w STAYS(a6),d0; st B(a6,d0.w)",  # the engine indexes that array too
    ]
    source = "".join(f"case{n}: {case};" for n, case in enumerate([*cases, ""]))
    games = with_engine(pair, ENGINE_LOOPS, source)
    assert refused_cases(games, len(cases), "fields_apart") == [True] * len(cases)
    games = with_engine(pair, ENGINE_LOOPS, "moveq #4,d0; jsr from_a:l")
    assert answered(games).codes == ["fields_apart"]


def test_a_run_that_stops_before_the_gap_is_no_question(pair):
    checked = "move.w STAYS(a6),d0; cmpi.w #2,d0; bhi.s 1f; addq.w #1,B(a6,d0.w); 1:"
    games = with_engine(pair, ENGINE_LOOPS, ";".join([*counted(4), checked]))
    assert fields_written(games.port().built, 3) == fields_written(games.donor, 2)


def test_a_pointer_that_may_also_lead_into_the_program_is_still_a_structs(pair):
    either = f"lea table:l,a1; tst.w STAYS(a6); bne.s 1f; {UNKNOWN} 1:"
    code = f"""addq.w #5,C(a6); {either} moveq #C,d0; move.w (a1,d0.w),A(a6)
      {either} adda.w #C,a1; move.w (a1),A+2(a6); move.l #table,SCRIPT(a6); {UNKNOWN}
      move.l a1,SCRIPT(a6); movea.l SCRIPT(a6),a2; moveq #C,d0; move.w (a2,d0.w),B(a6)"""
    games = with_engine(pair, "more: rts", code, "table: .fill 64,2,7")
    port = answered(games, 'fields."0x62" = "0x6e"')
    assert fields_written(port.built, 3) == fields_written(games.donor, 2)


def test_an_offset_in_data_is_found_through_a_pointer_that_was_added_to(pair):
    add = "add: adda.w STAYS(a6),a1; move.w (a0),d0; move.w (a1,d0.w),A(a6); rts"
    routines = f"{add}; more: {UNKNOWN} lea STAYS(a6),a0; bra.s add"
    games = with_engine(pair, routines, f"{UNKNOWN} lea offset:l,a0; jsr add:l", "offset: .word C")
    assert "offsets_in_data" in answered(games).codes


FLAG = "more: btst #BIT,STAYS(a6); bclr #0,STAYS(a6); rts", "BIT = 3 - DONOR"


def test_a_flag_in_a_mask_or_register_gets_the_hosts_bit(pair):
    ways = [
        "ori.b #1<<BIT,STAYS(a6)",
        "move.b #1<<BIT,STAYS(a6)",
        "move.w #0x100<<BIT,STAYS(a6)",
        "moveq #BIT,d0; bset d0,STAYS(a6)",
        "bset #BIT,STAYS(a6); andi.b #~(1<<BIT),STAYS(a6); eori.b #1<<BIT,STAYS(a6)",
    ]
    count = "btst #BIT,STAYS(a6); beq.s 1f; addq.w #1,A(a6); 1: clr.w STAYS(a6);"
    games = with_engine(pair, FLAG[0], "".join(f"{way};{count}" for way in ways), layout=FLAG[1])
    written = games.port('fields."0x02" = "0x03"').built.run("start", 3)
    assert (written[0xFF846D], written[0xFF8458]) == (len(ways), 0)


def test_a_flag_that_is_no_constant_or_takes_the_hosts_bit_is_asked_about(pair):
    code = "move.b A(a6),d0; or.b d0,STAYS(a6); bset #3,STAYS(a6)"
    games = with_engine(pair, FLAG[0], code, layout=FLAG[1])
    said = {f.code: f.message for f in games.plan().open if "bit" in f.message}
    assert "bit 2 in bit 3" in said["field_out_of_reach"]
    assert "another flag in bit 3" in said["field_unsure"]


def test_distances_strides_and_addresses_of_fields_need_no_line(pair):
    code = f"""lea 0x100(a5),a0; st V-0x100(a0)
      lea A(a6),a0; addq.w #1,C-A(a0); addq.w #2,0xff8400+C; {POOL} lea SLOT(a0),a0
      st (a0); lea 0x12340,a2; move.l a2,SCRIPT(a6); movea.l SCRIPT(a6),a2; move.w A(a2),B(a6)"""
    games = with_engine(pair, "more: rts", code, ".fill 48,2,0; .word 9; .fill 16,2,0")
    port = games.port()
    assert "0x08" not in port.lines
    assert fields_written(port.built, 3) == fields_written(games.donor, 2)
    written = port.built.run("start", 3)
    assert written[0xFF90A0] == written[0xFF8110] == 0xFF


def test_a_fields_line_leaves_a_stride_of_the_same_number_alone(pair):
    code = f"st 0x80(a6); {UNKNOWN} step: lea SLOT(a1),a1; st (a1)"
    games = with_engine(pair, "more: rts", code)
    asked = [f.next for f in games.plan('fields."0x80" = "0x200"').open if "0x80" in f.message]
    assert f'fields."0x80@{games.donor.at["step"]:#08x}" = "0xa0"' in asked[0]


def test_the_low_word_that_tells_player_1_follows_the_struct(pair):
    is_first = "move.w a6,d0; cmpi.w #P1+0x8000,d0; seq STAYS(a6)"
    layout = "P1 = 0x2400 + 0x1000*DONOR"
    games = with_engine(pair, "more: rts", f"lea P1(a5),a6; {is_first}", layout=layout)
    port = games.port('map."0xffb400" = "0xffa400"\naccept = ["twin_suspect@0xffb400"]')
    assert port.built.run("start", 3)[0xFFA458] == 0xFF


SETS = """more: ROW sets; movea.l a0,a2
  next: move.w (a2)+,d0; move.w ops(pc,d0.w),d0; jmp ops(pc,d0.w); ops: .word end-ops,set-ops
  set: move.w (a2)+,d0; move.w (a2)+,d4; move.w d4,(a6,d0.w); bra.s next; end: rts
  ROWS sets; A_sets: .word 2,A,1,0; B_sets: .word 2,B,2,0
  .if DONOR; C_sets: .word 2,C,0x60,2,B+2,0x68,0; .endif"""


def test_the_offsets_in_a_script_are_rewritten_and_its_numbers_are_not(pair):
    games = with_engine(pair, SETS, "nop")
    port = games.port()
    assert port.open == [] and "fields" not in port.lines
    assert fields_written(port.built, 3) == fields_written(games.donor, 2)


def test_one_offset_of_two_pools_is_decided_for_each_with_no_line(pair):
    """The objects have a field at 0x68 too, and it stays."""
    objects = "more: lea 0x1000(a5),a3; not.w 0x68(a3); neg.w 0x68(a3); rts"
    games = with_engine(pair, objects, f"addq.w #1,C(a6); {POOL} addq.w #2,0x68(a0)")
    port = games.port()
    assert "fields" not in port.lines
    written = port.built.run("start", 3)
    assert (written[0xFF8479], written[0xFF9069]) == (1, 3)


def test_a_pointer_to_both_a_table_and_a_struct_needs_a_hook(pair):
    code = "movea.l a6,a1; tst.w STAYS(a6); beq.s 1f; lea table:l,a1; 1: move.w C(a1),A(a6)"
    games = with_engine(pair, "more: rts", code, "table: .fill 64,2,7")
    assert answered(games).codes == ["field_out_of_reach"]


def test_a_stride_is_rewritten_after_a_mask(fighter):
    games, wanted = fighter(f"{NUMBER} andi.w #3,d0; mulu #SLOT,d0; {POOL} st STAYS(a0,d0.w)")
    assert games.port().built.run("start", 3) == wanted
