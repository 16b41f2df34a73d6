"""The last check reads the planned bytes, whichever step wrote them."""

import re

import attrs
import pytest

from port.analysis.rom import Rom
from port.games.records import IdTable

pytestmark = pytest.mark.toolchain

GAME = """
r_size: move.w ID(a6),d3; add.w d3,d3; lea (t_size).l,a1; movea.l (a1,d3.w),a1; move.w (a1),d1
        add.w (gravity).l,d1; rts
t_size: .long size0, size1, size2, size3
r_speed: move.w ID(a6),d2; move.w t_speed(pc,d2.w),d1; rts
t_speed: .word 0x11, 0x12+HOST, 0x13, 0x14
r_mass: move.w ID(a6),d4; lea (t_mass).l,a2; move.w (a2,d4.w),d1; swap d1; rts
t_mass: .word 0x21, 0x22, 0x23, 0x24
t_next: .word 0x31, 0x32, 0x33, 0x34
r_next: move.w ID(a6),d5; lea (t_next).l,a3; sub.w (a3,d5.w),d1; rts
r_fold: move.w ID(a6),d0
fold:   andi.w #6,d0; add.w d0,d0; lea (t_fold).l,a0; movea.l (a0,d0.w),a0; move.w (a0),d1; rts
t_fold: .long size0, size1, size2, size3
r_order: move.w ID(a6),d6; add.w d6,d6; add.w 0x70(a6),d6; lea (t_order).l,a0
        move.w (a0,d6.w),ID(a4); rts
t_order: .word 2,4, 6,0, 0,2, 4,6
r_end:  rts
gravity: .word 0
size0:  .word 0x100
size2:  .word 0x102
size3:  .word 0x103
own:
own_data:
size1:  .word 0x101+0x100*(1-HOST)
own_end:
"""
CONFIG = 'id = 8\nroster = false\nmasks."0x<fold>" = "widen"\nrows.table_<t_order>.like = "Ada"\n'


def open_findings(built):
    return [f for f in built.draft.findings if f.severity in ("blocker", "review")]


def moved(draft, games, name):
    return draft.labels[f"table_{games.at[name]:06x}"]


@pytest.mark.parametrize(
    ("place", "data"),
    [
        (lambda draft, games: moved(draft, games, "t_speed") + 2, b"\0\7"),
        (lambda draft, games: moved(draft, games, "t_size") + 2, b"\0\0"),
        (lambda draft, games: games.at["size2"], b"\7"),
        (lambda draft, games: games.at["gravity"], b"\0\7"),
        (lambda draft, games: games.at["r_end"], b"\x4e\x71"),
    ],
    ids=["value", "pointer", "data", "constant", "code"],
)
def test_only_the_config_may_change_what_the_cast_reads(siblings, place, data):
    games = siblings(GAME)

    def edit(purpose):
        later = lambda draft: draft.revise(purpose, place(draft, games), data, "data")  # noqa: E731
        return {f.code for f in open_findings(games.port(CONFIG, later=later))}

    assert edit("tables.faulty") == {"cast_changed"}
    assert edit("patches.meant") == set()


def test_a_count_that_is_declared_too_high_overwrites_nothing(siblings):
    games = siblings(GAME)
    declared = IdTable("mass", games.at["t_mass"], 2, "value", "data", count=8)
    built = games.with_host(tables=(declared,)).port(CONFIG)
    assert open_findings(built) == []
    assert built.run("r_next", 0)[1] == games.original("host", "r_next", 0)[1]
    assert built.run("r_mass", 8)[1] >> 16 == 0x22


@pytest.mark.parametrize(
    "config",
    [
        CONFIG + 'rows.table_<t_size> = { like = "Cy" }',
        CONFIG + 'rows.table_<t_size> = { value = "0x<size2>" }',
        CONFIG.replace('"widen"', '"leave"'),
        'replace = 4\nrows.table_<t_order>.like = "Ada"\nrows.table_<t_size> = { like = "Cy" }',
    ],
    ids=["like", "value", "mask", "replaced"],
)
def test_a_row_left_on_another_fighter_blocks_until_it_is_accepted(siblings, config):
    games = siblings(GAME)
    (finding,) = open_findings(games.port(config))
    assert (finding.code, finding.severity) == ("row_alias", "blocker")
    item = re.search(r'"row_alias@\w+"', finding.next)[0]
    assert open_findings(games.port(f"{config}\naccept = [{item}]")) == []


def test_a_later_edit_of_the_row_is_seen(siblings):
    games = siblings(GAME)

    def later(draft):
        row = moved(draft, games, "t_size") + 16
        draft.revise("patches.slip", row, games.at["size0"].to_bytes(4), "data")

    (finding,) = open_findings(games.port(CONFIG, later=later))
    assert (finding.code, "Ada" in finding.message) == ("row_alias", True)


def test_a_declaration_that_the_program_speaks_against(siblings):
    games = siblings(GAME)
    wide = IdTable("mass", games.at["t_mass"], 4, "value", "data", count=4, size=2)
    built = games.with_host(tables=(wide,)).port(CONFIG)
    assert "declaration_differs" in {f.code for f in open_findings(built)}

    stray = IdTable("stray", games.at["gravity"], 2, "value", "data", count=8)
    game = attrs.evolve(games.host.game, tables=(stray,))
    host = Rom(games.host.image, game, hinted_tables=frozenset({"stray"}))
    built = attrs.evolve(games, host=host).port(CONFIG + 'like = "Ada"')
    assert "table_unread" in {f.code for f in open_findings(built)}


def test_ids_in_a_record_follow_their_fighters(siblings):
    games = siblings(GAME).with_host(fighters={0: "Ada", 2: "Zed", 4: "Wu", 6: "Di"})
    built = games.port(CONFIG.replace('rows.table_<t_order>.like = "Ada"', ""))
    assert open_findings(built) == []
    row = moved(built.draft, games, "t_order") + 16
    assert built.draft.read(row, 4).hex() == "00020004"  # the donor's 6 and 0 are Zed and Wu


CLASSES = """
r_class: move.w ID(a6),d0; lea (t_class).l,a0; move.w (a0,d0.w),d0; lsl.w #2,d0
        lea (reach).l,a0; move.l (a0,d0.w),d1; rts
t_class: .word 0, 2-HOST, 1, 0
reach:  .long 0x70000001, 0x70000002
        .if 1-HOST+BOTH; .long 0x70000003; .endif
r_secret: move.w #12,ID(a4); rts
"""


@pytest.mark.parametrize("both", [0, 1])
def test_a_class_that_only_the_donor_has_is_asked_about(siblings, both):
    built = siblings(f"BOTH = {both}{CLASSES}").port("id = 8\nroster = false")
    assert [f.code for f in open_findings(built)] == ["row_needed"] * (not both)


def test_an_unnamed_fighter_reads_what_it_read_past_the_end(siblings):
    games = siblings(f"BOTH = 1{CLASSES}")
    built = games.port("id = 8\nroster = false")
    old, new = games.at["t_class"], moved(built.draft, games, "t_class")
    assert built.draft.read(new + 12, 2) == games.host.program.read(old + 12, 2, "data")
