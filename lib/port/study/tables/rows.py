"""Work out which row of a table an id reads."""

from collections.abc import Collection

from port.games.layout import row_target
from port.m68k.decode import decode
from port.m68k.forms import Flow, Mode
from port.rom.image import Program
from port.study.tables.model import LINKS, RELATIVE, IdCheck, Lookup, Table


def rows_needed(
    table: Table, id: int, step: int, others: Collection[int], opened: Collection[IdCheck]
) -> set[int]:
    """The rows that are this id's alone, once the masks and tests in `opened` let it pass."""
    if not table.lookups:
        return {id // step}
    found = set()
    for lookup in table.lookups:
        row = lookup.rows[id]
        shared = row is not None and any(lookup.rows[other] == row for other in others)
        if any(_opens(check, lookup, id) for check in opened):
            lowest, its_row = next((n, r) for n, r in enumerate(lookup.rows) if r is not None)
            own = its_row + id // step - lowest // step
            found |= {own} - {lookup.rows[other] for other in others}
        elif row is not None and not shared:
            found.add(row)
    return found


def rows_read(table: Table, id: int, step: int, opened: Collection[IdCheck]) -> set[int]:
    """The rows that this id reads in the build, whether or not others read them too."""
    closed = (k for k in table.lookups if not any(_opens(check, k, id) for check in opened))
    shared = {row for lookup in closed if (row := lookup.rows[id]) is not None}
    return shared | rows_needed(table, id, step, (), opened)


def _opens(check: IdCheck, lookup: Lookup, id: int) -> bool:
    """A check knows only one of the reads that lead to it. A row too many does no harm."""
    use, row = check.use, lookup.rows[id]
    if use.kind != "mask":
        return row is None
    folds_alike = row is not None and row == lookup.rows[use.outcomes[id] or 0]
    return folds_alike and (use.id_read == lookup.id_read or not lookup.masked)


def target_of(table: Table, row: int, data: bytes) -> int | None:
    """Where a row of a table of links leads. None if it is null."""
    at = table.row(row).start
    if table.kind == "ladder":
        first = decode(data, at, at)
        direct = (Mode.BRANCH8, Mode.BRANCH16, Mode.SHORT, Mode.LONG, Mode.PC_DISP)
        leaves = first and first.flow is Flow.JUMP and first.operands[0].mode in direct
        return first.operands[0].value if first and leaves else at
    return row_target(data, table.address if table.kind in RELATIVE else None)


def target_in(program: Program, table: Table, row: int | None) -> int | None:
    """As `target_of`, for a row as the program has it."""
    data = table.content(program, row) if row is not None and table.kind in LINKS else b""
    return target_of(table, row or 0, data) if data else None


def target_for(program: Program, table: Table, id: int, step: int) -> int | None:
    """Where the row that `id` reads leads, if the table has that row."""
    row = table.row_for(id, step)
    return target_in(program, table, row) if row in table.rows else None
