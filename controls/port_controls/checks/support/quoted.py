"""Looking for a game's bytes in a port package, with none of the code that made it."""

import re
from collections.abc import Iterable

import numpy as np

RUN = 15  # bytes: the shortest run that docs/patches.md promises to keep out
_WORD = 8  # every run holds an aligned word of this size
_FILLER = 4  # byte values


def literals(text: str) -> list[bytes]:
    """Whatever in the file reads as hex, under any key."""
    return [bytes.fromhex(found) for found in re.findall(r"(?:[0-9a-fA-F]{2})+", text)]


def runs_in(pieces: Iterable[bytes]) -> list[bytes]:
    runs = (piece[at : at + RUN] for piece in pieces for at in range(len(piece) - RUN + 1))
    return sorted({run for run in runs if len(set(run)) > _FILLER})


def quoted(runs: list[bytes], region: bytes) -> set[bytes]:
    """Those of `runs` that lie anywhere in `region`."""
    words = {run[at : at + _WORD] for run in runs for at in range(_WORD)}
    wanted = np.sort(np.frombuffer(b"".join(words) + bytes(_WORD), np.uint64))
    held = np.frombuffer(region, np.uint64, len(region) // _WORD)
    nearest = wanted.take(wanted.searchsorted(held), mode="clip")
    common = {word.tobytes() for word in np.unique(held[held == nearest])}
    likely = (run for run in runs if any(run[at : at + _WORD] in common for at in range(_WORD)))
    return {run for run in likely if run in region}
