"""The sample games grown to a retail game's size. They can be built on, but no longer play.

Their filler gives way to compiled code and to large casts, and their graphics are noise that
deflates as art does. The engine, the id tables and the fighters' code stay the samples' own.
"""

import hashlib
import struct

import numpy as np
from _programs import DISTINCT

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.cipher import store
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.regions import split_regions
from port.build.sets import write_zip
from port.core.ranges import Range
from port_controls import samples
from port_controls.inputs import compiled
from port_controls.inputs.lua_sibling import sibling
from port_controls.samples import DONOR, HOST, SAMPLES

CODE_ROOM = Range(0x030000, 0x0E8000), Range(0x190000, 0x220000)  # encrypted, then plain
CAST_AT, BLANK_FROM = 0x220000, 0x360000
GROUPS, ANIMATIONS, FRAMES, SPRITES = 8, 20, 10, 10  # each in one of the one before
FREE_TILES = Range(0x38000, 0x40000)  # of the host


def write_workspace(root):
    text = "format = 1\n"
    for sample in SAMPLES:
        stored, layout = program(sample), known_set(sample.set_name).layout
        regions = split_regions(layout, {"program": stored, "graphics": graphics(sample)})
        sound = {p.name: noise(p.size).tobytes() for p in layout.files if p.size >= 1 << 21}
        path = f"roms/{sample.set_name}.zip"
        write_zip(root / path, samples.files(sample) | sound | regions)
        text += f'[sets.{sample.name}]\npath = "{path}"\nplugin = "{sample.plugin}"\n'
        text += f'sha256 = "{hashlib.sha256(stored).hexdigest()}"\n'
    (root / "port.toml").write_text(text, encoding="utf-8")


def program(sample):
    """As stored. The host has the donor's code in reverse order, and each Lua is the edited one."""
    image = bytearray(samples.program(sample))
    room = [span.start for span in CODE_ROOM]
    for name, level in DISTINCT if sample is DONOR else reversed(DISTINCT):
        size = len(compiled.link(name, compiled.LOW, level).data) + 0x1000 & ~0xFFF
        where = next(n for n, span in enumerate(CODE_ROOM) if room[n] + size <= span.end)
        at, edited = room[where], sample is HOST and name == "lua"
        code = sibling(at, level).program if edited else compiled.link(name, at, level)
        plain = code.data.ljust(size, b"\xff")
        image[at : at + size] = store(plain, sample.key, [code.truth.sections[".text"]], at)
        room[where] += size
    at, table = CAST_AT, samples.truth(sample).symbols["animations"]
    for fighter in sample.fighters:
        records = animations(at, fighter.first_tile % 0x10000 - sample.tile_bias)
        image[at : at + len(records)] = records
        image[table + 2 * fighter.id : table + 2 * fighter.id + 4] = at.to_bytes(4)
        at += len(records)
    image[BLANK_FROM:] = b"\xff" * (len(image) - BLANK_FROM)
    return bytes(image)


def animations(at, first_code):
    """One fighter's, in the samples' format. Every frame has a sprite list and tiles of its own."""
    animation, picture = 16 * FRAMES + 4, 4 + 8 * SPRITES
    group = (2 + animation) * ANIMATIONS
    lists_at = at + (2 + group) * GROUPS
    records, lists = bytearray(), bytearray()
    records += struct.pack(f">{GROUPS}H", *(2 * GROUPS + n * group for n in range(GROUPS)))
    for _ in range(GROUPS):
        starts = (2 * ANIMATIONS + n * animation for n in range(ANIMATIONS))
        records += struct.pack(f">{ANIMATIONS}H", *starts)
        for _ in range(ANIMATIONS):
            start = at + len(records)
            for frame in range(1, FRAMES + 1):
                number = len(lists) // picture
                duration = 4 | (frame == FRAMES) << 15
                records += struct.pack(">2HI8x", number, duration, lists_at + len(lists))
                lists += struct.pack(">2H", 0, SPRITES - 1)
                for n in range(SPRITES):
                    code = first_code + number * SPRITES + n & 0xFFFF
                    lists += struct.pack(">2h2H", n % 3 * 16 - 24, n // 3 * 16 - 64, code, 0)
            records += start.to_bytes(4)
    return records + lists


def graphics(sample):
    region = noise(0x40000 * TILE_SIZE).reshape(-1, TILE_SIZE)
    if sample is HOST:
        region[FREE_TILES.start : FREE_TILES.end] = 0xFF
    return region.tobytes()


def noise(size):
    """Random bytes, with about half of all runs of eight transparent."""
    random = np.random.default_rng(size)
    data = random.integers(0, 256, size, np.uint8)
    data.view(np.uint64)[random.random(size // 8) < 0.55] = np.iinfo(np.uint64).max
    return data
