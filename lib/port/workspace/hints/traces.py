"""Parse traces: the output of MAME's `trace` command, or a plain list of addresses."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import attrs

from port.core.errors import FormatError
from port.m68k.decode import decode
from port.rom.image import Program
from port.workspace.hints.numbers import (
    BARE,
    MARKED,
    bad_line,
    from_hex,
    is_marked,
    on_bus,
    shows_hex,
    unknown_base,
)

_CHUNK = 1 << 22
_REMEMBERED = 1 << 19  # lines; with registers logged, hardly any two are alike
_WRONG_ROM = 0.1  # of the traced instructions; a hack's trace differs in fewer
# `tracelog` puts its text before the address. A Z80's addresses have four digits.
_TRACED = re.compile(r"(?<![^\s\ufeff])(?:0x|\$)?([0-9a-f]{4,8}):[ \t]+([a-z]+)(?![=\w])", re.I)
_LISTED = re.compile(rf"({MARKED}|{BARE})[:,]?\s*(?:(?:[;#]|//).*)?", re.I)
_REMARK = ("(", ";", "#", "//")  # as in "(loops for 12 instructions)"
_SPELLINGS = {"dbf": "dbr", "bhs": "bcc", "blo": "bcs", "shs": "scc", "slo": "scs"}
_HOW = "Give the file that MAME's `trace FILE,maincpu` writes, or one hex address on each line."


@attrs.frozen
class Trace:
    executed: frozenset[int]
    skipped: dict[str, int]  # counts, by what they count


def parse_trace(name: str, file: BinaryIO, program: Program) -> Trace:
    """Holds only the distinct addresses, so the file may be of any size."""
    reader = _Reader(name)
    try:
        for first, lines in _chunks(name, file):
            reader.take(first, lines)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise FormatError(f"{name} is a damaged gzip file", "Compress it again.") from None
    return reader.checked(program)


def _chunks(name: str, file: BinaryIO) -> Iterator[tuple[int, list[str]]]:
    """Whole lines, and the number of the first."""
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if zipped else file
    utf16 = stream.read(2) in (b"\xff\xfe", b"\xfe\xff")
    stream.seek(0)
    text = io.TextIOWrapper(stream, "utf-16" if utf16 else "utf-8-sig", errors="replace")
    number, rest = 1, ""
    try:
        while chunk := text.read(_CHUNK):
            *lines, rest = (rest + chunk).split("\n")
            if len(rest) > _CHUNK or "\0" in chunk:
                raise FormatError(f"{name} is not lines of text", _HOW)
            yield number, lines
            number += len(lines)
    finally:
        text.detach()  # the file is its opener's to close
    yield number, [rest]


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name
        self._seen: set[str] = set()
        self._traced: set[tuple[str, str]] = set()  # address and mnemonic
        self._listed: dict[str, None] = {}
        self._strange = 0
        # The first line of each kind, for a message.
        self._first: dict[str, tuple[int, str]] = {}

    def take(self, first: int, lines: list[str]) -> None:
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        new = set(lines) - self._seen
        self._seen |= new
        odd: dict[str, str] = {}
        for line in new:
            if not (text := line.strip()) or text.startswith(_REMARK):
                continue
            if traced := _TRACED.findall(text):
                self._traced.add(traced[-1])
            elif match := _LISTED.fullmatch(text):
                self._listed[match[1]] = None
                odd[line] = "marked" if is_marked(match[1]) else "unmarked"
            else:
                odd[line] = "strange"
                self._strange += 1
        for number, line in enumerate(lines, first) if odd else ():
            if line in odd:
                self._first.setdefault(odd[line], (number, line))

    def checked(self, program: Program) -> Trace:
        """Only what this program holds counts."""
        if self._traced:  # then a lone number is a logged value, or a line that was cut short
            others = {token for token, _ in self._traced if len(token) < 6}
            ran = {(int(t, 16), word.lower()) for t, word in self._traced if t not in others}
            strange = self._strange + len(self._listed)
        else:
            self._check_list()
            others, ran, strange = set(), {(from_hex(token), "") for token in self._listed}, 0
        places = {(at, word) for v, word in ran if (at := on_bus(v)) is not None}
        inside = {(at, word) for at, word in places if program.holds(at, 2)}
        executed = frozenset(at for at, word in inside if _holds(program, at, word))
        wrong = {at for at, _ in inside} - executed
        if len(wrong) > max(_WRONG_ROM * (len(wrong) + len(executed)), 1):
            raise FormatError(
                f"{self._name} is not a trace of this program: at {len(wrong):,} of its "
                f"{len(wrong) + len(executed):,} addresses, first {min(wrong):#08x}, "
                "the program holds something else",
                "Check the set, its revision and its key.",
            )
        if not executed:
            raise FormatError(f"{self._name} holds no instruction of this program", _HOW)
        skipped = {
            "addresses of other CPUs": len(others),
            "addresses outside the program": len({v for v, _ in ran}) - len(executed | wrong),
            "addresses where the program holds something else": len(wrong),
            "other lines": strange,
        }
        return Trace(executed, skipped)

    def _check_list(self) -> None:
        if "strange" in self._first:
            raise bad_line(self._name, *self._first["strange"], "is not an address", _HOW)
        if "unmarked" in self._first and not shows_hex(t for t in self._listed if not is_marked(t)):
            raise unknown_base(self._name, *self._first["unmarked"])


def _holds(program: Program, address: int, mnemonic: str) -> bool:
    """Whether that instruction is there. Only a mnemonic's start counts: disassemblers differ."""
    found = None if address & 1 else decode(program.opcodes, address, program.base)
    said = _SPELLINGS.get(mnemonic, mnemonic[:3])
    return found is not None and (found.name.startswith(said) or said.startswith(found.name))
