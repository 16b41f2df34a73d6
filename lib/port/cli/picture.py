"""`portkernel picture`: write tiles, frames, a screen or palettes as a PNG."""

import attrs

from port.cli.parser import FORCE, JSON, Args, Command, count, file, flag, one_of, value
from port.cli.rom_options import ONE_ROM, rom_of
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.read import read_given
from port.core.result import Result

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


@Command(
    "picture",
    (
        "donor --fighter Vesper --out vesper.png",
        "host --range 0x3000:0x3200 --fighter Marlin --out tiles.png",
        "donor --fighter Vesper --swatches --out colours.png",
        "big.zip --board cps2-wide --object-ram frame.bin --stock --out compared.png",
    ),
    [
        ONE_ROM,
        file("--out", "The PNG to write.", required=True),
        FORCE,
        value("--fighter", "FIGHTER", "Its frames; with another subject, only its colours."),
        one_of(
            value("--range", "START:END", "These rows of tiles.", parse_range),
            file("--object-ram", "The sprites of this dump."),
            flag("--swatches", "The palettes themselves."),
        ),
        one_of(
            value("--colours", "ADDR[:END]", "Take the palettes from here in the program."),
            file("--palette-ram", "Take them from a dump of palette RAM."),
        ),
        count("--palette", "Start at the Nth.", default=0),
        flag("--stock", "Show what a stock board draws beside what was meant."),
        value("--zoom", "N", "1-8.", int, choices=range(1, 9), default=1),
        JSON,
    ],
)
def run(args: Args) -> Result[PictureFile]:
    """Write tiles, a fighter's frames, a screen of sprites or palettes as a PNG."""
    from port.store.outputs import write_output
    from port.views.draw import picture

    if args.out.suffix.lower() != ".png":
        raise ArgumentError(f"{args.out} is not named as a PNG", "End the name in .png.")
    rom = rom_of(args)
    files = {name: path for name in _DUMPS if (path := getattr(args, name))}
    given = {name: getattr(args, name) for name in _OPTIONS}
    given |= {name: read_given(path, _DUMP_LIMIT).data for name, path in files.items()}
    result = picture(rom, **given)
    drawn = attrs.asdict(result.result)
    inputs = (*rom.image.sources, *files.values())
    write_output(args.out, drawn.pop("png"), inputs, force=args.force)
    record = PictureFile(str(args.out), **drawn)
    return Result(result.status, result.findings, result.coverage, result.meta, record)
