"""Code fingerprints: the instructions around a place, in a form that two games can be compared by.

A hack makes room by jumping out and back, so code is also read as it runs, through such jumps.
"""

import itertools
from collections.abc import Hashable, Iterable, Iterator

from port.analysis.cfg import graph_of
from port.analysis.results.survey import Survey
from port.analysis.rom import Rom
from port.m68k.decode import Instruction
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
        self._graph = graph_of(survey)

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
        instruction, jumps = self._at(address), 0
        while instruction and jumps < _MOST_JUMPS:
            if through and _is_plain_jump(instruction):
                instruction, jumps = self._at(instruction.operands[0].value), jumps + 1
                continue
            yield instruction
            if not self._graph.falls_through(instruction.address):
                return
            instruction, jumps = self._beside(instruction, 1), 0

    def _behind(self, address: int, through: bool) -> Iterator[Instruction]:
        here, jumps = self._at(address), 0
        while here and jumps < _MOST_JUMPS:
            before = self._beside(here, -1)
            runs_in = before and self._graph.falls_through(before.address)
            if before and runs_in and not (through and _is_left_over(before, here)):
                yield before
                here, jumps = before, 0
            elif through and (jump := self._only_jump_to(here.address)):
                here, jumps = jump, jumps + 1
            elif before and before.name == "nop" and before.address + 2 == here.address:
                here = before  # it fills the place of a jump to the very next instruction
            else:
                return

    def _only_jump_to(self, address: int) -> Instruction | None:
        ways = map(self._graph.at, self._graph.predecessors(address)[0])
        jumps = [way for way in ways if way.flow is Flow.JUMP and not way.operands[0].index_size]
        return jumps[0] if len(jumps) == 1 and _is_plain_jump(jumps[0]) else None

    def _at(self, address: int) -> Instruction | None:
        return self._graph.at(address) if address in self._graph.starts else None

    def _beside(self, instruction: Instruction, step: int) -> Instruction | None:
        starts, row = self._graph.survey.starts, self._graph.row(instruction.address) + step
        return self._graph.at(starts.item(row)) if 0 <= row < len(starts) else None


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
