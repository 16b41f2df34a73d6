"""Encode 68000 instructions. Every opcode that the kernel writes is here.

Registers are numbered as the decoder numbers them: 0-7 are d0-d7, and 8-15 a0-a7.
"""

from collections.abc import Collection

from port.core.address import BUS_MASK
from port.m68k.decode import Instruction, Operand
from port.m68k.forms import Access, Mode
from port.m68k.table import table

NOP, RTS = b"\x4e\x71", b"\x4e\x75"
JMP, JSR = b"\x4e\xf9", b"\x4e\xb9"  # each followed by a long address
JUMP_SIZE, BRANCH_SIZE = 6, 4
HIGH_RAM = 0xFF8000  # from here on, an address is a negative short address

_BRA, _BNE, _PEA, _LEA = 0x6000, 0x6600, 0x4840, 0x41C0
# Mode and register, as the low six bits of a first word hold them.
_DISPLACED, _SHORT, _LONG, _PC_DISP, _PC_INDEX, _IMMEDIATE = 0o50, 0o70, 0o71, 0o72, 0o73, 0o74
_POP = 0o37  # (sp)+
_SIZE_BITS = {1: 0, 2: 0x40, 4: 0x80}
_MOVE_BITS = {1: 0x1000, 2: 0x3000, 4: 0x2000}
_TO_LONG = {"movea": 0x1000, "adda": 0x100, "suba": 0x100, "cmpa": 0x100}  # the bit to flip
_COMPARABLE = (Mode.DN, Mode.INDIRECT, Mode.DISP, Mode.INDEX, Mode.SHORT, Mode.LONG)


def words(*values: int) -> bytes:
    return b"".join((value & 0xFFFF).to_bytes(2) for value in values)


def long(value: int) -> bytes:
    return (value & 0xFFFFFFFF).to_bytes(4)


def number(value: int, size: int, *, signed: bool = True) -> bytes | None:
    """None if it does not fit. A field that is not `signed` takes either reading of its bits."""
    half = 1 << 8 * size - 1
    fits = -half <= value < (half if signed else 2 * half)
    return (value % (2 * half)).to_bytes(size) if fits else None


