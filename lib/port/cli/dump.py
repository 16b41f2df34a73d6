"""`portkernel dump`: write a ROM's program or graphics to a file."""

import argparse
import hashlib

import attrs

from port.boards.cps2.reset import reset_findings
from port.cli.output import emit, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json, add_out
from port.cli.rom_options import FORMS, add_rom_options, load_argument, rom_options
from port.core.result import Coverage, conclude
from port.ops.support.declare import with_receipts


@attrs.frozen
class Dump:
    view: str
    out: str
    size: int
    sha256: str


def add(commands: Commands) -> None:
    examples = ("mvsc.zip --view opcode --out mvsc.op", "host --view gfx --out tiles.bin")
    parser = add_command(commands, "dump", run, examples)
    parser.add_argument("rom", metavar="ROM", help=FORMS)
    parser.add_argument(
        "--view",
        required=True,
        choices=("opcode", "data", "gfx"),
        help="The program as instructions see it (decrypted), as stored, or the graphics.",
    )
    add_out(parser)
    add_json(parser)
    add_rom_options(parser)


def run(args: argparse.Namespace) -> int:
    """Write the program in 68000 byte order, or the unshuffled graphics."""
    from port.store.outputs import write_output

    with stdout_kept_clean():
        rom = load_argument(args.rom, args.root, rom_options(args))
    image = rom.image
    data = image.dump(args.view)
    write_output(args.out, data, image.sources, force=args.force)
    record = Dump(args.view, str(args.out), len(data), hashlib.sha256(data).hexdigest())
    coverage = Coverage(f"writing the {args.view} view of {image.name}")
    notes = list(image.findings)  # the file is written whatever loading left out or assumed
    for wrong in reset_findings(image):  # only the opcode view goes through the key
        notes.append(wrong if args.view == "opcode" else attrs.evolve(wrong, severity="warning"))
    return emit(args, with_receipts(conclude(record, notes, coverage, rom.inputs), ("games",)))
