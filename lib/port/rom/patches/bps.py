"""BPS: the target as copies and literals, with the CRC-32 of the source, the target and itself."""

import struct
import zlib

import attrs

from port.core.errors import PatchError
from port.rom.layout import REGION_LIMIT

SIGNATURE = b"BPS1"
SOURCE_READ, TARGET_READ, SOURCE_COPY, TARGET_COPY = range(4)
_FOOTER = struct.Struct("<III")


class _Reader:
    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name, self.at = data, name, 0

    def take(self, size: int) -> bytes:
        if self.at + size > len(self.data):
            raise _damaged(self.name, "it ends too early")
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self) -> int:
        """Seven bits a byte, lowest first. The top bit marks the last; the others each add one."""
        value = 0
        for shift in range(0, 64, 7):
            (byte,) = self.take(1)
            value += (byte & 0x7F) << shift
            if byte & 0x80:
                return value
            value += 0x80 << shift
        raise _damaged(self.name, "a number never ends")

    def step(self) -> int:
        value = self.number()
        return -(value >> 1) if value & 1 else value >> 1


@attrs.frozen
class Bps:
    name: str
    source: tuple[int, int]  # size and CRC-32
    target: tuple[int, int]
    metadata: bytes = attrs.field(repr=False)
    actions: bytes = attrs.field(repr=False)

    def apply(self, source: bytes) -> bytes:
        if (found := (len(source), zlib.crc32(source))) != self.source:
            already = ", which is what it makes" if found == self.target else ""
            raise PatchError(
                f"{self.name} is for {described(self.source)}, not {described(found)}{already}",
                "Apply it to the clean revision that it was made for.",
            )
        reader, target = _Reader(self.actions, self.name), bytearray()
        in_source = in_target = 0
        while reader.at < len(self.actions):
            length, action = divmod(reader.number(), 4)
            length += 1
            if len(target) + length > self.target[0]:
                raise _damaged(self.name, "it writes past the size that it states")
            if action == SOURCE_READ:
                piece = source[len(target) : len(target) + length]
            elif action == TARGET_READ:
                piece = reader.take(length)
            elif action == SOURCE_COPY:
                in_source += reader.step()
                piece = source[in_source : in_source + length] if in_source >= 0 else b""
                in_source += length
            else:
                in_target += reader.step()
                piece = bytes(target[in_target : in_target + length]) if in_target >= 0 else b""
                if piece:  # a copy that overtakes itself repeats what it has copied
                    piece = (piece * -(-length // len(piece)))[:length]
                in_target += length
            if len(piece) != length:
                raise _damaged(self.name, "it copies from outside the file")
            target += piece
        if (len(target), zlib.crc32(target)) != self.target:
            raise _damaged(self.name, "what it makes does not have the checksum that it states")
        return bytes(target)


def read_bps(patch: bytes, name: str) -> Bps:
    if len(patch) < len(SIGNATURE) + 3 + _FOOTER.size:
        raise _damaged(name, "it ends too early")
    source_crc, target_crc, own_crc = _FOOTER.unpack(patch[-_FOOTER.size :])
    if zlib.crc32(patch[:-4]) != own_crc:
        raise _damaged(name, "its own checksum is wrong")
    reader = _Reader(patch[len(SIGNATURE) : -_FOOTER.size], name)
    source, target = (reader.number(), source_crc), (reader.number(), target_crc)
    if target[0] > REGION_LIMIT:
        raise PatchError(
            f"{name} makes a file of {target[0]:,} bytes; the limit is {REGION_LIMIT:,}",
            "Check that it is a patch for a ROM.",
        )
    metadata = reader.take(reader.number())
    return Bps(name, source, target, metadata, reader.data[reader.at :])


def described(checksum: tuple[int, int]) -> str:
    return f"a file of {checksum[0]:,} bytes with CRC-32 {checksum[1]:08x}"


def _damaged(name: str, why: str) -> PatchError:
    return PatchError(f"{name} is a damaged BPS patch: {why}", "Get the patch again.")
