"""Mega Drive cartridges: plain, byte-swapped or SMD, told apart by where the header's SEGA is."""

import hashlib
from collections.abc import Iterator

import numpy as np

from port.boards.raw import starts_with_vectors
from port.boards.request import Request
from port.boards.words import swapped
from port.core.address import BUS_MASK
from port.core.errors import RomError
from port.core.ranges import Range
from port.core.words import some
from port.rom.containers import Container, Member
from port.rom.image import Image, Program

HEADER = Range(0, 0x200)  # the vectors, then the cartridge's description
CHECKSUM, LAST_ADDRESS = Range(0x18E, 0x190), Range(0x1A4, 0x1A8)
UNMAPPED_END = 4 << 20  # a console reads no further without a mapper
_SMD_HEADER, _SMD_BLOCK = 0x200, 0x4000
_MOST_FILES = 8  # more than this is a collection, and is not searched


def load(container: Container, request: Request) -> Image | None:
    members = [m for m in container.members if HEADER.end <= m.size <= BUS_MASK + 1]
    found = {m: data for m in members if len(members) <= _MOST_FILES and (data := _plain(m))}
    if len(found) > 1:
        raise RomError(
            f"{container.given} holds several cartridges: {some([m.entry.path for m in found])}",
            "Give the path of one.",
        )
    if not found and request.board is None:
        return None
    data = next(iter(found.values())) if found else _headerless(container, members)
    program = Program(data, data, has_vectors=True, reserved=(HEADER,))
    digest = hashlib.sha256(data).hexdigest()
    return Image(container.name, "megadrive", program, digest, (container.path,))


def _plain(member: Member) -> bytes | None:
    return next((data for data in _readings(member) if b"SEGA" in data[0x100:0x105]), None)


def _readings(member: Member) -> Iterator[bytes]:
    stored = member.read()
    yield stored
    yield swapped(stored)

    # After the copier's header, each block holds its odd bytes and then its even ones.
    half, body = _SMD_BLOCK // 2, stored[_SMD_HEADER:]
    if len(body) % _SMD_BLOCK == 0:
        data = bytearray(len(body))
        for at in range(0, len(body), _SMD_BLOCK):
            data[at + 1 : at + _SMD_BLOCK : 2] = body[at : at + half]
            data[at : at + _SMD_BLOCK : 2] = body[at + half : at + _SMD_BLOCK]
        yield bytes(data)
    elif body[0x80:0x82] + body[half + 0x80 : half + 0x82] == b"EASG":
        raise RomError(f"{member.label} is an SMD dump that ends inside a block", "Copy it again.")


def _headerless(container: Container, members: list[Member]) -> bytes:
    """Some unlicensed cartridges lack the word SEGA. Their vectors still show the byte order."""
    fitting = list(filter(starts_with_vectors, _readings(members[0]))) if len(members) == 1 else []
    if len(fitting) != 1:
        raise RomError(
            f"{container.given} has no Mega Drive header in plain, byte-swapped or SMD form",
            "For a bare 68000 image, use --board raw --base ADDR.",
        )
    return fitting[0]


def field(data: bytes, span: Range) -> int:
    return int.from_bytes(data[span.start : span.end])


def stated_end(data: bytes) -> int | None:
    """The end of the ROM by its header, if the file has it."""
    end = field(data, LAST_ADDRESS) + 1
    return end if HEADER.end < end <= len(data) else None


def right_checksum(host: bytes, program: bytes) -> int:
    """Games sum up to the header's last address, and tools to the end. `host` shows which."""
    stated = stated_end(host)
    by_header = stated is not None and _sum(host, stated) == field(host, CHECKSUM)
    return _sum(program, (stated_end(program) if by_header else None) or len(program))


def _sum(data: bytes, end: int) -> int:
    words = data[HEADER.end : end] + bytes(end % 2)
    return int(np.frombuffer(words, ">u2").sum(dtype=np.uint64)) & 0xFFFF
