"""Collect one game's id tables and id checks, with the instructions that a change must patch."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

import attrs
import numpy as np

from port.analysis.extents.id_tables import IDS, IdTableExtents
from port.analysis.field_accesses import Touch
from port.analysis.results.xrefs import Form, Kind, Xrefs
from port.analysis.rom import Rom
from port.core.address import BUS_MASK, hex_address
from port.core.masks import Mask
from port.core.ranges import Range
from port.fighters.discovery.model import DiscoveredTable, Discovery, IdUse, Reader
from port.fighters.discovery.run import discover, discover_tables
from port.fighters.discovery_report import doubted_declarations, lost_uses
from port.fighters.numbers.values import Cell
from port.games.layout import known_rows, rows_of_room
from port.games.records import Game, IdTable
from port.m68k.encode import JUMP_SIZE
from port.m68k.forms import Access, Mode
from port.study.tables.directories import directories
from port.study.tables.extents import OwnRows
from port.study.tables.model import LINKS, IdCheck, Ids, Indexed, Lookup, Routes, Spot, Table
from port.study.tables.routes import TableRouter, code_of
from port.study.tables.rows import target_in
from port.study.tables.second_index import repeated_rows

_BY_OPPONENT = "has a row for each id and a column for each opponent"


def ids_of(rom: Rom) -> Ids:
    return rom.analysis("table ids", Ids, lambda: _ids(rom))


def _ids(rom: Rom) -> Ids:
    found, code, game = discover(rom), code_of(rom), rom.game
    assert game
    readers = {table.name: table.readers for table in discover_tables(rom)}
    tables = list(_in_arrays(list(_tables(rom, game))))
    users: dict[int, set[int]] = defaultdict(set)
    for table in tables:
        for reader in readers.get(table.name, ()):
            for at in (reader.address, *reader.names_table):
                users[at].add(table.start)
    refs = rom.survey.references
    stored = refs.where((refs.form != Form.IMPLIED) & _outside_code(rom, refs))
    stored = stored.where(np.argsort(stored.operand, kind="stable"))
    whole, cast_rows = [], max(game.cast, default=0) // game.id_step + 1
    starts = _data_starts(rom, tables, cast_rows)
    for table, columns in _with_columns(tables):
        own = tuple(r for each in (table, *columns) for r in readers.get(each.name, ()))
        table = attrs.evolve(table, routes=code.routes(table, own, users))
        if not table.matrix:
            is_open = table.count is None and table.room >= 2 * cast_rows
            table = attrs.evolve(table, matrix=repeated_rows(code, table, own, is_open=is_open))
        if table.kind not in LINKS:
            own_refs = _without_later_offsets(table, stored, starts, cast_rows)
            table = _with_contents(_joined(table, columns), own_refs)
            table = _with_ids(code, found, table, own)
            table = attrs.evolve(table, indexes=tuple(_indexed(code, table, own)))
        elif table.kind == "data_offset":
            table = attrs.evolve(table, hops=_hops(code, table))
        whole.append(attrs.evolve(table, used=_used(code, found, table)))
    listed, layout = [], IdTableExtents(rom.survey, (table.start for table in whole))
    for directory, arrays in directories(code, layout, found):
        # An array that is read directly too has readers of its own to redirect.
        if not {array.start for array in arrays} & {table.start for table in whole}:
            listed.append(directory)
            whole += [a if a.kind in LINKS else _with_contents(a, stored) for a in arrays]
    extents = OwnRows(rom.survey, layout, whole, cast_rows)
    counted = {table.name for table in game.tables if table.count}
    uses = [use for use in found.uses if use.kind not in ("lost", "copy")]
    copies = [use.address for use in found.uses if use.kind == "copy"]
    return Ids(
        tuple(extents.measured(table, declared=table.name in counted) for table in whole),
        tuple(_check(code, use) for use in uses),
        tuple(listed),
        tuple(t for t in found.indirect if all(t.address != each.address for each in listed)),
        tuple(lost_uses(found)),
        tuple(_possible(table) for table in found.tables if table.confidence == "possible"),
        found.field.size,
        (*copies, *(reader.address for table in found.tables for reader in table.readers)),
        tuple(doubted_declarations(game, found, rom.program.limit)),
    )


def _possible(table: DiscoveredTable) -> Table:
    shape = table.address, table.stride, table.size, table.kind, table.view, table.count, table.room
    holders = tuple(Spot(reader.address, ()) for reader in table.readers)
    lookups = _lookups(table, set())
    return Table(table.name, *shape, table.address, lookups=lookups, routes=Routes(holders))


def _with_columns(tables: list[Table]) -> Iterator[tuple[Table, list[Table]]]:
    """Each table that is no part of another's rows, with the tables that are part of its own."""

    def is_part(part: Table, table: Table) -> bool:
        same = (part.start, part.stride, part.view) == (table.start, table.stride, table.view)
        return same and part.size < table.size and table.row(0).covers(part.row(0))

    for table in tables:
        if not any(is_part(table, other) for other in tables):
            yield table, [other for other in tables if is_part(other, table)]


