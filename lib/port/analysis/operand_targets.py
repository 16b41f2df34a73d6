"""The addresses that operands read, write or go to: stated, or loaded into their register."""

from collections.abc import Iterator

from port.analysis.cfg import Graph, graph_of
from port.analysis.dataflow.constants import ABSOLUTE
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.results.survey import Survey
from port.core.address import BUS_MASK
from port.m68k.decode import Instruction, Operand, signed
from port.m68k.forms import Access, Mode

_STATED = (*ABSOLUTE, Mode.PC_INDEX, Mode.BRANCH8, Mode.BRANCH16)
_THROUGH = (Mode.INDIRECT, Mode.POSTINC, Mode.DISP, Mode.INDEX)


def operand_targets(survey: Survey) -> Iterator[tuple[Instruction, Operand, int]]:
    """One for each address that some path brings. An index counts as 0."""
    graph = graph_of(survey)
    for instruction in map(graph.at, survey.starts.tolist()):
        for operand in (o for o in instruction.operands if o.access is not Access.ADDRESS):
            if operand.mode in _STATED:
                yield instruction, operand, operand.value
            elif operand.mode in _THROUGH:
                for base in sorted(set(_loaded(graph, instruction.address, operand.register))):
                    yield instruction, operand, (base + operand.value) & BUS_MASK


def _loaded(graph: Graph, at: int, register: int) -> Iterator[int]:
    for _, load, held, *_ in reaching_definitions(graph, at, register).definitions:
        if load.name not in ("lea", "move", "movea") or load.operands[1].register != held:
            continue
        source, to = load.operands
        if load.name == "lea" and source.mode in ABSOLUTE:
            yield source.value
        elif source.mode is Mode.IMMEDIATE and to.mode <= Mode.AN:
            yield from [signed(source.value, load.size)] if load.size == 4 or held >= 8 else []
