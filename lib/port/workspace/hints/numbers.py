"""Parse hex addresses as other tools and people write them."""

import re
from collections.abc import Iterable

from port.core.address import BUS_MASK
from port.core.errors import FormatError

MARKED = r"(?:(?:0x|\$)[0-9a-f]{1,16}|[0-9][0-9a-f]{0,16}h)"
BARE = r"[0-9a-f]{1,16}"


def is_marked(token: str) -> bool:
    return re.fullmatch(MARKED, token, re.IGNORECASE) is not None


def from_hex(token: str) -> int:
    return int(token.strip("$hH"), 16)


def shows_hex(tokens: Iterable[str]) -> bool:
    """Do these unmarked numbers show that they are hex, by a letter or by padding?"""
    return any(not token.isdecimal() or (token[0] == "0" and len(token) > 3) for token in tokens)


def on_bus(value: int) -> int | None:
    """The 24-bit address, also of one that is sign-extended as $ffff8000 is. Else None."""
    return value & BUS_MASK if value >> 24 in (0, 0xFF, 0xFF_FFFF_FFFF) else None


def bad_line(file: str, number: int, line: str, fault: str, remedy: str) -> FormatError:
    return FormatError(f"{file}, line {number}: {line.strip()[:60]!r} {fault}", remedy)


def unknown_base(file: str, number: int, line: str) -> FormatError:
    return bad_line(file, number, line, "could be hex or decimal", "Write 0x or $ before hex.")
