"""A set as the bytes of a zip. Deflating is the slow part of a build, so it is seldom repeated.

The zip is put together here because `zipfile` cannot copy a member as it is packed.
"""

import contextlib
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import attrs

from port.core.errors import PortError
from port.core.threads import in_threads
from port.rom.archives import Packed
from port.rom.containers import Container
from port.rom.romset import RomSet

_RAW = -zlib.MAX_WBITS
_FASTEST, _UTF8 = 0x0006, 0x0800  # flags; the first says which level of deflate was used
_DAY_ONE = 0x21  # 1980-01-01
_UNIX, _VERSION, _MODE = 3 << 8, 20, 0o100644 << 16


def deflated(data: bytes, *, fast: bool) -> Packed:
    level, flags = (1, _FASTEST) if fast else (zlib.Z_DEFAULT_COMPRESSION, 0)
    return Packed(zlib.compress(data, level, _RAW), len(data), zlib.crc32(data), flags)


def repacked(
    files: Mapping[str, bytes], host: RomSet | None, previous: Path | None = None
) -> dict[str, Packed]:
    """A file that the `host` has is copied as it is packed there.

    Another is copied from the `previous` output only if it was packed here, so a rebuild gives the
    bytes of a first build. It is found by its CRC, which can be forged: read the zip back.
    """
    before, earlier = host() if host else {}, {}
    with contextlib.suppress(PortError):
        members = Container(previous).members if previous else ()
        earlier = {(member.size, member.entry.crc32): member for member in members}

    def pack(name: str) -> Packed:
        data = files[name]
        if host and before.get(name) == data and (packed := host.packed(name)):
            return attrs.evolve(packed, flags=0)
        member = earlier.get((len(data), zlib.crc32(data))) if earlier else None
        if member and (packed := member.packed()) and packed.flags & _FASTEST == _FASTEST:
            return attrs.evolve(packed, flags=_FASTEST)
        return deflated(data, fast=True)

    return dict(zip(files, in_threads(pack, files), strict=True))


def zip_pieces(files: Mapping[str, Packed]) -> list[bytes]:
    """Members are sorted by name, and carry nothing of this machine or this moment."""
    pieces: list[bytes] = []
    directory, at = b"", 0
    for name, packed in sorted(files.items()):
        spelt, flags = name.encode(), packed.flags | (0 if name.isascii() else _UTF8)
        how = struct.pack("<5H", _VERSION, flags, zipfile.ZIP_DEFLATED, 0, _DAY_ONE)
        what = struct.pack("<3I2H", packed.crc32, len(packed.data), packed.size, len(spelt), 0)
        pieces += [b"PK\3\4" + how + what + spelt, packed.data]
        directory += b"PK\1\2" + struct.pack("<H", _UNIX | _VERSION) + how + what
        directory += struct.pack("<3H2I", 0, 0, 0, _MODE, at) + spelt
        at += len(pieces[-2]) + len(packed.data)
    end = struct.pack("<4H2IH", 0, 0, len(files), len(files), len(directory), at, 0)
    return [*pieces, directory, b"PK\5\6" + end]
