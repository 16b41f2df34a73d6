"""The code that is claimed so far, as the forward dataflow driver takes it."""

import bisect
from collections.abc import Sequence
from itertools import islice

import numpy as np

from port.analysis.calls import LINK, Instructions
from port.analysis.dataflow.forward_code import Encodings
from port.analysis.disassembly.jump_tables import Dispatcher
from port.analysis.disassembly.tracer import START, Tracer
from port.core.masks import Ints, as_ints
from port.m68k.decode import SP
from port.m68k.effects import ALL_REGISTERS
from port.m68k.forms import Flow

_SAVE = 0x48E7  # movem.l to -(sp)
_MOST_CASES = 256  # of one jump; a walk gives up on the rest
_BRANCH, _CALL, _TRAP, _JUMP = range(Flow.BRANCH, Flow.JUMP + 1)


class ClaimedCode:
    """Positions are addresses. Jump tables and callers are known only once all code is claimed."""

    def __init__(
        self,
        tracer: Tracer,
        encodings: Encodings,
        dispatcher: Dispatcher | None = None,
        functions: Sequence[int] = (),
    ) -> None:
        """`functions` are sorted word indexes."""
        self._tracer, self._code, self._base = tracer, tracer.code, encodings.base
        self.encodings, self.starts = encodings, tracer.mark
        self._dispatcher, self._functions = dispatcher or Dispatcher(tracer, {}, ()), functions
        self._cases: dict[int, list[int]] = {}
        self._read: Sequence[int] = ()
        self.live: Sequence[int] = ()
        self._callers: dict[int, tuple[int, ...]] = {}

    def successors(self, at: int) -> Sequence[int]:
        i, tracer = at - self._base >> 1, self._tracer
        flow, after = self._code.flow[i], i + self._code.length[i]
        if flow == _BRANCH:
            return self._base + 2 * after, *self.callees(at)
        if flow >= _JUMP:
            return self.callees(at) if flow == _JUMP else ()
        if i in tracer.no_return and after not in tracer.inline:
            return ()
        return (self._base + 2 * (after + tracer.inline.get(after, 0)),)

    def callees(self, call: int) -> Sequence[int]:
        i = call - self._base >> 1
        if (target := self._code.target[i]) >= 0:
            return (self._base + 2 * target,)
        if i not in self._cases:
            cases = set(islice(self._dispatcher.targets(i), _MOST_CASES))
            self._cases[i] = [self._base + 2 * to for to in sorted(cases)]
        return self._cases[i]

    def is_open(self, at: int) -> bool:
        is_direct = self._code.target[at - self._base >> 1] >= 0
        return not (is_direct or 0 < len(self.callees(at)) < _MOST_CASES)

    def clobbers(self, call: int) -> int:
        return self._tracer.touches[call - self._base >> 1]

    def may_read(self, at: int, register: int) -> bool:
        return not self._read or bool(self._read[at - self._base >> 1] >> register & 1)

    def callers(self, at: int) -> tuple[int, ...]:
        if (entry := self._entry(at)) not in self._callers:
            calls = self._tracer.calls_to.get(entry, ())
            self._callers[entry] = tuple(self._base + 2 * call for call in calls)
        return self._callers[entry]

    def is_result(self, call: int, register: int) -> bool:
        after = (call - self._base >> 1) + self._code.length[call - self._base >> 1]
        wanted = self.live[after] if self.live and self.starts[after] == START else ALL_REGISTERS
        return bool((self.clobbers(call) & wanted) >> register & 1)

    def frame_register(self, at: int) -> int | None:
        word = self._code.words[entry] if (entry := self._entry(at)) >= 0 else 0
        return 8 | word & 7 if word & 0xFFF8 == LINK else None

    def _entry(self, at: int) -> int:
        routine = bisect.bisect(self._functions, at - self._base >> 1)
        return self._functions[routine - 1] if routine else -1

    def solve_liveness(self, starts: Ints) -> None:
        """From now on, walks drop registers that nothing reads. `starts` are word indexes."""
        tracer, sweep, count = self._tracer, self._code.sweep, len(starts)
        row_of = np.full(len(sweep.words), -1, np.int32)
        row_of[starts] = np.arange(count)
        flows, direct, entries = sweep.flow[starts], sweep.target[starts], np.zeros(count, np.bool_)
        indirect = [*self._dispatcher.sites, *starts[flows == Flow.TRAP].tolist()]
        cases = ((i, to) for i in indirect for to in dict.fromkeys(self._dispatcher.targets(i)))
        stated = starts[direct >= 0], direct[direct >= 0]
        ways = row_of[np.hstack([np.fromiter(cases, (np.int64, 2)).T, stated])]
        following = np.where(flows <= Flow.TRAP, row_of[starts + sweep.length[starts]], -1)
        for last in tracer.no_return:
            back = self.successors(self._base + 2 * last)
            following[row_of[last]] = row_of[back[0] - self._base >> 1] if back else -1
        entries[row_of[np.array(self._functions, np.int64)]] = True
        code = Instructions.of(sweep.words, starts, flows, following, ways, entries)
        touches = np.asarray(tracer.touches)[starts]
        # Only a `movem` in a prologue surely saves: one register may be pushed as an argument.
        opens = entries | np.roll(code.opcodes & 0xFFF8 == LINK, 1)
        opens |= np.roll(opens & (code.effects.named == 1 << SP), 1)  # room for local variables
        used = code.effects.used * ~(opens & (code.opcodes == _SAVE))
        changed = np.where(flows == Flow.CALL, touches, code.effects.defined)
        read = code.backward(used, ~changed, code.into_callees())

        # A routine may return what it clobbers. One that others run into may return anything.
        routine, (call, callee), (source, target) = entries.cumsum(), code.calls, code.jumps
        results = np.zeros(count + 1, np.uint16)
        np.bitwise_or.at(results, routine[callee], touches[call])
        results[routine[target[routine[source] != routine[target]]]] = ALL_REGISTERS
        results[routine[entries & np.roll(code.onward, 1)]] = ALL_REGISTERS
        by_word = np.zeros((2, len(sweep.words)), np.uint16)
        by_word[:, starts] = read, read | results[routine]
        self._read, self.live = map(as_ints, by_word)
