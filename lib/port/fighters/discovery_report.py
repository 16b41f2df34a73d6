"""Report discovery: flat lists, and findings for what is left open."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import attrs

from port.analysis.extents.boundaries import EndReason
from port.analysis.rom import Rom, inputs_of
from port.core.address import Address, Offset, hex_address
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.fighters.discovery.formats import contradictions
from port.fighters.discovery.model import (
    Confidence,
    DiscoveredTable,
    Discovery,
    IdUse,
    IndirectTable,
)
from port.fighters.discovery.reads import TOO_MIXED
from port.fighters.discovery.run import discover, executor_of
from port.fighters.numbers.values import UseKind
from port.fighters.table_pairing import TablePair, pair_tables
from port.games.records import LINK_SIZES, Game, IdTable, RowKind
from port.rom.image import View

LOWER_BOUND = Gap(
    "reads that were not found",
    "Every count is a lower bound: the id can also travel in a copy of its whole struct, or "
    "in code that the survey missed.",
    needed=False,
)


@attrs.frozen
class FoundTable:
    name: str
    address: Address
    stride: int
    kind: RowKind
    view: View
    count: int | None  # None if it is unknown
    bound: EndReason
    confidence: Confidence
    room: int
    first_row: int
    declared: bool
    readers: tuple[Address, ...]
    evidence: str


@attrs.frozen
class FoundUse:
    address: Address
    kind: UseKind
    instruction: str
    id_read: Address
    on_copy: bool
    confidence: Confidence
    detail: str


@attrs.frozen
class FoundTables:
    id_offset: Offset
    id_size: int
    id_step: int
    structs: tuple[Address, ...]
    reads: int
    use_counts: Mapping[str, int]
    tables: tuple[FoundTable, ...]  # sure or likely
    indirect: Listing[IndirectTable]
    possible: Listing[FoundTable]
    uses: Listing[FoundUse]
    pairs: Listing[TablePair]  # with a donor's


def report_tables(rom: Rom, donor: Rom | None = None) -> Result[FoundTables]:
    found = discover(rom)
    assert rom.game
    pairs: tuple[TablePair, ...] = ()
    if donor:
        discover(donor)  # refuses a donor whose id field is not known
        pairs = pair_tables(donor, rom)
    tables = [_flat(table) for table in found.tables]
    believed = tuple(table for table in tables if table.confidence != "possible")
    result = FoundTables(
        found.field.offset,
        found.field.size,
        found.field.step,
        found.structs,
        found.reads,
        dict(Counter(use.kind for use in found.uses if use.confidence != "possible")),
        believed,
        Listing.of(found.indirect),
        Listing.of(table for table in tables if table.confidence == "possible"),
        Listing.of(
            FoundUse(u.address, u.kind, u.instruction, u.id_read, u.on_copy, u.confidence, u.detail)
            for u in found.uses
        ),
        Listing.of(pairs),
    )
    coverage = Coverage(
        f"{counted(len(believed), 'table')} reached from {counted(found.reads, 'read')} of the id",
        (f"field {found.field.offset:+#04x} and its copies",),
        tuple(discovery_gaps(found)),
    )
    findings = [*_findings(found, result), *_against_declared(rom.game, found), *_unpaired(pairs)]
    findings += _against_formats(rom, rom.game, found)
    return conclude(result, findings, coverage, inputs_of(donor=donor, host=rom))


def lost_uses(found: Discovery) -> list[IdUse]:
    """One for each place where the id could not be followed."""
    believed = (use for use in found.uses if use.confidence != "possible")
    lost = (use for use in believed if use.kind == "lost" or TOO_MIXED in use.detail)
    return list({use.address: use for use in lost}.values())


def discovery_gaps(found: Discovery) -> Iterator[Gap]:
    yield LOWER_BOUND
    if lost := [hex_address(use.address) for use in lost_uses(found)]:
        yield Gap(
            f"where the id goes after {some(lost, 8)}", "It could not be followed.", needed=False
        )


def lost_findings(found: Discovery) -> Iterator[Finding]:
    for use in lost_uses(found):
        yield Finding(
            "id_lost",
            "review",
            hex_address(use.address),
            f"The id could not be followed past `{use.instruction}`: {use.detail}.",
            "Read on from there. If it leads to a table, declare that.",
        )


def cast_findings(found: Discovery) -> Iterator[Finding]:
    if found.rows_for_cast is not None:
        yield Finding(
            "cast_disagrees",
            "review",
            f"field {found.field.offset:+#04x}",
            f"The declared cast has {len(found.cast)} fighters, but most id tables have only "
            f"{found.rows_for_cast} rows. The counts go by the tables.",
            "Check that the plugin and its fighters are this program's, and the id's offset.",
        )


def no_reads(found: Discovery) -> Finding:
    return Finding(
        "no_id_tables",
        "review",
        f"field {found.field.offset:+#04x}",
        f"{counted(found.reads, 'read')} of this field led to no table.",
        "Check the offset, the id's size and step, and the key.",
    )


def _flat(table: DiscoveredTable) -> FoundTable:
    shape = table.name, table.address, table.stride, table.kind, table.view
    readers = tuple(dict.fromkeys(reader.address for reader in table.readers))
    rest = table.room, table.first_row, table.is_declared, readers, table.evidence
    return FoundTable(*shape, table.count, table.bound, table.confidence, *rest)


def _findings(found: Discovery, result: FoundTables) -> Iterator[Finding]:
    if not result.tables:
        yield no_reads(found)
    yield from cast_findings(found)
    yield from lost_findings(found)
    groups = {
        "count_unknown": (
            [table.address for table in result.tables if table.count is None],
            "Nothing fixes the length of {}.",
            "Look at what follows each, and declare its count.",
        ),
        "possible_table": (
            [table.address for table in result.possible],
            "Something speaks against {}, which nothing else uses.",
            "See the list `possible`, and declare those that the id does index.",
        ),
        "indirect_table": (
            [table.reader for table in found.indirect if table.confidence != "possible"],
            "The id indexes {} in RAM or behind a pointer; these are the readers.",
            "See the list `indirect`. A new id needs a row in each array.",
        ),
    }
    for code, (addresses, message, remedy) in groups.items():
        if places := list(map(hex_address, addresses)):
            what = f"{counted(len(places), 'table')} ({some(places, 8)})"
            yield Finding(code, "review", places[0], message.format(what), remedy)


def _against_declared(game: Game, found: Discovery) -> Iterator[Finding]:
    measured = {table.name: table for table in found.tables if table.is_declared}
    for table in game.tables:
        place = hex_address(table.address)
        if (own := measured.get(table.name)) is None:
            message = f"No read of the id leads to the declared table {table.name}."
            yield Finding("not_rediscovered", "warning", place, message, "Check its address.")
            continue
        differences = _differences(table, own, ("stride", "view", "kind"))
        if table.count and own.room < table.count:
            differences.append(f"room for {counted(own.room, 'row')}, not {table.count}")
        if differences:
            yield _differs(table, own, differences)


def _against_formats(rom: Rom, game: Game, found: Discovery) -> Iterator[Finding]:
    if any(table.record for table in game.tables):
        for table, first in contradictions(rom, game, executor_of(rom), found.tables):
            message = f"The code reads {first.place} of {table.name} otherwise. {first.message}"
            remedy = "Correct the format, or take `record` from the table to have it inferred."
            yield Finding(
                "format_contradicted", "warning", hex_address(table.address), message, remedy
            )


def doubted_declarations(game: Game, found: Discovery, limit: int | None) -> Iterator[Finding]:
    """Those under which a build would put a row in the wrong place, or spell it wrongly.

    The view matters only below the key's `limit`.
    """
    yield from cast_findings(found)
    measured = {table.name: table for table in found.tables if table.is_declared}
    for table in game.tables:
        if (own := measured.get(table.name)) is None:
            continue
        is_field = table.kind == "record"  # the reader may use one field of it
        keys = ["stride"]
        keys += ["view"] * (table.address < (limit or 0))
        keys += ["kind"] * (
            own.kind in LINK_SIZES and not is_field and _leads(own) != _leads(table)
        )
        if differences := _differences(table, own, keys):
            yield _differs(table, own, differences)


def _leads(table: IdTable | DiscoveredTable) -> int | None:
    return LINK_SIZES.get(table.kind)


def _differences(table: IdTable, own: DiscoveredTable, keys: Iterable[str]) -> list[str]:
    pairs = ((key, getattr(own, key), getattr(table, key)) for key in keys)
    return [f"{key} {found}, not {given}" for key, found, given in pairs if found != given]


def _differs(table: IdTable, own: DiscoveredTable, differences: list[str]) -> Finding:
    message = f"{table.name} is measured to have {'; '.join(differences)}."
    remedy = f"Read the code at {hex_address(own.readers[0].address)}, and correct the declaration."
    return Finding("declaration_differs", "review", hex_address(table.address), message, remedy)


def _unpaired(pairs: tuple[TablePair, ...]) -> Iterator[Finding]:
    open_pairs = [pair for pair in pairs if not pair.is_settled]
    if names := [
        f"{'donor' if p.donor_name else 'host'} {p.donor_name or p.host_name}" for p in open_pairs
    ]:
        yield Finding(
            "table_unpaired",
            "review",
            hex_address(open_pairs[0].donor or open_pairs[0].host or 0),
            f"No twin is settled for {counted(len(names), 'table')}: {some(names, 8)}.",
            "See the list `pairs`. Declare twins under one name in both games.",
        )
