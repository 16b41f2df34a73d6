"""Each rule of the census on a small program, whose live bytes are known from its source."""

import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt, store
from port.boards.cps2.key import Key
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, total, without
from port.games.hints import Hints
from port.games.records import Game, IdTable
from port.graphics.census import Rule as TileRule
from port.rig.toolchain import assemble
from port.rom.image import Image, Program
from port.space.model import Block
from port.space.rules import Rule
from port.space.run import capacity
from port_controls.checks.support.loaded import sample_rom
from port_controls.samples import HOST

RTS = bytes.fromhex("4e75")
FILLS = pytest.mark.parametrize("fill", [0xFF, 0x00])
toolchain = pytest.mark.toolchain


def raw(program, base=0, game=None, **hints):
    image = Image("x.bin", "raw", Program.plain(program, base), "0" * 64)
    return Rom(image, game, Hints(entries=(base,), **hints))


def noise(size):
    """Neither blank nor anything like a pointer."""
    return np.random.default_rng(size).integers(0x20, 0x40, size, np.uint8).tobytes()


def padded(source, fill=0xFF, size=0x40000, **hints):
    """`source` starts at 0x1000, and the image is filled up to `size`."""
    return raw(assemble(source, 0x1000).ljust(size - 0x1000, bytes([fill])), 0x1000, **hints)


def seatable(rom):
    regions = capacity(rom).result.regions
    return merged(Range(r.start, r.end) for r in regions if r.class_ == "seatable")


def spared(rom, start, end):
    return not any(run.overlaps(Range(start, end)) for run in seatable(rom))


def region_at(rom, address):
    return next(r for r in capacity(rom).result.regions if r.start <= address < r.end)


def test_regions_add_up_and_name_their_rules():
    result = capacity(raw(RTS + noise(0xFE) + b"\xff" * 0x100, 0x1000)).result
    assert [(r.start, r.end, r.class_, r.rule) for r in result.regions] == [
        (0x1000, 0x1002, "code", "reached_code"),
        (0x1002, 0x1100, "unknown", "unreached"),
        (0x1100, 0x1120, "doubtful", "guard"),
        (0x1120, 0x1200, "seatable", "end_of_image"),
    ]
    space = result.program
    assert (space.code, space.unknown, space.doubtful, space.seatable) == (2, 0xFE, 0x20, 0xE0)
    assert space.largest_run_at == Range(0x1120, 0x1200)


BLANKS = st.builds(bytes.__mul__, st.sampled_from([b"\xff", b"\0"]), st.integers(1, 0x3000))


@given(st.lists(st.binary(max_size=40) | BLANKS, max_size=8), st.sampled_from([0, 0x1234]))
def test_any_image_is_covered_once_and_only_blanks_are_seatable(parts, base):
    data = RTS + b"".join(parts)
    rom = raw(data, base)
    regions = capacity(rom).result.regions
    assert [r.start for r in regions] == [base, *(r.end for r in regions[:-1])]
    assert regions[-1].end == base + len(data)
    for run in seatable(rom):
        assert set(data[run.start - base : run.end - base]) <= {0x00, 0xFF}


def test_the_manual_states_every_rule():
    manual = (Path(__file__).parents[2] / "docs/capacity.md").read_text(encoding="utf-8")
    assert not [rule for rule in (*Rule, *TileRule) if f"`{rule.name.lower()}`" not in manual]


def test_the_prefetch_after_the_last_instruction_is_spared():
    assert seatable(raw(RTS + b"\xff" * 0xFE)) == (Range(6, 0x100),)


