"""Path conditions: the values of a field for which a branch or a jump table goes each way."""

import functools

import numpy as np

from port.analysis.layouts.symbolic.events import Flags, Guard, Test
from port.analysis.layouts.symbolic.values import (
    LONG,
    Number,
    Operations,
    constant,
    deciding_bits,
    evaluate,
    from_set,
    holds,
    narrowed,
    to_set,
)
from port.core.ranges import Range
from port.games.records import Condition

EQUAL, UNEQUAL = 2, 1  # the outcomes of a test of a long
_EITHER: tuple[Guard, Guard] = (), ()


def every_outcome(test: Test) -> int:
    return EQUAL | UNEQUAL if test.cell.size == 4 else _every_value(test.cell.size)


@functools.cache
def _every_value(size: int) -> int:
    return (1 << (1 << 8 * size)) - 1


def outcomes(flags: Flags | None, condition: str) -> tuple[Guard | None, Guard | None]:
    """When the condition holds, and when it does not. None is never."""
    if condition in ("t", "f"):
        return ((), None) if condition == "t" else (None, ())
    if flags is None:
        return _EITHER
    left, right, size, is_ordered, carry = flags
    if not is_ordered and condition not in ("eq", "ne", "mi", "pl"):
        if carry is None or condition not in ("cs", "cc"):
            return _EITHER
        return outcomes(Flags(carry, constant(0), size), "ne" if condition == "cs" else "eq")
    swapped = left.operations is None or (right.settled(size) is None)
    field, other = (right, left) if swapped else (left, right)
    if (against := other.settled(size)) is None:
        return _EITHER
    if (known := field.constant(size)) is not None:
        pair = (against, known) if swapped else (known, against)
        result = holds(condition, *pair, size)
        return _EITHER if result is None else ((), None) if result else (None, ())
    field = narrowed(field, size)
    if field.operations is None:
        return _EITHER
    if (cell := field.cells[0]).size == 4:
        if field.is_plain and condition in ("eq", "ne"):
            test, taken = Test(cell, against), EQUAL if condition == "eq" else UNEQUAL
        elif field.is_plain and not (against or swapped) and condition in ("mi", "pl", "lt", "ge"):
            test, taken = Test(cell.part(0, 2)), _values(2, (), condition, 0, 2, False)
        else:
            return _EITHER
    else:
        test = Test(cell)
        taken = _values(cell.size, field.operations, condition, against, size, swapped)
    if taken < 0:
        return _EITHER
    other_way = every_outcome(test) ^ taken
    return ((test, taken),) if taken else None, ((test, other_way),) if other_way else None


@functools.lru_cache(1024)
def _values(
    width: int, operations: Operations, condition: str, against: int, size: int, swapped: bool
) -> int:
    """Negative if the condition is not modelled."""
    values = evaluate(width, operations)[0]
    left, right = (against, values) if swapped else (values, against)
    result = holds(condition, left, right, size)
    return -1 if result is None else to_set(result)


def cases(number: Number, mask: int, wanted: list[int] | None) -> dict[int | None, Guard]:
    """For each wanted result, or else each that there is, the values of the field that give it.

    Under None are those that give no such result.
    """
    assert number.operations is not None
    test = Test(number.cells[0])
    values, valid = evaluate(test.cell.size, number.operations)
    values, left = np.where(valid, values & mask, -1), every_outcome(test)
    found: dict[int | None, Guard] = {}
    for result in np.unique(values[valid]).tolist() if wanted is None else wanted:
        if chosen := to_set(values == result):
            found[result], left = ((test, chosen),), left ^ chosen
    return found | {None: ((test, left),)} if left else found


@functools.lru_cache(1024)
def as_condition(name: str, test: Test, chosen: int) -> Condition:
    """As a record format says it, with few ranges."""
    if test.cell.size == 4:
        return Condition(name, test.equals, negated=chosen == UNEQUAL)
    holding = from_set(chosen, test.cell.size)
    bits, values = deciding_bits(holding), np.arange(len(holding))
    values = values[values & ~bits == 0]
    ways = []
    for negated in (False, True):
        edges = np.flatnonzero(np.diff(holding[values] != negated, prepend=False, append=False))
        runs = [Range(int(values[a]), int(values[b - 1]) + 1) for a, b in edges.reshape(-1, 2)]
        ways.append((len(runs), sum(run.size > 1 for run in runs), negated, runs))
    _, _, negated, runs = min(ways)
    mask = LONG if bits == len(holding) - 1 else bits
    return Condition(name, runs[0].start, mask, tuple(runs[runs[0].size == 1 :]), negated)


def both(first: Guard, second: Guard) -> Guard | None:
    """None if they exclude each other."""
    if not (first and second):
        return first or second
    found = dict(first)
    for test, values in second:
        found[test] = found.get(test, values) & values
        if not found[test]:
            return None
    return tuple(sorted(found.items()))


def either(first: Guard, second: Guard) -> Guard:
    """The narrowest guard that holds wherever one of them does."""
    others = dict(second)
    joined = ((test, values | others[test]) for test, values in first if test in others)
    return tuple((test, values) for test, values in joined if values != every_outcome(test))
