"""MAME's CPS-2 sets. `python -m port.build.catalogue` regenerates catalogue.json."""

import functools
from importlib import resources

from port.rom.catalogue import Catalogue, KnownSet, parse_catalogue

# The program of the sound chip. MAME will not start without it, and non-merged sets carry it.
QSOUND_NAME, QSOUND_SIZE = "dl-1425.bin", 0x6000


@functools.cache
def catalogue() -> Catalogue:
    return parse_catalogue(resources.files(__package__).joinpath("catalogue.json").read_bytes())


def known_set(name: str) -> KnownSet:
    return catalogue().get(name)