@pytest.mark.parametrize(
    ("fill", "start", "end", "rule"),
    [
        (0xFF, 0x2100, 0x2130, "unreached"),
        (0xFF, 0x2100, 0x2900, "enclosed"),
        (0xFF, 0x2100, 0x3500, "long_run"),
        (0xFF, 0x2E00, 0x3002, "to_boundary"),
        (0x00, 0x2100, 0xB000, "enclosed"),
        (0x00, 0x8100, 0x10002, "to_boundary"),
    ],
)
def test_a_run_amid_data_needs_a_sign_of_being_padding(fill, start, end, rule):
    rom = raw(RTS + noise(start - 2) + bytes([fill]) * (end - start) + noise(0x1000))
    assert region_at(rom, (start + end) // 2).rule == rule
    assert spared(rom, start, start + 32)
    assert spared(rom, end - 32, end)


def test_zeros_that_end_an_image_of_odd_size_are_its_data():
    assert not seatable(raw(RTS + noise(0x122) + bytes(0x8000)))
    assert seatable(raw((RTS + noise(0x122)).ljust(0x8000, b"\0")))


@FILLS
def test_row_21_a_terminator_next_to_padding(fill):
    code = bytes.fromhex("41fa 000e 3018 6afc 4e75").ljust(0x10, b"\x11")  # scans the list
    rom = raw(code + bytes.fromhex("1234") + bytes([fill]) * 66, 0xF0)
    assert spared(rom, 0x100, 0x104)
    assert bool(seatable(rom)) == (fill == 0xFF)


@toolchain
@FILLS
@pytest.mark.parametrize(
    ("reader", "live"),
    [
        ("lea table, %a0; move.w (%a0,%d0.w), %d1", Range(-0x400, 0x8000)),
        ("lea table, %a0; move.w (%a0,%d0.l), %d1", Range(-0x400, 0x18000)),
        ("move.l #table, %a0; 1: move.l (%a0)+, (%a1); dbf %d0, 1b", Range(0, 0x20000)),
        ("pea table; jsr 0xff0000", Range(0, 0x20000)),
        ("move.l #table, 0xff8000", Range(0, 0x1000)),
        ("move.w table+6, %d0", Range(0, 0x100)),
        ("movea.l slot, %a0; move.w (%a0), %d0", Range(0, 0x1000)),
        ("lea slot-8, %a0; movea.l (%a0,%d0.w), %a0; move.w (%a0), %d0", Range(0, 0x1000)),
    ],
)
def test_row_21_a_blank_table_in_the_midst_of_padding(fill, reader, live):
    source = f"table = 0x20000; {reader}; rts; .long 0x1000, 0x1000; slot: .long table, 0x55555555"
    assert spared(padded(source, fill), 0x20000 + live.start, 0x20000 + live.end)


@toolchain
@FILLS
@pytest.mark.parametrize(
    ("reader", "tail"),
    [
        ("move.w table(%pc,%d0.w), %d1", 0x7F00),
        ("andi.w #0xff, %d0; lsl.w #3, %d0; move.w table(%pc,%d0.w), %d1", 0x7F0),
        ("lea table, %a0; 1: move.l (%a0)+, (%a1); dbf %d0, 1b", 0x7F00),
        ("lea table, %a0; 1: move.l (%a0)+, %d1; beq 2f; nop; 2: dbf %d0, 1b", 0x7F00),
        ("lea table, %a0; move.w 0x6000(%a0), %d0", 0x6100),
        ("pea table; jsr 0xff0000", 0x1000),
    ],
)
def test_a_table_whose_last_rows_are_blank(fill, reader, tail):
    source = f"{reader}; rts; .org 0x20; table: .word 0x1111, 0x2222"
    rom = padded(source, fill)
    assert spared(rom, 0x1020, 0x1020 + tail)
    assert total(seatable(rom)) > 0x30000


@toolchain
def test_a_bounded_index_costs_only_its_reach():
    rom = padded("andi.w #0x1e, %d0; move.w table(%pc,%d0.w), %d1; rts; table:")
    assert seatable(rom) == (Range(0x102A, 0x40000),)
    assert (region_at(rom, 0x1020).rule, region_at(rom, 0x1020).by) == ("indexed", 0x1004)


@toolchain
def test_a_free_hint_settles_doubt_but_not_use():
    source = "lea 0x20000, %a0; move.w (%a0), %d0; rts"
    assert region_at(padded(source), 0x30000).class_ == "doubtful"
    hinted = padded(source, free=(Range(0x20000, 0x40000),))
    assert region_at(hinted, 0x30000).rule == "hinted_free"
    assert region_at(hinted, 0x20010).class_ == "referenced"
    assert [finding.code for finding in capacity(hinted).findings] == ["free_hint_refused"]
    measured = padded(source, data=(Range(0x20000, 0x20200),))
    assert seatable(measured)[-1] == Range(0x20200, 0x40000)


@pytest.mark.parametrize(
    ("longs", "lost"),
    [
        ([0x38766], False),
        ([0x20000], True),  # at the run's start
        ([0x1F456, 0x1F800, 0x28766], True),
        ([0x1FFF0, 0x1FFF2, 0x20010], False),  # pairs of coordinates
        # Sprites: attributes, then the next tile. Every second long looks like a row of pointers.
        ([0x1876A, 0x58769, 0x18768, 0x78767, 0x28766], False),
        ([0x1876A, 0x5876A, 0x18768, 0x78768, 0x28766], True),
    ],
)
def test_longs_in_unknown_data_are_weighed(longs, lost):
    data = RTS + noise(0x7FE) + struct.pack(f">{len(longs)}I", *longs)
    data = (data + noise(0x20000 - len(data))).ljust(0x40000, b"\xff")
    assert spared(raw(data), longs[-1] + 0x40, longs[-1] + 0x1000) == lost
    numbers = tuple(range(0x800, 0x800 + 4 * len(longs), 4))
    assert seatable(raw(data, not_pointers=numbers)) == (Range(0x20020, 0x40000),)


@toolchain
@pytest.mark.parametrize(
    "load",
    [
        "move.l #0x28766, 0x40(%a6); move.l 0x40(%a6), %d0",
        "lea speeds, %a0; move.l (%a0,%d1.w), %d0",
    ],
)
@pytest.mark.parametrize(
    ("use", "lost"), [("add.l %d0, 0x10(%a6)", False), ("move.l %d0, (%a1)", True)]
)
def test_a_proved_number_takes_no_space(load, use, lost):
    speeds = "speeds: .long 0" + ", 0x28766" * ("speeds" in load)
    source = f"{load}; {use}; moveq #0, %d0; rts; {speeds}; .fill 0x800, 1, 0x21"
    assert spared(padded(source), 0x28766, 0x28768) == lost


@toolchain
def test_pointers_that_are_read_in_halves_keep_their_space():
    source = """lea row, %a0; movem.w (%a0), %d0-%d5; movem.w %d0-%d5, (%a1); moveq #0, %d0; rts
        row: .long 0x1f456, 0x1f800, 0x28766; .fill 0x1f000, 1, 0x21"""
    assert spared(padded(source), 0x28766, 0x28768)


@toolchain
def test_two_words_beside_a_pointer_are_no_pointer():
    source = """lea record, %a0; movea.l (%a0), %a1; tst.w (%a1); move.w 4(%a0), (%a2)
        move.w 6(%a0), (%a2); rts; record: .long text, 0x28766; text: .fill 0x800, 1, 0x21"""
    assert not spared(padded(source), 0x28766, 0x28768)
    assert spared(padded(source.replace("(%a0), (%a2)", "(%a3), (%a2)")), 0x28766, 0x28768)


@toolchain
def test_a_table_of_unknown_use_ends_at_a_proved_number():
    source = """lea other, %a0; move.l (%a0,%d1.w), (%a1)
        lea speeds, %a0; move.l (%a0,%d1.w), %d0; add.l %d0, 0x10(%a6); moveq #0, %d0; rts
        other: .long 0, 0x38000, 0; speeds: .long 0, 0, 0x28000; .fill 0x800, 1, 0x21"""
    rom = padded(source)
    assert spared(rom, 0x38000, 0x38002)
    assert not spared(rom, 0x28000, 0x28002)


@pytest.mark.parametrize(("count", "end"), [(4, 0x2010), (None, 0x2400)])
def test_declared_tables_and_reservations(count, end):
    tables = (IdTable("speeds", 0x2000, 4, "value", "data", count),)
    game = Game("g", "G", fighters={0: "Ace"}, tables=tables, reserved=(Range(0x3000, 0x3100),))
    rom = raw(RTS.ljust(0x4000, b"\xff"), game=game, free=(Range(0x1000, 0x4000),))
    assert without([Range(6, 0x4000)], seatable(rom)) == (Range(0x2000, end), Range(0x3000, 0x3100))


def pool(start, end, **hints):
    data = RTS + noise(start - 2) + b"\xff" * (end - start) + noise(0x40)
    return raw(data, free=(Range(start, end),), **hints)


def test_a_reservation_splits_a_pool():
    rom = pool(0x1000, 0x1020, reserved=(Range(0x1008, 0x1018),))
    answer = capacity(rom, blocks=[10])
    assert (answer.status, answer.result.program.largest_run) == ("blocked", 8)
    assert "the largest has 8" in answer.findings[0].message
    assert capacity(rom, blocks=[8, 8]) == capacity(rom, blocks=[8, 8])


def test_code_is_even_whatever_the_alignment():
    answer = capacity(pool(0x2000, 0x2020), blocks=[3, Block(4, code=True)], align=1)
    assert [place.start for place in answer.result.placements] == [0x2000, 0x2004]
    answer = capacity(pool(0x2000, 0x2020), blocks=[3, Block(4, align=16), 1])
    assert [place.start for place in answer.result.placements] == [0x2000, 0x2010, 0x2004]


def encrypted(blank_when_decrypted):
    key, size = Key(0x0011223344556677, 0x4000), 0x8000
    stored = store(RTS.ljust(size, b"\xff"), key, [Range(0, 0x4000 if blank_when_decrypted else 2)])
    program = Program(stored, decrypt(stored, key), limit=key.limit)

    def no_graphics():
        raise AssertionError("nobody asked about tiles")

    return Rom(
        Image("x.zip", "cps2", program, "0" * 64, (), no_graphics), hints=Hints(entries=(0,))
    )


def test_code_stays_below_the_limit_and_off_its_word():
    rom = encrypted(False)
    space = capacity(rom).result.program
    assert (space.seatable_below_limit, space.seatable_above_limit) == (0x3FFA, 0x3FFE)
    both = capacity(rom, blocks=[0x3000, Block(0x3FFA, code=True)]).result.placements
    assert [place.start for place in both] == [0x4002, 6]
    large = [Block(0x3FFC, code=True)]
    assert capacity(rom, blocks=large).status == "blocked"
    allowed = capacity(rom, blocks=large, code_above_limit=True)
    assert (allowed.status, allowed.result.placements[0].start) == ("pass", 0x4002)
    assert "MiSTer" in allowed.findings[0].message


def test_padding_can_be_encrypted():
    assert capacity(encrypted(True)).result.program.seatable_below_limit > 0x3F00


def test_coverage_says_what_is_not_known():
    answer = capacity(raw(bytes.fromhex("4ed0") + noise(0x100)))  # jmp (a0)
    gaps = " ".join(gap.what for gap in answer.coverage.not_examined)
    assert "unresolved jumps (1)" in gaps
    assert "256 unknown bytes (99.2%)" in gaps
    assert any(gap.what == "tiles" for gap in capacity(encrypted(False)).coverage.not_examined)
    assert capacity(Rom(raw(b"\xff" * 0x100).image)).status == "not_checked"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"blocks": [0]}, "cannot have 0 bytes"),
        ({"blocks": [2], "align": 3}, "power of two"),
        ({"tile_count": 5}, "no CPS-2 graphics"),
        ({"fighter": 0}, "read from its ROM"),
    ],
)
def test_bad_questions(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        capacity(raw(RTS), **arguments)


@toolchain
@pytest.mark.parametrize("links", [1, 2])
def test_blank_data_that_only_other_data_points_to_is_spared(links):
    source = f"""
        move.l #first,0x20(%a6); movea.l 0x20(%a6),%a0
        .rept {links}; movea.l 6(%a0),%a0; .endr
        move.w (%a0),%d0; rts
        first: .word 0x5555, 0x5555, 0x5555; .long {"second" if links == 2 else 0x31234}
        .fill 0x200,2,0x5555
        second: .word 0x5555, 0x5555, 0x5555; .long {0x31234 if links == 2 else 0x55555555}
        .fill 0x200,2,0x5555"""
    assert spared(padded(source), 0x31234, 0x32234)
    assert not spared(padded(source.replace("#first", "#0")), 0x31234, 0x32234)


def test_the_sample_host_offers_the_runs_that_ledgers_of_0_1_0_use():
    runs = seatable(sample_rom(HOST))
    assert not without([Range(0xB66, 0xFE0), Range(0x108964, 0x108FE0)], runs)
