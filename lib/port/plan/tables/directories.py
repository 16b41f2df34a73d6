"""Arrays that a directory points at, such as push boxes stored by box first and fighter second."""

import itertools
from collections.abc import Iterator

from port.core.address import BUS_MASK
from port.measure.discovery.columns import find_columns
from port.measure.discovery.model import IDS, Discovery, IndirectTable
from port.measure.discovery.reads import follow_reads
from port.plan.tables.model import Directory, Routes, Table
from port.plan.tables.routes import Code
from port.rom.image import View


def directories(code: Code, found: Discovery) -> Iterator[tuple[Directory, list[Table]]]:
    """Each array is a table like any other, which only the directory names."""
    known = [t for t in found.indirect if t.arrays and t.confidence != "possible"]
    irregular = _irregular(code, found) if known else set()
    for address, group in itertools.groupby(sorted(known, key=_address), _address):
        reads = list(group)
        if len({read.stride for read in reads}) == 1 and address not in irregular:
            entries = list(_entries(code, reads[0]))
            names = tuple(_name(target) for _, target in entries)
            tables = list(_arrays(code, found, reads[0], entries))
            yield Directory(address, tuple(read.reader for read in reads), names), tables


def _address(table: IndirectTable) -> int:
    return table.address or 0


def _name(array: int) -> str:
    return f"array_{array:06x}"


def _irregular(code: Code, found: Discovery) -> set[int]:
    """The directories whose arrays do not start with the row of id 0."""
    step, reads = found.field.step, follow_reads(code.follower, found.field).reads
    return {
        base.value
        for read, site, base, stride in find_columns(code.program, reads, step)[1]
        if base.kind == "directory"
        if site.index.loose or site.index.curve.line(step, read.notes.sites[site]) != (0, stride)
    }


def _view(code: Code, address: int) -> View:
    return "opcode" if code.survey.decrypted[address - code.program.base] else "data"


def _entries(code: Code, directory: IndirectTable) -> Iterator[tuple[int, int]]:
    """Where each pointer is, and its array. A null one has none, and keeps its place."""
    start, view = _address(directory), _view(code, _address(directory))
    for at in range(start, start + 4 * IDS, 4):
        if not code.program.holds(at, 4) or at in directory.arrays:
            return
        if (target := code.program.number(at, 4, view) & BUS_MASK) not in (0, *directory.arrays):
            return
        yield at, target


def _arrays(
    code: Code, found: Discovery, directory: IndirectTable, entries: list[tuple[int, int]]
) -> Iterator[Table]:
    """Arrays that lie equally far apart are that long. Of others, the length is unknown."""
    stride, cast_rows = directory.stride, max(found.cast, default=0) // found.field.step + 1
    gaps = {b - a for a, b in itertools.pairwise(directory.arrays)}
    rows, rest = divmod(min(gaps, default=0), stride)
    count = rows if len(gaps) == 1 and not rest and rows >= cast_rows else None
    for start, end in itertools.pairwise([*directory.arrays, code.program.range.end]):
        places = tuple(at for at, target in entries if target == start)
        by_view = (places, ()) if _view(code, _address(directory)) == "data" else ((), places)
        room = count or min((end - start) // stride, IDS // found.field.step)
        routes = Routes(pointers=by_view, stuck=None if places else "its pointer was not found")
        shape = start, stride, stride
        yield Table(_name(start), *shape, "record", "data", count, room, start, routes=routes)
