"""Do these blocks fit in these runs? "No" is always proved, and "yes" comes with the places."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from port.core.ranges import Range, total
from port.graphics.model import Answer

BUDGET = 300_000  # steps of the exact search, so that the answer is the same on any machine


class Item(NamedTuple):
    size: int
    align: int
    below: int  # it must end at or before this address
    above: int = 0  # and start at or after this one
    phase: int = 0  # its start is this far past a multiple of `align`

    def start_in(self, start: int, end: int) -> int | None:
        start = max(start, self.above)
        start += (self.phase - start) % self.align
        return start if start + self.size <= min(end, self.below) else None


class Packing(NamedTuple):
    fits: Answer
    why: str
    starts: tuple[int, ...] = ()  # in the order of the items


def pack(items: Sequence[Item], runs: Sequence[Range], budget: int = BUDGET) -> Packing:
    """`runs` are sorted. If the items fit in the order given, they get the lowest addresses."""
    if why := _obstacle(items, runs):
        return Packing("no", why)
    given = range(len(items))
    hardest = sorted(given, key=lambda n: (items[n].below, -items[n].size, -items[n].align))
    for order, tightest in ((given, False), (hardest, True), (given, True)):
        if (starts := _greedy(items, order, runs, tightest=tightest)) is not None:
            return Packing("yes", "every block has a place", starts)
    return _Search(items, runs).run(budget)


def _obstacle(items: Sequence[Item], runs: Sequence[Range]) -> str:
    """A quick proof that there is no packing, or nothing."""
    limits = sorted({item.below for item in items}, reverse=True)
    for limit in limits:
        chosen = [item for item in items if item.below <= limit]
        room = [Range(run.start, min(run.end, limit)) for run in runs if run.start < limit]
        where = " below the key's limit" if runs and limit < runs[-1].end else ""
        needed, free = sum(item.size for item in chosen), total(room)
        if needed > free:
            short = f"{needed - free:,} short"
            return f"{needed:,} bytes are needed{where} and {free:,} seatable: {short}"
        sizes = sorted(run.size for run in room)
        for item in sorted({item for item in chosen if item.below == limit}, reverse=True):
            if all(item.start_in(run.start, run.end) is None for run in room):
                aligned = f" aligned to {item.align}" if item.size <= sizes[-1] else ""
                return (
                    f"no run{where} holds a block of {item.size:,} bytes{aligned}; "
                    f"the largest has {sizes[-1]:,}"
                )
        needed = 0
        for count, size in enumerate(sorted((item.size for item in chosen), reverse=True), 1):
            needed += size
            large = sizes[bisect.bisect_left(sizes, size) :]
            if needed > sum(large) or count > sum(run // size for run in large):
                return f"the runs{where} cannot hold the {count} blocks of {size:,} bytes or more"
    return ""


def _greedy(
    items: Sequence[Item], order: Iterable[int], runs: Sequence[Range], *, tightest: bool
) -> tuple[int, ...] | None:
    holes = [(run.start, run.end) for run in runs]
    starts = [0] * len(items)
    for number in order:
        item = items[number]
        options = (
            (end - start, index, at)
            for index, (start, end) in enumerate(holes)
            if (at := item.start_in(start, end)) is not None
        )
        if (option := min(options, default=None) if tightest else next(options, None)) is None:
            return None
        _, index, starts[number] = option
        start, end = holes[index]
        rest = (start, starts[number]), (starts[number] + item.size, end)
        holes[index : index + 1] = [hole for hole in rest if hole[0] < hole[1]]
    return tuple(starts)


class _State(NamedTuple):
    run: int
    cursor: int
    left: tuple[int, ...]  # how many of each kind of item


class _Search:
    """Fills the runs one after another, each from its start: any packing can be slid into one."""

    def __init__(self, items: Sequence[Item], runs: Sequence[Range]) -> None:
        self.items = items
        self.counts = Counter(sorted(items, key=lambda item: (item.below, -item.size, item.align)))
        self.kinds = list(self.counts)
        usable = (
            r for r in runs if any(k.start_in(r.start, r.end) is not None for k in self.kinds)
        )
        self.runs = sorted(usable, key=lambda run: run.size)  # small runs have few choices
        # Every item starts on a multiple of this, so it uses whole such units.
        self.unit = math.gcd(*(math.gcd(item.align, item.phase) for item in items))
        self.later = [0] * len(self.runs)
        for index in reversed(range(len(self.runs) - 1)):
            following = self.runs[index + 1]
            self.later[index] = self.later[index + 1] + self._units(following.start, following.end)

    def run(self, budget: int) -> Packing:
        first = _State(0, self.runs[0].start, tuple(self.counts.values()))
        path, seen = [(first, self._next(first))], {first}
        while path:
            budget -= 1 + len(self.kinds) // 8
            if budget < 0:
                return Packing("unknown", "enough is seatable, but the search for places ran out")
            if (state := next(path[-1][1], None)) is None:
                path.pop()
            elif not any(state.left):
                states = [*(state for state, _ in path), state]
                return Packing("yes", "every block has a place", self._starts(states))
            elif state not in seen:
                seen.add(state)
                path.append((state, self._next(state)))
        return Packing("no", "enough is seatable, but no arrangement of the blocks fits the runs")

    def _units(self, start: int, end: int) -> int:
        """How many multiples of the unit lie in this space."""
        return -start // self.unit - -end // self.unit

    def _next(self, state: _State) -> Iterator[_State]:
        end = self.runs[state.run].end
        needed = sum(
            count * self._units(0, kind.size)
            for kind, count in zip(self.kinds, state.left, strict=True)
        )
        if needed > self._units(state.cursor, end) + self.later[state.run]:
            return
        for index, (kind, count) in enumerate(zip(self.kinds, state.left, strict=True)):
            if count and (at := kind.start_in(state.cursor, end)) is not None:
                left = (*state.left[:index], count - 1, *state.left[index + 1 :])
                yield _State(state.run, at + kind.size, left)
        if state.run + 1 < len(self.runs):
            yield _State(state.run + 1, self.runs[state.run + 1].start, state.left)

    def _starts(self, states: Sequence[_State]) -> tuple[int, ...]:
        places: dict[Item, list[int]] = {kind: [] for kind in self.kinds}
        for before, after in itertools.pairwise(states):
            for kind, was, now in zip(self.kinds, before.left, after.left, strict=True):
                if was != now:
                    places[kind].append(after.cursor - kind.size)
        return tuple(places[item].pop(0) for item in self.items)
