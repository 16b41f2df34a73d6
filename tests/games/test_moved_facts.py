"""A hack inherits a table or label where the code that named it now leads."""

import functools

import attrs
import pytest

from port.analysis.rom import Rom
from port.fighters.discovery.shapes import likeness, paths_of
from port.games.inherit import inherit
from port.games.records import Game, IdTable
from port.rom.image import Image, Program
from port_controls.inputs.snippets import link_snippet

pytestmark = pytest.mark.toolchain

SOURCE = """
        .long   0xff1000, main
        .org    0x100
main:   bsr.w   first; bsr.w second; bsr.w pick; bra.s main
first:  moveq   #0, d1; move.w 0x52(a6), d0
reader: {reader}
back:   move.w  (a0,d0.w), d1; neg.w d1; rts
second: {second}; move.l 4(a1), d2; swap d2; rts
pick:   lea     ({roster}).l, a2; tst.b (a2); rts
        .org    0x180
speeds: .word   1, 2, 3, {padding}
roster: .byte   0, 2, 4, -1
        .org    0x200
copy:   .word   1, 2, 3, 4
longer: .byte   {longer}, -1
        .org    0x240
away:   {away}
        .org    0x300
"""
BASE = {
    "reader": "lea speeds(pc), a0; add.w d0, d0",
    "second": "lea (speeds).l, a1",
    "roster": "roster",
    "padding": "-1",
    "longer": "0, 2, 4",
    "away": "",
}
MOVED = {"second": "lea (copy).l, a1"}
OUT_AND_BACK = {"reader": "jmp (away).l", "away": "lea (copy).l, a0; add.w d0, d0; jmp (back).l"}


@functools.cache
def assembled(**parts):
    data, at = link_snippet(SOURCE.format_map(BASE | parts))
    program = Program.plain(data, has_vectors=True)
    return Image("game", "raw", program, repr(parts)), at


def inherited(**parts):
    """The hack's game, its findings by code, and its symbols."""
    (base, old), (hack, at) = assembled(), assembled(**parts)
    table = IdTable("speeds", old["speeds"], 2, "value", "data", 3, reader=old["reader"])
    game = Game("game", "", fighters={0: "Ann", 2: "Bob", 4: "Cy"}, id_step=2, tables=(table,))
    heir, findings = inherit(attrs.evolve(game, labels={"roster": old["roster"]}), base, hack)
    return heir, {f.code: f.message for f in findings if f.code != "facts_inherited"}, at


def test_a_copy_that_nothing_names_moves_nothing():
    game, said, at = inherited(longer="0, 2, 4, 6")
    assert (game.tables[0].address, game.tables[0].count) == (at["speeds"], 3)
    assert (game.labels, game.newcomers, said) == ({"roster": at["roster"]}, (), {})


@pytest.mark.parametrize(
    ("parts", "reader"),
    [
        ({"reader": "lea copy(pc), a0; add.w d0, d0"}, "reader"),
        (OUT_AND_BACK, "away"),
        ({"reader": "jsr (away).l", "away": "lea (copy).l, a0; add.w d0, d0; rts"}, "away"),
    ],
    ids=["in_place", "jump", "call"],
)
def test_a_table_goes_where_all_its_readers_lead(parts, reader):
    game, said, at = inherited(**parts, **MOVED)
    (table,) = game.tables
    assert (table.address, table.reader, table.count) == (at["copy"], at[reader], None)
    assert list(said) == ["facts_moved"] and f"speeds at {at['copy']:#08x}" in said["facts_moved"]


@pytest.mark.parametrize(
    "parts",
    [OUT_AND_BACK, MOVED | {"reader": "jmp (away).l", "away": "lea (copy).l, a3; jmp (back).l"}],
    ids=["readers_disagree", "another_register"],
)
def test_a_table_that_cannot_be_followed_is_left_out(parts):
    game, said, _ = inherited(**parts)
    assert (game.tables, list(said)) == ((), ["table_not_inherited"])


def test_a_table_that_grows_into_its_padding_loses_its_count():
    game, said, at = inherited(padding="4")
    assert (game.tables[0].address, game.tables[0].count, said) == (at["speeds"], None, {})


def test_a_longer_roster_adds_fighters():
    game, said, at = inherited(roster="longer", longer="0, 2, 10, 4, 7")  # 7 is between two ids
    assert game.labels == {"roster": at["longer"]}
    assert (game.fighters, game.newcomers) == ({0: "Ann", 2: "Bob", 4: "Cy", 10: "id_0a"}, (10,))
    assert list(said) == ["facts_moved", "fighters_added"]


def test_code_keeps_its_shape_when_a_hack_jumps_out_and_back():
    (base, old), (hack, at) = assembled(), assembled(**OUT_AND_BACK)
    before, after = paths_of(Rom(base)), paths_of(Rom(hack))
    names = [each.name for each in after.ahead(at["first"])]
    assert names == ["moveq", "move", "lea", "add", "move", "neg", "rts"]
    own, displaced = before.shapes(old["back"]), after.shapes(at["back"])
    direct = likeness(own, [after.shape(at["back"], through=False)])
    assert likeness(own, displaced) > direct > likeness(own, after.shapes(at["second"]))
