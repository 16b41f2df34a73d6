"""Accesses of the id that take it with its neighbours, or go through an address."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.constants import UNKNOWN
from port.analysis.dataflow.forward_transfer import ACCESSES, How
from port.analysis.field_accesses import Place, Touch
from port.analysis.layouts.accesses import namings, reached
from port.analysis.layouts.may_read.flow import Layouts
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.places import Overlap, Wanted
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Flow, Mode

NEAR = 64  # bytes before the id from which a pointer is followed


class IdAccess(NamedTuple):
    named: Touch  # the instruction that names the place
    read: Touch | None  # the one to follow from, if that is understood
    shift: int = 0  # how many bits up in its operand the id lies
    lost: str = ""
    into: int | None = None  # the register that a `movem` loads it into


def indirect_accesses(follower: Follower, place: Place) -> Iterator[IdAccess]:
    """The id is lost unless its address is only used to read it, or to reach other fields."""
    places, plain = follower.places, set(follower.accesses.touching(place))
    leas = set(follower.accesses.pointing(place))
    for lea, uses in places.addresses(place):
        if not uses or any(use.how not in ACCESSES or use.stride or use.added for use in uses):
            yield IdAccess(lea, None, lost="its address is taken")
    for each in (*places.named(place), *places.in_blocks(place), *places.pointed(place)):
        if each.touch not in plain and each.below >= 0:
            yield from _access(follower.graph, each, place, leas)


def through_earlier_fields(follower: Follower, place: Place, wanted: Wanted) -> Iterator[IdAccess]:
    plain = set(follower.accesses.touching(place))
    for each in follower.places.pointed(place, range(1, min(NEAR + 1, place.at)), wanted):
        if each.touch not in plain and each.below >= 0 and not each.writes:
            yield from _access(follower.graph, each, place, set())


def buffer_reads(follower: Follower, store: int) -> list[IdAccess] | None:
    """The reads of what a store through a pointer writes. None unless all of them are known."""
    it, layouts, found = follower.graph.at(store), Layouts(follower, (), ()), []
    to = it.operands[-1]
    for origin in follower.origins.of(store, to.register) if to.mode <= Mode.INDEX else [UNKNOWN]:
        start = follower.accesses.variable(origin.at, 0)
        if origin.kind != "constant" or start is None:
            return None
        if start not in follower.graph.program.ram:
            continue  # it goes to the hardware
        end = (origin.value & BUS_MASK) - start + to.value + it.size
        for naming in namings(layouts, Range(start, start + end)):
            for use, offset, stride, indexes, _ in reached(layouts, naming.start):
                if use.how in (How.LOST, How.PASSED):
                    return None
                below = naming.address - start + offset + use.size - end
                step = math.gcd(stride, *(index.stride for index in indexes))
                below = below % step if step else below
                if use.how is How.READ and 0 <= below < use.size:
                    read = Touch(use.at, use.slot, use.size, Access.READ)
                    found.append(IdAccess(read, read, 8 * below))
    return found


def _access(graph: Graph, access: Overlap, place: Place, leas: set[Touch]) -> Iterator[IdAccess]:
    touch, named, it = access.touch, access.base or access.touch, graph.at(access.at)
    shift, source = 8 * access.below, it.operands[0]
    if touch.access is not Access.WRITE and touch.size <= place.size and not shift:
        yield IdAccess(named, touch, into=access.register)
    elif touch.access is not Access.WRITE:
        yield from _with_neighbours(graph, named, touch, place.size, shift)
    elif it.name == "movem":
        yield IdAccess(named, None, lost="overwritten as part of a block")
    elif named in leas:
        yield IdAccess(named, None, lost="its address is taken")
    elif source.mode is Mode.IMMEDIATE and source.value >> shift & 0xFF:
        yield IdAccess(named, None, lost="stored with the bytes beside it")


def _next_uses(graph: Graph, address: int, register: int) -> Iterator[Instruction]:
    """The instructions that name the register, as far as the code runs straight."""
    while (after := graph.after(address)) is not None:
        if graph.flow(address := graph.skip_ahead(after, register)) != Flow.NEXT:
            return
        yield graph.at(address)


def _with_neighbours(
    graph: Graph, named: Touch, touch: Touch, size: int, shift: int
) -> Iterator[IdAccess]:
    """It can be followed if shifts and masks take the other bytes away before anything else."""
    loading = graph.at(touch.address)
    to = loading.operands[-1]
    own = ((1 << 8 * size) - 1) << shift
    other = ((1 << 8 * touch.size) - 1) & ~own
    if loading.name == "move" and to.mode is Mode.DN:
        for step in _next_uses(graph, touch.address, to.register):
            if (bits := _moved(step, own, other)) is None:
                break
            own, other = bits
            if not own:
                return  # only the neighbours were wanted
            if not other:
                yield IdAccess(named, touch, shift)
                return
    yield IdAccess(named, None, lost="used together with the bytes beside it")


def _moved(step: Instruction, own: int, other: int) -> tuple[int, int] | None:
    """Where the id's bits and the others are after this instruction."""
    name, source = step.name, step.operands[0]
    width, count = (32, 16) if name == "swap" else (8 * step.size, source.value)
    top = (1 << width) - 1
    if own > top or (name != "swap" and source.mode not in (Mode.IMMEDIATE, Mode.QUICK)):
        return None
    other &= top
    if name in ("and", "andi"):
        return own & count, other & count
    if name in ("lsr", "asr"):
        return own >> count, other >> count
    if name in ("ror", "rol", "swap"):
        turn = (-count if name == "rol" else count) % width
        own, other = ((bits >> turn | bits << width - turn) & top for bits in (own, other))
        return own, other
    return None
