"""Print the summary of a measured port."""

from collections import Counter
from collections.abc import Iterator

from port.core.words import counted
from port.study.fit import PortFit
from port.views.screen import Screen
from port.views.words import label

_FITS = {"yes": "fits", "no": "DOES NOT FIT", "unknown": "may not fit"}
_NOT_MEASURED = "not measured"
# For each kind of hazard: what to count, and what it does.
_HAZARDS: dict[str, tuple[str, str]] = {
    "mask": ("mask", "cutting the id short"),
    "range_check": ("limit", "on the id"),
    "comparison": ("test", "for a certain id"),
    "bit_set": ("set", "with one bit per id"),
    "bit_test": ("test", "of a bit of the id"),
    "stored": ("place", "storing this id"),
    "changed": ("place", "changing the id"),
    "overrun": ("table", "with no row for it"),
    "cannot_grow": ("table", "with no room to grow"),
    "victim_table": ("table", "with a row per opponent"),
    "indirect_table": ("table", "behind a pointer"),
    "donor_test": ("use", "of the old id"),
    "donor_table": ("donor table", "not found in the host"),
    "short_table": ("host table", "shorter than the donor's"),
}
_ROWS = {
    "alias": "pointing at another fighter",
    "equal": "same values as another",
    "folded": "never read for this id",
}


def show_port(screen: Screen, name: str, fit: PortFit, before: PortFit | None = None) -> None:
    """`before` was shown just above, so rows that say the same are not spelt out again."""
    who = f"{fit.name or 'fighter'} ({fit.fighter:#04x})"
    place = "" if fit.host_id is None else f" as id {fit.host_id:#04x} of the host"
    screen.heading(f"Port{f' {name}' if name else ''}: {who}{place}, for board {fit.board}")
    screen.pairs(summary(fit, before))


def summary(fit: PortFit, before: PortFit | None = None) -> list[tuple[str, str]]:
    same_rows = before is not None and fit.tables_lacking and _tables(before) == _tables(fit)
    return [
        ("Bytes", _bytes(fit)),
        ("References", _references(fit)),
        ("Engine", _engine(fit)),
        ("Host tables", "As above." if same_rows else _tables(fit)),
        ("Host id", _hazards(fit)),
        *_tiles(fit),
    ]


def _bytes(fit: PortFit) -> str:
    if (space := fit.program) is None:
        return _NOT_MEASURED
    why = "" if space.fits == "yes" else f" ({space.why})"
    shared = f" {fit.shared_bytes:,} more are shared with other fighters." * bool(fit.shared_bytes)
    return (
        f"{'At least ' * fit.bytes_at_least}{space.needed:,} needed "
        f"({fit.code_bytes:,} code, {fit.data_bytes:,} data) against "
        f"{space.seatable:,} seatable: {_FITS[space.fits]}{why}.{shared}"
    )


def _references(fit: PortFit) -> str:
    if (refs := fit.references) is None:
        return _NOT_MEASURED
    parts = [f"{refs.rewrite:,} to rewrite, with their new bytes known"]
    if refs.unmapped:
        places = counted(refs.unmapped_targets, "place")
        parts.append(f"{refs.unmapped:,} pointing at {places} with no sure twin in the host")
    if refs.host_entries:
        parts.append(f"the host needs {refs.host_entries:,} pointers or calls to the fighter")
    if refs.other:
        parts.append(f"{refs.other:,} to review")
    return f"{'; '.join(parts)}."


def _engine(fit: PortFit) -> str:
    if (engine := fit.engine) is None:
        return _NOT_MEASURED
    given = f" and {engine.given:,} a given one" * bool(engine.given)
    parts = [
        f"{engine.derived:,} of the {engine.needed:,} routines, tables and variables it uses have "
        f"a sure twin{given}"
    ]
    if engine.routines_differing:
        parts.append(f"the host differs in {counted(engine.routines_differing, 'routine')}")
    fields = f"{engine.fields_shifted:,} of {counted(engine.fields, 'struct field')} shift"
    parts.append(f"{fields} ({counted(engine.shifted_operands, 'operand')} to rewrite)")
    if engine.fields_unsettled:
        parts.append(f"{engine.fields_unsettled:,} to review")
    return f"{'; '.join(parts)}."


def _hazards(fit: PortFit) -> str:
    if fit.id_hazards is None:
        return _NOT_MEASURED
    kinds = Counter(h.kind for h in fit.hazards if h.severity != "note" and h.kind != "alias")
    words = {kind: _HAZARDS.get(kind, (label(kind), "")) for kind in kinds}
    named = ", ".join(
        f"{counted(kinds[kind], noun)} {what}".strip() for kind, (noun, what) in words.items()
    )
    return f"At least {counted(fit.id_hazards, 'hazard')}: {named}." if kinds else "No hazard seen."


def _tables(fit: PortFit) -> str:
    if not fit.tables_checked:
        return _NOT_MEASURED
    tables = counted(fit.tables_checked, "table")
    if found := sum(row.source == "measured" for row in fit.rows):
        tables += f" ({found:,} of them discovered)"
    if not fit.tables_lacking:
        return f"The id has a row of its own, or the default, in {tables}."
    lacking: dict[str, list[str]] = {}
    for row in fit.rows:
        if row.table in fit.tables_lacking:
            lacking.setdefault(row.verdict, []).append(row.table)
    named = "; ".join(
        f"{', '.join(names)} ({_ROWS.get(why, label(why))})" for why, names in lacking.items()
    )
    return f"{len(fit.tables_lacking)} of {tables} show no row of its own: {named}."


def _tiles(fit: PortFit) -> Iterator[tuple[str, str]]:
    if (tiles := fit.tiles) is None:
        yield "Tiles", _NOT_MEASURED
        return
    yield (
        "Tiles",
        f"{tiles.needed:,} needed against {tiles.seatable:,} seatable: {_FITS[tiles.fits]}.",
    )
    parts = []
    for answer, words in (("no", "Cannot draw it"), ("yes", "Can draw it"), ("unknown", "Unknown")):
        boards = [verdict.board for verdict in fit.boards if verdict.can_draw == answer]
        if boards:
            names = ("cps2 (stock)" if board == "cps2" else board for board in boards)
            parts.append(f"{words}: {', '.join(names)}.")
    yield "Boards", " ".join(parts)
