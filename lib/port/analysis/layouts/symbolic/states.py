"""Turn a reader's state into the first state of another record's reader."""

from collections.abc import Callable, Iterable, Iterator

from port.analysis.dataflow.forward_transfer import registers_in
from port.analysis.layouts.indirect_reads import IndirectRead
from port.analysis.layouts.symbolic.events import (
    FIELD,
    RESTING,
    STACK,
    VARIABLE,
    Kept,
    Location,
    State,
    Value,
)
from port.analysis.layouts.symbolic.values import (
    BORROWED,
    ENTERED,
    FIXED,
    OWN,
    UNKNOWN,
    Cell,
    Lead,
    Number,
    Pointer,
    Row,
    constant,
    mixed,
)
from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Mode

# Two more registers: the sum that an indexed operand is about to use, and the address that
# stands for the pointer where a run starts.
SUM, ANCHOR = 16, 17
EMPTY: tuple[Value, ...] = (*[UNKNOWN] * SP, Location(STACK, 0), UNKNOWN, UNKNOWN)
_MOST_CALLS = 3
_FRAME = 0x80  # bytes of the stack that go along


def naming(at: int, address: int) -> State:
    """At an instruction that names the address."""
    return State(at, (), (*EMPTY[:ANCHOR], constant(address)), is_fresh=True)


def is_naming(state: State) -> bool:
    return state.registers[ANCHOR] != UNKNOWN


def resting(kept: Kept, value: Value, memory: Iterable[tuple[Kept, Value]] = ()) -> State:
    """The value waits in memory, beside the fields that were copied to the same struct."""
    own = kept.location.register
    copies = [
        (_anywhere(other), copy)
        for other, copy in memory
        if other.location.kind != STACK and other.location.register in (own, -1)
        if isinstance(copy, Number) and copy.operations is not None and copy.fields
    ]
    return State(RESTING, (), EMPTY, ((_anywhere(kept), value), *sorted(copies)))


def _anywhere(kept: Kept) -> Kept:
    return Kept(kept.location._replace(register=-1), kept.size)


def resumed(state: State, at: int, location: Location) -> State:
    """At an instruction that loads a resting value, which it knows as `location`."""
    (kept, value), *copies = state.memory
    memory = {Kept(location, kept.size): value}
    for (place, size), copy in copies:
        # A player's field is also a variable, and the other way round.
        if place.kind == kept.location.kind:
            memory[Kept(location._replace(at=location.at + place.at - kept.location.at), size)] = (
                copy
            )
        elif place.kind != FIELD:
            memory[Kept(place, size)] = copy
    return State(at, (), EMPTY, tuple(sorted(memory.items())), is_fresh=True)


def resumed_within(state: State, it: Instruction, read: IndirectRead) -> State:
    """At an instruction that loads a resting value through an address which it does not name."""
    operand, registers = it.operands[read.use.slot], list(EMPTY)
    first = 0 if operand.mode is Mode.INDIRECT else operand.value
    if operand.mode in (Mode.POSTINC, Mode.PREDEC):
        first = -it.size * (operand.mode is Mode.PREDEC)
    if it.name == "movem" and read.use.then:
        first += it.size * registers_in(it.operands[1]).index(read.use.then.holder)
    location = Location(VARIABLE, first + read.into & BUS_MASK)
    if operand.mode <= Mode.INDEX:
        location = Location(FIELD, first + read.into, operand.register)
        registers[operand.register] = location._replace(at=0)
    if operand.index_size:
        registers[operand.index_register] = constant(0)
    found = resumed(state, it.address, location)
    return found._replace(registers=tuple(registers), is_fresh=False)


def values_of(state: State) -> Iterator[Value]:
    yield from state.registers
    yield from (value for _, value in state.memory)


def lead_of(value: Value) -> Lead | None:
    """A long field is a lead while only steps and a mask of its top byte have changed it."""
    if not isinstance(value, Number):
        return value if isinstance(value, Lead) else None
    if value.operations is None or (cell := value.cells[0]).size != 4 or cell.scope != OWN:
        return None
    offset = 0
    for name, size, by in value.operations:
        if name == "add" and size == 4:
            offset += by - (by >> 31 << 32)
        elif name != "and" or size != 4 or ~by & BUS_MASK:
            return None
    return Lead(cell, None, offset)


