"""Finding the bytes of a game among bytes that are about to be shared."""

from collections.abc import Iterator

import numpy as np

from port.rom.patches.matches import WINDOW, Index, common, windows

_VARIED = 4  # a run with no more distinct bytes than this is filler, and nobody's


def quotes(data: bytes, game: Index) -> Iterator[tuple[int, int, int]]:
    """The start, size and place in the game of each run of `data` that the game also has."""
    hits, done = np.flatnonzero(game.first_places(windows(data, 0, len(data))) >= 0), 0
    while (row := int(hits.searchsorted(done))) < len(hits):
        at = int(hits[row])
        found = (
            common(game.data, place, data, at, done)
            for place in game.places(data[at : at + WINDOW])
        )
        start, size, place = max(found, key=lambda run: run[1])
        if len(set(data[start : start + size])) > _VARIED:
            yield start, size, place
        done = start + size
