"""The facts of a game that still hold for a hack of it, and where the hack has moved them."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import attrs

from port.core.address import hex_address
from port.core.result import Finding, Severity
from port.games.layout import known_rows
from port.games.records import Game, IdTable, Published
from port.games.roster import ROSTER, is_of_fighters, listed_ids
from port.rom.image import Image, Program, View

if TYPE_CHECKING:
    from port.games.readers import Readers

READER_BYTES = 32  # published readers name their table within a few instructions
LABEL_BYTES = 8
_RTS = b"\x4e\x75"
_VIEWS: tuple[View, ...] = ("data", "opcode")


def inherit(game: Game, base: Image, hack: Image) -> tuple[Game, tuple[Finding, ...]]:
    """Keep each fact of `base` that the hack leaves or only moves, and say what was not kept."""
    if base.program == hack.program:
        return game, ()
    change = _Change(game, base.program, hack.program)
    tables = {table.name: kept for table in game.tables if (kept := change.table(table))}
    labels = {n: at for n, old in game.labels.items() if (at := change.label(old)) is not None}
    added = change.added_ids(labels)
    heir = attrs.evolve(
        game,
        revisions={},
        published=_unverified(game.published) if game.published else None,
        tables=tuple(tables.values()),
        bank_table=game.bank_table if game.bank_table in tables else None,
        labels=labels,
        fighters={**game.fighters, **{id: f"id_{id:02x}" for id in added}},
        newcomers=(*game.newcomers, *added),
    )
    base_name = "its base" if base.name == hack.name else base.name
    return heir, tuple(
        Finding(code, severity, hack.name, message, remedy)
        for code, severity, message, remedy in _findings(game, heir, base_name)
    )


def _unverified(published: Published) -> Published:
    """A receipt confirms tables for the base's program alone."""
    tables = (
        attrs.evolve(table, state="unverified") if table.state == "verified" else table
        for table in published.tables
    )
    return attrs.evolve(published, tables=tuple(tables))


class _Change:
    def __init__(self, game: Game, old: Program, new: Program) -> None:
        self._game, self._old, self._new = game, old, new

    @functools.cached_property
    def _readers(self) -> "Readers":
        from port.games.readers import Readers

        return Readers(self._old, self._new)

    def table(self, table: IdTable) -> IdTable | None:
        readings = self._readers.of(table.address)
        places = {reading and reading.names for reading in readings.values()}
        reading = None if table.reader is None else readings.get(table.reader)
        place = next(iter(places)) if len(places) == 1 else None
        if place is not None and place != table.address and self._new.holds(place, table.row_size):
            # The rows of moved offsets may lead to pointers, and only through those to records.
            record = None if table.kind == "data_offset" else table.record
            reader = reading and reading.at
            return attrs.evolve(table, address=place, count=None, reader=reader, record=record)
        if reading and place == table.address:
            table = attrs.evolve(table, reader=reading.at)
        elif table.reader is not None:
            if not self._same(table.reader, self._reader_size(table.reader), "opcode"):
                return None
        elif place != table.address and (readings or not self._keeps_most_rows(table)):
            return None
        return attrs.evolve(table, count=None) if self._has_grown(table) else table

    def label(self, address: int) -> int | None:
        if not self._old.holds(address):  # RAM or a register
            return address
        readings = self._readers.of(address).values()
        if places := {reading.names for reading in readings if reading}:
            return places.pop() if len(places) == 1 else None
        size = min(LABEL_BYTES, self._old.range.end - address)
        holds = not readings and any(self._same(address, size, view) for view in _VIEWS)
        return address if holds else None

    def added_ids(self, labels: Mapping[str, int]) -> list[int]:
        """Those that the hack's roster has, and the base neither lists nor names."""
        game = self._game
        for view, width in itertools.product(_VIEWS, (1, 2)) if ROSTER in labels else ():
            old = listed_ids(self._old, game.labels[ROSTER], width, view)
            if old and is_of_fighters(old, width, game.fighters):
                new = set(listed_ids(self._new, labels[ROSTER], width, view) or ())
                return sorted(id for id in new - {*old, *game.fighters} if not id % game.id_step)
        return []

    def _same(self, address: int, size: int, view: View) -> bool:
        old, new = self._old, self._new
        if not (old.holds(address, size) and new.holds(address, size)):
            return False
        return old.read(address, size, view) == new.read(address, size, view)

    def _keeps_most_rows(self, table: IdTable) -> bool:
        """Changed rows are what a hack is made of, but where most differ it is another table."""
        rows = range(known_rows(self._game, table) or 1)
        kept = (
            self._same(table.address + r * table.stride, table.row_size, table.view) for r in rows
        )
        return 2 * sum(kept) >= len(rows)

    def _has_grown(self, table: IdTable) -> bool:
        """Has the hack written to padding after the last row?"""
        end, size = table.address + (table.count or 0) * table.stride, table.row_size
        if not table.count or not self._old.holds(end, size) or self._same(end, size, "data"):
            return False
        return self._old.read(end, size, "data") in (bytes(size), b"\xff" * size)

    def _reader_size(self, reader: int) -> int:
        program = self._old
        ends = [table.address for table in self._game.tables if table.address > reader]
        size = max(min(reader + READER_BYTES, program.range.end, *ends) - reader, 2)
        for at in range(0, size - 1, 2):
            if program.holds(reader + at, 2) and program.read(reader + at, 2, "opcode") == _RTS:
                return at + 2
        return size


def _findings(game: Game, heir: Game, base: str) -> Iterator[tuple[str, Severity, str, str]]:
    was, now = ({t.name: t.address for t in each.tables} for each in (game, heir))
    if lost := [name for name in was if name not in now]:
        yield (
            "table_not_inherited",
            "review",
            f"These tables of {base} are left out, because their readers or most of "
            f"their rows have changed: {', '.join(lost)}.",
            "Declare where each one now lies.",
        )
    if unsure := [t.name for t in heir.tables if t.reader is None and t.address == was[t.name]]:
        yield (
            "table_unconfirmed",
            "warning",
            f"These tables are taken to lie where they do in {base}, but no declared "
            f"reader confirms it: {', '.join(unsure)}.",
            "Declare the reader of each: a hack can move a table and leave the old copy behind.",
        )
    if dropped := [name for name in game.labels if name not in heir.labels]:
        yield (
            "label_not_inherited",
            "warning",
            f"These labels of {base} are left out, because their bytes or the code that names "
            f"them have changed: {', '.join(dropped)}.",
            "Declare the ones you need.",
        )
    before, after = {**was, **game.labels}, {**now, **heir.labels}
    if moved := [f"{n} at {hex_address(at)}" for n, at in after.items() if at != before.get(n)]:
        yield (
            "facts_moved",
            "note",
            f"The code that named these in {base} now names other places: {', '.join(moved)}.",
            "Declare any that lies elsewhere.",
        )
    if added := [name for id, name in heir.fighters.items() if id not in game.fighters]:
        yield (
            "fighters_added",
            "note",
            f"Its roster has more ids than that of {base}. They are called {', '.join(added)}.",
            "Declare their names.",
        )
    yield (
        "facts_inherited",
        "note",
        f"Fighters, row counts, record formats, RAM labels and reserved space are those of "
        f"{base}; no bytes confirm them.",
        "Declare any that the hack changes.",
    )
