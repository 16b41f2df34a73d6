"""The few instructions that the table step writes."""

from port.core.address import BUS_MASK
from port.m68k.decode import Instruction, Operand
from port.m68k.forms import Access, Mode
from port.m68k.table import table
from port.relocate.rebase.widen import widened

NOP = b"\x4e\x71"
JUMP_SIZE = 6
_SIZE_BITS = {1: 0, 2: 0x40, 4: 0x80}
_MOVE_BITS = {1: 0x1000, 2: 0x3000, 4: 0x2000}
_COMPARABLE = (Mode.DN, Mode.INDIRECT, Mode.DISP, Mode.INDEX, Mode.SHORT, Mode.LONG)
_FAR = 1 << 24  # from here, no short form reaches anything


def words(*values: int) -> bytes:
    return b"".join((value & 0xFFFF).to_bytes(2) for value in values)


def long(value: int) -> bytes:
    return (value & 0xFFFFFFFF).to_bytes(4)


def reaches(distance: int, size: int = 2) -> bool:
    return -(1 << 8 * size - 1) <= distance < 1 << 8 * size - 1


def extension(code: bytes, slot: int) -> int:
    """Where in the instruction the operand's extension words start."""
    return int(table().at[slot][int.from_bytes(code[:2])])


def slot_of(instruction: Instruction, *modes: Mode) -> int | None:
    return next((n for n, o in enumerate(instruction.operands) if o.mode in modes), None)


def address_operand(instruction: Instruction) -> Operand | None:
    """The operand that holds a table's address, if it can be made to hold any other."""
    if (slot := slot_of(instruction, Mode.PC_INDEX)) is not None:
        return instruction.operands[slot]
    first = next(iter(instruction.operands), None)
    if first and first.access is Access.ADDRESS:
        return first if first.mode in (Mode.SHORT, Mode.LONG, Mode.PC_DISP) else None
    whole = instruction.size == 4 or instruction.name in ("movea", "adda")
    return first if first and first.mode is Mode.IMMEDIATE and whole else None


def naming(instruction: Instruction, code: bytes, target: int) -> bytes:
    """An instruction with an `address_operand`, for any place, made to hold `target`."""
    first, mode = int.from_bytes(code[:2]), instruction.operands[0].mode
    if mode is Mode.LONG or (mode is Mode.IMMEDIATE and instruction.size == 4):
        return code[:2] + long(target) + code[6:]
    if mode is Mode.IMMEDIATE:
        return words(first ^ (0x1000 if instruction.name == "movea" else 0x100)) + long(target)
    if target < 0x8000:
        return words(first & ~0o77 | 0o70, target)
    return words(first & ~0o77 | 0o71) + long(target)


def anywhere(instruction: Instruction, code: bytes) -> bytes | None:
    """`code` spelled to run at any address. None if it reads the opcode view pc-relatively."""
    slot = slot_of(instruction, Mode.BRANCH8, Mode.BRANCH16, Mode.PC_DISP, Mode.PC_INDEX)
    if slot is None:
        return code
    operand = instruction.operands[slot]
    if operand.access not in (Access.ADDRESS, Access.GOTO):
        return None
    return widened(instruction, code, extension(code, slot), operand.value & BUS_MASK, _FAR)


def call_returning_to(call: bytes, back: int) -> bytes:
    """A `jsr` that leaves `back` on the stack: what it calls may read data from there."""
    return words(0x4879) + long(back) + words(int.from_bytes(call[:2]) | 0x40) + call[2:]


def add_to(register: int, amount: int) -> bytes:
    """`adda.l #amount,an`, which sets no flag."""
    return words(0xD1FC | (register & 7) << 9) + long(amount)


def load_through(register: int) -> bytes:
    """`movea.l (an),an`, which sets no flag."""
    return words(0x2050 | (register & 7) << 9 | register & 7)


def immediate(value: int, size: int) -> bytes:
    return long(value) if size == 4 else words(value & (1 << 8 * size) - 1)


def with_constant(instruction: Instruction, code: bytes, value: int) -> bytes | None:
    """The instruction that holds a mask or a bit set, with `value` in its place."""
    operands, size = instruction.operands, instruction.size
    if instruction.name == "btst" and operands[0].mode is Mode.DN:
        return words(0x013C | operands[0].register << 9, value) if value < 0x100 else None
    if instruction.name not in ("and", "andi", "move", "moveq") or value >> 8 * size:
        return None
    if operands[0].mode is Mode.IMMEDIATE:
        return code[:2] + immediate(value, size) + code[2 + max(size, 2) :]
    if instruction.name == "moveq" and value < 0x80:
        return code[:1] + bytes([value])
    if instruction.name[:4] == "move" and operands[1].mode is Mode.DN:
        return words(_MOVE_BITS[size] | operands[1].register << 9 | 0o74) + immediate(value, size)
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
    return words(first) + immediate(value, instruction.size) + rest


def flags_of_comparing(value: int, constant: int, size: int) -> bytes:
    """Sets N, Z, V and C as `cmpi #constant` on `value` would. X stays, as it does there."""
    sign = 1 << 8 * size - 1
    constant &= 2 * sign - 1
    result = (value - constant) & 2 * sign - 1
    overflow = (value ^ constant) & (value ^ result) & sign
    flags = 8 * bool(result & sign) | 4 * (not result) | 2 * bool(overflow) | (value < constant)
    return words(0x023C, 0x10, 0x003C, flags)
