"""The survey's instructions as a graph that can be walked both ways."""

import bisect
import itertools
import weakref
from collections.abc import Iterator, Sequence

import numpy as np

from port.analysis.results.survey import SCRATCH, JumpTable, Survey
from port.analysis.results.xrefs import Kind
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.m68k.decode import SP, Instruction, decode
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import table

_MOST_STEPS = 600
_MOST_DEPTH = 6
_CALL, _JUMP = int(Flow.CALL), int(Flow.JUMP)


def jump_targets(survey: Survey, jumps: JumpTable) -> Iterator[int]:
    """Where each entry leads."""
    size = {"byte_offset": 1, "word_offset": 2, "word_pointer": 2}.get(jumps.format, 4)
    for at in range(jumps.table, jumps.range.end, jumps.stride):
        if jumps.format == "branch_ladder":
            yield at
        elif survey.program.holds(at, size):
            entry = survey.program.number(at, size, jumps.view, signed=size > 1)
            yield (entry + (jumps.relative_to or 0)) & BUS_MASK


def _register_bits(survey: Survey) -> tuple[Ints, Ints]:
    """For each instruction, a bit for each register that it names, and for each that it changes."""
    program, known = survey.program, table()
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
    index = (survey.starts - program.base) >> 1
    first = words[index]
    named, changed = known.mentions[first].astype(np.int64), known.writes[first].astype(np.int64)
    for slot in (0, 1):
        mode = known.mode[slot][first]
        rows = np.flatnonzero((mode == Mode.INDEX) | (mode == Mode.PC_INDEX) | (mode == Mode.LIST))
        word = words[index[rows] + known.at[slot][first[rows]] // 2].astype(np.int64)
        backwards = sum((word >> bit & 1) << 15 - bit for bit in range(16))
        listed = np.where(known.mode[1][first[rows]] == Mode.PREDEC, backwards, word)
        is_list = mode[rows] == Mode.LIST
        named[rows] |= np.where(is_list, listed, 1 << (word >> 12))
        changed[rows] |= listed * (is_list & (known.access[slot][first[rows]] == Access.WRITE))
    return named, changed


def _grouped(keys: Ints, values: Ints) -> dict[int, list[int]]:
    """The different values of each key, sorted."""
    pairs = np.sort(keys << 32 | values)
    keys, values = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], 1 << 32)
    firsts, listed = np.flatnonzero(np.diff(keys, prepend=-1)), values.tolist()
    groups = (listed[a:b] for a, b in itertools.pairwise([*firsts.tolist(), len(listed)]))
    return dict(zip(keys[firsts].tolist(), groups, strict=True))


class _Edges:
    """What does not depend on the order of questions, so that all graphs of a survey share it.

    Its columns have a row for each instruction.
    """

    def __init__(self, survey: Survey) -> None:
        program, starts, refs = survey.program, survey.starts, survey.references
        self._starts, ends = starts, starts + survey.lengths
        self.rows = dict(zip(starts.tolist(), itertools.count()))
        code, at = np.frombuffer(program.opcodes, np.uint8), starts - program.base
        self._first = code[at].astype(np.int64) << 8 | code[at + 1]
        self.flow = table().flow[self._first]
        self.named, self.changed = _register_bits(survey)
        goes_on = (self.flow <= Flow.TRAP) & ~np.isin(starts, list(survey.never_return))
        self.after = np.where(goes_on & np.isin(ends, starts, kind="table"), ends, -1)
        self.before = np.full(len(starts), -1)
        self.before[starts.searchsorted(ends[self.after >= 0])] = starts[self.after >= 0]
        flowing = refs.where(
            (refs.kind <= Kind.BRANCH) & np.isin(refs.source, starts, kind="table")
        )
        cases = [(j.site, to) for j in survey.jump_tables for to in jump_targets(survey, j)]
        pairs = np.array(cases, np.int64).reshape(-1, 2).T, [flowing.source, flowing.target]
        edges = np.concatenate(pairs, axis=1)
        source, target = edges[:, np.isin(edges[1], starts, kind="table")]
        self.targets, self.sources = _grouped(source, target), _grouped(target, source)
        self._entered = np.isin(starts, target, kind="table")
        self.decoded: dict[int, Instruction] = {}
        self.ahead: dict[int, Sequence[int]] = {}  # by register
        self.behind: dict[int, Sequence[int]] = {}

    def stops_ahead(self, register: int) -> Sequence[int]:
        passed = (self.flow == Flow.NEXT) & (self.after == np.roll(self._starts, -1))
        passed &= self.named >> register & 1 == 0
        if register == SP:
            passed &= ~table().named("pea", "link", "unlk")[self._first]
        stops = np.where(passed, BUS_MASK, self._starts)
        return np.minimum.accumulate(stops[::-1])[::-1].astype(np.int32).data

    def stops_behind(self, register: int) -> Sequence[int]:
        keeps = (self.flow != Flow.CALL) & (self.changed >> register & 1 == 0)
        passed = np.roll(keeps, 1) & (self.before == np.roll(self._starts, 1)) & ~self._entered
        return np.maximum.accumulate(np.where(passed, 0, self._starts)).astype(np.int32).data


