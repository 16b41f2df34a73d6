"""Which operands name a field of a struct in RAM."""

from port.analysis.dataflow.analyses import Analyses
from port.core.address import BUS_MASK
from port.m68k.decode import SP


def points_at_struct(analyses: Analyses, at: int, slot: int) -> bool:
    """Is this operand's register other than the stack's, the globals' base or in the program?"""
    graph = analyses.graph
    operand = graph.at(at).operands[slot]
    if operand.register in (SP, graph.frame_register(at)):
        return False
    if analyses.accesses.variable(at, slot) is not None:
        return False
    return not all(
        origin.kind == "directory"
        or (origin.kind == "constant" and origin.value & BUS_MASK not in graph.program.ram)
        for origin in analyses.origins.of(at, operand.register)
    )
