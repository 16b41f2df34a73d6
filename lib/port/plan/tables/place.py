"""Put rows in a table: where it is, in free space after it, or in a copy elsewhere."""

from collections.abc import Iterable, Sequence

from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range, without
from port.core.result import Finding
from port.core.words import some
from port.m68k import encode
from port.m68k.encode import JUMP_SIZE, jump
from port.m68k.forms import Access, Mode
from port.plan.draft import Draft
from port.plan.model import Blocked, CopiedFrom
from port.plan.owner import OwnerKind
from port.plan.step_notes import WrittenField
from port.plan.stubs import has_room, source_at
from port.plan.tables.cells import Cells, RowValue, link, reach
from port.plan.tables.notes import note_move, note_rows, refuse_replaced, report_move
from port.plan.tables.rewrite import Gate, Rewriter
from port.rom.image import VIEWS
from port.study.tables.model import RELATIVE, Routes, Spot, Table
from port.study.tables.routes import shifted_register
from port.study.tables.rows import target_of


class Array:
    """The tables that share their rows, and the cells that are to be put in them."""

    def __init__(self, draft: Draft, code: Rewriter, cells: Cells, known: int, remedy: str) -> None:
        """`known` rows are there if no count says otherwise. `remedy` gets round a stuck table."""
        self._draft, self._code, self._cells, self._remedy = draft, code, cells, remedy
        self._first = first = min(cells, key=lambda table: table.address)
        self._purpose = f"tables.{first.name}"
        counts = [table.count for table in cells if table.count]
        self._counted = bool(counts)
        # A row that may be something else's is never written where it is.
        self._has = min((t.proven or t.count for t in cells if t.count), default=known)
        # A copy has all that may be there, and all that an unnamed fighter reads.
        self._kept = max(max(counts, default=first.room), *(table.used for table in cells))
        self._lowest = min(table.first_row for table in cells)
        self._known = self._rows(self._lowest, max(self._has, self._lowest + 1))
        self._needs = max((row + 1 for rows in cells.values() for row in rows), default=0)
        self._all = max(self._kept, self._needs)

    def settle(self, *, old_too: bool = True) -> None:
        """With `old_too`, a table that moves also gets the rows that fit where it was."""
        if not self._needs:
            return
        refuse_replaced(self._draft, self._purpose, self._known, self._remedy)
        grows = self._needs > self._has
        if (grows and not self._is_followed_by_room()) or not self._reaches():
            self._move(old_too)
            return
        if grows:
            tail = self._rows(self._has, self._needs)
            self._draft.allocate(self._purpose, tail.size, align=1, at=tail.start)
            self._fill(self._purpose, 0, self._has, ())
        for table, rows in self._cells.items():
            for row, cell in rows.items():
                self._put(table, row, self._near(table, row, cell))
            note_rows(self._draft, table, range(table.first_row, self._needs), 0)

    def _rows(self, first: int, end: int) -> Range:
        start, stride = self._first.start, self._first.stride
        return Range(start + first * stride, start + end * stride)

    def _is_followed_by_room(self) -> bool:
        free = self._draft.free(code=self._first.view == "opcode")
        sure = self._counted and self._kept == self._has
        return sure and not without([self._rows(self._has, self._needs)], free)

    def _reaches(self) -> bool:
        """Can each offset reach its target from here, or else a jump to it?"""
        for table, rows in self._cells.items():
            far = [r for r, cell in rows.items() if link(table, r, 0, cell.target or 0) is None]
            far = [row for row in far if rows[row].target is not None]
            if far and (table.kind == "data_offset" or (table.kind, table.size) == ("ladder", 2)):
                return False
            spare = JUMP_SIZE * len(far) + self._rows(0, max(self._needs - self._has, 0)).size
            if far and not has_room(self._draft, spare, reach(table, self._needs)):
                return False
        return True

    def _near(self, table: Table, row: int, cell: RowValue) -> RowValue:
        if cell.target is None or link(table, row, 0, cell.target) is not None:
            return cell
        purpose, within = f"tables.{table.name}.jump{row}", reach(table, self._needs)
        at = self._draft.allocate(purpose, JUMP_SIZE, code=True, within=within)
        self._draft.write(purpose, at, jump(cell.target), "opcode")
        self._draft.links.append(WrittenField(at + 2, "opcode"))
        return RowValue(target=at)

    def _bytes(self, table: Table, row: int, shift: int, cell: RowValue) -> bytes:
        data = cell.data if cell.target is None else link(table, row, shift, cell.target)
        if data is None:
            raise self._stuck(f"row {row} cannot reach a jump to {hex_address(cell.target or 0)}")
        return data

    def _put(self, table: Table, row: int, cell: RowValue) -> None:
        put(self._draft, self._purpose, table, row, self._bytes(table, row, 0, cell), cell.source)

    def _copy(self, purpose: str, span: Range, shift: int) -> None:
        draft, view = self._draft, self._first.view
        data, source = draft.read(span.start, span.size, view), source_at(draft, span.start, view)
        draft.write(purpose, span.start + shift, data, view, source=source)

    def _fill(self, purpose: str, shift: int, first: int, holes: Iterable[Range]) -> None:
        """New rows start as the first, which is safer than padding for an id that nobody has."""
        for row in range(first, self._needs):
            back = (row - self._lowest) * self._first.stride
            for span in without([self._rows(row, row + 1)], holes):
                self._copy(purpose, Range(span.start - back, span.end - back), shift + back)

    def _write(self, purpose: str, shift: int, cells: Cells) -> None:
        """The copy's rows. Cells that adjoin are written as one, which keeps a plan short."""
        runs: dict[int, tuple[int, RowValue]] = {}  # by their end
        for table, rows in cells.items():
            for row, cell in sorted(rows.items()):
                at, data = table.row(row).start, self._bytes(table, row, shift, cell)
                if at in runs and not (cell.source or runs[at][1].source):
                    at, before = runs.pop(at)
                    data = before.data + data
                if data:
                    runs[at + len(data)] = at, RowValue(data, cell.source)
        for at, cell in runs.values():
            self._draft.write(purpose, at + shift, cell.data, self._first.view, source=cell.source)
        holes = [Range(at, end) for end, (at, _) in runs.items()]
        for span in without([self._rows(self._lowest, self._kept)], holes):
            self._copy(purpose, span, shift)
        self._fill(purpose, shift, self._kept, holes)

    def _move(self, old_too: bool) -> None:
        routes = [table.routes for table in self._cells]
        if why := next((each.stuck for each in routes if each.stuck), None):
            raise self._stuck(why)
        holders = _once(spot for each in routes for spot in each.holders)
        shift = self._place([spot for spot in holders if self._operand(spot)[0] is Mode.PC_INDEX])
        redirect(self._draft, self._code, self._purpose, list(self._cells), shift, self._remedy)
        # What reads one fighter's row by its address still reads the old table.
        for table, rows in self._cells.items():
            for row, cell in rows.items():
                if old_too and row < self._has and table.kind not in RELATIVE:
                    self._put(table, row, cell)
            self._draft.label(table.name, table.address + shift)
            note_rows(self._draft, table, range(table.first_row, self._all), shift)
        kept = self._rows(self._lowest, self._kept)
        note_move(self._draft, self._purpose, self._cells, self._known, kept, shift, old_too)
        report_move(self._draft, self._purpose, self._first.address, self._first.address + shift)

    def _place(self, gated: Sequence[Spot]) -> int:
        """The copy: gates, rows, then what its offsets lead to. Returns how far it moved."""
        draft, old = self._draft, self._rows(self._lowest, self._kept)
        purpose = f"{self._purpose}.moved"
        links = {table: self._links(table) for table in self._cells if table.kind in RELATIVE}
        hops = sorted(
            {
                (table.kind == "data_offset", cell.target)
                for table, cells in links.items()
                for cell in cells.values()
                if cell.target is not None
            }
        )
        targets = [[to for kind, to in hops if kind == is_data] for is_data in (False, True)]
        gates = sum(map(self._code.gate_size, gated))
        rows = old.start % 2 + self._rows(self._lowest, self._all).size
        rows += rows % 2
        code = bool(gates or hops) or self._first.view == "opcode"
        at = draft.allocate(purpose, gates + rows + JUMP_SIZE * len(hops), code=code)
        shift = at + gates + old.start % 2 - old.start
        for spot in gated:
            self._code.change(spot).gate = Gate(purpose, at, self._operand(spot)[1] + shift)
            at += self._code.gate_size(spot)
        places = {hop: at + rows + JUMP_SIZE * number for number, hop in enumerate(hops)}
        for is_data in (False, True):
            # Each takes the room of a jump.
            made = [encode.long(to) + bytes(2) if is_data else jump(to) for to in targets[is_data]]
            if made:
                start = places[is_data, targets[is_data][0]]
                draft.write(purpose, start, b"".join(made), "data" if is_data else "opcode")
        for (is_data, _), to in places.items():
            draft.links.append(
                WrittenField(to, "data") if is_data else WrittenField(to + 2, "opcode")
            )
        for table, cells in links.items():
            for row, cell in cells.items():
                if cell.target is not None:
                    cells[row] = RowValue(target=places[table.kind == "data_offset", cell.target])
        self._write(purpose, shift, {**self._cells, **links})
        return shift

    def _links(self, table: Table) -> dict[int, RowValue]:
        """Every row of a table whose rows depend on where it lies."""
        found = {}
        for row in range(table.first_row, self._all):
            old = row if row < self._kept else table.first_row
            at = table.row(old).start
            target = target_of(table, old, self._draft.read(at, table.size, table.view))
            found[row] = RowValue(
                bytes(table.size), target=at if table.kind == "ladder" else target
            )
        return found | dict(self._cells[table])

    def _operand(self, holder: Spot) -> tuple[Mode, int]:
        operand = encode.address_operand(self._code.at(holder.address)[0])
        if operand is None:
            raise self._stuck(f"its reader at {hex_address(holder.address)} has been rewritten")
        return operand.mode, operand.value

    def _stuck(self, why: str) -> Blocked:
        remedy = self._remedy
        if self._has < self._needs <= (self._first.count or 0):
            why += f". From row {self._has} on, its bytes may be something else's"
            remedy = f"If it has {self._needs} rows, declare it with that count. Or: {remedy}"
        return stuck(self._first, why, remedy)


