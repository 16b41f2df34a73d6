import random
from pathlib import Path

import pytest

from port.analysis.record_walk import Root, rows, walk, walk_fighter, walk_game, walker
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged
from port.games.declare import overlay
from port.games.read import read_game
from port.rom.image import Program

GAME = read_game(Path(__file__).with_name("published.toml"))
PIECES = {
    0x010: "00000100 00000100",
    0x100: "0002 0004 0024",  # one group of two animations
    0x106: "0000 0005 00000200 00000000 00000000",  # runs on into the next frame
    0x116: "0000 0005 ff000220 00000000 00000000",  # a flag byte rides on the pointer
    0x126: "0000 8005 00000240 00000000 00000000 00000106",  # loops
    0x200: "0000 0002 1105 00000300 0010 0012",
    0x220: "0002 0009 0001 00000310 0020 0001 0021 0002",
    0x240: "000c 0001 0000 0000 00000200 0000 0000 00000260",
    0x260: "0004 0001 0000 0ca0 0f03 00000000",
}


def program(changes=None):
    data = bytearray(0x400)
    for at, text in (PIECES | (changes or {})).items():
        data[at : at + len(bytes.fromhex(text))] = bytes.fromhex(text)
    opcodes = bytearray(b"\x55" * 0x400)
    opcodes[0x18:0x1C] = bytes.fromhex("6000 1000")
    return Program(bytes(data), bytes(opcodes))


def formats(**records):
    return overlay(None, {"records": records}, "test")


def reasons(found):
    return [(stop.at, stop.reason) for stop in found.stops]


def test_published_formats_give_every_byte_link_and_sprite():
    found = walk_fighter(program(), GAME, 0)
    spans = [(0x10, 0x14), (0x18, 0x1A), (0x100, 0x13A), (0x200, 0x20E), (0x220, 0x232)]
    spans += [(0x240, 0x254), (0x260, 0x26E), (0x300, 0x308), (0x310, 0x318)]
    assert merged(r.range for r in found.records) == tuple(Range(*span) for span in spans)
    assert {(link.operand, link.target, link.origin) for link in found.links} == {
        (0x10, 0x100, None),
        (0x100, 0x102, 0x100),
        (0x102, 0x106, 0x102),
        (0x104, 0x126, 0x102),
        (0x10A, 0x200, None),
        (0x11A, 0x220, None),
        (0x12A, 0x240, None),
        (0x136, 0x106, None),
        (0x206, 0x300, None),
        (0x226, 0x310, None),
        (0x248, 0x200, None),
        (0x250, 0x260, None),
    }
    assert sorted((s.address, s.tile, s.attributes, s.bank) for s in found.sprites) == [
        (0x20A, 0x10, 0x1105, 3),
        (0x20C, 0x12, 0x1105, 3),
        (0x22A, 0x20, 1, 3),
        (0x22E, 0x21, 2, 3),
        (0x266, 0x44A0, 0xF03, 1),
    ]
    assert not found.stops


def test_shared_records_are_listed_once_and_their_sprites_once_for_each_bank():
    one, both = walk_fighter(program(), GAME, 0), walk_game(program(), GAME)
    assert len(both.records) == len(one.records) + 2  # Bob's rows
    assert {s.bank for s in both.sprites if s.address == 0x20A} == {3, 4}


def test_rows_are_read_in_their_view():
    assert [row.value for row in rows(program(), GAME, GAME.tables[1])] == [0x6000, 0x1000]


def test_an_unknown_count_ends_at_the_next_table():
    game = overlay(GAME, {"fighters": {"0x20": "Far"}, "newcomers": []}, "test")
    assert [row.id for row in rows(program(), game, game.tables[0])] == [0, 2]


@pytest.mark.parametrize(
    ("changes", "stop"),
    [
        ({0x200: "0006"}, (0x200, "no_case")),
        ({0x200: "0000 ffff"}, (0x202, "count")),
        ({0x200: "0000 0400"}, (0x202, "outside")),
        ({0x106: "0000 0005 00000201"}, (0x201, "odd")),
        ({0x106: "0000 0005 00ff8000"}, (0xFF8000, "outside")),
    ],
)
def test_bad_data_is_a_stop_and_the_rest_is_still_walked(changes, stop):
    found = walk_fighter(program(changes), GAME, 0)
    assert reasons(found) == [stop]
    assert 0x22A in {sprite.address for sprite in found.sprites}


def test_null_code_and_backward_links():
    game = formats(
        node={
            "size": 12,
            "fields": [
                {"name": "none", "at": 0, "type": "pointer", "to": "node"},
                {"name": "run", "at": 4, "type": "pointer", "to": "code"},
                {"name": "back", "at": 8, "type": "offset", "signed": True},
            ],
        }
    )
    found = walk(program({0x380: "00000000 00000040 fff0"}), game, [Root(0x380, "node")])
    assert [(link.target, link.to, link.target_view) for link in found.links] == [
        (0x40, "code", "opcode"),
        (0x370, None, "data"),
    ]
    assert not found.stops


def test_a_long_terminated_list_needs_no_recursion():
    end = {"field": "value", "equals": 0xFFFF}
    fields = [
        {"name": "value", "at": 0, "type": "s16"},
        {"name": "rest", "at": 2, "type": "inline", "to": "item", "unless": end},
    ]
    data = Program.plain(bytes(10_000) + b"\xff\xff" + bytes(8))
    found = walk(data, formats(item={"size": 2, "fields": fields}), [Root(0, "item")])
    assert merged(r.range for r in found.records) == (Range(0, 10_002),)


def test_work_is_bounded(monkeypatch):
    monkeypatch.setattr(walker, "ROOT_BUDGET", 100)
    found = walk(Program.plain(bytes(0x10000)), GAME, [Root(0, "frame")])
    assert reasons(found) == [(0, "budget")]
    assert len(found.records) <= 100


@pytest.mark.parametrize("seed", range(20))
def test_noise_never_leads_outside(seed):
    rng = random.Random(seed)
    words = (rng.choice([0, 0, 2, 12, rng.randrange(0x400), 0x8000]) for _ in range(0x200))
    noise = Program.plain(b"".join(word.to_bytes(2) for word in words))
    roots = [Root(at, name) for at in range(0, 0x400, 37) for name in GAME.records]
    found = walk(noise, GAME, roots)
    assert found.stops
    assert all(noise.range.covers(record.range) for record in found.records)


def test_bad_arguments():
    with pytest.raises(ArgumentError, match="multiples of 2"):
        walk_fighter(program(), GAME, 1)
    with pytest.raises(ArgumentError, match="no record format"):
        walk(program(), GAME, [Root(0, "nothing")])
