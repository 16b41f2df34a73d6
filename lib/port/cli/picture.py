"""`portkernel picture`: write tiles, frames, a screen or palettes as a PNG."""

import argparse
from pathlib import Path

import attrs

from port.cli.output import emit, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_force, add_json, option
from port.cli.rom_options import FORMS, add_rom_options, load_argument, rom_options
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.read import read_given
from port.core.result import Result
from port.ops.support.arguments import parse_count

_DUMP_LIMIT = 1 << 20
_DUMPS = ("object_ram", "palette_ram")
_OPTIONS = ("fighter", "range", "swatches", "colours", "palette", "stock", "zoom")


@attrs.frozen
class PictureFile:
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
    parser = add_command(commands, "picture", run, examples)
    parser.add_argument("rom", metavar="ROM", help=FORMS)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="The PNG to write.")
    add_force(parser)
    parser.add_argument(
        "--fighter", metavar="FIGHTER", help="Its frames; with another subject, only its colours."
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
    from port.store.outputs import write_output
    from port.views.draw import picture

    if args.out.suffix.lower() != ".png":
        raise ArgumentError(f"{args.out} is not named as a PNG", "End the name in .png.")
    with stdout_kept_clean():
        rom = load_argument(args.rom, args.root, rom_options(args))
    files = {name: path for name in _DUMPS if (path := getattr(args, name))}
    given = {name: getattr(args, name) for name in _OPTIONS}
    given |= {name: read_given(path, _DUMP_LIMIT).data for name, path in files.items()}
    result = picture(rom, **given)
    drawn = attrs.asdict(result.result)
    inputs = (*rom.image.sources, *files.values())
    write_output(args.out, drawn.pop("png"), inputs, force=args.force)
    record = PictureFile(str(args.out), **drawn)
    return emit(args, Result(result.status, result.findings, result.coverage, result.meta, record))
