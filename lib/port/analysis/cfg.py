"""The control-flow graph of a survey, in arrays with a row for each instruction."""

import bisect
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from port.analysis import calls
from port.analysis.calls import Instructions
from port.analysis.results.rules import Rule
from port.analysis.results.survey import JumpTable, Survey
from port.analysis.results.xrefs import Kind
from port.analysis.superset.code import NOP, SHORTENED
from port.analysis.superset.sweep import DIRECT_MODES
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask, as_ints, distinct
from port.m68k.decode import SP, Instruction, decode
from port.m68k.effects import ORDERED, EffectArrays, Operation, Registers
from port.m68k.forms import FORMS, Flow
from port.m68k.table import Bytes, table

_MOST_STEPS = 600
_MOST_DECODED = 1 << 14  # instructions that are kept
_CALL = int(Flow.CALL)
_NO_ROW = np.iinfo(np.int32).max  # so that a question about no instruction raises IndexError
_ENTRY_SIZES = {"byte_offset": 1, "word_offset": 2, "word_pointer": 2, "branch_ladder": 0}


def graph_of(survey: Survey) -> "Graph":
    return survey.derived(Graph, lambda: Graph(survey))


def jump_targets(survey: Survey, jumps: JumpTable) -> list[int]:
    """Where each entry leads."""
    program, size = survey.program, _ENTRY_SIZES.get(jumps.format, 4)
    entries, origin = range(jumps.table, jumps.range.end, jumps.stride), jumps.relative_to or 0
    if not size:
        return list(entries)
    held = (at for at in entries if program.holds(at, size))
    return [
        origin + program.number(at, size, jumps.view, signed=size > 1) & BUS_MASK for at in held
    ]


class _Starts:
    """The addresses of the instructions, as a set."""

    def __init__(self, rows: Sequence[int], base: int) -> None:
        self._rows, self._base, self._size = rows, base, 2 * len(rows)

    def __contains__(self, address: Any) -> bool:
        offset = address - self._base
        return 0 <= offset < self._size and not offset & 1 and self._rows[offset >> 1] != _NO_ROW


class _Ways:
    """For each instruction, the sorted addresses at the far ends of its edges."""

    def __init__(self, graph: "Graph", near: Ints, far: Ints) -> None:
        self._graph, starts = graph, graph.survey.starts
        self.ends = starts[far[np.argsort(near, kind="stable")]].astype(np.int32).data
        self.first = as_ints(
            np.bincount(near + 1, minlength=len(starts) + 1).cumsum(dtype=np.int32)
        )

    def get(self, address: int, default: Sequence[int]) -> Sequence[int]:
        if address not in self._graph.starts:
            return default
        row = self._graph.row(address)
        return self.ends[self.first[row] : self.first[row + 1]].tolist() or default


