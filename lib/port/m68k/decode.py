"""Decode one instruction, with its operands."""

import functools
from typing import NamedTuple

from port.core.address import BUS_MASK
from port.m68k.forms import FORMS, Access, Flow, InstructionForm, Mode
from port.m68k.table import table

SP = 15
_RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX, Mode.BRANCH8, Mode.BRANCH16)


class Operand(NamedTuple):
    mode: Mode
    access: Access
    register: int  # 0-7 are d0-d7, 8-15 a0-a7
    # A displacement (signed), a number, a bit for each register of a list, or for absolute,
    # pc-relative and branch operands the 24-bit address.
    value: int = 0
    index_register: int = 0
    index_size: int = 0


class Instruction(NamedTuple):
    address: int
    length: int
    name: str
    size: int
    flow: Flow
    operands: tuple[Operand, ...]
    opcode: int  # the first word

    def extension(self, slot: int) -> int:
        """Where the operand's extension words start, counted from the first word."""
        return int(table().at.item(slot, self.opcode))


def signed(value: int, size: int) -> int:
    """The low `size` bytes of `value`, as a signed number."""
    sign = 1 << (8 * size - 1)
    return (value & (2 * sign - 1) ^ sign) - sign


class _Shape(NamedTuple):
    """What a first word decides."""

    form: InstructionForm
    length: int  # 0 if it is no instruction
    relative: bool  # an operand depends on the instruction's address
    operands: tuple[tuple[Operand, int], ...]  # with where their extensions are, or 0


@functools.cache
def _shape(word: int) -> _Shape:
    known = table()
    form = FORMS[known.form.item(word)]
    quick = {"1-8": (word >> 9 & 7) or 8, "byte": signed(word, 1), "vector": word & 15}
    operands = []
    for slot, spec in enumerate(form.operands):
        mode = Mode(known.mode.item(slot, word))
        operand = Operand(
            mode, form.access[slot], known.register.item(slot, word), quick.get(spec, 0)
        )
        complete = mode < Mode.DISP or mode == Mode.QUICK or mode >= Mode.SR
        operands.append((operand, 0 if complete else known.at.item(slot, word)))
    length = 0 if form.flow is Flow.INVALID else known.length.item(word)
    return _Shape(form, length, any(o.mode in _RELATIVE for o, _ in operands), tuple(operands))


def decode(code: bytes, address: int, base: int = 0) -> Instruction | None:
    """The instruction at `address` of `code`, which starts at `base`.

    None if it is not a 68000 instruction, or if `code` ends inside it.
    """
    start = address - base
    if not 0 <= start < len(code) - 1:
        return None
    form, length, relative, _ = _shape(opcode := code[start] << 8 | code[start + 1])
    if not length or start + length > len(code):
        return None
    operands = _operands(bytes(code[start : start + length]), address if relative else 0)
    return Instruction(address, length, form.name, form.size, form.flow, operands, opcode)


@functools.lru_cache(1 << 15)  # most of a program's instructions are repeats
def _operands(code: bytes, address: int) -> tuple[Operand, ...]:
    form, _, _, shapes = _shape(code[0] << 8 | code[1])
    operands = [
        _EXTEND[operand.mode](operand, code, at, address + at, form.size) if at else operand
        for operand, at in shapes
    ]
    if form.name == "movem" and operands[1].mode is Mode.PREDEC:  # its list is stored backwards
        operands[0] = operands[0]._replace(value=int(f"{operands[0].value:016b}"[::-1], 2))
    return tuple(operands)


# Each takes the operand so far, the code, the extension's offset and address, and the size.


def _displacement(o: Operand, code: bytes, at: int, pc: int, size: int) -> Operand:
    value = ((code[at] << 8 | code[at + 1]) ^ 0x8000) - 0x8000
    if o.mode is not Mode.DISP:
        value = (value if o.mode is Mode.SHORT else value + pc) & BUS_MASK
    return Operand(o.mode, o.access, o.register, value)


def _indexed(o: Operand, code: bytes, at: int, pc: int, size: int) -> Operand:
    # The 68000 ignores bits 8-10, which later processors use for scaling and longer forms.
    value = (code[at + 1] ^ 0x80) - 0x80
    if o.mode is Mode.PC_INDEX:
        value = (value + pc) & BUS_MASK
    return Operand(o.mode, o.access, o.register, value, code[at] >> 4, 4 if code[at] & 8 else 2)


def _long(o: Operand, code: bytes, at: int, pc: int, size: int) -> Operand:
    return Operand(o.mode, o.access, 0, int.from_bytes(code[at + 1 : at + 4]))


def _immediate(o: Operand, code: bytes, at: int, pc: int, size: int) -> Operand:
    first, last = (at + 1, at + 2) if size == 1 else (at, at + size)
    return Operand(o.mode, o.access, 0, int.from_bytes(code[first:last]))


def _list(o: Operand, code: bytes, at: int, pc: int, size: int) -> Operand:
    return Operand(o.mode, o.access, 0, code[at] << 8 | code[at + 1])


def _short_branch(o: Operand, code: bytes, at: int, pc: int, size: int) -> Operand:
    return Operand(o.mode, o.access, 0, (pc + signed(code[at - 1], 1)) & BUS_MASK)


_EXTEND = {
    Mode.DISP: _displacement,
    Mode.SHORT: _displacement,
    Mode.PC_DISP: _displacement,
    Mode.BRANCH16: _displacement,
    Mode.INDEX: _indexed,
    Mode.PC_INDEX: _indexed,
    Mode.LONG: _long,
    Mode.IMMEDIATE: _immediate,
    Mode.LIST: _list,
    Mode.BRANCH8: _short_branch,
}
