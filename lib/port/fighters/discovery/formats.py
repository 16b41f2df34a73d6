"""Infer the formats that the rows of id tables lead to, and find the table of tile banks."""

from collections.abc import Iterator, Mapping, Sequence, Set

import attrs

from port.analysis.layouts.formats.comparison import disagreements
from port.analysis.layouts.formats.inference import Inference, Inferred
from port.analysis.layouts.formats.verify import fault_in, missed_routines
from port.analysis.layouts.symbolic.executor import Executor
from port.analysis.record_walk import Root, Row, rows, walk, walk_game
from port.analysis.rom import Rom
from port.core.result import Finding
from port.fighters.discovery.model import DiscoveredTable
from port.games.formats import has_sprites
from port.games.records import Game, IdTable

_NOT_BANK_BITS = 0x0FFF  # of a sprite's Y word


@attrs.frozen
class TableFormat:
    table: str
    format: str | None  # None if no reader of its data was found
    # Why the format is not used, so that the data is judged as if it had none.
    fault: str | None = None
    missed: tuple[int, ...] = ()  # routines that its data names, and the survey took for data


@attrs.frozen
class Formats:
    inferred: Inferred = attrs.field(factory=Inferred)
    tables: tuple[TableFormat, ...] = ()
    bank_table: str | None = None

    def added_to(self, game: Game) -> Game:
        """Whatever the game declares stays."""
        used = {each.table: each.format for each in self.tables if each.format and not each.fault}
        records = self.inferred.only(used.values()).records
        return attrs.evolve(
            game,
            tables=tuple(attrs.evolve(t, record=t.record or used.get(t.name)) for t in game.tables),
            records={**game.records, **records},
            bank_table=game.bank_table or self.bank_table,
            inferred=tuple(records),
        )


def as_declared(game: Game) -> Game:
    """Without the formats that were inferred."""
    if not game.inferred:
        return game
    tables = (attrs.evolve(t, record=None) if t.record in game.inferred else t for t in game.tables)
    records = {name: each for name, each in game.records.items() if name not in game.inferred}
    return attrs.evolve(game, tables=tuple(tables), records=records, inferred=())


def lacks_formats(game: Game) -> bool:
    return any(_leads_to_data(table) and not table.record for table in game.tables)


def _leads_to_data(table: IdTable) -> bool:
    return table.kind in ("data_pointer", "data_offset")


def infer_formats(
    rom: Rom, game: Game, executor: Executor, discovered: Sequence[DiscoveredTable]
) -> Formats:
    inference = Inference(executor, taken=game.records)
    named_at = _named_at(discovered)
    found = []
    for table in (table for table in game.tables if _leads_to_data(table) and not table.record):
        answer = inference.of_rows(table, named_at.get(table.name, ()))
        found.append(TableFormat(table.name, answer.format, answer.fault))
    formats = Formats(inference.found, tuple(found))
    formats = attrs.evolve(formats, tables=tuple(_walked(rom, game, formats)))
    formats = _with_all_art_or_none(rom, game, formats)
    wider = formats.added_to(game)
    draws = any(wider.records[name].sprite for name in wider.inferred)
    # A bank table would also be taken for that of a declared sprite which names no bank.
    is_open = any(each.sprite and each.sprite.bank is None for each in game.records.values())
    if game.bank_table is None and not is_open and draws:
        banks = [t.name for t in game.tables if _holds_banks(rom, game, t, inference, named_at)]
        formats = attrs.evolve(formats, bank_table=banks[0] if len(banks) == 1 else None)
    return formats


def _cast_rows(rom: Rom, game: Game, table: IdTable) -> list[Row]:
    return [row for row in rows(rom.program, game, table) if row.id in game.cast or not game.cast]


def _targets(rom: Rom, game: Game, table: IdTable, id: int | None = None) -> list[int]:
    found = (row.target for row in _cast_rows(rom, game, table) if id in (None, row.id))
    return list(dict.fromkeys(filter(None, found)))


def _named_at(discovered: Sequence[DiscoveredTable]) -> dict[str, list[int]]:
    return {t.name: [at for reader in t.readers for at in reader.names_table] for t in discovered}


