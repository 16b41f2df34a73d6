"""Blocks and encodings, against the hardware's rules worked by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.boards.cps2.profiles import PROFILES, STOCK, profile
from port.boards.cps2.sprites import Block, Entry
from port.core.errors import ArgumentError


def test_rows_are_16_tiles_apart():
    assert Block(0x123, 0x1100).tiles() == {0x123, 0x124, 0x133, 0x134}


def test_a_block_across_column_15_uses_the_tiles_of_both_rules():
    block = Block(0x12F, 0x0100)
    assert block.crosses_column
    assert block.tiles() == {0x12F, 0x120, 0x130}
    assert not Block(0x12E, 0x0100).crosses_column


@pytest.mark.parametrize(
    ("flip", "cells"),
    [
        (0x00, (0x0F, 0x00, 0x1F, 0x10)),
        (0x20, (0x10, 0x0F, 0x20, 0x1F)),
        (0x40, (0x1F, 0x20, 0x0F, 0x10)),
    ],
)
def test_mame_wraps_only_while_unflipped(flip, cells):
    assert Block(0x0F, 0x1100 | flip).in_mame(0x40000) == cells


def test_a_second_row_can_leave_the_bank():
    assert Block(0xFFF2, 0x1000).crosses_bank
    assert not Block(0xFFF2, 0x0D00).crosses_bank


@pytest.mark.parametrize(
    ("board", "tile", "x", "y"),
    [
        ("cps2", 0x31234, 0xE000, 0x6000),
        ("cps2-turbo", 0x51234, 0xE000, 0x3000),
        ("cps2-wide", 0x41234, 0xE000, 0x1000),
        ("cps2x", 0x51234, 0xE000, 0xA000),
        ("cps2x", 0x91234, 0xE400, 0x2000),
    ],
)
def test_where_each_board_keeps_the_bank(board, tile, x, y):
    assert profile(board).entry(Block(tile)) == (x, y, 0x1234, 0)


@given(st.sampled_from(PROFILES), st.integers(0, 0xFFFFF), st.integers(0, 0xFEFF))
def test_a_board_reads_what_it_writes(board, tile, attributes):
    block = Block(tile % board.tiles, attributes)
    entry = board.entry(block, 100, 50)
    assert board.block(entry) == block
    assert not board.ends_list(entry)


def test_cps2x_needs_both_words_to_end_the_list():
    sprite, marker = Entry(0xE000, 0x8000, 0, 0), Entry(0x8000, 0x8000, 0, 0)
    assert STOCK.ends_list(sprite)
    assert not profile("cps2x").ends_list(sprite)
    assert profile("cps2x").ends_list(marker)


def test_refusals():
    with pytest.raises(ArgumentError, match="no tile 0x40000"):
        STOCK.entry(Block(0x40000))
    with pytest.raises(ArgumentError, match="cps2-wide"):
        profile("megadrive")
