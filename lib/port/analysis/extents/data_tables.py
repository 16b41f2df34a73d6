"""Where a table that code indexes ends, by its index's bound or a length that was discovered."""

import bisect
from collections.abc import Iterable, Iterator

from port.analysis.extents.boundaries import Boundaries, Boundary, End, Trust
from port.analysis.results.survey import DataTable, Survey
from port.games.records import IdTable

_INDEX_REACH = 0x10000


class DataTableExtents:
    def __init__(self, survey: Survey, lengths: Iterable[IdTable] = ()) -> None:
        """`lengths` are id tables, declared or discovered. Those with a count are believed."""
        self._tables, self._boundaries = survey.data_tables, Boundaries(survey)
        self._lengths = {t.address: t.count * t.stride for t in lengths if t.count}
        self._checked = [table for table in self._tables if table.bound == "check"]

    def end(self, table: DataTable) -> End | None:
        """None if nothing limits its index, and no length is given."""
        if table.bound != "check" and table.address in self._lengths:
            return End(table.address + self._lengths[table.address], "declared")
        if not table.count:
            return None
        return End(table.address + table.count * (table.stride or table.size), table.bound)

    def cut_at(self, address: int) -> Iterator[DataTable]:
        """The tables that a range check shows to have rows on both sides of `address`."""
        for table in self._checked:
            if table.address < address and (end := self.end(table)) and address < end.address:
                yield table

    def open_at(self, address: int) -> Iterator[DataTable]:
        """Those that may have: no code, proven reference or length ends them by `address`."""
        code = self._boundaries.last(Boundary.INSTRUCTION, Trust.UNREACHED, address - 1)
        kinds = Boundary.TABLE | Boundary.INSTRUCTION | Boundary.NAMED | Boundary.POINTED
        named = self._boundaries.last(kinds, Trust.UNREACHED, address)
        first, last = (
            bisect.bisect_left(self._tables, at, key=lambda table: table.address)
            for at in (max(code + 1, named, address - _INDEX_REACH), address)
        )
        for table in self._tables[first:last]:
            end = self.end(table)
            if end is None or (end.address > address and end.reason != "check"):
                yield table
