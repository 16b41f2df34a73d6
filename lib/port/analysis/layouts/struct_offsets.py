"""Which registers point at a struct in RAM, and which values are offsets into one."""

import itertools
from collections.abc import Iterator

from port.analysis.cfg import Graph
from port.analysis.dataflow.constants import UNKNOWN
from port.analysis.dataflow.forward_transfer import Use
from port.analysis.dataflow.linear import LITERAL
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.may_read.model import DataLayout, PointerSource
from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction
from port.m68k.effects import ADDS, COPIES, SUBTRACTS
from port.m68k.forms import Access, Flow, Mode

_MOST_STEPS = 40
_MOST_STORES = 16
_MOST_ENTRIES = 16
_MOST_LOADS = 3  # of a pointer through a pointer


def struct_offsets(layouts: Layouts, layout: DataLayout) -> Iterator[int]:
    """The instructions that add a value of this data to the start of a struct."""
    within = {*layout.relative, *(offsets.read for offsets in layout.offsets)}
    for read in layout.reads:
        for use in layouts.indexes(read) if read.size < 4 else ():
            if is_into_struct(layouts, use, may_be_unknown=read not in within):
                yield use.at


def is_into_struct(layouts: Layouts, use: Use, *, may_be_unknown: bool = True) -> bool:
    """Is this index added to the start of a struct?

    A pointer of unknown origin counts, unless every way that is followed leads into the program.
    """
    follower = layouts.follower
    graph, ram = follower.graph, follower.graph.program.ram
    operand = graph.at(use.at).operands[use.slot]
    if operand.mode not in (Mode.AN, Mode.INDEX) or operand.value:  # else an array in a struct
        return False
    if _is_at_field(layouts, use.at, operand.register):
        return False
    origins = follower.origins.of(use.at, operand.register)
    for origin in origins:
        address = origin.value & BUS_MASK
        if origin.kind == "constant" and address in ram:
            # An array is named where it is used. A struct is handed from routine to routine.
            handed = graph.routine(origin.at) != graph.routine(use.at)
            if handed or address in (*layouts.structs, *follower.accesses.bases.values()):
                return True
    if _loaded(layouts, use.at, operand.register) or any(listed(layouts, use.at, operand.register)):
        return True
    if UNKNOWN not in origins or operand.register == SP:
        return False
    if operand.mode is Mode.INDEX and operand.access in (Access.WRITE, Access.MODIFY):
        return True
    return may_be_unknown and may_be_ram(layouts, use.at, operand.register)


def _is_at_field(layouts: Layouts, at: int, register: int) -> bool:
    """Does it point at an array in a struct?"""
    found = reaching_definitions(layouts.follower.graph, at, register).definitions
    loads = (it for _, it, to, *_ in found if it.name == "lea" and it.operands[0].register != to)
    places = (layouts.follower.accesses.place(it, 0) for it in loads)
    return 0 < len(found) == sum(place.is_field for place in places if place)


def ram_bases(layouts: Layouts, at: int, register: int) -> set[int | None]:
    """The places in RAM that a register may point at. None stands for one that is not known."""
    return {to for find in (_constants, listed, _loaded) for to in find(layouts, at, register)}


def is_player(layouts: Layouts, at: int, register: int) -> bool:
    """Is a player's struct all that this register is seen to point at?"""
    known = ram_bases(layouts, at, register) - {None}
    return bool(known) and known <= set(layouts.structs)


def may_be_ram(layouts: Layouts, at: int, register: int) -> bool:
    """Is it seen to point into RAM, or does it come from nowhere known? The stack is left out."""
    if register in (SP, layouts.follower.graph.frame_register(at)):
        return False
    if ram_bases(layouts, at, register):
        return True
    found = sources_of(layouts, at, register)
    return "unknown" in found or "program" not in found


def listed(layouts: Layouts, at: int, register: int) -> Iterator[int]:
    """The addresses in RAM at the start of a table that the register is loaded from."""
    graph = layouts.follower.graph
    for origin in layouts.follower.origins.of(at, register):
        if origin.kind == "directory":
            encrypted = graph.at(origin.at).operands[0].mode is Mode.PC_INDEX
            entries = (
                graph.program.number(entry, 4, "opcode" if encrypted else "data") & BUS_MASK
                for entry in range(origin.value, origin.value + 4 * _MOST_ENTRIES, 4)
                if graph.program.holds(entry, 4)
            )
            yield from itertools.takewhile(
                lambda to: to in graph.program.ram and to != BUS_MASK, filter(None, entries)
            )


def copied_from(graph: Graph, at: int, register: int) -> Iterator[Instruction]:
    """The moves from memory that give a register its value, at once or through other registers."""
    queue = [(at, register)]
    for address, held in queue:
        for _, it, written, *_ in reaching_definitions(graph, address, held).definitions:
            if it.name not in ("move", "movea"):
                continue
            source, target = it.operands
            if target.mode > Mode.AN or target.register != written or source.mode is Mode.IMMEDIATE:
                continue
            if source.mode > Mode.AN:
                yield it
            elif (step := (it.address, source.register)) not in queue and len(queue) < _MOST_STEPS:
                queue.append(step)


