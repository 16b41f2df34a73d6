"""What one instruction does to the values that come from the id."""

from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Access, Mode
from port.measure.discovery.accesses import Accesses, Place
from port.measure.discovery.graph import Graph
from port.measure.discovery.model import UseKind
from port.measure.discovery.origins import UNKNOWN, Origin, Origins
from port.measure.discovery.values import (
    Cell,
    Event,
    Flags,
    Notes,
    Number,
    RowAddress,
    Site,
    Target,
    Value,
)

# Values are held by register number, or by the position on the stack of their last byte.
STACK, FRAME = 1 << 20, 1 << 21
_ARITHMETIC = {
    **dict.fromkeys(("add", "adda", "addi", "addq"), "add"),
    **dict.fromkeys(("sub", "suba", "subi", "subq"), "sub"),
    **{"and": "and", "andi": "and", "or": "or", "ori": "or", "eor": "eor", "eori": "eor"},
    **{"mulu": "mul", "muls": "mul", "divu": "div", "divs": "div"},
    **{"lsl": "left", "asl": "left", "lsr": "right", "asr": "right", "rol": "rol", "ror": "ror"},
}
_LITERAL = (Mode.IMMEDIATE, Mode.QUICK)
_ODD = "goes into arithmetic that is not followed"


class Machine:
    """Set its state, then `run` an instruction. It adds to `notes`."""

    def __init__(self, graph: Graph, accesses: Accesses, origins: Origins, notes: Notes) -> None:
        self._graph, self._accesses, self._origins, self.notes = graph, accesses, origins, notes
        self.held: dict[int, Value] = {}
        self.sp = STACK
        self.frame: tuple[int | None, int] = None, FRAME  # the register, and where it points
        self.calls: tuple[int, ...] = ()
        self.alive = 0  # the ids that can get here
        self.flags: Flags | None = None
        self.given: tuple[int, Number] | None = None  # the operand that is the id

    def run(self, instruction: Instruction) -> None:
        self._instruction, self.flags = instruction, None
        name, operands, size = instruction.name, instruction.operands, instruction.size
        if name in ("move", "movea"):
            value = self._read(0)
            if isinstance(value, Number):
                value = value._replace(curve=value.curve.apply("keep", 0, size))
            self._write(1, value)
        elif name == "lea":
            self._lea()
        elif name == "pea":
            self.sp -= 4
            self._keep(self.sp + 3, self._address(0), 4)
        elif name in _ARITHMETIC and len(operands) == 2:
            self._arithmetic(_ARITHMETIC[name])
        elif name in ("cmp", "cmpa", "cmpi", "tst"):
            self._compare()
        elif name in ("btst", "bset", "bclr", "bchg"):
            self._bit()
        elif name == "ext":
            if isinstance(value := self._read(0), Number):
                self._write(0, value._replace(curve=value.curve.apply("extend", size // 2, size)))
        elif name == "swap" and isinstance(value := self._read(0), Number):
            self._write(0, value._replace(curve=value.curve.apply("ror", 16, 4)))
        elif (
            name == "neg"
            and isinstance(value := self.held.get(operands[0].register), Number)
            and operands[0].mode is Mode.DN
        ):
            self._write(0, value._replace(curve=value.curve.apply("from", 0, size)))
        elif name == "exg":
            first, second = self._read(0), self._read(1)
            self._write(0, second)
            self._write(1, first)
        elif name == "movem":
            self._movem()
        elif name in ("jmp", "jsr"):
            self._jump()
        elif name == "link":
            self.frame = operands[0].register, self.sp - 4
            self.sp += signed(operands[1].value, 2) - 4
        elif name == "unlk":
            self.sp, self.frame = self.frame[1] + 4, (None, FRAME)
        else:
            self._other()

    def note(self, kind: UseKind, value: Number, constant: int | None, holds: int = 0) -> None:
        in_memory = kind == "mask" and self.given and self.given[0] == 1
        detail = "in memory" if in_memory else ""
        event = Event(self._instruction.address, kind, value.curve, constant, holds, detail)
        self.notes.events[event] |= self.alive

    def _lose(self, value: Value | None, why: str) -> None:
        if isinstance(value, Number):
            self.notes.lose(self._instruction.address, why)

    def _other(self) -> None:
        for slot, operand in enumerate(self._instruction.operands):
            if operand.access in (Access.READ, Access.MODIFY):
                self._use(value := self._read(slot), "number")
                self._lose(value, "counts a loop" if self._instruction.name[:2] == "db" else _ODD)
            if operand.access in (Access.WRITE, Access.MODIFY):
                self._write(slot, None, again=operand.access is Access.MODIFY)

    def _lea(self) -> None:
        source, to = self._instruction.operands
        value = self.held.get(source.register)
        if to.register == SP == source.register:
            self.sp += source.value
        elif isinstance(value, Number) and source.mode is Mode.DISP and abs(source.value) < 0x100:
            self._write(1, value._replace(curve=value.curve.apply("add", source.value, 4)))
        else:
            self._write(1, self._address(0))

    def _arithmetic(self, operation: str) -> None:
        source, to = self._instruction.operands
        if to.mode is Mode.AN and to.register == SP:
            amount = signed(source.value, self._instruction.size) * (source.mode in _LITERAL)
            self.sp += amount if operation == "add" else -amount
            return
        second, first = self._read(0), self._read(1)
        result: Value | None = None
        if isinstance(first, RowAddress) and isinstance(second, Number) and operation == "add":
            result = self._widened(first, second, self._instruction.size)
        elif isinstance(first, Number) and isinstance(second, Number) and operation[:2] != "ro":
            curve = first.curve.apply(operation, second.curve, self._size(operation))
            result = Number(curve, first.loose or second.loose)
        elif first is not None or second is not None:
            mine = int(first is not None)
            value = first if first is not None else second
            if first is not None and second is not None:
                for each in (first, second):
                    self._use(each, "number")
                    self._lose(each, _ODD)
                rows = [v for v in (first, second) if isinstance(v, RowAddress)]
                self.notes.whole.update(rows)
            elif isinstance(value, Number):
                result = self._computed(operation, value, mine)
            elif isinstance(value, RowAddress) and operation == "add":
                if (amount_added := self._constant(1 - mine)) is None:
                    self.notes.whole.add(value)
                else:
                    result = value._replace(offset=value.offset + amount_added)
            elif isinstance(value, Cell):
                result = self._offset_by(value, operation, 1 - mine)
        self._write(1, result, again=True)
        if isinstance(first, Number) and operation == "sub" and to.mode is not Mode.AN:
            self._set_flags(first, self._constant(0))

    def _size(self, operation: str) -> int:
        wide = operation == "mul" or self._instruction.operands[1].mode is Mode.AN
        return 4 if wide else self._instruction.size

    def _computed(self, operation: str, value: Number, mine: int) -> Value | None:
        instruction, size = self._instruction, self._size(operation)
        other, constant = instruction.operands[1 - mine], self._constant(1 - mine)
        if operation in ("left", "right", "rol", "ror") and not mine:
            self.note("bit_set", value, constant, 8 * size)
            return None
        if operation == "add" and size == 4:
            curve = value.curve.apply("extend", instruction.size if not mine else 4, 4)
            bases = self._bases(other)
            near = all(base.kind == "constant" and abs(base.value) < 0x100 for base in bases)
            known = any(base.kind != "unknown" for base in bases)
            if not near and (known or other.mode is Mode.AN or instruction.name == "adda"):
                return self._row(value._replace(curve=curve), bases, 0)
        if constant is None:
            if operation in ("add", "or"):
                return value._replace(loose=True)
            self._lose(value, _ODD)
            return None
        operation = "from" if operation == "sub" and not mine else operation
        result = value._replace(curve=value.curve.apply(operation, constant, size))
        if operation == "and":
            self.note("mask", result, constant & ((1 << 8 * size) - 1))
        return result

    def _offset_by(self, cell: Cell, operation: str, other: int) -> Value | None:
        operand = self._instruction.operands[other]
        if operation == "and" and self._constant(other) in (0xFF, 0xFFFF, 0xFFFFFF):
            return cell
        if operation == "add" and self._size(operation) == 4:
            if cell.size < 4:
                self.notes.cells[cell].update(base.value for base in self._bases(operand))
                return Target(cell)
            if self._instruction.operands[1].mode is Mode.AN:
                self._use(cell, "follow")
                return None
        self._use(cell, "number")
        return None

    def _compare(self) -> None:
        values = [self._read(slot) for slot in range(len(self._instruction.operands))]
        if isinstance(values[-1], Number):
            self._set_flags(values[-1], self._constant(0) if len(values) == 2 else 0)
        elif isinstance(values[0], Number):
            self._set_flags(values[0], self._constant(1), swapped=True)
        for slot, value in enumerate(values):
            if isinstance(value, Number) and self.flags is None:
                self.notes.compared.add((self._instruction.address, slot))

    def _set_flags(self, value: Number, other: int | None, swapped: bool = False) -> None:
        self.flags = None
        if other is not None and not value.loose:
            at, size = self._instruction.address, self._instruction.size
            self.flags = Flags(at, value.curve, other, size, swapped)

    def _bit(self) -> None:
        name, to = self._instruction.name, self._instruction.operands[1]
        bit, value = self._read(0), self._read(1)
        width = 32 if to.mode is Mode.DN else 8
        result = None
        if isinstance(bit, Number):
            bits = self._constant(1) if name == "btst" else None
            self.note("bit_set", bit, bits and bits & ((1 << width) - 1), width)
        elif isinstance(value, Number) and (number := self._constant(0)) is not None:
            chosen = 1 << number % width
            if name == "btst":
                ids = value.curve.apply("and", chosen, 4).holds("ne", 0, 4)
                self.note("bit_test", value, chosen, ids or 0)
            elif name == "bclr":
                result = value._replace(curve=value.curve.apply("and", ~chosen, 4))
                self.note("mask", result, ~chosen & 0xFF)
            else:
                operation = "or" if name == "bset" else "eor"
                result = value._replace(curve=value.curve.apply(operation, chosen, 4))
        else:
            self._lose(value, _ODD)
        if name != "btst":
            self._write(1, result, again=True)

    def _movem(self) -> None:
        operands, size = self._instruction.operands, self._instruction.size
        loads = operands[1].mode is Mode.LIST
        registers = [r for r in range(16) if operands[loads].value >> r & 1]
        position = self._position(operands[not loads], size * len(registers))
        row = None if position is not None else self._address(int(not loads))
        if isinstance(row, RowAddress):
            self.notes.whole.add(row)
        for index, register in enumerate(registers):
            last = None if position is None else position + size * (index + 1) - 1
            if loads:
                self._keep(register, None if last is None else self.held.get(last))
            elif last is not None:
                self._keep(last, self.held.get(register), size)
            else:
                self._lose(self.held.get(register), "stored in a block")

    def _jump(self) -> None:
        operand = self._instruction.operands[0]
        value = self.held.get(operand.register) if operand.mode is Mode.INDIRECT else None
        value = value if isinstance(value, Cell) else self._address(0)
        self.jump_to(value)

    def jump_to(self, value: Value | None) -> None:
        if isinstance(value, RowAddress):
            self.notes.ladders.add(value)
        self._use(value, "jump")

    def _use(self, value: Value | None, how: str | Place) -> None:
        if isinstance(value, Cell | Target):
            self.notes.cells[value.cell if isinstance(value, Target) else value].add(how)

    def _constant(self, slot: int) -> int | None:
        instruction = self._instruction
        operand, program = instruction.operands[slot], self._graph.program
        if operand.mode in _LITERAL:
            wide = instruction.operands[-1].mode is Mode.AN
            return signed(operand.value, instruction.size) if wide else operand.value
        if operand.mode <= Mode.AN:
            return self._origins.constant(instruction.address, operand.register, self.calls)
        if operand.mode in (Mode.LONG, Mode.PC_DISP) and program.holds(operand.value, 4):
            relative = operand.mode is Mode.PC_DISP
            return program.number(operand.value, instruction.size, "opcode" if relative else "data")
        return None

    def _bases(self, operand: Operand) -> frozenset[Origin]:
        if operand.mode in _LITERAL:
            return frozenset([Origin("constant", operand.value, self._instruction.address)])
        if operand.mode > Mode.AN:
            return frozenset([UNKNOWN])
        return self._origins.of(self._instruction.address, operand.register, self.calls)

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
        return self._row(Number(curve, index.loose or more.loose), row.site.bases, row.offset)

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

    def _position(self, operand: Operand, size: int, again: bool = False) -> int | None:
        """Where on the stack the operand is. This pushes and pops, unless it is asked `again`."""
        if not Mode.INDIRECT <= operand.mode <= Mode.DISP:
            return None
        if operand.register != SP:
            return self.frame[1] + operand.value if operand.register == self.frame[0] else None
        whole = size + size % 2
        if operand.mode is Mode.POSTINC:
            self.sp += 0 if again else whole
            return self.sp - whole
        if operand.mode is Mode.PREDEC and not again:
            self.sp -= whole
        return self.sp + operand.value

    def _read(self, slot: int) -> Value | None:
        operand, size = self._instruction.operands[slot], self._instruction.size
        if self.given and self.given[0] == slot:
            return self.given[1]
        if operand.mode <= Mode.AN:
            return self.held.get(operand.register)
        if (position := self._position(operand, size)) is not None:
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
        elif (position := self._position(operand, size, again)) is not None:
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
        if isinstance(value, RowAddress):
            self.notes.whole.add(value)
        elif isinstance(value, Number) and place:
            self.notes.copies[instruction.address, place] = value
        elif isinstance(value, Number):
            self._lose(value, "stored through a pointer")
        elif place:
            self._use(value, place)

    def _keep(self, key: int, value: Value | None, size: int = 1) -> None:
        for covered in range(key - size + 1, key + 1):
            self.held.pop(covered, None)
        if value is not None:
            self.held[key] = value
            if isinstance(value, RowAddress) and key > SP:
                self.notes.whole.add(value)
