"""The id tables as the finished draft has them, read back from its bytes."""

import functools

import attrs

from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k.encode import JMP
from port.plan.draft import Draft
from port.plan.owner import OwnerKind
from port.rom.image import Program
from port.study.tables.model import LINKS, Table
from port.study.tables.rows import target_of


class BuiltTables:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._tables: dict[str, Table] = {}

    @functools.cached_property
    def program(self) -> Program:
        host = self.draft.host.program
        views = bytearray(host.data), bytearray(host.opcodes)
        for edit in self.draft.edits:
            for view in views:
                view[edit.address - host.base : edit.range.end - host.base] = edit.data
        return attrs.evolve(host, data=bytes(views[0]), opcodes=bytes(views[1]))

    def forward(self, address: int) -> int:
        """Where a place of the host is, if it lies in a table that has moved."""
        for place in self.draft.abandoned:
            if place.how == "moved" and address in place.span:
                address += place.new - place.span.start
        return address

    def backward(self, address: int) -> int:
        """Where a place in a table's copy was in the host."""
        for place in reversed(self.draft.abandoned):
            if place.how == "moved" and 0 <= address - place.new < place.span.size:
                address -= place.new - place.span.start
        return address

    def table(self, table: Table) -> Table:
        if table.name not in self._tables:
            first = table.row(table.first_row).start
            shift = self.forward(first) - first
            address, start = table.address + shift, table.start + shift
            self._tables[table.name] = attrs.evolve(table, address=address, start=start)
        return self._tables[table.name]

    def is_asked_for(self, *spans: Range) -> bool:
        """Does an entry of the config, or a porter's step, write or replace any of this?"""
        draft = self.draft
        edits = (edit for span in spans for edit in draft.edits.under(span))
        gone = (place.span for place in draft.abandoned if place.how == "replaced")
        return any(
            not e.owner.is_unasked and e.owner.kind is not OwnerKind.MERGE for e in edits
        ) or any(place.overlaps(span) for place in gone for span in spans)

    def row(self, table: Table, row: int) -> bytes:
        at = self.table(table).row(row).start
        holds = self.draft.host.program.holds(at, table.size)
        return self.draft.read(at, table.size, table.view) if holds else b""

    def way(self, table: Table, row: int) -> list[int]:
        """Where a row of links leads, and on through the jumps and pointers that a move adds."""
        now = self.table(table)
        way = [to] if (to := target_of(now, row, self.row(table, row))) is not None else []
        is_indirect = table.kind == "data_offset" and not table.moves_with_records
        if way and self._is_added(way[0]) and table.kind in LINKS:
            if is_indirect and now.address != table.address:
                way.append(int.from_bytes(self.draft.read(way[0], 4)) & BUS_MASK)
            elif not table.kind.startswith("data") and self._jumps(way[0]):
                way.append(int.from_bytes(self.draft.read(way[0] + 2, 4, "opcode")) & BUS_MASK)
        return way

    def _jumps(self, address: int) -> bool:
        return self.draft.read(address, 2, "opcode") == JMP

    def _is_added(self, address: int) -> bool:
        edits = self.draft.edits.under(Range(address, address + 1))
        return any(edit.owner.kind is OwnerKind.TABLE for edit in edits)
