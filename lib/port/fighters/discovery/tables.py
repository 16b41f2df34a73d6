"""Build tables from columns, each with a row count and a confidence."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from port.analysis.extents.boundaries import EndReason
from port.analysis.extents.id_tables import IDS, IdTableExtents, TableRoom
from port.analysis.results.survey import Survey
from port.core.progress import tracked
from port.fighters.discovery.columns import Column, rows_of
from port.fighters.discovery.grades import Grade
from port.fighters.discovery.kinds import Kinds
from port.fighters.discovery.model import CONFIDENCES, Confidence, DiscoveredTable, Reader
from port.fighters.numbers.flow import Follower
from port.games.records import LINK_SIZES, Game, IdTable

_MOST_USUAL = 64
_VECTORS = 0x100  # a lower base is a field offset


class _Draft(NamedTuple):
    table: IdTable
    readers: tuple[Reader, ...]
    grade: Grade
    room: TableRoom
    reached: frozenset[int]  # the rows that some id reads
    limit: EndReason | None  # what keeps the high ids from reading on
    loose: bool
    first: int
    proven: TableRoom  # `room`, if no guess may end the table
    added_to: tuple[int, ...]


def build_tables(
    follower: Follower, game: Game, columns: list[Column]
) -> tuple[list[DiscoveredTable], int | None]:
    """The tables; and how many rows most have, if that is too few for the declared cast."""
    groups = list(rows_of(columns))
    believed = [
        group[0].start
        for group in groups
        if any(grade.confidence != "possible" for c in group for grade in c.readers.values())
    ]
    layout = IdTableExtents(
        follower.graph.survey, [*believed, *(table.address for table in game.tables)]
    )
    kinds = Kinds(follower, layout, [site.address for c in columns for site in c.readers])
    cast_rows = max(game.cast, default=0) // game.id_step + 1
    shapes = [
        (*split, group[0].address)
        for group in tracked("shaping tables", groups)
        for split in _split(kinds, group)
    ]
    draft_of = functools.partial(_draft, layout, follower.graph.survey)
    drafts = [draft_of(*shape, game.id_step, cast_rows) for shape in shapes]
    cast = len(game.cast)
    if fewer := _fewer_than_cast(drafts, cast):
        cast = cast_rows = fewer
        drafts = [draft_of(*shape, game.id_step, cast_rows) for shape in shapes]
    # Most of a game's tables are equally long, which says what to expect of the rest.
    last = max([cast_rows - 1, *(id // game.id_step for id in game.newcomers)])
    most = 2 << last.bit_length() if game.cast else _MOST_USUAL
    lengths = Counter(
        draft.room.rows
        for draft in drafts
        if draft.grade.confidence != "possible" and draft.room.bound != "unknown"
        if cast <= draft.room.rows <= most and not draft.limit and not draft.room.blank
    )
    usual = next((rows for rows, times in lengths.most_common(1) if times > 1), None)
    drafts = [_by_proof(draft, usual, cast_rows) for draft in drafts]
    tables = [_finish(draft, game.id_step, cast, usual, cast_rows) for draft in drafts]
    tables = [_as_its_row(table, tables) for table in tables]
    tables = [_across(t, tables) if d.loose else t for d, t in zip(drafts, tables, strict=True)]
    tables.sort(key=lambda t: (t.address, CONFIDENCES.index(t.confidence), t.stride, t.view))
    return list(_named(tables, game)), fewer


def _fewer_than_cast(drafts: Iterable[_Draft], cast: int) -> int | None:
    """A length too short for the cast, if more tables have it than have room for the cast."""
    lengths = [
        draft.room.rows - draft.room.blank
        for draft in drafts
        if draft.grade.confidence != "possible" and not draft.limit
    ]
    enough = sum(rows >= cast for rows in lengths)
    short = Counter(rows for rows in lengths if 2 < rows < cast)
    return next((rows for rows, times in short.most_common(1) if times > max(enough, 1)), None)


def _as_its_row(table: DiscoveredTable, tables: Iterable[DiscoveredTable]) -> DiscoveredTable:
    """A column of unknown length is as long as another that its readers take from the same rows."""
    for other in tables if table.count is None else ():
        shape = other.stride, other.view, other.first_row, other.readers
        is_alike = shape == (table.stride, table.view, table.first_row, table.readers)
        if other.count and is_alike and abs(other.address - table.address) < table.stride:
            table = attrs.evolve(table, count=other.count, bound=other.bound, room=other.room)
            return attrs.evolve(table, followed_by=other.followed_by)
    return table


def _across(table: DiscoveredTable, tables: Iterable[DiscoveredTable]) -> DiscoveredTable:
    """If an id picks the row of a wider table here, then this is a second id picking the column."""
    for outer in tables:
        columns, rest = divmod(outer.stride, table.stride)
        same = (outer.address, outer.view) == (table.address, table.view)
        if same and columns > 1 and not rest and outer.confidence != "possible":
            why = f"{table.evidence}; these are the columns of the table at the same address"
            table = attrs.evolve(table, count=columns, room=columns, evidence=why, regular=False)
            return attrs.evolve(table, bound="next_data", followed_by="next_data", across=True)
    return table


def _split(kinds: Kinds, group: list[Column]) -> Iterator[tuple[IdTable, list[Column]]]:
    """One table for the whole row, unless some of its columns lead somewhere."""
    found = [(column, kinds.of(column)) for column in group]
    first = group[0]
    kinds_found, addresses = {kind for _, kind in found}, {column.address for column in group}
    if kinds_found.isdisjoint(LINK_SIZES) and (len(addresses) > 1 or "record" in kinds_found):
        yield IdTable("", first.address, first.stride, "record", first.view), group
        return
    for address in sorted(addresses):
        here = [(c, kind) for c, kind in found if c.address == address]
        best, kind = max(here, key=lambda item: (item[1] in LINK_SIZES, item[0].size))
        table = IdTable("", address, best.stride, kind, best.view, size=best.size or None)
        yield table, [column for column, _ in here]


def _draft(
    layout: IdTableExtents,
    survey: Survey,
    table: IdTable,
    parts: Sequence[Column],
    start: int,
    step: int,
    cast_rows: int,
) -> _Draft:
    graded = {reader: grade for column in parts for reader, grade in column.readers.items()}
    grade = min(graded.values(), key=lambda grade: CONFIDENCES.index(grade.confidence))
    readers = sorted(
        (r for r, g in graded.items() if g.confidence != "possible" or g == grade),
        key=lambda reader: (reader.address, reader.id_read),
    )
    reached = frozenset(row for r in readers for row in r.rows[::step] if row is not None)
    limit: EndReason | None = None
    if max(reached) < IDS // step // 2 - 1:  # more than the sign of a byte would keep out
        ids = sum(row is not None for row in readers[0].rows[::step])
        limit = "mask" if ids > len(reached) else "check"
    first = min(column.first for column in parts)
    skipped = first * table.stride
    there = attrs.evolve(table, address=table.address + skipped)

    def room(guessed: bool) -> TableRoom:
        found = layout.room(there, start + skipped, cast_rows - first, guessed=guessed)
        return found._replace(rows=found.rows + first)

    # Unreached code is good enough to end a table that only such code reads.
    proven = room(all(survey.is_inferred(reader.address) for reader in readers))
    uses = {use for column in parts for use in column.uses}
    bases = (use for use in uses if isinstance(use, int) and use >= _VECTORS)
    added_to = tuple(sorted(filter(survey.program.holds, bases)))
    found = table, tuple(readers), grade, room(True), reached, limit, "loose" in uses, first
    return _Draft(*found, proven, added_to)


def _by_proof(draft: _Draft, usual: int | None, cast_rows: int) -> _Draft:
    """A guess at what follows a table stands only if its length is borne out otherwise."""
    rows, reach = draft.room.rows, max(draft.reached) + 1
    lengths = {usual or cast_rows, usual or 1 << (cast_rows - 1).bit_length()}
    lengths |= {length + 1 for length in lengths if length * draft.table.stride % 2}
    if rows >= draft.proven.rows or rows in lengths or reach <= rows:
        return draft
    if draft.table.kind in LINK_SIZES:
        return draft._replace(room=draft.proven)
    return draft._replace(room=TableRoom(draft.proven.rows, "unknown"))


def _count(draft: _Draft, usual: int | None, cast_rows: int) -> tuple[int | None, EndReason]:
    """The room is only an upper bound, so it is a count only where something else agrees."""
    table, (rows, bound, blank) = draft.table, draft.room
    reach = max(draft.reached) + 1
    expected = usual or 1 << (cast_rows - 1).bit_length()
    if table.stride % 2 and rows == (usual or cast_rows) + 1 and not rows * table.stride % 2:
        rows -= 1  # the last byte aligns what follows
    # A mask may be wider than its table.
    tight = draft.limit == "check" or reach <= expected
    if draft.limit and tight and reach < rows and rows != usual:
        return reach, draft.limit
    if blank and rows != usual:
        return None, "unknown"
    checked = table.kind in LINK_SIZES and not draft.loose and bound != "padding"
    if usual and rows >= 2 * usual and not draft.limit:
        checked = False  # it may run on into a table whose reader was not found
    if bound != "unknown" and (rows <= expected or checked or (draft.limit and reach == rows)):
        return rows, bound
    return None, "unknown"


def _judge(
    draft: _Draft, count: int | None, cast: int, usual: int | None, cast_rows: int
) -> tuple[Confidence, str]:
    confidence, why, weak = draft.grade
    rows, agrees = draft.room.rows, usual is not None and count == usual
    table = draft.table
    if table.row_size > table.stride or (table.kind in LINK_SIZES and table.address % 2):
        return "possible", f"{why}, but its rows would overlap or lie at odd addresses"
    if rows <= draft.first + 1:
        return "possible", f"{why}, but there is no room for a table"
    if 2 * rows <= (cast or usual or 0) and not draft.limit:
        return "possible", f"{why}, but {rows} rows are too few for the cast"
    if agrees and (confidence != "possible" or weak):
        return "likely" if weak else "sure", f"{why}; it is as long as most id tables"
    if (
        confidence == "likely"
        and usual
        and count not in (None, usual, cast_rows)
        and not draft.limit
    ):
        return "possible", f"{why}, and most id tables have {usual} rows"
    if confidence == "sure" and (count is None or (usual and not draft.limit)):
        return "likely", why
    return confidence, why


def _finish(
    draft: _Draft, step: int, cast: int, usual: int | None, cast_rows: int
) -> DiscoveredTable:
    table = draft.table
    count, bound = _count(draft, usual, cast_rows)
    confidence, why = _judge(draft, count, cast, usual, cast_rows)
    if draft.loose:
        why += "; a second index is added"
    regular = (
        any(
            all(row in (None, index) for index, row in enumerate(reader.rows[: 2 * step : step]))
            for reader in draft.readers
        )
        and not draft.first
    )
    shape = (table.address, table.stride, table.kind, table.view, table.row_size)
    length = count, bound, draft.room.rows, draft.room.bound
    return DiscoveredTable(
        "",
        *shape,
        *length,
        confidence,
        why,
        draft.readers,
        first_row=draft.first,
        regular=regular,
        added_to=draft.added_to,
    )


def _named(tables: Sequence[DiscoveredTable], game: Game) -> Iterator[DiscoveredTable]:
    declared: dict[int, IdTable] = {}  # by the place in `tables` of the one most like it
    for exact in (True, False):
        for own in game.tables:
            alike = [
                (table.across, table.view != own.view, index)
                for index, table in enumerate(tables)
                if table.address == own.address and index not in declared
                if table.stride == own.stride or not exact
            ]
            if alike and own not in declared.values():
                declared[min(alike)[-1]] = own
    taken = {table.name for table in game.tables}
    for index, table in enumerate(tables):
        if known := declared.get(index):
            table = attrs.evolve(table, name=known.name, is_declared=True)
            if table.confidence == "possible":
                table = attrs.evolve(table, confidence="likely")
            if table.count is None and known.count:
                table = attrs.evolve(table, count=known.count, bound="declared")
            yield table
            continue
        name = f"table_{table.address:06x}{'_columns' * table.across}"
        while name in taken:
            name += "_"
        taken.add(name)
        yield attrs.evolve(table, name=name)