def _walked(rom: Rom, game: Game, formats: Formats) -> Iterator[TableFormat]:
    """A format must fit every fighter's data."""
    trial = formats.added_to(game)
    tables = {table.name: table for table in trial.tables}
    for each in formats.tables:
        starts = [] if each.fault else _targets(rom, trial, tables[each.table])
        walks = [walk(rom.program, trial, [Root(at, each.format or "")]) for at in starts]
        faults = (fault_in(rom.survey, formats.inferred, w, rom.hints.not_pointers) for w in walks)
        if fault := next(filter(None, faults), None):
            missed = {at for w in walks for at in missed_routines(rom.survey, formats.inferred, w)}
            yield attrs.evolve(each, fault=fault, missed=tuple(sorted(missed)))
        else:
            yield each


def _with_all_art_or_none(rom: Rom, game: Game, formats: Formats) -> Formats:
    """Some of a fighter's sprites must not pass for all of them, or the rest keep wrong codes."""
    inferred = formats.inferred
    used = inferred.only(each.format for each in formats.tables if each.format and not each.fault)
    drawn = {use.format for use in inferred.uses if use.meaning == "tile"}
    fields = (field for record in used.records.values() for field in record.fields)
    pictures = inferred.only(
        f.to or "" for f in fields if f.type == "pointer" and f.to in used.records
    )
    if has_sprites(game):  # then a port asks about all sprite data that has no format
        if not (drawn & {*used.records} and _draws_twice(rom, formats.added_to(game))):
            return formats
        why = "some of its sprites have a declared format too"
    elif drawn <= {*used.records} and drawn & {*pictures.records}:
        return formats
    else:
        why = "not all of the fighters' sprites were found"
    tables = (
        attrs.evolve(each, fault=why)
        if each.format and not each.fault and drawn & {*inferred.only([each.format]).records}
        else each
        for each in formats.tables
    )
    return attrs.evolve(formats, tables=tuple(tables))


def _draws_twice(rom: Rom, game: Game) -> bool:
    """Is any tile code in both a declared format and an inferred one?"""
    words = {True: set[int](), False: set[int]()}
    for sprites in walk_game(rom.program, game).sprite_lists:
        words[sprites.format in game.inferred].update(sprites.addresses)
    return not words[True].isdisjoint(words[False])


def _holds_banks(
    rom: Rom, game: Game, table: IdTable, inference: Inference, named_at: Mapping[str, list[int]]
) -> bool:
    """Its rows have no other bits, and go into the Y words of sprites."""
    if table.kind != "value" or table.row_size > 2:
        return False
    words = (int.from_bytes(row.content.ljust(2, b"\0")) for row in _cast_rows(rom, game, table))
    if any(word & _NOT_BANK_BITS for word in words):
        return False
    return any(
        use.meaning == "y" for use in inference.row_uses(table, named_at.get(table.name, ()))
    )


def contradictions(
    rom: Rom,
    game: Game,
    executor: Executor,
    discovered: Sequence[DiscoveredTable],
    id: int | None = None,
    asked: Set[int] = frozenset(),
) -> Iterator[tuple[IdTable, Finding]]:
    """Where a table's declared format reads the data otherwise than the code does.

    With `id`, only that fighter's. Pointers at `asked` are known to be left out.
    """
    inference = Inference(executor, taken=game.records)
    named_at = _named_at(discovered)
    for table in (table for table in game.tables if _leads_to_data(table) and table.record):
        starts = _targets(rom, game, table, id)
        if table.record in game.inferred or not starts:
            continue
        name = inference.of_rows(table, named_at.get(table.name, ())).format
        both = attrs.evolve(game, records={**game.records, **inference.found.records})
        walks = {at: walk(rom.program, both, [Root(at, name)]) for at in starts if name}
        fitting = (at for at in walks if not fault_in(rom.survey, inference.found, walks[at]))
        if roots := [Root(at, table.record or "") for at in fitting]:
            found = disagreements(rom.survey, both, inference.found, roots, name or "", asked)
            if first := next((each for each in found if each.severity == "review"), None):
                yield table, first
