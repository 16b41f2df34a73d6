"""The allocator: find places for blocks in runs of free space, or prove that there are none."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from port.core.ranges import ANYWHERE, Range, total, without

BUDGET = 300_000  # steps of the exact search, so that the answer is the same on any machine
_PLACED = "every block has a place"

_Hole = tuple[int, int]  # as a `Range`, which takes much longer to make


class BlockRequest(NamedTuple):
    """A block. The first four fields bind; the others choose among the places that they allow."""

    size: int
    align: int = 2
    within: Range = ANYWHERE
    phase: int = 0  # its start is this far past a multiple of `align`
    held: tuple[Range, ...] = ()  # places that it had, best first. It keeps one's start if it can
    prefer: tuple[Range, ...] = ()  # windows to try first, in order
    near: int | None = None  # start nearest to this. Else take the smallest run, to keep long ones

    def start_in(self, start: int, end: int) -> int | None:
        """Its lowest start in this free space."""
        start = max(start, self.within.start)
        start += (self.phase - start) % self.align
        return start if start + self.size <= min(end, self.within.end) else None


class Allocation(NamedTuple):
    fits: Literal["yes", "no", "unknown"]  # "no" is always proved
    why: str
    starts: tuple[int | None, ...] = ()  # by request. Unless all fit, None for those left over


def allocate(
    requests: Sequence[BlockRequest],
    free: Sequence[Range],
    promised: Sequence[Range] = (),
    budget: int = BUDGET,
) -> Allocation:
    """Place all `requests` in `free`, which is sorted. `promised` space is taken only in need.

    Blocks keep the places that they held, unless only moving them makes room. The others
    choose in the order given, and are packed anew if that leaves one out.
    """
    pools = [_holes(without(free, promised)), _holes(free)] if promised else [_holes(free)]
    kept = _keep(requests, pools)
    starts = _greedy(requests, range(len(requests)), pools, kept)
    if None not in starts:
        return Allocation("yes", _PLACED, starts)
    if kept:
        loose = [request for n, request in enumerate(requests) if n not in kept]
        taken = (Range(at, at + requests[n].size) for n, at in kept.items())
        if (packed := _pack(loose, without(free, taken), budget)).fits == "yes":
            rest = iter(packed.starts)
            return packed._replace(
                starts=tuple(kept[n] if n in kept else next(rest) for n in range(len(requests)))
            )
    packed = _pack(requests, free, budget)
    return packed if packed.fits == "yes" else packed._replace(starts=starts)


def place(
    request: BlockRequest, free: Sequence[Range], promised: Sequence[Range] = ()
) -> int | None:
    """`allocate` for one block."""
    return allocate([request], free, promised).starts[0]


def largest(free: Iterable[Range], align: int = 2, phase: int = 0) -> int:
    """The size of the largest block that has a place."""
    return max([0, *(run.size - (phase - run.start) % align for run in free)])


def _holes(runs: Iterable[Range]) -> list[_Hole]:
    return [(run.start, run.end) for run in runs]


def _keep(requests: Sequence[BlockRequest], pools: Sequence[list[_Hole]]) -> dict[int, int]:
    """The starts of blocks that stay. Those that have grown come last, and so evict none."""
    kept: dict[int, int] = {}
    spare, places = pools[0], [(n, at) for n, each in enumerate(requests) for at in each.held]
    places.sort(key=lambda pair: pair[1].size < requests[pair[0]].size)
    for number, old in places:
        index = bisect.bisect(spare, old.start, key=lambda hole: hole[0]) - 1
        end = spare[index][1] if index >= 0 else 0
        if number not in kept and requests[number].start_in(old.start, end) == old.start:
            kept[number] = old.start
            _take(pools, old.start, old.start + requests[number].size)
    return kept


def _greedy(
    requests: Sequence[BlockRequest],
    order: Iterable[int],
    pools: Sequence[list[_Hole]],
    kept: dict[int, int],
) -> tuple[int | None, ...]:
    """Each pool is sorted, and holds all the space of those before it."""
    starts = [kept.get(number) for number in range(len(requests))]
    for number in (number for number in order if number not in kept):
        request = requests[number]
        windows = (*request.prefer, request.within)
        found = (_best(request, pool, window) for pool in pools for window in windows)
        starts[number] = at = next((at for at in found if at is not None), None)
        if at is not None:
            _take(pools, at, at + request.size)
    return tuple(starts)


def _best(request: BlockRequest, holes: Iterable[_Hole], window: Range) -> int | None:
    low, high = max(window.start, request.within.start), min(window.end, request.within.end)
    size, align, phase, near = request.size, request.align, request.phase, request.near
    options = []
    for start, end in (hole for hole in holes if hole[1] - hole[0] >= size):
        first, end = max(start, low), min(end, high)
        first += (phase - first) % align
        if first + size > end:
            continue
        if near is None:
            options.append((end - first, first))
            continue
        at = min(max(near, first), end - size)
        at -= (at - phase) % align
        options.append((abs(at - near), at))
        if at >= near:
            break
    return min(options)[1] if options else None


def _take(pools: Iterable[list[_Hole]], start: int, end: int) -> None:
    for holes in pools:
        first = bisect.bisect(holes, start, key=lambda hole: hole[1])
        last = bisect.bisect_left(holes, end, key=lambda hole: hole[0])
        if first < last:
            rest = (holes[first][0], start), (end, holes[last - 1][1])
            holes[first:last] = [hole for hole in rest if hole[0] < hole[1]]


def _pack(requests: Sequence[BlockRequest], runs: Sequence[Range], budget: int) -> Allocation:
    """Bin packing, with no regard for preferences."""
    items = [BlockRequest(*request[:4]) for request in requests]
    if why := _obstacle(items, runs):
        return Allocation("no", why)
    given = range(len(items))
    hardest = sorted(given, key=lambda n: (items[n].within.end, -items[n].size, -items[n].align))
    for order in (hardest, given):
        if None not in (starts := _greedy(items, order, [_holes(runs)], {})):
            return Allocation("yes", _PLACED, starts)
    return _Search(items, runs).run(budget)


def _obstacle(items: Sequence[BlockRequest], runs: Sequence[Range]) -> str:
    """A quick proof that there is no packing, or an empty string."""
    limits = sorted({item.within.end for item in items}, reverse=True)
    for limit in limits:
        chosen = [item for item in items if item.within.end <= limit]
        room = [Range(run.start, min(run.end, limit)) for run in runs if run.start < limit]
        where = " below the key's limit" if runs and limit < runs[-1].end else ""
        needed, free = sum(item.size for item in chosen), total(room)
        if needed > free:
            short = f"{needed - free:,} short"
            return f"{needed:,} bytes are needed{where} and {free:,} seatable: {short}"
        sizes = sorted(run.size for run in room)
        for item in sorted({item for item in chosen if item.within.end == limit}, reverse=True):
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


class _State(NamedTuple):
    run: int
    cursor: int
    left: tuple[int, ...]  # how many of each kind of item


class _Search:
    """Depth-first search. It fills each run from its start, since any packing can be slid there."""

    def __init__(self, items: Sequence[BlockRequest], runs: Sequence[Range]) -> None:
        self.items = items
        self.counts = Counter(
            sorted(items, key=lambda item: (item.within.end, -item.size, item.align))
        )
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

    def run(self, budget: int) -> Allocation:
        first = _State(0, self.runs[0].start, tuple(self.counts.values()))
        path, seen = [(first, self._next(first))], {first}
        while path:
            budget -= 1 + len(self.kinds) // 8
            if budget < 0:
                return Allocation(
                    "unknown", "enough is seatable, but the search for places ran out"
                )
            if (state := next(path[-1][1], None)) is None:
                path.pop()
            elif not any(state.left):
                states = [*(state for state, _ in path), state]
                return Allocation("yes", _PLACED, self._starts(states))
            elif state not in seen:
                seen.add(state)
                path.append((state, self._next(state)))
        return Allocation(
            "no", "enough is seatable, but no arrangement of the blocks fits the runs"
        )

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
        places: dict[BlockRequest, list[int]] = {kind: [] for kind in self.kinds}
        for before, after in itertools.pairwise(states):
            for kind, was, now in zip(self.kinds, before.left, after.left, strict=True):
                if was != now:
                    places[kind].append(after.cursor - kind.size)
        return tuple(places[item].pop(0) for item in self.items)
