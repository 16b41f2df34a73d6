"""Reading the right answers out of a sample game's ELF. No kernel analysis takes part."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

from port.core.ranges import Range
from port.games.records import RowKind
from port.rig.toolchain import run_tool
from port_controls.samples.answers import (
    Function,
    JumpTable,
    Owned,
    Owner,
    Relocation,
    Row,
    Table,
    Trap,
    Truth,
)
from port_controls.samples.art.sheets import effects_sheet, fighter_sheet
from port_controls.samples.cast import Host, Sample, Variant
from port_controls.samples.link import Build, Piece, assemble, open_elf
from port_controls.samples.sets import scroll_art

# R_68K_32, _16, _8, _PC32, _PC16 and _PC8: the size, and whether it is relative.
_RELOCATIONS = {
    1: (4, False),
    2: (2, False),
    3: (1, False),
    4: (4, True),
    5: (2, True),
    6: (1, True),
}
_LISTING_LINE = re.compile(rb"^ *([0-9a-f]+):\t([0-9a-f ]+)\t", re.MULTILINE)


def truth(sample: Sample, variant: Variant | None = None) -> Truth:
    """Assemble the game and read what the linker knows. Never hand this to the kernel."""
    return _truth(sample, assemble(sample, variant))


@cache
def _truth(sample: Sample, build: Build) -> Truth:
    owned = tuple(_iter_owned(build.pieces))
    tiles: dict[Owner, frozenset[int]] = {None: frozenset(effects_sheet().tiles)}
    tiles |= {fighter.id: frozenset(fighter_sheet(fighter).tiles) for fighter in sample.fighters}

    def places(kind: str) -> dict[str, int]:
        return {n.words[1][2:]: n.address for n in build.notes if n.words[0] == kind}

    def pieces(kind: str) -> dict[str, Piece]:
        return {p.note.words[1]: p for p in build.pieces if p.note.words[0] == kind}

    id_tables = {name: _id_table(sample, build, piece) for name, piece in pieces("ids").items()}
    return Truth(
        size=len(build.plain),
        instructions=_instructions(build),
        functions={
            name: Function(name, piece.range.start, _code_of(name, owned), piece.note.owner)
            for name, piece in pieces("routine").items()
        },
        jump_tables={name: _jump_table(build, piece) for name, piece in pieces("jumps").items()},
        id_tables=id_tables,
        relocations=_relocations(build),
        owned=owned,
        symbols={p.note.words[1]: p.range.start for p in build.pieces if p.note.words[1:]},
        fields=places("field"),
        globals=places("global"),
        traps=tuple(
            Trap(note.words[1], note.address, " ".join(note.words[2:]), note.owner)
            for note in sorted(build.notes, key=lambda note: note.address)
            if note.words[0] == "trap"
        ),
        tiles=tiles,
        scroll_tiles=frozenset(
            first + n for first, pens in scroll_art(sample).items() for n in range(len(pens))
        ),
    )


def _iter_owned(pieces: Sequence[Piece]) -> Iterator[Owned]:
    routine = ""
    for piece in pieces:
        words, owner = piece.note.words, piece.note.owner
        if words[0] == "routine":
            routine = words[1]
        if piece.is_code:
            yield Owned(routine, piece.range, "code", piece.view, owner)
        elif words[0] == "data":
            yield Owned(words[1], piece.range, "data", piece.view, owner)
        elif words[0] == "ids":
            yield Owned(words[1], piece.range, "id_table", piece.view, owner)
        elif words[3] == "branch_ladder":  # its entries are instructions
            yield Owned(routine, piece.range, "code", piece.view, owner)
        else:
            yield Owned(words[1], piece.range, "jump_table", piece.view, owner)


def _code_of(name: str, owned: Sequence[Owned]) -> tuple[Range, ...]:
    return tuple(piece.range for piece in owned if piece.kind == "code" and piece.name == name)


def _instructions(build: Build) -> dict[int, int]:
    """The source says what is code, and objdump where each instruction in it ends."""
    with tempfile.TemporaryDirectory(prefix="portkernel-sample-") as scratch:
        (Path(scratch) / "game.elf").write_bytes(build.elf)
        listing = run_tool("objdump", "-dz", "--insn-width=10", "game.elf", folder=Path(scratch))
    lengths = {int(at, 16): 2 * len(words.split()) for at, words in _LISTING_LINE.findall(listing)}
    found = {}
    for piece in _iter_owned(build.pieces):
        at = piece.range.start
        while piece.kind == "code" and at < piece.range.end:
            found[at] = lengths[at]
            at += lengths[at]
    return found


def _jump_table(build: Build, piece: Piece) -> JumpTable:
    _, name, _, form = piece.note.words
    start, end = piece.range.start, piece.range.end
    if form == "branch_ladder":
        targets = [at + _number(build, at, 2) for at in range(start + 2, end, 4)]
    else:
        size = {"byte_offset": 1, "word_offset": 2, "long_pointer": 4}[form]
        base = 0 if form == "long_pointer" else start
        targets = [base + _number(build, at, size) for at in range(start, end, size)]
    return JumpTable(name, piece.range, form, piece.view, tuple(targets), piece.note.owner)


def _id_table(sample: Sample, build: Build, piece: Piece) -> Table:
    _, name, _, kind = piece.note.words
    start, stride = piece.range.start, piece.note.value
    # A table of an odd number of bytes is followed by one of padding.
    end = piece.range.end - (stride == 1 and build.plain[piece.range.end - 1] == 0xFF)
    rows: list[Row] = []
    for address in range(start, end, stride):
        row_id, data, target = 2 * len(rows), build.plain[address : address + stride], None
        owner: Owner = row_id
        if kind not in ("value", "record"):
            target = _number(build, address, stride) + (start if kind.endswith("offset") else 0)
            owner = next(p.note.owner for p in build.pieces if target in p.range)
        elif isinstance(sample, Host) and row_id == sample.spare:
            owner = sample.spare_aliases if data == rows[sample.spare_aliases // 2].data else row_id
        rows.append(Row(row_id, address, data, target, cast(int, owner)))
    (reader,) = (note.address for note in build.notes if note.words == ("reads", name))
    shape = (stride, cast(RowKind, kind), piece.view)
    return Table(name, start, *shape, reader, tuple(rows), piece.note.owner)


def _relocations(build: Build) -> tuple[Relocation, ...]:
    elf: Any = open_elf(build.elf)
    values = [symbol["st_value"] for symbol in elf.get_section_by_name(".symtab").iter_symbols()]
    tables = [p.range for p in build.pieces if p.note.words[0] in ("ids", "jumps")]
    ladders = [p.range for p in build.pieces if p.note.words[-1] == "branch_ladder"]
    found = []
    for section in elf.iter_sections("SHT_RELA"):
        for entry in section.iter_relocations() if section.name != ".rela.truth" else ():
            address, (size, relative) = entry["r_offset"], _RELOCATIONS[entry["r_info_type"]]
            target = values[entry["r_info_sym"]] + entry["r_addend"]
            for table in tables:  # an offset counts from its table, not from itself
                if relative and address in table and table not in ladders:
                    target -= address - table.start
            found.append(Relocation(address, size, relative, target))
    return tuple(sorted(found, key=lambda relocation: relocation.address))


def _number(build: Build, address: int, size: int) -> int:
    return int.from_bytes(build.plain[address : address + size], signed=True)
