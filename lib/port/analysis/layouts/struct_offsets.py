"""Which registers point at a struct in RAM, and which values are offsets into one."""

from collections.abc import Iterator

from port.analysis.cfg import Graph
from port.analysis.dataflow.constants import UNKNOWN
from port.analysis.dataflow.forward_transfer import Use
from port.analysis.field_accesses import Place
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.model import Layout
from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Access, Flow, Mode

_MOST_STEPS = 40
_MOST_STORES = 16


def struct_offsets(layouts: Layouts, layout: Layout) -> Iterator[int]:
    """The instructions that add a value of this data to the start of a struct."""
    for read in layout.reads:
        if read.size < 4:
            yield from (use.at for use in layouts.indexes(read) if is_into_struct(layouts, use))


def is_into_struct(layouts: Layouts, use: Use) -> bool:
    """Is this index added to the start of a struct?"""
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
    return bool(_loaded(layouts, use.at, operand.register))


def ram_bases(layouts: Layouts, at: int, register: int) -> set[int | None]:
    """The places in RAM that a register may point at. None stands for one that is not known."""
    return {*_constants(layouts, at, register), *_loaded(layouts, at, register)}


def is_player(layouts: Layouts, at: int, register: int) -> bool:
    """Is a player's struct all that this register is seen to point at?"""
    known = ram_bases(layouts, at, register) - {None}
    return bool(known) and known <= set(layouts.structs)


def copied_from(graph: Graph, at: int, register: int) -> Iterator[Instruction]:
    """The moves from memory that give a register its value, at once or through other registers."""
    queue = [(at, register)]
    for address, held in queue:
        inner, calls = graph.predecessors(graph.skip_back(address, held))
        steps = [(call, held) for call in calls]
        for before in map(graph.at, inner):
            effect = graph.effect_of_call if before.flow is Flow.CALL else graph.registers
            if not effect(before.address)[1] >> held & 1:
                steps.append((before.address, held))
            elif before.name in ("move", "movea") and before.operands[1].mode <= Mode.AN:
                source, target = before.operands
                if source.mode <= Mode.AN:
                    steps.append((before.address, source.register))
                elif target.register == held and source.mode is not Mode.IMMEDIATE:
                    yield before
        queue += [step for step in steps if step not in queue and len(queue) < _MOST_STEPS]


def _constants(layouts: Layouts, at: int, register: int) -> Iterator[int | None]:
    ram = layouts.follower.graph.program.ram
    for origin in layouts.follower.origins.of(at, register):
        if origin.kind == "constant" and origin.value & BUS_MASK in ram:
            yield None if origin.loose else origin.value & BUS_MASK


def _loaded(layouts: Layouts, at: int, register: int) -> set[int | None]:
    """What is stored in the field or variable that the register is loaded from."""
    follower, found = layouts.follower, set[int | None]()
    graph = follower.graph
    if UNKNOWN not in follower.origins.of(at, register):
        return found
    for load in copied_from(graph, at, register):
        source, variable = load.operands[0], follower.accesses.variable(load.address, 0)
        if variable is None and (source.mode is not Mode.DISP or source.register == SP):
            continue
        if (load.name, load.size) == ("movea", 2):  # a short pointer
            found.add(None)
        place = Place(variable is None, source.value if variable is None else variable, load.size)
        stores = [t for t in follower.accesses.exactly(place) if t.access is Access.WRITE]
        for store in stores[:_MOST_STORES]:
            value = graph.at(store.address).operands[0]
            if value.mode is Mode.AN:
                found.update(_constants(layouts, store.address, value.register))
            elif value.mode is Mode.IMMEDIATE and value.value & BUS_MASK in graph.program.ram:
                found.add(value.value & BUS_MASK)
    return found
