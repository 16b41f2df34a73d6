"""Run discovery: follow the id, build its tables, and add them to the game."""

from collections import Counter
from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.components import unrelated_code
from port.analysis.layouts.formats.inference import new_executor
from port.analysis.layouts.symbolic.executor import Executor
from port.analysis.record_walk import rows
from port.analysis.rom import Rom
from port.core.errors import ArgumentError
from port.fighters.discovery.columns import find_columns
from port.fighters.discovery.formats import Formats, as_declared, infer_formats, lacks_formats
from port.fighters.discovery.model import DiscoveredTable, Discovery, IdField
from port.fighters.discovery.reads import IdReads, field_size
from port.fighters.discovery.tables import build_tables
from port.fighters.discovery.uses import directory_readings, id_uses, indirect_tables
from port.fighters.numbers.flow import plain_follower
from port.fighters.numbers.switches import Numbers
from port.games.doubts import NAME_THE_BASE
from port.games.records import Game, IdTable

GIVE_THE_FIELD = (
    f"{NAME_THE_BASE} Otherwise give --id-offset, or declare id_offset in the plugin or the "
    "workspace."
)
_DISCOVERY, _FORMATS, _WIDER = "discovery", "formats", "with_discovered"


def knows_id_field(rom: Rom) -> bool:
    return rom.game is not None and rom.game.id_offset is not None


def discover(rom: Rom) -> Discovery:
    return rom.analysis(_DISCOVERY, Discovery, lambda: _follow_id(rom))


def _follow_id(rom: Rom, id_size: int | None = None) -> Discovery:
    """Follow the id from the game's `id_offset`. Without `id_size`, its readers tell that."""
    game = rom.game
    if game is None or game.id_offset is None:
        raise ArgumentError(f"the id field of {rom.image.name} is not known", GIVE_THE_FIELD)
    follower = plain_follower(rom.survey)
    size = id_size or field_size(follower, game.id_offset)
    field = IdField(game.id_offset, size, game.id_step)
    reads = IdReads(follower, field)
    columns, elsewhere = find_columns(rom.program, follower.origins, reads.reads, field.step)
    tables, rows_for_cast = build_tables(follower, game, columns)
    believed = (table for table in tables if table.confidence != "possible")
    indirect = indirect_tables(follower, elsewhere, {t.address: t.count or 0 for t in believed})
    return Discovery(
        field,
        tuple(reads.structs),
        len({read.address for read in reads.reads}),
        tuple(sorted(game.cast)),
        tuple(tables),
        tuple(indirect),
        tuple(id_uses(follower, reads, field.step)),
        rows_for_cast,
        directory_readings(elsewhere, field.step),
    )


def discover_tables(rom: Rom) -> tuple[DiscoveredTable, ...]:
    """The tables that are sure or likely, in address order. Empty if the id field is unknown."""
    if not knows_id_field(rom):
        return ()
    return tuple(table for table in discover(rom).tables if table.confidence != "possible")


def id_tables(rom: Rom) -> tuple[IdTable, ...]:
    """The declared tables, and the discovered ones."""
    game = with_discovered(rom).game
    return game.tables if game else ()


def with_discovered(rom: Rom) -> Rom:
    """`rom`, with the tables and record formats that were found and its game does not declare."""
    return rom.once(_WIDER, lambda: _widened(rom)) or rom


def known_game(rom: Rom) -> Game | None:
    """What is declared of the game, and what was found."""
    return with_discovered(rom).game


def _widened(rom: Rom) -> Rom | None:
    if rom.game is None or (game := formats_of(rom).added_to(_with_tables(rom))) == rom.game:
        return None
    wider = rom.redeclared("discovered", game)
    wider.once(_WIDER, lambda: None)
    wider.once(_FORMATS, lambda: formats_of(rom), ())
    if knows_id_field(rom):
        wider.once(_DISCOVERY, lambda: discover(rom), ())
    return wider


def _with_tables(rom: Rom) -> Game:
    game = as_declared(rom.game or Game("declared", ""))
    held = {table.name for table in game.tables}
    new = [t.declared() for t in discover_tables(rom) if t.regular and t.name not in held]
    return attrs.evolve(game, tables=(*game.tables, *new))


def formats_of(rom: Rom) -> Formats:
    """Those of the tables for which none is declared."""

    def infer() -> Formats:
        if not lacks_formats(game := _with_tables(rom)):
            return Formats()
        return infer_formats(rom, game, executor_of(rom), discover_tables(rom))

    return rom.analysis(_FORMATS, Formats, infer)


def executor_of(rom: Rom) -> Executor:
    follower, structs = follower_of(rom), discover(rom).structs if knows_id_field(rom) else ()
    return rom.survey.derived((follower, structs), lambda: new_executor(follower, structs))


def follower_of(rom: Rom) -> Numbers:
    """One that sees no access to a field or variable in code that is unrelated to fighters."""
    survey, anchors = rom.survey, rom.once("anchors", lambda: frozenset(_anchors(rom)))
    return survey.derived(
        anchors, lambda: Numbers(graph_of(survey), unrelated_code(survey, anchors))
    )


def _anchors(rom: Rom) -> Iterator[int]:
    yield from (reader.address for table in discover_tables(rom) for reader in table.readers)
    game, refs = _with_tables(rom), rom.survey.references
    yield from refs.source[np.isin(refs.target, [t.address for t in game.tables])].tolist()
    for table in (table for table in game.tables if table.kind.startswith("code")):
        yield from filter(None, (row.target for row in rows(rom.program, game, table)))


def with_field(
    rom: Rom, offset: int | None = None, step: int | None = None, size: int | None = None
) -> Rom:
    """`rom` with its id field as given here. Where no game says the step, the readers do."""
    if (offset, step, size) == (None, None, None):
        return rom
    if offset is not None and offset > 0x7FFF:
        raise ArgumentError(f"{offset:#x} is no offset in a struct", "Give one below 0x8000.")
    if step not in (None, 1, 2, 4, 8) or size not in (None, 1, 2):
        raise ArgumentError("no id has that step or size", "Steps are 1, 2, 4 or 8; sizes 1 or 2.")
    game = rom.game or Game("declared", "Declared by the user")
    if step not in (None, game.id_step) and (game.fighters or game.tables):
        raise ArgumentError(
            f"the ids of {game.name} are declared to be {game.id_step} apart", "Leave the step out."
        )
    offset = game.id_offset if offset is None else offset
    game = attrs.evolve(game, id_offset=offset, id_step=step or game.id_step)
    given = rom.redeclared(("id size", size), game)
    tables = given.analysis(_DISCOVERY, Discovery, lambda: _follow_id(given, size)).tables
    # Longs that seem to lie two bytes apart are indexed by even ids.
    # A column of a wide row fills its stride under a wrong step too, so a tie goes to the larger.
    cells = (t for t in tables if t.kind != "record" and t.size >= t.stride and t.room > 1)
    steps = Counter(table.size // table.stride for table in cells)
    likeliest = max(steps, key=lambda each: (steps[each], each), default=1)
    if step is None and rom.game is None and likeliest > 1:
        return with_field(rom, offset, likeliest, size)
    return given


def with_game(rom: Rom, game: Game) -> Rom:
    """`rom` under other declarations, without surveying it again."""
    return rom.redeclared("game", game)
