"""Explore every path of a record's reader: find its loops, and the guard of each event."""

from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.layouts.branches import both, either
from port.analysis.layouts.events import RESTING, Escape, Event, Guard, State, Step
from port.analysis.layouts.executor import Executor
from port.analysis.layouts.states import values_of, widened
from port.analysis.layouts.symbolic import Pointer

_MOST_STATES = 6000  # for one record


class Start(NamedTuple):
    state: State
    is_head: bool = False  # of a loop, where any other arrival starts the next record


class Summary(NamedTuple):
    events: list[tuple[Guard, Event]]
    sites: frozenset[object]  # that it runs through


def site_of(state: State) -> object:
    return state.memory[0][0] if state.at == RESTING else state.at


class Paths:
    """A loop's head is where the pointer comes back further on. Summaries depend on those known."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.heads: set[object] = set()
        self._summaries: dict[Start, Summary] = {}

    def events(self, start: Start) -> list[tuple[Guard, Event]]:
        while start not in self._summaries:
            if (steps := self._explore(start)) is not None:
                sites = frozenset(map(site_of, steps))
                self._summaries[start] = Summary(_guarded(start.state, steps), sites)
        return self._summaries[start].events

    def _explore(self, start: Start) -> dict[State, Step] | None:
        """Depth first. None if it finds a new head, and must begin again."""
        steps: dict[State, Step] = {}
        above: dict[object, State] = {}  # the latest state of each kind on the path
        stack: list[tuple[State, object, State | None, Iterator[tuple[Guard, State]]]] = []

        def enter(state: State, kind: object, is_cut: bool) -> None:
            step = self._executor.cut(state) if is_cut else self._executor.step(state)
            steps[state] = Step(step.events, [])
            stack.append((state, kind, above.get(kind), iter(step.states)))
            above[kind] = state

        enter(start.state, _kind(start.state), not start.is_head and self._is_head(start.state))
        while stack:
            source, kind, earlier, ways = stack[-1]
            if (way := next(ways, None)) is None:
                stack.pop()
                above.pop(kind) if earlier is None else above.update({kind: earlier})
                continue
            guard, state = way
            if state not in steps:
                kind, is_head = _kind(state), self._is_head(state)
                if (before := above.get(kind)) and not is_head:
                    if not self._executor.modulus and _offsets(before) != _offsets(state):
                        self._add_head(self._best_head(state, [entry[0] for entry in stack]))
                        return None
                    is_same = state.at == RESTING and state.memory[0] == before.memory[0]
                    state = before if is_same else widened(before, state)
                if len(steps) > _MOST_STATES:
                    return {start.state: Step([((), Escape("lost", state.at))], [])}
                if state not in steps:
                    enter(state, kind, is_head)
            steps[source].states.append((guard, state))
        return steps

    def _is_head(self, state: State) -> bool:
        return not state.is_fresh and site_of(state) in self.heads and bool(_offsets(state))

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
