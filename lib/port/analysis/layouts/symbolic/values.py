"""Symbolic values: the pointer to a record, and numbers that are functions of its fields.

A field has at most 65,536 values, so a function of one is simply evaluated for all of them, and a
set of values is an integer with a bit for each.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from port.core.masks import Ints, Mask

LONG = 0xFFFFFFFF
OWN, BORROWED, FIXED = range(3)  # a cell's scope
_MOST_OPERATIONS = 10

# A name, the size in bytes, and a constant. A lookup has its table's bytes for the constant.
Operation = tuple[str, int, Any]
Operations = tuple[Operation, ...]
ENTERED: Operation = ("entered", 0, 0)  # marks the value that a loop was entered with


class Row(NamedTuple):
    """An unknown multiple of `stride` was added to the pointer."""

    stride: int = 0  # 0: nothing was
    limit: int = 0  # the most rows that the index can reach; 0 if that is not known


class Cell(NamedTuple):
    """A field of this record, or a borrowed one of the record that led here.

    A fixed cell stands for the constant `offset`, so that a loop on it is run once for all rounds.
    """

    offset: int
    size: int
    row: Row = Row()
    scope: int = OWN

    def part(self, skipped: int, size: int) -> "Cell":
        return Cell(self.offset + skipped, size, self.row, self.scope)


class Pointer(NamedTuple):
    """The record's own address, plus `offset`."""

    offset: int
    row: Row = Row()


class Lead(NamedTuple):
    """An address that a field gives: `origin + (field & mask) * scale + offset`."""

    cell: Cell
    origin: Pointer | None  # None if the field is a whole address
    offset: int = 0
    scale: int = 1
    signed: bool = False
    mask: int | None = None


class Number(NamedTuple):
    """Computed from `cells`. With `operations`, exactly so, and from one cell."""

    zeros: int = 0  # bits that are known
    ones: int = 0
    cells: tuple[Cell, ...] = ()
    operations: Operations | None = None

    def constant(self, size: int = 4) -> int | None:
        mask = mask_of(size)
        return (
            self.ones & mask if not self.cells and (self.zeros | self.ones) & mask == mask else None
        )

    def settled(self, size: int) -> int | None:
        """Also the constant that a loop was entered with, and has not changed."""
        if self.operations == (ENTERED,) and self.cells[0].scope == FIXED:
            return self.cells[0].offset & mask_of(size)
        return self.constant(size)

    @property
    def fields(self) -> tuple[Cell, ...]:
        """The cells whose value it carries. What a table gives for one is not that value."""
        if not self.cells or self.cells[0].scope == FIXED or self.is_looked_up:
            return ()
        return self.cells

    @property
    def is_looked_up(self) -> bool:
        return any(name == "lookup" for name, _, _ in self.operations or ())

    @property
    def is_plain(self) -> bool:
        """Is it one field, unchanged?"""
        return self.operations in ((), (ENTERED,))


class Linear(NamedTuple):
    """`(field & mask) * scale + add`."""

    scale: int
    add: int
    signed: bool
    mask: int | None


UNKNOWN = Number()


def mask_of(size: int) -> int:
    return (1 << 8 * size) - 1


def to_signed(value: Any, size: int) -> Any:
    sign = 1 << 8 * size - 1
    return (value & 2 * sign - 1 ^ sign) - sign


def constant(value: int) -> Number:
    return Number(~value & LONG, value & LONG)


def read_from(cell: Cell) -> Number:
    return Number(0, 0, (cell,), ())


def mixed(*numbers: Number, zeros: int = 0, ones: int = 0) -> Number:
    cells = {cell for number in numbers for cell in number.fields}
    return Number(zeros, ones, tuple(sorted(cells)))


def narrowed(number: Number, size: int) -> Number:
    """Half of a long field is a field of its own."""
    if size < 4 and number.operations is not None and number.cells[0].size == 4:
        if number.is_plain:
            return read_from(number.cells[0].part(4 - size, size))
        if number.operations == (("swap", 4, 0),):
            return read_from(number.cells[0].part(2 - size, size))
    return number


def compute(value: Any, operation: Operation) -> Any:
    """For a number or an array. The bytes above the operation's size stay as they are."""
    name, size, by = operation
    mask, bits = mask_of(size), 8 * size
    low = value & mask
    match name:
        case "add" | "base":  # a base is the address of a table
            low = low + by
        case "and":
            low = low & by
        case "or":
            low = low | by
        case "eor":
            low = low ^ by
        case "neg":
            low = -low
        case "lsl":
            low = low << min(by, 31)
        case "lsr":
            low = low >> by
        case "asr":
            low = to_signed(low, size) >> by
        case "rol":
            low = low << by % bits | low >> bits - by % bits
        case "swap":
            low = low << 16 | low >> 16
        case "extend":
            low = to_signed(low, by)
        case "mulu":
            low = (low & 0xFFFF) * by
        case "muls":
            low = to_signed(low, 2) * to_signed(by, 2)
    return value & ~mask | low & mask


