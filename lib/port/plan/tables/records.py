"""What the donor's rows lead to, held against what the host's do."""

from port.core.address import BUS_MASK
from port.m68k.decode import signed
from port.plan.newcomer import Newcomer
from port.plan.tables.cells import Cells, RowValue
from port.plan.tables.context import Context, game_of
from port.rom.image import VIEWS, Program
from port.study.tables.model import LINKS, Table, TableStudy
from port.study.tables.rows import target_for

_VECTORS = 0x100


def own_targets(newcomer: Newcomer, study: TableStudy, table: Table) -> dict[int, int]:
    """What the donor has for the newcomer alone in the host's table, by the place in its row."""
    name, donor, program = study.pairs.get(table.name), game_of(newcomer), newcomer.donor.program
    twin = next((each for each in study.donor.tables if each.name == name), None)
    if twin is None:
        return {}
    ours = fields_of(program, twin, newcomer.donor_id, donor.id_step)
    others = [
        fields_of(program, twin, id, donor.id_step)
        for id in donor.fighters
        if id != newcomer.donor_id
    ]
    return {
        column: target
        for column, target in ours.items()
        if newcomer.moved(target) is not None
        if 2 * sum(other.get(column) == target for other in others) < max(len(others), 1)
    }


def fields_of(program: Program, table: Table, id: int, step: int) -> dict[int, int]:
    """Where the row that `id` reads leads, by the place of each pointer or offset in it."""
    if table.kind in LINKS:
        target = target_for(program, table, id, step)
        return {} if target is None else {0: target}
    span = table.row(table.row_for(id, step) or 0)
    places = (at for at in table.pointers if at in span and program.holds(at, 4))
    found = {at - span.start: program.number(at, 4, table.view) & BUS_MASK for at in places}
    return {column: target for column, target in found.items() if target}


class Records:
    def __init__(self, context: Context, newcomer: Newcomer) -> None:
        self._context, self._newcomer = context, newcomer
        self._ours, self._theirs = newcomer.donor.program, context.draft.base.program
        self._step = context.game.id_step
        there = ((id, context.in_build(newcomer, id)) for id in sorted(game_of(newcomer).fighters))
        self._common = [(id, to) for id, to in there if to is not None and to in context.veterans]

    def has_own(self, table: Table) -> bool:
        return bool(own_targets(self._newcomer, self._context.studies[self._newcomer.name], table))

    def fellow(self, table: Table, twin: Table, target: int) -> int | None:
        """A fighter of the host with whom the newcomer shares `target` in the donor."""
        found = {
            target_for(self._theirs, table, there, self._step): there
            for here, there in reversed(self._common)
            if target_for(self._ours, twin, here, self._step) == target
        }
        return next(iter(found.values())) if len(found) == 1 and None not in found else None

    def lookalikes(self, table: Table, twin: Table, target: int) -> list[int]:
        """Longs of the record that may be pointers."""
        assert twin.extent
        rows = (
            target_for(self._ours, twin, id, self._step) for id in game_of(self._newcomer).fighters
        )
        targets = sorted({to for to in rows if to is not None} | {target})
        end = min([to for to in targets if to > target], default=twin.extent.end)
        pairs = [
            (ours, theirs)
            for here, there in (self._common if table is not twin else ())
            if (ours := target_for(self._ours, twin, here, self._step))
            if (theirs := target_for(self._theirs, table, there, self._step))
        ]
        return [
            at
            for at in range(target + target % 2, end - 3, 2)
            if _is_address(self._ours, at)
            if self._is_column([(a + at - target, b + at - target) for a, b in pairs])
        ]

    def _is_column(self, places: list[tuple[int, int]]) -> bool:
        """Do the records that both games have all hold an address there, or one that has moved?"""
        ours, theirs = self._ours, self._theirs
        both = [(a, b) for a, b in places if _is_address(ours, a) and _is_address(theirs, b)]
        has_moved = any(ours.read(a, 4, "data") != theirs.read(b, 4, "data") for a, b in both)
        return has_moved or len(both) == len(places)

    def is_new_class(self, table: Table, twin: Table, value: int) -> bool:
        """Does the value pick a row of another table, which the host lacks or has otherwise?"""
        ours, theirs = self._ours, self._theirs
        held = {int.from_bytes(table.content(theirs, row)) for row in table.rows}
        if not table.indexes or len(twin.indexes) != len(table.indexes):
            return False
        # `entry_differs` asks about a class that the fighter shares with others.
        donor = game_of(self._newcomer)
        rows = (twin.row_for(id, self._step) or 0 for id in donor.fighters)
        if value in held and sum(int.from_bytes(twin.content(ours, r)) == value for r in rows) > 1:
            return False
        return not all(
            _same_bytes(
                ours, a.address + value * a.stride, theirs, b.address + value * b.stride, b.stride
            )
            for a, b in zip(twin.indexes, table.indexes, strict=True)
        )

    def new_class(self, table: Table, twin: Table, value: int) -> Cells | None:
        """The donor's entries, in a new row of each table that the value indexes, if it can be."""
        tables = [each.table for each in table.indexes if each.table]
        twins = [each.table for each in twin.indexes if each.table]
        if not len(tables) == len(twins) == len(table.indexes):
            return None
        # The newcomer's own readers would not follow a table that moves.
        own_reads = (spot.address for each in twins for spot in each.routes.holders)
        if any(self._newcomer.moved(at) is not None for at in own_reads):
            return None
        given = (row + 1 for each in tables for row in self._context.indexed.get(each, ()))
        row = max([*(each.room for each in tables), *given])
        cells = {
            own: {row: RowValue(data, self._newcomer.source(other.row(value).start, other.view))}
            for own, other in zip(tables, twins, strict=True)
            if len(data := other.content(self._ours, value)) == own.size and not own.routes.stuck
        }
        return cells if len(cells) == len(tables) and row < 0x80 else None

    def lead_alike(self, table: Table, twin: Table, value: int) -> bool:
        """Of offsets from some other place: does the donor's find the same data in the host?"""
        if twin.kind != "value" or len(twin.added_to) != 1 or len(table.added_to) != 1:
            return True
        offset = signed(value, 2) if twin.size == 2 else value
        ours, theirs = twin.added_to[0] + offset, table.added_to[0] + offset
        if self._newcomer.moved(ours) is not None:
            return False
        return _same_bytes(self._ours, ours, self._theirs, theirs, 2 * twin.size)


def _same_bytes(ours: Program, here: int, theirs: Program, there: int, size: int) -> bool:
    """In either view."""
    return (ours.holds(here, size) and theirs.holds(there, size)) and any(
        ours.read(here, size, view) == theirs.read(there, size, view) for view in VIEWS
    )


def _is_address(program: Program, at: int) -> bool:
    if not program.holds(at, 4):
        return False
    value = program.number(at, 4, "data")
    return value >= _VECTORS and value % 2 == 0 and program.holds(value)
