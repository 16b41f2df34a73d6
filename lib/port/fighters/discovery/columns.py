"""Find table columns: the bytes of each row that are read where the id is added to a base."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from port.analysis.dataflow.constants import Origin, Origins
from port.analysis.extents.id_tables import IDS
from port.analysis.field_accesses import Place
from port.core.address import BUS_MASK
from port.fighters.discovery.grades import Grade
from port.fighters.discovery.model import Reader, SecondIndex
from port.fighters.discovery.reads import IdRead
from port.fighters.numbers.values import Site
from port.rom.image import Program, View

MOST_STRIDE = 0x4000


@attrs.define
class Column:
    """Bytes at one place in every row. Size 0 is the row's own address."""

    address: int
    stride: int
    size: int
    view: View
    first: int = IDS  # the lowest row that is really there
    uses: set[str | int | Place] = attrs.field(factory=set)
    readers: dict[Reader, Grade] = attrs.field(factory=dict)

    @property
    def start(self) -> int:
        """Of the first row that is really there."""
        return self.address + self.first * self.stride


def find_columns(
    program: Program, origins: Origins, reads: Iterable[IdRead], step: int
) -> tuple[list[Column], list[tuple[IdRead, Site, Origin, int]]]:
    """Columns in the program, and each other base that is indexed, with the stride."""
    columns: dict[tuple[int, int, int, View], Column] = {}
    elsewhere = []
    for read in reads:
        parts = _parts(read)
        for site, alive in read.notes.sites.items():
            if site in read.notes.widened and not parts[site]:
                continue
            if not (line := site.index.curve.line(step, alive)) or line[1] > MOST_STRIDE:
                continue
            first, stride = line
            rows = site.index.curve.rows(first, stride, alive)
            # After `subq #2,d0`, the row of id 0 would lie before the table.
            first_row = max(
                min(row for row in rows[::step] if row is not None), -(first // stride), 0
            )
            seconds = {
                SecondIndex(addend.address, its_line[1], addend.register)
                for addend in (*site.index.loose, *read.notes.addends.get(site, ()))
                if (its_line := addend.curve.line(step, alive))
            }
            for base in sorted(site.bases):
                start = (base.value + first) & BUS_MASK
                if base.kind != "constant" or not program.holds(start):
                    where = base._replace(value=start) if base.kind == "constant" else base
                    elsewhere.append((read, site, where, stride))
                    continue
                holders = tuple(sorted(b.at for b in site.bases if b.value == base.value))
                added = {
                    SecondIndex(at, stride, register)
                    for b in site.bases
                    if b.loose and b.value == base.value
                    for at, register in origins.addends(site.address, b)
                }
                if site.address in origins.cut_short:
                    added.add(SecondIndex(site.address, 1, None))
                second = tuple(sorted(seconds | added))
                reader = Reader(site.address, read.address, site.pc_relative, holders, rows, second)
                used = parts[site] or [(0, 0, "data", set())]
                lowest = min(offset for offset, *_ in used)
                for offset, size, view, uses in used:
                    # A loop over the row is followed for a few turns, and may leave it.
                    if offset - lowest >= stride and any(not size for _, size, *_ in used):
                        continue
                    key = start + offset, stride, size, view
                    if program.holds(start + offset, size or 1):
                        column = columns.setdefault(key, Column(*key))
                        column.uses |= uses | (
                            {"loose"} if site.index.loose or base.loose else set()
                        )
                        column.readers[reader] = read.grade
                        column.first = min(column.first, first_row)
    for column in columns.values():
        if column.address in column.uses:  # its offsets count from the row of id 0
            column.first = 0
    return [columns[key] for key in sorted(columns)], elsewhere


def _parts(read: IdRead) -> dict[Site, list[tuple[int, int, View, set[str | int | Place]]]]:
    parts: dict[Site, list[tuple[int, int, View, set[str | int | Place]]]] = defaultdict(list)
    for cell, uses in read.notes.cells.items():
        parts[cell.site].append((cell.offset, cell.size, cell.view, uses))
    starts: dict[Site, int] = {}
    for row in read.notes.whole:
        starts[row.site] = min(row.offset, starts.get(row.site, row.offset))
    for site, offset in starts.items():
        parts[site].append((offset, 0, "data", set()))
    for row in read.notes.ladders:
        parts[row.site].append((row.offset, 0, "opcode", {"ladder"}))
    return parts


def rows_of(columns: Iterable[Column]) -> Iterator[list[Column]]:
    """Groups of columns that lie in the same rows, in address order."""
    open_groups: dict[tuple[int, View], list[Column]] = {}
    for column in columns:
        key = column.stride, column.view
        group = open_groups.get(key)
        if group and column.address < group[0].address + column.stride:
            group.append(column)
        else:
            if group:
                yield group
            open_groups[key] = [column]
    yield from open_groups.values()
