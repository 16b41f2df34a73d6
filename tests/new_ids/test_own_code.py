"""What the newcomer brings: tables and tests by the donor's ids, and type numbers."""

import re

import pytest

GAME = """
r_act:  move.w ID(a6),d0; add.w d0,d0; movea.l t_act(pc,d0.w),a0; jsr (a0)
        moveq #0,d0; move.b 2(a6),d0; add.w d0,d0; move.w types(pc,d0.w),d0; jmp types(pc,d0.w)
types:  .if HOST
        .word shot0-types, dust-types, shot2-types
        .else
        .word dust-types, shot0-types, shot1-types, shot2-types
        .endif
dust:   moveq #0x44,d6; swap d6; neg.l d6; move.w d6,0x20(a6); clr.b 0x24(a6); rol.l #3,d6
        addi.l #0x12345,d6; st 0x25(a6); move.l d6,0x28(a6); eori.w #0x77,d6; rts
t_act:  .long act0, act1, act2, act3
r_dust: move.b #HOST,2(a6); rts
act0:   move.b #1-HOST,2(a6); rts
shot0:  moveq #0x10,d6; rts
        .if HOST
act1:   rts
        .else
own:
act1:   move.w ID(a4),d2; move.w grips(pc,d2.w),d1
        move.w ID(a4),d4; moveq #0x41,d5; btst d4,d5; sne d3
        cmpi.w #4,ID(a4); scc d7
        move.b #2,2(a6); tst.w d1; bpl.s 1f; move.b #0,2(a6)
1:      rts
grips:  .word 0x51, 0x52, -0x53, 0x54
shot1:  moveq #0x20,d6; rts
own_end:
        .endif
act2:   move.b #3-HOST,2(a6); rts
shot2:  moveq #0x30,d6; rts
act3:   rts
"""
OPPONENTS = 'opponents = { Ada = "Zed", Bo = "Yo", others = "Wu" }\nmap.dust = "dust"'


def answers(registers):
    return [registers[n] for n in (1, 3, 6, 7)]


def test_the_lines_that_blockers_name_settle_them(siblings):
    games = siblings(GAME)
    blockers = games.port("id = 8").blockers
    assert {f.code for f in blockers} == {"opponents_needed"}
    lines = {re.findall("`(.*?)`", finding.next)[0] for finding in blockers}
    assert lines == {'opponents.others = "Wu"'}
    built = games.port("\n".join(["id = 8", *lines]))
    assert built.blockers == []
    for opponent in (0, 2, 4, 6):  # the handler that each selects leaves its mark in d6
        marks = [games.original("donor", "r_act", 2, id)[6] for id in (0, 2, 4, 6)]
        assert built.run("r_act", 8, opponent)[6] in marks


@pytest.mark.parametrize("id", [8, 10])
def test_it_answers_each_opponent_as_in_the_donor(siblings, id):
    games = siblings(GAME)
    built = games.port(f"id = 8\n{OPPONENTS}", f"id = 10\n{OPPONENTS}")
    assert built.blockers == []
    for opponent, taken_for in {0: 6, 2: 4, 4: 0, 6: 0, 8: 2, 10: 2}.items():
        wanted = games.original("donor", "r_act", 2, taken_for)
        assert answers(built.run("r_act", id, opponent)) == answers(wanted), opponent
    for veteran in (0, 4):
        assert built.run("r_act", veteran)[1:] == games.original("host", "r_act", veteran)[1:]


def test_newcomers_with_the_same_type_get_an_entry_each(siblings):
    built = siblings(GAME).port(f"id = 8\n{OPPONENTS}", f"id = 10\n{OPPONENTS}")
    notes = [f.message[:22] for f in built.draft.findings if f.code == "type_renumbered"]
    assert notes == [
        f"Type {old:#04x} becomes {new:#04x}" for old, new in ((0, 1), (2, 3), (0, 1), (2, 4))
    ]


def test_the_config_can_choose_the_entry(siblings):
    games = siblings(GAME)
    built = games.port(f'id = 8\n{OPPONENTS}\ntypes."{games.donor_at["types"]:#x}:2" = 0')
    assert built.blockers == []
    assert built.run("r_act", 0)[6] == built.run("r_act", 8)[6] == 0x20
