"""Find data tables: what code indexes or steps through, with its readers, stride and bounds."""

from collections.abc import Iterator

from port.analysis.dataflow.forward_transfer import ACCESSES
from port.analysis.dataflow.strided import StridedValues
from port.analysis.dataflow.strided_values import UNKNOWN, Value
from port.analysis.disassembly.explore import Explorer
from port.analysis.results.survey import DataTable
from port.analysis.results.xrefs import Kind, Seen, Xrefs
from port.m68k.decode import SP
from port.m68k.forms import Mode
from port.rom.image import View

_STEPS = (Mode.POSTINC, Mode.PREDEC)


def data_tables(explorer: Explorer, evaluator: StridedValues, refs: Xrefs) -> tuple[DataTable, ...]:
    """`refs` are the operands of the claimed instructions."""
    program = explorer.code.program
    found = dict.fromkeys(t for t in _tables(explorer, evaluator, refs) if program.holds(t.address))
    return tuple(sorted(found, key=lambda table: (table.address, table.reader, table.size)))


def _tables(explorer: Explorer, evaluator: StridedValues, refs: Xrefs) -> Iterator[DataTable]:
    sweep = explorer.code.sweep
    direct = refs.where((refs.kind == Kind.TABLE) & (refs.size > 0))
    for reader, target in zip(direct.source.tolist(), direct.target.tolist(), strict=True):
        instruction = explorer.code.at(sweep.index(reader))
        operand = next(o for o in instruction.operands if o.mode is Mode.PC_INDEX)
        index = evaluator.spread(operand.index_register, sweep.index(reader))
        yield _table(target, reader, instruction.size, index, "opcode")

    loads = refs.where((refs.size == 0) & (refs.view == Seen.DATA))
    for load, target in zip(loads.source.tolist(), loads.target.tolist(), strict=True):
        stepping, lists = False, set[int]()
        for use in explorer.uses.get(load, ()):
            if use.how not in ACCESSES or use.at in lists:
                continue
            address, reader, size = target + use.offset, use.at, use.size
            operands = explorer.encodings.at(reader).instruction.operands
            # A `movem` has a use for each register, and is one read of them all.
            if listed := next((o.value for o in operands if o.mode is Mode.LIST), 0):
                lists.add(reader)
                size *= listed.bit_count()
            if use.added:
                register, at = use.added.register, sweep.index(use.added.at)
                index = UNKNOWN if register == SP else evaluator.spread(register, at)
                yield _table(address, reader, size, index, "data")
            elif not stepping and operands[use.slot].mode in _STEPS:
                stepping = True
                yield DataTable(address, reader, size, None, "data", None, "unknown")


def _table(address: int, reader: int, size: int, index: Value, view: View) -> DataTable:
    # An index that is scaled where it is stored shows no stride here, or only part of it.
    stride = index.stride if index.stride % size == 0 else None
    if index.span is None or index.bound not in ("check", "mask"):
        return DataTable(address, reader, size, stride, view, None, "unknown")
    count = (index.span - 1) * index.stride // (stride or size) + 1
    return DataTable(address + index.base, reader, size, stride, view, count, index.bound)
