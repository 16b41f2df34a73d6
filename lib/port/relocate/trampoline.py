"""Trampolines: run instructions at another address, and jump there from their old place.

A displaced instruction does what it did to every register, flag and byte of memory, except for
the free space below the stack pointer.
"""

from collections.abc import Mapping
from typing import NamedTuple

from port.core.errors import ArgumentError
from port.core.ranges import ANYWHERE, Range
from port.m68k import encode
from port.m68k.decode import SP, Instruction, Operand, decode
from port.m68k.effects import effects
from port.m68k.encode import JUMP_SIZE
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text
from port.relocate.relocation import Relocation, around

SHORT_ADDRESSES = Range(0, 0x8000)
_BRANCHES = (Mode.BRANCH8, Mode.BRANCH16)
_PC_RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX)
_AIMABLE = (*_BRANCHES, *_PC_RELATIVE, Mode.SHORT, Mode.IMMEDIATE)

Targets = Mapping[int, int]  # a new address for some of an instruction's operands, by slot


class CannotDisplace(ArgumentError):
    def __init__(self, instruction: Instruction, why: str) -> None:
        super().__init__(
            f"`{text(instruction)}` at {instruction.address:#08x} cannot be displaced: {why}",
            "Hook another instruction.",
        )


class StubPart(NamedTuple):
    """Part of a trampoline."""

    data: bytes
    origin: int | None = None  # the address of the game's bytes that it was made from
    is_literal: bool = False  # a copy of data that a displaced instruction reads


class Trampoline:
    """Builds a stub: new code and displaced instructions, a jump back, then copied data.

    The stub runs at any address, unless it is built for one `at`, which can make it shorter.
    Its size never depends on an address.
    """

    def __init__(self, at: int | None = None) -> None:
        self._at = at
        self._pieces: list[StubPart] = []
        self._literals: dict[int, tuple[Instruction, StubPart]] = {}  # by the reader's piece
        self._goes_on = True

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def add(self, code: bytes, origin: int | None = None) -> None:
        """Code that runs at any address."""
        if code:
            self._pieces.append(StubPart(code, origin))
            self._goes_on = True

    def move(
        self,
        instruction: Instruction,
        code: bytes,
        *,
        targets: Targets | None = None,
        keep_view: bool = True,
        literal: StubPart | None = None,
        is_last: bool = False,
    ) -> None:
        """See `displace`. With a `literal`, a pc-relative read gets that copy of its data.

        A call that `is_last` returns to where it always did, since its callee may read from there.
        """
        if is_last and can_return_in_place(instruction):
            self.add(encode.push_address(instruction.address + instruction.length))
            code = encode.as_jump(code)
            instruction = _decoded(instruction, code)
        if literal:
            self._literals[len(self._pieces)] = instruction, literal
        else:
            at = None if self._at is None else self._at + size_of(self._pieces)
            code = displace(instruction, code, targets=targets, keep_view=keep_view, at=at)
        self.add(code, instruction.address)
        self._goes_on = instruction.flow <= Flow.TRAP

    def finish(self, back: int) -> list[StubPart]:
        pieces = [*self._pieces, *[StubPart(encode.jump(back))] * self._goes_on]
        for index, (instruction, literal) in self._literals.items():
            slot, code = encode.slot_of(instruction, *_PC_RELATIVE), pieces[index].data
            assert slot is not None and literal.origin is not None
            operand, origin = instruction.operands[slot], instruction.extension(slot)
            width = 1 if operand.mode is Mode.PC_INDEX else 2
            target = size_of(pieces[index:]) + operand.value - literal.origin
            if (field := Relocation.field(0, width, origin).encode(target)) is None:
                raise CannotDisplace(instruction, "a copy of its data would be out of reach")
            code = code[: origin + 2 - width] + field + code[origin + 2 :]
            pieces[index] = pieces[index]._replace(data=code)
            pieces.append(literal._replace(is_literal=True))
        return pieces


def size_of(pieces: list[StubPart]) -> int:
    return sum(len(piece.data) for piece in pieces)


def detour(
    instruction: Instruction,
    code: bytes,
    *,
    targets: Targets | None = None,
    keep_view: bool = True,
    literal: StubPart | None = None,
) -> bytes | None:
    """A trampoline for one instruction, or None if that cannot be displaced."""
    stub = Trampoline()
    try:
        stub.move(
            instruction, code, targets=targets, keep_view=keep_view, literal=literal, is_last=True
        )
        pieces = stub.finish(instruction.address + instruction.length)
    except CannotDisplace:
        return None
    return b"".join(piece.data for piece in pieces)


def entry_windows(span: Range) -> tuple[Range, ...]:
    """Where a stub can start that a jump over `span`, of four bytes or more, reaches."""
    return (ANYWHERE,) if span.size >= JUMP_SIZE else (around(span.start + 2), SHORT_ADDRESSES)


def entry_jump(span: Range, stub: int) -> bytes | None:
    """What takes the place of the instructions in `span`, or None if nothing reaches `stub`."""
    if span.size >= JUMP_SIZE:
        return encode.padded(encode.jump(stub), span.size)
    if stub in around(span.start + 2):
        return encode.branch(stub - span.start - 2)
    return encode.short_jump(stub) if stub in SHORT_ADDRESSES else None


