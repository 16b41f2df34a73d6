"""Record moved tables for the plan's last step, and refuse rows in replaced ones."""

from collections.abc import Iterable

from port.core.address import hex_address
from port.core.ranges import Range, without
from port.core.result import Finding
from port.plan.draft import Draft
from port.plan.model import Blocked
from port.plan.step_notes import Abandoned, CopiedBytes, WrittenField
from port.plan.tables.cells import Cells
from port.study.tables.model import RELATIVE, Table


def refuse_replaced(draft: Draft, purpose: str, rows: Range, remedy: str) -> None:
    for place in draft.abandoned:
        if place.how == "replaced" and place.span.overlaps(rows):
            message = f"It needs a row in the table at {rows}, which {place.owner} replaces."
            raise Blocked("edits_replaced", purpose, message, remedy)


def report_move(draft: Draft, purpose: str, old: int, new: int) -> None:
    message = f"It moves from {hex_address(old)} to {hex_address(new)}, and its readers follow."
    draft.report(Finding("table_moved", "note", purpose, message, ""))


def note_rows(draft: Draft, table: Table, rows: Iterable[int], shift: int) -> None:
    """The fields of these rows that lead somewhere, in the table that lies `shift` further on."""
    view, size = table.view, table.size
    columns = {(at - table.address) % table.stride for at in table.pointers}
    for at in (table.row(row).start + shift for row in rows):
        if table.kind.endswith("pointer"):
            draft.links.append(WrittenField(at, view, size))
        elif table.kind.endswith("offset"):
            draft.links.append(WrittenField(at, view, size, table.address + shift))
        elif table.kind == "ladder":  # of bra.s, bra.w or jmp
            field = WrittenField(at + 2, view, size - 2, at + 2 if size == 4 else None)
            draft.links.append(WrittenField(at + 1, view, 1, at + 2) if size == 2 else field)
        draft.links += (WrittenField(at + column, view) for column in sorted(columns))


def note_move(
    draft: Draft, purpose: str, cells: Cells, known: Range, kept: Range, shift: int, old_too: bool
) -> None:
    """`known` are the rows that the old table surely has, and `kept` those that were copied."""
    first = min(cells, key=lambda table: table.address)
    new = known.start + shift
    draft.abandoned.append(Abandoned("moved", purpose, known, new, label=first.name))
    if first.kind == "ladder":  # the copy's rows lead to the old ones, which stay in use
        return
    written = [table.row(row) for table, rows in cells.items() for row in rows]
    differing = without(written, [known]) if old_too else written
    relative = [kept] if any(table.kind in RELATIVE for table in cells) else []
    same = tuple(without([kept], [*differing, *relative]))
    draft.copies.append(
        CopiedBytes(purpose, first.view, shift, len(draft.edits.patches), same, known)
    )
