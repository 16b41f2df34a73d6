"""Tile predictions against MAME's pixels, and fighters' tiles against the samples' art."""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.boards.cps2.catalogue import known_set
from port.boards.cps2.graphics import TILE_SIZE, colour, encode_tiles
from port.boards.cps2.key import DEAD_KEY
from port.core.masks import Ints
from port.core.ranges import Range
from port.graphics.check import check_tiles
from port.rig import mame, probes
from port.rom.image import Program
from port_controls import samples
from port_controls.checks.second_engine.tiles import second_engine
from port_controls.checks.support.loaded import load_set, sample_rom, set_files
from port_controls.control import Figure, Trial, control, holds, same, share
from port_controls.samples import DONOR, HOST, SAMPLES

SETS = ("mvsc", "sfa2")  # regions of 0x40000 tiles, and of 0x28000
COLUMNS, ROWS = 24, 14  # cells of 16 x 16 pixels on the screen
NOTHING = -1
_COLOURS = (0xF00F, 0xF0F0, 0xF0FF, 0xFF00, 0xFF0F, 0xFFF0, 0xFFFF, 0xF888)  # pens 1 to 8
_IDLE = bytes.fromhex("00ff8000 00000400").ljust(0x400, b"\0") + bytes.fromhex("60fe")
_FRAMES_A_SCENE = 5

# The Y bits of banks 0 to 7, as each board's sources give them.
_BIT_12 = (0x0000, 0x2000, 0x4000, 0x6000, 0x1000, 0x3000, 0x5000, 0x7000)
_BIT_15 = (0x0000, 0x2000, 0x4000, 0x6000, 0x8000, 0xA000, 0xC000, 0xE000)


class Shown(NamedTuple):
    tile: int
    attributes: int = 0
    priority: int = 7


