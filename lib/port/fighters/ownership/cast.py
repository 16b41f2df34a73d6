"""Every id's rows, and which ids are copies of which."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from port.analysis.record_walk import Row, row
from port.core.words import some
from port.fighters.lookup import who
from port.games.layout import known_rows, rows_of_room
from port.games.records import LINK_SIZES, Game, IdTable
from port.rom.image import Program


class Cast:
    """`also` are ids to read even where no count vouches for them. `new` ones rank last."""

    def __init__(
        self, program: Program, game: Game, also: Iterable[int] = (), new: Iterable[int] = ()
    ) -> None:
        self.program, self.game = program, game
        self.new = frozenset(new)
        self.originals = game.cast - self.new
        last = max((*also, *self.new, *game.newcomers), default=-1) // game.id_step
        self.rows: dict[str, dict[int, Row]] = {}
        self._holders: dict[tuple[str, object], list[int]] = defaultdict(list)
        for table in game.tables:
            count = known_rows(game, table)
            if table.count is None:
                count = max(count, min(last + 1, rows_of_room(game, table) or last + 1))
            ids = sorted(range(0, count * game.id_step, game.id_step), key=self.rank)
            found = filter(None, (row(program, game, table, id) for id in ids))
            self.rows[table.name] = {each.id: each for each in found}
            for each in self.rows[table.name].values():
                self._holders[_key(each)].append(each.id)
        self.ids = sorted({id for rows in self.rows.values() for id in rows}, key=self.rank)
        self._voters = self.originals or frozenset(self.ids) - self.new

    def rank(self, id: int) -> tuple[bool, bool, bool, int]:
        """Of ids that hold the same pointer, the one that sorts first had it first."""
        return id in self.new, id not in self.originals, id in self.game.newcomers, id

    def name(self, id: int) -> str:
        return who(self.game, id)

    def names(self, ids: Sequence[int]) -> str:
        return some([self.name(id) for id in ids], 4)

    def rows_of(self, id: int) -> list[Row]:
        return [rows[id] for rows in self.rows.values() if id in rows]

    def holders(self, like: Row) -> list[int]:
        """The ids whose row of the same table says the same, in order of rank."""
        return self._holders.get(_key(like), [])

    def is_default(self, like: Row) -> bool:
        """Do most of the cast have this row? Then it is nobody's in particular."""
        votes = len(self._voters.intersection(self.holders(like)))
        return votes >= 3 and 2 * votes > len(self._voters & self.rows[like.table.name].keys())

    @functools.cached_property
    def elders(self) -> dict[int, int]:
        """For each id that has most of its pointers from one other, that other."""
        elders: dict[int, int] = {}
        for id in self.ids:
            links = [r for r in self.rows_of(id) if r.target is not None and not self.is_default(r)]
            firsts = (self.holders(link)[0] for link in links)
            shares = Counter(elders.get(first, first) for first in firsts if first != id)
            for elder, count in shares.most_common(1):
                if 2 * count > len(links):
                    elders[id] = elder
        return elders

    def owners(self, users: Iterable[int]) -> tuple[int, ...]:
        """Of the ids that reach something, those that do not merely borrow it."""
        ids = set(users)
        ids = ids & self.originals or ids - self.new or ids
        return tuple(sorted(id for id in ids if self.elders.get(id) not in ids))


def is_link(table: IdTable) -> bool:
    return table.kind in LINK_SIZES


def _key(found: Row) -> tuple[str, object]:
    return found.table.name, found.target if is_link(found.table) else found.content
