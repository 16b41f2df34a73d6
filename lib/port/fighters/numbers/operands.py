"""Reads and writes operands for the id's transfer function, and forms the addresses of rows."""

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.constants import ABSOLUTE, UNKNOWN, Origin
from port.analysis.dataflow.forward_code import base_of, first_byte
from port.analysis.dataflow.linear import LITERAL
from port.analysis.field_accesses import Place
from port.fighters.numbers.values import (
    THROUGH_POINTER,
    Addend,
    Cell,
    Event,
    Flags,
    Notes,
    Number,
    RowAddress,
    Site,
    Target,
    UseKind,
    Value,
)
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Mode


def constant_of(
    analyses: Analyses, instruction: Instruction, slot: int, calls: tuple[int, ...] = ()
) -> int | None:
    """Of an operand: as it stands, in a register, or in the program's data."""
    operand, program = instruction.operands[slot], analyses.graph.program
    if operand.mode in LITERAL:
        wide = instruction.operands[-1].mode is Mode.AN
        return signed(operand.value, instruction.size) if wide else operand.value
    if operand.mode <= Mode.AN:
        return analyses.origins.constant(instruction.address, operand.register, calls)
    if operand.mode in ABSOLUTE and program.holds(operand.value, 4):
        relative = operand.mode is Mode.PC_DISP
        return program.number(operand.value, instruction.size, "opcode" if relative else "data")
    return None


