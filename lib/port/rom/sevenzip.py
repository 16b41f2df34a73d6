"""A look at a 7z directory before py7zr reads it.

py7zr makes lists as long as the directory says, so forty bytes could take all memory.
"""

import io
import struct
from typing import Any, BinaryIO

_START = struct.Struct("<12xQQ4x")  # the directory's offset and size
_HEADER, _MAIN, _FILES, _PACKS, _FOLDERS, _SUBSTREAMS, _SIZES, _CRCS = 1, 4, 5, 6, 7, 8, 9, 10
_COUNTS, _ENCODED = 13, 23
_MOST_STREAMS = 64  # of one folder; 7-Zip's own limit
_METHODS = {"00", "21", "030101", "040202", "06f10701"}  # stored, LZMA2, LZMA, bzip2, a password
_METHODS |= {"030401", "04f71102"}  # PPMd, Brotli
# Deflate, Deflate64 and Zstandard: py7zr expands all that it gives them, whatever size is stated.
_GREEDY = {"040108", "040109", "04f71101"}
_SIP = 1024  # bytes, of which none of them can make more than 32 MiB
_FILTERS = {"03", "03030103", "03030205", "03030401", "03030501", "03030701", "03030805"}
# py7zr reads none of these, but 7-Zip uses them only for a program that lies beside the ROMs.
_FILTERS |= {"0303011b", "0a", "0b"}


class TooMany(Exception):
    pass


class TooLarge(Exception):
    pass


class OtherMethod(Exception):
    pass


def check_directory(file: BinaryIO, most_files: int, most_bytes: int) -> None:
    """Damage raises whatever it happens to."""
    offset, size = _START.unpack(file.read(_START.size))
    if size > most_bytes:
        raise TooLarge
    file.seek(_START.size + offset)
    data = file.read(size)
    if data[:1] == bytes([_ENCODED]):
        walk = _Walk(data[1:], most_files)
        if walk.streams() > most_bytes:
            raise TooLarge
        if walk.greedy:  # py7zr reads the directory before it can be held back
            raise OtherMethod
        data = _unpacked(file, data[1:])
    if data[:1] == bytes([_HEADER]):
        walk = _Walk(data[1:], most_files)
        if walk.takes(_MAIN):
            walk.streams()
        if walk.takes(_FILES):
            walk.count()
    file.seek(0)


def hold_back(archive: Any) -> None:
    """Feed a greedy method in sips, so that py7zr stops soon after the stated size."""
    streams, pack = archive.header.main_streams, 0
    for folder in streams.unpackinfo.folders if streams else ():
        if any(coder["method"].hex() in _GREEDY for coder in folder.coders):
            folder.get_decompressor(streams.packinfo.packsizes[pack]).block_size = _SIP
        pack += len(folder.packed_indices)


def _unpacked(file: BinaryIO, description: bytes) -> bytes:
    from py7zr import archiveinfo

    streams = archiveinfo.HeaderStreamsInfo.retrieve(io.BytesIO(description))
    [folder], packs = streams.unpackinfo.folders, streams.packinfo
    file.seek(_START.size + packs.packpos)
    decoder: Any = folder.get_decompressor(packs.packsizes[0])
    data, size = b"", folder.unpacksizes[-1]
    while len(data) < size:
        before = file.tell()
        data += (more := decoder.decompress(file, max_length=size - len(data)))
        if not more and file.tell() == before:
            raise ValueError("its directory ends too early")
    return data


class _Walk:
    """Follows 7zFormat.txt, keeping only counts."""

    def __init__(self, data: bytes, most: int) -> None:
        self._data, self._at, self._most = data, 0, most
        self.greedy = False

    def takes(self, mark: int) -> bool:
        found = self._data[self._at] == mark
        self._at += found
        return found

    def number(self) -> int:
        """The first byte's leading ones say how many more follow."""
        first = self._bytes(1)[0]
        more = 8 - (first ^ 0xFF).bit_length()
        return int.from_bytes(self._bytes(more), "little") | (first & 0x7F >> more) << 8 * more

    def count(self, so_far: int = 0) -> int:
        if (count := self.number()) + so_far > self._most:
            raise TooMany
        return count

    def streams(self) -> int:
        """Returns the size of what they unpack to, at most."""
        size, checked, folders = 0, list[bool](), list[int]()
        if self.takes(_PACKS):
            self.number()
            packs = self.count()
            self._sum(packs if self.takes(_SIZES) else 0)
            self._crcs(packs)
        if self.takes(_FOLDERS):
            self._bytes(1)
            count = self.count()
            self._expect_zero()  # they are here, and not in another stream
            outputs = 0
            for _ in range(count):
                folders.append(1)
                if (outputs := outputs + self._folder()) > 8 * self._most:
                    raise TooMany
            self._bytes(1)
            size, checked = self._sum(outputs), self._crcs(count)
        if self.takes(_SUBSTREAMS):
            total = 0
            for index in range(len(folders) if self.takes(_COUNTS) else 0):
                folders[index] = self.count(total)
                total += folders[index]
            self._sum(sum(n - 1 for n in folders if n) if self.takes(_SIZES) else 0)
            self._crcs(sum(n for n, has in zip(folders, checked, strict=True) if n != 1 or not has))
        self._expect_zero()
        return size

    def _folder(self) -> int:
        inputs = outputs = 0
        methods = []
        for _ in range(min(self.number(), _MOST_STREAMS + 1)):
            flags = self._bytes(1)[0]
            if (method := self._bytes(flags & 0x0F).hex() or "00") not in _FILTERS:
                methods.append(method)
            takes, gives = (self.number(), self.number()) if flags & 0x10 else (1, 1)
            inputs, outputs = inputs + takes, outputs + gives
            self._bytes(self.number() if flags & 0x20 else 0)
            if not (takes and gives and max(inputs, outputs) <= _MOST_STREAMS):
                raise ValueError("a folder has too many coders")
        if len(methods) == 1 and methods[0] in _GREEDY:  # after another, it would get no sips
            self.greedy = True
        elif not _METHODS.issuperset(methods):
            raise OtherMethod
        packed = inputs - (outputs - 1)
        self._sum(2 * (outputs - 1) + (packed if packed > 1 else 0))
        return outputs

    def _crcs(self, count: int) -> list[bool]:
        """Which items have one. They come last in their section."""
        has = [False] * count
        if self.takes(_CRCS):
            size = -(-count // 8)
            bits = b"\xff" * size if self._bytes(1)[0] else self._bytes(size)
            has = [bool(bits[n // 8] & 0x80 >> n % 8) for n in range(count)]
            self._bytes(4 * sum(has))
        self._expect_zero()
        return has

    def _sum(self, count: int) -> int:
        return sum(self.number() for _ in range(count))

    def _expect_zero(self) -> None:
        if not self.takes(0):
            raise ValueError("its directory has an unknown part")

    def _bytes(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise ValueError("its directory ends too early")
        self._at += size
        return self._data[self._at - size : self._at]
