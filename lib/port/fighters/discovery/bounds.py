"""How far a table can reach before it runs into something else."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import Graph
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.fighters.discovery.model import IDS, Bound
from port.games.records import LINK_SIZES, IdTable

PADDING = b"\xff" * 32


class Room(NamedTuple):
    rows: int
    bound: Bound
    blank: int = 0  # of its last rows, those that may just as well be the padding


class _Marks(NamedTuple):
    """Sorted addresses at which something starts."""

    tables: Ints
    code: Ints
    indexed: Ints
    named: Ints


def _marks(survey: Survey, tables: Iterable[int], *, guessed: bool) -> _Marks:
    """With `guessed`, unreached code and values that only look like addresses count too."""
    refs, code = survey.references, survey.starts
    if not guessed:
        code = code[~survey.inferred]
        refs = refs.where(refs.proven & np.isin(refs.source, code))
    named = np.unique(refs.target[(refs.kind >= Kind.READ) & (refs.kind <= Kind.IMMEDIATE_ADDRESS)])
    jumps = (j.table for j in survey.jump_tables if guessed or not survey.is_inferred(j.site))
    # `lea table+8,a0` may take one fighter's row. Only what is indexed starts something new.
    indexed = np.array([table.address for table in survey.data_tables], dtype=np.int64)
    bases = np.union1d(refs.target[refs.kind == Kind.TABLE], np.intersect1d(indexed, named))
    return _Marks(np.array(sorted({*tables, *jumps}), dtype=np.int64), code, bases, named)


class Layout:
    def __init__(self, graph: Graph, tables: Iterable[int]) -> None:
        """`tables` are where the id tables start."""
        self._graph, self._program = graph, graph.program
        survey, starts = graph.survey, tuple(tables)
        self._marks = functools.cache(lambda guessed: _marks(survey, starts, guessed=guessed))
        self._ladders = {
            j.table: j.entries for j in survey.jump_tables if j.format == "branch_ladder"
        }

    def next_start(self, address: int) -> int:
        """The first table, reached instruction or place that one names, from `address` on."""
        found = (_first(marks, address) for marks in self._marks(False))
        return min((at for at in found if at is not None), default=self._program.range.end)

    def target(self, table: IdTable, row: int) -> int | None:
        """Where a row of pointers or offsets leads. None if it is null or outside the program."""
        at, size = table.address + row * table.stride, table.row_size
        if not self._program.holds(at, size):
            return None
        value = self._program.number(at, size, table.view, signed=True)
        return (value + table.address * (size == 2)) & BUS_MASK if value else None

    def is_sound(self, table: IdTable, row: int) -> bool:
        """Could this be a row of pointers or offsets?"""
        at, program = table.address + row * table.stride, self._program
        if (target := self.target(table, row)) is None:
            return program.holds(at, table.row_size)
        if table.row_size == 4 and program.number(at, 1, table.view) and target not in program.ram:
            return False
        if table.kind.startswith("code"):
            return target in self._graph.starts
        return program.holds(target) or (target in program.ram and target != BUS_MASK)

    def room(self, table: IdTable, start: int, cast_rows: int, *, guessed: bool = False) -> Room:
        """`start` is that of the first whole row. The cast's rows are expected to be there.

        Only with `guessed` can unreached code or a doubted value end the table.
        """
        program, stride, marks = self._program, table.stride, self._marks(guessed)
        if table.address in self._ladders:
            return Room(self._ladders[table.address], "next_code")
        following: tuple[tuple[int | None, Bound], ...] = (
            (_first(marks.tables, start + stride), "next_table"),
            (_first(marks.code, start + 1), "next_code"),
            (_first(marks.indexed, start + stride), "next_data"),
            (_first(marks.named, start + max(cast_rows, 1) * stride), "next_data"),
        )
        ends: list[tuple[int, Bound]] = [(at, what) for at, what in following if at is not None]
        ends.append((program.range.end, "program_end"))
        end, bound = min(ends, key=lambda item: item[0])
        rows = max((end - table.address - table.row_size) // stride + 1, 0)
        if rows > IDS:
            rows, bound = IDS, "unknown"
        for row in range(rows):
            at = table.address + row * stride
            if row >= cast_rows and program.data.startswith(PADDING, at - program.base):
                return self._before_padding(table, row)
        if table.kind in LINK_SIZES:
            return self._by_content(table, Room(rows, bound))
        return Room(rows, bound)

    def _before_padding(self, table: IdTable, rows: int) -> Room:
        """The padding may begin among the rows that the cast was expected to have."""
        at = table.address - self._program.base
        written = len(self._program.data[at : at + rows * table.stride].rstrip(b"\xff"))
        filled = -(-written // table.stride)
        if table.kind in LINK_SIZES:  # 0xFF leads nowhere, but it is a value like any other
            return Room(filled, "padding")
        return Room(rows, "padding", rows - filled)

    def _by_content(self, table: IdTable, room: Room) -> Room:
        nearest, bad = self._program.range.end, []
        for row in range(room.rows):
            at = table.address + row * table.stride
            if at + table.row_size > nearest:
                room = Room(row, "first_target")
                break
            if not self.is_sound(table, row):
                bad.append(row)
                if bad[-2:] == [row - 1, row]:  # one alone may be a placeholder
                    return Room(row - 1, "bad_row")
            elif at < (target := self.target(table, row) or 0):
                nearest = min(nearest, target)
        return Room(room.rows - 1, "bad_row") if bad[-1:] == [room.rows - 1] else room


def _first(marks: Ints, least: int) -> int | None:
    index = int(marks.searchsorted(least))
    return marks.item(index) if index < len(marks) else None
