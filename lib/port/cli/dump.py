"""`portkernel dump`: write a ROM's program or graphics to a file."""

import hashlib

import attrs

from port.boards.cps2.reset import reset_findings
from port.cli.parser import JSON, OUT, Args, Command, value
from port.cli.rom_options import ONE_ROM, rom_of
from port.core.result import Coverage, Result, conclude
from port.ops.support.declare import with_receipts


@attrs.frozen
class Dump:
    view: str
    out: str
    size: int
    sha256: str


_EXAMPLES = ("mvsc.zip --view opcode --out mvsc.op", "host --view gfx --out tiles.bin")
_ABOUT_VIEW = "The program as instructions see it (decrypted), as stored, or the graphics."
_VIEW = value("--view", None, _ABOUT_VIEW, required=True, choices=("opcode", "data", "gfx"))


@Command("dump", _EXAMPLES, [ONE_ROM, _VIEW, OUT, JSON])
def run(args: Args) -> Result[Dump]:
    """Write the program in 68000 byte order, or the unshuffled graphics."""
    from port.store.outputs import write_output

    rom = rom_of(args)
    image = rom.image
    data = image.dump(args.view)
    write_output(args.out, data, image.sources, force=args.force)
    record = Dump(args.view, str(args.out), len(data), hashlib.sha256(data).hexdigest())
    coverage = Coverage(f"writing the {args.view} view of {image.name}")
    notes = list(image.findings)  # the file is written whatever loading left out or assumed
    for wrong in reset_findings(image):  # only the opcode view goes through the key
        notes.append(wrong if args.view == "opcode" else attrs.evolve(wrong, severity="warning"))
    return with_receipts(conclude(record, notes, coverage, rom.inputs), ("games",))
