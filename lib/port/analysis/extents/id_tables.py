"""Where an id table ends: how many rows fit before it runs into something else."""

from collections.abc import Iterable
from typing import NamedTuple

from port.analysis.extents.boundaries import Boundaries, Boundary, EndReason, Trust, earliest
from port.analysis.padding import ERASED, is_unused
from port.analysis.results.survey import Survey
from port.core.address import BUS_MASK
from port.games.layout import row_target
from port.games.records import LINK_SIZES, IdTable

IDS = 256  # ids go from 0x00 to 0xff


class TableRoom(NamedTuple):
    rows: int
    bound: EndReason
    blank: int = 0  # of its last rows, those that may just as well be the padding


class IdTableExtents:
    def __init__(self, survey: Survey, tables: Iterable[int]) -> None:
        """`tables` are where the id tables start."""
        self._survey, self._program = survey, survey.program
        self._boundaries = Boundaries(survey, tables)
        self._ladders = {
            j.table: j.entries for j in survey.jump_tables if j.format == "branch_ladder"
        }

    def next_start(self, address: int) -> int:
        """The first table, reached instruction or place that one names, from `address` on."""
        kinds = Boundary.TABLE | Boundary.INSTRUCTION | Boundary.NAMED
        return self._boundaries.first(kinds, Trust.PROVEN, address).address

    def target(self, table: IdTable, row: int) -> int | None:
        """Where a row of pointers or offsets leads. None if it is null or outside the program."""
        at, size = table.address + row * table.stride, table.row_size
        if not self._program.holds(at, size):
            return None
        content = self._program.read(at, size, table.view)
        return row_target(content, table.address if size == 2 else None)

    def is_sound(self, table: IdTable, row: int) -> bool:
        """Could this be a row of pointers or offsets?"""
        at, program = table.address + row * table.stride, self._program
        if not program.holds(at, table.row_size):
            return False
        target = self.target(table, row)
        flagged = table.row_size == 4 and program.number(at, 1, table.view)
        if target is None or (flagged and target not in program.ram):
            return not flagged
        if table.kind.startswith("code"):
            return self._survey.is_instruction(target)
        return program.holds(target) or (target in program.ram and target != BUS_MASK)

    def room(
        self, table: IdTable, start: int, cast_rows: int, *, guessed: bool = False
    ) -> TableRoom:
        """`start` is that of the first whole row. The cast's rows are expected to be there.

        Only with `guessed` can unreached code or a doubted value end the table.
        """
        stride, trust = table.stride, Trust.GUESSED if guessed else Trust.PROVEN
        if table.address in self._ladders:
            return TableRoom(self._ladders[table.address], "next_code")
        following = (
            (Boundary.TABLE, start + stride),
            (Boundary.INSTRUCTION, start + 1),
            (Boundary.INDEXED, start + stride),
            (Boundary.NAMED, start + max(cast_rows, 1) * stride),
        )
        end, bound = earliest(self._boundaries.first(kind, trust, at) for kind, at in following)
        rows = max((end - table.address - table.row_size) // stride + 1, 0)
        if rows > IDS:
            rows, bound = IDS, "unknown"
        for row in range(max(cast_rows, 0), rows):
            if is_unused(self._program, table.address + row * stride):
                return self._before_padding(table, row)
        if table.kind in LINK_SIZES:
            return self._by_content(table, TableRoom(rows, bound))
        return TableRoom(rows, bound)

    def _before_padding(self, table: IdTable, rows: int) -> TableRoom:
        """The padding may begin among the rows that the cast was expected to have."""
        at = table.address - self._program.base
        written = len(self._program.data[at : at + rows * table.stride].rstrip(bytes([ERASED])))
        filled = -(-written // table.stride)
        if table.kind in LINK_SIZES:  # 0xFF leads nowhere, but it is a value like any other
            return TableRoom(filled, "padding")
        return TableRoom(rows, "padding", rows - filled)

    def _by_content(self, table: IdTable, room: TableRoom) -> TableRoom:
        nearest, bad = self._program.range.end, []
        for row in range(room.rows):
            at = table.address + row * table.stride
            if at + table.row_size > nearest:
                room = TableRoom(row, "first_target")
                break
            if not self.is_sound(table, row):
                bad.append(row)
                if bad[-2:] == [row - 1, row]:  # one alone may be a placeholder
                    return TableRoom(row - 1, "bad_row")
            elif at < (target := self.target(table, row) or 0):
                nearest = min(nearest, target)
        return TableRoom(room.rows - 1, "bad_row") if bad[-1:] == [room.rows - 1] else room
