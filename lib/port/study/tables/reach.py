"""Find the bytes that the host's code and each of its fighters are proven to read."""

import bisect
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from port.analysis.record_walk import row
from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.core import masks
from port.core.address import FighterId
from port.core.ranges import Range, merged
from port.fighters.discovery.run import with_discovered
from port.fighters.ownership.row_data import RowWalks
from port.games.layout import known_rows


@attrs.frozen
class HostReads:
    # Its rows, its declared records, and the first byte of all else that they lead to.
    fighters: Mapping[FighterId, tuple[Range, ...]]
    code: tuple[Range, ...]  # reached from an entry
    read: tuple[Range, ...]  # what such code reads by its address


def overlapping(spans: Sequence[Range], span: Range) -> Sequence[Range]:
    """`spans` are sorted and apart."""
    first = bisect.bisect_right(spans, span.start, key=lambda each: each.end)
    return spans[first : bisect.bisect_left(spans, span.end, key=lambda each: each.start)]


def reach_of(host: Rom) -> HostReads:
    return host.analysis("reach", HostReads, lambda: _measure(host))


def _measure(host: Rom) -> HostReads:
    program, survey, game = host.program, host.survey, with_discovered(host).game
    assert game
    fighters, walks = {}, RowWalks(with_discovered(host), game)
    for id in game.fighters:
        tables = (table for table in game.tables if id // game.id_step < known_rows(game, table))
        found = walks.of(list(filter(None, (row(program, game, table, id) for table in tables))))
        targets = found.targets[masks.inside(found.targets, [program.range])]
        edges = np.append(found.starts, targets), np.append(found.ends, targets + 1)
        fighters[id] = tuple(map(Range, *(edge.tolist() for edge in masks.joined(*edges))))
    reached, refs = ~survey.inferred, survey.references
    code = survey.starts[reached]
    reads = (refs.kind == Kind.READ) & refs.proven & np.isin(refs.source, code)
    refs = refs.where(reads & (refs.target >= program.base) & (refs.target < program.range.end))
    return HostReads(
        fighters,
        masks.to_ranges(
            masks.from_spans(code, code + survey.lengths[reached], program.range), program.base
        ),
        merged(map(Range, refs.target.tolist(), (refs.target + refs.size.clip(1)).tolist())),
    )
