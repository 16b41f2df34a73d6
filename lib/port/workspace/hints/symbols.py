"""Parse symbol files: ELF, GNU ld maps, nm's output, equates, and lists of addresses."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from port.core.errors import FormatError
from port.core.read import Snapshot
from port.workspace.hints.numbers import (
    BARE,
    MARKED,
    bad_line,
    from_hex,
    is_marked,
    shows_hex,
    unknown_base,
)

SymbolKind = Literal[
    "function",  # the file says that code starts here; being in .text does not say so
    "place",
    "constant",  # an address or a number
    "local_constant",  # an assembler's own, and more often a number
    "expression",  # its value is not known
]


class FileSymbol(NamedTuple):
    name: str
    value: int
    kind: SymbolKind


_ELF = b"\x7fELF"


def _from_elf(file: Snapshot) -> list[FileSymbol]:
    from elftools.elf.elffile import ELFFile

    try:
        elf: Any = ELFFile(io.BytesIO(file.data))
        machine, kind = elf["e_machine"], elf["e_type"]
        symbols = list(_elf_symbols(elf))
    except Exception:  # pyelftools lets many kinds out
        raise FormatError(f"{file.name} is a damaged ELF file", "Link it again.") from None
    if machine != "EM_68K":
        raise FormatError(f"{file.name} is for {machine}, not the 68000", "Check the path.")
    if kind == "ET_REL":
        raise FormatError(f"{file.name} is not linked, so it has no addresses", "Link it first.")
    return symbols


def _elf_symbols(elf: Any) -> Iterator[FileSymbol]:
    for table in elf.iter_sections("SHT_SYMTAB"):
        for entry in table.iter_symbols():
            info, section = entry["st_info"], entry["st_shndx"]
            if entry.name and section != "SHN_UNDEF" and info["type"] != "STT_FILE":
                kind: SymbolKind = "function" if info["type"] == "STT_FUNC" else "place"
                if section == "SHN_ABS" and kind == "place":
                    kind = "local_constant" if info["bind"] == "STB_LOCAL" else "constant"
                yield FileSymbol(entry.name, entry["st_value"], kind)


_NAME = r"(?:[^\W\d]|[.@?])[\w.@?$]*"
_NUMBER = f"{MARKED}|{BARE}"
_FORMS = "Write NAME = $ADDRESS or $ADDRESS NAME, or give an ELF file, an ld map or nm's output."
_NAME_COLUMNS, _ADDRESS_COLUMNS = ("name", "label", "symbol"), ("address", "addr", "location")
LINE_LIMIT = 4096
_MAP_TITLE = "Linker script and memory map"


def _compiled(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


_MAP_LINE, _NM, _SYSV, _HEADING, _SUM, _IS_NAME, _IS_NUMBER = _compiled(
    rf"\s+0x([0-9a-f]+)\s+(?:PROVIDE \()?({_NAME})( = .*)?",
    r"(?:([0-9a-f]{8}|[0-9a-f]{16}) +(?:[0-9a-f]{8,16} +)?([a-z?])| {8,}[uwv]) +(\S.*)",
    r"(\S+) *\| *([0-9a-f]*) *\| *(\S) *\| *(\w*)\|.*",
    r"symbols from .*|name +value +class .*|address +name|name +address",
    rf"({_NAME}) *(?:([+-]) *({MARKED}|[0-9]))?",
    _NAME,
    _NUMBER,
)
_EQUATES = _compiled(
    rf"(?P<name>{_NAME}) *:? *(?P<how>==?) *(?P<value>.+)",
    rf"(?P<name>{_NAME})(?: *: *| +)\.?(?P<how>equ|set) +(?P<value>.+)",
    rf"\.(?P<how>equ|equiv|set) +(?P<name>{_NAME}) *, *(?P<value>.+)",
    rf"#(?P<how>define) +(?P<name>{_NAME}) +(?P<value>.+)",
)


def parse_symbols(file: Snapshot) -> list[FileSymbol]:
    if file.data.startswith(_ELF):
        symbols = _from_elf(file)
    else:
        lines = re.split(r"\r\n|\r|\n", file.text())
        is_map = any(line.strip() == _MAP_TITLE for line in lines)
        symbols = list(_from_map(lines) if is_map else _Text(file.name).read(lines))
    if not symbols:
        raise FormatError(f"{file.name} holds no symbols", _FORMS)
    return symbols


def _from_map(lines: list[str]) -> Iterator[FileSymbol]:
    for line in lines:
        if (match := _MAP_LINE.fullmatch(line.rstrip())) and match[2] != ".":
            yield FileSymbol(match[2], int(match[1], 16), "constant" if match[3] else "place")


def _from_nm(name: str, value: str, letter: str, type: str = "") -> FileSymbol:
    kinds: dict[str, SymbolKind] = {"a": "local_constant", "A": "constant"}
    return FileSymbol(
        name, int(value, 16), "function" if type == "FUNC" else kinds.get(letter, "place")
    )


class _Text:
    """Each line has one symbol, in any of the forms."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._number, self._line = 0, ""
        self._known: dict[str, tuple[int, int]] = {}  # each name's value and line
        self._unmarked: dict[str, tuple[int, str]] = {}  # addresses with neither 0x nor $

    def read(self, lines: list[str]) -> Iterator[FileSymbol]:
        for self._number, self._line in enumerate(lines, 1):
            if len(self._line) > LINE_LIMIT:
                raise self._fault(f"has more than {LINE_LIMIT:,} characters", _FORMS)
        table = _table_head(lines)
        yield from self._rows(lines, *table) if table else self._lines(lines)
        if self._unmarked and not shows_hex(self._unmarked):
            raise unknown_base(self._file, *next(iter(self._unmarked.values())))

    def _rows(self, lines: list[str], head: int, separator: str) -> Iterator[FileSymbol]:
        """A spreadsheet, or Ghidra's symbol table."""
        titles = [title.lower() for title in _cells(lines[head], separator)]
        for self._number, self._line in enumerate(lines[head + 1 :], head + 2):
            row = dict(zip(titles, _cells(self._line, separator), strict=False))
            name, value = (
                next((row[title] for title in wanted if title in row), "")
                for wanted in (_NAME_COLUMNS, _ADDRESS_COLUMNS)
            )
            if name and _IS_NUMBER.fullmatch(value):
                yield self._place(name, value, row.get("type", "").lower() == "function")
            elif any(row.values()):
                raise self._fault("is not a name and an address", "Mend or remove the row.")

    def _place(self, name: str, value: str, is_function: bool) -> FileSymbol:
        if not is_marked(value):
            self._unmarked.setdefault(value, (self._number, self._line))
        return FileSymbol(name, from_hex(value), "function" if is_function else "place")

    def _lines(self, lines: list[str]) -> Iterator[FileSymbol]:
        for self._number, self._line in enumerate(lines, 1):
            line = self._line.replace("\t", " ").replace("\xa0", " ").rstrip()
            if match := _NM.fullmatch(line):  # names may repeat here: each file has its own
                if match[1]:
                    yield _from_nm(match[3], match[1], match[2])
            elif match := _SYSV.fullmatch(line):
                if match[2]:
                    yield _from_nm(*match.groups())
            elif (line := _without_comment(line)) and not _HEADING.fullmatch(line):
                yield self._once(self._equate(line) or self._pair(line))

    def _equate(self, line: str) -> FileSymbol | None:
        match = next(filter(None, (form.fullmatch(line) for form in _EQUATES)), None)
        if match is None:
            return None
        name, value = match["name"], match["value"].strip("() ")
        if is_marked(value):
            return FileSymbol(name, from_hex(value), "constant")
        if re.fullmatch("[0-9]{1,12}", value):
            # Decimal to an assembler, but people write notes with = too. Small ones are no places.
            if len(value) > 2 and (value[0] == "0" or match["how"] == "="):
                raise unknown_base(self._file, self._number, self._line)
            return FileSymbol(name, int(value), "constant")
        if (terms := _SUM.fullmatch(value)) and terms[1] in self._known:
            offset = from_hex(terms[3] or "0") * (-1 if terms[2] == "-" else 1)
            return FileSymbol(name, self._known[terms[1]][0] + offset, "constant")
        if _IS_NUMBER.fullmatch(value):
            raise self._fault("has hex digits that are not marked", "Write 0x or $ before them.")
        return FileSymbol(name, 0, "expression")

    def _pair(self, line: str) -> FileSymbol:
        words = [word.strip('"') for word in re.split(r" *[,:] *| +", line) if word]
        # Ghidra's lists end in f for a function or l for a label.
        mark = words.pop().lower() if len(words) == 3 and words[2] in ("f", "l", "F", "L") else ""
        orders = [
            (value, name)
            for value, name in ((words, words[::-1]) if len(words) == 2 else ())
            if _IS_NUMBER.fullmatch(value) and _IS_NAME.fullmatch(name)
        ]
        if len(orders) == 2:  # as in "ff8000 face"
            orders = [order for order in orders if len(order[0]) in (6, 8)]
            if len(orders) != 1:
                raise self._fault("does not show which is the address", "Write 0x or $ before it.")
        if not orders:
            raise self._fault("is not a name and an address", _FORMS)
        [(value, name)] = orders
        return self._place(name, value, mark == "f")

    def _once(self, symbol: FileSymbol) -> FileSymbol:
        if symbol.kind != "expression":
            value, line = self._known.setdefault(symbol.name, (symbol.value, self._number))
            if value != symbol.value:
                raise self._fault(f"disagrees with line {line}", "Keep one, or rename one.")
        return symbol

    def _fault(self, fault: str, remedy: str) -> FormatError:
        return bad_line(self._file, self._number, self._line, fault, remedy)


def _table_head(lines: list[str]) -> tuple[int, str] | None:
    """The line of column titles, which may follow a title or two, and its separator."""
    for index, line in enumerate(lines[:8]):
        for separator in ",;\t":
            titles = {title.lower() for title in _cells(line, separator)}
            remark = line.lstrip().startswith((";", "#", "//", "*"))
            if titles & {*_NAME_COLUMNS} and titles & {*_ADDRESS_COLUMNS} and not remark:
                return index, separator
    return None


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    except csv.Error:
        return [line]


def _without_comment(line: str) -> str:
    return re.sub(r"^ *\*.*|(?:;|//|/\*|#(?!define )| \| ).*", "", line).strip()