def _joined(table: Table, columns: list[Table]) -> Table:
    """A record takes over what was measured of its fields."""
    rows = table.rows
    places = (each.row(r).start for each in columns if each.kind.endswith("pointer") for r in rows)
    bases = (base for each in (table, *columns) for base in each.added_to)
    return attrs.evolve(
        table,
        lookups=tuple(dict.fromkeys(look for each in (table, *columns) for look in each.lookups)),
        pointers=(*table.pointers, *places),
        added_to=tuple(dict.fromkeys(bases)),
    )


def _outside_code(rom: Rom, refs: Xrefs) -> Mask:
    offsets = np.clip(refs.operand - rom.program.base, 0, len(rom.program.data) - 1)
    return ~rom.survey.code[offsets]


def _tables(rom: Rom, game: Game) -> Iterator[Table]:
    """What the plugin declares wins over what was measured."""
    measured = {table.name: table for table in discover_tables(rom) if not table.across}
    matrices = {table.address for table in discover_tables(rom) if table.across}
    ladders = {jumps.table for jumps in rom.survey.jump_tables if jumps.format == "branch_ladder"}
    masked = {use.id_read for use in discover(rom).uses if use.kind == "mask"}
    declared = {table.name: table for table in game.tables}
    for name in {**declared, **measured}:
        seen = measured.get(name)
        shape = declared.get(name) or measured[name].declared()
        count = shape.count or (seen.count if seen else None)
        room = seen.room if seen else min(rows_of_room(game, shape) or IDS, IDS // game.id_step)
        room = min(room, (rom.program.range.end - shape.address) // shape.stride)
        yield Table(
            name,
            shape.address,
            shape.stride,
            shape.row_size,
            "ladder" if shape.address in ladders else shape.kind,
            "opcode" if shape.address in ladders else shape.view,
            count,
            max(room, known_rows(game, shape) if count else 1),
            shape.address,
            seen.first_row if seen else 0,
            _lookups(seen, masked) if seen else (),
            pointers=_measured_pointers(shape, seen, count or room),
            matrix=_BY_OPPONENT if shape.address in matrices else None,
            added_to=seen.added_to if seen else (),
        )


def _measured_pointers(shape: IdTable, seen: DiscoveredTable | None, rows: int) -> tuple[int, ...]:
    """A declared record or value may start with what its reader follows."""
    if seen and seen.kind.endswith("pointer") and shape.kind not in LINKS and shape.row_size >= 4:
        return tuple(range(shape.address, shape.address + rows * shape.stride, shape.stride))
    return ()


def _lookups(table: DiscoveredTable, masked: set[int]) -> tuple[Lookup, ...]:
    found = (Lookup(r.id_read, r.rows, r.id_read in masked) for r in table.readers)
    return tuple(dict.fromkeys(found))


def _in_arrays(tables: list[Table]) -> Iterator[Table]:
    """Columns of the same rows can only move together."""
    starts: dict[tuple[int, str], int] = {}
    for table in sorted(tables, key=lambda table: table.address):
        key = table.stride, table.view
        if key not in starts or table.address + table.size > starts[key] + table.stride:
            starts[key] = table.address
        yield attrs.evolve(table, start=starts[key])


def _data_starts(rom: Rom, tables: list[Table], cast_rows: int) -> set[int]:
    """Where the cast's rows of the pointer tables lead."""
    return {
        target & BUS_MASK
        for table in tables
        if table.kind == "data_pointer"
        for row in range(table.first_row, min(cast_rows, table.count or table.room))
        if (target := target_in(rom.program, table, row))
    }


def _without_later_offsets(table: Table, stored: Xrefs, starts: set[int], cast_rows: int) -> Xrefs:
    """The room of a table of unknown length may cover a fighter's data, with that data's offsets.

    One that counts from the table's own rows is kept.
    """
    cast_end = table.row(max(cast_rows, table.first_row + 1) - 1).end
    end = min((start for start in starts if start >= cast_end), default=None)
    if table.count or end is None:
        return stored
    is_offset = (stored.form != Form.LONG) & (stored.form != Form.SHORT)
    return stored.where(~(is_offset & (stored.operand >= end) & (stored.origin >= end)))


def _with_contents(table: Table, stored: Xrefs) -> Table:
    span = Range(table.address, table.row((table.count or table.room) - 1).end)
    refs = stored.where(np.arange(*stored.operand.searchsorted((span.start, span.end))))
    refs = refs.where((refs.operand - table.address) % table.stride < table.size)
    whole, sure = refs.form == Form.LONG, refs.proven
    obscure, stuck = table.obscure, table.routes.stuck
    odd = refs.where(~whole & (refs.kind != Kind.ANCHOR))
    if len(odd):
        obscure = f"it holds an offset or a short address at {hex_address(odd.operand.item(0))}"
    rows = Range(table.start, span.end)
    origins = odd.origin[odd.form != Form.SHORT].tolist()
    # Such offsets would lead elsewhere from a copy, and mean nothing in another game.
    if any(base in rows for base in (*table.added_to, *origins)):
        stuck = obscure = "it holds offsets from itself in a form that is not followed"
    pointers = sorted({*table.pointers, *refs.operand[whole & sure].tolist()})
    doubtful = refs.operand[whole & ~sure].tolist() if table.kind == "record" else []
    return attrs.evolve(
        table,
        routes=attrs.evolve(table.routes, stuck=stuck),
        pointers=tuple(pointers),
        lookalikes=tuple(at for at in doubtful if at not in pointers),
        obscure=obscure,
        self_relative=any(origin in rows and origin > table.address for origin in origins),
    )


def _hops(code: TableRouter, table: Table) -> int:
    """Its rows lead to bare pointers if they lie close together, and every reader loads through."""
    rows = (table.row(row).start for row in range(table.first_row, table.count or 0))
    offsets = sorted({code.program.number(at, table.size, table.view) for at in rows})
    if min((b - a for a, b in itertools.pairwise(offsets)), default=0) > JUMP_SIZE:
        return 0
    return min((code.loads_through(spot.address) for spot in table.routes.adders), default=0)


def _used(code: TableRouter, found: Discovery, table: Table) -> int:
    stores = (use for use in found.uses if use.kind == "stored" and use.confidence != "possible")
    ids = [use.constant for use in stores if use.constant and use.constant < IDS // 2]
    rows = (lookup.rows[id] or 0 for lookup in table.lookups for id in ids)
    there = (row + 1 for row in rows if code.program.holds(table.row(row).end, table.stride))
    return 0 if table.kind == "ladder" else max(there, default=0)


def _indexed(code: TableRouter, table: Table, readers: tuple[Reader, ...]) -> Iterator[Indexed]:
    """A value may be a class of fighter, which picks a row of another table."""
    if table.kind != "value" or table.size > 2 or table.holds_ids == "yes":
        return
    known = range(table.first_row, table.count or table.first_row + 1)
    rows = 1 + max((int.from_bytes(table.content(code.program, row)) for row in known), default=0)
    for address in sorted({reader.address for reader in readers}):
        notes = code.follower.trace(Touch(address, 0, table.size, Access.READ))
        is_only_use = not (notes.copies or notes.compared or notes.whole or notes.ladders)
        is_only_use &= all(event.constant in (0xFF, 0xFFFF) for event in notes.events)
        for site, alive in notes.sites.items():
            if (line := site.index.curve.line(1, alive)) and site.address != address:
                cells = [(c, uses) for c, uses in notes.cells.items() if c.site == site]
                is_plain = (
                    is_only_use
                    and table.count
                    and len(cells) == 1
                    and not (site.index.loose or line[0])
                )
                for at in filter(code.program.holds, site.tables):
                    grows = _plain_table(code, at, line[1], rows, *cells[0]) if is_plain else None
                    yield Indexed(at + line[0], line[1], grows)


def _plain_table(
    code: TableRouter, at: int, stride: int, rows: int, cell: Cell, uses: Collection[object]
) -> Table | None:
    """None if its rows may lead somewhere, or if it has not the `rows` that are read."""
    if cell.offset or cell.size != stride or stride > 2 or any(isinstance(u, int) for u in uses):
        return None
    shape = IdTable("", at, stride, "value", cell.view)
    room = IdTableExtents(code.survey, [at]).room(shape, at, rows).rows
    if room < rows:
        return None
    table = Table(f"table_{at:06x}", at, stride, stride, "value", cell.view, None, room, at)
    return attrs.evolve(table, routes=code.routes(table))


def _with_ids(
    code: TableRouter, found: Discovery, table: Table, readers: tuple[Reader, ...]
) -> Table:
    """A record may be a list of ids, such as the order of a fighter's opponents."""
    loads = (code.follower.graph.at(reader.address) for reader in readers)
    sizes = {load.size for load in loads if load.name in ("move", "cmp")}
    size = table.size if table.kind == "value" else min(sizes, default=0)
    if not 0 < size <= 2 or table.size % size:
        return table
    holds = _holds_ids(code, found, table, readers, size)
    return attrs.evolve(table, holds_ids=holds, id_size=size)


def _holds_ids(
    code: TableRouter, found: Discovery, table: Table, readers: tuple[Reader, ...], size: int
) -> Literal["yes", "maybe", "no"]:
    """Its values of `size` bytes are ids if one is stored in the id field, or compared with it."""
    rows = [id // found.field.step for id in found.cast]
    spans = [table.row(r) for r in rows if r in table.rows]
    places = (at for span in spans for at in range(span.start, span.end, size))
    values = [code.program.number(at, size, table.view) for at in places]
    if table.kind == "record":  # without the ends of lists
        values = [value for value in values if not value >> 8 * size - 1]
    mostly = 2 * sum(value in found.cast for value in values) > len(values)
    if not mostly and table.kind == "value":
        return "no"

    def is_used_as_id(address: int) -> bool:
        follower, notes = code.follower, code.follower.trace(Touch(address, 0, size, Access.READ))
        tests = ((follower.graph.at(at), slot) for at, slot in notes.compared)
        others = (follower.accesses.place(it, 1 - n) for it, n in tests if it.operands[1:])
        return any(map(found.is_id, (*(place for _, place in notes.copies), *others)))

    used = [is_used_as_id(address) for address in {reader.address for reader in readers}]
    if table.kind == "record":  # one that is also read in other ways has other fields
        return "no" if not any(used) else "yes" if all(used) and mostly else "maybe"
    if any(used):
        return "yes"
    varied = 2 * len(set(values)) > len(values) > 2 and set(values) <= set(found.cast)
    return "maybe" if varied else "no"


def _check(code: TableRouter, use: IdUse) -> IdCheck:
    instruction = code.at(use.address)
    assert instruction
    holder = None
    if use.constant is not None and use.kind in ("mask", "bit_set"):
        # A bit set is the second operand. A mask is whichever is not the id.
        for operand in instruction.operands[use.kind == "bit_set" :]:
            if operand.mode is Mode.IMMEDIATE or (operand.mode > Mode.AN and use.kind == "bit_set"):
                holder = use.address
            elif operand.mode is Mode.DN:
                first, *more = code.follower.origins.of(use.address, operand.register)
                holder = first.at if first.kind == "constant" and not more else None
            if holder is not None:
                break
    return IdCheck(use, code.spot(use.address), None if holder is None else code.spot(holder))
