"""Tile allocation: the free tiles of a build, and claims on them."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import attrs

from port.boards.cps2.profiles import PROFILES, Profile, profile
from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH
from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range, merged, total
from port.core.result import Finding
from port.graphics.census import tile_census
from port.graphics.demand import spell
from port.graphics.model import TileMove
from port.graphics.seating import (
    destinations,
    room_on,
)
from port.plan.config.sheets import BANKS
from port.plan.draft import Draft

T = TypeVar("T")


@attrs.frozen(eq=False)
class Room:
    draft: Draft
    purpose: str
    seatable: Mask  # in the host, on any board

    @staticmethod
    def of(draft: Draft, purpose: str) -> "Room":
        host = draft.host
        census = host.once("tile_census", lambda: tile_census(host))
        for finding in census.findings:
            draft.report(finding)
        draft.gaps += census.gaps
        return Room(draft, purpose, census.on_any_board)

    @property
    def board(self) -> Profile:
        return profile(self.draft.board)

    def free(self, board: Profile | None = None) -> Mask:
        """Seatable, and claimed by nobody."""
        room = room_on(board or self.board, self.seatable)[: BANKS * BANK_TILES]
        return room & ~_mask(self.draft.claims.taken("tiles"), room)

    def choose(self, seat: Callable[[Mask], T | None]) -> T | None:
        """Where the last build had it; or else where it unseats nothing; or else anywhere.

        Seating takes the first fit, so within its old tiles it finds its old places again.
        """
        free, claims = self.free(), self.draft.claims
        pools = [self._spare(), free]
        if earlier := claims.earlier("tiles", self.purpose):
            pools.insert(0, free & _mask(earlier, free))
        return next((found for pool in pools if (found := seat(pool)) is not None), None)

    def boards_with_room(self, seat: Callable[[Mask], object]) -> list[str]:
        """The smallest first."""
        larger = sorted((b for b in PROFILES if b.tiles > self.board.tiles), key=lambda b: b.tiles)
        return [board.name for board in larger if seat(self.free(board)) is not None]

    def claim(self, moves: Iterable[TileMove]) -> None:
        tiles, claims = merged(destinations(moves)), self.draft.claims
        earlier = merged(claims.earlier("tiles", self.purpose))
        if tiles and earlier and tiles[0].start != earlier[0].start:
            message = f"Its tiles move from {spell(earlier[0].start)} to {spell(tiles[0].start)}."
            self.draft.report(Finding("claim_moved", "note", self.purpose, message, ""))
        for span in self._with_holes(tiles):
            claims.add("tiles", span, self.purpose)

    def _spare(self) -> Mask:
        free = self.free()
        return free & ~_mask(self.draft.claims.promised("tiles", self.purpose), free)

    def _with_holes(self, tiles: Sequence[Range]) -> Sequence[Range]:
        """Ragged rows would be hundreds of claims. Their holes are taken too, if they are few."""
        spare = self._spare()
        gaps = (Range(before.end, after.start) for before, after in itertools.pairwise(tiles))
        holes = [gap for gap in gaps if gap.size < SHEET_WIDTH and spare[gap.start : gap.end].all()]
        return merged((*tiles, *holes)) if total(holes) <= total(tiles) // 8 else tiles


def banks_in(free: Mask) -> range:
    return range(len(free) // BANK_TILES)


def free_in(free: Mask, bank: int) -> int:
    return int(free[bank * BANK_TILES : (bank + 1) * BANK_TILES].sum())


def _mask(ranges: Iterable[Range], like: Mask) -> Mask:
    return masks.from_ranges(ranges, Range(0, len(like)))
