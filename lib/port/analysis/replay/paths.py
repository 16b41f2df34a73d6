"""Follow every path that an address takes through the code, with the data that it leads to."""

import bisect
import contextlib
import functools
from collections import Counter, deque
from itertools import pairwise, takewhile

import numpy as np

from port.analysis.dataflow.analyses import analyses_of
from port.analysis.layouts.symbolic.environment import Environment
from port.analysis.layouts.symbolic.events import FIELD, VARIABLE
from port.analysis.replay.machine import FIELDS, STACK, DeadEnd, Did, Machine, Read, Thread
from port.analysis.replay.values import (
    UNKNOWN,
    Flags,
    Source,
    Trust,
    Value,
    holds,
    merged,
    summed,
)
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import LOWEST, Form, Kind
from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.m68k import forms
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Flow

_MOST_CALLS = 8
_MOST_STATES = 12  # at one instruction, with the same addresses in hand
_MOST_ROWS, _LONG_TABLE = 512, 8
_MOST_GUESSES = 60_000  # steps on paths that are not sure, for one source
_MOST_MARKERS = 4  # small values in a table of pointers; with as many, it is one of numbers
_RECORD = 32  # bytes
_MOST_LOADS = 48  # of a field; with more, it is many fields of many structs
_LEAD_IN = 12  # instructions that are run before an address is named, for their counts and scales
_TESTS_IN = 40  # and before one is loaded again, for the tests that choose its reader
_NEXT, _BRANCH, _JUMP, _RETURN = Flow.NEXT, Flow.BRANCH, Flow.JUMP, Flow.RETURN


