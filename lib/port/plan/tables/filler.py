"""What a newcomer's row of a table holds."""

from collections.abc import Iterator

from port.core.address import BUS_MASK, hex_address, parse_hex
from port.core.errors import ArgumentError
from port.m68k import encode
from port.plan.config.ids import IN_DONOR, RowEntry
from port.plan.lookups import fighter_in
from port.plan.model import Blocked
from port.plan.newcomer import Newcomer
from port.plan.stubs import source_at
from port.plan.tables.cells import RowValue
from port.plan.tables.config_checks import doubt_donor_table, doubt_id, doubt_target
from port.plan.tables.context import Context, add_line, game_of, name_of
from port.plan.tables.records import Records
from port.study.tables.model import LINKS, Table
from port.study.tables.rows import target_of


class Filler:
    """The cells of one newcomer."""

    def __init__(self, context: Context, newcomer: Newcomer, *, carried: bool = False) -> None:
        """With `carried`, the tables are the newcomer's own, and come from the donor."""
        self._context, self._newcomer, self._carried = context, newcomer, carried
        self._records = Records(context, newcomer)
        self._copied: dict[tuple[str, int], int] = {}
        self._study = context.studies[newcomer.name]
        self._donors = {table.name: table for table in self._study.donor.tables}

    def cell(self, table: Table, *, is_there: bool) -> RowValue:
        """`is_there` if the table is known either to have the row or to lack it."""
        newcomer, entry = self._newcomer, self._newcomer.entry.rows.get(table.name)
        if table.matrix:
            raise self._blocked("table_is_matrix", table, table.matrix)
        if table.name == self._context.game.bank_table and (entry or is_there):
            return RowValue()  # the graphics step knows the bank
        if entry:
            return self._configured(table, entry)
        twin = self._donors.get(self._study.pairs.get(table.name, ""))
        if not is_there:
            why = "is of unknown length, so it may or may not have a row for this id"
            raise self._blocked("table_length_unknown", table, why, *self._offer(table, twin))
        if table.is_long:
            why = f"has {table.count} rows, more than most, so another number may index it"
            options = [*self._offer(table, twin), "skip = true"]
            raise self._blocked("table_length_unknown", table, why, *options)
        try:
            if twin is None:
                options = self._offer(
                    table, self._donors.get(self._study.rivals.get(table.name, ""))
                )
                raise self._blocked("row_needed", table, "has no twin in the donor", *options)
            return self.from_donor(table, twin, newcomer.donor_id)
        except Blocked as stop:
            if stop.finding.code != "row_needed":
                raise
            if (like := self._context.like(newcomer)) is None:
                if not (twin or table.name in self._study.rivals) and self._lenders(table):
                    self._context.for_like[newcomer.name][stop.finding] = table.address
                raise
            cell = self._like(table, like)
            whose = f" Its row is {name_of(self._context.game, like)}'s."
            self._context.report(
                "row_like", "note", stop.finding.place, stop.finding.message + whose, ""
            )
            return cell

    def _offer(self, table: Table, twin: Table | None) -> list[str]:
        """A `donor` line, if that table can give the row."""
        if twin is None or self._unfit(table, twin, self._newcomer.donor_id):
            return []
        return [f'donor = "{twin.name}"']

    def _unfit(self, table: Table, twin: Table, id: int) -> str | None:
        """Why the row of `id` in the donor's `twin` cannot serve in `table`."""
        program, donor = self._newcomer.donor.program, game_of(self._newcomer)
        row = twin.row_for(id, donor.id_step)
        # The fighter's own code reads what lies there, whatever the table's measured length.
        rows = program.range.end if self._carried else twin.count or twin.room
        if row is None or not twin.first_row <= row < rows or twin.row(row).end > program.range.end:
            return f"is the donor's {twin.name}, which has no row for {name_of(donor, id)}"
        if twin.matrix and not self._carried:
            return f"differs from the donor's {twin.name}, which {twin.matrix}"
        if twin.kind in LINKS and table.kind in LINKS and _is_code(twin) == _is_code(table):
            return None
        if twin.kind in LINKS or table.kind in LINKS or twin.size != table.size or twin.obscure:
            why = twin.obscure or f"its rows are a {twin.kind} of {twin.size} bytes"
            return f"differs from the donor's {twin.name}: {why}"
        data = program.read(twin.row(row).start, twin.size, twin.view)
        if absent := [id for id in _ids_in(table, twin, data) if self._id(id) is None]:
            who = name_of(donor, absent[0])
            return f"holds ids, and the donor's row names {who}, who is not here"
        value = int.from_bytes(data)
        if not self._carried and not self._records.lead_alike(table, twin, value):
            return "holds offsets, and the donor's leads to other data in the host"
        is_new = not self._carried and self._records.is_new_class(table, twin, value)
        if is_new and not self._records.new_class(table, twin, value):
            place = hex_address(table.indexes[0].address)
            return f"indexes the table at {place}, which lacks the donor's entry {value:#x}"
        return None

    def from_donor(self, table: Table, twin: Table, id: int) -> RowValue:
        newcomer, donor = self._newcomer, game_of(self._newcomer)
        if why := self._unfit(table, twin, id):
            holds_ids = "yes" in (twin.holds_ids, table.holds_ids) and table.kind == "value"
            options = [f'value = "{self._context.example}"'] * holds_ids
            raise self._blocked("row_needed", table, why, *options)
        row = twin.row_for(id, donor.id_step) or 0
        span = twin.row(row)
        data = newcomer.donor.program.read(span.start, span.size, twin.view)
        if twin.kind in LINKS:
            target = target_of(twin, row, data)
            is_left = target and newcomer.resolve(target) is None
            # A record that holds no pointer is copied, as it must lie near the table.
            is_near = table.routes.with_records and twin.extent and not self._carried
            if target and is_near and not is_left:
                is_left = not self._records.lookalikes(table, twin, target)
            if target and is_left and (cell := self._left(table, twin, target)):
                return cell
            return RowValue(bytes(table.size), target=target and self._way_to(table, twin, target))
        if ids := _ids_in(table, twin, data):
            size = len(data) // len(ids)
            return RowValue(b"".join((self._id(each) or 0).to_bytes(size) for each in ids))
        value = int.from_bytes(data)
        if not self._carried and self._records.is_new_class(table, twin, value):
            for indexed, cells in (self._records.new_class(table, twin, value) or {}).items():
                self._context.indexed[indexed] |= cells
                data = min(cells).to_bytes(table.size)
            return RowValue(data)
        size = twin.id_size or len(data)
        values = (int.from_bytes(data[at : at + size]) for at in range(0, len(data), size))
        if twin.holds_ids == table.holds_ids == "maybe" and any(self._id(v) != v for v in values):
            self._doubt(table, "may hold the id of one of the donor's fighters")
        self._doubt_pointers(table, [at for at in twin.lookalikes if at in span])
        patched = bytearray(data)
        for offset in (at - span.start for at in twin.pointers if at in span):
            if pointer := int.from_bytes(data[offset + 1 : offset + 4]):
                patched[offset + 1 : offset + 4] = encode.long(self._resolved(table, pointer))[1:]
        return RowValue(bytes(patched), newcomer.source(span.start, twin.view))

    def _left(self, table: Table, twin: Table, target: int) -> RowValue | None:
        """For a row that leads to what stays behind, as in another fighter's table of victims."""
        context, newcomer = self._context, self._newcomer
        if not self._carried and (fellow := self._records.fellow(table, twin, target)) is not None:
            return self._like(table, fellow)
        if twin.extent is None or target not in twin.extent or twin.hops or table.hops:
            return None
        self._doubt_pointers(table, self._records.lookalikes(table, twin, target))
        record = newcomer.donor.program.read(target, twin.extent.end - target, "data")
        if table.moves_with_records:
            return RowValue(source=newcomer.source(target), record=record)
        if (table.name, target) not in self._copied:
            purpose = f"{newcomer.key}.rows.{table.name}.record{len(self._copied)}"
            at = context.draft.allocate(purpose, len(record), phase=target % 2)
            context.draft.write(purpose, at, record, source=newcomer.source(target))
            self._copied[table.name, target] = at
        return RowValue(bytes(table.size), target=self._copied[table.name, target])

    def _way_to(self, table: Table, twin: Table, target: int) -> int:
        """Where an earlier build has moved a table of offsets, its rows lead to pointers."""
        newcomer = self._newcomer
        for _ in range(twin.hops - table.hops):
            target = newcomer.donor.program.number(target, 4, "data") & BUS_MASK
        target = self._resolved(table, target)
        for hop in range(table.hops - twin.hops):
            purpose = f"{newcomer.key}.rows.{table.name}.pointer{hop}"
            target = self._context.draft.add(purpose, encode.long(target))
        return target

    def _resolved(self, table: Table, target: int) -> int:
        newcomer = self._newcomer
        if (found := newcomer.resolve(target)) is not None:
            return found
        if target in newcomer.donor.program.ram:
            raise self._unresolved(table, target, f'map."{hex_address(target)}" = "HOST_ADDRESS"')
        raise self._unresolved(table, target, f'bring = ["{hex_address(target)}"]')

    def _unresolved(self, table: Table, target: int, line: str) -> Blocked:
        why = f"needs a way to the donor's {hex_address(target)}, which is neither moved nor mapped"
        options = ['value = "HOST_ADDRESS"'] * (table.kind in LINKS)
        return self._blocked("row_unresolved", table, why, *options, first=line)

    def _id(self, value: int) -> int | None:
        is_id = value in game_of(self._newcomer).fighters
        return self._context.in_build(self._newcomer, value) if is_id else value

    def _doubt_pointers(self, table: Table, lookalikes: list[int]) -> None:
        if lookalikes:
            place = hex_address(lookalikes[0])
            self._doubt(table, f"holds what may be a pointer, at the donor's {place}")

    def _doubt(self, table: Table, what: str) -> None:
        advice = "If so, patch the copy"
        if not self._carried and table.kind not in LINKS:
            line = f'rows.{table.name} = {{ data = "HEX" }}'
            advice = f"If so: {add_line(self._newcomer, line).removesuffix('.')}"
        message, reporter = (
            f"The row is copied as it is, but {what}",
            self._context.reporter(self._newcomer),
        )
        reporter.ask("row_copied_as_is", "review", table.address, message, advice, self._key(table))

    def _configured(self, table: Table, entry: RowEntry) -> RowValue:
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
            return RowValue(entry.data or b"")
        if table.kind in LINKS:
            if target := self._context.draft.address(entry.value):
                doubt_target(self._context, self._newcomer, table, target)
            return RowValue(bytes(table.size), target=target or None)
        value, bits = entry.value, 8 * table.size
        if isinstance(value, str):
            is_name = value.lower() in map(str.lower, game.fighters.values())
            value = fighter_in(self._context.draft.host, value) if is_name else parse_hex(value)
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise ArgumentError(f"{value:#x} does not fit a row of {bits} bits", "Give less.")
        doubt_id(self._context, self._newcomer, table, value)
        return RowValue(value.to_bytes(table.size, signed=value < 0))

    def _like(self, table: Table, id: int) -> RowValue:
        draft, game = self._context.draft, self._context.game
        if (row := self._row_of(table, id)) is None:
            why = f"has no row for {name_of(game, id)}"
            why = (
                "holds offsets from each row, so none can be copied" if table.self_relative else why
            )
            options = ["value = 0"] * (table.kind == "value")
            raise self._blocked("row_like_nobody", table, why, *options)
        at = table.row(row).start
        data = draft.read(at, table.size, table.view)
        if table.kind in LINKS:
            return RowValue(bytes(table.size), target=target_of(table, row, data))
        return RowValue(data, source_at(draft, at, table.view))

    def _row_of(self, table: Table, id: int) -> int | None:
        """The row that the newcomer can take from a fighter of the host."""
        row = table.row_for(id, self._context.game.id_step)
        return row if row in table.rows and not table.self_relative else None

    def _lenders(self, table: Table) -> list[int]:
        ids = () if self._records.has_own(table) else sorted(self._context.game.fighters)
        return [id for id in ids if self._row_of(table, id) is not None]

    def _key(self, table: Table) -> str:
        return f'rows."{IN_DONOR}{table.name}"' if self._carried else f"rows.{table.name}"

    def _blocked(
        self, code: str, table: Table, why: str, *options: str, first: str = ""
    ) -> Blocked:
        """Each line that it offers is one that this table can take."""
        key = self._key(table)
        lines = [first] * bool(first)
        lines += [] if self._carried or table.matrix else self._lines(code, table, options)
        message = f"The table at {hex_address(table.address)} {why}."
        remedy = add_line(self._newcomer, *lines or [f"{key} = {{ skip = true }}"])
        remedy += "" if lines else " Then make the row with a patch or hook."
        return Blocked(code, f"{self._newcomer.key}.{key}", message, remedy)

    def _lines(self, code: str, table: Table, options: tuple[str, ...]) -> Iterator[str]:
        game = self._context.game
        yield from (f"rows.{table.name} = {{ {option} }}" for option in options)
        if code != "row_unresolved" and (lenders := self._lenders(table)):
            like = f'like = "{name_of(game, lenders[0])}"'
            yield f"rows.{table.name} = {{ {like} }}"
            if code == "row_needed" and table.name not in self._newcomer.entry.rows:
                yield like


def _ids_in(table: Table, twin: Table, row: bytes) -> list[int]:
    sizes = [each.id_size for each in (twin, table) if each.holds_ids == "yes"]
    return [int.from_bytes(row[at : at + n]) for n in sizes[:1] for at in range(0, len(row), n)]


def _is_code(table: Table) -> bool:
    return not table.kind.startswith("data")
