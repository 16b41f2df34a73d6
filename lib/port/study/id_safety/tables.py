"""Id hazards in the host's tables: missing or aliased rows, and tables that cannot grow."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from port.analysis.extents.boundaries import EndReason
from port.core.address import hex_address
from port.core.result import Severity
from port.fighters.discovery.model import DiscoveredTable, Discovery
from port.fighters.lookup import who
from port.fighters.rows.model import DirectoryRow
from port.games.records import Game
from port.m68k.decode import decode
from port.m68k.forms import Mode
from port.rom.image import Program
from port.study.id_safety.model import Growth, Hazard, HazardKind

_FOLLOWERS: dict[EndReason, str] = {
    "next_table": "another table",
    "next_code": "code",
    "next_data": "other data",
    "first_target": "what its own rows lead to",
    "bad_row": "other data",
    "program_end": "the end of the program",
}
_REACH = {Mode.PC_INDEX: 0x80, Mode.PC_DISP: 0x8000, Mode.SHORT: 0x8000}
_ROW_HAZARDS: dict[str, tuple[HazardKind, Severity]] = {
    "past_end": ("overrun", "blocker"),
    "unknown": ("overrun", "review"),
    "invalid": ("alias", "blocker"),
    "alias": ("alias", "blocker"),
    "inside": ("alias", "blocker"),
    **dict.fromkeys(("borrows", "shared", "equal", "empty"), ("alias", "review")),
}


def row_hazards(
    game: Game, found: Discovery, rows: Sequence[DirectoryRow], id: int, new: bool
) -> Iterator[Hazard]:
    measured = {table.name: table for table in found.tables}
    declared = {table.name: table.address for table in game.tables}
    for row in rows:
        own = measured.pop(row.table, None)
        address = own.address if own else declared[row.table]
        confidence = own.confidence if own else "sure"
        if row.host is not None:
            detail = f"{row.table} holds the response of {who(game, row.host)} to each opponent"
            yield Hazard("victim_table", "note", "host", address, confidence, None, detail)
        if row.verdict in _ROW_HAZARDS:
            kind, severity = _ROW_HAZARDS[row.verdict]
            if severity == "blocker" and row.evidence == "inferred":
                severity = "review"
            if kind == "alias" and not new:
                severity = "note"
            held = f" ({row.value[:8].hex()}{'...' * (len(row.value) > 8)})" if row.value else ""
            detail = f"{row.table}{':' if kind == 'overrun' else ': the row'} {row.detail}{held}"
            whose = row.whose[0] if kind == "alias" and row.whose else None
            yield Hazard(kind, severity, "host", address, confidence, whose, detail)
    for table in measured.values():  # only possible, or laid out as no plugin could declare
        for index in sorted({r.rows[id] or 0 for r in table.readers if r.rows[id] is not None}):
            if not table.first_row <= index < (table.count or 0):
                certain = not table.first_row <= index < (table.count or table.room)
                severity = "blocker" if certain and new else "review"
                severity = "warning" if table.confidence == "possible" else severity
                detail = f"{table.name}: this id reads row {index}, which it"
                detail += " lacks" if certain else " may lack"
                yield Hazard(
                    "overrun", severity, "host", table.address, table.confidence, None, detail
                )


def growth(program: Program, table: DiscoveredTable, row: int) -> Growth:
    reaches = [
        _REACH[operand.mode]
        for reader in table.readers
        for address in reader.names_table
        if (instruction := decode(program.opcodes, address, program.base))
        for operand in instruction.operands[:1]
        if operand.mode in _REACH
    ]
    reaches += [_REACH[Mode.PC_INDEX] for reader in table.readers if reader.pc_relative]
    tight = table.count is not None and table.room - table.count <= table.stride % 2
    ends = table.followed_by if tight else "unknown"
    has_row = row < table.count if table.count else (None if row < table.room else False)
    return Growth(
        table.name,
        table.address,
        table.count,
        has_row,
        ends,
        None if ends == "unknown" else ends == "padding",
        min(reaches, default=None),
        tuple(dict.fromkeys(reader.address for reader in table.readers)),
    )


def growth_hazard(table: DiscoveredTable, grown: Growth, id: int) -> Iterator[Hazard]:
    if grown.in_place is False:
        needed = not grown.has_row and any(
            (reader.rows[id] or 0) >= (table.count or 0) for reader in table.readers
        )
        detail = f"{table.name} cannot grow in place: {_FOLLOWERS[grown.followed_by]} follows it"
        if grown.reach:
            detail += f"; its reader reaches only {grown.reach:,} bytes"
        if table.kind.endswith("offset"):
            detail += "; its rows are offsets, which change if it moves"
        severity: Severity = "review" if needed else "note"
        yield Hazard("cannot_grow", severity, "host", table.address, table.confidence, None, detail)


def indirect_hazards(found: Discovery, id: int, new: bool) -> Iterator[Hazard]:
    row = id // found.field.step
    for table in found.indirect:
        severity: Severity = "review"
        place = hex_address(table.address or 0)
        if table.through == "directory":
            detail = f"indexes each of the {len(table.arrays)} arrays that {place} points at"
            rooms = [(b - a) // table.stride for a, b in pairwise(table.arrays)]
            if rooms and row >= min(rooms):
                severity = "blocker"
                detail += f"; one has room for only {min(rooms)} rows, so this id reads the next"
        elif table.through == "ram":
            at = hex_address((table.address or 0) + row * table.stride)
            detail = f"indexes a table in RAM at {place}, of unknown length; this id uses {at}"
        else:
            detail = "indexes something through a pointer whose value is not known"
        if table.confidence == "possible":
            severity = "warning"
        yield Hazard(
            "indirect_table",
            severity if new else "note",
            "host",
            table.reader,
            table.confidence,
            None,
            detail,
        )
