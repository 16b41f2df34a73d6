"""What an answer must say when it rests on published facts, or lacks some."""

from collections.abc import Iterator

from port.core.result import Finding, Gap, Severity
from port.core.words import some
from port.games.published import lacks
from port.games.records import Game, Published, PublishedTable

CONFIRM = "`portkernel controls --roms DIR` checks the tables against your dump."
# The first advice wherever a ROM has no facts: one changed byte is enough to lose them all.
NAME_THE_BASE = (
    "If it is a hack of a known game, name the original: --hack-of ROM, or `base` in the workspace."
)
_DECLARE = "declare it in the workspace"


def published_findings(game: Game | None, place: str) -> Iterator[Finding]:
    """For every answer about a ROM. They only warn: many answers need none of these facts."""
    if game is None or (published := game.published) is None:
        return

    def finding(code: str, severity: Severity, message: str, remedy: str) -> Finding:
        return Finding(code, severity, place, message, remedy)

    used = [table for table in published.own_tables if _in_use(game, table)]
    doubtful = [table.name for table in used if table.state != "verified"]
    rest = "fighters, labels and record formats"
    if doubtful or not used:
        tables = f", and these tables: {some(doubtful)}" if doubtful else ""
        message = f"Published for {game.name}, but confirmed by no ROM: its {rest}{tables}."
        yield finding("facts_unverified", "warning", message, CONFIRM)
    if verified := [table.name for table in used if table.state == "verified"]:
        message = (
            f"A receipt confirms the address, stride and view of these tables: {some(verified)}. "
            f"Their row counts, and the {rest}, are as published and unverified."
        )
        yield finding("facts_verified", "note", message, "Nothing to do.")
    if guessed := [table.name for table in used if table.view_inferred]:
        message = f"The view of these tables is inferred, as no source states it: {some(guessed)}."
        yield finding("view_inferred", "warning", message, CONFIRM)
    if plain := [table.name for table in used if table.view is None]:
        message = (
            f"No source gives the view of these tables: {some(plain)}. "
            "They lie above the key's limit, where both views hold the same bytes."
        )
        yield finding("view_unpublished", "note", message, "Look at their readers before a move.")
    wrong, incomplete = _left_out(game, published)
    if wrong:
        message = f"This dump contradicts these published tables, so they are left out: {wrong}."
        remedy = f"Its retail receipt says how. Find each with `portkernel discover`; {_DECLARE}."
        yield finding("fact_contradicted", "warning", message, remedy)
    if incomplete:
        message = f"These tables are left out, as no source gives all of their shape: {incomplete}."
        yield finding("table_incomplete", "warning", message, f"{CONFIRM} It measures the rest.")
    elsewhere = sorted({table.set for table in published.tables}.difference(published.chosen))
    if elsewhere and not published.own_tables:
        message = (
            f"The tables of {game.name} are published for {' and '.join(elsewhere)}, not for "
            f"{' or '.join(published.chosen) or 'this program'}. Only its ids, id field and record "
            "formats are carried over."
        )
        remedy = f"`portkernel match {elsewhere[0]}.zip {place}` derives the addresses."
        yield finding("other_revision", "warning", message, remedy)


def published_gaps(game: Game | None) -> Iterator[Gap]:
    """For an answer that follows a fighter's rows: what the sources leave it unable to read."""
    if game is None or (published := game.published) is None:
        return
    wrong, incomplete = _left_out(game, published)
    if wrong:
        yield Gap(f"the tables {wrong}", "This dump contradicts what was published.")
    if incomplete:
        yield Gap(f"the tables {incomplete}", f"No source gives that; {_DECLARE}.")
    if formless := missing_formats(game):
        yield Gap(f"the data behind {some(formless)}", f"Its format is unpublished; {_DECLARE}.")


def missing_formats(game: Game) -> list[str]:
    """The pointers, in records and tables, that lead to data of no known format."""
    fields = [
        f"{name}.{field.name}"
        for name, record in game.records.items()
        for field in record.fields
        if field.type in ("pointer", "offset") and field.to is None
    ]
    return fields + [t.name for t in game.tables if t.kind.startswith("data") and not t.record]


def _in_use(game: Game, table: PublishedTable) -> bool:
    return any((t.name, t.address) == (table.name, table.address) for t in game.tables)


def _left_out(game: Game, published: Published) -> tuple[str, str]:
    """The contradicted tables and the incomplete ones, unless the user has declared them since."""
    names, addresses = {t.name for t in game.tables}, {t.address for t in game.tables}
    out = [t for t in published.own_tables if t.name not in names and t.address not in addresses]
    incomplete = [
        f"{t.name} ({t.conflict or 'no ' + ', no '.join(lacks(t))})"
        for t in out
        if lacks(t) and t.state != "contradicted"
    ]
    return some([t.name for t in out if t.state == "contradicted"]), some(incomplete)
