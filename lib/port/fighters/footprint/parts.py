"""What each of a fighter's bytes and tiles is for."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from port.analysis.rom import Rom
from port.core import masks
from port.core.ranges import Range
from port.fighters.footprint.model import Part, Role, TileRun, Total
from port.fighters.ownership import Ownership, Piece
from port.fighters.ownership.cast import Cast
from port.fighters.tiles import tiles_by_id
from port.games.layout import extent


class _Known(NamedTuple):
    start: int
    end: int
    role: Role
    format: str | None = None
    via: str | None = None


def parts(ownership: Ownership, id: int, pieces: Iterable[Piece]) -> list[Part]:
    """`pieces`, cut wherever their role changes."""
    layers = [sorted(layer, key=lambda known: known[:2]) for layer in _layers(ownership, id)]
    cuts = sorted({edge for layer in layers for known in layer for edge in known[:2]})
    found: list[tuple[int, int, tuple[Any, ...]]] = []  # with the other fields of a `Part`
    for piece in sorted(pieces, key=lambda piece: piece.range):
        start, end = piece.range.start, piece.range.end
        inner = cuts[bisect.bisect(cuts, start) : bisect.bisect_left(cuts, end)]
        others = tuple(owner for owner in piece.owners if owner != id)
        for low, high in itertools.pairwise([start, *inner, end]):
            what = _Known(low, high, "code") if piece.kind == "code" else _at(layers, low)
            fields = *what[2:], piece.view, piece.evidence, piece.rule, others
            goes_on = found and found[-1][1:] == (low, fields)
            found.append((found.pop()[0] if goes_on else low, high, fields))
    return [Part(start, end, *fields) for start, end, fields in found]


def _layers(ownership: Ownership, id: int) -> Iterator[list[_Known]]:
    """What is known of data, the most telling first."""
    xref_graph, game, walk = ownership.xref_graph, ownership.cast.game, ownership.walk_of(id)
    tables = [(extent(game, table), table.name) for table in game.tables]
    yield [_Known(span.start, span.end, "id_table", None, name) for span, name in tables]
    records = sorted(_Known(r.start, r.end, "record", r.format) for r in walk.records if r.format)
    yield records
    yield [_Known(t.table, t.range.end, "jump_table") for t in xref_graph.survey.jump_tables]
    rows = {r.address: name for name, table in ownership.cast.rows.items() for r in table.values()}
    yield [
        _Known(
            link.target,
            xref_graph.boundaries.likely_span(link.target).end,
            "data",
            via=rows.get(link.operand) or _at([records], link.operand).format,
        )
        for link in walk.links
        if link.to is None and xref_graph.program.holds(link.target)
    ]


def _at(layers: Sequence[list[_Known]], address: int) -> _Known:
    for layer in layers:
        index = bisect.bisect(layer, address, key=lambda known: known.start) - 1
        if index >= 0 and address < layer[index].end:
            return layer[index]
    return _Known(address, address, "data")


def totals(found: Sequence[Part]) -> tuple[Total, ...]:
    sizes: Counter[tuple[str, bool]] = Counter()
    for part in found:
        via = f" via {part.via}" if part.via and part.role == "data" else ""
        sizes[part.format or part.role + via, bool(part.shared_with)] += part.range.size
    names = dict.fromkeys(name for name, _ in sizes)
    return tuple(Total(name, sizes[name, False], sizes[name, True]) for name in names)


def tile_runs(rom: Rom, cast: Cast, id: int, tiles: Sequence[Range]) -> Iterator[TileRun]:
    """`tiles`, cut by who else draws them. An id that copies another's rows only borrows."""
    drawn = tiles_by_id(rom, cast.owners(cast.ids)) if tiles else {}
    whole = Range(0, tiles[-1].end if tiles else 0)
    others = {other: masks.from_ranges(own, whole) for other, own in drawn.items() if other != id}
    own_tiles = masks.from_ranges(tiles, whole)
    shared = {other: own for other, own in others.items() if (own & own_tiles).any()}
    for span in tiles:
        marks = {other: own[span.start : span.end] for other, own in shared.items()}
        cuts = {0, span.size}
        cuts.update(
            at for own in marks.values() for ends in masks.runs(own) for at in ends.tolist()
        )
        for low, high in itertools.pairwise(sorted(cuts)):
            users = tuple(other for other, own in marks.items() if own[low])
            yield TileRun(span.start + low, span.start + high, users)
