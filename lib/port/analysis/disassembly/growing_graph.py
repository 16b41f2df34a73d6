"""The control-flow graph of the code claimed so far, as the dataflow analyses take it."""

from collections.abc import Iterator, Sequence

from port.analysis.dataflow.strided import StridedValues
from port.analysis.dataflow.strided_values import TableRead
from port.analysis.disassembly.tracer import INSIDE, START, Tracer
from port.m68k.forms import Flow

_CALL = int(Flow.CALL)
_LONG_RUN = 64  # words


class GrowingGraph:
    """All positions are word indexes."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self.program = tracer, tracer.code.program
        self._before, self._junction, self._touches = tracer.before, tracer.junction, tracer.touches
        self._jumps_to, self._calls_to = tracer.jumps_to, tracer.calls_to
        self.at, self.touches = tracer.code.at, tracer.touches.__getitem__
        self.walked = bytearray(len(tracer.before))  # a new way in here may change some answer

    def runs_into(self, i: int) -> int | None:
        self.walked[i] = True
        return self._tracer.previous(i)

    def predecessors(self, i: int) -> tuple[Sequence[int], Sequence[int]]:
        jumps, callers = self._jumps_to.get(i, ()), self._calls_to.get(i, ())
        previous, self.walked[i] = i - self._before[i], True
        # A call before a routine's entry only seems to run into it: that call never returns.
        if previous == i or (callers and self._tracer.code.flow[previous] == _CALL):
            return jumps, callers
        return (previous, *jumps), callers

    def skip_back(self, start: int, register: int) -> int:
        before, junction, touches = self._before, self._junction, self._touches
        i, bit = start, 1 << register
        while not junction[i] and (back := before[i]) and not touches[i - back] & bit:
            i -= back
        self.walked[i : start + 1] = b"\1" * (start + 1 - i)
        if start - i > _LONG_RUN:
            junction[start] = True  # so that no later walk passes the whole run again
        return i

    def strided_values(self) -> StridedValues:
        """They hold for the code that is claimed now."""
        return StridedValues(self, self._table_of_bases)

    def _table_of_bases(self, base: int, table: TableRead, most: int) -> Iterator[int]:
        """Where each entry leads, as far as nothing shows that the table has ended."""
        program, tracer, start = self.program, self._tracer, table.place.base
        stride, end, index = table.stride, program.range.end, tracer.code.sweep.index
        for at, number in table.entries(program, range(start, start + stride * most, stride)):
            word = (at - program.base) >> 1
            if (
                at + table.size > end
                or tracer.mark[word] in (START, INSIDE)
                or (at > start and tracer.labels[word])
            ):
                return
            target = base + number
            if index(target) < 0 or start <= target <= at:
                return
            end = min(end, target) if target > at else end
            tracer.name(index(target))
            yield target
