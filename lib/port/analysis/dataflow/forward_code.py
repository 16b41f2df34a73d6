"""Code as a forward dataflow walk sees it: its control flow, and where it keeps values.

A holder is a number that says where a value is: a register (0-15), the condition codes, a stack
slot, or, if negative, an operand of the walk's first instruction.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from port.core.masks import as_ints
from port.m68k.decode import SP, Instruction, decode
from port.m68k.effects import ALL_REGISTERS, by_opcode, effects
from port.m68k.forms import CONDITIONS, DISP, INDIRECT, LIST, POSTINC, PREDEC, Access, Flow, Mode
from port.m68k.table import table
from port.rom.image import Program

FLAGS = 16
_SLOT_BITS = 18
STACK = SP << _SLOT_BITS  # plus the distance from the stack pointer to the value's last byte
# Beside a bit for each register and one for FLAGS, an instruction may have these.
BRANCHES, LEAVES = 1 << 17, 1 << 18  # it has a condition; it does more than run on
_PAST_THE_END = np.full(8, 0xFFFF, np.uint16)  # no instruction


def slot_at(register: int, distance: int) -> int:
    """The holder for a byte of the stack, by the stack pointer or a frame pointer."""
    return (register << _SLOT_BITS) + distance


def base_of(holder: int) -> int:
    """The register by which a stack slot is known. 0 for any other holder."""
    return holder + (1 << _SLOT_BITS - 1) >> _SLOT_BITS


def bytes_moved(instruction: Instruction) -> int:
    if instruction.name != "movem":
        return instruction.size
    lists = (operand.value for operand in instruction.operands if operand.mode is LIST)
    return instruction.size * next(lists).bit_count()


def first_byte(instruction: Instruction, slot: int, frame: int | None) -> int | None:
    """Where an operand starts, if it is on the stack, by the registers before the instruction."""
    mode, _, register, distance, _, _ = instruction.operands[slot]
    if not INDIRECT <= mode <= DISP:
        return None
    if register != SP:
        is_local = register == frame and mode is not POSTINC and mode is not PREDEC
        return slot_at(register, distance) if is_local else None
    source, size = instruction.operands[0], max(bytes_moved(instruction), 2)
    if slot and source.register == SP and source.mode in (POSTINC, PREDEC):
        distance += size if source.mode is POSTINC else -size
    return STACK + distance - size * (mode is PREDEC)


class Encoding:
    """What all instructions with the same bytes have in common."""

    __slots__ = ("defined", "frame", "instruction", "memo", "named", "slots", "stack")

    def __init__(self, it: Instruction) -> None:
        self.instruction = it  # one of them; its address and pc-relative targets mean nothing
        named, _, self.defined, _, stack, _ = effects(it)
        self.named = named | _opcodes().stops[it.opcode] & ~ALL_REGISTERS & ~LEAVES
        self.stack = 0 if it.flow else stack  # None if that is no constant
        # The first and last holder of each operand, if its register points into the stack.
        self.slots = [(STACK, STACK + 3)] if it.name == "rts" else []
        self.frame: int | None = None  # the register that it writes through, if that may be one
        for slot, operand in enumerate(it.operands):
            if INDIRECT <= operand.mode <= DISP and (
                first := first_byte(it, slot, operand.register)
            ):
                self.slots.append((first, first + (bytes_moved(it) or 4) - 1))
                if operand.register != SP and operand.access in (Access.WRITE, Access.MODIFY):
                    self.frame = operand.register
        self.memo: dict[int, Any] = {}  # for a domain's transfer function


class _Opcodes(NamedTuple):
    """By first word."""

    stops: Sequence[int]  # the registers that it may name, and FLAGS, BRANCHES and LEAVES
    words: Sequence[int]
    flow: Sequence[int]
    # If it only pushes, drops or calls: what it adds to the stack pointer. It need not be decoded.
    stack: Sequence[int | None]


@functools.cache
def _opcodes() -> _Opcodes:
    known, own = table(), by_opcode()
    in_extension = np.isin(known.mode, (Mode.LIST, Mode.INDEX, Mode.PC_INDEX)).any(axis=0)
    tests = known.named(*(kind + test for kind in ("b", "s", "db") for test in CONDITIONS[2:]))
    stops = (own.used | own.defined).astype(np.int32) | in_extension * ALL_REGISTERS
    stops |= (tests | (own.flags != 0)) << FLAGS
    stops |= (known.flow == Flow.BRANCH) * BRANCHES | (known.flow != Flow.NEXT) * LEAVES
    stops[0] |= LEAVES  # so that no walk runs on through blank data
    by_sp = (known.register == SP) & (known.mode >= Mode.AN) & (known.mode <= Mode.INDEX)
    pushes = ~by_sp[0] & np.where(by_sp[1], known.mode[1] == PREDEC, known.named("pea"))
    pushes &= known.named("move", "pea")
    pushes |= known.named("clr") & by_sp[0] & (known.mode[0] == PREDEC)
    stack = np.where(pushes & ~in_extension, own.stack, np.array(None))
    stack[(known.flow == Flow.CALL) & ~by_sp[0] & ~in_extension] = 0
    for amount in range(1, 9):  # addq to sp, as a word and as a long
        stack[[0x504F | amount % 8 << 9, 0x508F | amount % 8 << 9]] = amount
    return _Opcodes(*(c.tolist() for c in (stops, known.length // 2, known.flow, stack)))


class Encodings:
    """A program's words. Most instructions are repeats, and each different one is decoded once."""

    def __init__(self, program: Program, end: int | None = None) -> None:
        """`end` is that of the last instruction, if it is known."""
        self.base, self.code = program.base, program.opcodes
        size = len(self.code) if end is None else end - self.base
        words = np.frombuffer(self.code, ">u2", size // 2)
        self.words = as_ints(np.concatenate([words, _PAST_THE_END], dtype=np.uint16))
        self.opcodes = _opcodes()
        self.known: dict[bytes, Encoding] = {}

    def at(self, address: int) -> Encoding:
        start = address - self.base
        own = self.code[start : start + 2 * self.opcodes.words[self.words[start >> 1]]]
        if (found := self.known.get(own)) is None:
            instruction = decode(own, 0)
            assert instruction is not None
            found = self.known[own] = Encoding(instruction)
        return found


class ControlFlow(Protocol):
    """A finished graph, or the code that the disassembler has claimed so far."""

    @property
    def encodings(self) -> Encodings: ...

    @property
    def starts(self) -> Sequence[int]:
        """For each word, 1 if an instruction starts there."""

    @property
    def live(self) -> Sequence[int]:
        """For each word, the registers worth following from there. Empty if all are."""

    def successors(self, at: int) -> Sequence[int]:
        """Within the routine: a call is stepped over."""

    def callees(self, call: int) -> Sequence[int]: ...

    def is_open(self, at: int) -> bool:
        """Does this call, trap or jump lead to code that is not known?"""

    def clobbers(self, call: int) -> int: ...

    def may_read(self, at: int, register: int) -> bool:
        """From here to the routine's end, other than to save it."""

    def callers(self, at: int) -> tuple[int, ...]:
        """The calls that a return after this instruction goes back to."""

    def is_result(self, call: int, register: int) -> bool:
        """May the caller want what the callee leaves in this register?"""

    def frame_register(self, at: int) -> int | None: ...
