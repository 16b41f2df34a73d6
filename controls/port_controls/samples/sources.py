"""The part of each game's source that is generated: whatever follows from the art."""

from collections.abc import Iterable, Iterator

import numpy as np

from port_controls.samples.art import scenery
from port_controls.samples.art.looks import EFFECT_PALETTE, LOOKS
from port_controls.samples.art.poses import CUE_ACT, CUE_END, EFFECT_GROUPS, FIGHTER_GROUPS, SHADOW
from port_controls.samples.art.sheets import Sheet, effects_sheet, fighter_sheet
from port_controls.samples.cast import REVISED_ROWS, Fighter, Sample
from port_controls.samples.play import PAD_BITS, ROUTINE

SCROLL_BANK = 0x10000
_BANKED, _FIXED = 0, 2  # the types of sprite list


def constants(sample: Sample) -> str:
    """art.inc, which every source file includes."""
    opcode, high, low = sample.key.watchdog
    values = {
        "TILE_BIAS": sample.tile_bias,
        "FONT": (sample.font_tile - SCROLL_BANK) * 2,
        "STAGE_COLUMNS": scenery.STAGE_COLUMNS,
        "CUE_ACT": CUE_ACT,
        "CUE_END": CUE_END,
        **{f"BANK_{fighter.name}": fighter.first_tile >> 16 << 13 for fighter in sample.fighters},
        **{
            f"ANIM_{animation.name}": 2 * group_number << 8 | 2 * number
            for groups in (FIGHTER_GROUPS, EFFECT_GROUPS)
            for group_number, group in enumerate(groups)
            for number, animation in enumerate(group)
        },
    }
    return _lines(
        *(f"{name} = {value:#x}" for name, value in values.items()),
        ".macro WATCHDOG",
        f"cmpi.l #{high << 16 | low:#x}, d{opcode & 7}",
        ".endm",
        ".macro DEMO_SCRIPT",
        *(f".byte {n}, {sum(1 << PAD_BITS[name] for name in held)}" for _, n, held in ROUTINE),
        ".endm",
    )


def fighter_data(sample: Sample, fighter: Fighter, *, revised: bool) -> str:
    """A fighter's animations, sprite lists and palettes. It follows the fighter's own source."""
    look = LOOKS[fighter.name]
    colours = look.palette() + look.palette(second=True)
    if revised and REVISED_ROWS.get(("palettes", fighter.id)) == "record":
        colours[5] ^= 0x0400
    return _lines(
        f"OWNER = {fighter.id}",
        '.section .data.art, "a"',
        *_animations(fighter.name, fighter_sheet(fighter), _BANKED, sample.tile_bias),
        f"DATUM colours_{fighter.name}",
        _words(colours),
    )


def engine_data(sample: Sample) -> str:
    first = sample.stage_tile - SCROLL_BANK
    codes = np.arange(scenery.STAGE_ROWS * scenery.STAGE_COLUMNS).reshape(scenery.STAGE_ROWS, -1)
    scenes = range(len(sample.scene_sizes))
    return _lines(
        '.include "engine.inc"',
        '.section .stage, "a"',
        "IDTABLE stage_colours, record, data, 32",
        *map(_words, scenery.stage_palettes()),
        'PLANT scroll_only_tiles, "no sprite uses these tiles, and two rows of them are blank"',
        "DATUM stage_picture",
        *(_words(column) for column in (first + codes.T).tolist()),
        "DATUM text_colours",
        _words(scenery.TEXT_PALETTE),
        "DATUM effect_colours",
        _words(EFFECT_PALETTE),
        *_animations("effects", effects_sheet(), _FIXED, 0),
        ".global shadow_picture",
        f"shadow_picture = .Lpicture{SHADOW}",
        "DATUM scene_directory",
        *(f".long scenes{n}" for n in scenes),
        ".long 0",
        *(f'.section .scenes{n}, "a"\nDATUM scenes{n}\n.incbin "scenes{n}.bin"' for n in scenes),
    )


def scene_block(sample: Sample, number: int) -> bytes:
    """Filler shaped like scroll maps. Its kilobytes repeat, so the shipped program packs small."""
    cell = np.arange(64 * 256, dtype=np.int64).reshape(64, 256)
    page = cell // 256
    codes = 0x4100 + sample.tile_bias + page * 0x1C3 + cell % 256 // (1 + page % 3)
    pages = np.stack([codes, 0x0180 + (page + cell // 64) % 32], axis=-1).astype(">u2")
    turn = np.arange(sample.scene_sizes[number] // 1024, dtype=np.int64) + 977 * number
    return bytes(pages[(turn * turn * 37 + turn * 11) % 8191 % 64].tobytes())


def _animations(name: str, sheet: Sheet, list_type: int, bias: int) -> Iterator[str]:
    """List of groups -> list of animations -> 16-byte frames -> sprite lists."""
    numbers = {subject: number for number, subject in enumerate(sheet.pictures)}
    yield f"DATUM anims_{name}"
    yield from (f".word .Lgroup{n}-anims_{name}" for n in range(len(sheet.groups)))
    for n, group in enumerate(sheet.groups):
        yield f".Lgroup{n}:"
        yield from (f".word .L{animation.name}-.Lgroup{n}" for animation in group)
        for animation in group:
            yield f".L{animation.name}:"
            for index, key in enumerate(animation.keys, 1):
                last, picture = index == len(animation.keys), numbers[key.subject]
                yield f"1: .word {picture}, {key.frames | last << 15:#x}"
                yield f".long .Lpicture{picture}"
                if key.cue and name == "vesper":
                    yield 'PLANT pointer_lookalike, "a cue that reads as an address"'
                yield _words([key.cue, key.damage, 4 * key.hold, key.box])
            yield f".long .L{animation.name}" if animation.loops else ".long 1b"
    yield f"DATUM pictures_{name}"
    for number, blocks in enumerate(sheet.pictures.values()):
        yield f".Lpicture{number}: .word {list_type}, {len(blocks) - 1}"
        yield from (_words([b.x, b.y, b.tile - bias, b.attributes]) for b in blocks)


def _words(values: Iterable[int]) -> str:
    return ".word " + ", ".join(f"{value & 0xFFFF:#06x}" for value in values)


def _lines(*lines: str) -> str:
    return "\n".join(lines) + "\n"
