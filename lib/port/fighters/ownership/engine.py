"""Which code is the engine's, where no path from the vectors is known to reach all of it.

A game that runs as tasks hands its entries to a scheduler, so most of its code is only inferred.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from port.fighters.ownership.cast import Cast
from port.fighters.ownership.row_data import RowData
from port.fighters.ownership.unlinked_code import blocks_in, stretches
from port.fighters.ownership.xref_graph import Reach, XrefGraph
from port.games.records import IdTable


def anchors(
    cast: Cast, xref_graph: XrefGraph, walks: Mapping[int, RowData]
) -> dict[int, int | None]:
    """The owner of each block that a row points at; None if it has several."""
    pointers: dict[int, set[int]] = defaultdict(set)
    for id, walk in walks.items():
        for target in walk.code:
            if target in xref_graph.ends:
                pointers[target].add(id)
    return {
        target: owners[0] if len(owners := cast.owners(ids)) == 1 else None
        for target, ids in pointers.items()
    }


def readers(xref_graph: XrefGraph, table: IdTable) -> list[int]:
    """The blocks that name a table."""
    sources = [edge.source for edge in xref_graph.entering(table.address)]
    sources += [] if table.reader is None else [table.reader]
    return [block for block in map(xref_graph.block_at, sources) if block is not None]


class Engine:
    """What the vectors reach, and the code that no row reaches and that is among no fighter's."""

    def __init__(self, cast: Cast, xref_graph: XrefGraph, walks: Mapping[int, RowData]) -> None:
        self._cast, self._xref_graph, self._walks = cast, xref_graph, walks
        self._unreached: set[int] = set()
        self._fence: set[int] = set()
        self._whole: Reach | None = None
        self._rooted = rooted = xref_graph.engine()
        if not xref_graph.program.has_vectors:
            return
        ends = [end for walk in walks.values() for end in walk.open_ends]
        followed = xref_graph.reach(ends, rooted.blocks).blocks
        if not (unreached := set(xref_graph.starts) - rooted.blocks - followed):
            return
        self._anchors = anchors(cast, xref_graph, walks)
        xref_graph.roots |= self._dispatchers(unreached)
        self._rooted = xref_graph.engine()
        spans = (span for own in stretches(xref_graph, self._anchors).values() for span in own)
        self._fence = {block for span in spans for block in blocks_in(xref_graph, span)}
        self._unreached = unreached - self._fence
        if called := (self.reach().blocks - self._rooted.blocks) & followed:
            self._fence |= self._private(called, rooted.blocks)
            self._whole = None

    def reach(self, avoid: Iterable[int] = ()) -> Reach:
        if not (avoid := set(avoid)) and self._whole:
            return self._whole
        found = self._xref_graph.engine(avoid) if avoid else self._rooted
        if own := self._unreached - avoid - self._fence - found.blocks:
            blocks = found.blocks | own
            more = self._xref_graph.reach(self._xref_graph.exits(own), blocks | avoid | self._fence)
            found = Reach(blocks | more.blocks, found.data | more.data)
        self._whole = self._whole if avoid else found
        return found

    def _dispatchers(self, unreached: set[int]) -> set[int]:
        """Code that jumps by id into several fighters is the engine's, wherever it lies."""
        found: set[int] = set()
        places = sorted(self._anchors)
        for table in self._cast.game.tables:
            if table.kind.startswith("code"):
                blocks = unreached.intersection(readers(self._xref_graph, table))
                targets = {row.target for row in self._cast.rows[table.name].values()}
                # A fighter's own table by opponent leads only to what follows its reader.
                others = [place for place in places if place not in targets]
                parts = {bisect.bisect(others, target) for target in targets if target is not None}
                found |= blocks if len(parts) > 1 or not others else set()
        return found

    def _private(self, blocks: set[int], engine: set[int]) -> set[int]:
        """A guess does not take from a fighter what lies in its code, and only it reaches."""
        users = defaultdict(list)
        for id, walk in self._walks.items():
            for block in blocks & self._xref_graph.reach(walk.open_ends, engine).blocks:
                users[block].append(id)
        places = sorted(self._anchors)
        return {
            block
            for block, ids in users.items()
            if self._cast.owners(ids) == (self._owner_before(places, block),)
        }

    def _owner_before(self, places: Sequence[int], block: int) -> int | None:
        index = bisect.bisect(places, block)
        return self._anchors[places[index - 1]] if index else None
