"""The footprint from start to finish."""

from collections.abc import Iterator, Sequence
from typing import Any

from port.analysis.rom import Rom
from port.analysis.survey_report.findings import key_findings
from port.core.address import hex_address
from port.core.ranges import total
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.fighters.contents.run import find_material
from port.fighters.discovery.run import (
    GIVE_THE_FIELD,
    discover,
    discover_tables,
    known_game,
    knows_id_field,
)
from port.fighters.discovery_report import discovery_gaps
from port.fighters.footprint.model import Footprint, NumberUse, OwnRow, Part
from port.fighters.footprint.needs import Needs
from port.fighters.footprint.parts import parts, tile_runs, totals
from port.fighters.ownership import Material, Ownership
from port.fighters.rows.report import no_tables
from port.fighters.tiles import fighter_tiles
from port.games.formats import has_sprites
from port.games.layout import known_rows


def footprint(rom: Rom, id: int) -> Result[Footprint]:
    """All that the id's rows reach, in declared and discovered tables."""
    return rom.analysis(
        "footprint", Result[Footprint], lambda: describe(rom, find_material(rom, id)), id
    )


def describe(rom: Rom, own: Material, *, list_tiles: bool = True) -> Result[Footprint]:
    id, ownership = own.id, own.ownership
    name = rom.game.fighters.get(id) if rom.game else None
    if ownership is None or rom.game is None:
        none: Listing[Any] = Listing.of(())
        nothing = Footprint(id, name, None, 0, 0, 0, None, (), *[none] * 9)
        coverage = Coverage(f"the footprint of id {id:#04x}", (), (*own.gaps, *_table_gaps(rom)))
        return conclude(nothing, [no_tables(rom)], coverage, rom.inputs)
    pieces = parts(ownership, id, own.private + own.shared)
    needs = Needs(rom, ownership, own.ranges)
    numbers = needs.numbers()
    game = ownership.cast.game
    drawn = fighter_tiles(rom, game, id) if has_sprites(game) else None
    declared = {table.name for table in rom.game.tables}
    rows = [
        OwnRow(
            row.table.name,
            "declared" if row.table.name in declared else "measured",
            row.address,
            row.content,
            row.target,
        )
        for row in ownership.cast.rows_of(id)
    ]
    code = total(piece.range for piece in own.private if piece.kind == "code")
    found = Footprint(
        fighter=id,
        name=name,
        alias_of=own.alias_of,
        code_bytes=code,
        data_bytes=own.size - code,
        shared_bytes=total(piece.range for piece in own.shared),
        tile_count=total(drawn.tiles) if drawn and drawn.tiles else None,
        totals=totals(pieces),
        pieces=Listing.of(pieces),
        tiles=Listing.of(
            tile_runs(rom, ownership.cast, id, drawn.tiles) if drawn and list_tiles else ()
        ),
        rows=Listing.of(rows),
        routines=Listing.of(needs.routines),
        tables=Listing.of(needs.tables),
        variables=Listing.of(needs.variables),
        hardware=Listing.of(needs.hardware),
        fields=Listing.of(needs.fields()),
        numbers=Listing.of(numbers),
    )
    findings = [
        *key_findings(rom.survey),
        *_row_findings(rom, ownership, id),
        *_alias_findings(own),
        *_stretch_findings(pieces),
        *_number_findings(ownership, id, numbers),
    ]
    gaps = [
        *own.gaps,
        *_format_gaps(pieces, set(game.records)),
        *(drawn.gaps if drawn else [_no_tiles(rom)]),
        *_table_gaps(rom),
        Gap("sounds, and numbers kept in data", "Only constants in code are followed.", False),
    ]
    measured = sum(row.source == "measured" for row in rows)
    tables = f"{counted(len(rows) - measured, 'declared table')} and {measured:,} discovered"
    scope = f"the footprint of {ownership.cast.name(id)}, from {tables}"
    return conclude(found, findings, Coverage(scope, (), tuple(dict.fromkeys(gaps))), rom.inputs)


def _no_tiles(rom: Rom) -> Gap:
    missing = "No sprite format is declared"
    if rom.game and rom.game.bank_table is None:
        missing += ", and no bank table"
    other_ways = "give `tiles` a count, ranges or a dump of object RAM"
    return Gap("the fighter's tiles", f"{missing}. Declare what is missing, or {other_ways}.")


