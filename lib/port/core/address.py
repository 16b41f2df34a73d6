"""Parse and format addresses and other hex numbers."""

import re
from collections.abc import Mapping
from typing import Annotated

import attrs

from port.core.errors import ArgumentError

BUS_MASK = 0xFFFFFF  # the 68000 drives 24 address lines


@attrs.frozen
class Hex:
    """Marks an integer field that JSON and tables show as hex."""

    digits: int

    def spell(self, value: int) -> str:
        return f"{'-' if value < 0 else ''}0x{abs(value):0{self.digits}x}"


Address = Annotated[int, Hex(6)]
Tile = Annotated[int, Hex(5)]
FighterId = Annotated[int, Hex(2)]
Offset = Annotated[int, Hex(2)]

_HEX = re.compile(r"(?:0x|\$)([0-9a-f]{1,16})", re.IGNORECASE)
# How generated labels start: routine, place in code, jump table, indexed table, other data.
LABEL_STEMS = ("sub", "loc", "jtb", "tbl", "dat")
_GENERATED = re.compile(rf"(?:{'|'.join(LABEL_STEMS)})_([0-9a-f]{{6}})", re.IGNORECASE)


def hex_address(address: int) -> str:
    return Hex(6).spell(address)


def parse_hex(value: int | str) -> int:
    """Read `0x1f`, `$1F` or an integer. Bare digits are refused: their base would be a guess."""
    if isinstance(value, int) and not isinstance(value, bool) and value >= 0:
        return value
    if isinstance(value, str):
        if match := _HEX.fullmatch(value.strip()):
            return int(match[1], 16)
        if re.fullmatch(r"[0-9]", value.strip()):  # the same in either base
            return int(value)
    raise ArgumentError(f"{value!r} is not a hex number", "Write it as 0x1000 or $1000.")


def parse_address(value: int | str, labels: Mapping[str, int] | None = None) -> int:
    """Read an address as `parse_hex` does, or a label, which may be generated or end in +0x10."""
    if labels and isinstance(value, str) and value in labels:
        return labels[value]
    try:
        address = _place(value, labels or {}) if isinstance(value, str) else parse_hex(value)
    except ArgumentError:
        raise ArgumentError(
            f"{value!r} is neither an address nor a known label",
            "Write an address as 0x1000 or $1000.",
        ) from None
    if address > BUS_MASK + 1:  # one past the end closes a range
        raise ArgumentError(
            f"{hex_address(address)} lies beyond the 68000's 24-bit bus",
            f"Give at most six hex digits: the CPU would reach {hex_address(address & BUS_MASK)}.",
        )
    return address


def _place(text: str, labels: Mapping[str, int]) -> int:
    name, plus, offset = text.rpartition("+")
    name, distance = (name, parse_hex(offset)) if plus else (text, 0)
    if name in labels:
        return labels[name] + distance
    generated = _GENERATED.fullmatch(name)
    return (int(generated[1], 16) if generated else parse_hex(name)) + distance