class Paths(Machine):
    """All else is unknown, so a branch that the data does not decide goes both ways."""

    def __init__(self, survey: Survey, in_range: Ints) -> None:
        """`in_range` are the addresses of all longs in data that lie in the program."""
        proven, code = survey.proven, masks.runs(survey.code)[0] + survey.program.base
        longs = frozenset(proven.operand[proven.form == Form.LONG].tolist())
        super().__init__(Environment(analyses_of(survey), ()), longs)
        graph = self._graph = self.env.graph
        self._at, self._base = functools.cache(graph.at), survey.program.base
        self._offsets = frozenset(proven.operand[proven.form == Form.WORD_OFFSET].tolist())
        named = np.append(proven.target[proven.kind != Kind.POINTER], [*code, self._end])
        # Where a read that steps through data must stop, and where one that is not sure does.
        self._labels: list[int] = masks.distinct(named).tolist()
        self._starts: list[int] = masks.distinct(np.append(named, proven.target)).tolist()
        self._edges: list[int] = masks.distinct(np.append(named, survey.references.target)).tolist()
        stored = [r.operand[r.kind == Kind.POINTER] for r in (survey.references, survey.doubts)]
        self._surveyed = np.sort(np.concatenate([*stored, [self._end]])).tolist()
        self._doubts: list[int] = np.sort(survey.unproven.operand).tolist()
        self._in_range: list[int] = [*in_range.tolist(), self._end]
        self._likely = frozenset(stored[0].tolist())
        # Rows that look like pointers, in a table with no known end. Their targets are read.
        self.assumed: set[int] = set()
        self.among_numbers: set[int] = set()  # rows that follow several which can be no address
        self._first: dict[tuple[int, int], Source | None] = {}  # that led a reader to an object
        self._is_code, self._is_entered = survey.code.tobytes(), graph.entered.tobytes()
        self._read_from = masks.as_ints(graph.arguments)
        self._seen: set[object] = set()
        self._states: Counter[object] = Counter()
        self._todo: deque[Thread] = deque()
        self._source: Source | None = None
        self._lead_in = functools.cache(self._way_to)
        self.steps = 0

    def follow(self, source: Source, most_steps: int) -> None:
        """From the instruction that names it. Nothing is sure of a run that is cut short."""
        events, reads, last = len(self.events), len(self.reads), self.steps + most_steps
        self._source = source
        self._begin(Thread(source.site), _LEAD_IN)
        is_whole = self._run_all(last, sure_only=True)
        if is_whole:
            self._run_all(min(last, self.steps + _MOST_GUESSES), sure_only=False)
        else:
            self.events[events:] = (e._replace(is_sure=False) for e in self.events[events:])
            self.reads[reads:] = (read._replace(is_sure=False) for read in self.reads[reads:])
            self._seen.clear()
        self._states.clear()
        self._todo.clear()

    def _run_all(self, last: int, sure_only: bool) -> bool:
        todo = self._todo
        while todo and self.steps < last and (todo[-1].is_sure or not sure_only):
            with contextlib.suppress(DeadEnd):
                self._run(todo.pop(), last)
        return self.steps < last

    def doubts_in(self, start: int) -> int:
        """From there to the next address that code names."""
        end = self._labels[bisect.bisect(self._labels, start)]
        return bisect.bisect_left(self._doubts, end) - bisect.bisect_left(self._doubts, start)

    def named(self, address: int) -> Value:
        source = self._source
        is_named = source and source.site == self.it.address and source.value == address
        return Value(address, 4, 1, source if is_named else None)

    def _add_thread(self, thread: Thread) -> None:
        """The sure ones run first, so that they are the first to see each state."""
        (self._todo.append if thread.is_sure else self._todo.appendleft)(thread)

    def _way_to(self, at: int, most: int) -> list[int]:
        """The instructions that always run before this one, and then itself."""
        found = [at]
        while len(found) <= most:
            inner, calls = self._graph.predecessors(found[-1])
            if calls or len(inner) != 1 or inner[0] in found:
                break
            found.append(inner[0])
        return found[::-1]

    def _begin(self, thread: Thread, lead_in: int) -> None:
        way = self._lead_in(thread.at, lead_in)
        if frame := self._graph.frame_register(way[0]):
            thread.registers[frame] = Value(STACK + 0x8000)
        self.steps += len(way)
        try:
            for at, then in pairwise(way):
                it = self._at(at)
                if it.flow is _NEXT:
                    self.execute(thread, it)
                elif it.flow is not _BRANCH or it.name[0] == "d":
                    self._clobber(thread, at)
                elif holds(it.name[1:], thread.flags) == (then == at + it.length):
                    return
        except DeadEnd:
            return
        self._add_thread(thread)

    def _run(self, thread: Thread, last: int) -> None:
        graph, was_sure = self._graph, thread.is_sure
        while self.steps < last:
            self.steps += 1
            it = self._at(thread.at)
            if it.flow is _NEXT:
                self.execute(thread, it)
                to = graph.after(it.address)
            else:
                self.thread, self.it = thread, it
                to = self._go(thread, it)
            if to is None or to not in graph.starts:
                return self._rest(thread)
            thread.at = to
            is_joined = it.flow is not _NEXT or self._is_entered[graph.row(to)]
            if is_joined and not self._is_new(thread, to <= it.address and it.flow != _RETURN):
                return None
            if was_sure and not thread.is_sure:
                return self._add_thread(thread)
        return None

    def _wanted(self, at: int, calls: tuple[int, ...]) -> int:
        """The registers that may be read from here on."""
        wanted = self._read_from[self._graph.row(at)]
        for back in calls:
            wanted |= self._read_from[self._graph.row(back)]
        return wanted

    def _is_new(self, thread: Thread, is_loop: bool) -> bool:
        """Is there an address in hand, in a state that no path has been in?"""
        at, registers, memory = thread.at, thread.registers, thread.memory
        if is_loop:  # one that reads no data is not counted through
            for n, (old, new) in enumerate(zip(thread.rounds.get(at, ()), registers, strict=False)):
                if old != new and n != SP:
                    stride = abs(signed(new.bits - old.bits, 4)) if new.known == 4 else old.stride
                    registers[n] = (
                        Value(old.bits, 0, stride or 1, new.source) if new.source else UNKNOWN
                    )
            if at in thread.rounds:
                for place in [p for p, (_, v) in memory.items() if not (v.source or v.is_data)]:
                    del memory[place]
            thread.rounds[at] = [*registers]
        wanted, top = self._wanted(at, thread.calls), registers[SP].bits
        live = [value for n, value in enumerate(registers) if wanted >> n & 1]
        held = [value for value in live if value.source]
        if memory:
            self.steps += len(memory) // 4
            for place in [place for place in memory if STACK // 2 + FIELDS // 2 < place < top]:
                del memory[place]
            held += [v for place, (_, v) in memory.items() if place >= top and v.source]
        if not held and thread.may_return and not thread.calls:
            is_live = self.env.analyses.liveness.is_live
            held = [v for n, v in enumerate(registers) if v.source and is_live(at, n)]
            live += held
        if not held and not (thread.written and any(value.is_data for value in live)):
            self._rest(thread)
            return False
        flags = thread.flags if self._at(at).flow is _BRANCH else None
        state = hash((at, thread.calls, flags, *live, *memory.items()))
        if (state, True) in self._seen or (state, thread.is_sure) in self._seen:
            return False
        self._seen.add((state, thread.is_sure))
        if thread.forks:
            self._states[addresses := hash((at, thread.calls, thread.is_sure, *held))] += 1
            return self._states[addresses] <= _MOST_STATES
        return True

    def _go(self, thread: Thread, it: Instruction) -> int | None:
        after = self._graph.after(it.address)
        if it.flow is _BRANCH:
            return self._branch(thread, it, after)
        if it.flow is _RETURN:
            return self._return(thread, it)
        if it.flow not in (_JUMP, Flow.CALL):
            self._clobber(thread, it.address)
            return after
        targets = self.env.targets(it.address)
        if it.operands[0].mode <= forms.PC_INDEX:
            goal = self.address(0, 0)
            targets = [goal.bits & BUS_MASK] if goal.known == 4 else targets
            if goal.known < 4 or targets[0] in self._graph.starts:
                self.use(goal, 0)
        targets = [to for to in targets if to in self._graph.starts]
        if len(targets) > 1:
            self._note_fork(thread, it.address)
        elif it.operands[0].index_size or it.operands[0].mode <= forms.DISP:
            thread.forks = frozenset()
        if it.flow is _JUMP:
            for to in targets[1:]:
                self._add_thread(thread.fork(to))
            return targets[0] if targets else None
        return self._call(thread, targets, after)

    def _note_fork(self, thread: Thread, at: int) -> None:
        thread.is_sure &= at not in thread.forks
        thread.forks |= {at}

    def _branch(self, thread: Thread, it: Instruction, after: int | None) -> int | None:
        target, is_data, is_counted = it.operands[-1].value, thread.flags.is_data, False
        if it.name[0] == "b":
            taken = holds(it.name[1:], thread.flags)
        elif met := holds(forms.CONDITIONS[it.opcode >> 8 & 15], thread.flags):
            taken = False
        else:
            count = thread.registers[n := it.operands[0].register]
            self.log(Did.COUNTED, count.source)
            left = summed(count._replace(source=None), Value(1), 2, -1)
            thread.registers[n] = merged(count, left, 2) if left.known == 2 else UNKNOWN
            is_counted, is_data = left.known < 2, True
            taken = None if is_counted or met is None else True
            taken = taken and left.bits & 0xFFFF != 0xFFFF
        if taken is not None:
            thread.forks = frozenset() if is_data else thread.forks
            return target if taken else after
        was_sure = thread.is_sure
        self._note_fork(thread, it.address)
        other = thread.fork(target)
        other.is_sure &= not is_counted
        # What follows a loop that reads no data is as sure as what came before it.
        thread.is_sure |= was_sure and target in thread.rounds
        if target in self._graph.starts and self._is_new(other, target <= it.address):
            self._add_thread(other)
        return after

    def _call(self, thread: Thread, targets: list[int], after: int | None) -> int | None:
        """The caller waits only for a routine whose results it reads. Others run by themselves."""
        at, registers = self.it.address, thread.registers
        wanted = 0 if after is None else self._wanted(after, thread.calls)
        changed = self._graph.clobbers(at) & ~(1 << SP)
        held = sum(1 << n for n, value in enumerate(registers) if value.source)
        if thread.may_return and not thread.calls:
            wanted |= held
        top, waits = registers[SP].bits, False
        pushed = any(v.source for place, (_, v) in thread.memory.items() if 0 <= place - top < 32)
        for to in targets:
            given = held & self._read_from[self._graph.row(to)]
            if given or (pushed and self.env.takes_stack(to)):
                callee = self.thread = thread.fork(to)
                self.push(UNKNOWN)
                if after is not None and wanted & changed and len(thread.calls) < _MOST_CALLS:
                    callee.calls, waits = (*thread.calls, after), True
                else:
                    callee.calls, callee.may_return = (), False
                    self._forget_callers(callee, bool(pushed and self.env.takes_stack(to)))
                if self._is_new(callee, False):
                    self._add_thread(callee)
        if waits and len(targets) == 1:
            raise DeadEnd
        self._clobber(thread, at)
        return after

    def _forget_callers(self, callee: Thread, keeps_arguments: bool) -> None:
        """Then a routine is run once for each set of arguments, whoever calls it."""
        top = callee.registers[SP].bits
        callee.memory = {
            place - top + STACK if place >= top else place: kept
            for place, kept in callee.memory.items()
            if (keeps_arguments and 0 <= place - top < 36)
            or (place in callee.written and not kept[1].source)
        }
        callee.registers[SP] = Value(STACK)

    def _clobber(self, thread: Thread, at: int) -> None:
        changed, thread.flags = self._graph.clobbers(at), Flags()
        for n in range(SP):
            if changed >> n & 1:
                thread.registers[n] = UNKNOWN

    def _return(self, thread: Thread, it: Instruction) -> int | None:
        registers = thread.registers
        registers[SP] = summed(registers[SP], Value(4))
        if thread.calls:
            back, thread.calls = thread.calls[-1], thread.calls[:-1]
            return back
        held = [n for n in range(SP) if registers[n].source and thread.may_return]
        for back in sorted({to for n in held for to in self.env.returns(it.address, n)}):
            if self._is_new(caller := thread.fork(back), False):
                self._add_thread(caller)
        return None

    def _rest(self, thread: Thread) -> None:
        """An address that is left in RAM goes on wherever that is loaded, with what lies by it."""
        left = {place: thread.memory[place] for place in thread.written if place in thread.memory}
        beside = {
            place: (size, value)
            for place, (size, value) in left.items()
            if not value.source and not self.env.is_counter(VARIABLE, place, size)
        }
        for place, (size, value) in sorted(left.items()):
            if not value.source or value.source.trust > Trust.DIRECT:
                continue
            if value.source.trust and self._source and value.source[:2] == self._source[:2]:
                continue  # the survey has followed the constants, and has seen all writers too
            if not value.source.trust and self._is_dull(value.bits & BUS_MASK, value.source.value):
                continue
            kind, at = (FIELD, place - FIELDS) if place >= FIELDS // 2 else (VARIABLE, place)
            trust = value.source.trust and max(value.source.trust, Trust.VARIABLE)
            memory = {place: (size, value._replace(source=value.source._replace(trust=trust)))}
            loads, state = (
                self.env.loads(kind, at, 4, False) or (),
                hash((*memory.items(), *beside.items(), thread.is_sure)),
            )
            if state in self._seen or (kind == FIELD and len(loads) > _MOST_LOADS):
                continue
            self._seen.add(state)
            for load, _ in loads:
                resumed = Thread(load)
                resumed.memory, resumed.forks = beside | memory, thread.forks
                resumed.is_sure = thread.is_sure
                self._note_fork(resumed, load)
                self._begin(resumed, _TESTS_IN)

    def locate(self, address: Value, slot: int, size: int) -> bool:
        assert address.source
        at, thread, start = address.bits & BUS_MASK, self.thread, address.source.value
        if address.known < 4 and at < start:  # the index counts from 1 or more
            at = start + (at - start) % max(address.stride, size)
        if not self._base <= at <= self._end - size:
            return False
        reader = self.it.address, start
        is_repeated = (
            start not in self.holders and self._first.get(reader, self._source) != self._source
        )
        is_first = at == start and address.known == 4  # it may yet be compared with its end
        if not is_first and (is_repeated or self._is_dull(at, start, size)):
            self._let_go(address.source)
            return False
        if thread.is_sure:
            self._first[reader] = self._source
        if address.known < 4:
            self._rows(address._replace(bits=at), address.source, slot, size)
            return False
        if size > 1 and at & 1:
            raise DeadEnd
        labels = self._labels if thread.is_sure else self._starts
        row = bisect.bisect(labels, start)
        if not self._is_code[at - self._base] and (row == len(labels) or at < labels[row]):
            return True
        if self.it.operands[slot].mode is forms.POSTINC:
            raise DeadEnd
        return False

    def _is_dull(self, at: int, start: int, size: int = 0) -> bool:
        """Is nothing left to learn in what seems to be this object?"""
        if not self._base <= at < self._end:
            return True
        edges = self._starts if size == 4 else self._edges
        end = edges[bisect.bisect(edges, at)]
        if self._surveyed[bisect.bisect(self._surveyed, at - 4)] < end:
            return False
        # A pointer that the survey passed over is sought near the start, or near another.
        near = max(start, self.holders.get(start, start)) + _RECORD
        return self._in_range[bisect.bisect_left(self._in_range, at)] >= min(near, end)

    def _let_go(self, source: Source) -> None:
        thread = self.thread
        for n, value in enumerate(thread.registers):
            if value.source and value.source[:2] == source[:2]:
                thread.registers[n] = UNKNOWN
        for place, (_, value) in [*thread.memory.items()]:
            if value.source and value.source[:2] == source[:2]:
                del thread.memory[place]

    def _rows(self, address: Value, source: Source, slot: int, size: int) -> None:
        """Run the read again for each row of a table, unless it only holds words or bytes."""
        first, stride = address.bits & BUS_MASK, max(address.stride, size)
        if self._is_code[first - self._base] or self.it.name == "movem":
            return
        end = self._starts[bisect.bisect(self._starts, first)]
        if size < 4 and stride == size and first not in self._offsets:
            self.reads.append(Read(first, end - first, 0, False))
            return
        if (table := (self.it.address, first, stride)) in self._seen:
            return
        self._seen.add(table)
        rows = range(first, end - size + 1, stride)[:_MOST_ROWS]
        likely = set(takewhile(self._likely.__contains__, rows if size == 4 else ()))
        likely = likely if len(likely) >= min(len(rows), _LONG_TABLE) else set()
        self.assumed |= likely
        data = self.program.data
        values = [int.from_bytes(data[at - self._base : at - self._base + size]) for at in rows]
        if size == 4:
            small = [at for at, value in zip(rows, values, strict=True) if 0 < value < LOWEST]
            if len(small) >= _MOST_MARKERS:
                self.among_numbers.update(range(small[_MOST_MARKERS - 1], end, stride))
        # With an index whose scale is not seen, the rows may be longer than one read.
        is_sure = self.thread.is_sure and (address.stride >= size or size == 2)
        known = self._offsets if size == 2 else self.proven if size == 4 else frozenset()
        for at, value in zip(rows, values, strict=True):
            self.steps += 1
            is_known = at in known or at in likely
            row = self.thread.fork(self.it.address)
            row.is_sure = is_sure and is_known
            is_sure &= is_known or not value
            self._point_at(row, self.it.operands[slot], at, source, size)
            self._add_thread(row)

    def _point_at(
        self, thread: Thread, operand: Operand, at: int, source: Source, size: int
    ) -> None:
        """Set the operand's registers as they were before the read, if that was at `at`."""
        registers, base = thread.registers, thread.registers[operand.register]
        if operand.index_size and base.known == 4:
            registers[operand.index_register] = Value(at - operand.value - base.bits & 0xFFFFFFFF)
            return
        if operand.index_size:
            registers[operand.index_register] = Value(0)
        at += size * (operand.mode is forms.PREDEC)
        registers[operand.register] = Value(at - operand.value, 4, 1, source)
