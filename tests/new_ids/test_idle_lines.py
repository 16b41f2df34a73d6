"""The whole fighter step reports lines that no part of it has used, and accepts its reviews."""

import re
import tomllib

import attrs
import pytest

from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.core.codec import structure
from port.core.ranges import Range
from port.plan.config.build import BuildConfig
from port.plan.draft import Draft
from port.plan.fighter.run import port_fighters
from port.plan.inputs import Inputs

pytestmark = pytest.mark.toolchain

# Only Xan asks who the opponent is. Each game has a table that the other lacks.
GAME = """
r_act:  move.w ID(a6),d0; add.w d0,d0; movea.l t_act(pc,d0.w),a0; jmp (a0)
t_act:  .long act0, act1, act2, act3
r_alone:
        .if HOST
        move.w ID(a6),d7; add.w d7,d7; swap d3; lea (t_alone).l,a3; move.l (a3,d7.w),d1; rts
t_alone: .long 0xa1, 0xa2, 0xa3, 0xa4
        .else
        move.w ID(a6),d5; lsr.w #1,d5; move.b t_alone(pc,d5.w),0x31(a6); st 0x32(a6); rts
t_alone: .byte 0x71, 0x72, 0x73, 0x74
        .endif
act0:   moveq #1,d1; rts
act1:   .if HOST
        rts
        .else
        move.w ID(a4),d2; move.w grips(pc,d2.w),d1; rts
grips:  .word 0x51, 0x52, 0x53, 0x54
        .endif
act2:   moveq #3,d1; rts
act3:   moveq #4,d1; rts
"""
PORTED = 'donor = "donor"\ntiles = []\nfighter = '
YO = 'donor = "donor"\nfighter = "Yo"\nid = 8\nlike = "Ada"\n'


@pytest.fixture(scope="module")
def plan(siblings):
    games = siblings(GAME)
    tiles = bytes(0x10 * TILE_SIZE) + b"\xff" * 0x10 * TILE_SIZE  # a drawn row and a blank one
    donor = Rom(attrs.evolve(games.donor.image, graphics=lambda: tiles), games.donor.game)

    def planned(lines):
        lines = lines.replace("<t_alone>", f"{games.at['t_alone']:06x}")
        text = f'format = 1\nhost = "host"\n[fighters.new]\n{lines}'
        roms = {"host": games.host, "donor": donor}
        config = structure(tomllib.loads(text), BuildConfig, "test")
        draft = Draft(Inputs("test", config, roms.__getitem__, None))
        draft.seatable = (Range(0x14000, 0x15000),)
        port_fighters(draft)
        return draft.accepts.settle(draft.findings)

    return planned


def idle(findings):
    """The keys that are said to be unused."""
    return sorted(f.message[3:].partition(",")[0] for f in findings if f.code == "setting_unused")


@pytest.mark.parametrize(
    ("lines", "keys"),
    [
        (f'{PORTED}"Xan"\nid = 8\nlike = "Ada"\nopponents.others = "Wu"\nroster = false', []),
        (f'{PORTED}"Yo"\nid = 8\nlike = "Ada"\nopponents.others = "Wu"', ["opponents"]),
        (f'{PORTED}"Yo"\nid = 8\nlike = "Ada"\nrows.table_<t_alone>.value = 1', ["like"]),
        (f'{PORTED}"Yo"\nreplace = "Di"\nlike = "Ada"\nroster = false', ["roster"]),
        (f'{PORTED}"Yo"\nid = 8\nlike = "Aad"\nrows.table_<t_alone>.value = 1', []),
        (
            f'{YO}tiles = []\naccept_formats = ["x"]\ndonor_bank = 1',
            ["accept_formats", "donor_bank"],
        ),
        (f'{YO}tiles = ["0x00:0x10"]\ndonor_bank = 0', []),
        (f'{YO}tiles = ["0x10:0x20"]', ["tiles"]),
        ('id = 8\nlike = "Ada"', []),
        ('id = 8\nlike = "Ada"\nwatchdog = "host"\nfields.0x10 = 0x20', ["fields", "watchdog"]),
    ],
)
def test_a_line_is_unused_only_if_no_step_needs_it(plan, lines, keys):
    assert idle(plan(lines)) == keys


def test_accept_reaches_the_reviews_of_the_table_step(plan):
    lines = f"{YO}tiles = []\n"
    [review] = (f for f in plan(lines) if f.code == "donor_table")
    place = re.search(r"0x\w{6}", review.place)[0]
    for item, severity, unused in ((f"@{place}", "note", []), ("", "review", ["accept"])):
        findings = plan(f'{lines}accept = ["donor_table{item}"]')
        assert [f.severity for f in findings if f.code == "donor_table"] == [severity]
        assert idle(findings) == unused
