"""A Mega Drive header's checksum, which many games test before they start."""

from collections.abc import Iterator, Sequence

import numpy as np

from port.boards.megadrive import HEADER
from port.build.made import Made
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.plan.model import Edit

_CHECKSUM, _LAST_ADDRESS = Range(0x18E, 0x190), Range(0x1A4, 0x1A8)
_WITHOUT_MAPPER = 4 << 20


def with_checksum(name: str, host: bytes, program: bytes, edits: Sequence[Edit]) -> Made:
    """A checksum that an edit writes is the porter's, and stays."""
    # Games sum up to the header's last address, and tools up to the end of the file.
    stated = _stated_end(host)
    by_header = stated is not None and _sum(host, stated) == _field(host, _CHECKSUM)
    end = (_stated_end(program) if by_header else None) or len(program)
    right, found = _sum(program, end), _field(program, _CHECKSUM)
    findings, place = list(_end_findings(program, edits)), hex_address(_CHECKSUM.start)
    repaired: tuple[Range, ...] = ()
    if right != found and any(edit.range.overlaps(_CHECKSUM) for edit in edits):
        message = f"The config sets the checksum to {found:04x}, and the words sum to {right:04x}."
        remedy = "Drop that edit, and the build sets it."
        findings.append(Finding("checksum_wrong", "warning", place, message, remedy))
    elif right != found:
        program = program[: _CHECKSUM.start] + right.to_bytes(2) + program[_CHECKSUM.end :]
        message = f"The header's checksum changes from {found:04x} to {right:04x}."
        findings.append(Finding("checksum_repaired", "note", place, message, ""))
        repaired = (_CHECKSUM,)
    return Made(
        "megadrive", {name: program}, {name: host}, repaired=repaired, findings=tuple(findings)
    )


def _field(data: bytes, span: Range) -> int:
    return int.from_bytes(data[span.start : span.end])


def _stated_end(data: bytes) -> int | None:
    end = _field(data, _LAST_ADDRESS) + 1
    return end if HEADER.end < end <= len(data) else None


def _sum(data: bytes, end: int) -> int:
    words = data[HEADER.end : end] + bytes(end % 2)
    return int(np.frombuffer(words, ">u2").sum(dtype=np.uint64)) & 0xFFFF


def _end_findings(program: bytes, edits: Sequence[Edit]) -> Iterator[Finding]:
    place, last = hex_address(_LAST_ADDRESS.start), _field(program, _LAST_ADDRESS)
    if len(program) > _WITHOUT_MAPPER:
        message = (
            f"The image runs past 4 MiB, which needs a mapper. The header's last address stays "
            f"{hex_address(last)}."
        )
        yield Finding("header_end", "warning", place, message, "Patch it if it should change.")
    elif (end := _stated_end(program)) and (past := [e for e in edits if e.range.end > end]):
        message = f"{past[0].purpose} lies past the header's last address, {hex_address(last)}."
        yield Finding("header_end", "warning", place, message, "Patch it if it should change.")
