"""What a row holds, and how a row leads somewhere."""

from collections.abc import Mapping

import attrs

from port.core.ranges import Range
from port.plan.model import Source
from port.plan.tables.rewrite import around
from port.relocate import opcodes
from port.relocate.opcodes import JUMP_SIZE
from port.relocate.rebase.widen import jump
from port.study.tables.model import RELATIVE, Table


@attrs.frozen
class Cell:
    """What a table is to hold in one row: bytes, or a way to `target`. With neither, anything."""

    data: bytes = b""
    source: Source | None = None
    target: int | None = None
    record: bytes = b""  # or a way to these bytes, from `source`, which must lie within reach


Cells = Mapping[Table, Mapping[int, Cell]]


def reach(table: Table, rows: int) -> Range:
    """What every row can reach."""
    return Range(around(table.row(rows).end).start, around(table.address).end)


def link(table: Table, row: int, shift: int, target: int) -> bytes | None:
    """The row that leads to `target` once the table has moved by `shift`, if one can."""
    if table.kind == "ladder":
        distance = target - (table.row(row).start + shift + 2)
        if table.size >= JUMP_SIZE:
            return jump(target)
        if table.size >= 4:
            return opcodes.words(0x6000, distance) if opcodes.reaches(distance) else None
        short = opcodes.reaches(distance, 1)
        return opcodes.words(0x6000 | distance & 0xFF if distance else 0x4E71) if short else None
    if table.kind in RELATIVE:
        distance = target - table.address - shift
        return opcodes.words(distance) if opcodes.reaches(distance) else None
    return opcodes.long(target)
