"""Find the reads of a field or variable that are made through the address of an earlier one."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start, Use, registers_in
from port.analysis.dataflow.value_flow import THOROUGH, ValueFlow
from port.analysis.field_accesses import Place, Touch
from port.m68k.forms import Access, Mode

_BEFORE = 0x40  # bytes; an address further back is taken to be of another struct
_NEAR = THOROUGH._replace(returns=1)  # so a routine may hand the address to its caller
_ITEMS = 8  # of an array in a struct, where nothing bounds the index


class IndirectRead(NamedTuple):
    touch: Touch  # that names the earlier place
    use: Use
    into: int  # how far the place lies past the first byte that is read
    is_hidden: bool  # else `touch` names the place itself, and no index is added


def indirect_reads(
    analyses: Analyses,
    place: Place,
    structs: Sequence[int],
    is_left_out: Callable[[int], bool] = lambda at: False,
) -> Iterator[IndirectRead]:
    """By `movem`, or after a `lea`. The start of one of `structs` is no earlier place."""
    for before in range(_BEFORE + 1):
        if not place.is_field and place.at - before in structs:
            return
        for touch in analyses.accesses.pointing(place._replace(at=place.at - before)):
            if is_left_out(touch.address):
                continue
            for use, is_indexed in _reads(analyses, touch, before > 0):
                it, into = analyses.graph.at(use.at), before - use.offset
                if is_indexed or use.stride:
                    # A copy of a whole struct is read as the struct is.
                    is_copy = it.name == "move" and it.operands[1].mode is Mode.POSTINC
                    rows, rest = divmod(into, use.stride or use.size)
                    if use.size == place.size and not (rest or is_copy) and 0 <= rows < _ITEMS:
                        yield IndirectRead(touch, use, 0, True)
                elif -place.size < into < use.size:
                    yield IndirectRead(touch, use, into, before > 0)


def _reads(analyses: Analyses, touch: Touch, is_earlier: bool) -> Iterator[tuple[Use, bool]]:
    """Each with whether an index was added."""
    it = analyses.graph.at(touch.address)
    if touch.access is Access.READ and it.name == "movem":
        for n, register in enumerate(registers_in(it.operands[1])):
            then = Start(it.address + it.length, register)
            yield Use(How.READ, it.address, 0, n * it.size, size=it.size, then=then), False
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
            yield use, bool(operand.index_size) or not use.scale
        elif use.how is How.INDEXED and use.then:
            later = (each for each in flow.uses(use.then) if each.how is How.READ)
            yield from ((each._replace(offset=use.offset + each.offset), True) for each in later)
