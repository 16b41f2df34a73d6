"""Two builds, row by row."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from port.analysis.record_walk import Row
from port.analysis.rom import Rom, inputs_of
from port.core.errors import ArgumentError
from port.core.result import Coverage, Evidence, Finding, Gap, Listing, Result, Severity, conclude
from port.core.words import counted, some
from port.fighters.ownership import Ownership, find_ownership
from port.fighters.ownership.cast import Cast, is_link
from port.fighters.rows.report import UNDECLARED, UNDISCOVERED, no_tables
from port.fighters.rows.verdicts import judge
from port.fighters.table_diff.content import Comparison
from port.fighters.table_diff.lineup import line_up
from port.fighters.table_diff.model import Alias, Compared, RowDiff, TableDiff, TablesDiff, Verdict
from port.fighters.table_diff.skipped import rows_beyond, unlisted_changes
from port.games.records import Game, IdTable


def diff_tables(old: Rom, new: Rom, *, tables: Iterable[str] = ()) -> Result[TablesDiff]:
    """Compare the declared and discovered id tables of two builds, or just `tables`."""
    only = sorted(tables)
    return new.analysis(
        "diff", Result[TablesDiff], lambda: _compare(old, new, set(only)), old, only
    )


def _compare(old: Rom, new: Rom, wanted: set[str]) -> Result[TablesDiff]:
    inputs, given, lineup = inputs_of(old=old, new=new), (old, new), line_up(old, new)
    old, new = lineup.old, lineup.new
    if not (old.game and old.game.tables and new.game and new.game.tables):
        bare = [rom for rom in (old, new) if not (rom.game and rom.game.tables)]
        coverage = Coverage("no table", (), (Gap("every id table", "None is declared."),))
        return conclude(_result([], [], []), map(no_tables, bare), coverage, inputs)
    pairs, gaps = _pair_tables(old.game, new.game, wanted - lineup.unpaired.keys(), bool(wanted))
    gaps += (gap for name, gap in lineup.unpaired.items() if not wanted or name in wanted)
    before, after = find_ownership(old, old.game), find_ownership(new, new.game)
    comparison = Comparison(before, after)
    rows: list[RowDiff] = []
    summaries: list[TableDiff] = []
    aliases: list[Alias] = []
    skipped: list[str] = []
    for first, second in pairs:
        left, right = before.cast.rows[first.name], after.cast.rows[second.name]
        ids = sorted({*left, *right})
        lefts = rows_beyond(given[0], before, first) | left
        rights = rows_beyond(given[1], after, second) | right
        found = [_diff(comparison, left.get(id), right.get(id)) for id in ids]
        for id in sorted({*lefts, *rights} - (left.keys() & right.keys())):
            if _may_differ(comparison, lefts.get(id), rights.get(id)):
                skipped.append(f"{first.name}[{id:#04x}]")
        rows += found
        sizes = len(left), len(right)
        summaries.append(
            TableDiff(first.name, first.address, second.address, *sizes, _tally(found))
        )
        aliases += _aliases(before, after, first, second, found)
        gaps += _row_gaps(first, second, *sizes)
    unknown = [b.name for a, b in pairs if a.count is None or b.count is None]
    if unknown:
        what = f"rows past the last named fighter in {some(unknown, 8)}"
        gaps.append(Gap(what, "Their count is unknown, so added rows may be missed.", needed=False))
    result = _result(summaries, rows, aliases)
    if not wanted:
        longest = max((table.new_rows for table in summaries), default=1)
        skipped += unlisted_changes(*given, lineup, longest)
    names = tuple(table.name for table, _ in pairs)
    measured = len(lineup.discovered.intersection(names))
    scope = f"{counted(len(rows), 'row')} in {counted(len(pairs) - measured, 'declared table')}"
    scope += f" and {measured:,} discovered" if measured else ""
    coverage = Coverage(scope, names, (*gaps, UNDISCOVERED if lineup.searched else UNDECLARED))
    findings = [
        *_short(given[1].game or new.game, names),
        *_changes(rows),
        *_skipped(skipped),
        *_aliasing(after.cast, aliases, _touched(before.cast, after.cast, rows)),
    ]
    return conclude(result, findings, coverage, inputs)


def _tally(rows: Iterable[RowDiff]) -> dict[str, int]:
    return dict(Counter(row.verdict for row in rows))


def _result(tables: list[TableDiff], rows: list[RowDiff], aliases: list[Alias]) -> TablesDiff:
    changes = (row for row in rows if row.undecided or row.verdict not in ("same", "relocated"))
    lists = Listing.of(rows), Listing.of(changes), Listing.of(aliases)
    return TablesDiff(_tally(rows), tuple(tables), *lists)


def _pair_tables(
    old: Game, new: Game, wanted: set[str], only: bool
) -> tuple[list[tuple[IdTable, IdTable]], list[Gap]]:
    left, right = ({table.name: table for table in game.tables} for game in (old, new))
    if strange := wanted - {*left, *right}:
        known = ", ".join(left | right)
        raise ArgumentError(f"no table is named {min(strange)!r}", f"Known: {known}.")
    if old.id_step != new.id_step:
        raise ArgumentError(
            f"ids count in steps of {old.id_step} in {old.name} and {new.id_step} in {new.name}",
            "Compare two builds of one game, or declare the same id_step for both.",
        )
    pairs, gaps = [], []
    for name in left | right:
        if only and name not in wanted:
            continue
        if name not in left or name not in right:
            gaps.append(
                Gap(name, f"It is declared only for the {'old' if name in left else 'new'} build.")
            )
        elif (left[name].record is None) != (right[name].record is None):
            gaps.append(Gap(name, "Its record format is declared for only one build."))
        elif left[name].kind != right[name].kind:
            gaps.append(Gap(name, f"Its rows are {left[name].kind}, then {right[name].kind}."))
        else:
            pairs.append((left[name], right[name]))
    return pairs, gaps


def _row_gaps(first: IdTable, second: IdTable, old_rows: int, new_rows: int) -> Iterator[Gap]:
    for table, rows, side in ((first, old_rows, "old"), (second, new_rows, "new")):
        if rows < (table.count or 1):
            why = "They lie outside the program." if table.count else "Declare its count."
            yield Gap(f"rows of {table.name} in the {side} build", why)


def _diff(comparison: Comparison, a: Row | None, b: Row | None) -> RowDiff:
    either = a or b
    assert either is not None
    table = either.table
    contents = a.content if a else None, b.content if b else None
    sides = *contents, a.target if a else None, b.target if b else None
    if a is None or b is None:
        return RowDiff(table.name, either.id, "missing" if a else "added", *sides)
    leads_on = None not in (a.target, b.target) if is_link(table) else table.record is not None
    if not leads_on:
        verdict: Verdict = "same" if a.content == b.content else "changed"
        return RowDiff(table.name, a.id, verdict, *sides)
    step = comparison.rows(a, b)
    stayed = a.target == b.target if is_link(table) else a.content == b.content
    if step.state == "equal":
        verdict = "same" if stayed else "relocated"
    else:
        verdict = "same" if stayed and step.state == "undecided" else "changed"
    compared: Compared = "code" if table.kind.startswith("code") else "bytes"
    compared = "structure" if table.record else compared
    evidence: Evidence = "inferred" if step.inferred else "declared" if table.record else "measured"
    undecided = step.state == "undecided"
    return RowDiff(table.name, a.id, verdict, *sides, compared, evidence, undecided, step.at)


def _may_differ(comparison: Comparison, a: Row | None, b: Row | None) -> bool:
    """For a row that at least one build is not known to have."""
    if a is None or b is None:
        return False
    if a.content != b.content:
        return True
    inside = a.target is not None and comparison.old.xref_graph.program.holds(a.target)
    return inside and _diff(comparison, a, b).verdict == "changed"


def _skipped(places: Sequence[str]) -> Iterator[Finding]:
    if places:
        yield Finding(
            "skipped_rows_differ",
            "review",
            places[0],
            f"These may be rows, and differ, but were not compared as rows: {some(places, 8)}.",
            "Declare each table with its count, or see `portkernel discover` for what it is.",
        )


def _alias_of(ownership: Ownership, table: IdTable, id: int) -> int | None:
    found = ownership.cast.rows[table.name].get(id)
    if found is None or found.target is None:
        return None
    row = judge(ownership, table, id)
    firm = row.verdict == "alias" or (row.verdict == "inside" and row.evidence != "inferred")
    return row.whose[0] if firm else None


def _aliases(
    old: Ownership, new: Ownership, first: IdTable, second: IdTable, rows: Sequence[RowDiff]
) -> Iterator[Alias]:
    for row in rows:
        if row.new_target is None:
            continue
        of = _alias_of(new, second, row.id)
        if of is not None:
            yield Alias(row.table, row.id, of, row.new_target, _alias_of(old, first, row.id) == of)
        elif row.verdict == "changed" and row.old_target != row.new_target:
            # Two of the cast may share a pointer, but one that takes up the other's is an alias.
            was, now = old.cast.rows[row.table][row.id], new.cast.rows[row.table][row.id]
            joined = [id for id in new.cast.holders(now) if id not in old.cast.holders(was)]
            owners = new.cast.owners(new.cast.holders(now))
            if set(joined) & set(owners) and not new.cast.is_default(now):
                yield Alias(row.table, row.id, joined[0], row.new_target, False)


def _short(game: Game, names: Sequence[str]) -> Iterator[Finding]:
    """Only by declared counts: a measured one may be short because its readers mask the id."""
    last = max((*game.fighters, *game.newcomers), default=-1)
    counts = {t.name: t.count for t in game.tables if t.count is not None and t.name in names}
    short = [name for name, count in counts.items() if last // game.id_step >= count]
    if short:
        message = f"Id {last:#04x} is in use, but lies past the end of: {some(short, 8)}."
        yield Finding(
            "table_too_short",
            "blocker",
            short[0],
            message,
            "Extend each table, or correct its count.",
        )


def _changes(rows: Sequence[RowDiff]) -> Iterator[Finding]:
    def finding(
        code: str, severity: Severity, chosen: list[RowDiff], what: str, remedy: str
    ) -> Iterator[Finding]:
        if chosen:
            places = some([f"{row.table}[{row.id:#04x}]" for row in chosen], 8)
            message = f"{counted(len(chosen), 'row')} {what}: {places}."
            yield Finding(code, severity, chosen[0].table, message, remedy)

    yield from finding(
        "rows_undecided",
        "review",
        [row for row in rows if row.undecided],
        "could not be compared to the end",
        "Look at each row's differs_at. A record format, or a hint that bounds the data, may help.",
    )
    for verdict in ("missing", "changed", "added"):
        chosen = [row for row in rows if row.verdict == verdict and not row.undecided]
        severity: Severity = "warning" if verdict == "missing" else "note"
        yield from finding(
            f"rows_{verdict}", severity, chosen, verdict, "Check that this is meant."
        )


def _touched(old: Cast, new: Cast, rows: Sequence[RowDiff]) -> set[int]:
    """The ids whose rows someone has begun to fill in."""
    touched = set()
    for row in rows:
        if row.verdict in ("same", "missing"):
            continue
        holders = new.holders(new.rows[row.table][row.id])
        was = old.rows[row.table].get(row.id)
        # A copy moves and changes along with the row that it copies, until it is parted from it.
        parted = was is not None and old.holders(was)[0] not in holders
        edited = holders[0] == row.id and row.verdict != "relocated" and not row.undecided
        if parted or edited:
            touched.add(row.id)
    return touched


def _aliasing(cast: Cast, aliases: Sequence[Alias], touched: set[int]) -> Iterator[Finding]:
    """A spare id that copies a fighter is harmless until someone adds or fills in its rows."""
    groups: dict[tuple[Severity, int, int], list[str]] = defaultdict(list)
    for alias in aliases:
        severity: Severity = "note" if alias.before else "review"
        fresh = alias.id in touched or not alias.before
        if alias.id in cast.game.newcomers or (fresh and alias.id not in cast.originals):
            severity = "blocker" if cast.game.fighters or alias.id in cast.elders else "review"
        groups[severity, alias.id, alias.of].append(alias.table)
    quiet = sorted({id for severity, id, _ in groups if severity == "note"})
    for (severity, id, of), tables in groups.items():
        if severity != "note":
            stale = all(a.before for a in aliases if (a.id, a.of) == (id, of))
            what = f"{'still' if stale else 'now'} point at {cast.name(of)}"
            message = f"Rows of {cast.name(id)} {what}: {some(tables, 8)}."
            remedy = "Point each at the id's own material."
            yield Finding("row_alias", severity, f"id {id:#04x}", message, remedy)
    if quiet:
        message = f"Rows of {cast.names(quiet)} point at other fighters in both builds."
        remedy = "Give such an id rows of its own before you use it for a new fighter."
        yield Finding("old_alias", "note", f"id {quiet[0]:#04x}", message, remedy)