def displace(
    instruction: Instruction,
    code: bytes,
    *,
    targets: Targets | None = None,
    keep_view: bool = True,
    at: int | None = None,
) -> bytes:
    """`code`, the instruction's bytes, spelled to run at any address, or at the one `at`.

    Where ROM is encrypted, only a pc-relative read is decrypted, so `keep_view` keeps it one.
    A call returns to the end of the new code.
    """
    targets = dict(targets or {})
    for slot in sorted(targets, reverse=True):
        mode = instruction.operands[slot].mode
        if mode is Mode.SHORT:
            code = encode.with_long_address(code, slot, targets[slot])
        elif mode is Mode.IMMEDIATE:
            if (wide := encode.with_long_immediate(instruction, code, targets[slot])) is None:
                raise CannotDisplace(instruction, "its constant cannot hold a long address")
            code = wide
    if (found := encode.slot_of(instruction, *_BRANCHES, *_PC_RELATIVE)) is None:
        return code
    operand = instruction.operands[found]
    operand = operand._replace(value=targets.get(found, operand.value))
    if operand.mode in _BRANCHES:
        return encode.as_long_branch(instruction, code, operand.value)
    fetches = keep_view and operand.access is Access.READ
    if operand.mode is Mode.PC_DISP and not fetches:
        return encode.with_long_address(code, found, operand.value)
    if not _borrows(instruction):
        return _sum(instruction.operands[1].register, operand)
    scratch = _scratch(instruction)
    if operand.access is Access.GOTO:
        goes = _push_sum(scratch, operand) + encode.RTS
        return goes if instruction.flow is Flow.JUMP else encode.push_ahead(len(goes)) + goes
    if instruction.name == "pea":
        return _push_sum(scratch, operand)
    if fetches:
        read = encode.with_pc_index(code, found, scratch)
        after_push = None if at is None else at + len(encode.push(scratch))
        code = _fetching(read, instruction.extension(found), scratch, operand, after_push)
    else:
        code = _sum(scratch, operand) + encode.with_base(code, found, scratch)
    return encode.push(scratch) + code + encode.pop(scratch)


def slot_at(instruction: Instruction, offset: int) -> int | None:
    """The operand that keeps a short address or a distance `offset` bytes into the instruction."""
    for slot, operand in enumerate(instruction.operands):
        holds = operand.mode in _BRANCHES or instruction.extension(slot) == offset & ~1
        if holds and operand.mode in _AIMABLE:
            return slot
    return None


def fetching_slot(instruction: Instruction) -> int | None:
    """The operand that reads pc-relatively, and so in the opcode view."""
    slot = encode.slot_of(instruction, *_PC_RELATIVE)
    return slot if slot is not None and instruction.operands[slot].access is Access.READ else None


def fetched_words(instruction: Instruction) -> Range | None:
    """All that it reads pc-relatively, if no index is added."""
    slot = fetching_slot(instruction)
    if slot is None or (operand := instruction.operands[slot]).mode is Mode.PC_INDEX:
        return None
    listed = (o.value.bit_count() for o in instruction.operands if o.mode is Mode.LIST)
    end = operand.value + instruction.size * max(next(listed, 1), 1)
    return Range(operand.value & ~1, (end + 1) & ~1)


def is_costly(instruction: Instruction) -> bool:
    """May it need a borrowed register, or a copy of its data, to run elsewhere?"""
    is_indexed = encode.slot_of(instruction, Mode.PC_INDEX) is not None
    return fetching_slot(instruction) is not None or (is_indexed and _borrows(instruction))


def stays_whole(instruction: Instruction) -> bool:
    """Is it still one instruction once displaced, whatever its targets and views?"""
    relative = encode.slot_of(instruction, *_BRANCHES, Mode.PC_INDEX)
    return relative is None and instruction.flow is Flow.NEXT and not is_costly(instruction)


def can_return_in_place(instruction: Instruction) -> bool:
    """Is it a call that can be a push and a jump? The push would shift an operand on the stack."""
    return instruction.flow is Flow.CALL and not effects(instruction).named >> SP & 1


def _decoded(instruction: Instruction, code: bytes) -> Instruction:
    found = decode(code, instruction.address, instruction.address)
    assert found is not None
    return found


def _borrows(instruction: Instruction) -> bool:
    """`lea` can add up in its own destination, unless that is the index or the stack pointer."""
    if instruction.name != "lea":
        return True
    table, to = instruction.operands
    return to.register in (table.index_register, SP)


def _sum(register: int, operand: Operand) -> bytes:
    """Loads the operand's address, its index included."""
    code = encode.load_address(register, operand.value)
    if operand.mode is Mode.PC_INDEX:
        code += encode.add_register(register, operand.index_register, operand.index_size)
    return code


def _push_sum(scratch: int, operand: Operand) -> bytes:
    """As `pea`. The register is pushed twice, and the sum is stored over the first."""
    keep = encode.store_on_stack(scratch, 4) + encode.pop(scratch)
    return 2 * encode.push(scratch) + _sum(scratch, operand) + keep


def _fetching(read: bytes, pc: int, scratch: int, operand: Operand, at: int | None) -> bytes:
    """Loads the whole distance for `read`, whose `0(pc,an.l)` counts from `pc` bytes into it."""
    if at is not None and operand.mode is Mode.PC_INDEX:
        index = encode.load_register(scratch, operand.index_register, operand.index_size)
        pc += at + len(index + encode.add_to(scratch, 0))
        return index + encode.add_to(scratch, operand.value - pc) + read
    subtract = encode.subtract_popped(scratch)
    return _sum(scratch, operand) + encode.push_ahead(len(subtract) + pc) + subtract + read


def _scratch(instruction: Instruction) -> int:
    """An address register that the instruction leaves alone."""
    named = {n for n in range(8, 16) if effects(instruction).named >> n & 1}
    if SP in named:
        raise CannotDisplace(
            instruction, "it uses both a pc-relative operand and the stack pointer"
        )
    if any(operand.mode is Mode.SR for operand in instruction.operands):
        raise CannotDisplace(instruction, "it may switch stacks while a register is borrowed")
    if not (spare := set(range(8, SP)) - named):
        raise CannotDisplace(instruction, "it leaves no address register to borrow")
    return min(spare)
