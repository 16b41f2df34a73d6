"""Addresses that MAME saw a program use, stored so that controls need not wait for MAME.

A trace proves that an address is in use, and says nothing about those it did not reach.
`python -m port_controls.inputs record` makes them again.
"""

import json
import zlib
from pathlib import Path

import numpy as np

from port.core.codec import check_format
from port.core.errors import FormatError
from port.core.read import read_inside
from port.rig.probes import Addresses
from port.store.atomic import write_bytes
from port_controls.inputs.cache import Binary

_FORMAT = 1
_FOLDER = Path(__file__).parent / "traces"


def load(binary: Binary, kind: str) -> Addresses:
    file = read_inside(_FOLDER, _name(binary, kind))
    stored = file.json()
    check_format(stored, _FORMAT, file.name)
    if stored["sha256"] != binary.identity.sha256:
        raise FormatError(f"{file.name} is the trace of another image", "Record it again.")
    bits = np.frombuffer(zlib.decompress(bytes.fromhex(stored["deflated_bitmap"])), np.uint8)
    return np.flatnonzero(np.unpackbits(bits)).astype(np.int64) + binary.base


def store(binary: Binary, kind: str, addresses: Addresses) -> int:
    """Keep those of `addresses` that lie in `binary`, and return how many they are."""
    used = np.isin(np.arange(binary.span.start, binary.span.end), addresses)
    count = int(used.sum())
    stored = {
        "format": _FORMAT,
        "sha256": binary.identity.sha256,
        "addresses": count,
        "deflated_bitmap": zlib.compress(np.packbits(used).tobytes(), 9).hex(),
    }
    write_bytes(_FOLDER / _name(binary, kind), f"{json.dumps(stored, indent=1)}\n".encode())
    return count


def _name(binary: Binary, kind: str) -> str:
    return f"{Path(binary.identity.name).stem}.{kind}.json"
