"""The facts of a game that still hold for a hack of it."""

import re
from collections.abc import Iterator
from typing import Literal

import attrs

from port.core.result import Finding, Severity
from port.games.layout import known_rows
from port.games.records import Game, IdTable, Published
from port.rom.image import Image, Program, View

READER_BYTES = 32  # published readers name their table within a few instructions
LABEL_BYTES = 8
_RTS = b"\x4e\x75"
_LOADS_ADDRESS = re.compile(rb"[\x41-\x4f]\xf9|[\x20-\x2e]\x7c")  # lea x.l; movea.l #x
# A move or lea whose source is d(pc) or d(pc,Xn).
_PC_RELATIVE = re.compile(rb"(?=[\x10-\x4f][\x3a\x3b\x7a\x7b\xba\xbb\xfa\xfb]..)", re.DOTALL)


def inherit(game: Game, base: Image, hack: Image) -> tuple[Game, tuple[Finding, ...]]:
    """Keep each fact of `base` while the bytes under it are unchanged, and say what was not."""
    old, new = base.program, hack.program
    if old == new:
        return game, ()
    states = {table.name: _state(game, table, old, new) for table in game.tables}
    lost = [name for name, state in states.items() if state == "lost"]
    moved = [name for name, address in game.labels.items() if not _label_holds(address, old, new)]
    kept = attrs.evolve(
        game,
        revisions={},
        published=_unverified(game.published) if game.published else None,
        tables=tuple(table for table in game.tables if table.name not in lost),
        bank_table=None if game.bank_table in lost else game.bank_table,
        labels={name: address for name, address in game.labels.items() if name not in moved},
    )
    unsure = [name for name, state in states.items() if state == "unconfirmed"]
    return kept, tuple(_findings(base, hack, lost, unsure, moved))


def _unverified(published: Published) -> Published:
    """A receipt confirms tables for the base's program alone."""
    tables = (
        attrs.evolve(table, state="unverified") if table.state == "verified" else table
        for table in published.tables
    )
    return attrs.evolve(published, tables=tuple(tables))


def _same(old: Program, new: Program, address: int, size: int, view: View) -> bool:
    if not (old.holds(address, size) and new.holds(address, size)):
        return False
    return old.read(address, size, view) == new.read(address, size, view)


def _state(
    game: Game, table: IdTable, old: Program, new: Program
) -> Literal["confirmed", "unconfirmed", "lost"]:
    if table.reader is not None:
        size = _reader_size(game, table.reader, old)
        return "confirmed" if _same(old, new, table.reader, size, "opcode") else "lost"
    if mentions := _mentions(old, table.address):
        held = all(_same(old, new, at, size, "opcode") for at, size in mentions)
        return "unconfirmed" if held else "lost"
    # Changed rows are what a hack is made of, but where most differ this is no longer the table.
    rows = range(known_rows(game, table) or 1)
    kept = sum(
        _same(old, new, table.address + row * table.stride, table.row_size, table.view)
        for row in rows
    )
    return "unconfirmed" if 2 * kept >= len(rows) else "lost"


def _mentions(program: Program, address: int) -> list[tuple[int, int]]:
    """Where something that looks like an instruction names `address`, and in how many bytes.

    A search, not a survey: choosing a game has to be quick.
    """
    code, place = program.opcodes, address - program.base
    found = [
        (at - 2, 6)
        for at in (match.start() for match in re.finditer(re.escape(address.to_bytes(4)), code))
        if at >= 2 and _LOADS_ADDRESS.fullmatch(code, at - 2, at)
    ]
    for match in _PC_RELATIVE.finditer(code, max(place - 0x8002, 0), place + 0x8004):
        at = match.start()
        indexed = code[at + 1] & 1
        if at + 2 + int.from_bytes(code[at + 2 + indexed : at + 4], signed=True) == place:
            found.append((at, 4))
    return [(program.base + at, size) for at, size in found if at % 2 == 0]


def _reader_size(game: Game, reader: int, program: Program) -> int:
    ends = [table.address for table in game.tables if table.address > reader]
    size = max(min(reader + READER_BYTES, program.range.end, *ends) - reader, 2)
    for at in range(0, size - 1, 2):
        if program.holds(reader + at, 2) and program.read(reader + at, 2, "opcode") == _RTS:
            return at + 2
    return size


def _label_holds(address: int, old: Program, new: Program) -> bool:
    if not old.holds(address):  # RAM or a register
        return True
    size = min(LABEL_BYTES, old.range.end - address)
    return _same(old, new, address, size, "opcode") or _same(old, new, address, size, "data")


def _findings(
    base: Image, hack: Image, lost: list[str], unsure: list[str], moved: list[str]
) -> Iterator[Finding]:
    def finding(code: str, severity: Severity, message: str, remedy: str) -> Finding:
        return Finding(code, severity, hack.name, message, remedy)

    if lost:
        yield finding(
            "table_not_inherited",
            "review",
            f"These tables of {base.name} are left out, because their readers or most of "
            f"their rows have changed: {', '.join(lost)}.",
            "Declare where each one now lies.",
        )
    if unsure:
        yield finding(
            "table_unconfirmed",
            "warning",
            f"These tables are taken to lie where they do in {base.name}, but no declared "
            f"reader confirms it: {', '.join(unsure)}.",
            "Declare the reader of each: a hack can move a table and leave the old copy behind.",
        )
    if moved:
        yield finding(
            "label_not_inherited",
            "warning",
            f"The bytes at these labels differ from {base.name}, so they are left out: "
            f"{', '.join(moved)}.",
            "Declare the ones you need.",
        )
    yield finding(
        "facts_inherited",
        "note",
        f"Fighters, row counts, record formats, RAM labels and reserved space are those of "
        f"{base.name}; no bytes confirm them.",
        "Declare any that the hack changes.",
    )
