"""The host's id tables as a grid: a line for each table, a column for each id."""

from collections.abc import Collection, Mapping, Sequence

import attrs

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.progress import tracked
from port.core.ranges import Range
from port.fighters.rows.model import DirectoryRow
from port.ops.rows import rows
from port.plan.report import BuildCheck
from port.views.report.missing import Missing

MOST_IDS = 64
_MOST_BYTES = 4  # of a row that are spelt out
# For each verdict: how it is marked, and its words.
_MARKS: Mapping[str, tuple[str, str]] = {
    "own": ("plain", ""),
    "default": ("plain", "default"),
    "alias": ("alias", "alias of {who}"),
    "inside": ("alias", "inside {who}"),
    "borrows": ("alias", "borrows from {who}"),
    "equal": ("same", "same as {who}"),
    "shared": ("same", "shared"),
    "empty": ("none", "empty"),
    "invalid": ("none", "invalid"),
    "past_end": ("none", "past the end"),
    "folded": ("none", "never read"),
    "unknown": ("none", "may be past the end"),
}


@attrs.frozen
class IdColumn:
    id: int
    name: str | None
    ours: bool


@attrs.frozen
class GridCell:
    value: str
    mark: str
    words: str
    detail: str


@attrs.frozen
class Line:
    first: DirectoryRow  # it names the table, its kind and its view
    cells: Sequence[GridCell]
    planned: str  # what the plan does to the port's rows


@attrs.frozen
class IdGrid:
    columns: Sequence[IdColumn]  # the port's first, so that they show without scrolling
    lines: Sequence[Line]
    left_out: int  # ids


def grid_of(host: Rom, ours: Collection[int], plan: BuildCheck | None) -> IdGrid | Missing:
    names = host.game.fighters if host.game else {}
    step = host.game.id_step if host.game else 1
    between = range(0, max([0, *names, *ours]) + 1, step)
    every = list(dict.fromkeys([*sorted(ours), *sorted(names), *between]))
    ids = sorted(every[:MOST_IDS], key=lambda id: (id not in ours, id))
    columns = []
    for id in tracked("reading id tables", ids):
        # A fighter that is to be replaced still owns its rows: the grid is of the host as it is.
        answer = rows(host, fighter=id, new=id in ours and id not in names)
        if not answer.result.rows:
            remedies = (f.next for f in answer.findings if f.code == "no_tables")
            why = f"No id table is declared or was discovered in {host.image.name}."
            return Missing(why, next(remedies, ""))
        columns.append(answer.result.rows)
    written = [Range(edit.start, edit.end) for edit in plan.edits] if plan else []
    moved = {label.name: label.address for label in plan.labels} if plan else {}
    lines = []
    for found in zip(*columns, strict=True):
        own = {id: row for id, row in zip(ids, found, strict=True) if id in ours}
        planned = _planned(own, written, moved.get(found[0].table)) if plan and own else ""
        lines.append(Line(found[0], [_cell(row, names) for row in found], planned))
    return IdGrid(
        [IdColumn(id, names.get(id), id in ours) for id in ids], lines, len(every) - len(ids)
    )


def _cell(row: DirectoryRow, names: Mapping[int, str]) -> GridCell:
    mark, words = _MARKS[row.verdict]
    who = ", ".join(names.get(id, f"{id:#04x}") for id in row.whose[:2])
    who += f" +{len(row.whose) - 2}" if row.whose[2:] else ""
    if row.value is None or row.verdict in ("past_end", "folded"):
        value = ""  # those bytes are not this table's
    elif row.target is not None:
        value = hex_address(row.target)
    else:
        value = row.value[:_MOST_BYTES].hex() + "…" * (len(row.value) > _MOST_BYTES)
    return GridCell(value, mark, words.format(who=who or "another"), row.detail)


def _planned(own: Mapping[int, DirectoryRow], written: Sequence[Range], moved: int | None) -> str:
    if moved is not None:
        return f"moves the table to {hex_address(moved)}"
    ids = [
        f"{id:#04x}"
        for id, row in own.items()
        if row.value
        and row.verdict not in ("past_end", "folded")
        and any(map(Range(row.address, row.address + len(row.value)).overlaps, written))
    ]
    return f"writes row {', '.join(ids)}" if ids else "writes no row here"
