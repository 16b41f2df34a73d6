"""The host's fighters must read in the build what they read before, unless the config says so."""

from collections.abc import Iterator, Sequence

from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.core.words import some
from port.plan.finish.built import BuiltTables
from port.plan.model import Edit
from port.plan.owner import Owner, OwnerKind
from port.plan.tables.context import Context, add_line, name_of
from port.study.tables.model import LINKS, Table
from port.study.tables.reach import HostReads, overlapping
from port.study.tables.rows import target_of


def changed_rows(context: Context, built: BuiltTables) -> Iterator[Finding]:
    for table in context.any_study.host.tables:
        readers = {
            row: id
            for id in reversed(context.veterans)
            for row in {k.rows[id] for k in table.lookups} or {id // context.game.id_step}
            if row is not None and table.first_row <= row < (table.count or table.room)
        }
        if changed := sorted(id for row, id in readers.items() if _differs(built, table, row)):
            who = some([name_of(context.game, id) for id in changed], 4)
            yield _finding(context, f"tables.{table.name}", f"{table.name} changes for {who}")


def _differs(built: BuiltTables, table: Table, row: int) -> bool:
    draft, old = built.draft, table.row(row)
    if not draft.base.program.holds(old.start, old.size):
        return False
    now = built.table(table).row(row)
    if (now == old and not draft.edits.under(old)) or built.is_asked_for(old, now):
        return False
    before = draft.base.program.read(old.start, old.size, table.view)
    if table.kind not in LINKS:
        return built.row(table, row) not in (before, _forwarded(built, table, old, before))
    target, way = target_of(table, row, before), built.way(table, row)
    if target is None or not way:
        return target is not None or (bool(way) and not (table.listed or table.moves_with_records))
    if table.moves_with_records:
        return _record_differs(built, table, target, way[0])
    same = {target, built.forward(target), *[old.start] * (table.kind == "ladder")}
    return same.isdisjoint(way) and not built.is_asked_for(Range(target, target + 1))


def _forwarded(built: BuiltTables, table: Table, row: Range, data: bytes) -> bytes:
    """A record may point at a table that has moved."""
    changed = bytearray(data)
    for at in (at - row.start for at in table.pointers if at in row):
        changed[at + 1 : at + 4] = built.forward(int.from_bytes(data[at + 1 : at + 4])).to_bytes(3)
    return bytes(changed)


def _record_differs(built: BuiltTables, table: Table, old: int, new: int) -> bool:
    if old == new:
        return False
    if table.extent is None or old not in table.extent:
        return True
    size = (table.address if old < table.address else table.extent.end) - old
    if built.is_asked_for(Range(old, old + size), Range(new, new + size)):
        return False
    whole = built.draft.host.program.holds(new, size)
    return not whole or built.draft.read(new, size) != built.draft.base.program.read(
        old, size, "data"
    )


def overwritten(context: Context, built: BuiltTables, reach: HostReads) -> Iterator[Finding]:
    """Nothing that a fighter joins by may lie over what the host is proven to use."""
    draft, game = context.draft, context.game
    # A ladder's rows are code, and `read_by_address` asks about a replaced fighter's rows.
    taken = [
        table.row(each.host_id // game.id_step)
        for each in context.newcomers
        for table in context.any_study.host.tables
        if each.replaces or table.kind == "ladder"
    ]
    cast = {f"what {name_of(game, id)} reads": reach.fighters[id] for id in context.veterans}
    engine = {"the host's code": reach.code, "what the host's code reads": reach.read}
    found: dict[Owner, str] = {}
    for edit in draft.edits:
        # Rewritten readers and tests are meant to change the host's code.
        if not edit.owner.is_unasked or edit.owner.kind is OwnerKind.HOST_CODE:
            continue
        used = cast if any(row.covers(edit.range) for row in taken) else cast | engine
        for whose, spans in used.items():
            if (at := _first_change(built, edit, spans)) is not None:
                found.setdefault(edit.owner, f"It writes {hex_address(at)}, over {whose}")
    yield from (_finding(context, owner.entry, what) for owner, what in found.items())


def read_by_address(context: Context, built: BuiltTables, reach: HostReads) -> Iterator[Finding]:
    """Code that names a replaced fighter's row may mean whoever has that id, or the old value."""
    for newcomer in (each for each in context.newcomers if each.replaces):
        for table in context.any_study.host.tables:
            row = table.row(newcomer.host_id // context.game.id_step)
            edits = (edit for edit in context.draft.edits.under(row) if row.covers(edit.range))
            if any(_first_change(built, edit, reach.read) is not None for edit in edits):
                message = f"The host's code reads this row of {table.name} by its address, for "
                message += "any fighter, and now gets the newcomer's value."
                remedy = "Patch that code if it needs the old value."
                yield Finding(
                    "row_read_directly", "review", hex_address(row.start), message, remedy
                )


def _first_change(built: BuiltTables, edit: Edit, spans: Sequence[Range]) -> int | None:
    program = built.draft.base.program
    for span in overlapping(spans, edit.range):
        part = edit.part(Range(max(span.start, edit.address), min(span.end, edit.range.end)))
        same = part.data == program.read(part.address, len(part.data), edit.view)
        if not same and not _follows_move(built, edit):
            return part.address
    return None


def _follows_move(built: BuiltTables, edit: Edit) -> bool:
    """Is it a stored pointer, which now leads to the same place of a table's copy?"""
    if len(edit.data) not in (3, 4):
        return False
    old = built.draft.base.program.number(edit.address, len(edit.data), edit.view) & BUS_MASK
    return built.forward(old) == int.from_bytes(edit.data) & BUS_MASK


def _finding(context: Context, entry: str, what: str) -> Finding:
    name = entry.removeprefix("tables.")
    remedy = "Check the address, stride and count of each table that you declared."
    if any(table.name == name for table in context.any_study.host.tables):
        skip = add_line(context.newcomers[0], f"rows.{name} = {{ skip = true }}")
        remedy = f"Check how {name} is declared. Or make the row with a hook: {skip}"
    return Finding("cast_changed", "blocker", entry, f"{what}, and no line asks for that.", remedy)
