"""The reads and writes that are made through one address, with the indexes added on the way."""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import Graph
from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.forward_transfer import ADDRESS_OF, VALUE_OF, How, Start, Use
from port.analysis.dataflow.index_ranges import spread
from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.results.xrefs import Kind
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.core.ranges import Range
from port.m68k.decode import Instruction
from port.m68k.forms import Mode

_MOST_STARTS = 200
_NAMING = (Mode.SHORT, Mode.LONG, Mode.PC_DISP, Mode.PC_INDEX)


class AddedIndex(NamedTuple):
    """A variable that the instruction `at` adds to an address."""

    at: int
    register: int | None  # None: it is the source operand, in memory
    base: int | None  # the register that holds the address; None if the instruction names it
    size: int
    stride: int  # it is a multiple of this
    offset: int  # that was added to the address before
    use: Use


class Reached(NamedTuple):
    """A use of the address plus `offset`, plus any multiple of `stride`, plus the indexes."""

    use: Use
    offset: int
    stride: int
    indexes: tuple[AddedIndex, ...]
    stored: bool  # the address was kept in a field or variable on the way


class Naming(NamedTuple):
    """An operand that names `address`."""

    start: Start
    slot: int
    address: int


def namings(layouts: Layouts, span: Range, kinds: tuple[Kind, ...] = ()) -> Iterator[Naming]:
    """The operands that name an address in `span` in one of these ways, or in any."""
    return namings_of(layouts.follower, span, kinds)


def namings_of(analyses: Analyses, span: Range, kinds: tuple[Kind, ...] = ()) -> Iterator[Naming]:
    graph = analyses.graph
    found = set[tuple[int, int]]()
    for refs in (graph.survey.references, graph.survey.doubts):
        chosen = (refs.target >= span.start) & (refs.target < span.end)
        chosen &= graph.survey.code.take(refs.source - graph.program.base, mode="clip")
        chosen &= np.isin(refs.kind, kinds) if kinds else True
        found.update(zip(refs.source[chosen].tolist(), refs.target[chosen].tolist(), strict=True))
    if not graph.program.holds(span.start):  # the survey lists no constant that is only stored
        starts, values = graph.survey.derived("long_constants", lambda: _long_constants(graph))
        chosen = (values >= span.start) & (values < span.end)
        found.update(zip(starts[chosen].tolist(), values[chosen].tolist(), strict=True))
    for at, target in sorted(found):
        for slot, operand in enumerate(graph.at(at).operands) if at in graph.starts else ():
            by_base = analyses.accesses.variable(at, slot) == target
            if by_base or (operand.mode in _NAMING and operand.value & BUS_MASK == target):
                yield Naming(Start(at, ADDRESS_OF + slot), slot, target)
            elif operand.mode is Mode.IMMEDIATE and operand.value & BUS_MASK == target:
                yield Naming(Start(at, VALUE_OF + slot), slot, target)


def namings_in(instruction: Instruction) -> Iterator[Naming]:
    """The operands of one instruction that may name an address in the program."""
    for slot, operand in enumerate(instruction.operands):
        is_value = operand.mode is Mode.IMMEDIATE and instruction.size == 4
        if is_value or operand.mode in _NAMING:
            start = Start(instruction.address, (VALUE_OF if is_value else ADDRESS_OF) + slot)
            yield Naming(start, slot, operand.value & BUS_MASK)


def _long_constants(graph: Graph) -> tuple[Ints, Ints]:
    """Each `move.l #n`, and its constant as an address."""
    program = graph.program
    starts = graph.survey.starts[graph.opcodes & 0xF03F == 0x203C]
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
    high, low = (words[(starts - program.base) // 2 + n].astype(np.int64) for n in (1, 2))
    return starts, (high << 16 | low) & BUS_MASK


def reached(layouts: Layouts, start: Start) -> Iterator[Reached]:
    """Through sums, and through one field or variable."""
    queue = [(start, Reached(Use(How.READ, start.at), 0, 0, (), False))]
    seen = {start}
    for at, before in queue:
        for use in layouts.uses(at):
            offset, stride = before.offset + use.offset, gcd(before.stride, use.stride)
            index = _index(layouts, use, offset)
            indexes = (*before.indexes, index) if index else before.indexes
            yield (found := Reached(use, offset, stride, indexes, before.stored))
            onward: tuple[Start, ...] = ()
            if use.how in (How.INDEXED, How.ADDED) and use.then:
                onward = (use.then,)
            elif use.how is How.STORED and not before.stored:
                onward, found = layouts.loads_after(use, 4).starts, found._replace(stored=True)
            if len(queue) < _MOST_STARTS:
                queue += ((each, found) for each in onward if each not in seen)
                seen.update(onward)


def _index(layouts: Layouts, use: Use, offset: int) -> AddedIndex | None:
    graph = layouts.follower.graph
    instruction = graph.at(use.at)
    if use.how not in (How.READ, How.WRITE, How.INDEXED, How.ADDED):
        return None
    operand, size = instruction.operands[use.slot], instruction.size
    register: int | None
    if operand.index_size:
        register, size = operand.index_register, operand.index_size
    elif use.how is How.ADDED:
        register, operand = operand.register, instruction.operands[0]
    elif use.how is How.INDEXED:
        source = instruction.operands[0]
        register = source.register if source.mode <= Mode.AN else None
    else:
        return None
    base = operand.register if operand.mode <= Mode.INDEX else None
    stride = 1 if register is None else spread(graph, use.at, register).stride
    return AddedIndex(use.at, register, base, size, stride, offset, use)


def writes_into(layouts: Layouts, span: Range) -> Iterator[tuple[Naming, Reached]]:
    """The writes to video memory, with each address given as the one that it ends up at.

    Where a buffer in work RAM is copied there, the writes to that buffer count instead.
    """
    graph, origins = layouts.follower.graph, layouts.follower.origins
    for naming in namings(layouts, span):
        for found in reached(layouts, naming.start):
            if found.use.how is not How.WRITE:
                continue
            yield naming, found
            source = graph.at(found.use.at).operands[0]
            if source.mode is not Mode.POSTINC or found.indexes or found.offset:
                continue
            known = origins.of(found.use.at, source.register)
            starts = {o.value & BUS_MASK for o in known if o.kind == "constant" and not o.loose}
            for buffer in sorted(start for start in starts if start in graph.program.ram):
                size = min(span.end - naming.address, 0x400)
                for inner in namings(layouts, Range(buffer, buffer + size)):
                    moved = inner._replace(address=naming.address + inner.address - buffer)
                    every = reached(layouts, inner.start)
                    yield from ((moved, each) for each in every if each.use.how is How.WRITE)
