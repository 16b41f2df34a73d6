"""Which row of each host table a newcomer gets, and what it holds."""

from collections.abc import Collection

from port.core.address import BUS_MASK, hex_address, parse_hex
from port.core.errors import ArgumentError
from port.plan.fighter.names import fighter_in
from port.plan.fighter.newcomer import Newcomer
from port.plan.model import Blocked
from port.plan.tables import opcodes
from port.plan.tables.cells import Cell, target_of
from port.plan.tables.config import RowEntry
from port.plan.tables.context import Context, add_line, game_of, name_of
from port.plan.tables.model import LINKS, Check, Lookup, Table
from port.plan.tables.rewrite import origin
from port.plan.tables.slips import doubt_donor_table, doubt_id, doubt_target


def row_read(table: Table, id: int, step: int) -> int | None:
    """The row that the id gets as things are. Where readers differ, its own one counts."""
    rows = {row for lookup in table.lookups if (row := lookup.rows[id]) is not None}
    return id // step if id // step in rows or not table.lookups else min(rows, default=None)


def rows_needed(
    table: Table, id: int, step: int, others: Collection[int], opened: Collection[Check]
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


def _opens(check: Check, lookup: Lookup, id: int) -> bool:
    """A check knows only one of the reads that lead to it. A row too many does no harm."""
    use, row = check.use, lookup.rows[id]
    if use.kind != "mask":
        return row is None
    folds_alike = row is not None and row == lookup.rows[use.outcomes[id] or 0]
    return folds_alike and (use.id_read == lookup.id_read or not lookup.masked)


class Filler:
    """The cells of one newcomer."""

    def __init__(self, context: Context, newcomer: Newcomer) -> None:
        self._context, self._newcomer = context, newcomer
        self._study = context.studies[newcomer.name]
        self._donors = {table.name: table for table in self._study.donor.tables}

    def cell(self, table: Table, *, is_there: bool) -> Cell:
        """`is_there` if the table is known either to have the row or to lack it."""
        newcomer, entry = self._newcomer, self._newcomer.entry.rows.get(table.name)
        if table.matrix:
            why = "has a row for each id and a column for each opponent, which is not filled"
            raise self._blocked("table_is_matrix", table, why, "skip = true")
        if table.name == self._context.game.bank_table and (entry or is_there):
            return Cell()  # the graphics step knows the bank
        if entry:
            return self._configured(table, entry)
        twin = self._donors.get(self._study.pairs.get(table.name, ""))
        if not is_there:
            options = [f'donor = "{twin.name}"'] if twin else []
            why = "is of unknown length, so it may or may not have a row for this id"
            raise self._blocked("table_length_unknown", table, why, *options)
        try:
            if twin is None:
                rival = self._study.rivals.get(table.name)
                options = [f'donor = "{rival}"'] if rival else []
                raise self._blocked("row_needed", table, "has no twin in the donor", *options)
            return self.from_donor(table, twin, newcomer.donor_id)
        except Blocked as stop:
            if stop.finding.code != "row_needed" or (like := self._context.like(newcomer)) is None:
                raise
            whose = f" Its row is {name_of(self._context.game, like)}'s."
            self._context.report(
                "row_like", "note", stop.finding.place, stop.finding.message + whose, ""
            )
            return self._like(table, like)

    def from_donor(self, table: Table, twin: Table, id: int) -> Cell:
        newcomer, donor = self._newcomer, game_of(self._newcomer)
        row = row_read(twin, id, donor.id_step)
        if row is None or not twin.first_row <= row < (twin.count or twin.room):
            why = f"is the donor's {twin.name}, which has no row for {name_of(donor, id)}"
            raise self._blocked("row_needed", table, why)
        span = twin.row(row)
        data = newcomer.donor.program.read(span.start, span.size, twin.view)
        if twin.kind in LINKS and table.kind in LINKS and _is_code(twin) == _is_code(table):
            target = target_of(twin, row, data)
            return Cell(bytes(table.size), target=target and self._way_to(table, twin, target))
        if twin.kind in LINKS or table.kind in LINKS or twin.size != table.size or twin.obscure:
            why = twin.obscure or f"its rows are a {twin.kind} of {twin.size} bytes"
            raise self._blocked("row_needed", table, f"differs from the donor's {twin.name}: {why}")
        if "yes" in (twin.holds_ids, table.holds_ids):
            return self._id(table, int.from_bytes(data))
        self._doubt(table, twin, [at for at in twin.lookalikes if at in span])
        patched = bytearray(data)
        for offset in (at - span.start for at in twin.pointers if at in span):
            pointer = int.from_bytes(data[offset + 1 : offset + 4])
            patched[offset + 1 : offset + 4] = opcodes.long(self._resolved(table, pointer))[1:]
        return Cell(bytes(patched), newcomer.source(span.start, twin.view))

    def _way_to(self, table: Table, twin: Table, target: int) -> int:
        """Where an earlier build has moved a table of offsets, its rows lead to pointers."""
        newcomer = self._newcomer
        for _ in range(twin.hops - table.hops):
            target = newcomer.donor.program.number(target, 4, "data") & BUS_MASK
        target = self._resolved(table, target)
        for hop in range(table.hops - twin.hops):
            purpose = f"{newcomer.key}.rows.{table.name}.pointer{hop}"
            target = self._context.draft.add(purpose, opcodes.long(target))
        return target

    def _resolved(self, table: Table, target: int) -> int:
        if (found := self._newcomer.resolve(target)) is None:
            place = hex_address(target)
            why = f"needs a way to the donor's {place}, which is neither moved nor mapped"
            raise self._blocked("row_unresolved", table, why, 'value = "HOST_ADDRESS"')
        return found

    def _id(self, table: Table, value: int) -> Cell:
        donor = game_of(self._newcomer)
        id = self._context.in_build(self._newcomer, value) if value in donor.fighters else value
        if id is None:
            why = f"holds ids, and the donor's row names {name_of(donor, value)}, who is not here"
            raise self._blocked("row_needed", table, why, f'value = "{self._context.example}"')
        return Cell(id.to_bytes(table.size))

    def _doubt(self, table: Table, twin: Table, lookalikes: list[int]) -> None:
        if lookalikes:
            what = f"holds what may be a pointer, at the donor's {hex_address(lookalikes[0])}"
        elif twin.holds_ids == table.holds_ids == "maybe":
            what = "may be the id of one of the donor's fighters"
        else:
            return
        line = f'rows.{table.name} = {{ data = "HEX" }}'
        self._context.report(
            "row_copied_as_is",
            "review",
            f"{self._newcomer.key}.rows.{table.name}",
            f"The row is copied as it is, but {what}.",
            f"If so: {add_line(self._newcomer, line)}",
        )

    def _configured(self, table: Table, entry: RowEntry) -> Cell:
        game = self._context.game
        if entry.like is not None:
            return self._like(table, fighter_in(self._context.draft.host, entry.like))
        if entry.donor is not None:
            if entry.donor not in self._donors:
                known = ", ".join(list(self._donors)[:40])
                raise ArgumentError(f"the donor has no table {entry.donor!r}", f"It has {known}.")
            doubt_donor_table(self._context, self._newcomer, table, entry.donor)
            return self.from_donor(table, self._donors[entry.donor], self._newcomer.donor_id)
        if entry.value is None:
            if len(entry.data or b"") != table.size or table.kind in LINKS:
                wanted = "value, as an address" if table.kind in LINKS else f"{table.size} bytes"
                raise ArgumentError(f"this is no row of {table.name}", f"Give {wanted}.")
            return Cell(entry.data or b"")
        if table.kind in LINKS:
            if target := self._context.draft.address(entry.value):
                doubt_target(self._context, self._newcomer, table, target)
            return Cell(bytes(table.size), target=target or None)
        value, bits = entry.value, 8 * table.size
        if isinstance(value, str):
            is_name = value.lower() in map(str.lower, game.fighters.values())
            value = fighter_in(self._context.draft.host, value) if is_name else parse_hex(value)
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise ArgumentError(f"{value:#x} does not fit a row of {bits} bits", "Give less.")
        doubt_id(self._context, self._newcomer, table, value)
        return Cell(value.to_bytes(table.size, signed=value < 0))

    def _like(self, table: Table, id: int) -> Cell:
        draft, game = self._context.draft, self._context.game
        row = row_read(table, id, game.id_step)
        if row is None or not table.first_row <= row < (table.count or table.room):
            why = f"has no row for {name_of(game, id)}"
            raise self._blocked("row_like_nobody", table, why, "value = 0")
        at = table.row(row).start
        data = draft.read(at, table.size, table.view)
        if table.kind in LINKS:
            return Cell(bytes(table.size), target=target_of(table, row, data))
        return Cell(data, origin(draft, at, table.view))

    def _blocked(self, code: str, table: Table, why: str, *options: str) -> Blocked:
        like = f'like = "{self._context.example}"'
        lines = [f"rows.{table.name} = {{ {option} }}" for option in (*options, like)]
        lines = lines[:1] if table.matrix else lines + [like] * (code == "row_needed")
        message = f"The table at {hex_address(table.address)} {why}."
        place = f"{self._newcomer.key}.rows.{table.name}"
        return Blocked(code, place, message, add_line(self._newcomer, *lines))


def _is_code(table: Table) -> bool:
    return not table.kind.startswith("data")
