"""The table step: give each newcomer its rows, and make the host's code accept its id."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import attrs

from port.analysis.extents.id_tables import IDS
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.core.result import Gap
from port.core.words import counted
from port.m68k.encode import address_operand
from port.plan.draft import Draft
from port.plan.model import Blocked
from port.plan.newcomer import Newcomer
from port.plan.tables.carried import CarriedIds, moved_routes
from port.plan.tables.cells import Cells, RowValue
from port.plan.tables.checks import Checks
from port.plan.tables.config_checks import doubt_skip, report_strays
from port.plan.tables.context import Context, add_line, name_of
from port.plan.tables.filler import Filler
from port.plan.tables.lists import put_rows
from port.plan.tables.renumber import Types
from port.plan.tables.rewrite import Rewriter
from port.plan.tables.roster import enlist
from port.plan.tables.unknowns import report_unknowns
from port.plan.tables.vacancy import doubt_free_id
from port.study.tables.model import IdCheck, Spot, Table, TableStudy
from port.study.tables.rows import rows_needed
from port.study.tables.run import tables_of


@attrs.frozen
class PlannedTables:
    """What the check of the finished build needs of this step."""

    context: Context
    opened: Mapping[int, Collection[IdCheck]]  # by id: the masks and tests that now let it pass
    has_rows: bool  # every row could be made


def plan_tables(
    draft: Draft,
    newcomers: Sequence[Newcomer],
    studies: Mapping[str, TableStudy] | None = None,
) -> PlannedTables | None:
    """Once, for all newcomers, after their code and data have been written.

    `studies` go by a newcomer's name. Any that is missing is made here.
    """
    known = dict(studies or {})
    for each in newcomers:
        if each.name not in known:
            known[each.name] = tables_of(each.donor, each.donor_id, draft.base)
    context = Context(draft, Rewriter(draft), newcomers, known)
    context = attrs.evolve(context, newcomers=[n for n in newcomers if _is_sound(context, n)])
    if not context.newcomers:
        return None
    checks, first = Checks(context), len(draft.findings)
    checks.settle()
    _host_tables(context, checks)
    context.ask_for_like()
    for newcomer in context.newcomers:
        with draft.step(newcomer.key):
            CarriedIds(context, newcomer).settle()
    Types(context).settle()
    enlist(context)
    context.code.finish()
    has_rows = all(finding.severity != "blocker" for finding in draft.findings[first:])
    report_unknowns(context)
    _coverage(context)
    return PlannedTables(context, checks.opened, has_rows)


def _is_sound(context: Context, newcomer: Newcomer) -> bool:
    """Report each key that names nothing. False if no more can be planned for the newcomer."""
    with context.draft.step(newcomer.key):
        if max(newcomer.host_id, newcomer.donor_id, *context.game.fighters) >= IDS:
            raise ArgumentError(f"ids from {IDS:#x} up are not followed", "Give a lower one.")
        if newcomer.donor.game and newcomer.donor.game.id_step != context.game.id_step:
            raise ArgumentError("the two games' ids are not equally far apart", "Check id_step.")
        report_strays(context, newcomer)
        doubt_free_id(context, newcomer)
        return True
    return False


def _host_tables(context: Context, checks: Checks) -> None:
    draft, game = context.draft, context.game
    known = max(game.fighters, default=0) // game.id_step + 1
    fillers = {newcomer.name: Filler(context, newcomer) for newcomer in context.newcomers}
    arrays: dict[tuple[int, int, str], dict[Table, dict[int, RowValue]]] = defaultdict(dict)
    for table in context.any_study.host.tables:
        if _is_given_up(context, table, arrays.values()):
            continue
        cells: dict[int, RowValue] = {}
        arrays[table.start, table.stride, table.view][_with_newcomers(context, table)] = cells
        for newcomer in context.newcomers:
            entry = newcomer.entry.rows.get(table.name)
            if entry and entry.skip and table.name != game.bank_table:
                doubt_skip(context, newcomer, table)
                continue
            id = newcomer.host_id
            lower = [each.host_id for each in context.newcomers if each.host_id < id]
            others = [*context.veterans, *lower]
            with draft.step(f"{newcomer.key}.rows.{table.name}"):
                rows = rows_needed(table, id, game.id_step, others, checks.opened[id])
                _check_rows(context, newcomer, table, rows)
                for row in rows:
                    is_there = table.count is not None or row < known
                    cells[row] = fillers[newcomer.name].cell(table, is_there=is_there)
    # Every cell is read before any is written, as a row may be like that of a replaced fighter.
    for array in arrays.values():
        lines = "` and `".join(f"rows.{table.name} = {{ skip = true }}" for table in array)
        asking = [n for n in context.newcomers if not _skips(n, array)] or context.newcomers
        remedy = f"{add_line(asking[0], lines)} Then make the row with a patch or hook."
        with draft.step("tables"):
            put_rows(context, array, known, remedy)
    for table, cells in context.indexed.items():
        with draft.step("tables"):
            put_rows(context, {table: cells}, 1, "Give the row that indexes it with a `like` line.")


def _skips(newcomer: Newcomer, tables: Iterable[Table]) -> bool:
    entries = (newcomer.entry.rows.get(table.name) for table in tables)
    return all(entry and entry.skip for entry in entries)


def _is_given_up(context: Context, array: Table, written: Iterable[Cells]) -> bool:
    """Do the newcomers' rows take the place of every pointer to this array of a directory?"""
    if not array.listed or any(array.name in n.entry.rows for n in context.newcomers):
        return False
    targets = {
        table.row(row).start: cell.target
        for cells in written
        for table, rows in cells.items()
        for row, cell in rows.items()
    }
    places = {at for in_view in array.routes.pointers for at in in_view}
    return bool(places) and places <= targets.keys() and array.address not in targets.values()


