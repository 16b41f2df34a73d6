"""A bare 68000 image at a stated address."""

import hashlib
import struct

from port.boards.request import Request
from port.core.address import BUS_MASK, hex_address
from port.core.errors import ArgumentError, RomError
from port.core.ranges import Range
from port.core.words import some
from port.rom.containers import Container
from port.rom.dumps import SAVE, is_text_dump
from port.rom.image import Image, Program

VECTORS = Range(0, 0x100)  # the 64 that the processor itself uses


def load(container: Container, request: Request) -> Image:
    base = request.base
    if base is None:
        raise ArgumentError(
            f"{container.given} is a raw image, so only you know where it loads",
            "Give its address with --base ADDR.",
        )
    if len(container.members) != 1:
        names = some([member.entry.path for member in container.members]) or "nothing"
        raise RomError(f"a raw image is one file, but {container.given} holds {names}", "Name one.")
    (member,) = container.members
    if not member.size:
        raise RomError(f"{member.label} is empty", "Check the path.")
    if base < 0 or base % 2 or base + member.size > BUS_MASK + 1:
        raise ArgumentError(
            f"{member.label} ({member.size:,} bytes) cannot load at {hex_address(base)}",
            "Give an even base that keeps it within the 68000's 16 MiB.",
        )
    data = member.read()
    if is_text_dump(data):
        raise RomError(f"{member.label} is a dump as text, and not a raw image", SAVE)
    vectors = base == 0 and starts_with_vectors(data)
    program = Program(data, data, base, None, vectors, (VECTORS,) if vectors else ())
    return Image(
        container.name, "raw", program, hashlib.sha256(data).hexdigest(), (container.path,)
    )


def starts_with_vectors(data: bytes) -> bool:
    """An even stack, a start inside the image, and mostly plausible handlers for the faults."""
    if len(data) <= VECTORS.end:
        return False
    stack, start, *handlers = struct.unpack_from(">12I", data)

    def inside(address: int) -> bool:
        return address % 2 == 0 and VECTORS.end <= address < len(data)

    plausible = sum(inside(handler) or handler in (0, 0xFFFFFFFF) for handler in handlers)
    return stack % 2 == 0 and inside(start) and plausible > len(handlers) / 2
