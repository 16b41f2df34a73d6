"""Lines about rows, types and the roster that the ROMs speak against, and ids that are not free."""

import re

import pytest

from port.core.codec import structure
from port.core.ranges import Range
from port.plan.config.build import BuildConfig
from port.plan.config.fighter import FighterEntry, faults

pytestmark = pytest.mark.toolchain

# The host's tables have two rows more than it has fighters. Id 10 leads to code and data that no
# other does, and id 8 only to such data. The roster offers id 12.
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
        .if HOST; .long act0, hidden; .endif
r_dust: move.b #HOST,2(a6); rts
r_size: move.w ID(a6),d3; add.w d3,d3; lea (t_size).l,a1; movea.l (a1,d3.w),a1; move.w (a1),d1; rts
t_size: .long size0, size1, size2, size3
        .if HOST; .long size4, size5; .endif
r_speed: move.w ID(a6),d2; move.w t_speed(pc,d2.w),d1; neg.w d1; rts
t_speed: .word 0x11, 0x12, 0x13, 0x14
r_mass: move.w ID(a6),d4; lea t_mass(pc),a2; move.w (a2,d4.w),d1; swap d1; rts
t_mass: .word 0x21, 0x22, 0x23, 0x24
r_rival: move.w ID(a6),d5; lsr.w #1,d5; moveq #0,d1; move.b t_rival(pc,d5.w),d1
        lea 0x400(a6),a4; move.w d1,ID(a4); rts
t_rival: .byte 6, 4, 2, 0
r_mask: move.w ID(a6),d0
fold:   andi.w #0x9e,d0; move.w t_fold(pc,d0.w),d1; not.b d1; rts
t_fold: .word 1, 2, 3, 4
r_equal: moveq #0,d1
equal:  cmpi.w #4,ID(a6); bne.s 1f; moveq #1,d1
1:      rts
r_list: lea roster(pc),a0; moveq #0,d1
1:      move.b (a0)+,d0; bmi.s 2f; lsl.l #4,d1; or.b d0,d1; bra.s 1b
2:      rts
roster: .byte 2, 0, 4, 6, 12, -1
act0:   move.b #1-HOST,2(a6); rts
shot0:  moveq #0x10,d6; rts
size0:  .word 0x100
        .if HOST
act1:   rts
hidden: moveq #7,d7; rts
size1:  .word 0x101
size4:  .word 0x104
size5:  .word 0x105
        .else
own:
act1:   move.b #2,2(a6); tst.w d1; bpl.s 1f; move.b #0,2(a6)
1:      rts
shot1:  moveq #0x20,d6; rts
own_data:
size1:  .word 0x201
own_end:
        .endif
