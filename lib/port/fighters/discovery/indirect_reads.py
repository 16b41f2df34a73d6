"""Reads that take the id with its neighbours, or through its address."""

from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.field_accesses import Place, Touch
from port.fighters.discovery.flow import Follower
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Flow, Mode

_MOST_STEPS = 12
_LARGEST_BLOCK = 64  # bytes that one `movem` moves
_ADDRESS_TAKEN = "its address is taken"
_WITH_NEIGHBOURS = "used together with the bytes beside it"


class Sidelong(NamedTuple):
    named: Touch  # the instruction that names the place
    read: Touch | None  # the one to follow from, if that is understood
    shift: int = 0  # how many bits up in its operand the id lies
    lost: str = ""
    into: int | None = None  # the register that a `movem` loads it into


def sidelong_reads(follower: Follower, place: Place) -> Iterator[Sidelong]:
    graph, accesses = follower.graph, follower.accesses
    for touch in accesses.pointing(place):
        if graph.at(touch.address).name != "movem":
            yield _through_address(follower, touch, place.size)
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
                        yield Sidelong(touch, None, lost="stored with the bytes beside it")
                elif touch.access in (Access.READ, Access.MODIFY):
                    yield from _with_neighbours(graph, touch, place.size, shift)


def _in_block(movem: Instruction, touch: Touch, offset: int, size: int) -> Iterator[Sidelong]:
    """The id lies `offset` bytes after the address that a `movem` names."""
    listed = movem.operands[1 - touch.slot].value
    registers = [register for register in range(16) if listed >> register & 1]
    index, within = divmod(offset, movem.size)
    if index >= len(registers):
        return
    if touch.slot:
        yield Sidelong(touch, None, lost="overwritten as part of a block")
    elif within or size != movem.size:
        yield Sidelong(touch, None, lost=_WITH_NEIGHBOURS)
    else:
        yield Sidelong(touch, touch, into=registers[index])


def _next_uses(graph: Graph, address: int, register: int) -> Iterator[Instruction]:
    """The instructions that name the register, as far as the code runs straight."""
    for _ in range(_MOST_STEPS):
        if (after := graph.after(address)) is None or graph.at(after).flow is not Flow.NEXT:
            return
        address = after
        if graph.registers(address)[0] >> register & 1:
            yield graph.at(address)


def _through_address(follower: Follower, touch: Touch, size: int) -> Sidelong:
    graph = follower.graph
    taking = graph.at(touch.address)
    register = taking.operands[-1].register
    if taking.name == "lea" and (user := next(_next_uses(graph, touch.address, register), None)):
        for slot, operand in enumerate(user.operands):
            through = operand.mode in (Mode.INDIRECT, Mode.POSTINC) and operand.register == register
            if through and user.size == size and operand.access in (Access.READ, Access.MODIFY):
                after = graph.after(user.address)
                again = after is not None and follower.liveness.is_argument(after, register)
                read = Touch(user.address, slot, size, operand.access)
                return Sidelong(touch, read, lost=_ADDRESS_TAKEN * again)
    return Sidelong(touch, None, lost=_ADDRESS_TAKEN)


def _with_neighbours(graph: Graph, touch: Touch, size: int, shift: int) -> Iterator[Sidelong]:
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
                yield Sidelong(touch, touch, shift)
                return
    yield Sidelong(touch, None, lost=_WITH_NEIGHBOURS)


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