def _check_rows(context: Context, newcomer: Newcomer, table: Table, rows: set[int]) -> None:
    game, place = context.game, f"{newcomer.key}.rows.{table.name}"
    skip = add_line(newcomer, f"rows.{table.name} = {{ skip = true }}")
    if table.name == game.bank_table:
        skip = "It is the bank table, which cannot be skipped."
    if table.name == game.bank_table and newcomer.host_id // game.id_step not in rows:
        message = "A mask or test keeps this id from a row of its own, so it can have no tile bank."
        raise Blocked("row_not_read", place, message, "Widen the mask, or give another id.")
    if not rows and table.name in newcomer.entry.rows:
        message = "A mask or test keeps this id from a row of its own, so this line does nothing."
        raise Blocked("row_not_read", place, message, "Drop the line, or widen the mask.")
    for spot in (*table.routes.holders, *table.routes.sharers) if rows else ():
        end = spot.address + context.code.at(spot.address)[0].length
        edits = context.draft.edits.under(Range(spot.address, end))
        studied = context.draft.base.program.read(spot.address, end - spot.address, "opcode")
        if edits and context.code.at(spot.address)[1] != studied:
            message = f"{edits[0].purpose} changes its reader at {hex_address(spot.address)}."
            raise Blocked("table_reader_changed", place, message, skip)
    if rows and min(rows) < table.first_row:
        raise Blocked("row_before_table", place, "This id reads before the table's start.", skip)
    for id in game.cast if rows and table.count else ():
        if (row := table.row_for(id, game.id_step) or 0) >= (table.count or 0):
            raise Blocked(
                "count_leaves_out_fighter",
                place,
                f"{table.name} has a count of {table.count}, but {name_of(game, id)} "
                f"({id:#04x}) reads row {row}. A copy of that length would lose it.",
                f"Where {table.name} is declared, give `count = {row + 1}` or more. {skip}",
            )


def _with_newcomers(context: Context, table: Table) -> Table:
    """A newcomer's code may read the engine's table too, and must follow it if it moves."""
    routes = table.routes
    for newcomer in context.newcomers:
        study = context.studies[newcomer.name]
        for twin in (t for t in study.donor.tables if t.name == study.pairs.get(table.name)):
            own = moved_routes(newcomer, twin.routes)
            if newcomer.moved(twin.address) is not None or not (own.holders or own.sharers):
                continue
            # Those that were given a bridge no longer hold the address; the fighter step has them.
            direct = tuple(spot for spot in own.holders if _names(context, spot, table))
            shared = f"{newcomer.name} reads it from another table's base" if own.sharers else None
            if own.with_records != routes.with_records:
                shared = f"{newcomer.name} uses its offsets in another way than the host does"
            routes = attrs.evolve(
                routes,
                holders=routes.holders + direct,
                adders=routes.adders + own.adders,
                stuck=routes.stuck or own.stuck or shared,
            )
    return attrs.evolve(table, routes=routes)


def _names(context: Context, holder: Spot, table: Table) -> bool:
    operand = address_operand(context.code.at(holder.address)[0])
    return operand is not None and table.start <= operand.value < table.row(table.first_row).end


def _coverage(context: Context) -> None:
    draft, host = context.draft, context.any_study.host
    draft.examined.append(
        f"{counted(len(host.tables), 'id table')} and {counted(len(host.checks), 'other use')} "
        "of the id in the host"
    )
    why = "Discovery's counts are lower bounds."
    draft.gaps.append(Gap("uses of the id and of type numbers that were not found", why, False))
