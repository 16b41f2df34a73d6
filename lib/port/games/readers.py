"""The instructions that name a place in a program, and what they name in a hack of it.

A search, not a survey: choosing a game has to be quick.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.m68k.decode import Instruction, decode
from port.m68k.forms import Access, Flow, Mode
from port.rom.image import Program

_MOST_DISPLACED = 32  # bytes that one jump is taken to stand in for
_MOST_STEPS = 32
_PLACES = (Mode.SHORT, Mode.LONG, Mode.PC_DISP)
_DIRECT = (*_PLACES, Mode.BRANCH8, Mode.BRANCH16)
# By an opcode's top four bits: the moves, lea and its kin, or, sub, cmp, and, add.
_WITH_SOURCE = (0x1, 0x2, 0x3, 0x4, 0x8, 0x9, 0xB, 0xC, 0xD)


class Reading(NamedTuple):
    """What has become of an instruction that named a place."""

    at: int
    names: int


class Readers:
    def __init__(self, old: Program, new: Program) -> None:
        self._old, self._new = old, new
        self._sites, self._named = _mentions(old)

    def of(self, address: int) -> dict[int, Reading | None]:
        """By their place in the old program. None for one that cannot be followed."""
        sites = sorted(self._sites[self._named == address].tolist())
        found = ((at, _at(self._old, at)) for at in sites)
        return {at: self._reading(reader) for at, reader in found if reader}

    def _reading(self, reader: Instruction) -> Reading | None:
        now = _at(self._new, reader.address)
        if now is None or _job(now) != _job(reader):
            now = next(filter(None, map(self._in_detour, self._displaced(reader))), None)
        return now and Reading(now.address, now.operands[0].value)

    def _displaced(self, reader: Instruction) -> Iterator[list[Instruction]]:
        """The old instructions from each new jump or call before `reader`, up to that one."""
        for start in range(reader.address, reader.address - _MOST_DISPLACED, -2):
            jump, last = _at(self._new, start), _at(self._old, start)
            if not (jump and last and jump != last and _leads_away(jump)):
                continue
            run = [last]
            while last and last.address < reader.address:
                if last := _at(self._old, last.address + last.length):
                    run.append(last)
            if last == reader:
                yield run

    def _in_detour(self, displaced: list[Instruction]) -> Instruction | None:
        """The last of `displaced`, if the new code does their jobs in order before it is back."""
        at, jobs = displaced[0].address, [_job(each) for each in displaced]
        back = range(displaced[-1].address + 2, displaced[-1].address + _MOST_DISPLACED)
        for step in range(_MOST_STEPS):
            if at in back or (now := _at(self._new, at)) is None:
                break
            if _job(now) == jobs[0] and step:
                del jobs[0]
                if not jobs:
                    return now
            if _leads_away(now) and (now.flow is Flow.JUMP or not step):
                at = now.operands[0].value
            elif now.flow <= Flow.TRAP:
                at += now.length
            else:
                break
        return None


def _at(program: Program, address: int) -> Instruction | None:
    return decode(program.opcodes, address, program.base)


def _leads_away(instruction: Instruction) -> bool:
    return instruction.flow in (Flow.JUMP, Flow.CALL) and instruction.operands[0].mode in _DIRECT


def _job(instruction: Instruction) -> tuple[object, ...]:
    """The instruction without the places that it names."""
    operands = (
        None
        if operand.mode in _PLACES and operand.access is Access.ADDRESS
        else operand._replace(value=0)
        if Mode.SHORT <= operand.mode <= Mode.IMMEDIATE
        else operand
        for operand in instruction.operands
    )
    return instruction.name, instruction.size, *operands


def _mentions(program: Program) -> tuple[np.ndarray, np.ndarray]:
    """Where something looks like an instruction that names a place, and that place."""
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2).astype(np.uint16)
    first = words[:-2]
    # lea x.l and movea.l #x; then whatever takes its source from d(pc) or d(pc,Xn).
    whole = np.flatnonzero((first & 0xF1FF == 0x41F9) | (first & 0xF1FF == 0x207C))
    near = np.flatnonzero((first & 0x3E == 0x3A) & np.isin(first >> 12, _WITH_SOURCE))
    offsets = words[near + 1]
    offsets = np.where(first[near] & 1, offsets.astype(np.int8), offsets.astype(np.int16))
    named = (
        words[whole + 1].astype(np.int64) << 16 | words[whole + 2],
        program.base + 2 * near + 2 + offsets,
    )
    return program.base + 2 * np.concatenate((whole, near)), np.concatenate(named)
