"""A function of a number, such as the id, kept as its result for each of 256 values."""

import functools
from collections import Counter
from collections.abc import Callable

import numpy as np

from port.analysis.extents.id_tables import IDS
from port.core.masks import Ints, Mask

EVERY_ID = (1 << IDS) - 1  # sets of ids are kept as bits
_OPERATIONS: dict[str, Callable[[Ints, Ints], Ints]] = {
    "add": np.add,
    "sub": np.subtract,
    "from": lambda a, b: b - a,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "eor": np.bitwise_xor,
    "mul": lambda a, b: (a & 0xFFFF) * (b & 0xFFFF),
    "div": lambda a, b: a // np.maximum(b, 1),
    "left": lambda a, b: a << (b & 31),
    "right": lambda a, b: a >> (b & 31),
    "keep": lambda a, _: a,
}


def _signed(values: Ints, size: int) -> Ints:
    sign = 1 << (8 * size - 1)
    return (values & (2 * sign - 1) ^ sign) - sign


def as_bits(chosen: Mask) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


class Curve:
    """Equal curves that come from one `identity()` are one object, so they compare quickly."""

    def __init__(self, values: Ints, pool: dict[bytes, "Curve"]) -> None:
        self.values, self._pool = values, pool
        self.holds, self.line = functools.cache(self._holds), functools.cache(self._line)
        self.rows = functools.cache(self._rows)
        self._next: dict[tuple[str, int | Curve, int], Curve] = {}

    @staticmethod
    def identity() -> "Curve":
        return Curve(np.arange(IDS, dtype=np.int64), {}).apply("keep", 0, 4)

    def apply(self, operation: str, other: "int | Curve", size: int) -> "Curve":
        """The result, cut to `size` bytes. `extend` takes the size to extend from as `other`."""
        key = operation, other, size
        if key not in self._next:
            if operation == "extend" and isinstance(other, int):
                values = _signed(self.values, other)
            elif operation in ("rol", "ror", "right") and isinstance(other, int):
                bits = 8 * size
                low = self.values & ((1 << bits) - 1)
                turn = (-other if operation == "rol" else other) % bits
                values = low >> turn | (low << (bits - turn)) * (operation != "right")
            else:
                second = other.values if isinstance(other, Curve) else np.full(IDS, other)
                values = _OPERATIONS[operation](self.values, second)
            values = values & ((1 << 8 * size) - 1)
            if (content := values.tobytes()) not in self._pool:
                self._pool[content] = Curve(values, self._pool)
            self._next[key] = self._pool[content]
        return self._next[key]

    def _holds(self, condition: str, other: int, size: int, swapped: bool = False) -> int | None:
        """The ids for which the condition holds after comparing with `other`."""
        a, b = self.values, np.full(IDS, other)
        a, b = (b, a) if swapped else (a, b)
        top = (1 << 8 * size) - 1
        unsigned = (a & top) - (b & top)
        ordered, result = _signed(a, size) - _signed(b, size), _signed(a - b, size)
        outcomes = {
            ("eq", "ne"): unsigned == 0,
            ("cs", "cc"): unsigned < 0,
            ("hi", "ls"): unsigned > 0,
            ("lt", "ge"): ordered < 0,
            ("gt", "le"): ordered > 0,
            ("mi", "pl"): result < 0,
        }
        for pair, chosen in outcomes.items():
            if condition in pair:
                return as_bits(chosen if condition == pair[0] else ~chosen)
        return None

    def _line(self, step: int, alive: int) -> tuple[int, int] | None:
        """The value at id 0 and the growth from one id to the next, as most low ids have them."""
        values = _signed(self.values, 4).tolist()
        ids = [id for id in range(0, IDS, step) if alive >> id & 1][:32]
        rises = Counter(
            values[id] - values[id - step] for id in ids[1:] if values[id] > values[id - step]
        )
        if not rises:
            return None
        stride = rises.most_common(1)[0][0]
        return values[ids[0]] - stride * (ids[0] // step), stride

    def _rows(self, first: int, stride: int, alive: int) -> tuple[int | None, ...]:
        """Of a table whose row 0 is at offset `first`. None for the ids that are kept away."""
        rows = ((_signed(self.values, 4) - first) // stride).tolist()
        return tuple(row if alive >> id & 1 else None for id, row in enumerate(rows))

    def folds(self, step: int) -> list[int]:
        """For each id, the lowest one with the same value."""
        values, lowest = self.values.tolist(), dict[int, int]()
        for id in range(0, IDS, step):
            lowest.setdefault(values[id], id)
        return [lowest.get(value, id) for id, value in enumerate(values)]
