"""Instructions spelled so that they reach any address."""

from port.core.address import BUS_MASK
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_JMP, _JSR, _BRA, _NOP = 0x4EF9, 0x4EB9, 0x6000, 0x4E71
_ABSOLUTE_LONG = 0o71  # mode and register, as the low six bits of a first word hold them


def jump(target: int) -> bytes:
    return _words(_JMP) + _long(target)


def branch_away(at: int, target: int, length: int) -> bytes:
    """`bra.w` in the place of an instruction of `length` bytes."""
    return _words(_BRA, (target - at - 2) & 0xFFFF, *[_NOP] * (length // 2 - 2))


def widened(
    instruction: Instruction, code: bytes, offset: int, target: int, at: int
) -> bytes | None:
    """`code` for the address `at`, with the operand `offset` bytes in made to reach `target`."""
    first = int.from_bytes(code[:2])
    goes = [o.mode for o in instruction.operands if o.access is Access.GOTO]
    if goes and goes[0] in (Mode.BRANCH8, Mode.BRANCH16):
        return _branch(instruction.name, first, len(code), target, at)
    slot = next(
        (
            n
            for n in range(len(instruction.operands))
            if _extension(instruction, first, n) == offset & ~1
        ),
        None,
    )
    if slot is None:
        return None
    operand = instruction.operands[slot]
    if operand.mode is Mode.PC_INDEX:
        return _indexed_address(instruction, target)
    if slot == 1 and first >> 12 in (1, 2, 3):  # move keeps its destination in bits 11-6, reversed
        first = first & ~0o7700 | 0o1700
    else:
        first = first & ~0o77 | _ABSOLUTE_LONG
    return _words(first) + code[2:offset] + _long(target) + code[offset + 2 :]


def _extension(instruction: Instruction, first: int, slot: int) -> int | None:
    short = instruction.operands[slot].mode in (Mode.SHORT, Mode.PC_DISP, Mode.PC_INDEX)
    return int(table().at[slot][first]) if short else None


def _branch(name: str, first: int, length: int, target: int, at: int) -> bytes:
    if name.startswith("db"):  # loop to a jump, which the way out steps over
        return _words(first, 4, _BRA | 6) + jump(target)
    if length == 2 and -0x8000 <= (distance := target - at - 2) < 0x8000:
        return _words(first & 0xFF00, distance & 0xFFFF)
    if name in ("bra", "bsr"):
        return _words(_JMP if name == "bra" else _JSR) + _long(target)
    return _words(first & 0xFF00 ^ 0x100 | 6) + jump(target)  # the opposite condition


def _indexed_address(instruction: Instruction, target: int) -> bytes | None:
    """`lea table(pc,dn),an` as `lea table,an` and `adda dn,an`, neither of which sets a flag."""
    if instruction.name != "lea":
        return None
    table_at, to = instruction.operands
    if table_at.index_register == to.register:
        return None
    register = (to.register & 7) << 9
    add = (0xD1C0 if table_at.index_size == 4 else 0xD0C0) | register | table_at.index_register
    return _words(0x41C0 | register | _ABSOLUTE_LONG) + _long(target) + _words(add)


def _words(*words: int) -> bytes:
    return b"".join(word.to_bytes(2) for word in words)


def _long(address: int) -> bytes:
    """Extended as a short address is, since `lea` keeps the top byte."""
    return (address | 0xFF000000 if address >= 0xFF8000 else address & BUS_MASK).to_bytes(4)
