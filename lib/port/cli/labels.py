"""`portkernel labels`: write a label script for MAME's debugger, Ghidra or radare2."""

import argparse
from collections import Counter
from collections.abc import Mapping

import attrs

from port.cli.output import emit, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json, add_out
from port.cli.rom_options import FORMS, add_rom_options, load_argument, rom_options
from port.core.result import Coverage, conclude
from port.ops.support.declare import with_findings, with_receipts


@attrs.frozen
class Labels:
    format: str
    out: str
    written: Mapping[str, int]  # by kind


def add(commands: Commands) -> None:
    examples = ("mvsc.zip --format mame --out mvsc.cmd", "host --format ghidra --out labels.py")
    parser = add_command(commands, "labels", run, examples)
    parser.add_argument("rom", metavar="ROM", help=FORMS)
    parser.add_argument(
        "--format", required=True, choices=("mame", "ghidra", "radare2"), help="Whose script."
    )
    add_out(parser)
    add_json(parser)
    add_rom_options(parser)


def run(args: argparse.Namespace) -> int:
    """Write labels and comments as a script for MAME's debugger, Ghidra or radare2."""
    from port.analysis.listing.annotations import notes
    from port.analysis.survey_report.findings import key_findings
    from port.store.outputs import write_output
    from port.views.labels import script

    with stdout_kept_clean():
        rom = load_argument(args.rom, args.root, rom_options(args))
    # MAME shows comments only in its disassembly, so those on RAM would never be seen.
    chosen = [
        note for note in notes(rom) if args.format != "mame" or rom.program.holds(note.address)
    ]
    text = script(args.format, chosen).encode()
    write_output(args.out, text, rom.image.sources, force=args.force, shareable=True)
    record = Labels(args.format, str(args.out), dict(Counter(note.kind for note in chosen)))
    coverage = Coverage(f"writing the labels of {rom.image.name}")
    result = conclude(record, key_findings(rom.survey), coverage, rom.inputs)
    return emit(args, with_receipts(with_findings(result, rom.findings), ("read",)))
