"""Explore every path of a record's reader: find its loops, and the guard of each event."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.layouts.symbolic.branches import both, either
from port.analysis.layouts.symbolic.events import RESTING, Escape, Event, Guard, State, Step, Used
from port.analysis.layouts.symbolic.executor import Executor
from port.analysis.layouts.symbolic.states import is_naming, values_of, widened
from port.analysis.layouts.symbolic.values import Pointer

_MOST_STATES = 4000  # for one record


class TooMuchWork(Exception):
    """The readers spread through much of the program, as those of a string do in compiled code."""


class Start(NamedTuple):
    state: State
    is_head: bool = False  # of a loop, where any other arrival starts the next record


class Summary(NamedTuple):
    events: list[tuple[Guard, Event]]
    sites: frozenset[object]  # that it runs through


class _Frame(NamedTuple):
    state: State
    kind: object
    hidden: State | None  # the state of that kind before it on the path
    ways: Iterator[tuple[Guard, State]]
    is_sure: bool  # no test of the data is on the way here


def site_of(state: State) -> object:
    return state.memory[0][0] if state.at == RESTING else state.at


class Paths:
    """A loop's head is where the pointer comes back further on. Summaries depend on those known."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.heads: set[object] = set()
        self._summaries: dict[Start, Summary] = {}
        # In states. It counts those that the executor has run before, so no answer depends on that.
        self.work, self.limit = 0, math.inf

    def events(self, start: Start) -> list[tuple[Guard, Event]]:
        self._spend()
        while start not in self._summaries:
            if (steps := self._explore(start)) is not None:
                sites = frozenset(map(site_of, steps))
                self._summaries[start] = Summary(_guarded(start.state, steps), sites)
        return self._summaries[start].events

    def _spend(self) -> None:
        self.work += 1
        if self.work > self.limit:
            raise TooMuchWork

    def _explore(self, start: Start) -> dict[State, Step] | None:
        """Depth first. None if it finds a new head, and must begin again."""
        steps: dict[State, Step] = {}
        above: dict[object, State] = {}  # the latest state of each kind on the path
        stack: list[_Frame] = []
        # What a pointer field leads to matters only if it is read. A named address is data anyway.
        seen = {"read"} if is_naming(start.state) and not self._executor.modulus else set[str]()

        def enter(state: State, is_cut: bool, is_sure: bool) -> None:
            self._spend()
            step = self._executor.cut(state) if is_cut else self._executor.step(state)
            steps[state], kind = Step(step.events, []), _kind(state)
            stack.append(_Frame(state, kind, above.get(kind), iter(step.states), is_sure))
            above[kind] = state
            for guard, event in step.events:
                if isinstance(event, Used) and event.meaning == "read":
                    seen.add("read")
                elif isinstance(event, Escape) and is_sure and not guard:
                    seen.add(event.how)

        enter(start.state, not start.is_head and self._is_head(start.state), True)
        # No format is known whole if its pointer is lost whatever the data holds.
        while stack and not ("read" in seen and seen & {"lost", "computed"}):
            top = stack[-1]
            if (way := next(top.ways, None)) is None:
                del above[stack.pop().kind]
                above.update({top.kind: top.hidden} if top.hidden else {})
                continue
            guard, state = way
            if state not in steps:
                is_head = self._is_head(state)
                if (before := above.get(_kind(state))) and not is_head:
                    has_moved = not self._executor.modulus and _offsets(before) != _offsets(state)
                    if has_moved and self._uses_pointer(state):
                        self._add_head(self._best_head(state, [frame.state for frame in stack]))
                        return None
                    is_same = state.at == RESTING and state.memory[0] == before.memory[0]
                    state = before if is_same else widened(before, state)
                if len(steps) > _MOST_STATES:
                    events, onward = steps[start.state]
                    steps[start.state] = Step([*events, ((), Escape("lost", state.at))], onward)
                    break
                if state not in steps:
                    enter(state, is_head, top.is_sure and not guard)
            steps[top.state].states.append((guard, state))
        return steps

    def _is_head(self, state: State) -> bool:
        return not state.is_fresh and site_of(state) in self.heads and self._uses_pointer(state)

    def _uses_pointer(self, state: State) -> bool:
        """One that only waits in a register for a caller is no part of a loop here."""
        held = (n for n, value in enumerate(state.registers) if isinstance(value, Pointer))
        return any(isinstance(value, Pointer) for _, value in state.memory) or any(
            self._executor.env.is_argument(state.at, n) for n in held
        )

    def _best_head(self, state: State, path: list[State]) -> object:
        """A pointer comes to rest after its record was read, and that began where paths met."""
        graph = self._executor.env.graph
        for earlier in reversed(path) if state.at == RESTING else ():
            if earlier.at == RESTING or earlier.is_fresh:
                break
            is_new = state.memory[0][1] in earlier.registers and earlier.at not in self.heads
            is_kept = any(value == state.memory[0][1] for _, value in earlier.memory)
            if is_new and not is_kept and len(graph.predecessors(earlier.at)[0]) > 1:
                return earlier.at
        return site_of(state)

    def _add_head(self, site: object) -> None:
        self.heads.add(site)
        self._summaries = {k: v for k, v in self._summaries.items() if site not in v.sites}


def _kind(state: State) -> object:
    holders = tuple(n for n, value in enumerate(state.registers) if isinstance(value, Pointer))
    return site_of(state), state.calls, holders, state.is_fresh


def _offsets(state: State) -> list[int]:
    return [value.offset for value in values_of(state) if isinstance(value, Pointer)]


def _guarded(first: State, steps: dict[State, Step]) -> list[tuple[Guard, Event]]:
    guards: dict[State, Guard] = {first: ()}
    todo = {first: None}
    while todo:
        del todo[source := next(iter(todo))]
        for way, state in steps[source].states:
            if (guard := both(guards[source], way)) is None:
                continue
            known = guards.get(state)
            if known is None or (guard := either(known, guard)) != known:
                guards[state], todo[state] = guard, None
    found: dict[Event, Guard] = {}
    for state, reached in guards.items():
        for way, event in steps[state].events:
            if (guard := both(reached, way)) is not None:
                found[event] = either(found[event], guard) if event in found else guard
    return [(guard, event) for event, guard in found.items()]
