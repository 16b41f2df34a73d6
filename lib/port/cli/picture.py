"""`portkernel picture`."""

import argparse
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from port.cli.output import emit, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json, option
from port.cli.roms import FORMS, add_rom_options, load_argument, rom_options
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.result import Coverage, conclude
from port.measure.rom import Rom
from port.ops.arguments import parse_count
from port.ops.declare import vouched

if TYPE_CHECKING:
    from port.measure.tiles.frames import Palette
    from port.views.export import Drawing

_DUMP_LIMIT = 1 << 20
_PAGE = 0x400  # bytes of the objects' 32 palettes


@attrs.frozen
class Picture:
    out: str
    width: int
    height: int
    sha256: str
    sheet: str | None  # the keys under which `[sheets.NAME]` imports it
    stock_differs: int | None  # pixels, with --stock


def add(commands: Commands) -> None:
    examples = (
        "donor --fighter Vesper --out vesper.png",
        "host --range 0x3000:0x3200 --fighter Marlin --out tiles.png",
        "donor --fighter Vesper --swatches --out colours.png",
        "big.zip --board cps2-wide --object-ram frame.bin --stock --out compared.png",
    )
    parser = add_command(commands, "picture", run, run.__doc__, examples)
    parser.add_argument("rom", metavar="ROM", help=FORMS)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="The PNG to write.")
    parser.add_argument(
        "--fighter", metavar="ID", help="Its frames; with another subject, only its colours."
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--range", type=option(parse_range), metavar="START:END", help="These rows of tiles."
    )
    what.add_argument("--object-ram", type=Path, metavar="FILE", help="The sprites of this dump.")
    what.add_argument("--swatches", action="store_true", help="The palettes themselves.")
    colours = parser.add_mutually_exclusive_group()
    colours.add_argument(
        "--colours", metavar="ADDR[:END]", help="Take the palettes from here in the program."
    )
    colours.add_argument(
        "--palette-ram", type=Path, metavar="FILE", help="Take them from a dump of palette RAM."
    )
    parser.add_argument(
        "--palette", type=option(parse_count), default=0, metavar="N", help="Start at the Nth."
    )
    parser.add_argument(
        "--stock", action="store_true", help="Show what a stock board draws beside what was meant."
    )
    parser.add_argument(
        "--zoom", type=int, choices=range(1, 9), default=1, metavar="N", help="1-8."
    )
    add_json(parser)
    add_rom_options(parser)


def run(args: argparse.Namespace) -> int:
    """Write tiles, a fighter's frames, a screen of sprites or palettes as a PNG."""
    from port.store.atomic import write_bytes
    from port.views.pictures import png
    from port.views.sprites import check_size

    if args.out.suffix.lower() != ".png":
        raise ArgumentError(f"{args.out} is not named as a PNG", "End the name in .png.")
    with stdout_kept_clean():
        rom = load_argument(args.rom, args.root, rom_options(args))
    drawing = _draw(args, rom)
    width, height = (side * args.zoom for side in drawing.image.size)
    check_size(width, height)
    data = png(drawing.image, args.zoom)
    write_bytes(
        args.out, data, filter(None, (*rom.image.sources, args.object_ram, args.palette_ram))
    )
    sheet = drawing.sheet if args.zoom == 1 else None
    digest = hashlib.sha256(data).hexdigest()
    record = Picture(str(args.out), width, height, digest, sheet, drawing.differing)
    coverage = Coverage(f"drawing {drawing.subject} of {rom.image.name}", (), drawing.gaps)
    notes = [attrs.evolve(finding, severity="warning") for finding in rom.findings]
    result = conclude(record, (*notes, *drawing.findings), coverage, rom.inputs)
    return emit(args, vouched(result, ("tiles",)))


def _draw(args: argparse.Namespace, rom: Rom) -> "Drawing":
    from port.core.read import read_given
    from port.measure.fighters import fighter_id
    from port.views import export

    id = None if args.fighter is None else fighter_id(rom, args.fighter)
    palettes = _palettes(args, rom, id)
    if args.palette >= len(palettes) and (args.palette or args.swatches):
        raise ArgumentError(
            f"there is no palette {args.palette}: {len(palettes)} are known, counted from 0",
            "Give a fighter whose palettes are declared, --colours or --palette-ram.",
        )
    palettes = palettes[args.palette :]
    if args.swatches:
        if args.stock:
            raise ArgumentError("palettes look the same on every board", "Leave --stock out.")
        return export.draw_palettes(palettes)
    if args.range:
        return export.draw_tiles(rom, args.range, palettes, stock=args.stock)
    if args.object_ram:
        dump = read_given(args.object_ram, _DUMP_LIMIT).data
        return export.draw_screen(rom, dump, palettes, stock=args.stock)
    if id is None:
        raise ArgumentError(
            "nothing to draw", "Give --fighter, --range, --object-ram or --swatches."
        )
    return export.draw_fighter(rom, id, palettes, stock=args.stock)


def _palettes(args: argparse.Namespace, rom: Rom, id: int | None) -> tuple["Palette", ...]:
    from port.core.read import read_given
    from port.measure.tiles.frames import PALETTE_SIZE, palettes_in
    from port.views.export import frames_of

    if args.palette_ram:
        data = read_given(args.palette_ram, _DUMP_LIMIT).data
    elif args.colours and ":" in args.colours:
        span = parse_range(args.colours, rom.labels)
        data = rom.program.read(span.start, span.size, "data")
    elif args.colours:
        data = rom.program.read(parse_address(args.colours, rom.labels), PALETTE_SIZE, "data")
    else:
        return () if id is None else frames_of(rom, id).palettes
    if not data or len(data) % PALETTE_SIZE or len(data) > 64 * _PAGE:
        raise ArgumentError(
            f"{len(data):,} bytes are not palettes",
            f"Give a multiple of {PALETTE_SIZE:#x} bytes, up to {64 * _PAGE:#x}.",
        )
    return palettes_in(data)
