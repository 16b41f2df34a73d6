"""Put rows in a table of offsets whose readers cannot be rewritten.

A directory's reader serves every array, and another may add a second index to the offset. A table
that needs more rows or records is copied together with the records that it has.
"""

from collections.abc import Mapping

from port.core.ranges import ANYWHERE, Range, without
from port.m68k import encode
from port.plan.model import Blocked
from port.plan.step_notes import Abandoned, CopiedBytes
from port.plan.stubs import source_at
from port.plan.tables.cells import Cells, RowValue, link
from port.plan.tables.context import Context
from port.plan.tables.notes import note_rows, refuse_replaced, report_move
from port.plan.tables.place import Array, put, redirect, stuck
from port.relocate.relocation import Relocation
from port.study.tables.model import Table
from port.study.tables.rows import target_of

_REACH = 0x7FFE


def put_rows(context: Context, cells: Cells, known: int, remedy: str) -> None:
    """In tables that share their rows, of whichever sort."""
    table = next(iter(cells))
    if table.moves_with_records:
        OffsetList(context, table, cells[table], known, remedy).settle()
    else:
        Array(context.draft, context.code, cells, known, remedy).settle()


class OffsetList:
    def __init__(
        self, context: Context, table: Table, cells: Mapping[int, RowValue], known: int, remedy: str
    ) -> None:
        """`known` rows are there if no count says otherwise. `remedy` gets round a stuck list."""
        self._draft, self._code = context.draft, context.code
        self._table, self._cells, self._remedy = table, cells, remedy
        self._purpose = f"tables.{table.name}"
        self._has = table.proven or table.count or min(known, table.room)
        self._needs = max(cells, default=-1) + 1
        # A longer copy has all the rows that may be there, as an unnamed fighter may read one.
        self._kept = self._has if table.listed else max(table.count or table.room, table.used)

    def settle(self) -> None:
        table, cells = self._table, self._cells
        if not cells:
            return
        refuse_replaced(self._draft, self._purpose, self._rows(self._has), self._remedy)
        rows = {
            row: link(table, row, 0, c.target) if c.target else c.data for row, c in cells.items()
        }
        if self._needs > self._has or not all(rows.values()):
            self._move()
            return
        for row, data in rows.items():
            put(self._draft, self._purpose, table, row, data or b"", None)
        note_rows(self._draft, table, cells, 0)

    def _rows(self, count: int) -> Range:
        return Range(self._table.address, self._table.address + 2 * count)

    def _move(self) -> None:
        """The copy: longer rows if need be, then all that it was, then the new records."""
        draft, table, grows = self._draft, self._table, self._needs > self._has
        old, purpose = table.extent, f"{self._purpose}.moved"
        if old is None or table.routes.stuck or (grows and table.obscure):
            raise self._stuck(table.routes.stuck or table.obscure or "its records are not known")
        count = max(self._needs, self._kept)
        head = 2 * count * grows
        records = {cell.record: cell.source for cell in self._cells.values() if cell.record}
        places, size = {}, head + old.size + old.size % 2
        for record in records:
            places[record], size = size, size + len(record) + len(record) % 2
        base = 0 if grows else table.address - old.start
        at = draft.allocate(purpose, size, within=self._near_targets(old, size))
        shift = at + head - old.start

        def offset(row: int) -> bytes:
            cell = self._cells.get(row) or self._old(row if row < self._kept else 0)
            if cell.record:
                target = at + places[cell.record]
            elif cell.target is None:
                return encode.words(table.address + shift - at - base)
            else:
                target = cell.target + shift * (cell.target in old)
            if (data := Relocation.field(at + base + 2 * row, 2, at + base).encode(target)) is None:
                raise self._stuck(f"row {row} cannot reach its record")
            return data

        fresh = range(count) if grows else [*self._cells, *self._leaving(old)]
        for row, data in {row: offset(row) for row in fresh}.items():
            draft.write(purpose, at + base + 2 * row, data)
        same = tuple(without([old], [] if grows else map(table.row, fresh)))
        for span in same:
            data, source = draft.read(span.start, span.size), source_at(draft, span.start, "data")
            draft.write(purpose, span.start + shift, data, source=source)
        for record, source in records.items():
            draft.write(purpose, at + places[record], record, source=source)
        new, rows = at + base, self._rows(self._has)
        redirect(draft, self._code, self._purpose, [table], new - table.address, self._remedy)
        draft.label(table.name, new)
        draft.abandoned.append(Abandoned("moved", self._purpose, rows, new, label=table.name))
        # Longer rows are spelled anew, so an edit of an old one cannot be repeated there.
        same = tuple(without(same, [rows] * grows))
        draft.copies.append(
            CopiedBytes(self._purpose, "data", shift, len(draft.edits.patches), same, rows)
        )
        report_move(draft, self._purpose, table.address, new)

    def _old(self, row: int) -> RowValue:
        table = self._table
        return RowValue(target=target_of(table, row, self._draft.read(table.row(row).start, 2)))

    def _leaving(self, old: Range) -> list[int]:
        """The rows that it has, which lead out of what is copied."""
        targets = ((row, self._old(row).target) for row in range(self._kept))
        return [row for row, to in targets if to is not None and to not in old]

    def _near_targets(self, old: Range, size: int) -> Range:
        """Where the copy reaches what the new rows lead to and it does not hold."""
        far = [c.target for c in self._cells.values() if c.target and c.target not in old]
        if not far:
            return ANYWHERE
        return Range(max(max(far) - _REACH, 0), max(min(far) + _REACH, max(far) - _REACH + size))

    def _stuck(self, why: str) -> Blocked:
        return stuck(self._table, why, self._remedy)
