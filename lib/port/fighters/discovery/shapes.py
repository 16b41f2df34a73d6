"""The code around an instruction, in a form that can be compared between games.

A hack makes room by jumping out and back, so code is also read as it runs, through such jumps.
"""

import itertools
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow, Mode

_BEFORE, _AFTER = 7, 10  # instructions around a place
_MOST_JUMPS = 8  # in a row
_DIRECT = (Mode.SHORT, Mode.LONG, Mode.BRANCH16)
Shape = frozenset[Hashable]


def likeness(ours: Iterable[Shape], theirs: Iterable[Shape]) -> float:
    pairs = itertools.product(ours, theirs)
    return max((len(a & b) / len(a | b) for a, b in pairs if a or b), default=0)


class Paths:
    def __init__(self, survey: Survey) -> None:
        self._survey, refs = survey, survey.references
        jumps = refs.where((refs.kind == Kind.JUMP) & (refs.rule != Rule.JUMP_TABLE))
        self._jumps = jumps.where(np.argsort(jumps.target, kind="stable"))

    def shape(self, address: int, *, through: bool) -> Shape:
        """With `through`, a plain jump counts for nothing, and does not end the code."""
        ahead = itertools.islice(self.ahead(address, through=through), _AFTER)
        behind = itertools.islice(self._behind(address, through), _BEFORE)
        return frozenset((*_features(ahead, 0, 1), *_features(behind, -1, -1)))

    def shapes(self, address: int) -> set[Shape]:
        """Two if a plain jump lies near, or else one."""
        return {self.shape(address, through=through) for through in (False, True)}

    def ahead(self, address: int, *, through: bool = True) -> Iterator[Instruction]:
        """From the instruction at `address`, if no branch is taken. A loop has no end."""
        index, jumps = self._index(address), 0
        while (instruction := self._at(index)) and jumps < _MOST_JUMPS:
            if through and _is_plain_jump(instruction):
                index, jumps = self._index(instruction.operands[0].value), jumps + 1
                continue
            yield instruction
            if instruction.flow >= Flow.JUMP:
                return
            index, jumps = index + 1, 0

    def _behind(self, address: int, through: bool) -> Iterator[Instruction]:
        index, jumps = self._index(address), 0
        while (here := self._at(index)) and jumps < _MOST_JUMPS:
            before = self._at(index - 1)
            runs_in = before and before.flow < Flow.JUMP
            if before and runs_in and not (through and _is_left_over(before, here)):
                yield before
                index, jumps = index - 1, 0
            elif through and (jump := self._only_jump_to(here.address)) is not None:
                index, jumps = self._index(jump), jumps + 1
            elif before and before.name == "nop" and before.address + 2 == here.address:
                index -= 1  # it fills the place of a jump to the very next instruction
            else:
                return

    def _only_jump_to(self, address: int) -> int | None:
        low, high = self._jumps.target.searchsorted((address, address + 1))
        jump = self._at(self._index(self._jumps.source.item(low))) if high - low == 1 else None
        return jump.address if jump and _is_plain_jump(jump) else None

    def _index(self, address: int) -> int:
        starts = self._survey.starts
        index = int(starts.searchsorted(address))
        return index if index < len(starts) and starts.item(index) == address else -1

    def _at(self, index: int) -> Instruction | None:
        starts, program = self._survey.starts, self._survey.program
        known = 0 <= index < len(starts)
        return decode(program.opcodes, starts.item(index), program.base) if known else None


def paths_of(rom: Rom) -> Paths:
    return rom.once("paths", lambda: Paths(rom.survey))


def _is_plain_jump(instruction: Instruction) -> bool:
    return instruction.flow is Flow.JUMP and instruction.operands[0].mode in _DIRECT


def _is_left_over(before: Instruction, here: Instruction) -> bool:
    """What fills the rest of the displaced instructions' place."""
    return before.name == "nop" or before.address + before.length != here.address


def _features(code: Iterable[Instruction], first: int, by: int) -> Iterator[Hashable]:
    previous = None
    for step, instruction in zip(itertools.count(first, by), code):
        # Addresses differ between games. Fields may, so they count for less.
        form = instruction.name, instruction.size, tuple(o.mode for o in instruction.operands)
        small = tuple(
            o.value
            for o in instruction.operands
            if o.mode in (Mode.DISP, Mode.QUICK, Mode.IMMEDIATE) and abs(o.value) < 0x1000
        )
        yield from ((step, form), (previous, form), (form, small, step < 0))
        previous = form
