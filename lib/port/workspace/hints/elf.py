"""Read the symbols of a linked ELF file."""

import io
from collections.abc import Iterator
from typing import Any

from port.core.errors import FormatError
from port.core.read import Snapshot
from port.workspace.hints.symbol import FileSymbol, SymbolKind

MAGIC = b"\x7fELF"


def elf_symbols(file: Snapshot) -> list[FileSymbol]:
    from elftools.elf.elffile import ELFFile

    try:
        elf: Any = ELFFile(io.BytesIO(file.data))
        machine, kind = elf["e_machine"], elf["e_type"]
        symbols = list(_symbols(elf))
    except Exception:  # pyelftools lets many kinds out
        raise FormatError(f"{file.name} is a damaged ELF file", "Link it again.") from None
    if machine != "EM_68K":
        raise FormatError(f"{file.name} is for {machine}, not the 68000", "Check the path.")
    if kind == "ET_REL":
        raise FormatError(f"{file.name} is not linked, so it has no addresses", "Link it first.")
    return symbols


def _symbols(elf: Any) -> Iterator[FileSymbol]:
    for table in elf.iter_sections("SHT_SYMTAB"):
        for entry in table.iter_symbols():
            info, section = entry["st_info"], entry["st_shndx"]
            if entry.name and section != "SHN_UNDEF" and info["type"] != "STT_FILE":
                kind: SymbolKind = "function" if info["type"] == "STT_FUNC" else "place"
                if section == "SHN_ABS" and kind == "place":
                    kind = "local_constant" if info["bind"] == "STB_LOCAL" else "constant"
                yield FileSymbol(entry.name, entry["st_value"], kind)
