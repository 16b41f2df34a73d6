"""Masks, tests and bit sets; rows that the donor cannot give; and the lines that settle them."""

import re

import pytest

from port.games.records import IdTable

ENGINE = """
r_mask: move.w ID(a6),d0
fold:   andi.w #6,d0; move.w t_mask(pc,d0.w),d1; rts
t_mask: .word 0x10+HOST, 0x20+HOST, 0x30, 0x40
r_copy: moveq #6,d3
early:  and.w ID(a6),d3; move.w d3,0x70(a6); bsr.s copied; rts
copied: move.w 0x70(a6),d2; lea t_copied(pc),a0; move.w (a0,d2.w),d1; rts
t_copied: .word 0x50, 0x60+HOST, 0x70, 0x80
r_range: moveq #0,d1; move.w ID(a6),d0
range:  cmpi.w #8,d0; bcc.s 1f; move.w t_range(pc,d0.w),d1
1:      rts
t_range: .word 0x91, 0x92+HOST, 0x93, 0x94
r_equal: moveq #0,d1
equal:  cmpi.w #4,ID(a6); bne.s 1f; moveq #1,d1
1:      rts
r_set:  move.w ID(a6),d0; moveq #0x04+HOST*0x0c,d2
set:    btst d0,d2; sne d1; rts
r_rival: move.w ID(a6),d5; lsr.w #1,d5; moveq #0,d1; move.b t_rival(pc,d5.w),d1
        lea 0x400(a6),a4; move.w d1,ID(a4); rts
t_rival: .byte 6, 4, 2, 0
r_alone:
        .if HOST
        move.w ID(a6),d7; add.w d7,d7; swap d3; lea (t_alone).l,a3; move.l (a3,d7.w),d1; rts
t_alone: .long 0xa1, 0xa2, 0xa3, 0xa4
        .endif
r_list: lea roster(pc),a0; moveq #0,d1
1:      move.w (a0)+,d0; bmi.s 2f; lsl.l #4,d1; or.b d0,d1; bra.s 1b
2:      rts
roster: .word 2, 0, 4, 6, -1
r_end:  rts
"""
LEFT = """id = 8
like = "Cy"
masks = { "0x<fold>" = "leave", "0x<early>" = "leave" }
"""
SETTLED = LEFT + 'tests."0x<range>" = "leave"\n'


def d1(built, routine, *ids):
    return [built.run(routine, id)[1] & 0xFF for id in ids]


@pytest.mark.parametrize("choice", [0, -1])
def test_the_lines_that_blockers_name_settle_them(siblings, choice):
    games = siblings(ENGINE)
    blockers = games.port("id = 8").blockers
    assert (
        sorted(f.code for f in blockers)
        == ["id_mask"] * 2 + ["id_range_check"] + ["row_needed"] * 2
    )
    lines = {re.findall("`(.*?)`", finding.next)[choice] for finding in blockers}
    assert games.port("\n".join(["id = 8", *lines])).blockers == []


def test_only_approved_masks_are_widened(siblings):
    games = siblings(ENGINE)
    built = games.port(SETTLED)
    assert d1(built, "r_mask", 8) + d1(built, "r_copy", 8) == [0x11, 0x50]
    built = games.port(SETTLED.replace('"leave",', '"widen",'))
    assert d1(built, "r_mask", 0, 2, 8) + d1(built, "r_copy", 8) == [0x11, 0x21, 0x20, 0x50]
    built = games.port(SETTLED.replace('"leave" }', '"widen" }').replace("id = 8", "id = 18"))
    assert d1(built, "r_copy", 2, 18) + d1(built, "r_mask", 18) == [0x61, 0x60, 0x21]


def test_a_test_takes_the_newcomer_for_a_named_fighter(siblings):
    games = siblings(ENGINE)
    built = games.port(LEFT + 'tests = { "0x<range>" = "Bo", "0x<equal>" = "Cy" }')
    assert d1(built, "r_range", 2, 8, 10) == [0x93, 0x92, 0]  # and the table behind it has a row
    assert d1(built, "r_equal", 8) == [1]
    for routine in ("r_range", "r_equal"):
        for id in (0, 4, 6):
            assert built.run(routine, id) == games.original("host", routine, id)