class Operands:
    """The registers and the stack, as the operands of one instruction see them."""

    _instruction: Instruction

    def __init__(self, analyses: Analyses, notes: Notes, into: int | None) -> None:
        """`into` is the register that gets the id, if the operand that is given is a block."""
        self._analyses, self._graph, self._accesses = analyses, analyses.graph, analyses.accesses
        self._origins, self.notes, self.into = analyses.origins, notes, into
        self.held: dict[int, Value] = {}
        self.calls: tuple[int, ...] = ()
        self.alive = 0  # the ids that can get here
        self.flags: Flags | None = None
        self.given: tuple[int, Value] | None = None  # the operand that is the id

    def note(self, kind: UseKind, value: Number, constant: int | None, holds: int = 0) -> None:
        in_memory = kind == "mask" and self.given and self.given[0] == 1
        detail = "in memory" if in_memory else ""
        event = Event(self._instruction.address, kind, value.curve, constant, holds, detail)
        self.notes.events[event] |= self.alive

    def _lose(self, value: Value | None, why: str) -> None:
        if isinstance(value, Number):
            self.notes.lose(self._instruction.address, why)

    def _set_flags(self, value: Number, other: int | None, swapped: bool = False) -> None:
        self.flags = None
        if other is not None and not value.loose:
            at, size = self._instruction.address, self._instruction.size
            self.flags = Flags(at, value.curve, other, size, swapped)

    def _use(self, value: Value | None, how: str | Place) -> None:
        if isinstance(value, Cell | Target):
            self.notes.cells[value.cell if isinstance(value, Target) else value].add(how)

    def _constant(self, slot: int) -> int | None:
        return constant_of(self._analyses, self._instruction, slot, self.calls)

    def _bases(self, operand: Operand) -> frozenset[Origin]:
        if operand.mode in LITERAL:
            return frozenset([Origin("constant", operand.value, self._instruction.address)])
        if operand.mode > Mode.AN:
            return frozenset([UNKNOWN])
        return self._origins.of(self._instruction.address, operand.register, self.calls)

    def _addend(self, operand: Operand, to: Number) -> Addend:
        register = operand.register if operand.mode <= Mode.AN else None
        return Addend(self._instruction.address, register, to.curve)

    def _row(self, index: Number, bases: frozenset[Origin], offset: int) -> RowAddress:
        relative = any(o.mode is Mode.PC_INDEX for o in self._instruction.operands)
        site = Site(self._instruction.address, index, bases, relative)
        self.notes.sites[site] |= self.alive
        return RowAddress(site, offset)

    def _widened(self, row: RowAddress, more: Number, size: int) -> RowAddress:
        """The id is added a second time, so the rows are longer than they first seemed."""
        index = row.site.index
        curve = index.curve.apply("add", more.curve.apply("extend", size, 4), 4)
        self.notes.widened.add(row.site)
        return self._row(Number(curve, index.loose | more.loose), row.site.bases, row.offset)

    def _address(self, slot: int) -> Value | None:
        """The operand's effective address, if it comes from the id."""
        operand, here = self._instruction.operands[slot], self._instruction.address
        relative = operand.mode is Mode.PC_INDEX
        if not (relative or Mode.INDIRECT <= operand.mode <= Mode.INDEX):
            return None
        base = None if relative else self.held.get(operand.register)
        index = self.held.get(operand.index_register) if operand.index_size else None
        offset, other = (0, -1) if relative else (operand.value, operand.register)
        if isinstance(base, RowAddress) and isinstance(index, Number):
            moved = base._replace(offset=base.offset + offset)
            return self._widened(moved, index, operand.index_size)
        if isinstance(base, RowAddress):
            if operand.mode in (Mode.POSTINC, Mode.INDEX):
                self.notes.whole.add(base)
            if operand.index_size:
                addend = Addend(here, operand.index_register, base.site.index.curve)
                self.notes.addends[base.site].add(addend)
            if operand.mode is Mode.POSTINC:
                stepped = base._replace(offset=base.offset + self._instruction.size)
                self.held[operand.register] = stepped
            return None if operand.index_size else base._replace(offset=base.offset + offset)
        if isinstance(base, Target) or (isinstance(base, Cell) and base.size == 4):
            self._use(base, "follow")
            if operand.mode in (Mode.POSTINC, Mode.PREDEC):
                del self.held[operand.register]
            if index is None:
                return base if isinstance(base, Target) else None
        elif base is not None and index is None:  # the address register is the index
            index, other = base, operand.index_register if operand.index_size else -1
        elif isinstance(index, Number) and operand.index_size == 2:
            index = index._replace(curve=index.curve.apply("extend", 2, 4))
        if index is None:
            return None
        bases = frozenset([Origin("constant", operand.value, here)])
        if other >= 0:
            bases = self._origins.of(here, other, self.calls)
        else:
            offset = 0
        if isinstance(index, Number):
            return self._row(index, bases, offset)
        if isinstance(index, Cell):
            self.notes.cells[index].update(origin.value + offset for origin in bases)
            return Target(index)
        return (
            index._replace(offset=index.offset + offset) if isinstance(index, RowAddress) else None
        )

    def _position(self, slot: int) -> int | None:
        """Where on the stack the operand starts."""
        frames = (base for base in map(base_of, self.held) if base not in (0, SP))
        frame = next(frames, self._graph.frame_register(self._instruction.address))
        return first_byte(self._instruction, slot, frame)

    def _read(self, slot: int) -> Value | None:
        operand, size = self._instruction.operands[slot], self._instruction.size
        if self.given and self.given[0] == slot:
            return self.given[1]
        if operand.mode <= Mode.AN:
            return self.held.get(operand.register)
        if (position := self._position(slot)) is not None:
            for within in range(position, position + size - 1):
                self._lose(self.held.get(within), "read from the stack in another size")
            return self.held.get(position + size - 1)
        if isinstance(row := self._address(slot), RowAddress):
            cell = Cell(*row, size, "opcode" if operand.mode is Mode.PC_INDEX else "data")
            self.notes.cells[cell].add("read")
            return cell
        return None

    def _write(self, slot: int, value: Value | None, again: bool = False) -> None:
        instruction = self._instruction
        operand, size = instruction.operands[slot], instruction.size
        if isinstance(value, Number) and operand.mode is not Mode.AN and instruction.name != "exg":
            self._set_flags(value, 0)
        if operand.mode <= Mode.AN:
            self._keep(operand.register, value)
            if operand.mode is Mode.AN and isinstance(value, Cell) and value.size == 4:
                self._use(value, "follow")
        elif (position := self._position(slot)) is not None:
            self._keep(position + size - 1, value, size)
        elif self.given and self.given[0] == slot:
            if isinstance(value, Number) and instruction.name not in ("and", "andi", "bclr"):
                self.note("changed", value, None)
        else:
            if not again:
                self._address(slot)
            self._store(slot, value)

    def _store(self, slot: int, value: Value | None) -> None:
        instruction, place = self._instruction, None
        operand = instruction.operands[slot]
        if (variable := self._accesses.variable(instruction.address, slot)) is not None:
            place = Place(False, variable, instruction.size)
        elif operand.mode is Mode.DISP:
            place = Place(True, operand.value, instruction.size)
        elif isinstance(value, Cell) and operand.mode in (Mode.INDIRECT, Mode.POSTINC):
            place = self._origins.pointed_at(instruction.address, slot)
        if isinstance(value, RowAddress):
            self.notes.whole.add(value)
        elif isinstance(value, Number) and place:
            self.notes.copies[instruction.address, place] = value
        elif isinstance(value, Number):
            self.notes.buffered[instruction.address] = value
            self._lose(value, THROUGH_POINTER)
        elif place:
            self._use(value, place)

    def _keep(self, key: int, value: Value | None, size: int = 1) -> None:
        for covered in range(key - size + 1, key + 1):
            self.held.pop(covered, None)
        if value is not None:
            self.held[key] = value
            if isinstance(value, RowAddress) and key > SP:
                self.notes.whole.add(value)
