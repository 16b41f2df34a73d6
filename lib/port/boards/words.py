"""The ways in which a dump holds a 16-bit ROM."""

import contextlib

import numpy as np

from port.core.errors import PortError
from port.rom.containers import Container, Member

_MOST_NEIGHBOURS = 16  # more files of one size than this are a collection, and are not searched


def swapped(data: bytes) -> bytes:
    pairs = np.frombuffer(data, np.uint16, len(data) // 2)
    return pairs.byteswap().tobytes() + data[pairs.nbytes :]


def interleaved(even: bytes, odd: bytes) -> bytes:
    data = bytearray(2 * len(even))
    data[0::2], data[1::2] = even, odd
    return bytes(data)


def partners(container: Container) -> list[Member]:
    """The files beside a single file that have its size, and so could be its other half."""
    found: list[Member] = []
    for path in container.neighbours() if container.is_file else ():
        with contextlib.suppress(OSError, PortError):
            if path.stat().st_size == container.members[0].size and path.is_file():
                other = Container(path)
                found += other.members if other.is_file else ()
    return found if len(found) <= _MOST_NEIGHBOURS else []
