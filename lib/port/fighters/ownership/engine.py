"""Which code is the engine's, where no path from the vectors is known to reach all of it.

A game that runs as tasks hands its entries to a scheduler, so most of its code is only inferred.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from port.fighters.ownership.cast import Cast
from port.fighters.ownership.reachability import Reach, Terrain
from port.fighters.ownership.row_data import RowData
from port.fighters.ownership.unlinked_code import blocks_in, stretches


def anchors(cast: Cast, terrain: Terrain, walks: Mapping[int, RowData]) -> dict[int, int | None]:
    """The owner of each block that a row points at; None if it has several."""
    pointers: dict[int, set[int]] = defaultdict(set)
    for id, walk in walks.items():
        for target in walk.code:
            if target in terrain.ends:
                pointers[target].add(id)
    return {
        target: owners[0] if len(owners := cast.owners(ids)) == 1 else None
        for target, ids in pointers.items()
    }


def readers(terrain: Terrain, address: int, declared: int | None) -> list[int]:
    """The blocks that name a table."""
    sources = [edge.source for edge in terrain.entering(address)]
    sources += [] if declared is None else [declared]
    return [block for block in map(terrain.block_at, sources) if block is not None]


class Engine:
    """What the vectors reach, and the code that no row reaches and that is among no fighter's."""

    def __init__(self, cast: Cast, terrain: Terrain, walks: Mapping[int, RowData]) -> None:
        self._cast, self._terrain, self._walks = cast, terrain, walks
        self._unreached: set[int] = set()
        self._fence: set[int] = set()
        self._whole: Reach | None = None
        self._rooted = rooted = terrain.engine()
        if not terrain.program.has_vectors:
            return
        ends = [end for walk in walks.values() for end in walk.open_ends]
        followed = terrain.reach(ends, rooted.blocks).blocks
        if not (unreached := set(terrain.starts) - rooted.blocks - followed):
            return
        self._anchors = anchors(cast, terrain, walks)
        terrain.roots |= self._dispatchers(unreached)
        self._rooted = terrain.engine()
        spans = (span for own in stretches(terrain, self._anchors).values() for span in own)
        self._fence = {block for span in spans for block in blocks_in(terrain, span)}
        self._unreached = unreached - self._fence
        if called := (self.reach().blocks - self._rooted.blocks) & followed:
            self._fence |= self._private(called, rooted.blocks)
            self._whole = None

    def reach(self, avoid: Iterable[int] = ()) -> Reach:
        if not (avoid := set(avoid)) and self._whole:
            return self._whole
        found = self._terrain.engine(avoid) if avoid else self._rooted
        if own := self._unreached - avoid - self._fence - found.blocks:
            blocks = found.blocks | own
            more = self._terrain.reach(self._terrain.exits(own), blocks | avoid | self._fence)
            found = Reach(blocks | more.blocks, found.data | more.data)
        self._whole = self._whole if avoid else found
        return found

    def _dispatchers(self, unreached: set[int]) -> set[int]:
        """Code that jumps by id into several fighters is the engine's, wherever it lies."""
        found: set[int] = set()
        places = sorted(self._anchors)
        for table in self._cast.game.tables:
            if table.kind.startswith("code"):
                blocks = unreached.intersection(readers(self._terrain, table.address, table.reader))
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
            for block in blocks & self._terrain.reach(walk.open_ends, engine).blocks:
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
