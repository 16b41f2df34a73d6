"""Counted loops: how many items a list has, as a constant or as a function of a field."""

from typing import NamedTuple

from port.analysis.layouts.symbolic.events import Event, Guard, Next, State, Test, Value
from port.analysis.layouts.symbolic.paths import site_of
from port.analysis.layouts.symbolic.values import (
    ENTERED,
    FIXED,
    Cell,
    Number,
    Operation,
    compute,
    evaluate,
    from_set,
    linear,
    mask_of,
)

_MOST_ROUNDS = 4096


class Loop(NamedTuple):
    """It runs `(field & mask) + add` times, or `add` times, and steps by `stride`."""

    test: Test
    goes_on: int  # the test's outcomes with which there is another round
    stride: int
    field: Cell | None
    add: int
    mask: int | None = None


def is_return(head: State, event: Event) -> bool:
    """Does the pointer come back to the head of the same loop?"""
    if not isinstance(event, Next):
        return False
    return (site_of(event.state), event.state.calls) == (site_of(head), head.calls)


def counted_loop(head: State, events: list[tuple[Guard, Event]]) -> Loop | None:
    """None unless every round steps the pointer, and one counter, by the same amounts."""
    rounds = [(g, e) for g, e in events if isinstance(e, Next) and is_return(head, e)]
    if len({event.pointer for _, event in rounds}) != 1:
        return None
    stride, row = rounds[0][1].pointer
    for place, counter in _held(head).items() if stride > 0 and not row.stride else ():
        if not isinstance(counter, Number) or (counter.operations or ())[-1:] != (ENTERED,):
            continue
        test = Test(counter.cells[0])
        found = {
            (dict(guard).get(test), _step(counter, _held(event.arrival).get(place)))
            for guard, event in rounds
        }
        goes_on, step = found.pop()
        if not found and goes_on and step and test.cell.size < 4:
            return _loop(counter, step, Loop(test, goes_on, stride, None, 0))
    return None


def _held(state: State) -> dict[object, Value]:
    return dict([*enumerate(state.registers), *state.memory])


def _step(before: Number, after: Value | None) -> Operation | None:
    if not isinstance(after, Number) or after.cells != before.cells or not after.operations:
        return None
    *earlier, last = after.operations
    return last if tuple(earlier) == before.operations and last[0] == "add" else None


def _loop(counter: Number, step: Operation, loop: Loop) -> Loop | None:
    cell, (_, size, by) = loop.test.cell, step
    goes_on = from_set(loop.goes_on, cell.size)
    if cell.scope == FIXED:
        value = cell.offset
        for rounds in range(1, _MOST_ROUNDS):
            if not goes_on[value]:
                return loop._replace(add=rounds)
            value = compute(value, step) & mask_of(cell.size)
        return None
    operations = counter.operations or ()
    line, held = linear(cell.size, operations, size), evaluate(cell.size, operations)[0]
    if line is None or line.scale != 1 or by != mask_of(size):
        return None
    # Counting down, the last round is the first with which the loop does not go on.
    for last in (2, 1, 0, -1):
        if not goes_on[held & mask_of(size) == last & mask_of(size)].all():
            above = (held & mask_of(size) > last) & (held & mask_of(size) < 0x7F)
            if goes_on[above].all():
                return loop._replace(field=cell, add=line.add - last + 1, mask=line.mask)
            break
    return None
