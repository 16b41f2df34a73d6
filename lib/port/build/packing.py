"""A set as the bytes of a zip. Deflating is the slow part of a build, so it is seldom repeated.

The zip is put together here because `zipfile` cannot copy a member as it is packed.
"""

import contextlib
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, TypeVar

import attrs

from port.core.errors import PortError
from port.core.read import open_given

T = TypeVar("T")
R = TypeVar("R")
_RAW = -zlib.MAX_WBITS
_FASTEST, _UTF8 = 0x0006, 0x0800  # flags; the first says which level of deflate was used
_DAY_ONE = 0x21  # 1980-01-01
_UNIX, _VERSION, _MODE = 3 << 8, 20, 0o100644 << 16
_LOCAL_HEADER = 30


@attrs.frozen
class _Packed:
    data: bytes
    flags: int


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For zlib and hashlib, which free the GIL."""
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(work, items))


def zip_pieces(
    files: Mapping[str, bytes],
    before: Mapping[str, bytes],
    hosts: Iterable[Path] = (),
    previous: Path | None = None,
) -> list[bytes]:
    """Members are sorted by name, and carry nothing of this machine or this moment.

    A file that is as `before` is copied from one of the `hosts`. Another is copied from the
    `previous` output only if it was packed here, so a rebuild gives the bytes of a first build.
    Copies are found by their CRC, which can be forged: read the zip back before trusting it.
    """
    hosts = tuple(hosts)

    def pack(name: str) -> tuple[int, _Packed]:
        data, crc32 = files[name], zlib.crc32(files[name])
        found = (_copied(path, len(data), crc32, 0) for path in hosts if before.get(name) == data)
        packed = next(filter(None, found), None)
        packed = packed or (_copied(previous, len(data), crc32, _FASTEST) if previous else None)
        return crc32, packed or _Packed(zlib.compress(data, 1, _RAW), _FASTEST)

    pieces: list[bytes] = []
    directory, at = b"", 0
    for name, (crc32, packed) in zip(sorted(files), in_threads(pack, sorted(files)), strict=True):
        spelt, flags = name.encode(), packed.flags | (0 if name.isascii() else _UTF8)
        how = struct.pack("<5H", _VERSION, flags, zipfile.ZIP_DEFLATED, 0, _DAY_ONE)
        what = struct.pack("<3I2H", crc32, len(packed.data), len(files[name]), len(spelt), 0)
        pieces += [b"PK\3\4" + how + what + spelt, packed.data]
        directory += b"PK\1\2" + struct.pack("<H", _UNIX | _VERSION) + how + what
        directory += struct.pack("<3H2I", 0, 0, 0, _MODE, at) + spelt
        at += len(pieces[-2]) + len(packed.data)
    end = struct.pack("<4H2IH", 0, 0, len(files), len(files), len(directory), at, 0)
    return [*pieces, directory, b"PK\5\6" + end]


def _copied(path: Path, size: int, crc32: int, flags: int) -> _Packed | None:
    """A member with these `flags`, as it is packed. Whatever is no sound zip has none."""
    unsound = PortError, zipfile.BadZipFile, struct.error, ValueError, NotImplementedError
    with contextlib.suppress(*unsound), open_given(path) as file:
        for member in zipfile.ZipFile(file).infolist():
            stated = member.compress_type, member.file_size, member.CRC, member.flag_bits & flags
            if stated == (zipfile.ZIP_DEFLATED, size, crc32, flags):
                return _Packed(_as_packed(file, member), flags)
    return None


def _as_packed(file: BinaryIO, member: zipfile.ZipInfo) -> bytes:
    file.seek(member.header_offset)
    name, extra = struct.unpack("<26x2H", file.read(_LOCAL_HEADER))
    file.seek(name + extra, 1)
    return file.read(min(member.compress_size, 2 * member.file_size + 64))