def offset_from(lead: Lead, value: Value) -> int | None:
    """How far past the address that the lead's field gives the value is, if it is such."""
    other = lead_of(value)
    return other.offset if other and other._replace(offset=lead.offset) == lead else None


def followed(state: State, lead: Lead) -> tuple[State, tuple[Cell, ...]]:
    """With the lead for its pointer, and the fields that it borrows."""

    def seen(value: Value) -> Value:
        if (offset := offset_from(lead, value)) is not None:
            return Pointer(offset)
        return UNKNOWN if isinstance(value, Pointer) or lead_of(value) else value

    return _moved(state, seen)


def entered(
    state: State, pointer: Pointer, is_program: Callable[[int], bool]
) -> tuple[State, tuple[Cell, ...]]:
    """At the head of a loop, with a new record starting where `pointer` is.

    A number that an earlier round changed is no longer known, so there are few such states.
    """

    def seen(value: Value) -> Value:
        if isinstance(value, Location):
            return value if value.kind == STACK else UNKNOWN
        if not isinstance(value, Number) or lead_of(value):
            return Pointer(0) if value == pointer else UNKNOWN
        if (known := value.constant()) is not None and known > 0xFFFF:
            return value if is_program(known) else UNKNOWN
        for size in (2, 1):
            if (known := value.constant(size)) is not None:
                return value._replace(
                    cells=(Cell(known, size, scope=FIXED),), operations=(ENTERED,)
                )
        if value.operations is None or value.operations[-1:] == (ENTERED,):
            return value
        if ENTERED in value.operations:
            return mixed(value)
        return value._replace(operations=(*value.operations, ENTERED))

    return _moved(state, seen)


def _moved(state: State, seen: Callable[[Value], Value]) -> tuple[State, tuple[Cell, ...]]:
    top = state.registers[SP]
    depth = top.at if isinstance(top, Location) else 0
    registers = [seen(value) for value in state.registers]
    memory = {
        Kept(place._replace(at=place.at - depth * (place.kind == STACK)), size): seen(value)
        for (place, size), value in state.memory
        if state.at == RESTING or (place.kind == STACK and place.at - depth < _FRAME)
    }
    numbers = (value for value in (*registers, *memory.values()) if isinstance(value, Number))
    lent = {cell for n in numbers for cell in n.cells if cell.scope == OWN and not cell.row.stride}

    def borrowed(value: Value) -> Value:
        if isinstance(value, Location) and value.kind == STACK:
            return value._replace(at=value.at - depth)
        if not isinstance(value, Number) or not value.cells or value.cells[0].scope == FIXED:
            return value
        # A borrowed field is known by its place, so one of this record hides an older one.
        cells = {
            Cell(cell.offset, cell.size, Row(), BORROWED)
            for cell in value.cells
            if not cell.row.stride and (cell.scope == OWN or cell._replace(scope=OWN) not in lent)
        }
        return Number(
            value.zeros, value.ones, tuple(sorted(cells)), value.operations if cells else None
        )

    kept = ((place, borrowed(value)) for place, value in memory.items())
    first = State(
        state.at,
        state.calls[-_MOST_CALLS:],
        tuple(map(borrowed, registers)),
        tuple(entry for entry in kept if entry[1] != UNKNOWN),
    )
    return first, tuple(sorted(lent))


def widened(earlier: State, state: State) -> State:
    """Without the numbers that have changed since the last round of a loop."""

    def common(old: Value | None, new: Value) -> Value:
        if old == new or isinstance(new, Pointer):
            return new
        return mixed(new) if isinstance(new, Number) else UNKNOWN

    before = dict(earlier.memory)
    memory = ((kept, common(before.get(kept), value)) for kept, value in state.memory)
    return state._replace(
        registers=tuple(map(common, earlier.registers, state.registers)),
        memory=tuple(entry for entry in memory if entry[1] != UNKNOWN),
        flags=state.flags if state.flags == earlier.flags else None,
    )
