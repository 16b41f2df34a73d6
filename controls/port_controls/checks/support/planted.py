"""A full-size set with a known amount of seatable space, planted by the rules of docs/capacity.md.

The figures are chosen, not measured: they say nothing about any retail game.
"""

import struct

import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.cipher import store
from port.boards.cps2.key import Key
from port.core.ranges import Range
from port.games.hints import Hints
from port.rig.toolchain import assemble
from port_controls.checks.support.loaded import set_files

SEATABLE_BYTES, SEATABLE_TILES = 244_655, 5_649
KEY = Key(0x1F2E_3D4C_5B6A_7988, 0x100000)
_SIZE, _TILES = 0x400000, 0x40000

_ROUTINE = 0x07A000  # the last thing before a run of padding
_ZERO_TABLE, _INDEXED_TABLE, _LIST, _LISTED_TABLE = 0x12C000, 0x14A000, 0x160000, 0x181000
_ROW = 0x180000  # of pointers, in data that no code is seen to read

# Each run of padding with its fill byte, and the part of it that the rules leave seatable.
_PADDING = (
    (Range(0x07A002, 0x080000), 0xFF, Range(0x07A006, 0x07FFE0)),  # after code: the prefetch
    (Range(0x0BC000, 0x0C0000), 0xFF, Range(0x0BC020, 0x0BFFE0)),  # blank only when decrypted
    (Range(0x1F8000, 0x200000), 0x00, Range(0x1F9000, 0x1FFFE0)),  # zeros up to a boundary
    (Range(0x2A1235, 0x2A6346), 0xFF, Range(0x2A1255, 0x2A6326)),  # long, in the midst of data
    (Range(0x3DA47C, 0x400000), 0xFF, Range(0x3DA49C, 0x400000)),  # to the end of the image
)
_DECOYS = (
    (Range(_ZERO_TABLE, 0x130000), 0x00),  # up to a boundary, but code points into it
    (Range(_INDEXED_TABLE, 0x14C000), 0xFF),
    (Range(_LIST + 4, _LIST + 0x206), 0xFF),  # a terminator, and blank rows after it
    (Range(_LISTED_TABLE, 0x184000), 0xFF),
    (Range(0x223456, 0x22B456), 0x00),  # enclosed by data
    (Range(0x250100, 0x250900), 0xFF),  # too short to be trusted
    (Range(0x300000, 0x304000), 0xFF),  # reserved by a hint
)
SEATABLE = tuple(seatable for _, _, seatable in _PADDING)

# Blank tiles, and the part that is seatable: all but the row on each side that touches art.
_BLANK_TILES = (
    (Range(0x08FF0, 0x09810), Range(0x09000, 0x09800)),
    (Range(0x3F1D0, 0x40000), Range(0x3F1E0, 0x3FFF1)),
)
_DECOY_TILES = (Range(0x14000, 0x15000), *(Range(n, n + 3) for n in range(0x20005, 0x24000, 97)))
FREE_TILES = tuple(seatable for _, seatable in _BLANK_TILES)
HINTS = Hints(reserved=(Range(0x300000, 0x304000),), reserved_tiles=(Range(0x3FFF1, 0x40000),))

_CODE = f"""
        .long   0xff8000, start
        .rept   62
        .long   start
        .endr
        .org    0x400
start:  lea     {_ZERO_TABLE + 0x2000:#x}, %a0
        move.w  (%a0)+, %d0
        lea     {_INDEXED_TABLE:#x}, %a1
        move.w  (%a1,%d0.w), %d1
        lea     {_LIST:#x}, %a2
1:      move.w  (%a2)+, %d2
        bpl.s   1b
        jsr     {_ROUTINE:#x}
        bra.s   start
"""


def files() -> dict[str, bytes]:
    random = np.random.default_rng(2)
    return set_files("mvsc", _program(random), _graphics(random), KEY)


def game_like(random: np.random.Generator, size: int) -> NDArray[np.uint8]:
    """Packed data, coordinates, sprite lists and small numbers: rich in pointer lookalikes."""
    shape = (size // 0x400, 0x200)
    tiles = np.cumsum(random.integers(1, 5, shape), 1) + random.integers(0, 0xF000, (shape[0], 1))
    palettes = random.integers(0, 0x40, (shape[0], 1))
    kinds = (
        random.integers(0, 0x10000, shape),
        random.integers(-96, 96, shape),
        np.where(np.arange(shape[1]) % 2, palettes, tiles),
        random.integers(0, 0x40, shape),
    )
    words = np.choose(random.integers(0, len(kinds), (shape[0], 1)), kinds)
    return words.astype(">u2").view(np.uint8).ravel()


def _program(random: np.random.Generator) -> bytes:
    image = game_like(random, _SIZE)
    runs = [*((run, fill) for run, fill, _ in _PADDING), *_DECOYS]
    for run, fill in runs:
        image[run.start - 1 : run.end + 1] = 0x5A  # so that the run is exactly this long
        image[run.start : run.end] = fill
    _unplant_pointers(image)
    code = assemble(_CODE)
    for address, content in (
        (0, code),
        (_ROUTINE, bytes.fromhex("4e75")),
        (_ROW, struct.pack(">3I", 0x180400, 0x180820, _LISTED_TABLE + 0x800)),
    ):
        image[address : address + len(content)] = np.frombuffer(content, np.uint8)
    encrypted = [Range(0, 8), Range(0x400, len(code)), Range(_ROUTINE, _ROUTINE + 2)]
    return store(image.tobytes(), KEY, [*encrypted, _PADDING[1][0]])


def _unplant_pointers(image: NDArray[np.uint8]) -> None:
    """Leave only isolated lookalikes in the padding: none at a run's start, none with neighbours.

    The others would rightly make some of it doubtful, by an amount that chance decides.
    """
    words = image.view(">u2")
    longs = words[:-1].astype(np.int64) << 16 | words[1:]
    small = (longs + 0x100) % 0x10000 < 0x200
    for run, _, _ in _PADDING:
        outside = (longs < run.start) | (longs >= run.end)
        near = outside & ~small & (longs > run.start - 0x10000) & (longs < run.end + 0x10000)
        crowded = np.convolve(near, np.ones(33), "same") > 0
        hits = ~outside & (crowded | (longs <= run.start + 4))
        words[np.flatnonzero(hits)] |= 0x4100


def _graphics(random: np.random.Generator) -> bytes:
    tiles = np.tile(random.integers(1, 0xFF, (0x400, 128), np.uint8), (_TILES // 0x400, 1))
    for run in (*(blank for blank, _ in _BLANK_TILES), *_DECOY_TILES):
        tiles[run.start : run.end] = 0xFF
    tiles[0x30000:0x32000] = 0  # solid, not blank
    return tiles.tobytes()
