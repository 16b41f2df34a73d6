"""The superset disassembly as plain integers, for passes that take one instruction at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from port.analysis.superset.sweep import DEAD_END, Sweep
from port.core.address import BUS_MASK
from port.core.masks import as_ints, look_up
from port.m68k.decode import SP, Instruction, decode
from port.m68k.effects import ORDERED, Operation, Registers, by_opcode
from port.m68k.forms import Flow
from port.m68k.table import table

NOP, RTS = 0x4E71, 0x4E75
SHORTENED = (0x4EF8, 0x4EFA)  # jmp x.w, jmp x(pc)
_LOAD_LIST = 0x4C80  # movem to registers, which the next word lists
_ENDS = (int(Flow.JUMP), int(Flow.RETURN))
_LONGEST_RUN = 1024
_NOT_POINTER = 0x100  # the first words of a row of pointers repeat too
_UNROLLED = 3  # repeats of one instruction


class Code:
    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.program = sweep.program
        self.words = as_ints(sweep.words)
        self.length = sweep.length.tobytes()  # quicker still to index
        self.flow = sweep.flow.tobytes()
        self.target = as_ints(sweep.target)
        self.score = cast(Sequence[float], sweep.score.data)
        self._decoded: dict[int, Instruction] = {}

    def touches(self) -> Registers:
        """For each word, as `cfg.Graph.touches`, but without what a call clobbers."""
        known, effects, words = table(), by_opcode(), self.sweep.words
        compared = effects.named * (effects.operation == Operation.COMPARE)
        stack = (effects.used | effects.named) & np.uint16(1 << SP)
        touched = look_up(effects.defined | stack, words)
        lists = np.flatnonzero(words[:-1] & 0xFF80 == _LOAD_LIST)
        touched[lists] |= words.take(lists + 1)
        branches = np.flatnonzero(self.sweep.flow == int(Flow.BRANCH))
        branches = branches[known.named(*ORDERED).take(words.take(branches))]
        for distance in (1, 2, 3):
            touched[branches] |= compared.take(words.take(branches - distance))
        return touched

    def at(self, index: int) -> Instruction:
        """The instruction at a word that is known to start one."""
        if (found := self._decoded.get(index)) is None:
            found = decode(self.program.opcodes, self.program.base + 2 * index, self.program.base)
            assert found is not None
            self._decoded[index] = found
        return found

    def run(self, index: int) -> list[int]:
        """The instructions from here to the first call, jump or return; none if one is invalid."""
        run = [index]
        while self.flow[index] < Flow.CALL and len(run) < _LONGEST_RUN:
            run.append(index := index + self.length[index])
        return run if Flow.CALL <= self.flow[index] < Flow.INVALID else []

    def scores_over(self, index: int, least: float) -> bool:
        """Does the run score over `least`, if the repeats of an unrolled loop cost nothing?"""
        score, words = self.score, self.words
        if score[index] > least:
            return True
        run = self.run(index) if words[index] else []
        repeats = [(a, b) for a, b in pairwise(run) if words[a] == words[b] >= _NOT_POINTER]
        refund = sum(max(score[b] - score[a], 0) for a, b in repeats)
        return len(repeats) >= _UNROLLED and max(score[index], DEAD_END) + refund > least

    def reads_as_numbers(self, index: int) -> bool:
        """Small words and pointers read as `ori.b`, which real code rarely repeats."""
        return self.words[index] < 8 and self.words[index + 2] < _NOT_POINTER

    def follows_an_end(self, index: int) -> bool:
        """Does a likely jump or return come just before, alignment aside?"""
        while self.words[index - 1] == NOP:
            index -= 1
        for i in range(max(index - 3, 0), index):
            if self.flow[i] in _ENDS and i + self.length[i] == index and self.score[i] > 0:
                return True
        return False

    def pads(self, index: int) -> bool:
        """Is this the `nop` that an assembler leaves where it has shortened a long jump?"""
        return self.words[index] == NOP and self.words[index - 2] in SHORTENED

    def is_placed(self, index: int, load: int) -> bool:
        """Is this where code whose address is loaded at `load` would be, and a number would not?"""
        return abs(index - load) < 0x80 or self.follows_an_end(index)

    def trap_handler(self, trap: int) -> int | None:
        """Where the vector of this `trap` leads, if that is in the program."""
        program = self.program
        vector = program.base + 0x80 + 4 * (self.words[trap] & 15)
        if not (program.has_vectors and program.holds(vector, 4)):
            return None
        handler = self.sweep.index(program.number(vector, 4, "data") & BUS_MASK)
        return handler if handler >= 4 else None  # unused vectors are often zero
