"""Relocatable 68000 ELF objects, as the linker needs them."""

import io
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs

from port.core.errors import FormatError

MAGIC = b"\x7fELF"
GOT = "_GLOBAL_OFFSET_TABLE_"
ABSOLUTE = -1  # as a symbol's section: its value is a number
_ALLOC, _EXECUTABLE = 2, 4  # section flags
_UNWANTED = (".eh_frame", ".note")  # loaded on Linux, and of no use in a ROM

# Types 1 to 18 come in threes, of 32, 16 and 8 bits. With no shared library, PLT entries are
# the routines themselves.
_FAMILIES = ("absolute", "relative", "got", "got_offset", "relative", "absolute")
_IGNORED = (0, 23, 24)  # NONE, and two notes about C++ tables


@attrs.frozen
class Symbol:
    name: str
    section: int | None  # an index into `Object.sections`; None if it is defined elsewhere
    value: int = 0
    scope: Literal["local", "global", "weak"] = "local"
    is_data: bool = False


@attrs.frozen
class ElfRelocation:
    offset: int
    size: int
    relative: bool  # to the field's own address
    symbol: Symbol
    addend: int


@attrs.frozen
class Section:
    name: str
    data: bytes = attrs.field(repr=False)
    size: int
    align: int
    kind: Literal["code", "data", "ram"]
    relocations: tuple[ElfRelocation, ...] = ()


@attrs.frozen
class Object:
    sections: tuple[Section, ...]
    symbols: tuple[Symbol, ...] = ()  # those with a name that it defines


def read_object(data: bytes, name: str) -> Object:
    from elftools.elf.elffile import ELFFile

    try:
        elf: Any = ELFFile(io.BytesIO(data))
        if elf["e_machine"] != "EM_68K":
            raise FormatError(f"{name} is for {elf['e_machine']}, not the 68000", "Check the path.")
        if elf["e_type"] != "ET_REL":
            raise FormatError(f"{name} is already linked", "Give the object that went into it.")
        return _Reader(elf, name, len(data)).read()
    except FormatError:
        raise
    except Exception:  # pyelftools lets many kinds out
        raise FormatError(f"{name} is a damaged ELF file", "Assemble it again.") from None


class _Reader:
    def __init__(self, elf: Any, name: str, file_size: int) -> None:
        self._name, self._file_size = name, file_size
        self._headers = list(elf.iter_sections())
        loaded = [
            number
            for number, header in enumerate(self._headers)
            if header["sh_flags"] & _ALLOC and not header.name.startswith(_UNWANTED)
        ]
        self._index = {number: index for index, number in enumerate(loaded)}
        self._sections = [self._section(self._headers[number]) for number in loaded]
        tables = (header for header in self._headers if header["sh_type"] == "SHT_SYMTAB")
        entries = (entry for table in tables for entry in table.iter_symbols())
        self._symbols = [self._symbol(entry) for entry in entries]
        self._slots: dict[Symbol, int] = {}  # offsets in the global offset table
        self._got = len(self._sections)

    def read(self) -> Object:
        for header in self._headers:
            index = self._index.get(header["sh_info"])
            if header["sh_type"] in ("SHT_RELA", "SHT_REL") and index is not None:
                section = self._sections[index]
                found = tuple(self._relocations(header, section))
                self._sections[index] = attrs.evolve(section, relocations=found)
        named = [s for s in self._symbols if isinstance(s, Symbol) and s.name]
        if self._slots or any(symbol.name == GOT for symbol in named):
            slots = tuple(ElfRelocation(at, 4, False, s, 0) for s, at in self._slots.items())
            size = 4 * len(slots)
            self._sections.append(Section(".got", bytes(size), size, 2, "data", slots))
        return Object(tuple(self._sections), tuple(s for s in named if s.section is not None))

    def _section(self, header: Any) -> Section:
        size, align = header["sh_size"], max(header["sh_addralign"], 2)
        if header["sh_type"] == "SHT_NOBITS":
            return Section(header.name, b"", size, align, "ram")
        if header["sh_offset"] + size > self._file_size:
            raise ValueError("a section ends after the file")
        is_code = header["sh_flags"] & _EXECUTABLE
        return Section(header.name, header.data(), size, align, "code" if is_code else "data")

    def _symbol(self, entry: Any) -> Symbol | FormatError:
        """An error for one that has no address. It is raised only if the symbol is needed."""
        where, value, info = entry["st_shndx"], entry["st_value"], entry["st_info"]
        scopes: Mapping[str, Literal["global", "weak"]]
        scopes = {"STB_GLOBAL": "global", "STB_WEAK": "weak"}
        symbol = Symbol(
            entry.name, None, value, scopes.get(info["bind"], "local"), info["type"] == "STT_OBJECT"
        )
        if where == "SHN_UNDEF":
            return symbol if entry.name else Symbol("", ABSOLUTE)
        if where == "SHN_ABS":
            name = "" if info["type"] == "STT_FILE" else entry.name
            return attrs.evolve(symbol, name=name, section=ABSOLUTE)
        if where == "SHN_COMMON":
            self._sections.append(Section("COMMON", b"", entry["st_size"], max(value, 2), "ram"))
            return attrs.evolve(symbol, section=len(self._sections) - 1, value=0)
        if where in self._index:
            return attrs.evolve(symbol, section=self._index[where])
        section = self._headers[where].name
        error = FormatError(
            f"{self._name} needs its section {section}, which is not marked to be loaded",
            f'Write .section {section}, "a" for data, or .section {section}, "ax" for code.',
        )
        if symbol.scope == "global":
            raise error
        return error

    def _relocations(self, table: Any, section: Section) -> Iterator[ElfRelocation]:
        for entry in table.iter_relocations():
            kind, offset = entry["r_info_type"], entry["r_offset"]
            if kind in _IGNORED:
                continue
            if kind > 3 * len(_FAMILIES):
                raise FormatError(
                    f"{self._name} has relocation type {kind} at {section.name}+{offset:#x}, "
                    "which needs a dynamic loader or threads",
                    "Use ordinary variables and addresses.",
                )
            family, size = _FAMILIES[(kind - 1) // 3], 4 >> (kind - 1) % 3
            if offset + size > len(section.data):
                raise ValueError("a relocation lies outside its section")
            symbol = self._symbols[entry["r_info_sym"]]
            if isinstance(symbol, FormatError):
                raise symbol
            stored = int.from_bytes(section.data[offset : offset + size], signed=True)
            addend = entry["r_addend"] if entry.is_RELA() else stored
            if symbol.name == GOT:
                symbol = Symbol(GOT, self._got)
            elif family == "got":
                symbol = Symbol(symbol.name, self._got, self._slot(symbol))
            elif family == "got_offset":
                symbol = Symbol(symbol.name, ABSOLUTE, self._slot(symbol))
            yield ElfRelocation(offset, size, family in ("relative", "got"), symbol, addend)

    def _slot(self, symbol: Symbol) -> int:
        return self._slots.setdefault(symbol, 4 * len(self._slots))
