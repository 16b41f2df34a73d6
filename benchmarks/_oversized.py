"""Small files that ask for far too much, put together from each format's specification."""

import functools
import hashlib
import io
import json
import lzma
import struct
import zipfile
import zlib

MIB, GIB = 1 << 20, 1 << 30
ROM = b"\x4e\x75" * (MIB // 2)


def zipped(files):
    with zipfile.ZipFile(memory := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return memory.getvalue()


@functools.cache
def deflated_zeros(size):
    packer = zlib.compressobj(9, wbits=-15)
    block = packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    return block * (size // MIB) + packer.flush()


def zip_of_zeros(size, stated):
    data = bytearray(zipped({"a.03": deflated_zeros(size)}))
    entry = data.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, entry + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<I", data, entry + 24, stated)
    return data


def zip_of_many(count):
    """One entry over and over, which is far quicker to make than as many files."""
    data = zipped({"a": b""})
    start, end = data.index(b"PK\x01\x02"), data.index(b"PK\x05\x06")
    directory = data[start:end] * count
    return (
        data[:start]
        + directory
        + data[end : end + 12]
        + struct.pack("<IIH", len(directory), start, 0)
    )


def wide(number):
    """As 7z stores it."""
    return b"\xff" + struct.pack("<Q", number)


def seven(header, packed=b""):
    start = struct.pack("<QQI", len(packed), len(header), zlib.crc32(header))
    return (
        b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + packed + header
    )


def streams(packed, coder, stated):
    return (
        b"\6\0\1\x09"
        + wide(len(packed))
        + b"\0\7\x0b\1\0\1"
        + coder
        + b"\x0c"
        + wide(stated)
        + b"\0"
    )


def seven_of(packed, coder, stated, attributes=0x20):
    file = b"\5\1\x11\5\0a\0\0\0\x15\6\1\0" + struct.pack("<I", attributes) + b"\0"
    return seven(
        b"\1\4" + streams(packed, coder, stated) + b"\x08\x0a\1CRC!\0\0" + file + b"\0", packed
    )


@functools.cache
def lzma2_zeros(size):
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0}]
    return lzma.compress(bytes(MIB), lzma.FORMAT_RAW, filters=filters)[:-1] * (size // MIB) + b"\0"


LZMA2, HUGE_LZMA2, DEFLATE = b"\x21\x21\1\x10", b"\x21\x21\1\x27", b"\3\4\1\x08"
ZSTD = b"\x24\4\xf7\x11\1\3\1\5\3"
LINK = 0o120777 << 16 | 0x8000


def varying(number):
    """As BPS stores it."""
    return (
        bytes([number | 0x80])
        if number < 0x80
        else bytes([number & 0x7F]) + varying((number >> 7) - 1)
    )


def bps(stated, copied):
    """Takes one byte of the source, and then repeats it."""
    body = b"BPS1" + b"".join(map(varying, (len(ROM), stated, 0, 0, copied - 1 << 2 | 3, 0)))
    body += struct.pack("<II", zlib.crc32(ROM), 0)
    return body + struct.pack("<I", zlib.crc32(body))


def package(writes):
    needed = {"name": "rom.bin", "board": "raw", "base_address": "0x0"}
    needed["sha256"] = hashlib.sha256(ROM).hexdigest()
    head = {"format": 1, "build": "b", "host": "h", "board": "raw", "content_sha256": ""}
    return json.dumps(head | {"sets": {"h": needed}, "writes": writes}).encode()


def copying(times):
    copy = {"set": "h", "view": "data", "start": "0x0", "size": hex(len(ROM))}
    return package(
        [{"view": "data", "at": "0x0", "purpose": "p", "parts": [{"copy": copy}] * times}]
    )


def png(side, *more):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 3, 0, 0, 0)
    pixels = b"IDAT\x78\x9c" + deflated_zeros(GIB)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, (head, b"PLTE\0\0\0", *more, pixels, b"IEND"))
    )


def zstd_zeros(size):
    """A frame of blocks that each repeat one byte 131,072 times."""
    return b"\x28\xb5\x2f\xfd\0\x38" + b"\2\0\x10\0" * (size >> 17) + b"\1\0\0"


def seven_of_zeros(size, stated, coder=LZMA2, attributes=0x20):
    pack = {DEFLATE: deflated_zeros, ZSTD: zstd_zeros}.get(coder, lzma2_zeros)
    return seven_of(pack(size), coder, stated, attributes)


def seven_with_directory(size):
    packed = lzma2_zeros(size)
    return seven(b"\x17" + streams(packed, LZMA2, size) + b"\0", packed)


def ips(record, times=1):
    return b"PATCH" + bytes.fromhex(record) * times + b"EOF"
