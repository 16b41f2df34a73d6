"""An attacker's row leads to word offsets, by the victim's id, to records."""

import re

import pytest

pytestmark = pytest.mark.toolchain

ADDED = "adda.w (a0,d1.w),a0"
INDEXED = "move.w (a0,d1.w),d1; lea (a0,d1.w),a0"
OTHERS = 'opponents.others = "A"\n'


def source(reader=ADDED, spare="D", rows=4, last=".word 0x4@43"):
    """The host's spare id 2 has the list `spare`. Only the donor's lists have a record for C."""

    def one(number, name):
        third = (
            f".if DONOR; .word {name}_C-{name}_throw; .else; .word {name}_A-{name}_throw; .endif"
        )
        more = third if rows > 2 else f".if DONOR; .word {name}_C-{name}_throw; .endif"
        more += f"; .word {name}_B-{name}_throw" * (rows > 3)
        text = f"""{name}_throw: .word {name}_A-{name}_throw,{name}_B-{name}_throw; {more}
            {name}_A: .fill {300 + 20 * number},2,0x4@41; {name}_B: .word 0x4@42,0x5@42
            .if DONOR; {name}_C: {last},0x5@43; .endif"""
        return text.replace("@", str(number))

    return f"""START; CODE; jsr throw; bra.s start
        throw: ROW throws; movea.w 0x32(a6),a4; moveq #0,d1; move.b 0x382(a4),d1; add.w d1,d1
        {reader}; move.l (a0),0x10(a4); rts; OWN
        throws: .long A_throw,B_throw; .if DONOR; .long C_throw; .else; .long {spare}_throw; .endif
        .long B_throw
        {one(0, "A")}; {one(1, "B")}; {one(2, "D")}; .if DONOR; {one(3, "C")}; .endif"""


def assert_plays_right(games, port, id=3):
    assert port.open == []
    for attacker in {0, 1} - {id}:
        for victim in {0, 1} - {id}:
            assert port.built.run("throw", attacker, victim) == games.host.run(
                "throw", attacker, victim
            )
        assert port.built.run("throw", attacker, id) == games.donor.run("throw", attacker, 2)
        assert port.built.run("throw", id, attacker) == games.donor.run("throw", 2, attacker)
    assert port.built.run("throw", id, id) == games.donor.run("throw", 2, 2)


@pytest.mark.parametrize(("reader", "rows"), [(ADDED, 4), (INDEXED, 3), (ADDED, 2)])
def test_the_two_games_settle_every_list(pair, reader, rows):
    games = pair(source(reader, spare="A", rows=rows))
    assert_plays_right(games, games.port())


def test_a_replaced_fighters_list_is_left(pair):
    games = pair(source(spare="A"))
    port = games.port(place='replace = "B"')
    assert_plays_right(games, port, id=1)


def test_a_list_that_the_donor_lacks_is_asked_for(pair):
    games = pair(source())
    (finding,) = games.port().open
    assert finding.place.endswith(f"array_{games.host.at['D_throw']:06x}")
    port = games.port(re.findall("`(.*?)`", finding.next)[0])
    assert_plays_right(games, port)
    assert port.built.run("throw", 2, 3) == games.host.run("throw", 2, 0)


def test_a_line_for_the_list_that_the_new_id_aliased(pair):
    games = pair(source(rows=3))
    port = games.port("\n".join(f'rows.array_%({n}_throw)06x = {{ like = "B" }}' for n in "ABD"))
    assert port.open == []
    for attacker in (0, 1, 2):
        for victim, like in {0: 0, 1: 1, 3: 1}.items():
            assert port.built.run("throw", attacker, victim) == games.host.run(
                "throw", attacker, like
            )
    assert port.built.run("throw", 3, 1) == games.donor.run("throw", 2, 1)


def test_a_patch_of_a_record_reaches_the_copy(pair):
    games = pair(source(spare="A"))
    port = games.port('[patches.far]\nat = "0x%(A_B)06x"\nbytes = "1234"')
    assert port.open == []
    assert port.built.run("throw", 0, 1)[0xFF8810] == 0x12


def test_a_record_that_may_hold_a_pointer_is_asked_about(pair):
    text = source(spare="A").replace("A_A: .fill", "A_A: .long A_code; .fill")
    text = text.replace("A_B: .word", "A_B: .long A_code; .word")
    games = pair(text.replace("A_C: .word 0x4043", "A_C: .long A_code; .word 0"))
    assert "row_copied_as_is" in games.port().codes


def test_a_table_of_values_does_not_take_the_offsets_of_the_list_after_it(pair):
    one = "@_list: .word (@_0-@_list)&0xffff,(@_1-@_list)&0xffff; @_0: .word 0x41; @_1: .word 0x42;"
    a, b, c = (one.replace("@", name) for name in "ABC")
    lists = f"{a} {b} .if DONOR; {c} .endif"
    games = pair(
        "START; CODE; ROW list; move.w 0x94(a6),d0; add.w d0,d0; adda.w (a0,d0.w),a0;"
        "move.w (a0),0x24(a6); moveq #0,d0; move.b 0x382(a6),d0; add.w d0,d0; lea life:l,a0;"
        "move.w (a0,d0.w),0x26(a6); bra.s start; OWN; .org 0x12340,0xff; ROWS list;"
        f"life: .word 901,902; .if DONOR; .word 903; .endif; {lists};"
        ".fill 0x200,2,0x4141"
    )
    port = games.port()
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2)
    for id in (0, 1):
        assert port.built.run("start", id) == games.host.run("start", id)
