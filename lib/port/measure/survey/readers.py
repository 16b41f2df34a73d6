"""What the instructions that read a long say of it: is it then used as an address?"""

from collections.abc import Iterator
from typing import NamedTuple

from port.m68k.forms import Mode
from port.measure.survey.explore import Explorer
from port.measure.survey.model import DataTable, Kind, References
from port.measure.survey.uses import How, uses_of

AS_ADDRESS, AS_LONG, AS_NUMBER = 12, 6, -12  # bits in favour of a pointer


class Readers(NamedTuple):
    cells: dict[int, int]  # bits, by the address of a single long
    tables: dict[DataTable, int]  # bits for each row of a table of longs


def readers(explorer: Explorer, operands: References, tables: tuple[DataTable, ...]) -> Readers:
    index = explorer.code.sweep.index
    cells: dict[int, int] = {}
    for address, bits in _cells(explorer, operands):
        cells[address] = max(bits, cells.get(address, bits))
    return Readers(cells, {t: _verdict(explorer, index(t.reader)) for t in tables if t.size == 4})


def _cells(explorer: Explorer, operands: References) -> Iterator[tuple[int, int]]:
    sweep, program = explorer.code.sweep, explorer.code.program
    inside = operands.where(
        (operands.target >= program.base) & (operands.target < program.range.end)
    )
    direct = inside.where((inside.kind == Kind.READ) & (inside.size >= 4))
    reads = list(zip(direct.target.tolist(), map(sweep.index, direct.source.tolist()), strict=True))
    bases = inside.where(inside.kind == Kind.ADDRESS)
    for load, base in zip(bases.source.tolist(), bases.target.tolist(), strict=True):
        for use in explorer.uses.get(sweep.index(load), ()):
            if use.how is How.ACCESS and use.size >= 4 and not use.added:
                reads.append((base + use.offset, use.site))
    for address, reader in reads:
        instruction = explorer.code.at(reader)
        target = instruction.operands[-1]
        if instruction.size != 4:
            continue
        if target.mode is not Mode.LIST:
            yield address, _verdict(explorer, reader)
            continue
        listed = (register for register in range(16) if target.value >> register & 1)
        for place, register in enumerate(listed):
            yield address + 4 * place, AS_ADDRESS if register >= 8 else 0
    for start, words in explorer.tracer.inline.items():
        if words == 2:
            yield sweep.address(start), AS_LONG


def _verdict(explorer: Explorer, reader: int) -> int:
    name = explorer.code.at(reader).name
    if name not in ("move", "movea"):
        return 0 if name in ("cmp", "cmpa", "cmpi", "tst", "add", "adda") else AS_NUMBER
    if name == "movea":
        return AS_ADDRESS
    uses = uses_of(explorer.tracer, reader)
    if any(use.how in (How.ACCESS, How.GOTO) and not use.added for use in uses):
        return AS_ADDRESS
    return AS_NUMBER if uses and all(use.how is How.NUMBER for use in uses) else AS_LONG // 2
