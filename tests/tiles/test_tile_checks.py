import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.analysis.rom import Rom
from port.boards.cps2.sprites import Block
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.games.hints import Hints
from port.games.records import Field, Game, IdTable, RecordFormat, Sprite
from port.graphics.check import check_tiles
from port.rom.image import Image, Program
from port.space.run import capacity

END = (0x8000, 0x8000, 0, 0)
RECORDS = {
    "list": RecordFormat(2, (Field("n", 0, "u16"), Field("all", 2, "inline", "sprite", "n"))),
    "sprite": RecordFormat(
        4, (Field("tile", 0, "u16"), Field("size", 2, "u16")), sprite=Sprite("tile", "size")
    ),
}


def game(sprites=(), blank=(), *, bank=0, tiles=0x4000, banked=True, board="cps2", **hints):
    """One fighter with these sprites, and art in every tile but the blank ones."""
    words = [0, 6, bank << 13, len(sprites), *(word for sprite in sprites for word in sprite)]
    tables = (
        IdTable("sprites", 0, 4, "data_pointer", "data", 1, "list"),
        IdTable("banks", 4, 2, "value", "data", 1),
    )
    facts = Game("g", "G", {}, {0: "Ace"}, 1, None, tables, RECORDS, "banks" if banked else None)
    art = np.ones((tiles, 128), np.uint8)
    for start, end in blank:
        art[start:end] = 0xFF
    program = Program.plain(struct.pack(f">{len(words)}H", *words))
    return Rom(Image("g.zip", board, program, "0" * 64, (), art.tobytes), facts, Hints(**hints))


def dump(*entries):
    return b"".join(struct.pack(">4H", *entry) for entry in entries)


def swapped(data):
    return np.frombuffer(data, np.uint16).byteswap().tobytes()


def able(answer):
    return [verdict.board for verdict in answer.result.boards if verdict.can_draw == "yes"]


def codes(answer):
    return {finding.code for finding in answer.findings}


def classes(rom):
    regions = capacity(rom, tile_census=True).result.tile_regions
    return [(r.start, r.end, r.rule) for r in regions if r.class_ != "art"]


def test_ranges_need_no_rom():
    answer = check_tiles(ranges=[Range(0x3FFF0, 0x40010), Range(0x70000, 0x70001)])
    assert answer.status == "blocked"
    assert able(answer) == ["cps2-turbo", "cps2x"]
    assert [v.board for v in answer.result.boards if v.confirmed_in_mame] == ["cps2"]
    assert {(m.start, m.written_for, m.draws) for m in answer.result.misdraws} == {
        (0x40000, "cps2-turbo", 0),
        (0x70000, "cps2-turbo", 0x30000),
        (0x40000, "cps2-wide", 0),
        (0x40000, "cps2x", None),
        (0x70000, "cps2x", None),
    }
    assert check_tiles(ranges=[Range(0x40000, 0x40010)], board="cps2-wide").status == "pass"


def test_a_count_alone_says_nothing_of_where_it_goes():
    assert check_tiles(count=100).status == "not_checked"
    assert check_tiles(count=0x40001).status == "blocked"
    assert check_tiles(count=0x100, base=0x3FF00).status == "pass"
    assert check_tiles(count=0x101, base=0x3FF00).status == "blocked"


def test_a_small_region_repeats():
    answer = check_tiles(game(tiles=0x2800), ranges=[Range(0x27F0, 0x2810)])
    (wrong,) = answer.result.misdraws
    assert (wrong.start, wrong.end, wrong.draws) == (0x2800, 0x2810, 0)
    assert {"cannot_draw", "tiles_absent"} <= codes(answer)


def test_a_dump_stops_at_its_marker_and_skips_cleared_entries():
    data = dump((0, 0, 0, 0), (0xE040, 0x2010, 0x000F, 0x0100), END, (0xE040, 0x10, 9, 0))
    answer = check_tiles(object_ram=data)
    (sprite,) = answer.result.sprites
    assert (sprite.entry, sprite.tile) == (1, 0x1000F)
    assert sprite.flags == ("crosses_column", "scroll_bank")
    assert answer.result.count == 3


def test_joined_dumps_are_separate_lists():
    first, second = (dump((0xE040, 0x10, tile, 0), END).ljust(0x2000, b"\0") for tile in (1, 7))
    sprites = check_tiles(object_ram=first + second).result.sprites
    assert [(sprite.entry, sprite.tile) for sprite in sprites] == [(0, 1), (1024, 7)]