def applied(number: Number, operation: Operation) -> Number:
    name, size, by = operation
    mask, zeros, ones = mask_of(size), number.zeros, number.ones
    if (zeros | ones) & mask == mask and not number.cells:
        ones = compute(ones, operation)
        return Number(zeros & ~mask | ~ones & mask, ones)
    may, must = ~zeros & LONG, ones
    if name in ("and", "or", "lsl", "lsr", "rol", "swap", "extend"):
        may, must = compute(may, operation), compute(must, operation)
    elif name == "add" and not may & by & mask:
        may, must = may | by & mask, must | by & mask
    else:
        low = (by & -by) - 1 if name in ("mulu", "muls") else 0
        may, must = may & ~mask | mask & ~low, must & ~mask
    if (before := number.operations) is None or len(before) >= _MOST_OPERATIONS:
        return mixed(number, zeros=~may & LONG, ones=must)
    if before and name == "add" and before[-1][:2] == (name, size):
        before, operation = before[:-1], (name, size, by + before[-1][2] & mask)
    return Number(~may & LONG, must, number.cells, (*before, operation))


def combined(name: str, size: int, left: Number, right: Number) -> Number:
    """Of two numbers of which neither is a constant."""
    mask, zeros, ones = mask_of(size), 0, 0
    if name == "and":
        zeros, ones = left.zeros | right.zeros, left.ones & right.ones
    elif name == "or" or (name == "add" and (left.zeros | right.zeros) & mask == mask):
        zeros, ones = left.zeros & right.zeros, left.ones | right.ones
    elif name == "add":
        may = ~(left.zeros & right.zeros) & mask
        zeros = ((may & -may) - 1) | ~((2 << may.bit_length()) - 1)
    return mixed(
        left, right, zeros=left.zeros & ~mask | zeros & mask, ones=left.ones & ~mask | ones & mask
    )


def written_into(old: Number, new: Number, size: int) -> Number:
    """A register after a move. High bytes that nothing is known of are taken to be zero."""
    if size == 4:
        return new
    mask = mask_of(size)
    zeros, ones = old.zeros & ~mask | new.zeros & mask, old.ones & ~mask | new.ones & mask
    if any(
        name == "swap" or (name in ("lsl", "rol") and by >= 8)
        for name, _, by in old.operations or ()
    ):
        return mixed(old, new, zeros=zeros, ones=ones)  # a number is put together from parts
    if (
        new.operations is not None
        and max(new.cells[0].size, 0, *(n for _, n, _ in new.operations)) > size
    ):
        new = applied(new, ("and", 4, mask))
    return Number(zeros, ones, new.cells, new.operations)


@functools.lru_cache(256)
def evaluate(size: int, operations: Operations) -> tuple[Ints, Mask]:
    """The result for each value of a byte or word, and whether each lookup is inside its table."""
    if not operations:
        return np.arange(1 << 8 * size), np.ones(1 << 8 * size, np.bool_)
    (values, valid), last = evaluate(size, operations[:-1]), operations[-1]
    if last[0] != "lookup":
        return compute(values, last), valid
    table, found = np.frombuffer(last[2], np.uint8), np.zeros_like(values)
    for n in range(last[1]):
        found = found << 8 | table.take(values + n, mode="clip")
    inside = (values <= len(table) - last[1]) & (values % min(last[1], 2) == 0)
    return found, valid & inside


def to_set(chosen: Mask) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def from_set(values: int, size: int) -> Mask:
    packed = np.frombuffer(values.to_bytes(1 << 8 * size - 3, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(np.bool_)


def deciding_bits(results: Ints | Mask) -> int:
    """The bits of a field that its results depend on."""
    pairs = (results.reshape(-1, 2, 1 << bit) for bit in range(len(results).bit_length() - 1))
    return sum(1 << bit for bit, each in enumerate(pairs) if (each[:, 0] != each[:, 1]).any())


@functools.lru_cache(1024)
def linear(size: int, operations: Operations, width: int) -> Linear | None:
    """The function as a straight line, if its low `width` bytes are one."""
    if size == 4 or any(name == "lookup" for name, _, _ in operations):
        return None
    results = evaluate(size, operations)[0] & mask_of(width)
    bits, fields = deciding_bits(results), np.arange(len(results))
    if bits & 3 != 3:
        return None
    scale = int(to_signed(results[2] - results[1], width))
    add = int(to_signed(results[1] - scale, width))
    is_masked = any(name == "and" and ~by & mask_of(min(size, n)) for name, n, by in operations)
    mask = bits if is_masked else None
    # A count less one wraps around at zero, and a scaled word far beyond any real value.
    sample = fields[1 : max(min(len(fields), (1 << 8 * width - 1) // max(abs(scale), 1)) // 2, 3)]
    if (((sample & bits) * scale + add ^ results[sample]) & mask_of(width)).any():
        return None
    signed = not is_masked and width > size and results[-1] == add - scale & mask_of(width)
    return Linear(scale, add, bool(signed), mask)


def holds(condition: str, left: Any, right: Any, size: int) -> Any:
    """The 68000's condition after `left - right`, for numbers or arrays. None for overflow."""
    left, right = left & mask_of(size), right & mask_of(size)
    if condition in ("ge", "lt", "gt", "le"):
        left, right = to_signed(left, size), to_signed(right, size)
    match condition:
        case "eq":
            return left == right
        case "ne":
            return left != right
        case "hi" | "gt":
            return left > right
        case "ls" | "le":
            return left <= right
        case "cc" | "ge":
            return left >= right
        case "cs" | "lt":
            return left < right
        case "mi":
            return to_signed(left - right, size) < 0
        case "pl":
            return to_signed(left - right, size) >= 0
    return None
