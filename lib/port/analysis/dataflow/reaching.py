"""Walks back from an instruction to everywhere that a register may have got its value."""

from collections.abc import Callable, Container
from typing import NamedTuple

from port.analysis.disassembly.tracer import Tracer
from port.m68k.forms import Flow

# Junctions to pass before giving up. An address is often kept for a whole routine; an index is not.
_MOST_FOR_DATA, _MOST_FOR_ADDRESS, _MOST_IN_CALLERS = 16, 1500, 30
_BRANCH, _CALL, _TRAP = int(Flow.BRANCH), int(Flow.CALL), int(Flow.TRAP)


class Sources(NamedTuple):
    """All positions are word indexes."""

    setters: list[int]  # instructions that write the register
    guards: list[tuple[int, int]]  # branches that bound it, and to how many values
    asked: list[int]  # places whose answer is already known
    unknown: list[int]  # places before which it could be anything
    passed: set[int]  # places on the way


def sources(
    tracer: Tracer,
    register: int,
    start: int,
    answered: Container[int] = (),
    guard: Callable[[int, bool], int | None] = lambda at, taken: None,
) -> Sources:
    """`answered` holds `position << 4 | register`; `guard` is asked of a branch, taken or not."""
    code, before, junction = tracer.code, tracer.before, tracer.junction
    flows, touches, jumps_to, calls_to = code.flow, tracer.touches, tracer.jumps_to, tracer.calls_to
    bit, wide = 1 << register, register >= 8
    most = _MOST_FOR_ADDRESS if wide else _MOST_FOR_DATA
    setters: list[int] = []
    guards: list[tuple[int, int]] = []
    asked: list[int] = []
    unknown: list[int] = []
    seen: set[int] = set()
    todo = [start]  # instructions before which the value is wanted
    while todo and len(seen) < most:
        i = todo.pop()
        while not junction[i] and (back := before[i]) and not touches[i - back] & bit:
            i -= back
        if i in seen:
            continue
        seen.add(i)
        if i != start and i << 4 | register in answered:
            asked.append(i)
            continue
        previous, ways = i - before[i], jumps_to.get(i, [])
        callers = calls_to.get(i)
        # A call before a routine's entry only seems to run into it: that call never returns.
        if previous != i and not (callers and flows[previous] == _CALL):
            ways = [*ways, previous]
        if wide and callers:
            todo[:0] = callers  # after the routine itself
            most = min(most, len(seen) + _MOST_IN_CALLERS + 4 * len(callers))
        elif callers or not ways:
            unknown.append(i)
        for way in ways:
            if not touches[way] & bit:
                todo.append(way)
            elif flows[way] in (_CALL, _TRAP):
                unknown.append(way)
            elif code.writes(way) & bit:
                setters.append(way)
            elif flows[way] == _BRANCH and (count := guard(way, way != previous)):
                guards.append((way, count))
            else:
                todo.append(way)
    if todo:
        unknown.append(start)
    return Sources(setters, guards, asked, unknown, seen)
