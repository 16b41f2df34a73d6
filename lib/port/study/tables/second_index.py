"""Decide whether a table's second index stays within a row, or picks a set of rows."""

from collections.abc import Iterable

from port.analysis.dataflow.index_ranges import Spread, spread
from port.core.address import hex_address
from port.fighters.discovery.model import Reader
from port.m68k.decode import Operand
from port.m68k.forms import Access, Mode
from port.study.tables.model import Table
from port.study.tables.routes import TableRouter


def repeated_rows(
    code: TableRouter, table: Table, readers: Iterable[Reader], *, is_open: bool
) -> str | None:
    """Why the rows after the cast's may be the cast's too, as in a table by state and then by id.

    `is_open` if its length is unknown, and it has room for a second set of rows.
    """
    doubt = None
    for reader in readers:
        for second in reader.second_indexes:
            values = Spread()
            if second.register is not None:
                values = spread(code.follower.graph, second.address, second.register)
            if values.most is not None and values.most < second.step:
                continue
            place = hex_address(second.address)
            size = _size_read(code, max(reader.address, second.address))
            if values.stride >= second.step or size >= table.stride:
                return f"has several rows for each id, which a second index picks at {place}"
            # Code that does not scale the index shows nothing of how far it goes.
            if is_open and values.stride * table.stride < size * second.step:
                doubt = (
                    f"may have several rows for each id, which a second index picks at {place}. "
                    "If that index stays within a row, declare the table with its count"
                )
    return doubt


def _size_read(code: TableRouter, address: int) -> int:
    """Of the access at `address`, or of the first one through the address that it forms."""
    forming = code.at(address)
    assert forming
    if any(o.index_size and o.access is not Access.ADDRESS for o in forming.operands):
        return forming.size or 1
    register = forming.operands[-1].register
    for later in code.ahead(address):
        through = (o for o in later.operands if Mode.INDIRECT <= o.mode <= Mode.INDEX)
        if any(o.access is not Access.ADDRESS and register in _registers(o) for o in through):
            return later.size or 1
    return 1


def _registers(operand: Operand) -> tuple[int, ...]:
    return (operand.register, operand.index_register) if operand.index_size else (operand.register,)
