"""Forward dataflow of one value: through registers and the stack, into calls and out to callers."""

from collections import deque
from collections.abc import Iterable, Iterator
from math import gcd
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.forward_transfer import STACK, Held, How, Start, Use, transfer
from port.analysis.dataflow.liveness import Liveness
from port.m68k.decode import SP
from port.m68k.forms import Flow

_MOST_STEPS = 4000  # in one routine, with all that it jumps to
_MOST_IN_ALL = 12000  # steps from one start, with those in all routines that it is handed to
_MOST_DEPTH = 24
_MOST_RETURNS = 2
_MOST_CALLERS = 64  # a value that this many callers get is not handed on by them
_LARGEST_SCALE = 0x400
_UNSEEN = (How.LOST, How.PASSED)
_ARGUMENTS = 0x20  # bytes of the stack that a routine may take its arguments from


class Shift(NamedTuple):
    """`offset`, plus any multiple of `stride`."""

    offset: int = 0
    stride: int = 0

    def plus(self, offset: int, stride: int = 0) -> "Shift":
        return Shift(self.offset + offset, gcd(self.stride, stride))

    def joined(self, other: "Shift") -> "Shift":
        """Covers both. It changes only when the stride does, so a loop comes to an end."""
        stride = gcd(self.stride, other.stride, self.offset - other.offset)
        return self if stride == self.stride else Shift(min(self.offset, other.offset), stride)


class _Summary(NamedTuple):
    uses: tuple[Use, ...]
    results: tuple[tuple[Held, int], ...]  # in registers at a return, each with its stride


_Place = tuple[int, int, int]  # an instruction, a holder and a scale