def stuck(table: Table, why: str, remedy: str) -> Blocked:
    message = f"The table at {hex_address(table.address)} has to move, but {why}."
    return Blocked("table_stuck", f"tables.{table.name}", message, remedy)


def redirect(
    draft: Draft, code: Rewriter, purpose: str, tables: Sequence[Table], shift: int, remedy: str
) -> None:
    """Lead all that names these tables to their copy, but for the readers that have a gate."""
    routes = [table.routes for table in tables]
    holders = _once(spot for each in routes for spot in each.holders)
    sharers = _once(spot for each in routes for spot in each.sharers)
    adders = _once(spot for each in routes for spot in each.adders)
    code.remedies |= {spot.address: remedy for spot in (*holders, *sharers, *adders)}
    for spot in (*holders, *sharers):
        (reader, original), change = code.at(spot.address), code.change(spot)
        if spot in holders and change.gate:
            continue
        if spot in holders and (operand := encode.address_operand(reader)):
            change.code = encode.with_address(reader, original, operand.value + shift & BUS_MASK)
        elif spot in sharers and (register := shifted_register(reader)) is not None:
            change.before, last = encode.add_to(register, shift), reader.operands[-1]
            if (last.mode, last.register) != (Mode.AN, register) or last.access is Access.READ:
                change.after = encode.add_to(register, -shift)
        else:
            why = f"its reader at {hex_address(spot.address)} has been rewritten"
            raise stuck(tables[0], why, remedy)
    # The offsets of a moved table lead to the addresses of their data.
    for spot in adders:
        code.change(spot).after = encode.load_through(code.at(spot.address)[0].operands[1].register)
    _redirect_pointers(draft, purpose, routes, shift)
    if left := sorted({at for each in routes for at in each.left}):
        message = f"The old table may still be named at {some([*map(hex_address, left)], 6)}."
        advice = "Read each. If a newcomer's id gets there, patch it."
        draft.report(
            Finding("table_named_elsewhere", "review", purpose, message, advice, tuple(left))
        )


