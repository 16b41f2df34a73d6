"""The contents of a table's rows: plain bytes, or a pointer, offset or branch to a target."""

from collections.abc import Mapping

import attrs

from port.core.ranges import Range
from port.m68k import encode
from port.m68k.encode import JUMP_SIZE, jump
from port.plan.model import CopiedFrom
from port.relocate.relocation import Relocation, around
from port.study.tables.model import RELATIVE, Table


@attrs.frozen
class RowValue:
    """What a table is to hold in one row: bytes, or a way to `target`. With neither, anything."""

    data: bytes = b""
    source: CopiedFrom | None = None
    target: int | None = None
    record: bytes = b""  # or a way to these bytes, from `source`, which must lie within reach


Cells = Mapping[Table, Mapping[int, RowValue]]


def reach(table: Table, rows: int) -> Range:
    """What every row can reach."""
    return Range(around(table.row(rows).end).start, around(table.address).end)


def link(table: Table, row: int, shift: int, target: int) -> bytes | None:
    """The row that leads to `target` once the table has moved by `shift`, if one can."""
    at = table.row(row).start + shift
    if table.kind == "ladder":
        if table.size >= JUMP_SIZE:
            return jump(target)
        is_word = table.size >= encode.BRANCH_SIZE
        if target not in Relocation.field(at, 1 + is_word, at + 2).reach():
            return None
        return (encode.branch if is_word else encode.short_branch)(target - at - 2)
    if table.kind in RELATIVE:
        return Relocation.field(at, 2, table.address + shift).encode(target)
    return Relocation.field(at, 4).encode(target)
