"""Compare two games' data, record by record if it has a format, and else byte by byte."""

from port.analysis.record_walk import Walk
from port.analysis.results.xrefs import XrefConfidence
from port.analysis.xrefs.query import confidence_at
from port.fighters.ownership.xref_graph import XrefGraph
from port.fighters.table_diff.pairs import Pair, Step
from port.games.records import CODE
from port.rom.image import Program, View


def compare_walks(old: Program, new: Program, first: Walk, second: Walk, start: int) -> Step:
    """Are the records the same, apart from the addresses that link them?"""
    step = Step()
    if first.stops or second.stops:
        step.undecided(second.stops[0].at if second.stops else start)
    old_links, new_links = _link_bytes(first), _link_bytes(second)
    # Where a walk stopped, the records after it no longer pair up.
    mismatch = step.undecided if first.stops or second.stops else step.differs
    for a, b in zip(first.records, second.records, strict=False):
        if (a.format, a.end - a.start) != (b.format, b.end - b.start):
            return mismatch(b.start)
        size = a.end - a.start
        left, right = old.read(a.start, size, a.view), new.read(b.start, size, b.view)
        for i in range(size) if left != right else ():
            if left[i] != right[i] and not (a.start + i in old_links and b.start + i in new_links):
                return mismatch(b.start + i)
    if (len(first.records), len(first.links)) != (len(second.records), len(second.links)):
        return mismatch(start)
    old_order, new_order = _order(first), _order(second)
    for x, y in zip(first.links, second.links, strict=True):
        if x.to != y.to or old_order.get((x.target, x.to)) != new_order.get((y.target, y.to)):
            return mismatch(y.operand)
        if x.to in (None, CODE):
            step.pairs.append(Pair(x.target, y.target, None if x.to else y.target_view))
    return step


def _link_bytes(walk: Walk) -> set[int]:
    """The bytes that hold addresses. A pointer's top byte may hold flags."""
    return {
        link.operand + i for link in walk.links for i in ((1, 2, 3) if link.size == 4 else (0, 1))
    }


def _order(walk: Walk) -> dict[tuple[int, str | None], int]:
    places = dict.fromkeys(
        (link.target, link.to) for link in walk.links if link.to not in (None, CODE)
    )
    order = {place: -1 - index for index, place in enumerate(places)}
    return order | {(r.start, r.format): i for i, r in enumerate(walk.records) if r.format}


def compare_bytes(old: XrefGraph, new: XrefGraph, a: int, b: int, view: View) -> Step:
    """Compare up to the next thing known. Longs that differ may be pointers that moved."""
    step = Step(inferred=True)
    sizes = old.boundaries.likely_span(a).size, new.boundaries.likely_span(b).size
    # The builds may disagree on the end. Only what lies within both ends can show a difference.
    sure, size = min(sizes), min(max(sizes), old.program.range.end - a, new.program.range.end - b)
    left, right = old.program.read(a, size, view), new.program.read(b, size, view)
    i = size if left == right else 0
    while i < size:
        if left[i] == right[i]:
            i += 1
            continue
        word = i - (b + i) % 2
        for at in (word - 2, word):
            x, y = int.from_bytes(left[at : at + 4]), int.from_bytes(right[at : at + 4])
            sides = confidence_at(old.survey, a + at, x), confidence_at(new.survey, b + at, y)
            if 0 <= at <= size - 4 and None not in sides:
                guessed = set(sides) != {XrefConfidence.PROVEN}
                step.pairs.append(Pair(x, y, None if y in new.ends else "data", guessed))
                i = at + 4
                break
        else:
            if i < sure:
                return step.differs(b + i)
            # One build may have alignment or padding where the other has something next.
            surplus = set((left if sizes[0] > sure else right)[sure:])
            return step if surplus in ({0x00}, {0xFF}) else step.undecided(b + i)
    return step if size == max(sizes) else step.undecided(b + size)
