"""Draw each kind of picture: tiles, a fighter's frames, a screen or swatches."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np
from PIL import Image

from port.analysis.record_walk import walk_rows
from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.profiles import STOCK, profile
from port.boards.cps2.sprites import LIST_SIZE, SHEET_WIDTH, Block, iter_entries
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.core.result import Finding, Gap
from port.core.words import counted, some
from port.fighters.discovery.run import known_game
from port.fighters.ownership.cast import Cast
from port.graphics import hazards, object_ram
from port.graphics.census import graphics_of, lazy_graphics
from port.graphics.demand import spell, spell_range
from port.graphics.frames import Frames, Palette, Placed, fighter_frames
from port.views import sprites
from port.views.sprites import Canvas


@attrs.frozen
class Drawing:
    image: Image.Image
    subject: str
    sheet: str | None = None  # the keys under which `[sheets.NAME]` imports it
    differing: int | None = None  # pixels that a stock board draws otherwise, if compared
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()


def frames_of(rom: Rom, id: int) -> Frames:
    if (game := known_game(rom)) is None:
        raise ArgumentError(
            f"nothing is declared about the fighters of {rom.image.name}",
            "Name its plugin or base, or give a range of tiles or a dump of object RAM.",
        )
    return fighter_frames(rom.program, game, id)


def draw_tiles(
    rom: Rom, tiles: Range, palettes: Sequence[Palette] = (), *, stock: bool = False
) -> Drawing:
    """The rows of the sheet that hold `tiles`, in the first of `palettes`."""
    graphics, board = graphics_of(rom), profile(rom.image.board)
    if not tiles.size or tiles.end > min(len(graphics) // TILE_SIZE, board.tiles):
        last = spell(min(len(graphics) // TILE_SIZE, board.tiles))
        cause = f"{spell_range(tiles)} is not a range of the tiles of {rom.image.name}"
        raise ArgumentError(cause, f"They end at {last}. An enlarged set needs its --board.")
    rule = sprites.stock_rule(graphics)

    def instead(tile: int) -> int | None:
        shown = sprites.on_stock([Placed(0, 0, Block(tile))], board)
        return rule(shown[0].block)[0] if shown else None

    meant = sprites.tile_rows(graphics, tiles)
    other = sprites.tile_rows(graphics, tiles, instead) if stock else None
    sheet = f'replace = "{spell(tiles.start - tiles.start % SHEET_WIDTH)}"'
    return _drawing(f"the tiles {spell_range(tiles)}", meant, other, _from(0, palettes), sheet)


def draw_fighter(
    rom: Rom,
    id: int,
    palettes: Sequence[Palette] | None = None,
    *,
    stock: bool = False,
    most: int | None = None,
) -> Drawing:
    """Every frame that its rows lead to, or the first `most`, by default in its own colours."""
    found, graphics, board = frames_of(rom, id), graphics_of(rom), profile(rom.image.board)
    if not found.frames:
        raise ArgumentError(
            f"the rows of id {id:#04x} lead to no sprite record",
            "Declare a sprite format, or give a range of tiles or a dump of object RAM.",
        )
    subject = f"{counted(len(found.frames), 'frame')} of id {id:#04x}"
    if most is not None and most < len(found.frames):
        found, subject = attrs.evolve(found, frames=found.frames[:most]), f"{most:,} of {subject}"
    grid = sprites.grid_for(found.frames)
    meant, other = sprites.frame_sheet(graphics, found.frames, grid), None
    blocks = {sprite.block for frame in found.frames for sprite in frame}
    if stock:
        # A set that was loaded as stock may still name a bank that only a larger board has.
        writer = board if all(b.tile < board.tiles for b in blocks) else profile("cps2-turbo")
        shown = [sprites.on_stock(frame, writer) for frame in found.frames]
        other = sprites.frame_sheet(graphics, shown, grid, sprites.stock_rule(graphics))
    slots = sprites.slots_in(meant)
    sheet = f"cell = {list(grid.cell)}, origin = {list(grid.origin)}"
    sheet += f", palettes = {len(slots)}" * (len(slots) > 1)
    colours = _from(slots[0], found.palettes if palettes is None else palettes)
    drawing = _drawing(subject, meant, other, colours, sheet)
    gaps = (*drawing.gaps, *frame_gaps(found))
    return attrs.evolve(drawing, findings=absent_tiles(rom, blocks), gaps=gaps)


def borrowed_art(rom: Rom, id: int) -> Iterator[Finding]:
    """Warn if the id's sprites or palettes are reached by another fighter's pointers."""
    if (game := rom.game) is None:
        return
    cast, tables = Cast(rom.program, game, also=[id]), defaultdict(list)
    for row in cast.rows_of(id):
        if row.target is not None and (first := cast.holders(row)[0]) != id:
            walk = walk_rows(rom.program, game, [row])
            formats = (game.records[record.format] for record in walk.records if record.format)
            if any(format.sprite or format.palettes for format in formats):
                tables[first].append(row.table.name)
    for first, names in tables.items():
        message = (
            f"In {some(names)}, {cast.name(id)} is an alias of {cast.name(first)}, "
            "whose art is shown."
        )
        step = f"`portkernel rows --fighter {id:#04x}` lists all that it shares."
        yield Finding("fighter_is_alias", "warning", f"{id:#04x}", message, step)


def frame_gaps(found: Frames) -> list[Gap]:
    gaps = (
        (found.unplaced, "where {} go", "their format has no x and y, so each is shown alone"),
        (found.unbanked, "the bank of {}", "no bank table has a row for it; bank 0 stands in"),
    )
    said = [Gap(what.format(counted(n, "sprite")), why) for n, what, why in gaps if n]
    if found.unread:
        said.append(Gap(counted(found.unread, "record"), "they could not be read"))
    return said


def draw_screen(
    rom: Rom, dump: bytes, palettes: Sequence[Palette] = (), *, stock: bool = False
) -> Drawing:
    """The sprites of one list of object RAM, without the scroll layers."""
    graphics, board = graphics_of(rom), profile(rom.image.board)
    dump = object_ram.read_dump(dump)
    if len(dump) > LIST_SIZE or object_ram.looks_swapped(dump, board):
        what = "holds several lists" if len(dump) > LIST_SIZE else "has its byte pairs swapped"
        raise ArgumentError(f"the dump {what}", f"Save {LIST_SIZE:#x} bytes, in 68000 byte order.")
    shown = sprites.on_screen(iter_entries(dump), board)
    meant, other = sprites.blank(*sprites.SCREEN), None
    sprites.paint(meant, graphics, shown, wraps=True)
    if stock:
        other, rule = sprites.blank(*sprites.SCREEN), sprites.stock_rule(graphics)
        sprites.paint(
            other, graphics, sprites.on_screen(iter_entries(dump), STOCK), rule, wraps=True
        )
    drawing = _drawing(counted(len(shown), "sprite"), meant, other, _from(0, palettes), None)
    gap = Gap("scroll layers and offset registers", "object RAM does not hold them", needed=False)
    absent = absent_tiles(rom, {sprite.block for sprite in shown})
    return attrs.evolve(drawing, findings=absent, gaps=(*drawing.gaps, gap))


def draw_palettes(palettes: Sequence[Palette]) -> Drawing:
    return Drawing(sprites.swatches(palettes), counted(len(palettes), "palette"))


def _from(first: int, palettes: Sequence[Palette]) -> dict[int, Palette]:
    return dict(enumerate(palettes, first))


def absent_tiles(rom: Rom, blocks: set[Block]) -> tuple[Finding, ...]:
    region = lazy_graphics(rom).size // TILE_SIZE
    tiles = {tile for block in blocks for tile in sprites.as_meant(block) if tile >= region}
    return (hazards.absent(len(tiles), rom.image.name, region),) if tiles else ()


def _drawing(
    subject: str,
    meant: Canvas,
    stock: Canvas | None,
    palettes: Mapping[int, Palette],
    sheet: str | None,
) -> Drawing:
    image, gaps = sprites.coloured(meant, palettes), []
    if unknown := [slot for slot in sprites.slots_in(meant) if slot not in palettes]:
        why = "none was declared or given, so false colours stand in"
        gaps.append(Gap(f"the colours of {counted(len(unknown), 'palette')}", why, needed=False))
    if stock is None:
        return Drawing(image, subject, sheet if image.mode == "P" else None, gaps=tuple(gaps))
    pair = {"What was meant": image, "What a stock board draws": sprites.coloured(stock, palettes)}
    differing = int(np.count_nonzero(meant != stock))
    return Drawing(sprites.side_by_side(pair), subject, None, differing, gaps=tuple(gaps))
