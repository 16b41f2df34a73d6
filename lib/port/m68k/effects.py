"""Instruction effects: registers used and defined, condition codes, stack change and operation.

A set of registers is a number with a bit for each: d0 is bit 0, and the stack pointer bit 15.
"""

import enum
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.m68k.decode import SP, Instruction, signed
from port.m68k.forms import DISP, FORMS, IMMEDIATE, LIST, PREDEC, QUICK, Access, Mode
from port.m68k.table import Bytes, table

Registers = NDArray[np.uint16]

ALL_REGISTERS = 0xFFFF
COPIES = ("move", "movea", "moveq")
ADDS = ("add", "adda", "addi", "addq")
SUBTRACTS = ("sub", "suba", "subi", "subq")
COMPARES = ("cmp", "cmpa", "cmpi", "cmpm")
ORDERED = ("bhi", "bls", "bcc", "bcs", "bge", "blt", "bgt", "ble")  # branches on an order
VARIES = np.iinfo(np.int32).min  # in an array, a stack change that is no constant


class Operation(enum.IntEnum):
    OTHER = 0
    COPY = 1
    ADDRESS = 2  # lea, pea
    CLEAR = 3
    EXCHANGE = 4
    ADD = 5
    SUBTRACT = 6
    MASK = 7
    SHIFT_LEFT = 8
    SHIFT_RIGHT = 9
    MULTIPLY = 10
    EXTEND = 11
    COMPARE = 12


_NAMES = {
    Operation.COPY: COPIES,
    Operation.ADDRESS: ("lea", "pea"),
    Operation.CLEAR: ("clr",),
    Operation.EXCHANGE: ("exg",),
    Operation.ADD: ADDS,
    Operation.SUBTRACT: SUBTRACTS,
    Operation.MASK: ("and", "andi"),
    Operation.SHIFT_LEFT: ("lsl", "asl"),
    Operation.SHIFT_RIGHT: ("lsr", "asr"),
    Operation.MULTIPLY: ("mulu", "muls"),
    Operation.EXTEND: ("ext",),
    Operation.COMPARE: COMPARES,
}
OPERATIONS = {form.name: Operation.OTHER for form in FORMS}  # by mnemonic
OPERATIONS |= {name: operation for operation, names in _NAMES.items() for name in names}

_XNZVC, _NZVC, _Z = 0x1F, 0x0F, 0x04
_FLAGS = {
    _XNZVC: "add addi addq addx sub subi subq subx neg negx abcd sbcd nbcd "
    "asl asr lsl lsr roxl roxr rte rtr stop",
    _NZVC: "move moveq clr not tst tas ext swap and andi or ori eor eori "
    "cmp cmpa cmpi cmpm mulu muls divu divs rol ror chk",
    _Z: "btst bchg bclr bset",
}
# What each adds to the stack pointer without naming it.
_IMPLIED = {"pea": -4, "link": -4, "bsr": -4, "jsr": -4, "rts": 4, "rte": 6, "rtr": 6, "trap": -6}
_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


class Effects(NamedTuple):
    named: int  # by its operands, with lists and indexes
    used: int  # with an implied stack pointer. What a narrow write leaves alone is not used.
    defined: int  # with an implied stack pointer
    flags: int  # the condition codes that may change, as bits of the CCR
    stack: int | None  # bytes added to the stack pointer; None if that is no constant
    operation: Operation


class EffectArrays(NamedTuple):
    """The same for many instructions."""

    named: Registers
    used: Registers
    defined: Registers
    flags: Bytes
    stack: NDArray[np.int32]  # or VARIES
    operation: Bytes


