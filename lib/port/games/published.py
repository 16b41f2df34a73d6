"""From what others have published about a game to the facts that hold for one set of it."""

from collections.abc import Iterable, Sequence
from typing import Literal

import attrs

from port.core.address import Address
from port.games.records import Game, IdTable, PublishedTable, RowKind
from port.games.validate import table_faults
from port.rom.image import Program, View


@attrs.frozen
class TableCheck:
    """What a dump's code says about one published table."""

    name: str
    address: Address
    claim: str  # all that was published about it, so that a corrected plugin is checked anew
    verdict: Literal["confirmed", "contradicted", "unconfirmed"]
    detail: str
    # As the reading code has them.
    stride: int | None = None
    kind: RowKind | None = None
    view: View | None = None


def claim_of(table: PublishedTable) -> str:
    reader = None if table.reader is None else f"{table.reader:#08x}"
    parts = {"stride": table.stride, "kind": table.kind, "view": table.view, "reader": reader}
    return ", ".join(f"{key} {value or 'unknown'}" for key, value in parts.items())


def for_sets(
    game: Game, sets: Sequence[str], program: Program, checks: Iterable[TableCheck] = ()
) -> Game:
    """`game` with the tables and labels that were published for `sets`, which share `program`.

    A table is put to use only if all about it is known, and no check contradicts it.
    """
    if (published := game.published) is None:
        return game
    checked = {(check.name, check.address, check.claim): check for check in checks}
    ours = [
        _checked(table, checked.get((table.name, table.address, claim_of(table))))
        for table in published.tables
        if table.set in sets
    ]
    usable = {table.name: ready for table in ours if (ready := _usable(game, table, program))}
    facts = (fact for fact in published.facts if set(fact.sets) & set(sets))
    banks = (table.name for table in ours if table.banks and table.name in usable)
    others = (table for table in published.tables if table.set not in sets)
    return attrs.evolve(
        game,
        tables=(*game.tables, *usable.values()),
        labels={name: at for fact in facts for name, at in fact.labels.items()} | dict(game.labels),
        bank_table=next(banks, game.bank_table),
        published=attrs.evolve(published, tables=(*ours, *others), chosen=tuple(sets)),
    )


def lacks(table: PublishedTable) -> list[str]:
    """What must still be found out before its rows can be read."""
    kind = None if table.kind == "pointer" else table.kind
    known = {"stride": table.stride, "kind": kind, "view": table.view}
    return [name for name, value in known.items() if value is None]


def _checked(table: PublishedTable, check: TableCheck | None) -> PublishedTable:
    if check is None or check.verdict == "unconfirmed":
        return table
    if check.verdict == "contradicted":
        return attrs.evolve(table, state="contradicted")
    return attrs.evolve(
        table,
        state="verified",
        stride=table.stride or check.stride,
        kind=(check.kind or table.kind) if "kind" in lacks(table) else table.kind,
        view=table.view or check.view,
        view_inferred=table.view_inferred and check.view is None,
    )


def _usable(game: Game, table: PublishedTable, program: Program) -> IdTable | None:
    view = table.view
    if view is None and (program.limit is None or table.address > program.limit):
        view = "data"  # no guess: nothing is encrypted here, so both views hold the same bytes
    if table.state == "contradicted" or view is None:
        return None
    if table.stride is None or table.kind is None or table.kind == "pointer":
        return None
    ready = IdTable(
        table.name,
        table.address,
        table.stride,
        table.kind,
        view,
        table.count,
        table.record,
        table.reader,
    )
    # What was measured may not go together with what was published.
    return None if any(table_faults(game, ready)) else ready
