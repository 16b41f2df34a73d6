"""Fighters' code that no declared row leads to.

A projectile's handler is reached through the engine's table of types, and a move through an id
table that nobody has declared. But a fighter's code is kept together, so such code is taken to be
the fighter's if it follows the fighter's own and only tables lead to it from outside.
"""

import bisect
from collections import defaultdict
from collections.abc import Mapping

from port.core import masks
from port.core.ranges import Range, merged
from port.fighters.ownership.xref_graph import XrefGraph

MAX_GAP = 0x1000  # of data between two routines of one stretch


def stretches(xref_graph: XrefGraph, anchors: Mapping[int, int | None]) -> dict[int, list[Range]]:
    """`anchors` gives the owner of each block that a row points at; None if it has several."""
    found: dict[int, list[Range]] = defaultdict(list)
    places = sorted(anchors)
    limit, limits = xref_graph.program.range.end, {}
    for place, after in reversed(list(zip(places, [*places[1:], None], strict=False))):
        if after is not None and anchors[after] != anchors[place]:
            limit = after
        limits[place] = limit
    rough = {place: _rough(xref_graph, place, limits[place]) for place in places}
    for place in places:
        owner = anchors[place]
        if owner is None or any(place in span for span in found[owner]):
            continue
        # Its other stretches may call into this one.
        own = merged(rough[other] for other in places if anchors[other] == owner)
        elsewhere = [span for span in own if place not in span] + found[owner]
        if (span := _closed(xref_graph, rough[place], elsewhere)).size:
            found[owner].append(span)
    return found


def blocks_in(xref_graph: XrefGraph, span: Range) -> list[int]:
    first = bisect.bisect_left(xref_graph.starts, span.start)
    return xref_graph.starts[first : bisect.bisect_left(xref_graph.starts, span.end, first)]


def _rough(xref_graph: XrefGraph, start: int, limit: int) -> Range:
    """From `start` to the last code before `limit`, padding or a long run of data."""
    limit = min([limit, *(span.start for span in xref_graph.padding.spans if span.start > start)])
    end = start
    for block in blocks_in(xref_graph, Range(start, limit)):
        if block - end > MAX_GAP:
            break
        end = xref_graph.ends[block]
    return Range(start, end)


def _closed(xref_graph: XrefGraph, span: Range, elsewhere: list[Range]) -> Range:
    """`span`, cut before the first block that outside code names."""
    while (cut := _first_entered(xref_graph, span, elsewhere)) is not None:
        kept = blocks_in(xref_graph, Range(span.start, cut))
        span = Range(span.start, xref_graph.ends[kept[-1]] if kept else span.start)
    return span


def _first_entered(xref_graph: XrefGraph, span: Range, elsewhere: list[Range]) -> int | None:
    sources, blocks = xref_graph.direct_entries(span)
    named = blocks[~masks.inside(sources, [span, *elsewhere])][:1].tolist()
    return min([*named, *xref_graph.roots.intersection(blocks_in(xref_graph, span))], default=None)