@attrs.frozen
class Scene:
    """Sprites side by side, each in a slot of 4 x 3 cells."""

    name: str
    encoding: str
    sprites: Sequence[Shown]

    @staticmethod
    def slot(number: int) -> tuple[int, int]:
        return number % (COLUMNS // 4) * 4, number // (COLUMNS // 4) * 3

    @property
    def object_ram(self) -> bytes:
        entries = []
        for number, (tile, attributes, priority) in enumerate(self.sprites):
            (column, row), bank = self.slot(number), tile >> 16
            x = priority << 13 | 64 + 16 * column | (0x400 if bank >= 8 else 0)
            y = 16 + 16 * row | (_BIT_15 if self.encoding == "cps2x" else _BIT_12)[bank % 8]
            entries.append(struct.pack(">4H", x, y, tile & 0xFFFF, attributes))
        return b"".join(entries) + bytes.fromhex("8000 8000 0000 0000")


def _flips(tile: int, size: int) -> list[Shown]:
    return [Shown(tile, size | flip) for flip in (0x00, 0x20, 0x40, 0x60)]


def _in_banks(banks: Sequence[int]) -> list[Shown]:
    return [Shown(bank << 16 | code) for bank in banks for code in (0, 0x1234, 0x8001, 0xFFFF)]


SCENES = (
    Scene("banks 0 to 3", "cps2", [*_in_banks(range(4)), Shown(0x777, priority=0), Shown(0x778)]),
    Scene(
        "blocks, flipped and across column 15",
        "cps2",
        [
            *_flips(0x01230, 0x2300),
            *_flips(0x2123E, 0x2300),
            *_flips(0x3450F, 0x0100),
            *_flips(0x0FFF2, 0x1100),
            *_flips(0x27FFE, 0x1200),
            *_flips(0x3FFFE, 0x2300),
        ],
    ),
    Scene("bit 18 in Y bit 12", "cps2-turbo", [*_in_banks(range(4, 8)), *_flips(0x5123E, 0x2300)]),
    Scene("bit 18 in Y bit 15", "cps2x", [Shown(0x31234), Shown(0x41234), Shown(0x01234)]),
    Scene("bit 19 in X bit 10", "cps2x", [*_in_banks(range(8, 12)), Shown(0xC0001), Shown(2)]),
    Scene("attributes that end the list", "cps2", [Shown(5), Shown(6, 0xFF00), Shown(7)]),
)


def _numbered_tiles(count: int) -> bytes:
    """Each tile shows its number in octal, a digit to a ring, so it reads the same when flipped."""
    distance = np.minimum(np.arange(16), 15 - np.arange(16))
    ring = np.minimum.outer(distance, distance)
    numbers = np.arange(512)[:, None, None]
    low, high = (
        np.frombuffer(encode_tiles(((numbers >> 3 * (ring % 3) & 7) + 1) * where), np.uint8)
        for where in (ring < 3, (ring >= 3) & (ring < 6))
    )
    tiles = high.reshape(512, 1, TILE_SIZE) | low.reshape(1, 512, TILE_SIZE)
    return bytes(tiles.tobytes()[: count * TILE_SIZE])


def _read_numbers(picture: probes.Picture) -> Ints:
    numbers = np.zeros((ROWS, COLUMNS), np.int64)
    for ring in range(6):
        pixels = picture[ring::16, ring::16]
        for digit, word in enumerate(_COLOURS):
            numbers += (pixels == colour(word)).all(axis=2) * (digit << 3 * ring)
    return np.where(picture[::16, ::16].any(axis=2), numbers, NOTHING)


@functools.cache
def _in_mame(set_name: str) -> tuple[Rom, list[Ints]]:
    """A set of numbered tiles, and the number that MAME shows in each cell of each scene."""
    layout = known_set(set_name).layout
    program = _IDLE.ljust(layout.size("program"), b"\xff")
    graphics = _numbered_tiles(layout.size("graphics") // TILE_SIZE)
    files = set_files(set_name, program, graphics, DEAD_KEY)
    steps = [
        probes.write(0x400008, bytes.fromhex("0040 0010"), frame=1),  # the objects' offsets
        probes.write(0x914002, struct.pack(">8H", *_COLOURS), frame=1),
        probes.write(0x804170, bytes.fromhex("003f"), frame=1),
        probes.write(0x80410A, bytes.fromhex("9140"), frame=1),  # copies the palette
    ]
    starts = [1 + number * _FRAMES_A_SCENE for number in range(len(SCENES))]
    for scene, frame in zip(SCENES, starts, strict=True):
        steps += [
            probes.write(0x8040E0, bytes.fromhex("0000"), frame=frame),
            probes.write(0x708000, scene.object_ram, frame=frame),
            probes.write(0x8040E0, bytes.fromhex("0001"), frame=frame),
        ]
    shots = probes.pictures(frame + _FRAMES_A_SCENE - 1 for frame in starts)
    pictures = mame.run(mame.cps2(set_name, files), [*steps, shots])[shots]
    return Rom(load_set(set_name, files)), list(map(_read_numbers, pictures.values()))


def _predicted(rom: Rom, scene: Scene, dump: bytes) -> Ints:
    cells = np.full((ROWS, COLUMNS), NOTHING)
    for sprite in check_tiles(rom, object_ram=dump, encoding=scene.encoding).result.sprites:
        column, row = scene.slot(sprite.entry or 0)
        for cell, tile in enumerate(sprite.stock_draws):
            cells[row + cell // sprite.width, column + cell % sprite.width] = tile
    return cells


def _by_number(rom: Rom, scene: Scene, tile: int) -> int:
    """What stock MAME draws for one tile, predicted with no sprite to go by."""
    found = check_tiles(rom, ranges=[Range(tile, tile + 1)]).result.misdraws
    wrong = next((each for each in found if each.written_for in ("cps2", scene.encoding)), None)
    return tile if wrong is None else NOTHING if wrong.draws is None else wrong.draws


@control(
    tier="synthetic",
    truth="the pixels of stock MAME, showing tiles that each display their own number",
    twin="the dump that is checked has lost Y bit 13",
)
def pixels(trial: Trial) -> Iterator[Figure]:
    for set_name in SETS:
        rom, screens = _in_mame(set_name)
        plain: list[tuple[int, int]] = []
        for scene, screen in zip(SCENES, screens, strict=True):
            dump = trial.uses_bytes(scene.name, scene.object_ram)
            if trial.damaged:
                dump = bytes(b & ~0x20 if at % 8 == 2 else b for at, b in enumerate(dump))
            predicted = _predicted(rom, scene, dump)
            drawn = (predicted != NOTHING) | (screen != NOTHING)
            yield same(f"{set_name}, {scene.name}: cells", predicted[drawn], screen[drawn])
            for number, sprite in enumerate(scene.sprites):
                column, row = scene.slot(number)
                if sprite == Shown(sprite.tile):
                    plain.append((_by_number(rom, scene, sprite.tile), screen[row, column]))
                if sprite.priority and screen[row, column] == NOTHING:
                    break  # the list has ended
        yield same(f"{set_name}: tiles given by number alone", *zip(*plain, strict=True))


@control(
    tier="sample",
    truth="the tiles into which each sample fighter's art was packed",
    twin="the table of banks is zeroed",
)
def fighters(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        rom = sample_rom(sample)
        trial.uses_bytes(sample.name, rom.program.data)
        truth = samples.truth(sample)
        if trial.damaged:
            assert rom.game and rom.game.bank_table
            rom = _without_banks(rom, truth.id_tables[rom.game.bank_table].range)
        for fighter in sample.fighters:
            ranges = check_tiles(rom, fighter=fighter.id).result.ranges
            found = {tile for run in ranges for tile in range(run.start, run.end)}
            art = truth.tiles[fighter.id]
            yield share(f"{fighter.name}: tiles", len(found & art), len(found | art))

    donor, host = sample_rom(DONOR), sample_rom(HOST)
    free = {tile for run in HOST.free_tiles for tile in range(run.start, run.end)}
    moves = check_tiles(donor, fighter=DONOR.ordinary, host=host).result.moves
    places = {move.to + step for move in moves for step in range(move.end - move.start)}
    packed = samples.truth(DONOR).tiles
    yield share("ordinary fighter: tiles seated", len(places & free), len(packed[DONOR.ordinary]))
    giant = check_tiles(donor, fighter=DONOR.giant, host=host).result
    able = [verdict.board for verdict in giant.boards if verdict.can_draw == "yes"]
    yield holds(
        "the giant outgrows the host's free tiles, and only the enlarged boards can draw it",
        len(packed[DONOR.giant]) > len(free) and able == ["cps2-turbo", "cps2-wide", "cps2x"],
    )


def _without_banks(rom: Rom, table: Range) -> Rom:
    data, opcodes = (
        view[: table.start] + bytes(table.size) + view[table.end :]
        for view in (rom.program.data, rom.program.opcodes)
    )
    return Rom(attrs.evolve(rom.image, program=Program(data, opcodes)), rom.game)


CONTROLS = [pixels, fighters, second_engine]