_EDGES = weakref.WeakKeyDictionary[Survey, _Edges]()


class Graph:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.program = survey, survey.program
        self._edges = edges = _EDGES.get(survey) or _EDGES.setdefault(survey, _Edges(survey))
        self.starts, self.targets = edges.rows.keys(), edges.targets
        self._rows, self._sources, self._decoded = edges.rows, edges.sources, edges.decoded
        self._flow, self._after, self._before = edges.flow.data, edges.after.data, edges.before.data
        self._named, self._changed = edges.named.data, edges.changed.data
        self.functions: list[int] = survey.functions.tolist()
        self._summaries: dict[int, tuple[int, int]] = {}
        self._callers: dict[int, tuple[int, ...]] = {}
        self._frames: dict[int, int | None] = {}

    def at(self, address: int) -> Instruction:
        if (found := self._decoded.get(address)) is None:
            found = decode(self.program.opcodes, address, self.program.base)
            assert found is not None
            self._decoded[address] = found
        return found

    @property
    def runs_on(self) -> Mask:
        """For each instruction: can it go on to the next?"""
        return self._edges.after >= 0

    def flow(self, address: int) -> int:
        flow: int = self._flow[self._rows[address]]
        return flow

    def after(self, address: int) -> int | None:
        """The next instruction, if this one can go on to it."""
        after = self._after[self._rows[address]]
        return None if after < 0 else after

    def successors(self, address: int) -> list[int]:
        """Within the routine: a call is stepped over."""
        row = self._rows[address]
        found = [] if (after := self._after[row]) < 0 else [after]
        if address in self.targets and self._flow[row] != _CALL:
            found += self.targets[address]
        return found

    def predecessors(self, address: int) -> tuple[list[int], list[int]]:
        """The instructions that run or jump into this one, and those that call it."""
        row = self._rows.get(address)
        inner = [] if row is None or (before := self._before[row]) < 0 else [before]
        calls: list[int] = []
        for source in self._sources.get(address, ()):
            (calls if self._flow[self._rows[source]] == _CALL else inner).append(source)
        return inner, calls

    def skip_ahead(self, address: int, register: int) -> int:
        """The first instruction from here on that uses the register, or does not just run on."""
        if register not in (known := self._edges.ahead):
            known[register] = self._edges.stops_ahead(register)
        return known[register][self._rows[address]]

    def skip_back(self, address: int, register: int) -> int:
        """As far back as one way leads, with no call and no change of the register on it."""
        if register not in (known := self._edges.behind):
            known[register] = self._edges.stops_behind(register)
        return known[register][self._rows[address]] if address in self._rows else address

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
        entry = entry if entry in self._rows else address
        if entry not in self._frames:
            first = self.at(entry)
            self._frames[entry] = first.operands[0].register if first.name == "link" else None
        return self._frames[entry]

    def registers(self, address: int) -> tuple[int, int]:
        """A bit for each register that the instruction names, and for each that it changes."""
        row = self._rows[address]
        return self._named[row], self._changed[row]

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
        stack_bits = sum({1 << register for register in stacks if register is not None})
        for at in queue:
            flow, (names, changes) = self.flow(at), self.registers(at)
            if flow == _CALL:
                inner, changes = self.effect_of_call(at, depth + 1)
                names |= inner
            elif flow == _JUMP and at not in self.targets:
                changes = SCRATCH
            elif changes >> 8 and self.at(at).name == "link":
                saved, restored = saved | changes, restored | changes
            elif names & stack_bits and self.at(at).name in ("move", "movea", "movem"):
                source, to = self.at(at).operands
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
