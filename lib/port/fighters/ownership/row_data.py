"""The records and links that rows lead to, as arrays that the cache can hold."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from port.analysis.record_walk import Row, walk_rows
from port.analysis.rom import Rom
from port.core.masks import Ints
from port.fighters.ownership.cast import Cast
from port.games.records import CODE, Game
from port.rom.image import VIEWS, Program, View

Place = tuple[int, View | None]  # code has no view
_TO_CODE, _TO_FORMAT = -1, -2
_SEEN = {view: seen for seen, view in enumerate(VIEWS)}


@attrs.frozen(eq=False)
class RowData:
    starts: Ints  # of each record or row
    ends: Ints
    views: Ints  # a `Seen`, or -1 for a row, which has no format
    targets: Ints  # of each link
    leads_to: Ints  # code, a format, or else the `Seen` of data that has no format

    @staticmethod
    def of(program: Program, game: Game, rows: Iterable[Row]) -> "RowData":
        walk = walk_rows(program, game, rows)
        records, links = walk.records, walk.links
        columns = (
            [r.start for r in records],
            [r.end for r in records],
            [_SEEN[r.view] if r.format else -1 for r in records],
            [k.target for k in links],
            [
                _TO_CODE if k.to == CODE else _TO_FORMAT if k.to else _SEEN[k.target_view]
                for k in links
            ],
        )
        return RowData(*(np.array(column, np.int64) for column in columns))

    def __add__(self, other: "RowData") -> "RowData":
        columns = zip(*(attrs.astuple(one, recurse=False) for one in (self, other)), strict=True)
        return RowData(*map(np.concatenate, columns))

    @property
    def code(self) -> list[int]:
        return list(self.targets[self.leads_to == _TO_CODE].tolist())

    @property
    def open_ends(self) -> list[Place]:
        """Where it leads to code, or to data of no format."""
        bare = self.leads_to >= 0
        data = zip(self.targets[bare].tolist(), self.leads_to[bare].tolist(), strict=True)
        return [*((at, None) for at in self.code), *((at, VIEWS[view]) for at, view in data)]


class RowWalks:
    """Walking the cast's records is most of the work, so that part is cached for any other id."""

    def __init__(self, rom: Rom, game: Game) -> None:
        self._program, self._game = rom.program, game
        self._known = dict(rom.analysis("row data", dict[str, RowData], self._of_cast, game))

    def of(self, rows: Sequence[Row]) -> RowData:
        formatted = [row for row in rows if row.table.record]
        return self._once(formatted) + self._once([row for row in rows if not row.table.record])

    def _once(self, rows: Sequence[Row]) -> RowData:
        if (key := _key(rows)) not in self._known:
            self._known[key] = RowData.of(self._program, self._game, rows)
        return self._known[key]

    def _of_cast(self) -> dict[str, RowData]:
        cast = Cast(self._program, self._game)
        groups = ([row for row in cast.rows_of(id) if row.table.record] for id in cast.ids)
        return {_key(rows): RowData.of(self._program, self._game, rows) for rows in groups}


def _key(rows: Iterable[Row]) -> str:
    return " ".join(f"{row.table.name}:{row.id}" for row in rows)
