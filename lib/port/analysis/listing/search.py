"""Byte search with wildcards."""

import re

import attrs
import numpy as np

from port.analysis.listing.model import HitClass, SearchHit, ShownView
from port.analysis.listing.names import PlaceNames
from port.analysis.results.survey import Survey
from port.core.errors import ArgumentError
from port.core.masks import Ints
from port.core.ranges import Range
from port.core.result import Listing
from port.rom.image import Program, View

_LONGEST = 1024
_HOW = 'Write hex bytes with ? for any digit, as in 4e b9 00 0? ?? ??, or "TEXT" in double quotes.'
_VIEWS: dict[int, ShownView] = {1: "opcode", 2: "data", 3: "either"}


@attrs.frozen
class Pattern:
    value: bytes
    mask: bytes


def parse_pattern(given: str) -> Pattern:
    digits = ""
    for token in re.findall(r'"[^"]*"|[^\s,]+', given):
        if re.fullmatch(r'"[ -~]*"', token):
            digits += token[1:-1].encode().hex()
        elif token == "?":
            digits += "??"
        elif match := re.fullmatch(r"(?:0x|\$)?((?:[0-9a-f?]{2})+)", token.lower()):
            digits += match[1]
        else:
            raise ArgumentError(f"{token[:40]!r} in the pattern is not whole bytes", _HOW)
    if not digits.strip("?"):
        raise ArgumentError("the pattern would match everywhere", _HOW)
    if len(digits) > 2 * _LONGEST:
        raise ArgumentError(f"the pattern is over {_LONGEST:,} bytes", "Search for its start.")
    mask = re.sub("[^?]", "f", digits)
    return Pattern(*(bytes.fromhex(text.replace("?", "0")) for text in (digits, mask)))


def search(program: Program, pattern: Pattern, span: Range, view: View | None) -> tuple[Ints, Ints]:
    """The address of each match, overlapping ones too, and its key in `_VIEWS`."""
    size, window = len(pattern.value), slice(span.start - program.base, span.end - program.base)
    seen = np.zeros(span.size, np.int8)
    for bit, each in ((1, "opcode"), (2, "data")):
        if view in (None, each):
            data = program.opcodes if each == "opcode" else program.data
            seen[_matches(data[window], pattern)] |= bit
    for hole in program.holes:
        seen[max(hole.start - span.start - size + 1, 0) : max(hole.end - span.start, 0)] = 0
    offsets = np.flatnonzero(seen)
    return offsets + span.start, seen[offsets].astype(np.int64)


def _matches(data: bytes, pattern: Pattern) -> Ints:
    array = np.frombuffer(data, np.uint8)
    room = max(len(array) - len(pattern.value) + 1, 0)
    # The most telling bytes first: padding matches zeros and 0xff by the million.
    first, *rest = sorted(
        (n for n, mask in enumerate(pattern.mask) if mask),
        key=lambda n: (pattern.value[n] in (0, pattern.mask[n]), pattern.mask[n] != 0xFF),
    )
    found = np.flatnonzero(array[first:][:room] & pattern.mask[first] == pattern.value[first])
    for n in rest:
        found = found[array[found + n] & pattern.mask[n] == pattern.value[n]]
    return found


def hits(
    found: Ints, views: Ints, size: int, names: PlaceNames, survey: Survey | None
) -> Listing[SearchHit]:
    program = names.program

    def make(index: int) -> SearchHit:
        address, view = found.item(index), _VIEWS[views.item(index)]
        opcodes, stored = (program.read(address, size, each) for each in ("opcode", "data"))
        if opcodes == stored:
            view = "either"
        elif view == "either":  # wildcards hide the difference
            view = "opcode" if survey and survey.decrypted[address - program.base] else "data"
        class_, start = _classify(survey, address, size, view) if survey else (None, None)
        text = "" if start is None else names.instruction(start)
        data = opcodes if view == "opcode" else stored
        return SearchHit(address, data, view, class_, names.within(address), text)

    return Listing(len(found), make)


def _classify(
    survey: Survey, address: int, size: int, view: ShownView
) -> tuple[HitClass, int | None]:
    """The class, and the instruction in which the hit starts."""
    window = slice(address - survey.program.base, address - survey.program.base + size)
    code = survey.code[window]
    if view != "either" and (survey.decrypted[window] != (view == "opcode")).all():
        return "other_view", None
    if not code[0]:
        known = survey.data[window].all()
        return "straddling" if code.any() else "data" if known else "unknown", None
    index = int(survey.starts.searchsorted(address, side="right")) - 1
    start = survey.starts.item(index)
    if address == start:
        return "code" if code.all() else "straddling", start
    inside = address + size <= start + survey.lengths.item(index)
    return "operand" if inside else "straddling", start
