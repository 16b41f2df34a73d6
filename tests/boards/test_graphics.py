import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.graphics import colour, decode_tiles, encode_tiles
from port.boards.cps2.regions import join_region, region_size, split_regions
from port.core.errors import ArgumentError
from port.rom.layout import Layout, Part


def test_row_14_four_word_files_interleave_unshuffle_and_split_again():
    files = {
        name: bytes.fromhex("".join(f"{name}{n}" for n in range(6))).ljust(0x80000, b"\0")
        for name in "ABCD"
    }
    layout = Layout(
        tuple(Part(name, "graphics", 2 * n, 0x80000, "word_of_8") for n, name in enumerate(files))
    )
    region = join_region(layout, "graphics", files)
    assert region[:10].hex() == "a0a1b0b1c0c1d0d1a4a5"
    assert region[0x100000:0x100002].hex() == "a2a3"
    assert split_regions(layout, {"graphics": region}) == files


@pytest.mark.parametrize("name", ["19xx", "choko", "mvscjsing", "mpangu"])
def test_splitting_undoes_joining(name):
    layout = known_set(name).layout
    files = {part.name: random.Random(part.name).randbytes(part.size) for part in layout.files}
    regions = {r: join_region(layout, r, files) for r in {part.region for part in layout.files}}
    assert split_regions(layout, regions) == files


def test_bytes_that_no_file_holds_are_not_dropped():
    layout = known_set("spf2t").layout  # nothing in bank 0
    region = bytearray(region_size(layout, "graphics"))
    region[0x1234] = 1
    with pytest.raises(ArgumentError, match="0x1234"):
        split_regions(layout, {"graphics": bytes(region)})
    with pytest.raises(ArgumentError, match="0x2 bytes"):
        split_regions(layout, {"program": b"ab"})


def test_planes_and_pixels():
    pens = decode_tiles(bytes.fromhex("80 00 00 80 00 01 00 00").ljust(128, b"\0"))[0]
    assert (pens[0, 0], pens[0, 15], np.count_nonzero(pens)) == (9, 2, 2)
    assert encode_tiles(np.full((16, 16), 15)) == b"\xff" * 128


@given(st.binary(min_size=256, max_size=256))
def test_tiles_survive_decoding(data):
    assert encode_tiles(decode_tiles(data)) == data


@pytest.mark.parametrize("pens", [np.zeros((8, 8)), np.full((16, 16), 16), np.full((16, 16), -1)])
def test_what_is_not_a_tile_is_refused(pens):
    with pytest.raises(ArgumentError):
        encode_tiles(pens)


def test_brightness_zero_is_a_third():
    assert (colour(0xFF00), colour(0x00FF)) == ((255, 0, 0), (0, 85, 85))