@functools.cache
def by_opcode() -> EffectArrays:
    """For all 65,536 first words, without what extension words add: lists, indexes and amounts."""
    known = table()
    mode, access = known.mode, known.access
    bit = (mode <= Mode.INDEX) << known.register.astype(np.uint16)
    direct, stepped = mode <= Mode.AN, (mode == Mode.POSTINC) | (mode == Mode.PREDEC)
    sets = direct & ((access == Access.WRITE) | (access == Access.MODIFY))
    named, used, defined, set_ = (
        np.bitwise_or.reduce(bit * chosen).astype(np.uint16)
        for chosen in (True, ~direct | (access != Access.WRITE), sets | stepped, sets)
    )

    def by_name(values: dict[str, Any], kind: type[np.integer]) -> NDArray[Any]:
        return np.array([values.get(form.name, 0) for form in FORMS], kind).take(known.form)

    stack, unlinks = by_name(_IMPLIED, np.int32), known.named("unlk")
    used[stack != 0] |= 1 << SP
    defined[(stack != 0) | unlinks] |= 1 << SP
    steps = (mode == Mode.POSTINC).astype(np.int32) - (mode == Mode.PREDEC)
    stack += (steps * (known.register == SP)).sum(axis=0) * np.maximum(known.size, 2)
    stack[(set_ >> SP == 1) | unlinks] = VARIES

    flags = by_name({n: bits for bits, names in _FLAGS.items() for n in names.split()}, np.uint8)
    flags[
        (mode[0] == Mode.SR) | (mode == Mode.USP).any(axis=0) | sets[1] & (mode[1] == Mode.AN)
    ] = 0
    flags[(mode[1] == Mode.SR) | (mode[1] == Mode.CCR)] = _XNZVC
    return EffectArrays(named, used, defined, flags, stack, by_name(OPERATIONS, np.uint8))


def effects(instruction: Instruction) -> Effects:
    named, used, defined, flags, stack, _ = (c.item(instruction.opcode) for c in by_opcode())
    for operand in instruction.operands:
        if operand.index_size:
            named, used = named | 1 << operand.index_register, used | 1 << operand.index_register
        elif operand.mode is LIST:
            named, stack = named | operand.value, stack * operand.value.bit_count()
            if operand.access is Access.READ:
                used |= operand.value
            else:
                defined |= operand.value
                stack = VARIES if operand.value >> SP and not stack else stack
    if instruction.name == "link" and stack != VARIES:
        stack += signed(instruction.operands[1].value, 2)
    moved = constant_step(instruction, SP) if stack == VARIES else stack
    return Effects(named, used, defined, flags, moved, OPERATIONS[instruction.name])


def effects_at(words: NDArray[np.uint16], at: NDArray[np.integer]) -> EffectArrays:
    """For the instructions that start at these indexes of `words`."""
    known, first = table(), words.take(at)
    found = EffectArrays._make(column.take(first) for column in by_opcode())
    named, used, defined, _, stack, operation = found
    for slot in (0, 1):
        mode = known.mode[slot].take(first)
        rows = np.flatnonzero((mode == Mode.INDEX) | (mode == Mode.PC_INDEX))
        index = 1 << (words.take(at[rows] + known.at[slot].take(first[rows]) // 2) >> 12)
        named[rows] |= index
        used[rows] |= index

        rows = np.flatnonzero(mode == Mode.LIST)
        listed = words.take(at[rows] + 1).astype(np.uint16)
        backward = known.mode[1].take(first[rows]) == PREDEC
        listed[backward] = _REVERSED.take(listed[backward].byteswap().view(np.uint8)).view(
            np.uint16
        )
        named[rows] |= listed
        (defined if slot else used)[rows] |= listed
        stack[rows] *= np.bitwise_count(listed)
        stack[rows[(slot * listed >> SP == 1) & (stack[rows] == 0)]] = VARIES

    def extension(rows: NDArray[np.intp], n: int) -> NDArray[np.int32]:
        return words.take(at[rows] + n, mode="clip").astype(np.int16).astype(np.int32)

    rows = np.flatnonzero((first & 0xFFF8 == 0x4E50) & (stack != VARIES))  # link
    stack[rows] += extension(rows, 1)
    rows = np.flatnonzero(stack == VARIES)
    word, short = first[rows], extension(rows, 1)
    source = known.mode[0].take(word)
    amount = np.where(known.size.take(word) == 4, short << 16 | extension(rows, 2) & 0xFFFF, short)
    amount = np.where(source == QUICK, ((word >> 9) - 1 & 7) + 1, amount)
    sign = (operation[rows] == Operation.ADD).astype(np.int32)
    sign -= operation[rows] == Operation.SUBTRACT
    constant = (sign != 0) & ((source == QUICK) | (source == IMMEDIATE))
    stack[rows] = np.select([constant, word == 0x4FEF], [sign * amount, short], VARIES)  # lea
    return found


def constant_step(instruction: Instruction, register: int) -> int | None:
    """What the instruction adds to its last operand, if that is a constant."""
    name, source = instruction.name, instruction.operands[0]
    if name == "lea":
        return source.value if source.mode is DISP and source.register == register else None
    if source.mode not in (QUICK, IMMEDIATE) or name not in (*ADDS, *SUBTRACTS):
        return None
    amount = signed(source.value, max(instruction.size, 2))
    return amount if name in ADDS else -amount
