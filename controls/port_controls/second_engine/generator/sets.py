"""A game as the files of a MAME set."""

import numpy as np

from port.boards.cps2.catalogue import QSOUND_NAME, QSOUND_SIZE, known_set
from port.boards.cps2.cipher import store
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.key import Key, encode_key
from port.boards.cps2.regions import split_regions
from port_controls.second_engine.generator.art import Art
from port_controls.second_engine.generator.design import Design
from port_controls.second_engine.generator.truth import Truth

TILE_COUNT = 0x40000
BACKGROUND_TILES = 0x20000  # banks 0 and 1 have no blank tile
_LIMIT = 0x100000
_CMPI_L_D0 = 0x0C80
_LOOP_FOR_EVER = b"\x18\xfe"  # the sound CPU's whole program


def make(game: Design, plain: bytes, truth: Truth, art: Art) -> tuple[bytes, dict[str, bytes]]:
    """The stored program, and every file that MAME needs, by name."""
    layout = known_set(game.side.set_name).layout
    key = Key(game.r.getrandbits(64), _LIMIT, (_CMPI_L_D0, *divmod(game.watchdog, 0x10000)))
    program = store(plain, key, (item.range for item in truth.items if item.view == "opcode"))
    made = split_regions(layout, {"program": program, "graphics": _graphics(game, art)})
    made |= {part.name: encode_key(key) for part in layout.parts("key")}
    made[layout.parts("audio")[0].name] = _LOOP_FOR_EVER
    sizes = {part.name: part.size for part in layout.files} | {QSOUND_NAME: QSOUND_SIZE}
    return program, {name: made.get(name, b"").ljust(size, b"\0") for name, size in sizes.items()}


def _graphics(game: Design, art: Art) -> bytes:
    region = np.full((TILE_COUNT, TILE_SIZE), 0xFF, np.uint8)
    noise = np.random.default_rng(game.r.getrandbits(32))
    patterns = noise.integers(0, 256, (0x100, TILE_SIZE), np.uint8)
    region[:BACKGROUND_TILES] = np.tile(patterns, (BACKGROUND_TILES // len(patterns), 1))
    for name, sheet in art.sheets.items():
        for tile in set(sheet.used):
            two_rows = game.stream(name, tile).randbytes(16)
            region[sheet.first + tile] = np.frombuffer(two_rows * 8, np.uint8)
    return region.tobytes()
