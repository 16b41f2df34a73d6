"""Instructions respelled so that they do the same at any address, to every register and flag."""

from collections.abc import Callable
from typing import NamedTuple

from port.core.errors import ArgumentError
from port.m68k.decode import SP, Instruction, Operand
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import table
from port.m68k.text import text
from port.relocate.opcodes import words
from port.relocate.rebase.widen import jump, widened

_FAR = 1 << 20  # further than any branch reaches, so that a length never depends on the address
_RTS = 0x4E75


class Constant(NamedTuple):
    """What an instruction reads pc-relatively from encrypted ROM. A copy must go with it."""

    field: int  # where the instruction keeps the distance
    address: int
    size: int


class Moved(NamedTuple):
    code: bytes
    constant: Constant | None = None


def long_form(opcode: int, address: int) -> bytes:
    return words(opcode) + (address % (1 << 32)).to_bytes(4)


def moved(
    instruction: Instruction, code: bytes, at: int, encrypted: Callable[[int], bool]
) -> Moved:
    """`code`, the instruction's bytes, for the address `at`. A call returns to the copy."""
    first = int.from_bytes(code[:2])
    for slot, operand in enumerate(instruction.operands):
        field = table().at.item(slot, first)
        if operand.mode is Mode.PC_INDEX:
            return Moved(_indexed(instruction, code, operand, field, at))
        if operand.mode not in (Mode.PC_DISP, Mode.BRANCH8, Mode.BRANCH16):
            continue
        if operand.access is Access.READ and encrypted(operand.value):
            # An absolute address would read the other view.
            listed = (o.value.bit_count() for o in instruction.operands if o.mode is Mode.LIST)
            size = instruction.size * max(next(listed, 1), 1)
            return Moved(code, Constant(field, operand.value, size))
        far = widened(instruction, code, field, operand.value, operand.value + _FAR)
        assert far is not None
        return Moved(far)
    return Moved(code)


def last_call(instruction: Instruction, code: bytes) -> bytes | None:
    """A call that returns to where it always did, since a callee may read what follows it."""
    if instruction.flow is not Flow.CALL:
        return None
    (operand,) = instruction.operands
    if SP in _registers(instruction):
        return None
    back = long_form(0x4879, instruction.address + instruction.length)  # pea
    if operand.mode is Mode.PC_INDEX:
        return back + _push_address(operand, _scratch(instruction)) + words(_RTS)
    if operand.mode in (Mode.PC_DISP, Mode.BRANCH8, Mode.BRANCH16):
        return back + jump(operand.value)
    return back + words(int.from_bytes(code[:2]) | 0x40) + code[2:]  # jsr becomes jmp


def _indexed(instruction: Instruction, code: bytes, operand: Operand, field: int, at: int) -> bytes:
    """A byte cannot reach the table any more, so a borrowed register spans the distance."""
    if SP in _registers(instruction):
        raise _cannot(instruction, "it uses both a pc-relative index and the stack pointer")
    scratch = _scratch(instruction)
    if instruction.name == "pea":
        return _push_address(operand, scratch)
    if operand.access is Access.GOTO:
        goes = _push_address(operand, scratch) + words(_RTS)
        returns = words(0x487A, len(goes) + 2)  # pea, of what follows
        return goes if instruction.flow is Flow.JUMP else returns + goes
    extension = at + 10 + field  # after the three instructions that load the register
    load = words(0x4850 | scratch) + _sum(operand.value - extension, operand, scratch)
    respelled = code[:field] + words(0x8800 | scratch << 12) + code[field + 2 :]  # 0(pc,an.l)
    return load + respelled + words(0x205F | scratch << 9)


def _sum(number: int, operand: Operand, scratch: int) -> bytes:
    """movea.l #number,an and adda index,an, neither of which sets a flag."""
    adda = 0xD1C0 if operand.index_size == 4 else 0xD0C0
    add = words(adda | scratch << 9 | operand.index_register)
    return long_form(0x207C | scratch << 9, number) + add


def _push_address(operand: Operand, scratch: int) -> bytes:
    """As `pea`. The register is pushed twice, and movem puts the sum over the first."""
    push = words(0x4850 | scratch)
    keep = words(0x48EF, 0x100 << scratch, 4, 0x205F | scratch << 9)
    return push + push + _sum(operand.value, operand, scratch) + keep


def _registers(instruction: Instruction) -> set[int]:
    found: set[int] = set()
    for operand in instruction.operands:
        if operand.mode <= Mode.INDEX:
            found.add(operand.register)
        if operand.mode in (Mode.INDEX, Mode.PC_INDEX):
            found.add(operand.index_register)
        if operand.mode is Mode.LIST:
            found.update(n for n in range(16) if operand.value >> n & 1)
    return found


def _scratch(instruction: Instruction) -> int:
    """The number of an address register that the instruction leaves alone."""
    spare = set(range(8, SP)) - _registers(instruction)
    if not spare:
        raise _cannot(instruction, "it leaves no address register to borrow")
    return min(spare) - 8


def _cannot(instruction: Instruction, why: str) -> ArgumentError:
    return ArgumentError(
        f"`{text(instruction)}` at {instruction.address:#08x} cannot be displaced: {why}",
        "Hook another instruction.",
    )
