"""All uses of one value, with the constants that loops and arithmetic add to it as strides."""

from collections import defaultdict, deque
from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward import Limits
from port.analysis.dataflow.forward_code import ControlFlow
from port.analysis.dataflow.forward_transfer import How, Start, Use

THOROUGH = Limits(steps=4000, beyond=8000, found=2000, depth=10, returns=2, callers=64)
_MOST_USES = 12000
_LARGEST_SCALE = 0x400
_NO_USE = (How.STEPPED, How.COMPARED, How.SUBTRACTED)


class Shift(NamedTuple):
    """`offset`, plus any multiple of `stride`, which may be negative if it goes `down`."""

    offset: int = 0
    stride: int = 0
    down: bool = False

    def plus(self, offset: int, stride: int = 0, down: bool = False) -> "Shift":
        return Shift(self.offset + offset, gcd(self.stride, stride), self.down or down)

    def joined(self, other: "Shift") -> "Shift":
        """Covers both. Its offset stays, so a loop comes to an end."""
        stride = gcd(self.stride, other.stride, self.offset - other.offset)
        return Shift(self.offset, stride, self.down or other.down or other.offset < self.offset)


class ValueFlow:
    def __init__(self, code: ControlFlow, limits: Limits = THOROUGH) -> None:
        self.code = code
        self.chains = {width: Chains(code, limits, width) for width in (1, 2, 4)}
        self._uses: dict[tuple[Start, int], tuple[Use, ...]] = {}

    def uses(self, start: Start, width: int = 4) -> tuple[Use, ...]:
        """Until it is stored in memory, or summed with a variable. `width` is its size in bytes.

        There is no STEPPED, COMPARED, SUBTRACTED, ACCUMULATED or STACK_POINTER among them.
        """
        if (start, width) not in self._uses:
            self._uses[start, width] = tuple(_merged(self._closure(start, width)))
        return self._uses[start, width]

    def _closure(self, start: Start, width: int) -> Iterator[Use]:
        chains, shifts, count = self.chains[width or 4], {(start, 1): Shift()}, 0
        queue = deque(shifts)
        while queue and count < _MOST_USES:
            node = queue.popleft()
            offset, stride, down = shifts[node]
            count += len(chain := chains.of(node[0])) + 1
            for use in chain:
                if use.how is not How.STEPPED or not use.then:
                    continue
                if (scale := node[1] * use.scale) > _LARGEST_SCALE:
                    yield Use(How.NUMBER, use.at)
                    continue
                new, there = Shift(offset * use.scale + use.offset, stride, down), (use.then, scale)
                joined = shifts[there].joined(new) if there in shifts else new
                if joined != shifts.get(there):
                    shifts[there] = joined
                    queue.append(there)
        for (each, scale), shift in shifts.items():
            for use in chains.of(each) if (each, scale) not in queue else ():
                if use.how not in _NO_USE:
                    yield _shifted(use, shift, scale)
        if queue:
            yield Use(How.LOST, start.at)


def _shifted(use: Use, shift: Shift, scale: int) -> Use:
    how, at, slot, offset, stride, _, size, then, added, _ = use
    if how in (How.LOST, How.STACK_POINTER) or (added and added.is_base):
        return Use(How.LOST, at, slot)
    if how in (How.NUMBER, How.ACCUMULATED):
        how, slot, then, added = How.NUMBER, 0, None, None
    offset, stride, down = shift.plus(offset, stride)
    return Use(how, at, slot, offset, stride, scale, size, then and Start(*then[:2]), added, down)


def _merged(uses: Iterator[Use]) -> Iterator[Use]:
    """A loop's first round and its later ones are one use."""
    shifts: dict[Use, list[Shift]] = defaultdict(list)
    for use in uses:
        known = shifts[use._replace(offset=0, stride=0, down=False)]
        new = Shift(use.offset, use.stride, use.down)
        for n, old in enumerate(known):
            step = old.stride or new.stride
            if old == new or (step and (joined := old.joined(new)).stride == step):
                known[n] = old if old == new else joined
                break
        else:
            known.append(new)
    for use, known in shifts.items():
        for offset, stride, down in known:
            yield use._replace(offset=offset, stride=stride, down=down)