def test_stock_mame_stops_at_a_cps2x_sprite():
    data = dump((0xE040, 0x10, 1, 0), (0xE040, 0x8010, 2, 0), (0xE040, 0x10, 3, 0), END)
    answer = check_tiles(object_ram=data, encoding="cps2x")
    assert answer.result.stock_list_end == 1
    assert [sprite.stock_draws for sprite in answer.result.sprites] == [(1,), (), ()]


def test_a_dump_for_another_board_is_noticed():
    assert "sprite_ends_list" in codes(check_tiles(object_ram=dump((0xE040, 0x8010, 2, 0))))
    assert "ignored_tile_bit" in codes(check_tiles(object_ram=dump((0xE040, 0x1010, 2, 0))))


@given(st.integers(0, 2**32), st.integers(12, 60), st.sampled_from([END, (0, 0x8000, 0, 0)]))
def test_the_byte_order_of_a_dump_is_detected(seed, count, marker):
    pick = np.random.default_rng(seed).integers
    entries = [
        (pick(1, 8) << 13 | pick(64, 448), pick(4) << 13 | pick(16, 240), pick(65536), pick(0x400))
        for _ in range(count)
    ]
    data = dump(*entries, marker)
    straight, turned = check_tiles(object_ram=data), check_tiles(object_ram=swapped(data))
    assert turned.result.ranges == straight.result.ranges
    assert (straight.status, turned.status) == ("pass", "not_checked")
    assert check_tiles(object_ram=swapped(data), swapped=True).status == "pass"


def test_a_full_size_block_ends_the_list_on_every_board():
    answer = check_tiles(game([(0, 0xFF00)]), fighter=0)
    assert (answer.status, able(answer)) == ("blocked", [])
    assert "ends_list" in codes(answer)


def test_an_unknown_bank_or_no_sprites_is_no_pass():
    assert check_tiles(game([(1, 0)]), fighter=0).status == "pass"
    assert check_tiles(game([(1, 0)], banked=False), fighter=0).status == "not_checked"
    assert check_tiles(game(), fighter=0).status == "not_checked"
    assert check_tiles(game(), fighter=0, host=game()).status == "not_checked"


def test_a_giant_needs_bit_18():
    donor = game([(0x100 * n, 0xE700) for n in range(8)])  # 120 tiles each
    answer = check_tiles(donor, fighter=0, host=game(blank=[(0x1F0, 0x310)]))
    fit = answer.result.fit
    assert (fit.needed, fit.seatable, fit.shortfall, fit.fits) == (960, 256, 704, "no")
    assert able(answer) == ["cps2-turbo", "cps2-wide", "cps2x"]
    assert answer.result.span.start == 0x40000
    assert "from 0x40000" in answer.findings[0].message
    assert {"stock_wrong_tile", "stock_list_end"} <= codes(answer)


def test_enough_tiles_in_the_wrong_columns_do_not_fit():
    donor = game([(0x100 * n, 0xE000) for n in range(2)])  # 30 tiles, all in column 0
    fit = check_tiles(donor, fighter=0, host=game(blank=[(0x1F0, 0x310)])).result.fit
    assert (fit.fits, fit.shortfall) == ("no", 0)
    assert "column 0" in fit.why


def test_a_range_is_never_split_but_a_count_is():
    host = game(blank=[(0x1F0, 0x310), (0x7F0, 0x910)])
    assert check_tiles(ranges=[Range(0, 300)], host=host).result.fit.fits == "no"
    loose = check_tiles(count=512, host=host)
    assert (loose.status, codes(loose)) == ("pass", {"tiles_split"})
    assert check_tiles(count=513, host=host).result.fit.shortfall == 1


def test_a_fighter_stays_in_one_bank():
    host = game(blank=[(0x1F0, 0x310), (0x201F0, 0x20310)], tiles=0x20400)
    donor = game([(0, 0xEF00), (0x400, 0xEF00)])
    assert check_tiles(donor, fighter=0, host=host).result.fit.fits == "unknown"


