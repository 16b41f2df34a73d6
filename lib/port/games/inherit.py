"""The facts of a game that still hold for a hack of it."""

from collections.abc import Iterator
from typing import Literal

import attrs

from port.core.result import Finding, Severity
from port.games.layout import known_rows
from port.games.records import Game, IdTable
from port.rom.image import Image, Program, View

READER_BYTES = 32  # published readers name their table within a few instructions
LABEL_BYTES = 8
_RTS = b"\x4e\x75"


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
        tables=tuple(table for table in game.tables if table.name not in lost),
        bank_table=None if game.bank_table in lost else game.bank_table,
        labels={name: address for name, address in game.labels.items() if name not in moved},
    )
    unsure = [name for name, state in states.items() if state == "unconfirmed"]
    return kept, tuple(_findings(base, hack, lost, unsure, moved))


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
    # Changed rows are what a hack is made of, but where most differ this is no longer the table.
    rows = range(known_rows(game, table) or 1)
    kept = sum(
        _same(old, new, table.address + row * table.stride, table.row_size, table.view)
        for row in rows
    )
    return "unconfirmed" if 2 * kept >= len(rows) else "lost"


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
            f"These tables of {base.name} are left out, because their readers or most of their "
            f"rows have changed: {', '.join(lost)}.",
            "Declare where each one now lies.",
        )
    if unsure:
        yield finding(
            "table_unconfirmed",
            "warning",
            f"These tables are taken to lie where they do in {base.name}, but a hack can move a "
            f"table and leave the old copy behind: {', '.join(unsure)}.",
            "Declare the reader of each, which confirms it.",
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
