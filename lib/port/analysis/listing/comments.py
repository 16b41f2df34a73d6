"""Listing comments: what the survey knows about an address."""

from collections.abc import Collection, Iterator

import numpy as np

from port.analysis.listing.names import PlaceNames
from port.analysis.results.rules import Rule
from port.analysis.results.survey import DataTable, JumpTable, Survey
from port.analysis.results.xrefs import Form, Kind, Xrefs
from port.core.words import counted

_FEW = 3


class ListingComments:
    def __init__(self, survey: Survey, names: PlaceNames) -> None:
        self._survey, self._names = survey, names
        self._unresolved = frozenset(survey.unresolved)
        self._stops = {stop.at: stop.reason for stop in survey.stops}
        self._jumps = {table.table: table for table in survey.jump_tables}
        self._tables = {table.address: table for table in survey.data_tables}

    def about(self, start: int, end: int, shown: Collection[int] = ()) -> str:
        """`shown` are the addresses that the line's text has already."""
        said = (
            *self._leading_to(start, end, shown),
            *self.place(start),
            *self.arriving(start, end),
        )
        return "; ".join(said)

    def place(self, address: int) -> Iterator[str]:
        if address in self._jumps:
            yield _jump_table(self._jumps[address])
        elif address in self._tables:
            yield _data_table(self._tables[address])
        if address in self._unresolved:
            yield "unresolved: not all of its targets are known"
        if address in self._survey.never_return:
            yield "does not return"
        if address in self._stops:
            yield f"a path stops here ({self._stops[address]})"

    def arriving(self, start: int, end: int) -> Iterator[str]:
        refs = self._survey.references.into(start, end)
        if sources := list(dict.fromkeys(refs.source.tolist())):
            yield f"from {_some([f'${at:x}' for at in sources[:_FEW]], len(sources))}"

    def _leading_to(self, start: int, end: int, shown: Collection[int]) -> Iterator[str]:
        refs = _from(self._survey.references, start, end)
        hidden = (refs.kind != Kind.ANCHOR) & (
            (refs.kind != Kind.POINTER) | (refs.form != Form.LONG)
        )
        if targets := [t for t in dict.fromkeys(refs.target[hidden].tolist()) if t not in shown]:
            yield f"to {_some([self._names.spell(t) for t in targets[:_FEW]], len(targets))}"
        if (refs.rule == Rule.POINTER_LIKE).any():
            yield "inferred to be an address"
        doubts = _from(self._survey.doubts, start, end)
        for at, target in zip(doubts.operand.tolist(), doubts.target.tolist(), strict=True):
            yield f"doubt: ${at:x} may point at {self._names.spell(target)}"


def _from(refs: Xrefs, start: int, end: int) -> Xrefs:
    return refs.where(np.arange(*refs.source.searchsorted((start, end)).tolist()))


def _some(first: list[str], total: int) -> str:
    return ", ".join(first) + (f" and {total - len(first)} more" if total > len(first) else "")


def _jump_table(table: JumpTable) -> str:
    return (
        f"jump table of {table.entries} ({table.format}, {table.view} view, bound: {table.bound})"
    )


def _data_table(table: DataTable) -> str:
    rows = f"at most {counted(table.count, 'row')}" if table.count else "length unknown"
    stride = table.stride or "unknown"
    return f"table read at ${table.reader:x} (stride {stride}, {table.view} view, {rows})"
