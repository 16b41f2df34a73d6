"""The survey's instructions as a graph that can be walked both ways."""

import bisect
import weakref
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction, decode
from port.m68k.forms import Access, Flow, Mode
from port.measure.survey.model import SCRATCH, JumpTable, Kind, Survey

_MOST_STEPS = 600
_MOST_DEPTH = 6


def jump_targets(survey: Survey, jumps: JumpTable) -> Iterator[int]:
    """Where each entry leads."""
    size = {"byte_offset": 1, "word_offset": 2, "word_pointer": 2}.get(jumps.format, 4)
    for at in range(jumps.table, jumps.range.end, jumps.stride):
        if jumps.format == "branch_ladder":
            yield at
        elif survey.program.holds(at, size):
            entry = survey.program.number(at, size, jumps.view, signed=size > 1)
            yield (entry + (jumps.relative_to or 0)) & BUS_MASK


class _Edges:
    """What does not depend on the order of questions, so that all graphs of a survey share it."""

    def __init__(self, survey: Survey) -> None:
        starts, refs = survey.starts, survey.references
        listed = starts.tolist()
        self.starts = frozenset(listed)
        self.before = dict(zip((starts + survey.lengths).tolist(), listed, strict=True))
        self.targets: dict[int, list[int]] = defaultdict(list)
        self.sources: dict[int, list[int]] = defaultdict(list)
        flowing = refs.where((refs.kind <= Kind.BRANCH) & np.isin(refs.source, starts))
        edges = {*zip(flowing.source.tolist(), flowing.target.tolist(), strict=True)}
        edges |= {(j.site, to) for j in survey.jump_tables for to in jump_targets(survey, j)}
        for source, target in sorted(edges):
            if target in self.starts:
                self.targets[source].append(target)
                self.sources[target].append(source)
        self.decoded: dict[int, Instruction] = {}
        self.successors: dict[int, list[int]] = {}
        self.predecessors: dict[int, tuple[list[int], list[int]]] = {}
        self.registers: dict[int, tuple[int, int]] = {}


_EDGES = weakref.WeakKeyDictionary[Survey, _Edges]()


class Graph:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.program = survey, survey.program
        edges = _EDGES.get(survey) or _EDGES.setdefault(survey, _Edges(survey))
        self.starts, self.targets = edges.starts, edges.targets
        self._before, self._sources = edges.before, edges.sources
        self._decoded, self._registers = edges.decoded, edges.registers
        self._successors, self._predecessors = edges.successors, edges.predecessors
        self.functions: list[int] = survey.functions.tolist()
        self._summaries: dict[int, tuple[int, int]] = {}
        self._callers: dict[int, tuple[int, ...]] = {}

    def at(self, address: int) -> Instruction:
        if (found := self._decoded.get(address)) is None:
            found = decode(self.program.opcodes, address, self.program.base)
            assert found is not None
            self._decoded[address] = found
        return found

    def after(self, address: int) -> int | None:
        """The next instruction, if this one can go on to it."""
        found = self.at(address)
        goes_on = found.flow <= Flow.TRAP and address not in self.survey.never_return
        return address + found.length if goes_on and address + found.length in self.starts else None

    def successors(self, address: int) -> list[int]:
        """Within the routine: a call is stepped over."""
        if (found := self._successors.get(address)) is None:
            after = self.after(address)
            jumps = () if self.at(address).flow is Flow.CALL else self.targets.get(address, ())
            found = self._successors[address] = [*jumps] if after is None else [after, *jumps]
        return found

    def predecessors(self, address: int) -> tuple[list[int], list[int]]:
        """The instructions that run or jump into this one, and those that call it."""
        if (found := self._predecessors.get(address)) is None:
            before = self._before.get(address)
            inner = [before] if before is not None and self.after(before) == address else []
            calls: list[int] = []
            for source in self._sources.get(address, ()):
                (calls if self.at(source).flow is Flow.CALL else inner).append(source)
            found = self._predecessors[address] = inner, calls
        return found

    def callers(self, address: int) -> tuple[int, ...]:
        """The calls that a return after this instruction goes back to."""
        if address not in self._callers:
            queue, seen, found = [address], {address}, set()
            for at in queue:
                inner, calls = self.predecessors(at)
                found.update(calls)
                if len(queue) < _MOST_STEPS:
                    queue += [source for source in inner if source not in seen]
                    seen.update(inner)
            self._callers[address] = tuple(sorted(found))
        return self._callers[address]

    def routine(self, address: int) -> int:
        """The nearest routine entry at or before this address."""
        index = bisect.bisect(self.functions, address)
        return self.functions[index - 1] if index else address

    def frame_register(self, address: int) -> int | None:
        entry = self.routine(address)
        first = self.at(entry if entry in self.starts else address)
        return first.operands[0].register if first.name == "link" else None

    def registers(self, address: int) -> tuple[int, int]:
        """A bit for each register that the instruction names, and for each that it changes."""
        if (found := self._registers.get(address)) is None:
            named = changed = 0
            for operand in self.at(address).operands:
                mode = operand.mode
                own = operand.value if mode is Mode.LIST else 0
                if mode <= Mode.INDEX:
                    own = 1 << operand.register
                named |= own | (bool(operand.index_size) << operand.index_register)
                direct = mode <= Mode.AN or mode is Mode.LIST
                writes = direct and operand.access in (Access.WRITE, Access.MODIFY)
                if writes or mode in (Mode.POSTINC, Mode.PREDEC):
                    changed |= own
            found = self._registers[address] = named, changed
        return found

    def effect_of_call(self, call: int, depth: int = 0) -> tuple[int, int]:
        """The registers that the routines called here name, and those that they leave changed."""
        named, changed = 0, 0 if call in self.targets else SCRATCH
        for entry in self.targets.get(call, ()):
            if entry not in self._summaries and depth < _MOST_DEPTH:
                self._summaries[entry] = 0xFFFF, SCRATCH  # what a recursive call sees
                self._summaries[entry] = self._summarise(entry, depth)
            names, changes = self._summaries.get(entry, (0xFFFF, SCRATCH))
            named, changed = named | names, changed | changes
        return named, changed

    def _summarise(self, entry: int, depth: int) -> tuple[int, int]:
        queue, seen = [entry], {entry}
        named = changed = saved = restored = 0
        stacks = SP, self.frame_register(entry)
        for at in queue:
            instruction = self.at(at)
            names, changes = self.registers(at)
            if instruction.flow is Flow.CALL:
                inner, changes = self.effect_of_call(at, depth + 1)
                names |= inner
            elif instruction.flow is Flow.JUMP and at not in self.targets:
                changes = SCRATCH
            elif instruction.name == "link":
                saved, restored = saved | changes, restored | changes
            elif instruction.name in ("move", "movea", "movem"):
                source, to = instruction.operands
                if to.register == SP and to.mode in (Mode.PREDEC, Mode.INDIRECT):
                    saved |= names & ~changed
                elif source.register in stacks and source.mode > Mode.AN:
                    restored |= changes
            named, changed = named | names, changed | changes
            if len(queue) < _MOST_STEPS:
                new = [to for to in self.successors(at) if to not in seen]
                seen.update(new)
                queue += new
            else:
                named, changed = 0xFFFF, changed | SCRATCH
        return named, changed & ~(saved & restored) & ~(1 << SP)
