"""A host that is itself a build keeps its tables, its roster and its newcomer."""

import re

import attrs
import pytest

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.games.inherit import inherit
from port.games.records import IdTable
from port.rom.image import Image, Program

pytestmark = pytest.mark.toolchain

GAME = """
r_indexed: move.w ID(a6),d0; move.w t_indexed(pc,d0.w),d1; neg.w d1; rts
t_indexed: .word 0x11, 0x12+HOST*0x40, 0x13, 0x14
r_summed: move.w ID(a6),d2; add.w t_summed(pc,d2.w),d1; swap d1; rts
t_summed: .word 0x21, 0x22+HOST*0x40, 0x23, 0x24
r_near: move.w ID(a6),d3; lea t_near(pc),a1; move.w (a1,d3.w),d1; rol.w #3,d1; st 0x21(a6)
        eori.w #5,d1; clr.b 0x22(a6); rts
t_near: .word 0x31, 0x32+HOST*0x40, 0x33, 0x34
r_far:  move.w ID(a6),d4; lea (t_far).l,a2; move.w (a2,d4.w),d1; not.w d1; rts
t_far:  .word 0x41, 0x42+HOST*0x40, 0x43, 0x44
r_added: lea (t_added).l,a0; move.w ID(a6),d0; adda.w (a0,d0.w),a0; move.w 2(a0),d1
        ext.l d1; move.l d1,0x30(a6); addq.l #2,d1; bset #1,0x34(a6); tst.w 0x36(a6); rts
t_added: .word data0-t_added, data1-t_added, data2-t_added, data3-t_added
r_act:  move.w ID(a6),d0; add.w d0,d0; movea.l t_act(pc,d0.w),a0; jsr (a0)
        moveq #0,d0; move.b 2(a6),d0; add.w d0,d0; move.w types(pc,d0.w),d0; jmp types(pc,d0.w)
types:  .word shot0-types, shot2-types
        .if !HOST; .word shot1-types; .endif
t_act:  .long act0, act1, act2, act0
r_list: lea roster(pc),a0; moveq #0,d1
1:      move.w (a0)+,d0; bmi.s 2f; lsl.l #4,d1; or.b d0,d1; bra.s 1b
2:      rts
roster: .word 2, 0, 4, 6, -1
act0:   move.b #0,2(a6); rts
act2:   move.b #1,2(a6); rts
shot0:  moveq #0x10,d1; rts
shot2:  moveq #0x30,d1; rts
data0:  .long 0x100, 0
data2:  .long 0x300, 0
data3:  .long 0x400, 0
own:
act1:   move.b #2-HOST,2(a6); rts
shot1:  moveq #0x20,d1; rts
own_data:
data1:  .long 0x200+HOST, 0
own_end:
"""
ROUTINES = [name for name in re.findall(r"\b(r_\w+):", GAME) if name != "r_list"]
TABLES = {"t_indexed": "opcode", "t_summed": "opcode", "t_near": "data", "t_far": "data"}
ROOM = Range(0x16000, 0x17000)  # the first build has used the fixture's


@pytest.fixture(scope="module")
def builds(siblings):
    """The untouched games, the first build, and the games with that build as their host."""
    games = siblings(GAME)
    declared = (IdTable(name, games.at[name], 2, "value", view, 4) for name, view in TABLES.items())
    games = games.with_host(tables=tuple(declared))
    first = games.port("id = 8")
    assert first.blockers == []
    data = bytearray(games.host.program.data)
    for edit in first.draft.edits:
        data[edit.address : edit.range.end] = edit.data
    image = Image("built", "raw", Program.plain(bytes(data), has_vectors=True), "built")
    game, findings = inherit(games.host.game, games.host.image, image)
    return games, first, attrs.evolve(games, host=Rom(image, game)), {f.code for f in findings}


def test_its_facts_lie_where_the_build_put_them(builds):
    games, first, rebased, codes = builds
    game = rebased.host.game
    found = {table.name: table.address for table in game.tables} | game.labels
    assert found == {name: first.draft.labels[name] for name in (*TABLES, "roster")}
    assert all(at != games.at[name] for name, at in found.items())
    assert (game.fighters[8], game.newcomers) == ("id_08", (8,))
    assert codes == {"facts_moved", "fighters_added", "facts_inherited"}


def build_again(builds, id):
    """The reader of `t_added` has gained an instruction, so its twin is given."""
    games, first, rebased, _ = builds
    moved = first.draft.labels[f"table_{games.at['t_added']:06x}"]
    row = f'rows.table_{moved:06x}.donor = "table_{games.donor_at["t_added"]:06x}"'
    return rebased.port(f"id = {id}\n{row}", earlier=lambda d: setattr(d, "seatable", (ROOM,)))


def test_a_second_newcomer_joins_the_first(builds):
    games, second = builds[0], build_again(builds, 10)
    assert second.blockers == []
    for routine in ROUTINES:
        wanted = [games.original("host", routine, id)[1] for id in (0, 2, 4, 6)]
        wanted += [games.original("donor", routine, 2)[1]] * 2
        assert [second.run(routine, id)[1] for id in range(0, 12, 2)] == wanted, routine
    assert second.run("r_list", 0)[1] == 0x20468A


def test_the_first_newcomers_id_is_not_free(builds):
    assert [finding.code for finding in build_again(builds, 8).blockers] == ["id_in_use"]
