"""Symbolic operands: form addresses, load and store, and note what that does with a record."""

from math import gcd

from port.analysis.dataflow.index_ranges import spread
from port.analysis.layouts.symbolic.environment import Environment, Ports, overlap
from port.analysis.layouts.symbolic.events import (
    FIELD,
    IN_ARRAY,
    STACK,
    VARIABLE,
    Drawn,
    Escape,
    Event,
    Flags,
    Guard,
    Kept,
    Link,
    Location,
    Meaning,
    State,
    Step,
    Used,
    Value,
    Written,
)
from port.analysis.layouts.symbolic.states import ANCHOR, SUM, lead_of, resting
from port.analysis.layouts.symbolic.values import (
    LONG,
    OWN,
    UNKNOWN,
    Cell,
    Lead,
    Number,
    Pointer,
    Row,
    applied,
    constant,
    linear,
    mixed,
    narrowed,
    read_from,
    written_into,
)
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k.decode import SP, Instruction, signed
from port.m68k.forms import (
    AN,
    DISP,
    IMMEDIATE,
    INDEX,
    INDIRECT,
    PC_DISP,
    PC_INDEX,
    POSTINC,
    PREDEC,
    QUICK,
    Access,
)

SPRITE_WORDS: tuple[Meaning, ...] = ("x", "y", "tile", "attributes")
ADDED = Row(-1)  # a sum in a data register, which is an address only if it is used as one
_SOME_FIELD = Location(FIELD, 0, IN_ARRAY)  # of a struct, chosen by the record
_FRAME_BASE = -0x10000  # where a frame pointer that was set before the run is taken to point
_SUBSTRUCT = 0x10  # a further displacement from a field's address is into another struct
_VIDEO = Range(0x700000, 0x930000)  # object RAM, the video registers and video RAM
_SHORT_TABLE = 0x400


