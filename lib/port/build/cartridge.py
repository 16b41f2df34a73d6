"""A Mega Drive header's checksum, which many games test before they start."""

from collections.abc import Iterator, Sequence

import attrs

from port.boards.megadrive import (
    CHECKSUM,
    LAST_ADDRESS,
    UNMAPPED_END,
    field,
    right_checksum,
    stated_end,
)
from port.build.built_set import Made
from port.core.address import hex_address
from port.core.result import Finding
from port.plan.model import Edit


def with_checksum(made: Made) -> Made:
    """A checksum that an edit writes stays: the planner has checked it."""
    ((name, program),) = made.files.items()
    right, found = right_checksum(made.before[name], program), field(program, CHECKSUM)
    made = attrs.evolve(made, findings=tuple(_end_findings(program, made.edits)))
    if right == found or any(edit.range.overlaps(CHECKSUM) for edit in made.edits):
        return made
    files = {name: program[: CHECKSUM.start] + right.to_bytes(2) + program[CHECKSUM.end :]}
    message = f"The header's checksum changes from {found:04x} to {right:04x}."
    note = Finding("checksum_repaired", "note", hex_address(CHECKSUM.start), message, "")
    return attrs.evolve(made, files=files, repaired=(CHECKSUM,), findings=(*made.findings, note))


def _end_findings(program: bytes, edits: Sequence[Edit]) -> Iterator[Finding]:
    place, last = hex_address(LAST_ADDRESS.start), field(program, LAST_ADDRESS)
    if len(program) > UNMAPPED_END:
        message = (
            f"The image runs past 4 MiB, which needs a mapper. The header's last address stays "
            f"{hex_address(last)}."
        )
        yield Finding("header_end", "warning", place, message, "Patch it if it should change.")
    elif (end := stated_end(program)) and (past := [e for e in edits if e.range.end > end]):
        message = f"{past[0].purpose} lies past the header's last address, {hex_address(last)}."
        yield Finding("header_end", "warning", place, message, "Patch it if it should change.")
