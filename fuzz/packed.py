"""Making and mutating the binary formats whose checksums would turn a blind change away."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping
from random import Random

import py7zr

from fuzz.target import Blind

_NAMES = ("a/", "__MACOSX/", "../", "\\", ".", "\xe9", ".zip", ".ips", ".key", ".03", ".13m", "-p2")
_PNG_SIGNATURE = 8


def zipped(files: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)
    return file.getvalue()


def seven_zipped(files: Mapping[str, bytes], method: int, *, packed_header: bool = False) -> bytes:
    with py7zr.SevenZipFile(file := io.BytesIO(), "w", filters=[{"id": method}]) as archive:
        archive.set_encoded_header_mode(packed_header)
        for name, data in files.items():
            archive.writestr(data, name)
    return file.getvalue()


def members(data: bytes, random: Random, blind: Blind) -> bytes:
    """A sound zip of other members."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        name = random.choice(list(files))
    except (zipfile.BadZipFile, IndexError):
        files, name = {"a": data}, "a"
    old, choice = files[name], random.random()
    if choice < 0.3:
        del files[name]
    if 0.1 < choice < 0.5:
        odd = random.choice(_NAMES)
        names = (odd + name, name + odd, name.upper(), blind(name.encode()).decode(errors="ignore"))
        files[random.choice(names).replace("\0", "")[:200] or "a"] = old
    elif choice > 0.75:
        files[name] = blind(old[:0x400]) + old[0x400:]
    elif choice > 0.5:
        files[name] = random.choice((b"", old[:-1], old[: len(old) // 2], old * 2))[: 1 << 20]
    return zipped(files)


def seven_zip(data: bytes, random: Random, blind: Blind) -> bytes:
    """A changed header, with the start header's size and checksums made to fit it."""
    start = 32 + int.from_bytes(data[12:20], "little")
    if start >= len(data) or random.random() < 0.2:
        return blind(data)
    header = blind(data[start:])
    pointer = data[12:20] + struct.pack("<QI", len(header), zlib.crc32(header))
    return data[:8] + struct.pack("<I", zlib.crc32(pointer)) + pointer + data[32:start] + header


def bps(data: bytes, random: Random, blind: Blind) -> bytes:
    body = blind(data[:-12]) + data[-12:-4]
    return body + struct.pack("<I", zlib.crc32(body)) if random.random() < 0.9 else blind(data)


def png(data: bytes, random: Random, blind: Blind) -> bytes:
    chunks, at = [], _PNG_SIGNATURE
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunks.append((kind, data[at + 8 : at + 8 + size]))
        at += 12 + size
    if not chunks or random.random() < 0.1:
        return blind(data)
    kind, body = chunks.pop(index := random.randrange(len(chunks)))
    if (choice := random.random()) < 0.1:
        kind = random.choice((b"tRNS", b"PLTE", b"acTL", b"fcTL", b"iCCP", b"zTXt", b"IHDR"))
    if choice < 0.95:
        chunks.insert(index, (kind, deflated(body, blind) if kind == b"IDAT" else blind(body)))
    return data[:_PNG_SIGNATURE] + b"".join(
        struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))
        for kind, body in chunks
    )


def deflated(data: bytes, blind: Blind) -> bytes:
    try:
        return zlib.compress(blind(zlib.decompressobj().decompress(data, 1 << 16)))
    except zlib.error:
        return blind(data)
