"""Export labels and comments for a debugger or a disassembler."""

from collections.abc import Iterator
from typing import Literal

import attrs

from port.analysis.listing.comments import ListingComments
from port.analysis.listing.names import PlaceNames
from port.analysis.results.rules import MEANINGS
from port.analysis.rom import Rom
from port.core.words import counted
from port.games.records import IdTable

NoteKind = Literal["function", "jump_table", "id_table", "table", "label", "comment"]


@attrs.frozen
class Annotation:
    address: int
    kind: NoteKind
    name: str | None
    comment: str


def notes(rom: Rom) -> tuple[Annotation, ...]:
    """One for each place, in order. Branch targets are left out: every tool finds those itself."""
    survey = rom.survey
    names = PlaceNames(rom, survey)
    remarks = ListingComments(survey, names)
    id_tables = {table.address: table for table in rom.game.tables} if rom.game else {}
    hinted = set(rom.hints.labels.values())
    kinds: dict[int, NoteKind] = {
        **dict.fromkeys(survey.unresolved, "comment"),
        **dict.fromkeys(names.given, "label"),
        **{t.address: "table" for t in survey.data_tables if names.at(t.address)},
        **dict.fromkeys(id_tables, "id_table"),
        **{table.table: "jump_table" for table in survey.jump_tables},
        **dict.fromkeys(survey.functions.tolist(), "function"),
    }

    def comments(address: int, kind: NoteKind) -> Iterator[str]:
        if kind == "function":
            how = "inferred" if survey.is_inferred(address) else "reached"
            run, rule, _ = survey.causes.of(address)
            yield f"function, {how}" + (f": {MEANINGS[rule]}" if run == address else "")
        elif kind == "label":
            yield "hinted label" if address in hinted else "declared label"
        if address in id_tables:
            yield _id_table(id_tables[address])
        yield from remarks.place(address)
        yield from remarks.arriving(address, address + 1)

    return tuple(
        Annotation(
            at, kind, None if kind == "comment" else names.at(at), "; ".join(comments(at, kind))
        )
        for at, kind in sorted(kinds.items())
    )


def _id_table(table: IdTable) -> str:
    rows = counted(table.count, "row") if table.count else "length unknown"
    return f"declared id table ({table.kind}, stride {table.stride}, {table.view} view, {rows})"
