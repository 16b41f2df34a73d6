"""Find what a block's edge cuts: instructions, tables, fall-through and computed jumps."""

from collections.abc import Iterable, Iterator

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.extents.data_tables import DataTableExtents
from port.analysis.range_edges import cut_by
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import TAKES_ADDRESS, WIDTHS, Kind, Xrefs
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.games.records import IdTable
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import RebaseSite, Why

_FIRST_ENTRIES = 16
_Break = tuple[int, Why, int]  # the place, the cause and the target


def edge_sites(
    survey: Survey, moves: Moves, lengths: Iterable[IdTable] = ()
) -> Iterator[RebaseSite]:
    """`lengths` are the id tables, whose counts show where they end."""
    whole, tables = survey.program.range, DataTableExtents(survey, lengths)
    seams = [seam for seam in moves.seams() if whole.start < seam < whole.end]
    cut = _cut_references(survey.references, np.array(seams, np.int64))
    found = [each for seam in seams for each in _at_seam(survey, tables, cut.get(seam), seam)]
    if seams:
        found += _indirect(survey, moves)
    for at, why, target in found:
        yield RebaseSite.remark(at, why, target, inside=moves.holding(at) is not None)


def _cut_references(refs: Xrefs, seams: Ints) -> dict[int, int]:
    """For each seam that cuts an operand or what it reads, the first such reference's source."""
    found: dict[int, int] = {}
    for start, size in ((refs.target, refs.size), (refs.operand, WIDTHS[refs.form])):
        first, end = seams.searchsorted(start, "right"), seams.searchsorted(start + size)
        for row in np.flatnonzero(first < end).tolist():
            for seam in seams[first[row] : end[row]].tolist():
                found[seam] = min(found.get(seam, BUS_MASK), refs.source.item(row))
    return found


def _at_seam(
    survey: Survey, tables: DataTableExtents, cut_reference: int | None, seam: int
) -> Iterator[_Break]:
    if cut := cut_by(survey, seam):
        yield cut[1].start, "cut", seam
    elif cut_reference is not None:
        yield cut_reference, "cut", seam
    elif (source := graph_of(survey).runs_into(seam)) is not None:
        yield source, "falls_through", seam
    elif not survey.code[seam - survey.program.base]:
        yield from ((table.reader, "cut", seam) for table in tables.cut_at(seam))
        readers: dict[int, int] = {}  # one site for a table, however many read it
        for table in tables.open_at(seam):
            readers.setdefault(table.address, table.reader)
        yield from ((reader, "open_table", address) for address, reader in readers.items())


def _indirect(survey: Survey, moves: Moves) -> Iterator[_Break]:
    refs = survey.references
    unread = (refs.kind == Kind.TABLE) & np.isin(refs.source, survey.unresolved)
    for source, table in zip(
        refs.source[unread].tolist(), refs.target[unread].tolist(), strict=True
    ):
        if moves.holding(source) or moves.moved(_as_offsets(survey, table)).any():
            yield source, "unresolved_table", table
    # A jump through a register is rewritten where the register is loaded, if that names its target.
    loaded = refs.target[np.isin(refs.kind, TAKES_ADDRESS)]
    through = refs.where(refs.rule == Rule.REGISTER)
    parted = through.where(moves.shift(through.source) != moves.shift(through.target))
    parted = parted.where(~np.isin(parted.target, loaded, kind="table"))
    for source, target in zip(parted.source.tolist(), parted.target.tolist(), strict=True):
        yield source, "computed_target", target


def _as_offsets(survey: Survey, table: int) -> Ints:
    """A table that could not be read, and where its first words would lead as offsets."""
    program = survey.program
    words = (at for at in range(table, table + 2 * _FIRST_ENTRIES, 2) if program.holds(at, 2))
    offsets = [program.number(at, 2, "opcode", signed=True) for at in words]
    return table + np.array([0, *(offset for offset in offsets if not offset & 1)], np.int64)
