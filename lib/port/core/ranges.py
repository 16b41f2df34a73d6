"""Half-open ranges of addresses or tiles."""

from collections.abc import Iterable, Mapping

import attrs

from port.core.address import BUS_MASK, Address, hex_address, parse_address
from port.core.errors import ArgumentError


@attrs.frozen(order=True)
class Range:
    """From `start` up to, but not including, `end`."""

    start: Address
    end: Address

    def __attrs_post_init__(self) -> None:
        if self.end < self.start:
            raise ArgumentError(f"the range {self} ends before it starts", "Write START:END.")

    @property
    def size(self) -> int:
        return self.end - self.start

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end

    def __str__(self) -> str:
        return f"{hex_address(self.start)}:{hex_address(self.end)}"

    def overlaps(self, other: "Range") -> bool:
        return max(self.start, other.start) < min(self.end, other.end)

    def covers(self, other: "Range") -> bool:
        return self.start <= other.start and other.end <= self.end


ANYWHERE = Range(0, BUS_MASK + 1)


def parse_range(value: Range | str, labels: Mapping[str, int] | None = None) -> Range:
    """Read `START:END`."""
    if isinstance(value, Range):
        return value
    start, colon, end = str(value).partition(":")
    if not colon:
        raise ArgumentError(f"{value!r} is not a range", "Write START:END, as in 0x1000:0x1200.")
    return Range(parse_address(start, labels), parse_address(end, labels))


def merged(ranges: Iterable[Range]) -> tuple[Range, ...]:
    """The same addresses as sorted ranges that neither overlap nor touch."""
    spans: list[list[int]] = []
    for start, end in sorted((r.start, r.end) for r in ranges if r.size):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return tuple(Range(start, end) for start, end in spans)


def without(ranges: Iterable[Range], holes: Iterable[Range]) -> tuple[Range, ...]:
    """What is left of `ranges` outside `holes`."""
    cuts, first, left = merged(holes), 0, []
    for whole in merged(ranges):
        at = whole.start
        while first < len(cuts) and cuts[first].end <= at:
            first += 1
        index = first
        while index < len(cuts) and cuts[index].start < whole.end:
            if cuts[index].start > at:
                left.append(Range(at, cuts[index].start))
            at = cuts[index].end
            index += 1
        if at < whole.end:
            left.append(Range(at, whole.end))
    return tuple(left)


def clipped(ranges: Iterable[Range], window: Range) -> list[Range]:
    """The parts of `ranges` that lie in `window`."""
    parts = ((max(r.start, window.start), min(r.end, window.end)) for r in ranges)
    return [Range(start, end) for start, end in parts if start < end]


def total(ranges: Iterable[Range]) -> int:
    return sum(r.size for r in ranges)
