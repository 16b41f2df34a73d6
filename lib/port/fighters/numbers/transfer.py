"""The transfer function for the id: what an instruction does to the values that come from it."""

from port.analysis.dataflow.forward_code import STACK
from port.analysis.dataflow.forward_transfer import VALUE_OF, registers_in
from port.fighters.numbers.operands import Operands
from port.fighters.numbers.values import Cell, Number, RowAddress, Target, Value
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Access, Mode

_ARITHMETIC = {
    **dict.fromkeys(("add", "adda", "addi", "addq"), "add"),
    **dict.fromkeys(("sub", "suba", "subi", "subq"), "sub"),
    **{"and": "and", "andi": "and", "or": "or", "ori": "or", "eor": "eor", "eori": "eor"},
    **{"mulu": "mul", "muls": "mul", "divu": "div", "divs": "div"},
    **{"lsl": "left", "asl": "left", "lsr": "right", "asr": "right", "rol": "rol", "ror": "ror"},
}
_ODD = "goes into arithmetic that is not followed"


class IdTransfer(Operands):
    """Runs one instruction on the values in `held`. It sets `flags`, and adds to `notes`."""

    def run(
        self, instruction: Instruction, held: dict[int, Value], alive: int, calls: tuple[int, ...]
    ) -> None:
        self._instruction, self.flags, self.alive, self.calls = instruction, None, alive, calls
        self.held, lowest = held, min(held, default=0)
        self.given = (lowest - VALUE_OF, held.pop(lowest)) if lowest < 0 else None
        name, operands, size = instruction.name, instruction.operands, instruction.size
        if name in ("move", "movea", "moveq"):
            value = self._read(0)
            if isinstance(value, Number):
                value = value._replace(curve=value.curve.apply("keep", 0, size))
            self._write(1, value)
        elif name == "lea":
            self._lea()
        elif name == "pea":
            self._keep(STACK - 1, self._address(0), 4)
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
        elif name in ("link", "unlk"):
            held.pop(operands[0].register, None)
        else:
            self._other()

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
        if to.register == SP:
            return
        if isinstance(value, Number) and source.mode is Mode.DISP and abs(source.value) < 0x100:
            self._write(1, value._replace(curve=value.curve.apply("add", source.value, 4)))
        else:
            self._write(1, self._address(0))

    def _arithmetic(self, operation: str) -> None:
        to = self._instruction.operands[1]
        if to.mode is Mode.AN and to.register == SP:
            return
        second, first = self._read(0), self._read(1)
        result: Value | None = None
        if isinstance(first, RowAddress) and isinstance(second, Number) and operation == "add":
            result = self._widened(first, second, self._instruction.size)
        elif isinstance(first, Number) and isinstance(second, Number) and operation[:2] != "ro":
            curve = first.curve.apply(operation, second.curve, self._size(operation))
            result = Number(curve, first.loose | second.loose)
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
                    addend = self._addend(self._instruction.operands[1 - mine], value.site.index)
                    self.notes.addends[value.site].add(addend)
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
                return value._replace(loose=value.loose | {self._addend(other, value)})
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
        # An offset stays one when a second index is added to it.
        is_index = operation == "add" and cell.size == 2 and self._constant(other) is None
        return cell if is_index else None

    def _compare(self) -> None:
        values = [self._read(slot) for slot in range(len(self._instruction.operands))]
        if isinstance(values[-1], Number):
            self._set_flags(values[-1], self._constant(0) if len(values) == 2 else 0)
        elif isinstance(values[0], Number):
            self._set_flags(values[0], self._constant(1), swapped=True)
        for slot, value in enumerate(values):
            if isinstance(value, Number) and self.flags is None:
                self.notes.compared.add((self._instruction.address, slot))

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
        registers = registers_in(operands[loads])
        position = self._position(int(not loads))
        row = None if position is not None else self._address(int(not loads))
        if isinstance(row, RowAddress):
            self.notes.whole.add(row)
        for index, register in enumerate(registers):
            last = None if position is None else position + size * (index + 1) - 1
            if loads and self.given and register == self.into:
                self._keep(register, self.given[1])
            elif loads:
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
