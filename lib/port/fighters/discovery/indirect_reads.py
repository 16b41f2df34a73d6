"""Indirect reads of the id: those that take it with its neighbours, or through its address."""

from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start, registers_in
from port.analysis.field_accesses import Place, Touch
from port.fighters.numbers.flow import Follower
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Flow, Mode

_LARGEST_BLOCK = 64  # bytes that one `movem` moves
_ADDRESS_TAKEN = "its address is taken"
_WITH_NEIGHBOURS = "used together with the bytes beside it"


class IndirectRead(NamedTuple):
    named: Touch  # the instruction that names the place
    read: Touch | None  # the one to follow from, if that is understood
    shift: int = 0  # how many bits up in its operand the id lies
    lost: str = ""
    into: int | None = None  # the register that a `movem` loads it into


def indirect_reads(follower: Follower, place: Place) -> Iterator[IndirectRead]:
    graph, accesses = follower.graph, follower.accesses
    for touch in accesses.pointing(place):
        if graph.at(touch.address).name != "movem":
            yield from _through_address(follower, touch, place.size)
    for at in range(place.at & ~1, place.at - _LARGEST_BLOCK, -2):
        for touch in accesses.pointing(place._replace(at=at)):
            if graph.at(touch.address).name == "movem":
                yield from _in_block(graph.at(touch.address), touch, place.at - at, place.size)
    for size in (2, 4):
        for at in range(place.at + place.size - size, place.at + 1):
            if size == place.size or at % 2:
                continue
            shift = 8 * (at + size - place.at - place.size)
            for touch in accesses.exactly(Place(place.is_field, at, size)):
                if touch.access is Access.WRITE:
                    source = graph.at(touch.address).operands[0]
                    if source.mode is Mode.IMMEDIATE and source.value >> shift & 0xFF:
                        yield IndirectRead(touch, None, lost="stored with the bytes beside it")
                elif touch.access in (Access.READ, Access.MODIFY):
                    yield from _with_neighbours(graph, touch, place.size, shift)


def _in_block(movem: Instruction, touch: Touch, offset: int, size: int) -> Iterator[IndirectRead]:
    """The id lies `offset` bytes after the address that a `movem` names."""
    registers = registers_in(movem.operands[1 - touch.slot])
    index, within = divmod(offset, movem.size)
    if index >= len(registers):
        return
    if touch.slot:
        yield IndirectRead(touch, None, lost="overwritten as part of a block")
    elif within or size != movem.size:
        yield IndirectRead(touch, None, lost=_WITH_NEIGHBOURS)
    else:
        yield IndirectRead(touch, touch, into=registers[index])


def _next_uses(graph: Graph, address: int, register: int) -> Iterator[Instruction]:
    """The instructions that name the register, as far as the code runs straight."""
    while (after := graph.after(address)) is not None:
        if graph.flow(address := graph.skip_ahead(after, register)) != Flow.NEXT:
            return
        yield graph.at(address)


def _through_address(follower: Follower, touch: Touch, size: int) -> Iterator[IndirectRead]:
    """The id is lost unless its address is only used to read it, or to reach other fields."""
    uses = follower.values.uses(Start(touch.address, ADDRESS_OF + touch.slot))
    understood = bool(uses)
    for use in uses:
        if use.how not in (How.READ, How.WRITE) or use.stride or use.added:
            understood = False
        elif use.offset < size and use.offset + use.size > 0:
            user = follower.graph.at(use.at)
            access = user.operands[use.slot].access
            if (use.offset, use.size) == (0, size) and access is not Access.WRITE:
                into = use.then.holder if use.then and user.name == "movem" else None
                yield IndirectRead(touch, Touch(use.at, use.slot, size, access), into=into)
            else:
                understood = False
    if not understood:
        yield IndirectRead(touch, None, lost=_ADDRESS_TAKEN)


def _with_neighbours(graph: Graph, touch: Touch, size: int, shift: int) -> Iterator[IndirectRead]:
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
                yield IndirectRead(touch, touch, shift)
                return
    yield IndirectRead(touch, None, lost=_WITH_NEIGHBOURS)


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
