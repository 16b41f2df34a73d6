"""Find id tables behind a table of pointers, such as push boxes stored by box, then by fighter."""

import itertools
from collections.abc import Iterator

import attrs

from port.analysis.extents.id_tables import IDS, IdTableExtents
from port.analysis.results.xrefs import Kind
from port.core.address import BUS_MASK, hex_address
from port.fighters.discovery.model import DirectoryReading, Discovery, IndirectTable
from port.games.records import IdTable
from port.study.tables.model import ArrayDirectory, Routes, Table
from port.study.tables.routes import TableRouter


def directories(
    code: TableRouter, layout: IdTableExtents, found: Discovery
) -> Iterator[tuple[ArrayDirectory, list[Table]]]:
    """Each array is a table like any other, which only the directory names."""
    known = [t for t in found.indirect if t.arrays and t.confidence != "possible"]
    readings = found.directories
    for address, group in itertools.groupby(sorted(known, key=_address), _address):
        reads = list(group)
        if len({read.stride for read in reads}) == 1 and readings[address].regular:
            entries = list(_entries(code, reads[0]))
            names = tuple(_name(target) for _, target in entries)
            arrays = _arrays(code, found, reads[0], entries)
            tables = [_shaped(code, layout, each, address, readings[address]) for each in arrays]
            yield ArrayDirectory(address, tuple(read.reader for read in reads), names), tables


def _address(table: IndirectTable) -> int:
    return table.address or 0


def _name(array: int) -> str:
    return f"array_{array:06x}"


def _entries(code: TableRouter, directory: IndirectTable) -> Iterator[tuple[int, int]]:
    """Where each pointer is, and its array. A null one has none, and keeps its place."""
    start, view = _address(directory), code.view_at(_address(directory))
    for at in range(start, start + 4 * IDS, 4):
        if not code.program.holds(at, 4) or at in directory.arrays:
            return
        if (target := code.program.number(at, 4, view) & BUS_MASK) not in (0, *directory.arrays):
            return
        yield at, target


def _arrays(
    code: TableRouter, found: Discovery, directory: IndirectTable, entries: list[tuple[int, int]]
) -> Iterator[Table]:
    """Arrays that lie equally far apart are that long. Of others, the length is unknown."""
    stride, cast_rows = directory.stride, max(found.cast, default=0) // found.field.step + 1
    gaps = {b - a for a, b in itertools.pairwise(directory.arrays)}
    rows, rest = divmod(min(gaps, default=0), stride)
    count = rows if len(gaps) == 1 and not rest and rows >= cast_rows else None
    for start, end in itertools.pairwise([*directory.arrays, code.program.range.end]):
        places = tuple(at for at, target in entries if target == start)
        by_view = (places, ()) if code.view_at(_address(directory)) == "data" else ((), places)
        room = count or min((end - start) // stride, IDS // found.field.step)
        routes = Routes(pointers=by_view, stuck=None if places else "its pointer was not found")
        shape = _name(start), start, stride, stride
        yield Table(*shape, "record", "data", count, room, start, routes=routes, listed=True)


def _shaped(
    code: TableRouter,
    layout: IdTableExtents,
    array: Table,
    directory: int,
    reading: DirectoryReading,
) -> Table:
    """With the kind that its readers give it."""
    whole = reading.uses.get((0, array.stride), set())
    added = {part for part, uses in reading.uses.items() if any(isinstance(u, int) for u in uses)}
    if array.stride == 2 and directory in whole and "jump" not in whole:
        return _offset_list(code, layout, array, directory, reading)
    if any(directory in reading.uses[part] for part in added):
        why = "it holds offsets from itself in a form that is not followed"
        return attrs.evolve(array, obscure=why, routes=attrs.evolve(array.routes, stuck=why))
    if array.stride == 4 and whole & {"jump", "follow"}:
        return attrs.evolve(array, kind="code_pointer" if "jump" in whole else "data_pointer")
    columns = [
        at for (at, size), uses in reading.uses.items() if size == 4 and uses & {"jump", "follow"}
    ]
    rows = range(array.count or array.room)
    pointers = tuple(sorted(array.row(row).start + at for row in rows for at in columns))
    bases = {use for part in added for use in reading.uses[part] if isinstance(use, int)}
    added_to = tuple(sorted(base for base in bases if base and code.program.holds(base)))
    return attrs.evolve(array, pointers=pointers, added_to=added_to)


def _offset_list(
    code: TableRouter,
    layout: IdTableExtents,
    array: Table,
    directory: int,
    reading: DirectoryReading,
) -> Table:
    """It ends where its first record begins."""
    shape = IdTable("", array.address, 2, "data_offset", "data")
    room = layout.room(shape, array.address, 0)
    count = room.rows if room.bound == "first_target" else None
    refs = code.survey.references
    others = set(refs.source[(refs.target == directory) & (refs.kind == Kind.TABLE)].tolist())
    obscure = None
    if others := others - reading.loaders:
        obscure = f"{hex_address(min(others))} reads it in another way"
    rows = count or min(room.rows, array.room)
    return attrs.evolve(array, kind="data_offset", count=count, room=rows, obscure=obscure)