act2:   move.b #3-HOST,2(a6); rts
shot2:  moveq #0x30,d6; rts
act3:   rts
size2:  .word 0x102
size3:  .word 0x103
stale:  .byte 2, 0, 4, 6, -1
end:
"""


@pytest.fixture
def port(siblings):
    """In `lines`, <x> is the host's address of x, and [x] the donor's."""
    games = siblings(GAME)
    spare = Range(games.at["end"], games.at["end"] + 2)  # so that `stale` can grow

    def planned(lines="", id=8, **more):
        lines = re.sub(r"\[(\w+)]", lambda m: f"{games.donor_at[m[1]]:06x}", lines)
        text = f'id = {id}\nlike = "Ada"\nmap.dust = "dust"\n{lines}'
        built = games.port(text, free=[spare], **more)
        built.said = [f for f in built.draft.findings if f.severity != "note"]
        built.codes = [(f.code, f.severity) for f in built.said]
        return built

    return planned


def test_right_lines_raise_no_doubt(port):
    built = port(
        'rows.table_<t_act> = { value = "0x<act2>" }\n'
        'rows.table_<t_size> = { value = "0x<size3>" }\n'
        'rows.table_<t_speed> = { donor = "table_[t_speed]" }\n'
        "rows.table_<t_rival> = { value = 8 }\n"
        'accept = ["row_alias@0x<t_act>", "row_alias@0x<t_size>"]\n'
        'types = { "0x[types]:0" = 1, "0x[types]:2" = 3 }\nroster = "0x<roster>"'
    )
    assert built.said == []
    found = [built.run(routine, 8)[1] & 0xFFFF for routine in ("r_size", "r_rival", "r_list")]
    assert found == [0x103, 8, 0x46C8]
    assert built.run("r_act", 8)[6] == 0x30


@pytest.mark.parametrize(
    ("line", "code", "severity", "why"),
    [
        ('rows.table_<t_act> = { value = "0x<act2>+1" }', "row_unfit", "blocker", "odd"),
        ('rows.table_<t_act> = { value = "0xff8000" }', "row_unfit", "blocker", "program"),
        ('rows.table_<t_act> = { value = "0x<act2>+2" }', "row_suspect", "blocker", "instruction"),
        ('rows.table_<t_act> = { value = "0x<dust>+2" }', "row_suspect", "review", "routine"),
        ('rows.table_<t_size> = { value = "0x<dust>" }', "row_suspect", "blocker", "is code"),
        ('rows.table_<t_size> = { value = "0x<size2>+1" }', "row_suspect", "blocker", "odd"),
        ('rows.table_<t_size> = { value = "0x500000" }', "row_suspect", "blocker", "neither"),
        ('rows.table_<t_speed> = { donor = "table_[t_mass]" }', "row_suspect", "blocker", "twin"),
        ("rows.table_<t_rival> = { value = 0x20 }", "row_suspect", "review", "holds ids"),
        ("rows.table_<t_speed> = { skip = true }", "row_skipped", "review", "No patch"),
        ('types."0x[types]:0" = 2', "type_suspect", "review", "not to its twin"),
        ('types."0x[types]:2" = 0', "type_suspect", "review", "the host then loses"),
        ('roster = "0x<stale>"', "roster_unread", "blocker", "Nothing is known to read"),
    ],
)
def test_a_wrong_line_is_doubted_until_its_own_remedy_accepts_it(port, line, code, severity, why):
    built = port(line)
    assert built.codes == [(code, severity)]
    assert why in built.said[0].message
    offered = re.findall(r'("\S+") to accept', built.said[0].next)
    assert len(offered) == (code != "row_unfit")
    for item in offered:
        assert port(f"{line}\naccept = [{item}]").said == []


@pytest.mark.parametrize("patch", [{"table": "{}", "id": 8}, {"at": "{}+8"}])
def test_a_patch_that_names_a_skipped_table_is_taken_to_fill_it(siblings, port, patch):
    name = f"table_{siblings(GAME).at['t_speed']:06x}"
    row = {key: str(value).format(name) for key, value in patch.items()} | {"value": 1}
    config = structure({"format": 1, "host": "host", "patches": {"row": row}}, BuildConfig, "")
    lines = f"rows.{name} = {{ skip = true }}"
    assert port(lines, earlier=lambda draft: setattr(draft, "config", config)).said == []


@pytest.mark.parametrize(("id", "why"), [(10, "a row of its own"), (12, "is in the roster")])
def test_an_id_that_someone_undeclared_has_is_not_free(port, id, why):
    built = port(id=id)
    assert built.codes == [("id_in_use", "blocker")]
    assert why in built.said[0].message
    assert port(f'accept = ["id_in_use@{id:#x}"]', id).said == []


def test_an_id_that_is_listed_already_is_not_listed_twice(port):
    assert port('accept = ["id_in_use@0xc"]', 12).run("r_list", 0)[1] == 0x2046C


def test_a_roster_of_bytes_ends_at_a_high_id(port):
    assert port(id=0x80).codes == [("roster_id_too_high", "blocker")]
    assert port("roster = false", 0x80).said == []


def test_a_line_for_a_check_that_the_id_passes_is_unused(port):
    built = port('masks."0x<fold>" = "widen"\ntests."0x<equal>" = "leave"')
    assert built.codes == [("setting_unused", "warning")] * 2
    assert sorted(f.message[:8] for f in built.said) == ["In masks", "In tests"]


def test_every_key_that_names_nothing_is_reported_at_once(port):
    built = port(
        'rows.nothing = { skip = true }\nmasks."0x<equal>" = "leave"\n'
        'tests."donor:0x[dust]" = "leave"\ntypes."0x[types]:3" = 2'
    )
    assert built.codes == [("key_names_nothing", "blocker")] * 4


def test_a_test_of_the_donors_can_only_be_left():
    def said(answer):
        return list(faults(FighterEntry(id=8, like=0, tests={"donor:0x10": answer}), "", {}))

    assert said("leave") == []
    assert [fault.partition(": ")[0] for fault in said("Ada")] == ['tests."donor:0x10"']
