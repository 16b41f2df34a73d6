"""Finds reads whose value is an offset into a struct, as a script's "set this field" has."""

from collections.abc import Iterator

from port.core.address import BUS_MASK
from port.m68k.forms import Access, Mode
from port.measure.layouts.infer import Layouts
from port.measure.layouts.model import Layout
from port.measure.layouts.transfer import Use


def struct_offsets(layouts: Layouts, layout: Layout) -> Iterator[int]:
    """The instructions that add a value of this data to the start of a struct."""
    for read in layout.reads:
        if read.size < 4:
            yield from (use.at for use in layouts.indexes(read) if _is_into_struct(layouts, use))


def _is_into_struct(layouts: Layouts, use: Use) -> bool:
    follower = layouts.follower
    graph, ram = follower.graph, follower.graph.program.ram
    operand = graph.at(use.at).operands[use.slot]
    if operand.mode not in (Mode.AN, Mode.INDEX) or operand.value:  # else an array in a struct
        return False
    writes = operand.access in (Access.WRITE, Access.MODIFY)
    for origin in follower.origins.of(use.at, operand.register):
        address = origin.value & BUS_MASK
        if origin.kind == "constant" and address in ram:
            # An array is named where it is used. A struct is handed from routine to routine.
            handed = graph.routine(origin.at) != graph.routine(use.at)
            if handed or address in (*layouts.structs, *follower.accesses.bases.values()):
                return True
        elif origin.kind == "unknown" and operand.mode is Mode.INDEX and writes:
            return True
    return False
