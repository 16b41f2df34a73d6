"""The types of operations' arguments, with their JSON schemas and parsers."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

import attrs

from port.analysis.rom import Rom
from port.core.address import hex_address, parse_address
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.core.schema import Schema


@attrs.frozen(eq=False)
class Spelling:
    placeholder: str  # in --help
    schema: Schema
    in_json: str = ""  # tells an agent how to write it
    read: Callable[[Any], Any] = lambda value: value


def parse_count(value: int | str) -> int:
    """Read a count or a size: decimal, unless it starts with 0x or $."""
    if isinstance(value, int) and not isinstance(value, bool) and value >= 0:
        return value
    text = value.strip().lower() if isinstance(value, str) else ""
    if re.fullmatch(r"[0-9]{1,12}|[0-9]{1,3}([,_][0-9]{3}){1,3}", text):
        return int(re.sub("[,_]", "", text))
    if match := re.fullmatch(r"(?:0x|\$)([0-9a-f]{1,10})", text):
        return int(match[1], 16)
    raise ArgumentError(f"{value!r} is not a count", "Write it as 4096, 0x1000 or $1000.")


def _parse_bytes(digits: str) -> bytes:
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise ArgumentError(
            f"{digits[:20]!r} does not start a run of hex bytes", "Write two hex digits a byte."
        ) from None


CPS2_BOARDS = ("cps2", "cps2-turbo", "cps2-wide", "cps2x")  # their profiles would import numpy
_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"anyOf": [_TEXT, {"type": "integer", "minimum": 0}]}

ROM = Spelling("ROM", _TEXT, "A set's id.")  # the front ends load it
FILE = Spelling("FILE", _TEXT, "As hex digits.", _parse_bytes)  # a path on the command line
TEXT_FILE = Spelling("FILE", _TEXT, "The text itself.")  # likewise
PLAIN = {str: Spelling("NAME", _TEXT), bool: Spelling("", {"type": "boolean"})}

Place = Annotated[int | str, Spelling("ADDR", _NUMBER, "0x1000, $1000, a label or an integer.")]
Span = Annotated[Range | str, Spelling("START:END", _TEXT, "START:END in hex, half-open.")]
Twins = Annotated[tuple[int | str, int | str] | str, Spelling("OLD=NEW", _TEXT, "OLD=NEW in hex.")]
Fighter = Annotated[int | str, Spelling("FIGHTER", _NUMBER)]  # an id or a name
Id = Annotated[int | str, Spelling("ID", _NUMBER)]  # where no game is at hand to know a name
Count = Annotated[int, Spelling("N", _NUMBER, read=parse_count)]
Contents = Annotated[bytes, FILE]
Document = Annotated[str, TEXT_FILE]
TileNumber = Annotated[int | str, Spelling("TILE", _NUMBER, "0x1000, $1000 or an integer.")]
Board = Annotated[str, Spelling("BOARD", {"enum": list(CPS2_BOARDS)})]
ByteOrder = Literal["68000", "swapped"]


def read_twins(pairs: Iterable[Twins], before: Rom, after: Rom) -> dict[int, int]:
    """Each side may be a label of its own game."""
    twins: dict[int, int] = {}
    for pair in pairs:
        sides = pair.split("=") if isinstance(pair, str) else pair
        if not isinstance(sides, tuple | list) or len(sides) != 2:
            raise ArgumentError(f"{pair!r} is not a pair", "Write OLD=NEW, as in 0x1000=0x1400.")
        old, new = parse_address(sides[0], before.labels), parse_address(sides[1], after.labels)
        if twins.setdefault(old, new) != new:
            raise ArgumentError(f"{hex_address(old)} is mapped to two places", "Keep one.")
    return twins