def _constants(layouts: Layouts, at: int, register: int) -> Iterator[int | None]:
    ram = layouts.follower.graph.program.ram
    for origin in layouts.follower.origins.of(at, register):
        if origin.kind == "constant" and origin.value & BUS_MASK in ram:
            yield None if origin.loose else origin.value & BUS_MASK


def _loaded(layouts: Layouts, at: int, register: int) -> set[int | None]:
    """What is stored in the field or variable that the register is loaded from."""
    graph, found = layouts.follower.graph, set[int | None]()
    if UNKNOWN not in layouts.follower.origins.of(at, register):
        return found
    for load in copied_from(graph, at, register):
        if (load.name, load.size) == ("movea", 2) and load.operands[0].register != SP:
            found.add(None)  # a short pointer
        for store in _stores(layouts, load):
            value = store.operands[0]
            if value.mode is Mode.AN:
                found.update(_constants(layouts, store.address, value.register))
            elif value.mode is Mode.IMMEDIATE and value.value & BUS_MASK in graph.program.ram:
                found.add(value.value & BUS_MASK)
    return found


def _stores(layouts: Layouts, load: Instruction) -> list[Instruction]:
    """The moves to the field or variable that `load` reads."""
    graph, accesses = layouts.follower.graph, layouts.follower.accesses
    if (place := accesses.place(load, 0)) is None:
        return []
    touches = (graph.at(t.address) for t in accesses.exactly(place) if t.access is Access.WRITE)
    return list(itertools.islice((it for it in touches if it.name == "move"), _MOST_STORES))


def sources_of(
    layouts: Layouts, at: int, register: int, loads: int = 0
) -> frozenset[PointerSource]:
    """Of a pointer, over all ways. One that is loaded from the program leads there."""
    if (key := (at, register, loads)) not in layouts.pointer_sources:
        layouts.pointer_sources[key] = frozenset(_sources(layouts, *key))
    return layouts.pointer_sources[key]


def _sources(layouts: Layouts, at: int, register: int, loads: int) -> set[PointerSource]:
    graph, found = layouts.follower.graph, set[PointerSource]()
    queue = [(at, register, loads)]
    for address, held, depth in queue:
        reaching = reaching_definitions(graph, address, held)
        if reaching.gave_up or len(queue) > _MOST_STEPS:
            found.add("not followed")
        for start, _ in reaching.unknown:
            found.add("not followed" if graph.survey.is_inferred(start) and depth else "unknown")
        for _, it, written, *_ in reaching.definitions:
            for step in _comes_from(layouts, it, written, depth):
                if isinstance(step, str):
                    is_number = step == "unknown" and written < 8 and depth  # fields are shared
                    found.add("not followed" if is_number else step)
                elif len(queue) <= _MOST_STEPS and all(step[:2] != seen[:2] for seen in queue):
                    queue.append(step)
    return found


def _comes_from(
    layouts: Layouts, it: Instruction, register: int | None, depth: int
) -> Iterator[PointerSource | tuple[int, int, int]]:
    """What the instruction puts in the register, or stores. Or the register to look at next."""
    no_sign: PointerSource = "not followed" if depth else "unknown"
    if it.flow is not Flow.NEXT or it.operands[0].mode > Mode.QUICK:
        yield "unknown"
        return
    source, last, program = it.operands[0], it.operands[-1], layouts.follower.graph.program
    is_target = register is None or (last.mode <= Mode.AN and last.register == register)
    through = Mode.INDIRECT <= source.mode <= Mode.INDEX and source.register != SP
    if it.name == "adda" and through and source.register == register:
        yield "program"  # it adds an offset from its own table
    elif register is not None and it.name != "movem" and (not is_target or _keeps(it)):
        yield it.address, register, depth
    elif it.name == "clr" or (it.name in COPIES and source.mode in LITERAL):
        if source.value and it.name != "clr":
            is_whole = it.size == 4 and source.mode is Mode.IMMEDIATE
            yield "program" if is_whole and source.value & BUS_MASK not in program.ram else no_sign
    elif it.name not in ("move", "movea", "lea") or 0 < it.size < 4:
        yield "unknown"
    elif source.mode <= Mode.AN or (through and it.name == "lea"):
        yield it.address, source.register, depth
    elif Mode.INDEX < source.mode <= Mode.PC_INDEX and source.value & BUS_MASK not in program.ram:
        yield "program"
    elif depth >= _MOST_LOADS:
        yield "not followed"
    else:
        is_record = through and not ram_bases(layouts, it.address, source.register)
        base = sources_of(layouts, it.address, source.register, depth + 1) if is_record else ()
        stores = () if "program" in base else _stores(layouts, it)
        if "program" in base or not stores:
            yield from base or [no_sign]
        for store in stores:
            yield from _comes_from(layouts, store, None, depth + 1)


def _keeps(it: Instruction) -> bool:
    """Does it only move a pointer on, or clear its flags? A long that is added may be the base."""
    source = it.operands[0]
    if it.name in (*ADDS, *SUBTRACTS):
        is_small = source.mode in LITERAL and source.value < 0x8000
        return is_small or (
            it.operands[1].mode is Mode.AN and (it.size == 2 or source.mode is Mode.DN)
        )
    return it.name in ("andi", "bclr")
