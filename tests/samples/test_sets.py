"""What holds with no toolchain: the files, the art and the plugins."""

import hashlib
import importlib

import numpy as np
import pytest

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.cipher import decrypt
from port.boards.cps2.key import decode_key
from port.core.errors import ArgumentError
from port.core.ranges import total
from port_controls import samples
from port_controls.samples import DONOR, HOST, SAMPLES
from port_controls.samples.art.looks import LOOKS
from port_controls.samples.art.sheets import effects_sheet, fighter_sheet
from port_controls.samples.sets import scroll_art

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


def blank_tiles(sample):
    tiles = np.frombuffer(samples.graphics(sample), np.uint8).reshape(-1, 128)
    return set(np.flatnonzero((tiles == 0xFF).all(axis=1)).tolist())


def scroll_tiles(sample):
    return [first + n for first, pens in scroll_art(sample).items() for n in range(len(pens))]


@each_sample
def test_a_set_has_mames_files_and_a_live_key(sample, monkeypatch):
    monkeypatch.setenv("PATH", "")
    files = samples.files(sample)
    wanted = {part.name: part.size for part in known_set(sample.set_name).files}
    assert {name: len(data) for name, data in files.items()} == wanted | {"dl-1425.bin": 0x6000}
    key = decode_key(files[f"{sample.set_name}.key"])
    assert key.limit == 0x100000
    assert decrypt(samples.program(sample)[:4], key) == bytes.fromhex("00ff1000")


@each_sample
def test_the_plugin_is_chosen_by_the_shipped_program(sample):
    (game,) = importlib.import_module(f"port_plugins.{sample.plugin}").games()
    assert list(game.revisions.values()) == [hashlib.sha256(samples.program(sample)).hexdigest()]
    assert {id: name.lower() for id, name in game.fighters.items()} == {
        fighter.id: fighter.name for fighter in sample.fighters
    }


@each_sample
def test_no_tile_has_two_users(sample):
    sheets = [effects_sheet(), *map(fighter_sheet, sample.fighters)]
    free = [tile for run in sample.free_tiles for tile in range(run.start, run.end)]
    tiles = [tile for sheet in sheets for tile in sheet.tiles] + scroll_tiles(sample) + free
    assert len(tiles) == len(set(tiles))
    assert set(free) <= blank_tiles(sample) <= set(tiles)


@each_sample
def test_blocks_keep_to_their_row_and_bank(sample):
    for fighter in sample.fighters:
        sheet = fighter_sheet(fighter)
        assert {tile >> 16 for tile in sheet.tiles} == {fighter.first_tile >> 16}
        assert all(block.tile % 16 + block.pens.shape[1] <= 16 for block in sheet.blocks)


def test_the_host_has_room_for_two_ordinary_fighters_and_none_for_the_giant():
    second_largest = sorted(run.size for run in HOST.free_tiles)[-2]
    for fighter in DONOR.fighters:
        tiles = fighter_sheet(fighter).tiles
        if fighter.id == DONOR.giant:
            assert len(tiles) > 2.5 * len(blank_tiles(HOST)) > total(HOST.free_tiles)
        else:
            assert max(tiles) - min(tiles) < 0.75 * second_largest


@each_sample
def test_scroll_layers_use_both_blank_and_painted_tiles(sample):
    used, blank = set(scroll_tiles(sample)), blank_tiles(sample)
    assert len(used & blank) >= 48
    assert len(used - blank) >= 300


def test_every_fighter_has_colours_of_their_own():
    assert len({tuple(look.palette()) for look in LOOKS.values()}) == 8


def test_an_unknown_variant_is_refused():
    with pytest.raises(ArgumentError, match="donor has no variant 'revised'"):
        samples.files(DONOR, "revised")
