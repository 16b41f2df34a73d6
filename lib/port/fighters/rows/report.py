"""From the verdicts on an id's rows to a few findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from port.analysis.record_walk.tables import check_id
from port.analysis.rom import Rom
from port.core.errors import ArgumentError
from port.core.result import Coverage, Finding, Gap, Result, Severity, conclude
from port.core.words import counted, some
from port.fighters.discovery.run import discover_tables, knows_id_field, with_discovered
from port.fighters.ownership import find_ownership
from port.fighters.ownership.cast import Cast
from port.fighters.ownership.sizing import DECLARE
from port.fighters.rows.confirm import unconfirmed
from port.fighters.rows.model import Directory, DirectoryRow
from port.fighters.rows.verdicts import judge
from port.games.doubts import published_gaps
from port.games.records import LINK_SIZES, Game

UNDECLARED = Gap("tables that are not declared", "They were not looked for.", needed=False)
UNDISCOVERED = Gap(
    "tables that discovery missed, or only thinks possible",
    "Its count is a lower bound.",
    needed=False,
)
_ACCEPT = "If that is meant, accept the table."
# For each verdict that may need attention: its code, what such rows do, and the remedy.
_WORDING = {
    "alias": (
        "row_alias",
        "still point at {who}",
        f"Point each at the id's own material. {_ACCEPT}",
    ),
    "inside": ("row_inside", "point into what belongs to {who}", f"Check each pointer. {_ACCEPT}"),
    "borrows": (
        "row_borrows",
        "lead on into records of {who}",
        f"Relocate the pointers inside the copy. {_ACCEPT}",
    ),
    "shared": (
        "row_shared",
        "point at something shared",
        f"Check that it suits this fighter. {_ACCEPT}",
    ),
    "default": (
        "row_default",
        "hold what most other rows do",
        "Name the fighters, so that a default can be told from copies of one fighter.",
    ),
    "equal": (
        "row_equal",
        "hold the same value as {who}",
        f"Set the fighter's own values. {_ACCEPT}",
    ),
    "empty": ("row_empty", "are null or point into padding", f"Fill them in. {_ACCEPT}"),
    "invalid": (
        "row_invalid",
        "cannot be followed",
        "Correct the row, or the table's kind, view or format.",
    ),
    "past_end": (
        "row_past_end",
        "lie past the table's end",
        "Extend each table, or move it and redirect its readers, and declare its new count.",
    ),
    "folded": (
        "row_folded",
        "do not exist, and the readers mask or test the id first",
        f"See what the id becomes with idsafety. {_ACCEPT}",
    ),
    "unknown": ("row_unknown", "may lie past the table's end", "Declare each table's count."),
}


def directory_rows(
    rom: Rom, id: int, *, new: bool | None = None, accept: Iterable[str] = ()
) -> Result[Directory]:
    """The id's row in every declared or discovered table, and whose data it points at.

    An id is judged as `new`, which must have rows of its own, unless it is of the game's original
    cast. Say `new=True` for one that replaces a fighter. `accept` names the tables in which this id
    is meant to share a row.
    """
    check_id(rom.game or Game("unknown", ""), id)
    rom, discovered = with_discovered(rom), {table.name: table for table in discover_tables(rom)}
    game = rom.game or Game("unknown", "")
    accepted = set(accept)
    if strange := accepted - {table.name for table in game.tables}:
        known = ", ".join(table.name for table in game.tables) or "none"
        raise ArgumentError(f"no table is named {min(strange)!r}", f"Known: {known}.")
    # With nobody named, nothing says whether the id is new.
    sure = new is not None or bool(game.fighters) or id in game.newcomers
    is_new = id not in game.cast if new is None else new
    name = game.fighters.get(id)
    if not game.tables:
        return conclude(
            Directory(id, name, is_new, None, {}, ()),
            [no_tables(rom)],
            Coverage(f"id {id:#04x}", (), (Gap("every id table", "None is declared."),)),
            rom.inputs,
        )
    ownership = find_ownership(rom, game, also=[id], new=[id] if is_new and sure else [])
    cast = ownership.cast
    rows = tuple(judge(ownership, table, id, discovered.get(table.name)) for table in game.tables)
    measured = sum(row.source == "measured" for row in rows)
    scope = counted(len(rows) - measured, "declared table")
    scope += f" and {measured:,} discovered" if measured else ""
    verdicts: dict[str, int] = dict(Counter(row.verdict for row in rows))
    result = Directory(id, name, is_new, cast.elders.get(id), verdicts, rows)
    coverage = Coverage(
        f"the rows of {cast.name(id)} in {scope}",
        tuple(row.table for row in rows),
        (
            UNDISCOVERED if knows_id_field(rom) else UNDECLARED,
            *published_gaps(game),
            *unconfirmed(rom, ownership.xref_graph, discovered),
        ),
    )
    return conclude(result, _findings(cast, result, sure, accepted), coverage, rom.inputs)


def no_tables(rom: Rom) -> Finding:
    message = f"No id table is declared for {rom.image.name}."
    return Finding("no_tables", "review", rom.image.name, message, DECLARE)


def _findings(cast: Cast, result: Directory, sure: bool, accepted: set[str]) -> Iterator[Finding]:
    template = _template(result)
    groups: dict[tuple[str, Severity, int | None], list[DirectoryRow]] = defaultdict(list)
    for row in result.rows:
        severity = _severity(cast, result, row, sure, template)
        if severity and row.table in accepted and row.verdict not in ("past_end", "unknown"):
            severity = "note"
        if severity:
            whose = template if template in row.whose else next(iter(row.whose), None)
            named = "{who}" in _WORDING[row.verdict][1]
            groups[row.verdict, severity, whose if named else None].append(row)
    for (verdict, severity, whose), rows in groups.items():
        code, what, remedy = _WORDING[verdict]
        what = what.format(who="" if whose is None else cast.name(whose))
        tables = some([row.table for row in rows], 8)
        message = (
            f"Rows of {cast.name(result.id)} {what}, in {counted(len(rows), 'table')}: {tables}."
        )
        if severity == "note":
            remedy = "Nothing." if result.new else "If this id is being replaced, judge it as new."
        yield Finding(code, severity, f"{rows[0].address:#08x}", message, remedy)


def _template(result: Directory) -> int | None:
    """The fighter that the id's values were copied from, if too many agree for it to be chance."""
    values = [r for r in result.rows if r.verdict in ("own", "equal") and r.kind not in LINK_SIZES]
    equal = Counter(id for row in values for id in row.whose)
    aliased = {id for row in result.rows if row.verdict == "alias" for id in row.whose}
    for id, matches in equal.most_common():
        if 2 * matches > len(values) and (id in aliased or matches == len(values) >= 3):
            return id
    return None


def _severity(
    cast: Cast, result: Directory, row: DirectoryRow, sure: bool, template: int | None
) -> Severity | None:
    firm: Severity = "review" if row.evidence == "inferred" else "blocker"
    match row.verdict:
        case "own":
            return None
        case "past_end":
            # The game may mask an id of its own cast before it reads a short table.
            return "blocker" if result.new else firm
        case "unknown":
            return "review"
        case "folded":
            return "review" if result.new else None
        case "invalid":
            return firm if result.new else "review"
        case "default":
            doubtful = result.new and sure and not cast.originals and row.evidence == "inferred"
            return "review" if doubtful else None
    if not result.new:
        return "note" if row.verdict in ("alias", "inside", "borrows") else None
    if not sure and result.alias_of is None:
        return "review" if row.verdict in ("alias", "inside", "shared") else None
    if row.verdict in ("alias", "inside"):
        return firm
    return "blocker" if row.verdict == "equal" and template in row.whose else "review"