def put(
    draft: Draft, purpose: str, table: Table, row: int, data: bytes, source: CopiedFrom | None
) -> None:
    """Write a row where it is."""
    at = table.row(row).start
    # Where nothing is encrypted, two tables can be the same bytes read in two ways.
    if data and draft.read(at, len(data), table.view) != data:
        if any(at in run for run in draft.seatable):  # it may be a hack's own table
            draft.revise(purpose, at, data, table.view, source=source, over=[OwnerKind.MERGE])
        else:
            draft.patch(purpose, at, data, table.view, source=source)


def _redirect_pointers(draft: Draft, purpose: str, routes: Iterable[Routes], shift: int) -> None:
    stored = {
        (at, view)
        for each in routes
        for view, places in zip(VIEWS, each.pointers, strict=False)
        for at in places
    }
    for at, view in sorted(stored):
        # A newcomer's row may have taken the pointer's place. The last step sees to that one.
        if not any(
            edit.owner.kind in (OwnerKind.TABLE, OwnerKind.HOST_CODE)
            for edit in draft.edits.under(Range(at, at + 4))
        ):
            pointer = int.from_bytes(draft.read(at, 4, view)) + shift
            draft.revise(purpose, at, encode.long(pointer), view, over=[OwnerKind.MERGE])


def _once(spots: Iterable[Spot]) -> list[Spot]:
    return sorted(set(spots))
