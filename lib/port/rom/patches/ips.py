"""IPS: runs of bytes at 24-bit offsets. It has no checksum, so it cannot tell a wrong source."""

from typing import NamedTuple

import attrs

from port.core.errors import PatchError

SIGNATURE, END = b"PATCH", b"EOF"
WRITE_LIMIT = 256 << 20  # by all records together: eight bytes of patch can write 64 KiB
RECORD_LIMIT = 1 << 20


class Record(NamedTuple):
    offset: int
    data: bytes
    repeats: int = 1


@attrs.frozen
class Ips:
    name: str
    records: tuple[Record, ...] = attrs.field(repr=False)
    cut_to: int | None = None  # the common extension: three bytes after EOF

    def apply(self, source: bytes) -> bytes:
        """Later records win. A gap before a record past the end is filled with zeros."""
        target = bytearray(source)
        for offset, data, repeats in self.records:
            target += bytes(max(offset - len(target), 0))
            target[offset : offset + len(data) * repeats] = data * repeats
        return bytes(target[: self.cut_to])


def _check_limits(patch: bytes, name: str) -> None:
    """A quick pass of its own, so that a refusal costs no memory."""
    at, last, written = len(SIGNATURE), len(patch) - 8, 0
    for _ in range(RECORD_LIMIT + 1):
        if at > last or written > WRITE_LIMIT or patch.startswith(END, at):
            break
        size = patch[at + 3] << 8 | patch[at + 4]
        written += size or patch[at + 5] << 8 | patch[at + 6]
        at += 5 + (size or 3)
    else:
        raise PatchError(f"{name} has more than {RECORD_LIMIT:,} records", "Use a BPS patch.")
    if written > WRITE_LIMIT:
        raise PatchError(
            f"{name} is a damaged IPS patch: it writes more than {WRITE_LIMIT >> 20} MiB",
            "Get the patch again.",
        )


def read_ips(patch: bytes, name: str) -> Ips:
    def damaged(why: str) -> PatchError:
        return PatchError(f"{name} is a damaged IPS patch: {why}", "Get the patch again.")

    _check_limits(patch, name)
    records, at = [], len(SIGNATURE)
    while patch[at : at + 3] != END:
        if at >= len(patch):
            raise damaged("it ends without EOF")
        offset, size = int.from_bytes(patch[at : at + 3]), int.from_bytes(patch[at + 3 : at + 5])
        end = at + 5 + (size or 3)
        if end > len(patch):
            raise damaged(f"it ends inside the record at byte {at:#x}")
        repeats = 1 if size else int.from_bytes(patch[at + 5 : at + 7])
        if not repeats:
            raise damaged(f"the run at byte {at:#x} is empty")
        records.append(Record(offset, patch[end - (size or 1) : end], repeats))
        at = end
    rest = patch[at + 3 :]
    if len(rest) not in (0, 3):
        raise PatchError(
            f"{name} has {len(rest):,} bytes after its EOF: it is damaged, or has a record at "
            "0x454f46, which spells EOF and ends the patch for most patchers",
            "Ask for the patch as BPS.",
        )
    return Ips(name, tuple(records), int.from_bytes(rest) if rest else None)
