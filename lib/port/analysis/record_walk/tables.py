"""Read the rows of id tables, and walk the records that they lead to."""

from collections.abc import Iterable

from port.analysis.record_walk.model import RecordLink, RecordSpan, Root, Row, Walk, WalkStop
from port.analysis.record_walk.walker import Walker
from port.core.errors import ArgumentError
from port.games.layout import known_rows, row_address, row_target, rows_of_room
from port.games.records import CODE, LINK_SIZES, Game, IdTable
from port.rom.image import Program


def check_id(game: Game, id: int) -> None:
    if not 0 <= id <= 0xFFFF:
        raise ArgumentError(f"{id:#x} is not a fighter id", "Give one from 0x00 to 0xffff.")
    if id % game.id_step:
        raise ArgumentError(
            f"{id:#04x} is not an id of {game.name}", f"Its ids are multiples of {game.id_step}."
        )


def row(program: Program, game: Game, table: IdTable, id: int) -> Row | None:
    """What the game would read for `id`, even past the table's end. None outside the program."""
    address = row_address(game, table, id)
    if not program.holds(address, table.row_size):
        return None
    content = program.read(address, table.row_size, table.view)
    target = None
    if table.kind in LINK_SIZES:
        target = row_target(content, table.address if table.kind.endswith("offset") else None)
    return Row(table, id, address, content, target)


def rows(program: Program, game: Game, table: IdTable) -> tuple[Row, ...]:
    """The rows that the table is known to have, as far as they lie in the program."""
    ids = range(0, known_rows(game, table) * game.id_step, game.id_step)
    return tuple(filter(None, (row(program, game, table, id) for id in ids)))


def walk_rows(program: Program, game: Game, starts: Iterable[Row]) -> Walk:
    """The rows themselves, and all that they lead to."""
    return _walk_ids(Walker(program, game), ((start.table, start.id) for start in starts))


def walk_fighter(program: Program, game: Game, id: int, roots: Iterable[Root] = ()) -> Walk:
    """Walk from `roots`, and the id's row in each table that is not known to be too short."""
    check_id(game, id)
    tables = [
        t for t in game.tables if id // game.id_step < (t.count or rows_of_room(game, t) or id + 1)
    ]
    walker = Walker(program, game)
    for root in roots:
        walker.start(root)
    return _walk_ids(walker, ((table, id) for table in tables))


def walk_game(program: Program, game: Game, roots: Iterable[Root] = ()) -> Walk:
    """Walk from `roots`, and from every known row of every table."""
    walker = Walker(program, game)
    for root in roots:
        walker.start(root)
    places = (
        (table, index * game.id_step)
        for table in game.tables
        for index in range(known_rows(game, table))
    )
    return _walk_ids(walker, places)


def _walk_ids(walker: Walker, places: Iterable[tuple[IdTable, int]]) -> Walk:
    program, game = walker.program, walker.game
    for table, id in places:
        found = row(program, game, table, id)
        if found is None:
            walker.stops[WalkStop(row_address(game, table, id), table.record, "outside")] = None
            continue
        walker.records[RecordSpan(found.address, found.range.end, None, table.view)] = None
        bank_word = bank_word_of(program, game, id)
        if table.kind == "record" and table.record:
            walker.start(Root(found.address, table.record, table.view, bank_word))
        elif found.target is not None:
            to = CODE if table.kind.startswith("code") else table.record
            origin = table.address if table.kind.endswith("offset") else None
            view = walker.view_of(to)
            link = RecordLink(
                found.address, table.view, found.target, origin, to, view, bool(origin)
            )
            if walker.link(link) and table.record:
                walker.start(Root(found.target, table.record, None, bank_word), found.address)
    return walker.result()


def bank_word_of(program: Program, game: Game, id: int) -> int | None:
    """The id's row of the bank table, as a word."""
    for table in game.tables:
        if table.name == game.bank_table:
            within = table.count is None or id // game.id_step < table.count
            found = row(program, game, table, id) if within else None
            return int.from_bytes(found.content.ljust(2, b"\0")) if found else None
    return None
