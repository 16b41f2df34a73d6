"""Find the reads of a field or variable that are made through the address of an earlier one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import Graph
from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.forward import Limits
from port.analysis.dataflow.forward_transfer import (
    ADDRESS_OF,
    VALUE_OF,
    How,
    Start,
    Use,
    registers_in,
)
from port.analysis.dataflow.value_flow import ValueFlow
from port.analysis.field_accesses import Place, Touch
from port.core.masks import Ints
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_BEFORE = 0x40  # bytes; an address further back is taken to be of another struct
# The address of a part of a struct is used nearby. Compiled code passes such ones far and often.
_NEAR = Limits(steps=100, beyond=100, found=64, depth=2, returns=1, callers=0)
_ITEMS = 8  # of an array in a struct, where nothing bounds the index


class IndirectRead(NamedTuple):
    touch: Touch  # that names the earlier place
    use: Use
    into: int  # how far the place lies past the first byte that is read
    is_hidden: bool  # else `touch` names the place itself, and no index is added

    @property
    def is_lost(self) -> bool:
        """The search gave up here, so the place may have readers that are not listed."""
        return self.use.how is How.LOST


def indirect_reads(
    analyses: Analyses,
    place: Place,
    structs: Sequence[int],
    is_left_out: Callable[[int], bool] = lambda at: False,
) -> Iterator[IndirectRead]:
    """By `movem`, an index or a `lea`. The start of one of `structs` is no earlier place."""
    arrays = _arrays_before(analyses, place)
    for before in range(_BEFORE + 1):
        if not place.is_field and place.at - before in structs:
            return
        earlier = place._replace(at=place.at - before)
        for touch in (*analyses.accesses.pointing(earlier), *arrays.get(earlier.at, ())):
            if is_left_out(touch.address):
                continue
            for use, is_indexed in _reads(analyses, touch, before > 0):
                if use.how is How.LOST:
                    yield IndirectRead(touch, use, 0, True)
                    continue
                it, into = analyses.graph.at(use.at), before - use.offset
                if is_indexed or use.stride:
                    # A copy of a whole struct is read as the struct is.
                    is_copy = it.name == "move" and it.operands[1].mode is Mode.POSTINC
                    rows, rest = divmod(into, use.stride or use.size)
                    if use.size == place.size and not (rest or is_copy) and rows >= 0:
                        how = use.how if rows < _ITEMS else How.LOST
                        yield IndirectRead(touch, use._replace(how=how), 0, True)
                elif -place.size < into < use.size:
                    yield IndirectRead(touch, use, into, before > 0)


def _arrays_before(analyses: Analyses, place: Place) -> dict[int, list[Touch]]:
    """By offset: the indexed operands of a register in which code holds this long's struct."""
    graph, found = analyses.graph, defaultdict(list)
    if not (place.is_field and place.size == 4):
        return {}
    sites, offsets = graph.survey.derived("indexed operands", lambda: _indexed_operands(graph))
    near = (offsets > max(place.at - _ITEMS * place.size, 0)) & (offsets <= place.at)
    named = analyses.accesses.exactly(place) if near.any() else ()
    registers = {graph.at(touch.address).operands[touch.slot].register for touch in named}
    for it in map(graph.at, sites[near].tolist()):
        source = it.operands[0]
        if source.register in registers and analyses.accesses.lists(it.address):
            base = analyses.origins.constant(it.address, source.register)
            if base is None or not graph.program.holds(base):
                found[source.value].append(Touch(it.address, 0, it.size, source.access))
    return found


def _indexed_operands(graph: Graph) -> tuple[Ints, Ints]:
    """Each instruction whose first operand is `d(An,Xn)`, and that displacement."""
    chosen = table().mode[0].take(graph.opcodes) == int(Mode.INDEX)
    sites = graph.survey.starts[chosen]
    low = sites + table().at[0].take(graph.opcodes[chosen]) + 1 - graph.program.base
    return sites, np.frombuffer(graph.program.opcodes, np.int8).take(low).astype(np.int64)


def _reads(analyses: Analyses, touch: Touch, is_earlier: bool) -> Iterator[tuple[Use, bool]]:
    """Each with whether an index was added."""
    it = analyses.graph.at(touch.address)
    if touch.access is Access.READ and it.name == "movem":
        for n, register in enumerate(registers_in(it.operands[1])):
            then = Start(it.address + it.length, register)
            yield Use(How.READ, it.address, 0, n * it.size, size=it.size, then=then), False
    elif touch.access is Access.READ and it.operands[touch.slot].index_size:
        yield Use(How.READ, it.address, size=it.size, then=Start(it.address, VALUE_OF)), True
    if touch.access is not Access.ADDRESS:
        return
    source, last = it.operands[touch.slot], it.operands[-1]
    if it.name == "lea" and source.mode <= Mode.DISP and source.register == last.register:
        return  # a step to the next struct
    flow = analyses.values
    if is_earlier:
        flow = analyses.graph.survey.derived(_NEAR, lambda: ValueFlow(analyses.code, _NEAR))
    for use in flow.uses(Start(touch.address, ADDRESS_OF + touch.slot)):
        if use.how is How.READ:
            operand = analyses.graph.at(use.at).operands[use.slot]
            yield use, bool(operand.index_size) or bool(source.index_size) or not use.scale
        elif use.how is How.LOST:
            yield use, False
        elif use.how is How.INDEXED and use.then:
            later = (each for each in flow.uses(use.then) if each.how in (How.READ, How.LOST))
            yield from ((each._replace(offset=use.offset + each.offset), True) for each in later)
