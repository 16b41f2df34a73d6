"""A fighter's sprites grouped into the pictures that they make, and its palettes."""

import bisect
from typing import NamedTuple

import attrs

from port.analysis.record_walk import SpriteUse, Walk, walk_fighter, walk_game
from port.analysis.rom import Rom
from port.boards.cps2.sprites import Block
from port.core.ranges import merged
from port.games.records import FIELD_SIZES, Game
from port.graphics.demand import block_of
from port.rom.image import Program

PALETTE_SIZE = 0x20  # bytes
Palette = tuple[int, ...]  # 16 colour words


class Placed(NamedTuple):
    """`x` and `y` run right and down, to the block's top left."""

    x: int
    y: int
    block: Block


@attrs.frozen
class Frames:
    frames: tuple[tuple[Placed, ...], ...]  # later sprites cover earlier ones
    palettes: tuple[Palette, ...]
    unplaced: int  # sprites whose format gives no x and y. Each is a frame of its own.
    unbanked: int  # sprites for which bank 0 stands in
    unread: int  # records


def palettes_in(data: bytes) -> tuple[Palette, ...]:
    words = [int.from_bytes(data[at : at + 2]) for at in range(0, len(data), 2)]
    return tuple(tuple(words[at : at + 16]) for at in range(0, len(words) - 15, 16))


def fighter_frames(program: Program, game: Game, id: int) -> Frames:
    """Sprite records that lie end to end are one frame. Frames come in the program's order."""
    found = walk_fighter(program, game, id)
    records = {use.format for use in found.sprites}
    starts = [span.start for span in merged(r.range for r in found.records if r.format in records)]
    frames: dict[object, dict[int, Placed]] = {}
    unplaced = 0
    for use in sorted(found.sprites, key=lambda use: use.address):
        block = block_of(use)
        if (place := _place(program, game, use)) is None:
            unplaced += 1
            frames[block] = {0: Placed(0, 0, block)}
        else:
            frame = frames.setdefault(bisect.bisect(starts, use.address), {})
            frame[use.address] = Placed(*place, block)
    return Frames(
        tuple(dict.fromkeys(tuple(frame.values()) for frame in frames.values())),
        _palettes(program, game, found),
        unplaced,
        sum(use.bank is None for use in found.sprites),
        len(found.stops),
    )


def game_palettes(rom: Rom) -> tuple[Palette, ...]:
    """Every declared palette of every fighter."""
    if (game := rom.game) is None or not any(each.palettes for each in game.records.values()):
        return ()
    program = rom.program
    return rom.once("palettes", lambda: _palettes(program, game, walk_game(program, game)))


def _place(program: Program, game: Game, use: SpriteUse) -> tuple[int, int] | None:
    record = game.records[use.format]
    fields, sprite = {field.name: field for field in record.fields}, record.sprite
    if not sprite or not (sprite.x and sprite.y and sprite.tile in fields):
        return None
    start = use.address - fields[sprite.tile].at
    x, y = (
        program.number(start + field.at, FIELD_SIZES[field.type], use.view, signed=True)
        for field in (fields[sprite.x], fields[sprite.y])
    )
    # The hardware keeps ten bits.
    return (x + 0x200) % 0x400 - 0x200, (y + 0x200) % 0x400 - 0x200


def _palettes(program: Program, game: Game, found: Walk) -> tuple[Palette, ...]:
    records = (r for r in found.records if r.format and game.records[r.format].palettes)
    return palettes_in(b"".join(program.read(r.start, r.range.size, r.view) for r in records))