def padded(code: bytes, size: int) -> bytes:
    return code + NOP * ((size - len(code)) // 2)


def _address(target: int) -> bytes:
    """Sign-extended as a short address is, since `lea` keeps the top byte."""
    return long(target | 0xFF000000 if target >= HIGH_RAM else target & BUS_MASK)


def _immediate(value: int, size: int) -> bytes:
    return long(value) if size == 4 else words(value & (1 << 8 * size) - 1)


# Jumps and branches. A branch's `distance` counts from the end of its first word.


def jump(target: int) -> bytes:
    return JMP + _address(target)


def call(target: int) -> bytes:
    return JSR + _address(target)


def short_jump(target: int) -> bytes:
    return words(0x4EC0 | _SHORT, target)


def branch(distance: int) -> bytes:
    return words(_BRA, distance)


def short_branch(distance: int) -> bytes:
    """A distance of 0 would select the word form, so that is a `nop`."""
    return words(_BRA | distance & 0xFF) if distance else NOP


def skip_unless_equal(size: int) -> bytes:
    """`bne.s` over the next `size` bytes."""
    return words(_BNE | size)


# Address arithmetic and the stack. None of these sets a flag. `register` is an address register.


def load_address(register: int, target: int) -> bytes:
    return words(_LEA | _to(register) | _LONG) + _address(target)


def load_through(register: int) -> bytes:
    """`movea.l (an),an`"""
    return words(0x2050 | _to(register) | register & 7)


def load_register(register: int, source: int, size: int) -> bytes:
    return words(_MOVE_BITS[size] | 0x40 | _to(register) | source)


def add_to(register: int, amount: int) -> bytes:
    return words(0xD1C0 | _to(register) | _IMMEDIATE) + long(amount)


def add_register(register: int, source: int, size: int) -> bytes:
    return words((0xD1C0 if size == 4 else 0xD0C0) | _to(register) | source)


def subtract_popped(register: int) -> bytes:
    """`suba.l (sp)+,an`"""
    return words(0x91C0 | _to(register) | _POP)


def push_address(target: int) -> bytes:
    return words(_PEA | _LONG) + _address(target)


def push_ahead(skipped: int) -> bytes:
    """`pea` of the address `skipped` bytes past its own end."""
    return words(_PEA | _PC_DISP, skipped + 2)


def push(register: int) -> bytes:
    """`pea (an)`"""
    return words(_PEA | 0o20 | register & 7)


def pop(register: int) -> bytes:
    return words(0x2040 | _to(register) | _POP)


def store_on_stack(register: int, offset: int) -> bytes:
    """`movem.l an,offset(sp)`"""
    return words(0x48EF, 1 << register, offset)


def saving_registers(registers: Collection[int], code: bytes) -> bytes:
    """`code` between two `movem.l`."""
    pushed, popped = sum(0x8000 >> n for n in registers), sum(1 << n for n in registers)
    return words(0x48E7, pushed) + code + words(0x4CDF, popped) if registers else code


def saving_flags(code: bytes) -> bytes:
    """`code` between `move sr,-(sp)` and `move (sp)+,ccr`."""
    return words(0x40E7) + code + words(0x44DF)


def flags_of_comparing(value: int, constant: int, size: int) -> bytes:
    """Sets N, Z, V and C as `cmpi #constant` on `value` would. X stays, as it does there."""
    sign = 1 << 8 * size - 1
    constant &= 2 * sign - 1
    result = (value - constant) & 2 * sign - 1
    overflow = (value ^ constant) & (value ^ result) & sign
    flags = 8 * bool(result & sign) | 4 * (not result) | 2 * bool(overflow) | (value < constant)
    return words(0x023C, 0x10, 0x003C, flags)


def _to(register: int) -> int:
    return (register & 7) << 9


# An existing instruction in another form. `code` is its bytes, and `slot` counts its operands.


def slot_of(instruction: Instruction, *modes: Mode) -> int | None:
    return next((n for n, o in enumerate(instruction.operands) if o.mode in modes), None)


def as_jump(code: bytes) -> bytes:
    """`jsr` as `jmp`, or `bsr` as `bra`."""
    first = _first(code)
    return words(first & ~0x100 if first >> 12 == 6 else first | 0x40) + code[2:]


def as_word_branch(code: bytes, distance: int) -> bytes:
    return words(_first(code) & 0xFF00, distance)


def as_long_branch(instruction: Instruction, code: bytes, target: int) -> bytes:
    """Any branch, as instructions that reach every address."""
    if instruction.name.startswith("db"):  # loop to a jump, which the way out steps over
        return words(_first(code), 4) + short_branch(JUMP_SIZE) + jump(target)
    if instruction.name in ("bra", "bsr"):
        return jump(target) if instruction.name == "bra" else call(target)
    opposite = _first(code) & 0xFF00 ^ 0x100
    return words(opposite | JUMP_SIZE) + jump(target)


def with_long_address(code: bytes, slot: int, target: int) -> bytes:
    """With `(target).l` in place of an operand that has one extension word."""
    return _with_operand(code, slot, _LONG, _address(target))


def with_pc_offset(code: bytes, slot: int, distance: int) -> bytes:
    """With `distance(pc)` in place of an operand that has one extension word."""
    return _with_operand(code, slot, _PC_DISP, words(distance))


def with_pc_index(code: bytes, slot: int, register: int) -> bytes:
    """With `0(pc,an.l)` in place of an operand that has one extension word."""
    return _with_operand(code, slot, _PC_INDEX, words(register << 12 | 0x800))


def with_base(code: bytes, slot: int, register: int) -> bytes:
    """With `0(an)` in place of an operand that has one extension word."""
    return _with_operand(code, slot, _DISPLACED | register & 7, words(0))


def _with_operand(code: bytes, slot: int, mode: int, new: bytes) -> bytes:
    first = _first(code)
    at = table().at.item(slot, first)
    if slot == 1 and first >> 12 in (1, 2, 3):  # move keeps its destination in bits 11-6, reversed
        first = first & ~0o7700 | (mode & 7) << 9 | (mode & 0o70) << 3
    else:
        first = first & ~0o77 | mode
    return words(first) + code[2:at] + new + code[at + 2 :]


def with_long_immediate(instruction: Instruction, code: bytes, target: int) -> bytes | None:
    """`movea.w #x` and its like in the long form. No other word is sign-extended."""
    bit = _TO_LONG.get(instruction.name) if instruction.size == 2 else None
    return None if bit is None else words(_first(code) ^ bit) + _address(target)


def address_operand(instruction: Instruction) -> Operand | None:
    """The operand that holds a table's address, if it can be made to hold any other."""
    if (slot := slot_of(instruction, Mode.PC_INDEX)) is not None:
        return instruction.operands[slot]
    first = next(iter(instruction.operands), None)
    if first and first.access is Access.ADDRESS:
        return first if first.mode in (Mode.SHORT, Mode.LONG, Mode.PC_DISP) else None
    whole = instruction.size == 4 or instruction.name in ("movea", "adda")
    return first if first and first.mode is Mode.IMMEDIATE and whole else None


def with_address(instruction: Instruction, code: bytes, target: int) -> bytes:
    """With `target` in its `address_operand`, which has no index. It runs at any address."""
    mode = instruction.operands[0].mode
    if mode is Mode.IMMEDIATE and (wide := with_long_immediate(instruction, code, target)):
        return wide
    if mode in (Mode.LONG, Mode.IMMEDIATE):
        return code[:2] + long(target) + code[6:]
    if target < 0x8000:
        return _with_operand(code, 0, _SHORT, words(target))
    return with_long_address(code, 0, target)


def with_constant(instruction: Instruction, code: bytes, value: int) -> bytes | None:
    """The instruction that holds a mask or a bit set, with `value` in its place."""
    operands, size = instruction.operands, instruction.size
    steps = [operand.mode in (Mode.POSTINC, Mode.PREDEC) for operand in operands]
    if instruction.name == "btst" and operands[0].mode is Mode.DN:
        fits = value < 0x100 and not steps[1]
        return words(0x0100 | _to(operands[0].register) | _IMMEDIATE, value) if fits else None
    if instruction.name not in ("and", "andi", "move", "moveq") or value >> 8 * size:
        return None
    if operands[0].mode is Mode.IMMEDIATE:
        return code[:2] + _immediate(value, size) + code[2 + max(size, 2) :]
    if instruction.name == "moveq" and value < 0x80:
        return code[:1] + bytes([value])
    if instruction.name[:4] == "move" and operands[1].mode is Mode.DN and not steps[0]:
        first = _MOVE_BITS[size] | _to(operands[1].register) | _IMMEDIATE
        return words(first) + _immediate(value, size)
    return None


def comparing(instruction: Instruction, code: bytes, value: int) -> bytes | None:
    """`cmpi #value` on the operand that `instruction` compares with a constant."""
    name, operands = instruction.name, instruction.operands
    if name not in ("cmp", "cmpi", "tst") or operands[-1].mode not in _COMPARABLE:
        return None
    if name != "tst" and operands[0].mode is not Mode.IMMEDIATE:
        return None
    where = operands[1].register if name == "cmp" else code[1] & 0o77
    rest = code[2 if name == "tst" else 2 + max(instruction.size, 2) :]
    first = 0x0C00 | _SIZE_BITS[instruction.size] | where
    return words(first) + _immediate(value, instruction.size) + rest


def _first(code: bytes) -> int:
    return code[0] << 8 | code[1]
