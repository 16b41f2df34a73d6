"""The strided value domain: constants, evenly spaced ranges and table entries."""

import bisect
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from port.analysis.results.survey import Bound
from port.m68k.decode import SP, Operand
from port.m68k.forms import DISP, INDEX, INDIRECT, LONG, SHORT
from port.rom.image import Program, View

# A place outside the program: an absolute address, or an offset in some struct.
Slot = tuple[Literal["address", "field"], int]


class Value(NamedTuple):
    """`base + stride * n`, where n is below `span`, or is an entry of `table`."""

    base: int = 0
    stride: int = 1  # 0 for a constant
    span: int | None = None
    bound: Bound = "layout"
    anchored: bool = False  # `base` comes from an address in the code
    table: "TableRead | None" = None
    returns: bool = False  # it was taken off the stack, as a return address is
    slot: Slot | None = None  # it was loaded from here
    root: int = -1  # values with one root have the same n


class TableRead(NamedTuple):
    place: Value
    size: int
    view: View
    signed: bool

    @property
    def stride(self) -> int:
        """An index may be scaled already where it is stored, as the Marvel games' even ids are."""
        return self.place.stride if self.place.stride % self.size == 0 else self.size

    def entries(self, program: Program, addresses: range) -> Iterator[tuple[int, int]]:
        """Each address with the number that is stored there, as far as the program goes."""
        data, base, size, signed = program.view(self.view), program.base, self.size, self.signed
        held = range(
            addresses.start, min(addresses.stop, base + len(data) - size + 1), addresses.step
        )
        kind = np.dtype(f">{'i' if signed else 'u'}{size}")
        for first in range(0, len(held), _CHUNK):
            some = held[first : first + _CHUNK]
            numbers = np.ndarray(len(some), kind, data, some.start - base, (some.step,))
            yield from zip(some, numbers.tolist(), strict=True)


Values = tuple[Value, ...]
UNKNOWN = Value()
_FEW = 4
_CHUNK = 64  # entries that are read at once; most tables end long before their limit


def slot_of(operand: Operand) -> Slot | None:
    if operand.mode in (SHORT, LONG):
        return "address", operand.value
    if operand.mode in (INDIRECT, DISP, INDEX) and operand.register != SP:
        return "field", operand.value
    return None


def constant(number: int, *, anchored: bool = False) -> Value:
    return Value(number, 0, 1, anchored=anchored)


def add(a: Value, b: Value) -> Value:
    base, anchored = a.base + b.base, a.anchored or b.anchored
    if not a.stride or not b.stride:
        v = a if a.stride else b
        return Value(base, v.stride, v.span, v.bound, anchored, v.table, v.returns, v.slot, v.root)
    if a.root == b.root != -1:
        return a._replace(base=base, stride=a.stride + b.stride)
    return Value(base, math.gcd(a.stride, b.stride), anchored=anchored)


def times(value: Value, factor: int) -> Value:
    base, stride, span, bound, _, table, returns, slot, root = value
    return Value(base * factor, stride * factor, span, bound, False, table, returns, slot, root)


def as_index(values: Values) -> Values:
    """Keep addresses and table entries apart, and merge the rest into one spread."""
    kept = tuple(v for v in values if v.anchored or v.table)
    rest = [v for v in values if not (v.anchored or v.table)]
    # Subtracting from an unknown index makes it start at 0; it does not reach below the table.
    rest = [v._replace(base=0) if v.span is None and v.base < 0 else v for v in rest]
    if len(rest) == 1 and rest[0].stride:
        return (*kept, rest[0])
    if not rest:
        return kept
    # A constant index says nothing of the table's size: other callers may be undiscovered.
    stride = math.gcd(*(v.stride for v in rest), *(v.base for v in rest))
    if not any(v.stride for v in rest):
        return (*kept, UNKNOWN)
    if any(v.span is None or v.base < 0 for v in rest):
        return (*kept, Value(0, stride))
    widest = max(rest, key=lambda v: v.base + v.stride * ((v.span or 1) - 1))
    last = widest.base + widest.stride * ((widest.span or 1) - 1)
    return (*kept, Value(0, stride, last // stride + 1, widest.bound))


def fewer(values: Values) -> Values:
    """Merge a long list of plain numbers, which would multiply at every sum."""
    if len(values) <= _FEW:
        return values
    plain = tuple(v for v in values if not (v.anchored or v.table or v.slot or v.returns))
    if len(plain) <= _FEW:
        return values
    merged = set(plain)
    return (*(v for v in values if v not in merged), *as_index(plain))


def sums(left: Values, right: Values) -> Values:
    if any(v.anchored for v in left):
        right = right if all(not v.stride for v in right) else as_index(right)
    elif any(v.anchored for v in right):
        left = as_index(left)
    bases = sorted((v for v in left if v.anchored and not v.stride), key=lambda v: v.base)
    if len(bases) < 2 or not all(v.table for v in right):
        if min(len(left), len(right)) > _FEW:  # every sum of two long lists says nothing more
            return (UNKNOWN,)
        return tuple(dict.fromkeys(add(a, b) for a in left for b in right))
    # Callers pass different tables. Each one's entries count from its own base, not the others'.
    paired = []
    for entry in right:
        place = entry.table.place.base if entry.table else 0
        nearest = max(bisect.bisect(bases, place, key=lambda v: v.base) - 1, 0)
        paired.append(add(bases[nearest], entry))
    return (*paired, *(UNKNOWN for v in left if v not in bases))
