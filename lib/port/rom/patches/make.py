"""Writing IPS and BPS patches."""

import re
import struct
import zlib
from collections.abc import Iterable, Iterator

from port.core.errors import PatchError
from port.rom.patches import bps, ips
from port.rom.patches.matches import Piece, changed_runs

_IPS_END = 1 << 24
_RECORD = 0xFFFF
_EOF = int.from_bytes(ips.END)
_REPEATS = re.compile(rb"(.)\1{13,}", re.DOTALL)  # a shorter run costs more than it saves


def make_ips(old: bytes, new: bytes) -> bytes:
    runs = changed_runs(old, new, gap=6)  # a record's header has five bytes
    cut = len(new) < len(old)
    if (runs and runs[-1][1] > _IPS_END) or (cut and len(new) >= _IPS_END):
        far = runs[-1][1] - 1 if runs and runs[-1][1] > _IPS_END else len(new)
        raise PatchError(
            f"the files differ at {far:#x}, and IPS reaches only the first 16 MiB",
            "Make a BPS patch.",
        )
    records = (record for run in runs for record in _records(new, *run))
    return b"".join((ips.SIGNATURE, *records, ips.END, len(new).to_bytes(3) if cut else b""))


def _records(new: bytes, start: int, end: int) -> Iterator[bytes]:
    for run in _REPEATS.finditer(new, start, end):
        yield from _split(new, start, run.start(), repeats=False)
        yield from _split(new, *run.span(), repeats=True)
        start = run.end()
    yield from _split(new, start, end, repeats=False)


def _split(new: bytes, at: int, end: int, *, repeats: bool) -> Iterator[bytes]:
    while at < end:
        literal, stop = not repeats, min(at + _RECORD, end)
        if at == _EOF:  # that offset spells the terminator, so take the byte before it along
            at, literal, stop = at - 1, True, at + 1 if repeats else min(at - 1 + _RECORD, end)
        size = (stop - at).to_bytes(2)
        yield at.to_bytes(3) + (
            size + new[at:stop] if literal else b"\0\0" + size + new[at : at + 1]
        )
        at = stop


def make_bps(old: bytes, new: bytes, pieces: Iterable[Piece]) -> bytes:
    patch = bytearray(bps.SIGNATURE + _number(len(old)) + _number(len(new)) + _number(0))
    actions = {
        "kept": bps.SOURCE_READ,
        "literal": bps.TARGET_READ,
        "old": bps.SOURCE_COPY,
        "new": bps.TARGET_COPY,
    }
    reached = {"old": 0, "new": 0}
    for kind, start, size, at in pieces:
        patch += _number((size - 1) << 2 | actions[kind])
        if kind == "literal":
            patch += new[start : start + size]
        elif kind in reached:
            step, reached[kind] = at - reached[kind], at + size
            patch += _number(abs(step) << 1 | (step < 0))
    patch += struct.pack("<II", zlib.crc32(old), zlib.crc32(new))
    return bytes(patch + struct.pack("<I", zlib.crc32(patch)))


def _number(value: int) -> bytes:
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F)
        value = (value >> 7) - 1
    return bytes(digits) + bytes([value | 0x80])
