"""A newcomer's rows must lead to its own material, wherever the donor has some."""

from collections.abc import Collection, Iterator

from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.core.words import some
from port.plan.finish.built import BuiltTables
from port.plan.newcomer import Newcomer
from port.plan.tables.context import Context, name_of
from port.plan.tables.records import fields_of, own_targets
from port.study.tables.model import LINKS, IdCheck, Table
from port.study.tables.reach import HostReads, overlapping
from port.study.tables.rows import rows_read

CODES = ("row_alias", "row_empty")


def check_rows(
    context: Context,
    built: BuiltTables,
    reach: HostReads,
    newcomer: Newcomer,
    opened: Collection[IdCheck],
) -> set[str]:
    """Returns the tables that it asked about."""
    study, asked = context.studies[newcomer.name], set()
    for table in study.host.tables:
        entry = newcomer.entry.rows.get(table.name)
        if entry and entry.skip and ("accept", "row_skipped", table.address) in newcomer.used:
            asked.add(table.name)
            continue
        own = own_targets(newcomer, study, table)
        rows = rows_read(table, newcomer.host_id, context.game.id_step, opened) if own else ()
        for column, target in (each for row in sorted(rows) for each in _leads(built, table, row)):
            if column in own and target != newcomer.moved(own[column]):
                code, where = "row_empty", "nowhere"
                if target is not None:
                    code, where = (
                        "row_alias",
                        _whose(context, built, reach, newcomer, table, column, target),
                    )
                if where:
                    asked.add(table.name)
                    _ask(context, newcomer, table, code, where, is_given=entry is not None)
                    break
    return asked


def _leads(built: BuiltTables, table: Table, row: int) -> Iterator[tuple[int, int | None]]:
    """Where each pointer or offset in the row leads, by its place in the row."""
    if table.kind in LINKS:
        yield 0, next(reversed(built.way(table, row)), None)
        return
    data = built.row(table, row)
    for at in sorted({(at - table.address) % table.stride for at in table.pointers}):
        yield at, int.from_bytes(data[at : at + 4]) & BUS_MASK or None


def _whose(
    context: Context,
    built: BuiltTables,
    reach: HostReads,
    newcomer: Newcomer,
    table: Table,
    column: int,
    target: int,
) -> str:
    """Empty for new material, and for what most of the cast have."""
    game, program = context.game, context.draft.base.program
    old = built.backward(target)
    same = [
        id
        for id in sorted(game.fighters)
        if fields_of(program, table, id, game.id_step).get(column) == old
    ]
    if len(same) >= 3 and 2 * len(same) > len(game.fighters):
        return ""
    inside = [id for id, spans in reach.fighters.items() if overlapping(spans, Range(old, old + 1))]
    names = [name_of(game, id) for id in same or (inside if len(inside) == 1 else ())]
    for other in (each for each in context.newcomers if each is not newcomer):
        if any(target - move.shift in move.range for move in other.moves):
            names.append(other.name)
    return f"to {hex_address(target)}, which belongs to {some(names, 3)}" if names else ""


def _ask(
    context: Context, newcomer: Newcomer, table: Table, code: str, where: str, *, is_given: bool
) -> None:
    message = f"In the build, its row of {table.name} leads {where}, though it brings its own"
    advice = "Drop the line for this table"
    if not is_given:
        advice = "Widen the mask before this table, or drop what edits the row"
    line = f"rows.{table.name}"
    context.reporter(newcomer).ask(code, "blocker", table.address, message, advice, line)