class ValueFlow:
    """Each routine is summarised once for each register that it is handed."""

    def __init__(self, graph: Graph, liveness: Liveness) -> None:
        self._graph, self._liveness = graph, liveness
        self._unresolved = frozenset(self._graph.survey.unresolved)
        self._summaries: dict[tuple[Start, int], _Summary] = {}
        self._uses: dict[tuple[Start, int, int], tuple[Use, ...]] = {}
        self._depth = self._steps_left = 0

    def uses(self, start: Start, width: int = 4) -> tuple[Use, ...]:
        """Until it is stored in memory, or summed with a variable. `width` is its size in bytes."""
        self._steps_left = _MOST_IN_ALL
        found = self._uses[start, width, 0] = self._from(start, width, 0)
        return found

    def _from(self, start: Start, width: int, returns: int) -> tuple[Use, ...]:
        if (found := self._uses.get(key := (start, width, returns))) is None:
            found = tuple(dict.fromkeys(self._outward(*key)))
            if not self._steps_left:  # so it is cut short, and no answer for another start
                return (*found, Use(How.LOST, start.at))
            self._uses[key] = found
        return found

    def _outward(self, start: Start, width: int, returns: int) -> Iterator[Use]:
        graph = self._graph
        if start.at not in graph.starts:
            return
        summary = self._summary(start, width)
        # What a return leaves in a register is mostly left over, so losing it there means nothing.
        yield from (use for use in summary.uses if not returns or use.how not in _UNSEEN)
        if not summary.results or returns == _MOST_RETURNS:
            return
        callers = graph.callers(start.at)
        further = returns + 1 if len(callers) <= _MOST_CALLERS else _MOST_RETURNS
        for after in filter(None, map(graph.after, callers)):
            for held, stride in summary.results:
                if self._liveness.is_live(after, held.holder):
                    inner = self._from(Start(after, held.holder), width, further)
                    yield from _shifted(inner, Shift(held.offset, stride), held.scale)

    def _summary(self, start: Start, width: int) -> _Summary:
        if (start, width) not in self._summaries:
            if self._depth == _MOST_DEPTH:
                return _Summary((Use(How.LOST, start.at),), ())
            self._summaries[start, width] = _Summary((), ())  # what a recursive call sees
            self._depth += 1
            self._summaries[start, width] = self._summarise(start, width)
            self._depth -= 1
            if not self._steps_left:
                return self._summaries.pop((start, width))
        return self._summaries[start, width]

    def _summarise(self, start: Start, width: int) -> _Summary:
        shifts: dict[_Place, Shift] = {(*start, 1): Shift()}
        found: dict[_Place, list[Use]] = {}
        graph, queue = self._graph, deque(shifts)
        while queue and self._steps_left and len(shifts) < _MOST_STEPS:
            self._steps_left -= 1
            place = at, holder, scale = queue.popleft()
            shift = shifts[place]
            uses, held = self._step(at, holder, width)
            if uses:
                found[place] = uses
            for each, stride in held:
                new = Shift(shift.offset * each.scale + each.offset, gcd(shift.stride, stride))
                for to in self._onward(at) if scale * each.scale <= _LARGEST_SCALE else ():
                    ahead = graph.skip_ahead(to, min(each.holder, SP))
                    there = ahead, each.holder, scale * each.scale
                    joined = shifts[there].joined(new) if there in shifts else new
                    if joined != shifts.get(there):
                        shifts[there] = joined
                        queue.append(there)
        uses = [u for at, own in found.items() for u in _shifted(own, shifts[at], at[2])]
        uses += [Use(How.LOST, start.at)] * bool(queue)
        results = {
            (Held(holder, shift.offset, scale), shift.stride): None
            for (at, holder, scale), shift in shifts.items()
            if 0 <= holder < STACK and graph.flow(at) == Flow.RETURN
        }
        return _Summary(tuple(dict.fromkeys(uses)), tuple(results))

    def _onward(self, at: int) -> list[int]:
        graph = self._graph
        if at in self._unresolved and graph.at(at).flow is Flow.JUMP:
            return [*graph.successors(at), *graph.survey.handlers.get(at, ())]
        return graph.successors(at)

    def _step(self, at: int, holder: int, width: int) -> tuple[list[Use], list[tuple[Held, int]]]:
        graph = self._graph
        instruction = graph.at(at)
        uses, held = list[Use](), [Held(holder)]
        if not 0 <= holder < STACK or graph.registers(at)[0] >> holder & 1:
            uses, held = transfer(instruction, holder, width)
        if instruction.flow is Flow.NEXT or instruction.flow is Flow.BRANCH:
            return uses, [(each, 0) for each in held]
        if instruction.flow is Flow.RETURN and holder == STACK:
            uses.append(Use(How.GOTO, at))
        unseen = instruction.flow is Flow.TRAP or (
            at in self._unresolved and at not in graph.survey.handlers
        )
        if unseen and not uses and holder >= 8:
            uses.append(Use(How.PASSED, at))
        if instruction.flow is not Flow.CALL:
            return uses, [(each, 0) for each in held]
        return uses, [kept for each in held for kept in self._call(at, each.holder, width, uses)]

    def _call(self, at: int, holder: int, width: int, uses: list[Use]) -> list[tuple[Held, int]]:
        """Where the value is after the call. What the callee does with it is added to `uses`."""
        graph = self._graph
        entries = [*graph.targets.get(at, ()), *graph.survey.handlers.get(at, ())]
        if holder >= STACK:
            for entry in entries if holder < STACK + _ARGUMENTS else ():
                uses += self._summary(Start(entry, holder + 4), width).uses
            return [(Held(holder), 0)]
        takers = [entry for entry in entries if self._liveness.is_argument(entry, holder)]
        kept = list[tuple[Held, int]]()
        for entry in takers:
            summary = self._summary(Start(entry, holder), width)
            uses += summary.uses
            kept += summary.results
        passed_over = len(takers) < len(entries) or not entries
        if passed_over and not graph.effect_of_call(at)[1] >> holder & 1:
            kept.append((Held(holder), 0))
        return kept


def _shifted(uses: Iterable[Use], shift: Shift, scale: int) -> Iterator[Use]:
    for use in uses:
        offset, stride = shift.plus(use.offset, use.stride)
        yield use._replace(offset=offset, stride=stride, scale=use.scale * scale)