def _table_gaps(rom: Rom) -> Iterator[Gap]:
    if knows_id_field(rom):
        yield from discovery_gaps(discover(rom))
    else:
        why = f"Discovery needs the id field. {GIVE_THE_FIELD}"
        yield Gap("what only undeclared tables lead to", why, needed=False)


def _offset_gaps(pieces: Sequence[Part], formats: set[str]) -> Iterator[Gap]:
    """Data of no format hides what its offsets lead to, and animations are chains of offsets."""
    bare = {p.via for p in pieces if p.role == "data" and p.via and p.via not in formats}
    if bare:
        yield Gap(
            f"what offsets lead to, in the data of {some(sorted(bare), 8)}",
            "It has no format, so the bytes counted are a lower bound. Declare each table's "
            "`record`, that of the animations above all.",
            needed=not any(piece.role == "record" for piece in pieces),
        )


def _format_gaps(pieces: Sequence[Part], formats: set[str]) -> Iterator[Gap]:
    yield from _offset_gaps(pieces, formats)
    for name in sorted(formats):
        if size := total(p.range for p in pieces if p.role == "data" and p.via == name):
            yield Gap(
                f"the format of what each {name} points at",
                f"Its {size:,} bytes are counted, but their ends are inferred and a pointer in "
                "them may be missed. Declare a record for them, as the field's `to`.",
            )


def is_lower_bound(rom: Rom, own: Material, found: Footprint) -> bool:
    """May the fighter have bytes that could not be reached?"""
    formats = set(game.records) if (game := known_game(rom)) else set()
    return any(gap.needed for gap in (*own.gaps, *_offset_gaps(found.pieces, formats)))


def _row_findings(rom: Rom, ownership: Ownership, id: int) -> Iterator[Finding]:
    """Rows are also read from tables of unknown length, which need not reach this id."""
    game = ownership.cast.game
    tables = [row.table for row in ownership.cast.rows_of(id)]
    counts = {table.name: table.count or 0 for table in discover_tables(rom)}
    lengths = (t.count or counts.get(t.name) or known_rows(game, t) for t in tables)
    if id // game.id_step >= max(lengths, default=0):
        yield Finding(
            "no_known_row",
            "review",
            f"id {id:#04x}",
            "no table is known to have a row for this id, so what is listed may be nobody's",
            "Check the id. If it is a fighter's, name it, or declare the tables' counts.",
        )


def _alias_findings(own: Material) -> Iterator[Finding]:
    if own.alias_of is not None:
        yield Finding(
            "fighter_is_an_alias",
            "review",
            f"id {own.id:#04x}",
            f"most of its rows are copies of those of id {own.alias_of:#04x}, so little is its own",
            f"Measure id {own.alias_of:#04x} as well.",
        )


def _stretch_findings(pieces: Sequence[Part]) -> Iterator[Finding]:
    if near := [p.range for p in pieces if p.rule == "stretch" and not p.shared_with]:
        yield Finding(
            "owned_by_position",
            "warning",
            hex_address(near[0].start),
            f"{total(near):,} bytes count as the fighter's only because they lie among its code",
            "Read the pieces whose rule is stretch, or declare the table that leads to them.",
        )


def _number_findings(
    ownership: Ownership, id: int, numbers: Sequence[NumberUse]
) -> Iterator[Finding]:
    """Handlers that nobody else is seen to choose, but that could not be claimed."""
    types = [switch for switch in ownership.switches if not switch.stepped]
    tables = {switch.jumps.table for switch in types}
    chosen_by_others = {
        (switch.jumps.table, choice.entry)
        for switch in types
        for choice in switch.choices
        if (piece := ownership.at(choice.at)) is None or piece.owners != (id,)
    }
    for use in numbers:
        sole = use.table in tables and (use.table, use.entry) not in chosen_by_others
        if sole and use.whose == "engine":
            yield Finding(
                "handler_may_be_own",
                "review",
                hex_address(use.handler),
                f"only this fighter is seen to store {use.number} in {use.indexed_by}, which "
                f"selects this entry of the table at {hex_address(use.table)}; it is not counted",
                "Read it. If it is the fighter's, it must be moved too.",
            )