@given(
    st.lists(st.tuples(st.integers(0, 0x3000), st.integers(0, 3), st.integers(0, 3)), min_size=1)
)
def test_seated_blocks_keep_their_shape_on_free_tiles(shapes):
    donor = game([(tile, height << 12 | width << 8) for tile, width, height in shapes[:20]])
    free = [(0x200, 0x400), (0x800, 0x1000)]
    host = game(blank=[(start - 16, end + 16) for start, end in free], tiles=0x1100)
    holder = {}
    for sprite in check_tiles(donor, fighter=0, host=host).result.sprites:
        shift = sprite.moved_to - sprite.tile
        assert shift % 16 == 0
        for tile in Block(sprite.tile, sprite.height - 1 << 12 | sprite.width - 1 << 8).tiles():
            assert any(start <= tile + shift < end for start, end in free)
            assert holder.setdefault(tile + shift, tile) == tile


def test_a_base_is_checked_against_the_host():
    donor, host = game([(0x123, 0x1100)]), game(blank=[(0x1F0, 0x310)])
    answer = check_tiles(donor, fighter=0, host=host, base=0x200)
    assert (answer.status, answer.result.sprites[0].moved_to) == ("pass", 0x203)
    assert check_tiles(donor, fighter=0, host=host, base=0x2F0).status == "blocked"
    assert "scroll_bank" in codes(check_tiles(donor, fighter=0, base=0x10000))


def test_blank_tiles_that_are_not_free():
    blank = [(0x105, 0x108), (0x1F8, 0x400), (0x10000, 0x10100)]
    rom = game([(0x300, 0x0100)], blank, tiles=0x10100, reserved_tiles=(Range(0x340, 0x350),))
    assert classes(rom) == [
        (0x105, 0x108, "isolated_blank"),
        (0x1F8, 0x210, "beside_art"),
        (0x210, 0x300, "blank_rows"),
        (0x300, 0x302, "sprite"),
        (0x302, 0x340, "blank_rows"),
        (0x340, 0x350, "hinted_reserved"),
        (0x350, 0x3F0, "blank_rows"),
        (0x3F0, 0x400, "beside_art"),
        (0x10000, 0x10100, "scroll_bank"),
    ]


def test_a_free_hint_settles_doubt_but_not_use():
    rom = game([(0x105, 0)], [(0x105, 0x108)], free_tiles=(Range(0x100, 0x110),))
    assert classes(rom) == [(0x105, 0x106, "sprite"), (0x106, 0x108, "hinted_free")]
    assert "free_tiles_refused" in codes(capacity(rom, tile_census=True))


def test_zero_filled_graphics_are_not_blank():
    image = Image("g.zip", "cps2", Program.plain(bytes(2)), "0" * 64, (), lambda: bytes(0x20000))
    space = capacity(Rom(image), tile_census=True).result.tiles
    assert (space.size, space.unknown, space.seatable) == (0x400, 0x400, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no tiles were given"),
        ({"count": 1, "ranges": [Range(0, 1)]}, "more than one way"),
        ({"count": 0}, "not a number of tiles"),
        ({"ranges": [Range(4, 4)]}, "holds no tiles"),
        ({"object_ram": bytes(7)}, "cannot have 7 bytes"),
        ({"fighter": 0}, "read from its ROM"),
        ({"ranges": [Range(0, 4)], "base": 3}, "change its column"),
        ({"count": 1, "board": "cps3"}, "not a board"),
    ],
)
def test_bad_questions(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        check_tiles(**arguments)


@pytest.mark.parametrize(("board", "seatable"), [(None, 0x100), ("cps2-turbo", 0x200), ("cps2", 0)])
def test_only_tiles_that_the_board_can_address_are_seatable(board, seatable):
    free = Range(0x5FF00, 0x60100)  # WIDE's last tile is 0x5ffff
    blank = [(free.start, free.end)]
    host = game(blank=blank, tiles=free.end, board="cps2-wide", free_tiles=(free,))
    space = capacity(host, tile_census=True, board=board).result.tiles
    assert (space.seatable, sum(space.seatable_by_bank)) == (seatable, seatable)
    assert space.reserved == free.size - seatable


def test_an_occupied_place_is_not_blamed_on_the_board():
    answer = check_tiles(ranges=[Range(0x100, 0x200)], host=game(), base=0x1000)
    assert (answer.status, codes(answer)) == ("blocked", {"tiles_in_use"})
    assert "cps2" in able(answer)
