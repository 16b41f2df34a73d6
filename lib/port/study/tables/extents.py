"""Table extents for a move: which rows are surely a table's own, and where its records end."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np

from port.analysis.extents.id_tables import IdTableExtents
from port.analysis.padding import Shortest, first_gap
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, XrefConfidence
from port.analysis.xrefs.query import find_xrefs
from port.core.address import BUS_MASK
from port.core.masks import Ints, distinct
from port.core.ranges import Range
from port.games.records import LINK_SIZES, IdTable
from port.study.tables.model import Table
from port.study.tables.rows import target_in

_LONG_RECORD = 0x4000


class OwnRows:
    def __init__(
        self, survey: Survey, layout: IdTableExtents, tables: Sequence[Table], cast_rows: int
    ) -> None:
        self._survey, self._program, self._layout = survey, survey.program, layout
        self._tables, self._cast_rows = tables, cast_rows
        counts = Counter(table.count for table in tables if table.count and not table.listed)
        self._usual = next((rows for rows, times in counts.most_common(1) if times > 1), None)

    def measured(self, table: Table, *, declared: bool) -> Table:
        """With `declared`, the count is the user's word, which only the program can overrule."""
        proven = self._proven(table, declared) if table.kind != "ladder" else None
        extent = self._records(table) if table.kind == "data_offset" else None
        is_long = not (declared or table.listed) and self._is_long(table)
        return attrs.evolve(table, proven=proven, extent=extent, is_long=is_long)

    def _is_long(self, table: Table) -> bool:
        """A few more rows than usual are hidden fighters'."""
        if not self._usual or 2 * (table.count or 0) <= 3 * self._usual:
            return False
        usual = {table.content(self._program, row) for row in range(table.first_row, self._usual)}
        more = (table.content(self._program, row) for row in range(self._usual, table.count or 0))
        return len({row for row in more if any(row)} - usual) > 1

    def _proven(self, table: Table, declared: bool) -> int | None:
        """The first spare row that may be something else's, if any is."""
        spare = range(max(self._cast_rows, table.first_row + 1), table.count or 0)
        if table.listed and table.kind == "data_offset":
            return None  # its first record ends it
        cast = {table.content(self._program, row) for row in range(table.first_row, spare.start)}
        repeats = {
            row for row in spare if any(held := table.content(self._program, row)) and held in cast
        }
        for row in spare:
            whole = Range(table.start + row * table.stride, table.start + (row + 1) * table.stride)
            if row >= table.room or _any_in(self._named, whole):
                return row
            if declared or len(repeats) == len(spare):
                continue
            if _any_in(self._longs, whole) or not (row in repeats or self._fits(table, row)):
                return row
        return None

    def _fits(self, table: Table, row: int) -> bool:
        """Is it a row like the others? Any bytes are a value, so those go by the length."""
        reached = max((r or 0 for lookup in table.lookups for r in lookup.rows), default=-1)
        is_expected = table.count in (self._usual, reached + 1) or table.listed
        if table.kind not in LINK_SIZES:
            return is_expected
        if target_in(self._program, table, row) is None:
            return is_expected and not any(table.content(self._program, row))
        assert table.kind != "ladder"
        shape = IdTable("", table.address, table.stride, table.kind, table.view)
        return self._layout.is_sound(shape, row)

    @functools.cached_property
    def _named(self) -> Ints:
        """What an instruction or a proven pointer leads to."""
        return self._targets_among_tables(XrefConfidence.PROVEN)

    @functools.cached_property
    def _longs(self) -> Ints:
        """What any long of the program could lead to."""
        return self._targets_among_tables(XrefConfidence.CHANCE)

    def _targets_among_tables(self, least: XrefConfidence) -> Ints:
        survey, tables = self._survey, self._tables
        spans = [Range(t.start, t.start + (t.count or 0) * t.stride) for t in tables]
        refs = find_xrefs(survey, least, spans, no_pointers=survey.reached_code)
        return distinct(refs.target[refs.kind != Kind.ANCHOR])

    @functools.cached_property
    def _starts(self) -> Ints:
        """Of the tables, and of what their pointers lead to."""
        starts = {table.start for table in self._tables}
        for table in (table for table in self._tables if table.kind.endswith("pointer")):
            rows = range(table.first_row, table.count or self._cast_rows)
            starts.update((target_in(self._program, table, row) or 0) & BUS_MASK for row in rows)
        return np.array(sorted(starts), dtype=np.int64)

    def _records(self, table: Table) -> Range | None:
        """The last record is taken to run on to the next thing that is proven."""
        program, rows = self._program, range(table.first_row, table.count or self._cast_rows)
        targets = sorted(
            {to for row in rows if (to := target_in(self._program, table, row)) is not None}
        )
        if not targets or not all(map(program.holds, targets)):
            return None
        gaps = [b - a for a, b in itertools.pairwise(targets)]
        size = gaps[0] if len(gaps) > 1 and len(set(gaps)) == 1 else None
        least = min(targets[-1] + (size or 1), program.range.end)
        end = int(self._starts[self._starts >= least].min(initial=self._layout.next_start(least)))
        # Shorter runs of 0xFF may be values of the record, with more after them.
        if (gap := first_gap(program, least, end)) is not None:
            end = gap + Shortest.UNUSED
        if size and end - targets[-1] > _LONG_RECORD:
            end = least
        whole = table.row(rows.stop - 1).end
        return Range(min(table.address, targets[0]) & ~1, max(end, whole))


def _any_in(addresses: Ints, span: Range) -> bool:
    low, high = addresses.searchsorted((span.start, span.end))
    return bool(high > low)
