"""Find the blocks of the donor that move with a fighter."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from port.analysis.cfg import graph_of
from port.analysis.layouts.may_read.model import WORD_REACH
from port.analysis.match.run import EngineMatch
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, without
from port.fighters.contents.pieces import seeds_of
from port.fighters.contents.trace import FighterContents, trace_contents
from port.fighters.ownership import Material, Ownership
from port.fighters.ownership.xref_graph import XrefGraph
from port.relocate.relocation import Relocation

_PADDING = 8  # a smaller gap between two pieces moves with them
_BELOW = 0x400  # comes too, before data whose index may be negative
_SLACK = 0x100  # a declared size is only a least size, so this much of what follows comes too


class Extent(NamedTuple):
    blocks: tuple[Range, ...]
    slack: tuple[Range, ...]  # copied in case it is read; nothing in it is relocated
    contents: FighterContents


def find_extent(
    rom: Rom,
    own: Material,
    ownership: Ownership,
    match: EngineMatch,
    bring: Sequence[Range] = (),
    pointers: Iterable[int] = (),
) -> Extent:
    """The fighter's own code, what `bring` names, and all data that those use but the engine's.

    Common data is copied, since a copy is always right and its tile codes differ by fighter.
    Common code is not: it may keep the engine's books. An empty range in `bring` names a start.
    """
    xref_graph = ownership.xref_graph
    brought = [span for asked in bring for span in _brought(xref_graph, match, asked)]
    data = [span.start for span in brought if not span.size]
    contents = trace_contents(rom, ownership, own.id, [*seeds_of(own), *brought], data, pointers)
    slack = without(_slack(ownership, contents), contents.ranges)
    return Extent(tuple(_joined(xref_graph, [*contents.ranges, *slack])), slack, contents)


def idle(
    xref_graph: XrefGraph,
    match: EngineMatch,
    bring: Sequence[Range],
    anyway: Sequence[Range],
    blocks: Sequence[Range],
    links: Sequence[Relocation],
    rows: Sequence[int],
) -> Iterator[int]:
    """The starts in `bring` of what would come `anyway`, or makes a block that nothing leads to."""
    for asked in bring:
        block = next((block for block in blocks if asked.start in block), asked)
        targets = (link.target for link in links if link.operand not in block)
        named = any(target in block for target in (*rows, *targets))
        spans = (
            s if s.size else xref_graph.boundaries.safe_span(s.start)
            for s in _brought(xref_graph, match, asked)
        )
        if not without(spans, anyway) or not (named or any(map(block.overlaps, anyway))):
            yield asked.start


def _slack(ownership: Ownership, contents: FighterContents) -> Iterator[Range]:
    """What no one is known to own after a declared record, and all that an index may reach."""
    xref_graph = ownership.xref_graph
    ends = {record.end for record in (*contents.records.records, *contents.declared)}
    for end in (span.end for span in contents.ranges if span.end in ends):
        unowned = xref_graph.program.holds(end) and not ownership.at(end)
        if (
            unowned
            and not xref_graph.boundaries.starts_object(end)
            and not xref_graph.padding.at(end)
        ):
            yield xref_graph.data_within(
                end, Range(end, min(end + _SLACK, xref_graph.boundaries.safe_span(end).end))
            )
    for span, layout in contents.read_as:
        if any(read.below for read in layout.reads) and not xref_graph.padding.at(span.start - 1):
            yield xref_graph.data_within(span.start, Range(max(span.start - _BELOW, 0), span.start))
        masked = (r for r in layout.reads if r.stride and r.last and r.last < WORD_REACH)
        reach = [span.start + (read.last or 0) + read.size for read in masked]
        if reach and max(reach) > span.end:
            yield xref_graph.data_within(span.start, Range(span.start, max(reach)))


def _brought(xref_graph: XrefGraph, match: EngineMatch, asked: Range) -> Iterator[Range]:
    """An empty range is the start of data."""
    if asked.size or not xref_graph.is_code(asked.start):
        yield asked
    elif not xref_graph.survey.is_instruction(asked.start):
        raise ArgumentError(
            f"bring: {hex_address(asked.start)} is inside an instruction",
            "Give the routine's start, or a range as START:END.",
        )
    else:
        yield from _routine(xref_graph, match, asked.start)


def _routine(xref_graph: XrefGraph, match: EngineMatch, entry: int) -> Iterator[Range]:
    """Its own instructions and the data that they name. What it calls is mapped, as ever."""
    graph, queue = graph_of(xref_graph.survey), [entry]

    def is_part(to: int) -> bool:
        """So is the handler of a type that it stores, if the host has none like it."""
        twin, ways = match.twin(to), itertools.chain(*graph.predecessors(to))
        is_case = any(len(graph.targets.get(way, ())) > 1 for way in ways)
        return twin.kind != "routine" or (is_case and twin.settled is None)

    for start in queue:
        block = xref_graph.block_at(start) or start  # only data may lead to the entry
        end = xref_graph.ends[block]
        yield Range(start, end)
        onward = [end] if xref_graph.runs_on(block) else []
        for edge in xref_graph.leaving(start, end):
            if edge.runs:
                onward.append(edge.target)
            # An id table stays: the host's has the rows for the host's cast.
            elif edge.proven and edge.target not in xref_graph.tables:
                yield from [Range(edge.target, edge.target)] * (not xref_graph.is_code(edge.target))
        new = (to for to in dict.fromkeys(onward) if to in xref_graph.ends and to not in queue)
        queue += filter(is_part, new)


def _joined(xref_graph: XrefGraph, spans: Iterable[Range]) -> Iterator[Range]:
    base, code, held = xref_graph.program.base, xref_graph.survey.code, None
    for span in merged(Range(s.start & ~1, (s.end + 1) & ~1) for s in spans):
        near = held and span.start - held.end < _PADDING
        if held and near and not code[held.end - base : span.start - base].any():
            held = Range(held.start, span.end)
            continue
        if held:
            yield held
        held = span
    if held:
        yield held
