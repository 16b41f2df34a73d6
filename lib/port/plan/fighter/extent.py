"""Which of the donor's bytes come along."""

from collections.abc import Iterable, Iterator, Sequence

from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, without
from port.measure.match.run import EngineMatch
from port.measure.ownership import Material, Ownership
from port.measure.ownership.terrain import Terrain
from port.plan.fighter.model import Link

_PADDING = 8  # a smaller gap between two pieces moves with them


def find_blocks(
    own: Material, ownership: Ownership, match: EngineMatch, bring: Sequence[Range]
) -> tuple[Range, ...]:
    """The fighter's own pieces, what `bring` names, and the fighters' common data that they use.

    Common data is copied, since a copy is always right and its tile codes differ by fighter.
    Common code is not: it may keep the engine's books. An empty range in `bring` names a start.
    """
    terrain = ownership.terrain
    walked = (p.range for p in own.shared if p.kind == "data" and p.rule in ("record", "row"))
    brought = (span for asked in bring for span in _brought(terrain, match, asked))
    spans = fresh = merged([*own.ranges, *walked, *brought])
    while fresh := without(_common_data(ownership, fresh), spans):
        spans = merged([*spans, *fresh])
    return tuple(_joined(terrain, spans))


def idle(
    own: Material,
    ownership: Ownership,
    match: EngineMatch,
    bring: Sequence[Range],
    blocks: Sequence[Range],
    links: Sequence[Link],
) -> Iterator[int]:
    """The starts in `bring` of what would come anyway, or makes a block that nothing leads to."""
    anyway = find_blocks(own, ownership, match, ()) if bring else ()
    rows = [row.target for row in ownership.cast.rows_of(own.id) if row.target is not None]
    for asked in bring:
        block = next((block for block in blocks if asked.start in block), asked)
        targets = (link.target for link in links if link.operand not in block)
        named = any(target in block for target in (*rows, *targets))
        adds = without(_brought(ownership.terrain, match, asked), anyway)
        if not adds or not (named or any(map(block.overlaps, anyway))):
            yield asked.start


def _common_data(ownership: Ownership, spans: Iterable[Range]) -> Iterator[Range]:
    terrain = ownership.terrain
    for edge in (edge for span in spans for edge in terrain.leaving(span.start, span.end)):
        piece = ownership.at(edge.target)
        if piece and piece.kind == "data" and not piece.engine:
            yield from _datum(terrain, edge.target, edge.size)


def _datum(terrain: Terrain, address: int, size: int) -> Iterator[Range]:
    """An id table stays: the host's has the rows for the host's cast."""
    if address not in terrain.tables and not terrain.is_code(address):
        end = max(terrain.bound(address).end, address + size)
        yield Range(address, min(end, terrain.program.range.end))


def _brought(terrain: Terrain, match: EngineMatch, asked: Range) -> Iterator[Range]:
    if asked.size:
        yield asked
    elif not terrain.is_code(asked.start):
        yield terrain.bound(asked.start)
    elif asked.start not in terrain.ends:
        raise ArgumentError(
            f"bring: nothing leads to {hex_address(asked.start)}, which is inside a routine",
            "Give the routine's start, or a range as START:END.",
        )
    else:
        yield from _routine(terrain, match, asked.start)


def _routine(terrain: Terrain, match: EngineMatch, entry: int) -> Iterator[Range]:
    """Its own instructions and the data that they name. What it calls is mapped, as ever."""
    queue = [entry]
    for block in queue:
        end = terrain.ends[block]
        yield Range(block, end)
        onward = [end] if terrain.runs_on(block) else []
        for edge in terrain.leaving(block, end):
            if edge.runs:
                onward.append(edge.target)
            else:
                yield from _datum(terrain, edge.target, edge.size)
        queue += (
            to
            for to in dict.fromkeys(onward)
            if to in terrain.ends and to not in queue and match.twin(to).kind != "routine"
        )


def _joined(terrain: Terrain, spans: Iterable[Range]) -> Iterator[Range]:
    base, code, held = terrain.program.base, terrain.survey.code, None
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
