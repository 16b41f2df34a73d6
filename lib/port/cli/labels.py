"""`portkernel labels`: write a label script for MAME's debugger, Ghidra or radare2."""

from collections import Counter
from collections.abc import Mapping

import attrs

from port.cli.parser import JSON, OUT, Args, Command, value
from port.cli.rom_options import ONE_ROM, rom_of
from port.core.result import Coverage, Result, conclude
from port.ops.support.declare import with_findings, with_receipts


@attrs.frozen
class Labels:
    format: str
    out: str
    written: Mapping[str, int]  # by kind


_EXAMPLES = ("mvsc.zip --format mame --out mvsc.cmd", "host --format ghidra --out labels.py")
_FORMAT = value(
    "--format", None, "Whose script.", required=True, choices=("mame", "ghidra", "radare2")
)


@Command("labels", _EXAMPLES, [ONE_ROM, _FORMAT, OUT, JSON])
def run(args: Args) -> Result[Labels]:
    """Write labels and comments as a script for MAME's debugger, Ghidra or radare2."""
    from port.analysis.listing.annotations import notes
    from port.analysis.survey_report.findings import key_findings
    from port.store.outputs import write_output
    from port.views.labels import script

    rom = rom_of(args)
    # MAME shows comments only in its disassembly, so those on RAM would never be seen.
    chosen = [
        note for note in notes(rom) if args.format != "mame" or rom.program.holds(note.address)
    ]
    text = script(args.format, chosen).encode()
    write_output(args.out, text, rom.image.sources, force=args.force, shareable=True)
    record = Labels(args.format, str(args.out), dict(Counter(note.kind for note in chosen)))
    coverage = Coverage(f"writing the labels of {rom.image.name}")
    result = conclude(record, key_findings(rom.survey), coverage, rom.inputs)
    return with_receipts(with_findings(result, rom.findings), ("read",))
