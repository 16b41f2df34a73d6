"""Small Amiga programs from four compilers, from the tests of amitools 0.8.1 (GPL-2.0-or-later).

Each executable carries its relocation table, so it can be loaded exactly at any address.
"""

import functools
import io
import itertools
import struct
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import field, frozen

from port.workspace.receipts import Input
from port_controls.inputs import registries
from port_controls.inputs.cache import cached

ARCHIVE = Input(
    "amitools-0.8.1.tar.gz", "f622c0725c15737e7d4820ed147f930f4cfb7b80b04c786c2bc3943b799faf7e"
)
SUFFIXES = {"gcc": "_gcc", "AROS gcc": "_agcc", "vbcc": "_vc", "SAS/C": "_sc"}
_CODE, _DATA, _BSS, _RELOC32, _SYMBOL, _DEBUG, _END = (
    0x3E9,
    0x3EA,
    0x3EB,
    0x3EC,
    0x3F0,
    0x3F1,
    0x3F2,
)
_RELOC32_SHORT = (0x3F7, 0x3FC)


@frozen
class Executable:
    name: str
    image: bytes = field(repr=False)  # its segments end to end, as loaded at 0
    relocations: tuple[int, ...] = field(repr=False)  # offsets of the longs that hold addresses

    def at(self, base: int) -> bytes:
        loaded = bytearray(self.image)
        for site in self.relocations:
            value = int.from_bytes(loaded[site : site + 4]) + base
            loaded[site : site + 4] = (value & 0xFFFFFFFF).to_bytes(4)
        return bytes(loaded)


@functools.cache
def programs(compiler: str) -> tuple[Executable, ...]:
    return tuple(
        (_from_elf if data[:4] == b"\x7fELF" else _from_hunks)(name, data)
        for name, data in _files().items()
        if name.endswith(SUFFIXES[compiler])
    )


def archive() -> Path:
    def download(scratch: Path) -> bytes:
        return registries.source_distribution(
            "amitools==0.8.1", ARCHIVE.sha256, scratch
        ).read_bytes()

    return cached(ARCHIVE.name, download, ARCHIVE.sha256)


@functools.cache
def _files() -> dict[str, bytes]:
    with tarfile.open(archive()) as tarball:
        found = {
            member.name.rpartition("/")[2]: file.read()
            for member in tarball
            if "/test/bin/" in member.name and (file := tarball.extractfile(member))
        }
    return dict(sorted(found.items()))


def _from_elf(name: str, data: bytes) -> Executable:
    """AROS programs are relocatable ELF files."""
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(io.BytesIO(data))
    image, starts, sites = bytearray(), {}, []
    for number, section in enumerate(elf.iter_sections()):
        if section["sh_flags"] & 2:  # allocated
            starts[number] = len(image)
            image += section.data() + bytes(-section["sh_size"] % 4)
    symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
    for section in elf.iter_sections("SHT_RELA"):
        for entry in section.iter_relocations() if section["sh_info"] in starts else ():
            symbol, site = (
                symbols[entry["r_info_sym"]],
                starts[section["sh_info"]] + entry["r_offset"],
            )
            if entry["r_info_type"] != 1:
                raise ValueError(f"{name}: a relocation is not R_68K_32")
            value = starts.get(symbol["st_shndx"], 0) + symbol["st_value"] + entry["r_addend"]
            image[site : site + 4] = (value & 0xFFFFFFFF).to_bytes(4)
            sites += [site] if symbol["st_shndx"] in starts else []
    return Executable(name, bytes(image), tuple(sorted(sites)))


def _from_hunks(name: str, data: bytes) -> Executable:
    at = 0

    def take(count: int = 1, code: str = "I") -> tuple[int, ...]:
        nonlocal at
        values = struct.unpack_from(f">{count}{code}", data, at)
        at += count * struct.calcsize(code)
        return values

    def table(code: str) -> Iterator[tuple[int, int]]:
        while count := take(1, code)[0]:
            target, *offsets = take(count + 1, code)
            yield from ((offset, target) for offset in offsets)

    segments = take(5)[2]
    starts = [0, *itertools.accumulate(4 * (size & 0x3FFFFFFF) for size in take(segments))]
    image, sites, segment = bytearray(starts[-1]), [], -1
    while at < len(data):
        kind = take()[0] & 0x3FFFFFFF
        if kind in (_CODE, _DATA, _BSS):
            segment, size = segment + 1, 4 * take()[0] * (kind != _BSS)
            image[starts[segment] : starts[segment] + size] = data[at : at + size]
            at += size
        elif kind == _RELOC32 or kind in _RELOC32_SHORT:
            for offset, target in table("I" if kind == _RELOC32 else "H"):
                sites.append(site := starts[segment] + offset)
                value = int.from_bytes(image[site : site + 4]) + starts[target]
                image[site : site + 4] = (value & 0xFFFFFFFF).to_bytes(4)
            at += -at % 4
        elif kind == _SYMBOL:
            while longs := take()[0] & 0xFFFFFF:
                take(longs + 1)
        elif kind == _DEBUG:
            take(take()[0])
        elif kind != _END:
            raise ValueError(f"{name}: unknown hunk {kind:#x}")
    return Executable(name, bytes(image), tuple(sorted(sites)))
