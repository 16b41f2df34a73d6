"""Find the base addresses in RAM that code names, and mark how far it reaches from each."""

from collections.abc import Iterator

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.dataflow.analyses import analyses_of
from port.analysis.dataflow.intervals import Interval, exactly
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.core.ranges import Range, without
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Flow, Mode
from port.m68k.table import table
from port.rom.image import View
from port.space.pointer_reach import PointerReach
from port.space.rules import ROOM, SHORT_REACH, STACK_DEPTH, Mark, Rule

_A5 = 13
_CARRIES = ("move", "movea", "add", "adda", "addi")
_MOST_ROWS = 256
_MOST_TO_A_LOOP = 20  # instructions from loading a pointer to the end of its loop


class RamUses:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._program, self._ram = survey, survey.program, survey.program.ram
        self._graph = graph_of(survey)
        analyses = analyses_of(survey)
        self._reach, self._globals = PointerReach(analyses), dict(analyses.accesses.bases)
        opcodes = self._program.opcodes
        self._words = np.frombuffer(opcodes, ">u2", len(opcodes) // 2)
        self._index = (survey.starts - self._program.base) // 2
        self._first = self._words[self._index]
        self._struct = self._largest_field()
        self._loaded_in_a5: set[int] = set()
        self._unreached: tuple[Range, ...] = (self._ram,)  # once empty, no dataflow adds anything

    def marks(self) -> Iterator[Mark]:
        if self._program.has_vectors and self._program.holds(0, 8):
            yield from self._stack(self._program.number(0, 4, "opcode"), 0)
        refs = self._survey.references
        refs = refs.where((refs.target >= self._ram.start) & (refs.target < self._ram.end))
        columns = (column.tolist() for column in (refs.source, refs.target, refs.kind, refs.size))
        for at, address, kind, size in zip(*columns, strict=True):
            if kind in (Kind.READ, Kind.WRITE):
                yield from _variable(address, max(size, 1), at)
            elif kind == Kind.ADDRESS:
                yield from self._loaded(address, at, sure=True)
            elif kind != Kind.IMMEDIATE_ADDRESS:
                yield self.base(address, exactly(0), at)
        yield from self._constants()
        yield from self._table_rows()
        yield from self._rows_in_data()
        yield from self._through_globals()

    def base(self, address: int, reach: Interval, by: int | None) -> Mark:
        """With room for a whole struct at its end, since the dataflow can lose a pointer."""
        start, end = address + reach.low - ROOM, address + reach.high + self._struct
        self._unreached = without(self._unreached, [Range(max(start, 0), max(end, start, 0))])
        return Mark(Rule.BASE_REACH, start, end, by)

    def _largest_field(self) -> int:
        known, largest = table(), ROOM
        for slot in (0, 1):
            register = known.register[slot][self._first]
            fields = (known.mode[slot][self._first] == Mode.DISP) & (register != SP)
            fields &= (register != _A5) | (_A5 not in self._globals)
            offsets = self._words[self._index[fields] + known.at[slot][self._first[fields]] // 2]
            largest = max(largest, int(offsets[offsets < SHORT_REACH].max(initial=0)) + 4)
        return largest

    def _stack(self, top: int, by: int) -> Iterator[Mark]:
        top = ((top - 1) & BUS_MASK) + 1
        if self._ram.start < top <= self._ram.end:
            yield Mark(Rule.STACK, top - STACK_DEPTH, top + ROOM, by)

    def _loaded(self, address: int, at: int, *, sure: bool) -> Iterator[Mark]:
        """A value that is not `sure` to be an address counts if something is accessed by it."""
        last = self._graph.at(at).operands[-1]
        register = last.register if last.mode <= Mode.AN else None
        if register == SP:
            yield from self._stack(address, at)
            return
        if register == _A5:
            self._loaded_in_a5.add(address)
        is_global = register == _A5 and self._globals.get(_A5) == address
        if is_global or not self._unreached:
            return
        if register is not None and self._clears_at_boot(at, register):
            return
        if reach := self._reach.of_source(at) or (exactly(0) if sure else None):
            yield self.base(address, Interval(min(reach.low, 0), max(reach.high, 0)), at)

    def _value(self, value: int, size: int, at: int) -> Iterator[Mark]:
        address = signed(value, size) & BUS_MASK
        if signed(value, size) == -1:  # it stands for "none", and is stored all over a program
            return
        if address in self._ram:
            yield from self._loaded(address, at, sure=size == 4 and value == address)
        elif address == self._ram.end & BUS_MASK and self._graph.at(at).operands[-1].register == SP:
            yield from self._stack(address, at)

    def _constants(self) -> Iterator[Mark]:
        known, first = table(), self._first
        chosen = (known.mode[0][first] == Mode.IMMEDIATE) & known.named(*_CARRIES)[first]
        chosen &= (known.size[first] == 4) | known.named("move", "movea")[first]
        for at in self._survey.starts[chosen & (known.size[first] > 1)].tolist():
            instruction = self._graph.at(at)
            yield from self._value(instruction.operands[0].value, instruction.size, at)

    def _table_rows(self) -> Iterator[Mark]:
        """Addresses that code reads from the program. An open table ends at the first other row."""
        survey, refs = self._survey, self._survey.references
        refs = refs.where((refs.kind == Kind.READ) & (refs.size > 1))
        refs = refs.where((refs.target >= self._program.base) & (refs.target < self._ram.start))
        views: tuple[View, ...] = ("data", "opcode")
        columns = (column.tolist() for column in (refs.target, refs.source, refs.size, refs.view))
        reads = zip(*columns, strict=True)
        tables = [
            *((t.address, t.reader, t.size, t.view, t.stride, t.count) for t in survey.data_tables),
            *((start, reader, size, views[view], size, 1) for start, reader, size, view in reads),
        ]
        for start, reader, size, view, stride, count in tables:
            if size not in (2, 4) or self._graph.at(reader).name not in _CARRIES:
                continue
            for row in range(min(count or _MOST_ROWS, _MOST_ROWS)):
                if not self._program.holds(at := start + row * (stride or size), size):
                    break
                value = self._program.number(at, size, view)
                if not count and row and value and signed(value, size) & BUS_MASK not in self._ram:
                    break
                yield from self._value(value, size, reader)

    def _rows_in_data(self) -> Iterator[Mark]:
        """Two or more different even addresses in a row, in data that no known code reads."""
        data = self._program.data
        words = np.frombuffer(data, ">u2", len(data) // 2)
        places = np.flatnonzero(words[:-3] == self._ram.start >> 16)
        places = places[(words[places + 2] == words[places]) & ~self._survey.code[2 * places]]
        one, other = (words[places + n].astype(np.int64) for n in (1, 3))
        paired = (one != other) & ((one | other) % 2 == 0) & (np.abs(one - other) <= SHORT_REACH)
        for lows in (one, other):
            for place, low in zip(places[paired].tolist(), lows[paired].tolist(), strict=True):
                address = self._ram.start & ~0xFFFF | low
                yield self.base(address, exactly(0), self._program.base + 2 * place)

    def _through_globals(self) -> Iterator[Mark]:
        """Every use of a global base, also where the survey is not sure that it is loaded."""
        bases = set(self._globals.items())
        if len(self._loaded_in_a5) <= 2:
            bases |= {(_A5, address) for address in self._loaded_in_a5}
        for register, address in sorted(bases):
            for at in self._naming(register).tolist() if address in self._ram else ():
                instruction = self._graph.at(at)
                if instruction.name == "movem" and instruction.operands[1].register == SP:
                    continue  # it is only saved
                offsets = [o.value for o in instruction.operands if _is_field(o, register)]
                if offsets and instruction.name in ("lea", "pea"):
                    yield from self._loaded(address + offsets[0] & BUS_MASK, at, sure=True)
                elif self._unreached and (reach := self._reach.of_use(at, register)):
                    yield self.base(address, reach, at)

    def _naming(self, register: int) -> Ints:
        """The instructions that do, but for those whose variable the survey has."""
        refs, starts = self._survey.references, self._survey.starts
        named = self._graph.effects.named >> register & 1 == 1
        indexed = (table().mode[:, self._first] == Mode.INDEX).any(axis=0)
        resolved = refs.source[refs.origin == self._globals.get(register, -1)]
        return np.asarray(starts[named & (indexed | ~np.isin(starts, resolved))], np.int64)

    def _clears_at_boot(self, at: int, register: int) -> bool:
        return self._fills(at, register) and self._runs_once(at, frozenset())

    def _fills(self, load: int, register: int) -> bool:
        """Does the pointer go straight into a short loop that clears or tests memory?"""
        graph, at, passed, steps = self._graph, load, list[int](), False
        for _ in range(_MOST_TO_A_LOOP):
            instruction = graph.at(at)
            if instruction.flow is Flow.BRANCH and instruction.operands[-1].value in passed[1:]:
                return steps
            if at != load and graph.registers(at)[0] >> register & 1:
                if not _only_sweeps(instruction, register):
                    return False
                steps |= bool(graph.registers(at)[1] >> register & 1)
            passed.append(at)
            leaves = instruction.flow in (Flow.CALL, Flow.JUMP)
            if not (onward := graph.targets.get(at, []) if leaves else graph.successors(at)):
                return False
            at = onward[0]
        return False

    def _runs_once(self, start: int, callees: frozenset[int]) -> bool:
        """Is it reached only from the reset vector, and in no loop that calls anything?"""
        graph, program = self._graph, self._program
        reset = program.number(4, 4, "opcode") & BUS_MASK if program.has_vectors else None
        queue, seen, callers, repeats = [start], {start}, list[int](), False
        for at in queue:
            if at == reset:
                continue
            inner, calls = graph.predecessors(at)
            if not (inner or calls):
                return False
            callers += calls
            repeats |= start in inner
            queue += [way for way in inner if way not in seen]
            seen.update(inner)
        if start in callees or (repeats and any(graph.at(at).flow is Flow.CALL for at in queue)):
            return False
        return all(self._runs_once(call, callees | {start}) for call in callers)


def _variable(address: int, size: int, by: int) -> Iterator[Mark]:
    yield Mark(Rule.VARIABLE, address, address + size, by)
    yield Mark(Rule.NEAR_VARIABLE, address - ROOM, address + size + ROOM, by)


def _is_field(operand: Operand, register: int) -> bool:
    return operand.mode is Mode.DISP and operand.register == register


def _only_sweeps(instruction: Instruction, register: int) -> bool:
    """It writes or compares through the register, or compares it, and copies no memory."""
    if instruction.name == "cmpa":
        return True
    memory = [o for o in instruction.operands if Mode.INDIRECT <= o.mode <= Mode.PC_INDEX]
    is_plain = all(o.register == register and o.mode <= Mode.PREDEC for o in memory)
    reads = instruction.name.startswith("move") and instruction.operands[0] in memory
    return bool(memory) and is_plain and not reads
