"""What the compiler and linker know about a labelled program: the exact truth.

The build puts a label `I_n` on each instruction and `T_n` on each jump-table entry.
"""

import bisect
import io
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from attrs import frozen
from elftools.elf.elffile import ELFFile

from port.core.ranges import Range, merged, without

RAM_START = 0xFF0000
_LOADED = (".text", ".rodata", ".data")
_RELOCATION_KINDS = dict(
    enumerate(f"R_68K_{k}" for k in ("NONE", "32", "16", "8", "PC32", "PC16", "PC8"))
)


@frozen
class Symbol:
    """A function, a data object (those from `RAM_START` up are not in the image) or a stub."""

    name: str
    address: int
    size: int
    kind: Literal["function", "object", "stub"]

    @property
    def span(self) -> Range:
        return Range(self.address, self.address + self.size)


@frozen
class JumpTable:
    """Word offsets from the table's start, placed right after the `jmp` that uses them."""

    jump: int
    span: Range
    targets: tuple[int, ...]


@frozen
class Relocation:
    """An operand or pointer at `site` that holds `target`. `kind` is ELF's, as in `R_68K_32`."""

    site: int
    target: int
    kind: str


@frozen
class Truth:
    sections: dict[str, Range]  # .text, .rodata and .data
    instructions: tuple[int, ...]  # sorted starts; neither stubs nor padding
    symbols: tuple[Symbol, ...]  # sorted by address
    jump_tables: tuple[JumpTable, ...]
    relocations: tuple[Relocation, ...]

    @property
    def functions(self) -> tuple[Symbol, ...]:
        return tuple(symbol for symbol in self.symbols if symbol.kind == "function")

    @property
    def stubs(self) -> tuple[Symbol, ...]:
        """One unlabelled `rts` for each library function, so the image cannot run."""
        return tuple(symbol for symbol in self.symbols if symbol.kind == "stub")

    @property
    def owned(self) -> tuple[Range, ...]:
        """Functions, stubs and the data sections: every byte but `padding`."""
        code = [symbol.span for symbol in self.functions + self.stubs]
        return merged([*code, *(span for name, span in self.sections.items() if name != ".text")])

    @property
    def padding(self) -> tuple[Range, ...]:
        """The linker's unlabelled `nop`s between object files, and gaps between sections."""
        spans = merged(self.sections.values())
        return without([Range(spans[0].start, spans[-1].end)], self.owned)


def read_truth(elf_bytes: bytes, image: bytes, base: int) -> Truth:
    elf: Any = ELFFile(io.BytesIO(elf_bytes))
    entries = list(elf.get_section_by_name(".symtab").iter_symbols())
    instructions, slots = (
        sorted(entry["st_value"] for entry in entries if entry.name.startswith(prefix))
        for prefix in ("I_", "T_")
    )

    def number(address: int, size: int, signed: bool = False) -> int:
        return int.from_bytes(image[address - base : address - base + size], signed=signed)

    def table(span: Range) -> JumpTable:
        jump = instructions[bisect.bisect(instructions, span.start) - 1]
        offsets = (number(slot, 2, signed=True) for slot in range(span.start, span.end, 2))
        return JumpTable(jump, span, tuple(span.start + offset for offset in offsets))

    def relocation(entry: Any) -> Relocation:
        site, kind = entry["r_offset"], _RELOCATION_KINDS[entry["r_info_type"]]
        if kind == "R_68K_32":  # the addend is stale where the linker merged strings
            return Relocation(site, number(site, 4), kind)
        return Relocation(site, entries[entry["r_info_sym"]]["st_value"] + entry["r_addend"], kind)

    sections = {section.name: section for section in elf.iter_sections()}
    return Truth(
        sections={
            name: Range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
            for name, section in sections.items()
            if name in _LOADED
        },
        instructions=tuple(instructions),
        symbols=tuple(sorted(_symbols(entries), key=lambda symbol: symbol.address)),
        jump_tables=tuple(map(table, merged(Range(slot, slot + 2) for slot in slots))),
        relocations=tuple(
            relocation(entry)
            for name in _LOADED
            if f".rela{name}" in sections
            for entry in sections[f".rela{name}"].iter_relocations()
        ),
    )


def _symbols(entries: Sequence[Any]) -> Iterator[Symbol]:
    for entry in entries:
        match entry["st_info"]["type"], entry["st_size"]:
            case "STT_FUNC", size:
                yield Symbol(entry.name, entry["st_value"], size, "function")
            case "STT_OBJECT", size:
                yield Symbol(entry.name, entry["st_value"], size, "object")
            case "STT_NOTYPE", 2:
                yield Symbol(entry.name, entry["st_value"], 2, "stub")
