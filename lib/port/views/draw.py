"""`port.picture`: check the options, and draw the PNG."""

import hashlib

import attrs

from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, parse_range
from port.core.result import Coverage, Finding, Result, conclude
from port.fighters.lookup import fighter_id
from port.graphics.frames import PALETTE_SIZE, Palette, palettes_in
from port.ops.support.declare import with_receipts
from port.rom.dumps import dump_bytes
from port.views import picture_kinds
from port.views.pictures import png
from port.views.sprites import check_size
from port.workspace.argument_checks import checked

_MOST_COLOURS = 64 * 0x400  # bytes: 64 pages of 32 palettes
_ZOOMS = range(1, 9)


@attrs.frozen
class Picture:
    width: int
    height: int
    sha256: str
    sheet: str | None  # the keys under which `[sheets.NAME]` imports it
    stock_differs: int | None  # pixels, with `stock`
    png: bytes = attrs.field(repr=False)


@checked
def picture(
    rom: Rom,
    *,
    fighter: int | str | None = None,
    range: Range | str | None = None,
    object_ram: bytes | None = None,
    swatches: bool = False,
    colours: Range | int | str | None = None,
    palette_ram: bytes | None = None,
    palette: int = 0,
    stock: bool = False,
    zoom: int = 1,
) -> Result[Picture]:
    """Draw tiles, a fighter's frames, a screen of sprites or palettes. `result.png` is the file.

    Args:
        rom: The game whose graphics are drawn.
        fighter: Its frames; with another subject, only its colours.
        range: These rows of tiles.
        object_ram: The sprites of this dump.
        swatches: The palettes themselves.
        colours: Take the palettes from this address or range of the program.
        palette_ram: Take them from this dump.
        palette: Start at this one, counted from 0.
        stock: Show what a stock board draws beside what was meant.
        zoom: 1 to 8.
    """
    if (range is not None) + (object_ram is not None) + swatches > 1:
        raise ArgumentError("a picture has one subject", "Give a range, object RAM or swatches.")
    if colours is not None and palette_ram is not None:
        raise ArgumentError("the palettes are given twice", "Give colours or palette RAM.")
    if not isinstance(zoom, int) or zoom not in _ZOOMS:
        raise ArgumentError(f"{zoom!r} is not a zoom", "Give a whole number from 1 to 8.")
    id = None if fighter is None else fighter_id(rom, fighter)
    palettes = _palettes(rom, id, colours, palette_ram)
    if (palette or swatches) and not 0 <= palette < len(palettes):
        raise ArgumentError(
            f"there is no palette {palette}: {len(palettes)} are known, counted from 0",
            "Give a fighter whose palettes are declared, --colours or --palette-ram.",
        )
    palettes = palettes[palette:]
    if swatches:
        if stock:
            raise ArgumentError("palettes look the same on every board", "Leave --stock out.")
        drawing = picture_kinds.draw_palettes(palettes)
    elif range is not None:
        drawing = picture_kinds.draw_tiles(rom, parse_range(range), palettes, stock=stock)
    elif object_ram is not None:
        drawing = picture_kinds.draw_screen(rom, object_ram, palettes, stock=stock)
    elif id is not None:
        drawing = picture_kinds.draw_fighter(rom, id, palettes, stock=stock)
    else:
        raise ArgumentError(
            "nothing to draw", "Give --fighter, --range, --object-ram or --swatches."
        )
    if id is not None:
        findings = (*picture_kinds.borrowed_art(rom, id), *drawing.findings)
        drawing = attrs.evolve(drawing, findings=findings)
    return _result(rom, drawing, zoom, from_program=id is not None or colours is not None)


def _result(
    rom: Rom, drawing: picture_kinds.Drawing, zoom: int, *, from_program: bool
) -> Result[Picture]:
    width, height = (side * zoom for side in drawing.image.size)
    check_size(width, height)
    data, sheet = png(drawing.image, zoom), drawing.sheet if zoom == 1 else None
    digest = hashlib.sha256(data).hexdigest()
    record = Picture(width, height, digest, sheet, drawing.differing, data)
    coverage = Coverage(f"drawing {drawing.subject} of {rom.image.name}", (), drawing.gaps)
    # Doubts about the program do not touch a picture that was drawn from the graphics alone.
    notes = [f if from_program else attrs.evolve(f, severity="warning") for f in rom.findings]
    if drawing.differing:
        message = (
            f"A stock board draws {drawing.differing:,} pixels differently from what was meant."
        )
        step = "`portkernel tiles` says which boards can draw them."
        notes.append(Finding("stock_differs", "warning", rom.image.name, message, step))
    return with_receipts(
        conclude(record, (*notes, *drawing.findings), coverage, rom.inputs), ("tiles",)
    )


def _palettes(
    rom: Rom, id: int | None, colours: Range | int | str | None, data: bytes | None
) -> tuple[Palette, ...]:
    if isinstance(colours, Range) or (isinstance(colours, str) and ":" in colours):
        span = parse_range(colours, rom.labels)
        data = rom.program.read(span.start, span.size, "data")
    elif colours is not None:
        data = rom.program.read(parse_address(colours, rom.labels), PALETTE_SIZE, "data")
    elif data is None:
        return () if id is None else picture_kinds.frames_of(rom, id).palettes
    else:
        data = dump_bytes(data, "the palette RAM")
    if not data or len(data) % PALETTE_SIZE or len(data) > _MOST_COLOURS:
        raise ArgumentError(
            f"{len(data):,} bytes are not palettes",
            f"Give a multiple of {PALETTE_SIZE:#x} bytes, up to {_MOST_COLOURS:#x}.",
        )
    return palettes_in(data)
