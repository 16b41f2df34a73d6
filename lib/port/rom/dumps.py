"""Dumps of memory: raw bytes, or the text that MAME's `dump` command writes."""

import re

from port.core.errors import FormatError

# An address, groups of digits with one space between them, and perhaps the same bytes as ASCII.
_ROW = re.compile(
    r"([0-9A-F]{4,16}): {1,2}((?:[0-9A-F]{2})+(?: (?:[0-9A-F]{2})+)*)(?:  .*)? *", re.I
)
_TEXT = re.compile(r"[^\0-\x08\x0b-\x0c\x0e-\x1f\x7f-\x9f]*")
_SHORTEST_LINE = 32  # a few bytes of a binary dump may all be printable
_CONTAINERS = {b"\x89PNG\r\n": "PNG", b"PK\3\4": "zip", b"MAMESAVE": "MAME saved state"}
SAVE = "In MAME's debugger, `save FILE,ADDRESS,LENGTH` writes the bytes themselves."


def dump_bytes(data: bytes, name: str) -> bytes:
    """The memory that a dump holds. Other text, and other known files, are refused."""
    for signature, kind in _CONTAINERS.items():
        if data.startswith(signature):
            raise FormatError(f"{name} is a {kind} file, and not a dump of memory", SAVE)
    if (text := _as_text(data)) is None:
        return data
    memory, first = bytearray(), None
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        if not (row := _ROW.fullmatch(line)):
            raise FormatError(f"{name} is text, and line {number} is no row of a MAME dump", SAVE)
        first = int(row[1], 16) if first is None else first
        if int(row[1], 16) != first + len(memory):
            raise FormatError(f"{name}, line {number}: it does not follow the row before", SAVE)
        memory += bytes.fromhex(row[2])
    return bytes(memory)


def is_text_dump(data: bytes) -> bool:
    text = _as_text(data[:256])
    return text is not None and _ROW.fullmatch(text.partition("\n")[0].rstrip("\r")) is not None


def _as_text(data: bytes) -> str | None:
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        return None
    long_enough = len(text) >= _SHORTEST_LINE or "\n" in text
    return text if long_enough and _TEXT.fullmatch(text) and (text.isascii() or not wide) else None
