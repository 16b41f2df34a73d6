"""Tune the Python process for one short command. The library never does this to its caller."""

import atexit
import gc
import os

_YOUNG_OBJECTS = 100_000  # between collections; Python's own 700 makes hundreds during imports


def tune_process() -> None:
    # Nothing here does linear algebra, and numpy's threads for it spin on every core as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # spares a last search for cycles, which only frees memory
