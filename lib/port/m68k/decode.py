"""Decode one instruction, with its operands."""

import functools
from typing import NamedTuple

from port.core.address import BUS_MASK
from port.m68k.forms import (
    DISP,
    FORMS,
    IMMEDIATE,
    INDEX,
    LIST,
    LONG,
    PC_INDEX,
    PREDEC,
    QUICK,
    SHORT,
    Access,
    Flow,
    InstructionForm,
    Mode,
)
from port.m68k.table import table

SP = 15
_MODES, _BRANCH8, _SR, _INVALID = tuple(Mode), Mode.BRANCH8, Mode.SR, Flow.INVALID
_RELATIVE = (Mode.PC_DISP, PC_INDEX, _BRANCH8, Mode.BRANCH16)
_new = tuple.__new__  # several times as quick as a named tuple's own constructor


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
    operands: tuple[Operand, ...]
    extensions: tuple[tuple[int, int], ...]  # each operand that has one: its slot, and where


@functools.cache
def _shape(word: int) -> _Shape:
    known = table()
    form = FORMS[known.form.item(word)]
    quick = {"1-8": (word >> 9 & 7) or 8, "byte": signed(word, 1), "vector": word & 15}
    operands, extensions = [], []
    for slot, spec in enumerate(form.operands):
        mode, register = _MODES[known.mode.item(slot, word)], known.register.item(slot, word)
        register = 0 if mode in (LONG, IMMEDIATE) else register
        operands.append(Operand(mode, form.access[slot], register, quick.get(spec, 0)))
        if DISP <= mode < _SR and mode is not QUICK:
            extensions.append((slot, known.at.item(slot, word)))
    length = 0 if form.flow is _INVALID else known.length.item(word)
    return _Shape(form, length, tuple(operands), tuple(extensions))


def decode(code: bytes, address: int, base: int = 0) -> Instruction | None:
    """The instruction at `address` of `code`, which starts at `base`.

    None if it is not a 68000 instruction, or if `code` ends inside it.
    """
    start = address - base
    if not 0 <= start < len(code) - 1:
        return None
    form, length, operands, extensions = _shape(opcode := code[start] << 8 | code[start + 1])
    if not length or start + length > len(code):
        return None
    for slot, at in extensions:
        mode, access, register, _, index, index_size = operands[slot]
        at += start
        if mode is _BRANCH8:
            value = (opcode & 0xFF ^ 0x80) - 0x80
        elif mode is INDEX or mode is PC_INDEX:
            # The 68000 ignores bits 8-10, which later processors use for scaling and longer forms.
            index, index_size = code[at] >> 4, 4 if code[at] & 8 else 2
            value = (code[at + 1] ^ 0x80) - 0x80
        elif mode is LONG:
            value = int.from_bytes(code[at + 1 : at + 4])
        elif mode is IMMEDIATE:
            value = code[at + 1] if form.size == 1 else int.from_bytes(code[at : at + form.size])
        elif mode is LIST:
            value = code[at] << 8 | code[at + 1]
            if operands[1].mode is PREDEC:  # the list is stored backwards
                value = int(f"{value:016b}"[::-1], 2)
        else:
            value = ((code[at] << 8 | code[at + 1]) ^ 0x8000) - 0x8000
        if mode is SHORT or mode in _RELATIVE:
            value = (value if mode is SHORT else value + base + at) & BUS_MASK
        whole = _new(Operand, (mode, access, register, value, index, index_size))
        operands = (operands[0], whole) if slot else (whole, *operands[1:])
    return _new(Instruction, (address, length, form.name, form.size, form.flow, operands, opcode))
