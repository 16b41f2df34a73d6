"""IPS: runs of bytes at 24-bit offsets. It has no checksum, so it cannot tell a wrong source."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from port.core.errors import PatchError
from port.core.words import counted

SIGNATURE, END = b"PATCH", b"EOF"
WRITE_LIMIT = 256 << 20  # by all records together: eight bytes of patch can write 64 KiB
RECORD_LIMIT = 1 << 20
_HEAD = struct.Struct(">BHH")  # the offset in two parts, and the size
_SHORTEST = _HEAD.size + 1
_END_OFFSET = int.from_bytes(END)


class Record(NamedTuple):
    offset: int
    data: bytes
    repeats: int = 1


@attrs.frozen
class Ips:
    name: str
    body: bytes = attrs.field(repr=False)  # the records as stored: a million objects would not fit
    reach: int  # the end of the furthest record
    cut_to: int | None = None  # the common extension: three bytes after EOF

    @property
    def records(self) -> Iterator[Record]:
        body, at = self.body, 0
        while at < len(body):
            offset, size = int.from_bytes(body[at : at + 3]), int.from_bytes(body[at + 3 : at + 5])
            repeats = 1 if size else int.from_bytes(body[at + 5 : at + 7])
            at += 5 + (size or 3)
            yield Record(offset, body[at - (size or 1) : at], repeats)

    def apply(self, source: bytes) -> bytes:
        """Later records win. A gap before a record past the end is filled with zeros."""
        target = bytearray(source.ljust(self.reach, b"\0"))
        for offset, data, repeats in self.records:
            target[offset : offset + len(data) * repeats] = data * repeats
        return bytes(memoryview(target)[: self.cut_to])


def read_ips(patch: bytes, name: str) -> Ips:
    end, reach = _walk(patch, name)
    rest = patch[end + len(END) :]
    if len(rest) not in (0, 3):
        raise PatchError(
            f"{name} has {counted(len(rest), 'byte')} after its EOF: it is damaged, or has a "
            "record at 0x454f46, which spells EOF and ends the patch for most patchers",
            "Ask for the patch as BPS.",
        )
    return Ips(name, patch[len(SIGNATURE) : end], reach, int.from_bytes(rest) if rest else None)


def _walk(patch: bytes, name: str) -> tuple[int, int]:
    """Where EOF is, and how far the records reach. It keeps nothing, so refusing costs nothing."""
    at, length, written, reach = len(SIGNATURE), len(patch), 0, 0
    for _ in range(RECORD_LIMIT + 1):
        if at + _SHORTEST > length:
            break
        high, low, size = _HEAD.unpack_from(patch, at)
        offset, end = high << 16 | low, at + 5 + (size or 3)
        if offset == _END_OFFSET or end > length:
            break
        if not (size := size or patch[at + 5] << 8 | patch[at + 6]):
            raise _damaged(name, f"the run at byte {at:#x} is empty")
        if (written := written + size) > WRITE_LIMIT:
            raise _damaged(name, f"it writes more than {WRITE_LIMIT >> 20} MiB")
        if offset + size > reach:
            reach = offset + size
        at = end
    else:
        raise PatchError(f"{name} has more than {RECORD_LIMIT:,} records", "Use a BPS patch.")
    if patch.startswith(END, at):
        return at, reach
    inside = f"it ends inside the record at byte {at:#x}"
    raise _damaged(name, inside if at < length else "it ends without EOF")


def _damaged(name: str, why: str) -> PatchError:
    return PatchError(f"{name} is a damaged IPS patch: {why}", "Get the patch again.")
