"""Spreading a file's bytes over a region, and gathering them again."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from port.rom.layout import BANK, STEPS, Part


def place(region: NDArray[np.uint8], part: Part, data: bytes, base: int = 0) -> None:
    """Spread a file over its region, or over the piece of it that starts at `base`."""
    for cells, at in _cells(region, part, base):
        cells[:] = np.frombuffer(data, _file_type(part), cells.size, at)


def extract(region: NDArray[np.uint8], part: Part) -> bytes:
    """Gather a file from its region."""
    lanes = _cells(region, part, 0)
    return b"".join(cells.astype(_file_type(part)).tobytes() for cells, _ in lanes)


def write_back(piece: NDArray[np.uint8], part: Part, data: bytearray, base: int) -> None:
    """The inverse of `place`: update a file from the piece of its region that starts at `base`."""
    for cells, at in _cells(piece, part, base):
        np.frombuffer(data, _file_type(part), cells.size, at)[:] = cells


def _file_type(part: Part) -> str:
    return {"swapped": ">u2", "word_of_8": "<u2"}.get(part.load, "u1")


def _cells(
    region: NDArray[np.uint8], part: Part, base: int
) -> Iterator[tuple[NDArray[np.unsignedinteger], int]]:
    """Views of the region that hold the file's bytes, each with its offset in the file."""
    width, stride = STEPS[part.load]
    head = min(BANK, part.size) if part.load == "banked" else part.size
    for offset, at, size in ((0, 0, head), (2 * BANK, head, part.size - head)):
        start = part.offset + offset - base
        skipped = max(-(start // stride), 0)
        span = region[start + skipped * stride :][: max(size // width - skipped, 0) * stride]
        if len(span):
            cells = span[: len(span) // width * width].view(f"<u{width}")[:: stride // width]
            yield cells, at + skipped * width
