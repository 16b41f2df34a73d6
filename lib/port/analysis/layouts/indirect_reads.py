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
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.value_flow import ValueFlow
from port.analysis.field_accesses import Place, Touch
from port.core.masks import Ints
from port.m68k.decode import SP
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_BEFORE = 0x40  # bytes; an address further back is followed only if a read fits it
# The address of a part of a struct is used nearby. Compiled code passes such ones far and often.
_NEAR = Limits(steps=100, beyond=100, found=64, depth=2, returns=1, callers=0)
_AHEAD = 8  # instructions after a distant `lea` in which a call may take its address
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
    distant = _distant_addresses(analyses, place)
    farther = sorted({place.at - at for at in (*arrays, *distant) if place.at - at > _BEFORE})
    for before in (*range(_BEFORE + 1), *farther):
        if not place.is_field and place.at - before in structs:
            return
        earlier = place._replace(at=place.at - before)
        is_near = before <= _BEFORE
        pointing = analyses.accesses.pointing(earlier) if is_near else distant.get(earlier.at, ())
        for touch in (*pointing, *arrays.get(earlier.at, ())):
            if is_left_out(touch.address):
                continue
            for use, is_indexed in _reads(analyses, touch, before > 0):
                if use.how is How.LOST:
                    if is_near:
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
    named = list(analyses.accesses.exactly(place))
    near = (offsets > 0) & (offsets <= place.at)
    is_loaded = any(touch.access is not Access.WRITE for touch in named)
    registers = {graph.at(touch.address).operands[touch.slot].register for touch in named}
    for it in map(graph.at, sites[near].tolist()):
        source = it.operands[0]
        if source.register in registers and analyses.accesses.lists(it.address):
            if (distance := place.at - source.value) >= _ITEMS * place.size:
                if it.size != place.size or distance % place.size:
                    continue
                # With no bound, it counts only where nothing else explains the stores.
                most = spread(graph, it.address, source.index_register).most
                if is_loaded if most is None else most < distance:
                    continue
            base = analyses.origins.constant(it.address, source.register)
            if base is None or not graph.program.holds(base):
                found[source.value].append(Touch(it.address, 0, it.size, source.access))
    return found


def _distant_addresses(analyses: Analyses, place: Place) -> dict[int, list[Touch]]:
    """By offset: each `lea` far before this long, if a long is read at the remaining distance.

    That read is in the same routine, or in one that it calls.
    """
    graph, found = analyses.graph, defaultdict[int, list[Touch]](list)
    if not (place.is_field and place.size == 4):
        return {}
    sites, offsets, routines, reads = graph.survey.derived("lea and reads", lambda: _leas(graph))
    far = (offsets > 0) & (offsets < place.at - _BEFORE)
    wanted = routines[far] << 16 | place.at - offsets[far]
    fits = reads.take(reads.searchsorted(wanted)) == wanted
    for at, offset in zip(sites[far][fits].tolist(), offsets[far][fits].tolist(), strict=True):
        pointing = analyses.accesses.pointing(place._replace(at=offset))
        found[offset] += (t for t in pointing if t.address == at and t not in found[offset])
    return found


def _leas(graph: Graph) -> tuple[Ints, Ints, Ints, Ints]:
    """Each `lea d(An)` and its displacement, once for its routine and for each that it soon calls.

    Last, in order, `routine << 16 | d` of each long that is read at `d(An)`.
    """
    known, starts, program = table(), graph.survey.starts.astype(np.int64), graph.program
    words = np.frombuffer(program.opcodes, ">i2", len(program.opcodes) // 2)
    entries = np.array(graph.functions, np.int64)
    is_field = known.mode[0].take(graph.opcodes) == int(Mode.DISP)
    is_field &= known.register[0].take(graph.opcodes) != SP
    sites, opcodes = starts[is_field], graph.opcodes[is_field]
    offsets = words.take(sites + known.at[0].take(opcodes) - program.base >> 1).astype(np.int64)
    routines = entries.searchsorted(sites, "right")
    is_long = opcodes & 0xF000 == 0x2000  # move.l and movea.l
    reads = np.sort((routines << 16 | offsets & 0xFFFF)[is_long])
    is_lea = known.named("lea")[opcodes] & (offsets > 0)
    leas, rows = np.stack([sites, offsets, routines])[:, is_lea], np.flatnonzero(is_field)[is_lea]
    found, is_call = [leas], known.named("bsr", "jsr", "jmp")[graph.opcodes]
    for ahead in range(1, _AHEAD + 1):
        calling = np.flatnonzero(is_call.take(rows + ahead, mode="clip"))
        calls = starts.take(rows[calling] + ahead, mode="clip").tolist()
        called = leas[:, calling]
        targets = [min(graph.targets.get(at, ()), default=0) for at in calls]
        called[2] = entries.searchsorted(targets, "right")
        found.append(called)
    sites, offsets, routines = np.hstack(found)
    return sites, offsets, routines, np.append(reads, 1 << 62)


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