class Graph:
    """Get it from `graph_of`. Each part is made when it is first asked for."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.program = survey, survey.program
        starts, opcodes, self._base = survey.starts, survey.program.opcodes, survey.program.base
        self._words = np.frombuffer(opcodes, ">u2", len(opcodes) // 2)
        last = int(starts.max(initial=self._base)) - self._base >> 1
        self._row_of = np.full(last + 2, _NO_ROW, np.int32)  # by word, to just past the code
        self._row_of[starts - self._base >> 1] = np.arange(len(starts))
        self._rows = as_ints(self._row_of)
        self.starts = _Starts(self._rows, self._base)
        self.opcodes: Registers = self._words.take(starts - self._base >> 1).astype(np.uint16)
        self.flows = table().flow.take(self.opcodes)
        # A call of a routine that jumps by the table after the call is a jump to each case.
        self.inline_switches = frozenset(
            jumps.site
            for jumps in survey.jump_tables
            if jumps.site in survey.never_return
            if table().mode[0][self.opcodes[self.row(jumps.site)]] in DIRECT_MODES
        )
        self.flows[self.rows(np.fromiter(self.inline_switches, np.int64))] = Flow.JUMP
        # Can it go on with the bytes that follow? After a call, these may be data that it skips.
        self.falls: Mask = self.flows <= Flow.TRAP
        last_calls = self.rows(np.fromiter(survey.never_return, np.int64))
        self.falls[last_calls[last_calls >= 0]] = False
        guessed = self.rows(survey.causes.start[survey.causes.rule == Rule.AFTER_CODE])
        pads = (self.opcodes[guessed] == NOP) & np.isin(self.opcodes[guessed - 1], SHORTENED)
        pads[pads] = ~np.isin(starts[guessed[pads]], survey.references.target, kind="table")
        self.falls[guessed[pads]] = False  # nothing runs them
        self._next = np.where(self.falls, self.rows(starts + survey.lengths), -1)
        self.runs_on: Mask = self._next >= 0  # and is an instruction there?
        self.onward: Mask = self._next == np.arange(1, len(starts) + 1)  # and is it the next row?
        self._flow = as_ints(self.flows)
        self._after = as_ints(np.where(self.runs_on, starts + survey.lengths, -1).astype(np.int32))
        self._addresses = as_ints(np.ascontiguousarray(starts))
        self.at = functools.lru_cache(_MOST_DECODED)(self._decode)
        self._ahead: dict[int, bytes] = {}  # by register, 1 for each row that stops a skip
        self._behind: dict[int, bytes] = {}
        self._callers: dict[int, tuple[tuple[int, ...], int]] = {}

    def row(self, address: int) -> int:
        return self._rows[address - self._base >> 1]

    def rows(self, addresses: Ints) -> Ints:
        """The row of the instruction at each address, or -1."""
        offsets = addresses - self._base
        rows = self._row_of.take(offsets >> 1, mode="clip")
        return np.where((offsets >= 0) & (offsets & 1 == 0) & (rows != _NO_ROW), rows, -1)

    def _decode(self, address: int) -> Instruction:
        found = decode(self.program.opcodes, address, self._base)
        assert found is not None
        return found._replace(flow=Flow.JUMP) if address in self.inline_switches else found

    def flow(self, address: int) -> int:
        return self._flow[self._rows[address - self._base >> 1]]

    def name(self, address: int) -> str:
        """Its mnemonic, which takes no decoding."""
        return FORMS[table().form.item(self.opcodes.item(self.row(address)))].name

    def falls_through(self, address: int) -> bool:
        """Can this instruction go on with the bytes that follow it?"""
        return bool(self.falls[self.row(address)])

    def after(self, address: int) -> int | None:
        """The next instruction, if this one can go on to it."""
        after = self._after[self._rows[address - self._base >> 1]]
        return None if after < 0 else after

    def runs_into(self, address: int) -> int | None:
        """The instruction that ends at `address` and falls through to whatever is there."""
        starts, row = self.survey.starts, int(self.survey.starts.searchsorted(address)) - 1
        if row < 0 or starts[row] + self.survey.lengths[row] != address or not self.falls[row]:
            return None
        return int(starts[row])

    def successors(self, address: int) -> list[int]:
        """Within the routine: a call is stepped over."""
        row, ways = self._rows[address - self._base >> 1], self.targets
        found = [] if (after := self._after[row]) < 0 else [after]
        if (flow := self._flow[row]) and flow != _CALL:
            found += ways.ends[ways.first[row] : ways.first[row + 1]]
        return found

    def predecessors(self, address: int) -> tuple[list[int], list[int]]:
        """The instructions that run or jump into this one, and those that call it."""
        offset, rows = address - self._base, self._rows
        if not 0 <= offset < 2 * len(rows) or offset & 1 or (row := rows[offset >> 1]) == _NO_ROW:
            return [], []
        before, entered, jumps, calls = self._entrances
        inner = [] if (previous := before[row]) < 0 else [previous]
        if not entered[row]:
            return inner, []
        inner += jumps.ends[jumps.first[row] : jumps.first[row + 1]]
        return inner, calls.ends[calls.first[row] : calls.first[row + 1]].tolist()

    def blocks(self, leaders: Ints | None = None) -> tuple[Ints, Ints]:
        """The first and last row of each basic block. A call that returns ends no block.

        With `leaders`, blocks start only at those addresses and where nothing runs on.
        """
        first = ~np.roll(self.onward, 1)
        if leaders is None:
            leaders = self.survey.functions
            first |= self.entered | np.roll(self.flows == Flow.BRANCH, 1)
        rows = self.rows(leaders)
        first[rows[rows >= 0]] = True
        return np.flatnonzero(first), np.flatnonzero(np.roll(first, -1))

    def skip_ahead(self, address: int, register: int) -> int:
        """The first instruction from here on that uses the register, or does not just run on."""
        if register not in self._ahead:
            touched = (self.effects.used | self.effects.defined) >> register & 1 == 1
            passed = (self.flows == Flow.NEXT) & self.onward & ~touched
            self._ahead[register] = (~passed).tobytes()
        return self._addresses[self._ahead[register].find(1, self.row(address))]

    def skip_back(self, address: int, register: int) -> int:
        """As far back as one way leads, with nothing on it that `touches` the register."""
        if (stops := self._behind.get(register)) is None:
            stops = self._behind[register] = self._stops_behind(self._touched >> register & 1 == 0)
        try:
            row = self._rows[address - self._base >> 1]
        except IndexError:
            return address
        return address if row == _NO_ROW else self._addresses[stops.rfind(1, 0, row + 1)]

    def _stops_behind(self, passes: Mask | bool) -> bytes:
        """1 for each row but those whose one way in is from the row before, which `passes`."""
        passed = np.roll(self.onward & passes, 1) & ~self.entered
        passed[self._next[self.runs_on & ~self.onward]] = False
        return (~passed).tobytes()

    def callers(self, address: int) -> tuple[int, ...]:
        """The calls that a return after this instruction goes back to."""
        if address in self.starts:  # a straight run has one answer, unless the limit cuts it short
            first = self._run_starts.rfind(1, 0, (row := self.row(address)) + 1)
            found, steps = self._search_callers(self._addresses[first])
            if steps + row - first < _MOST_STEPS:
                return found
        return self._search_callers(address)[0]

    def _search_callers(self, address: int) -> tuple[tuple[int, ...], int]:
        """With the steps taken."""
        if address not in self._callers:
            queue, seen, found = [address], {address}, set()
            for at in queue:
                inner, calls = self.predecessors(at)
                found.update(calls)
                if len(queue) < _MOST_STEPS:
                    for source in inner:
                        if source not in seen:
                            queue.append(source)
                    seen.update(inner)
            self._callers[address] = tuple(sorted(found)), len(queue)
        return self._callers[address]

    def routine(self, address: int) -> int:
        """The nearest routine entry at or before this address."""
        index = bisect.bisect(self.functions, address)
        return self.functions[index - 1] if index else address

    def frame_register(self, address: int) -> int | None:
        return self.frames.item(self.row(address)) or None

    def registers(self, address: int) -> tuple[int, int]:
        """A bit for each register that the instruction names, and for each that it defines."""
        row, (named, defined) = self._rows[address - self._base >> 1], self._registers
        return named[row], defined[row]

    def clobbers(self, address: int) -> int:
        """The registers that the instruction, or what it calls, may leave changed."""
        return self._clobbered[self._rows[address - self._base >> 1]]

    def touches(self, address: int) -> int:
        """What it clobbers or, as a branch, bounds; and the stack pointer if it uses that."""
        return self._touches[self._rows[address - self._base >> 1]]

    @functools.cached_property
    def functions(self) -> list[int]:
        return list(self.survey.functions.tolist())

    @functools.cached_property
    def effects(self) -> EffectArrays:
        return self.instructions.effects

    @functools.cached_property
    def edges(self) -> tuple[Ints, Ints]:
        """The rows at both ends of every branch, jump and call, sorted."""
        refs = self.survey.references
        flowing = refs.kind <= Kind.BRANCH
        source, target = (
            self.rows(end[flowing]).astype(np.int64) for end in (refs.source, refs.target)
        )
        pairs = distinct((source << 32 | target)[(source >= 0) & (target >= 0)])
        return pairs >> 32, pairs & 0xFFFFFFFF

    @functools.cached_property
    def targets(self) -> _Ways:
        return _Ways(self, *self.edges)

    @functools.cached_property
    def entered(self) -> Mask:
        """For each instruction: does a branch, jump or call lead to it?"""
        return np.bincount(self.edges[1], minlength=len(self.flows)) > 0

    @functools.cached_property
    def instructions(self) -> Instructions:
        """With the ways to stored handlers, which may well be taken."""
        stored = [(site, to) for site, handlers in self.survey.handlers.items() for to in handlers]
        ways = self.rows(np.array(stored, np.int64).reshape(-1, 2))
        # After a call with inline data, the next instruction is where it comes back.
        skips = np.flatnonzero(((self.flows == Flow.CALL) & self.falls & ~self.runs_on)[:-1])
        following, at = self._next.copy(), self.survey.starts - self._base >> 1
        following[skips] = skips + 1
        ways, entries = np.hstack([self.edges, ways.T]), self._is_entry.copy()
        code = Instructions.of(self._words, at, self.flows, following, ways, entries)
        unresolved = self.rows(np.array(self.survey.unresolved, np.int64))
        code.unknown[unresolved[unresolved >= 0]] = code.entries[code.calls[1]] = True
        return code

    @functools.cached_property
    def clobbered(self) -> Registers:
        """`clobbers` for each instruction. A call leaves the stack pointer as it was."""
        return calls.clobbered_by(self.instructions, self.clobbered_from)

    @functools.cached_property
    def clobbered_from(self) -> Registers:
        """For each instruction, the registers that a routine which starts there may change."""
        return calls.clobbered_from(self.instructions)

    @functools.cached_property
    def _clobbered(self) -> Sequence[int]:
        return as_ints(self.clobbered)

    @functools.cached_property
    def _touched(self) -> Registers:
        known, effects = table(), self.effects
        tests = effects.named * ((effects.operation == Operation.COMPARE) & self.onward)
        bounded = np.roll(tests, 1) * known.named(*ORDERED).take(self.opcodes)
        stack = (effects.used | effects.named) & np.uint16(1 << SP)
        return np.asarray(self.clobbered | bounded | stack)

    @functools.cached_property
    def _touches(self) -> Sequence[int]:
        return as_ints(self._touched)

    @functools.cached_property
    def arguments(self) -> Registers:
        """For each instruction, the registers that a routine which starts there may read."""
        return calls.read_from(self.instructions, self.clobbered)

    @functools.cached_property
    def _registers(self) -> tuple[Sequence[int], Sequence[int]]:
        return as_ints(self.effects.named), as_ints(self.effects.defined)

    @functools.cached_property
    def _run_starts(self) -> bytes:
        return self._stops_behind(True)

    @functools.cached_property
    def _entrances(self) -> tuple[Sequence[int], Sequence[int], _Ways, _Ways]:
        (source, target), before = self.edges, np.full(len(self.flows), -1, np.int32)
        before[self._next[self.runs_on]] = self.survey.starts[self.runs_on]
        is_call = self.flows[source] == Flow.CALL
        jumps, calls = (_Ways(self, target[each], source[each]) for each in (~is_call, is_call))
        return as_ints(before), as_ints(self.entered), jumps, calls

    @functools.cached_property
    def _is_entry(self) -> Mask:
        return np.isin(self.survey.starts, self.survey.functions, kind="table")

    @functools.cached_property
    def frames(self) -> Bytes:
        """For each instruction, the register that its routine has made a frame pointer, or 0."""
        return calls.linked(self.opcodes, self._is_entry)
