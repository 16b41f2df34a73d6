"""Where a block may land, and whether its view is known."""

import attrs
import pytest

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.games.hints import Hints
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port.rom.image import Image, Program

# rts; then bytes that nothing reads at 0x100 and 0x200, in blank space.
DATA = (b"Nu".ljust(0x100, b"\xff") + b"unread bytes".ljust(0x100, b"\xff") * 2).ljust(0x800, b"\0")


def told(to, board="raw", limit=None, block=(0x100, 0x110), **hints):
    program = attrs.evolve(Program.plain(DATA), limit=limit)
    rom = Rom(Image("a.bin", board, program, ""), hints=Hints(entries=(0,), **hints))
    answer = plan_rebase(rom, [Move(Range(*block), to)])
    return answer.status, [finding.code for finding in answer.findings]


@pytest.mark.parametrize(
    ("board", "to"),
    [
        ("cps2", 0xFF0000),
        ("cps2", 0x804000),
        ("cps2", 0x500000),
        ("cps2", 0x3FFFF8),
        ("cps2-wide", 0x400000),
        ("cps2x", 0x804000),
        ("cps1", 0x900000),
        ("neogeo", 0x100000),
        ("megadrive", 0xC00000),
    ],
)
def test_a_board_has_rom_only_in_its_rom_space(board, to):
    assert told(to, board) == ("blocked", ["not_rom"])
    assert told(to) == ("pass", [])


def test_an_enlarged_board_has_more():
    assert told(0x500000, "cps2-wide") == ("pass", ["beyond_files"])


def test_only_blank_or_vacated_bytes_are_overwritten_without_a_word():
    assert told(0x1F8) == ("not_checked", ["place_not_blank"])
    assert told(0x104) == told(0x180) == told(0x2F8) == ("pass", [])
    assert told(0x180, reserved=(Range(0x188, 0x190),)) == ("blocked", ["place_in_use"])


def test_a_guessed_view_is_for_review_where_it_matters():
    assert told(0x400, limit=0x180) == ("not_checked", ["view_guessed"])
    assert told(0x40, limit=0x80) == ("not_checked", ["view_guessed"])
    assert told(0x400, limit=0x80) == ("pass", [])
    assert told(0x400, limit=0x180, block=(0x120, 0x130)) == ("pass", [])
