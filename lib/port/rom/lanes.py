"""Spreading a file's bytes over a region, and gathering them again."""

import numpy as np
from numpy.typing import NDArray

from port.rom.layout import BANK, STEPS, Part


def place(region: NDArray[np.uint8], part: Part, data: bytes) -> None:
    """Spread a file over its region."""
    at = 0
    for cells in _cells(region, part):
        cells[:] = np.frombuffer(data, _file_type(part), cells.size, at)
        at += cells.nbytes


def extract(region: NDArray[np.uint8], part: Part) -> bytes:
    """Gather a file from its region."""
    return b"".join(cells.astype(_file_type(part)).tobytes() for cells in _cells(region, part))


def _file_type(part: Part) -> str:
    return {"swapped": ">u2", "word_of_8": "<u2"}.get(part.load, "u1")


def _cells(region: NDArray[np.uint8], part: Part) -> list[NDArray[np.unsignedinteger]]:
    """Views of the region that hold the file's bytes, in file order."""
    span = region[part.offset : part.end]
    if part.load == "banked":
        return [span[:BANK], span[2 * BANK :]]
    width, stride = STEPS[part.load]
    return [span.view(f"<u{width}")[:: stride // width]]