class Operands:
    """The registers and memory of one straight run of instructions."""

    it: Instruction

    def __init__(self, env: Environment, ports: Ports, modulus: int, state: State) -> None:
        """With a `modulus`, the pointer is to hardware, and only its phase is kept."""
        self.env, self.ports, self.modulus = env, ports, modulus
        self.registers, self.memory = list(state.registers), dict(state.memory)
        self.calls, self.is_exposed = state.calls, state.is_exposed
        self.flags: Flags | None = state.flags
        self.guard: Guard = ()
        self.step = Step([], [])

    def note(self, event: Event) -> None:
        self.step.events.append((self.guard, event))

    def use(
        self, value: Value, meaning: Meaning, table: int | None = None, kept: Kept | None = None
    ) -> None:
        if isinstance(value, Number):
            for cell in value.fields:
                self.note(Used(cell, meaning, self.it.address, value.operations, table, kept))

    def as_number(self, value: Value, size: int) -> Number:
        """For arithmetic that gives no address."""
        if isinstance(value, Number):
            return narrowed(value, size)
        if not isinstance(value, Location):
            self.note(Escape("computed", self.it.address))
        return UNKNOWN

    def plus(self, value: Value, by: int) -> Value:
        if not by:
            return value
        if isinstance(value, Pointer):
            offset = value.offset + by
            return Pointer(offset % self.modulus if self.modulus else offset, value.row)
        if isinstance(value, Lead):
            return value._replace(offset=value.offset + by)
        if isinstance(value, Location):
            return value._replace(at=value.at + by)
        if (operations := value.operations) and operations[-1][0] == "base":
            return value._replace(
                operations=(*operations[:-1], ("base", 4, operations[-1][2] + by))
            )
        return value if value == UNKNOWN else applied(value, ("add", 4, by & LONG))

    def named(self, address: int) -> Value:
        anchor = self.registers[ANCHOR]
        is_anchor = isinstance(anchor, Number) and anchor.constant(3) == address & BUS_MASK
        return Pointer(0) if is_anchor else constant(address)

    def address(self, slot: int, size: int) -> Value:
        """Where a memory operand is. It steps the register, if the operand does."""
        mode, access, register, shift, index, index_size = self.it.operands[slot]
        if index_size:
            if (formed := self.registers[SUM]) != UNKNOWN:
                self.registers[SUM] = UNKNOWN
                return formed
            if mode is PC_INDEX:
                return self.sum(self.named(shift), None, self.registers[index], index, index_size)
            base = self.registers[register]
            return self.sum(base, register, self.registers[index], index, index_size, shift)
        if mode > INDEX:
            return self.named(shift)
        base = self.registers[register]
        if mode is POSTINC or mode is PREDEC:
            size = max(size, 2) if register == SP else size
            moved = self.plus(base, size if mode is POSTINC else -size)
            # A constant that is stepped would give a new state in every round.
            is_plain = isinstance(base, Number) and self._in_program(base)
            self.registers[register] = UNKNOWN if is_plain else moved
            return base if mode is POSTINC else moved
        if isinstance(base, Location):
            if base.kind == STACK or abs(shift) < _SUBSTRUCT:
                return self.plus(base, shift)
        elif not isinstance(base, Number) or base.fields or base.is_looked_up:
            return self.plus(base, shift)
        elif (variable := self.env.variable(self.it.address, slot)) is not None:
            return self.named(variable)
        elif (known := base.constant()) is not None:
            if (
                mode is INDIRECT
                or access is Access.ADDRESS
                or known & BUS_MASK not in self.env.program.ram
            ):
                return self.plus(base, shift)
        elif register == self.env.graph.frame_register(self.it.address):
            return Location(STACK, _FRAME_BASE + shift)
        is_step = access is Access.ADDRESS and register == self.it.operands[-1].register
        return (
            UNKNOWN
            if is_step or (mode is not DISP and access > Access.MODIFY)
            else Location(FIELD, shift, register)
        )

    def _in_program(self, number: Number) -> bool:
        known = number.constant()
        return known is not None and self.env.program.holds(known & BUS_MASK)

    def sum(
        self,
        base: Value,
        held: int | None,
        index: Value,
        register: int | None,
        size: int,
        shift: int = 0,
    ) -> Value:
        """`base + index + shift`. The first two are in the registers `held` and `register`."""
        if isinstance(index, Pointer) and size == 4 and isinstance(base, Number):
            return Pointer(index.offset + shift, Row(1))
        index = self.as_number(index, size)
        whole = index if size == 4 or index == UNKNOWN else applied(index, ("extend", 4, size))
        if isinstance(base, Pointer):
            return self._past_pointer(base, whole, register, shift)
        if isinstance(base, Location):
            if base.kind == FIELD and (known := whole.constant()) is not None:
                return self.plus(base, signed(known, 4) + shift)
            self.use(index, "index")
            return (
                Location(VARIABLE, base.at + shift, IN_ARRAY) if base.kind == VARIABLE else UNKNOWN
            )
        base, at = self.as_number(base, 4), self.it.address
        if base.fields:
            return mixed(base)
        known = base.constant()
        if known is None and index.cells and held is not None:
            known = self.env.base(at, held)
        if index.fields and held is not None and self._is_struct(held, known):
            self.use(index, "struct_offset")
            return _SOME_FIELD
        table = None if known is None else known + shift & BUS_MASK
        self.use(index, "jump" if table in self.env.jump_tables else "index", table)
        if table is None:
            return UNKNOWN
        if table in self.env.program.ram:
            return Location(VARIABLE, table, IN_ARRAY)
        if not self.env.program.holds(table):
            return constant(table)
        is_exact = whole.operations is not None and whole.cells[0].size < 4
        return applied(whole, ("base", 4, table)) if is_exact else UNKNOWN

    def _is_struct(self, register: int, known: int | None) -> bool:
        if known is not None:
            return known & BUS_MASK in self.env.structs
        writes = any(
            o.index_size and o.access in (Access.WRITE, Access.MODIFY) for o in self.it.operands
        )
        return writes or self.env.is_struct(self.it.address, register)

    def _past_pointer(
        self, base: Pointer, index: Number, register: int | None, shift: int
    ) -> Value:
        if self.modulus:
            return self.plus(base, shift)
        if index.operations is not None and (cell := index.cells[0]).scope == OWN:
            line = linear(cell.size, index.operations, 4)
            if line and base.row in (cell.row, Row()):
                origin, rest = self.plus(base, line.add), shift
                if self.it.name == "lea":
                    origin, rest = self.plus(origin, shift), 0
                assert isinstance(origin, Pointer)
                return Lead(cell, origin, rest, line.scale, line.signed, line.mask)
        self.use(index, "index")
        row = self._row(index, register)
        if base.row.stride:
            row = Row(gcd(base.row.stride, row.stride))
        return Pointer(base.offset + shift, row)

    def _row(self, index: Number, register: int | None) -> Row:
        """By the bits that are known here. What callers happen to pass says nothing of the data."""
        if index.constant(2) is not None or not (possible := ~index.zeros & 0xFFFF):
            return Row(1)
        stride = possible & -possible
        if register is not None and stride > 1:
            wider = spread(self.env.graph, self.it.address, register).stride
            stride = wider if wider & -wider == stride else stride
        return Row(stride, possible // stride + 1 if possible < _SHORT_TABLE else 0)

    def get(self, slot: int, size: int) -> Value:
        operand = self.it.operands[slot]
        if operand.mode <= AN:
            return self.registers[operand.register]
        if operand.mode is IMMEDIATE:
            return self.named(operand.value) if size == 4 else constant(operand.value)
        if operand.mode is QUICK:
            return constant(operand.value & LONG)
        if operand.mode > IMMEDIATE:
            return UNKNOWN
        return self.load(self.address(slot, size), size, operand.mode in (PC_DISP, PC_INDEX))

    def load(self, address: Value, size: int, is_fetched: bool = False) -> Value:
        if isinstance(address, Pointer):
            if self.modulus:
                return UNKNOWN
            cell = Cell(address.offset, size, Row(1) if address.row == ADDED else address.row)
            self.note(Used(cell, "read", self.it.address))
            if is_fetched:
                self.note(Escape("fetched", self.it.address))
            return read_from(cell)
        if isinstance(address, Number):
            if (operations := address.operations) and operations[-1][0] == "base":
                table = self.env.table(operations[-1][2], is_fetched)
                return Number(0, 0, address.cells, (*operations[:-1], ("lookup", size, table)))
            self.use(address, "address")
        location = self._location(address)
        if location and size == 4 and location.kind != STACK:
            # Another register, or an absolute address, may name the same struct.
            stored = (k.location for k in self.stored_pointers() if k.location != location)
            self.is_exposed |= any(p.kind != location.kind or p.at == location.at for p in stored)
        return self._recall(location, size) if location and self.memory else UNKNOWN

    def stored_pointers(self) -> list[Kept]:
        held = self.memory.items()
        return [k for k, v in held if isinstance(v, Pointer) and k.location.kind != STACK]

    def _location(self, address: Value) -> Location | None:
        if isinstance(address, Number) and (known := address.constant(3)) is not None:
            return Location(VARIABLE, known) if known in self.env.program.ram else None
        return address if isinstance(address, Location) else None

    def _recall(self, location: Location, size: int) -> Value:
        if (location.kind, location.register) == (VARIABLE, IN_ARRAY):
            location = location._replace(register=-1)
        parts = []
        for kept, value in self.memory.items():
            if (into := overlap(kept, location, size)) is None:
                continue
            is_whole = not into and size == kept.size
            if not isinstance(value, Number):
                if is_whole:
                    return value
                continue
            if not is_whole and not (value.is_plain and 0 <= into <= kept.size - size):
                parts.append(value)
                continue
            if not is_whole:
                extra = kept.size - value.cells[0].size  # a byte was widened before it was stored
                value = (
                    mixed(value)
                    if extra or not value.fields
                    else read_from(value.cells[0].part(into, size))
                )
            is_copy = location.kind != STACK and any(
                isinstance(v, Pointer) for v in self.memory.values()
            )
            return mixed(value) if is_copy and self.env.is_counter(*location[:2], size) else value
        return mixed(*parts)

    def put(self, slot: int, value: Value, size: int, address: Value | None = None) -> None:
        operand = self.it.operands[slot]
        if operand.mode > IMMEDIATE:
            return
        if operand.mode > AN:
            self.store(self.address(slot, size) if address is None else address, value, size)
        elif size == 4:
            self.registers[operand.register] = value
        else:
            old, new = self.registers[operand.register], self.as_number(value, size)
            old = old if isinstance(old, Number) else UNKNOWN
            self.registers[operand.register] = written_into(old, new, size)

    def store(self, address: Value, value: Value, size: int, skipped: int = 0) -> None:
        """`skipped` bytes were stored before by the same instruction."""
        at = self.it.address
        if size < 4:
            value = self.as_number(value, size)
        if isinstance(address, Pointer):
            known = value.constant(size) if isinstance(value, Number) else None
            if not skipped:
                self.note(Written(address.offset, size, at, self.calls, known))
            return
        if isinstance(address, Number):
            self.use(address, "address")
        if self._output(value, size, skipped):
            return
        if (location := self._location(address)) is None:
            port = address.constant(3) if isinstance(address, Number) else None
            is_video = port is not None and port in _VIDEO
            self.use(value, "port" if is_video else "copied" if port is None else "handed")
            if isinstance(value, Pointer | Lead) and not is_video:
                self.note(Escape("lost", at))
            return
        self._keep(Kept(location, size), value)

    def _keep(self, kept: Kept, value: Value) -> None:
        location, at = kept.location, self.it.address
        for other in [
            each for each in self.memory if overlap(each, location, kept.size) is not None
        ]:
            old = self.memory.pop(other)
            is_replaced = isinstance(old, Pointer) and old != value and location.kind != STACK
            if is_replaced and (self.is_exposed or other != kept):
                self.step.states.append((self.guard, resting(other, old, self.memory.items())))
            if (
                isinstance(old, Number)
                and old.is_plain
                and old.fields
                and old.cells[0].size == other.size
            ):
                for n in range(other.size):
                    byte = Kept(other.location._replace(at=other.location.at + n), 1)
                    if overlap(byte, location, kept.size) is None:
                        self.memory[byte] = read_from(old.cells[0].part(n, 1))
        if location.kind == STACK:
            if value != UNKNOWN:
                self.memory[kept] = value
            return
        is_any_field = (location.kind, location.register) == (FIELD, IN_ARRAY)
        self.use(value, "stored", kept=None if is_any_field else kept)
        lead = lead_of(value)
        if location.register == IN_ARRAY:
            if lead or isinstance(value, Pointer):
                self.note(Escape("lost", at))
        elif lead:
            self.note(Link(lead._replace(offset=0), resting(kept, Pointer(lead.offset)), at))
        elif isinstance(value, Pointer):
            if value.row != ADDED:
                self.memory[kept] = value
        elif isinstance(value, Number) and value.operations is not None and value.fields:
            self.memory[kept] = value

    def _output(self, value: Value, size: int, skipped: int) -> bool:
        """Is this one of the stores to hardware that were found beforehand?"""
        meanings = {
            meaning
            for calls, meaning in self.ports.get(self.it.address, ())
            if all(a == b for a, b in zip(calls[::-1], self.calls[::-1], strict=False))
        }
        for first in sorted(meanings):
            number = self.as_number(value, size)
            if first not in SPRITE_WORDS:
                self.use(number, first)
                continue
            words = [mixed(number)] if size == 1 else [number]
            if size == 4:
                words = [narrowed(applied(number, ("swap", 4, 0)), 2), narrowed(number, 2)]
            for n, word in enumerate(words, SPRITE_WORDS.index(first) + skipped // 2):
                self.use(word, SPRITE_WORDS[n % 4])
                self.note(Drawn(SPRITE_WORDS[n % 4], word, self.it.address, self.calls))
        return bool(meanings)