def test_a_replaced_fighters_special_case_is_asked_about(siblings):
    games, config = siblings(ENGINE), 'replace = 4\nlike = "Ada"\n'
    assert [f.code for f in games.port(config).blockers] == ["id_comparison"]
    assert d1(games.port(config + 'tests."0x<equal>" = "Ada"'), "r_equal", 4) == [0]


def test_a_bit_set_follows_the_donors_or_a_named_fighter(siblings):
    games = siblings(ENGINE)
    assert d1(games.port(SETTLED), "r_set", 0, 2, 4, 6, 8) == [0, 0, 0xFF, 0, 0xFF]
    assert d1(games.port(SETTLED + 'tests."0x<set>" = "Ada"'), "r_set", 4, 8) == [0xFF, 0]
    full = games.port(SETTLED.replace("id = 8", "id = 32"))
    assert [f.code for f in full.blockers] == ["id_bit_set"]


def test_rows_that_the_config_gives(siblings):
    games = siblings(ENGINE)
    built = games.port(SETTLED)
    assert d1(built, "r_rival", 8) + d1(built, "r_alone", 8) == [2, 0xA3]  # Cy's
    rows = 'rows.table_<t_rival> = { value = "Di" }\nrows.table_<t_alone> = { data = "000000b7" }'
    built = games.port(SETTLED + rows)
    assert d1(built, "r_rival", 8) + d1(built, "r_alone", 8) == [6, 0xB7]


def test_a_value_that_is_an_id_follows_its_fighter(siblings):
    games = siblings(ENGINE).with_host(fighters={0: "Ada", 2: "Bo", 4: "Cy", 6: "Yo"})
    assert d1(games.port(SETTLED), "r_rival", 8) == [6]  # the donor has 4, its own id for Yo


def test_the_roster_gains_each_newcomer(siblings):
    games = siblings(ENGINE)
    others = (
        SETTLED.replace("id = 8", "id = 10"),
        SETTLED.replace("id = 8", "id = 12\nroster = false"),
    )
    assert games.port(SETTLED, *others).run("r_list", 0)[1] == 0x20468A


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("rows.nothing = { skip = true }", "key_names_nothing"),
        ('tests."0x<fold>" = "leave"', "key_names_nothing"),
        ('roster = "0x<r_end>"', "roster_not_a_list"),
        ("rows.table_<t_mask> = { value = 1 }", "row_not_read"),
        ("rows.table_<t_rival> = { value = 256 }", "bad_argument"),
        ('rows.table_<t_alone> = { like = "Nobody" }', "bad_argument"),
    ],
)
def test_a_line_that_cannot_work_blocks(siblings, line, code):
    assert [f.code for f in siblings(ENGINE).port(SETTLED + line).blockers] == [code]


UNCOUNTED = """
r_read: move.w ID(a6),d0; lea (table).l,a0; move.w (a0,d0.w),d1; rts
table:  .word 1, 2+HOST*0x10, 3, 4
        .fill 20, 2, 0x1234
r_end:  rts
"""


def test_row_22_a_tables_length_is_never_assumed(siblings):
    games = siblings(UNCOUNTED)
    declared = IdTable("short", games.at["table"], 2, "value", "data", count=2)
    (blocker,) = games.with_host(tables=(declared,)).port('id = 8\nlike = "Ada"').blockers
    assert (blocker.code, "count = 3" in blocker.next) == ("count_leaves_out_fighter", True)

    (blocker,) = games.port('id = 8\nlike = "Ada"').blockers
    assert blocker.code == "table_length_unknown"
    built = games.port("id = 8\n" + re.findall("`(.*?)`", blocker.next)[0])
    assert d1(built, "r_read", 2, 8, 10) == [0x12, 2, 0x34]
    assert built.draft.read(games.at["table"] + 8, 2) == b"\x12\x34"  # it may be something else's
