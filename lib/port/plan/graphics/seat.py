"""Tile allocation: a build's free tiles, a bank and a place in it for each, and their claims."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import attrs

from port.boards.cps2.profiles import PROFILES, STOCK, Profile, profile
from port.boards.cps2.sprites import BANK_TILES, SCROLL_TILES, SHEET_WIDTH, STOCK_TILES
from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range, merged, total
from port.core.result import Finding
from port.core.words import counted
from port.graphics.census import tile_census
from port.graphics.demand import spell, spell_range
from port.graphics.model import TileMove
from port.graphics.seating import Group, destinations, room_on, sheet_rows
from port.plan.config.sheets import BANKS
from port.plan.draft import Draft
from port.plan.model import Blocked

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
        draft.report_all(census.findings)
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


@attrs.frozen
class Share:
    """Tiles that must end up in one bank."""

    bank: int | None  # in the host; None for whichever the fighter gets
    group: Group  # these may go anywhere in it
    pinned: tuple[TileMove, ...] = ()  # nothing rewrites their codes: `to` counts from the bank

    @property
    def size(self) -> int:
        return self.group.size + sum(move.end - move.start for move in self.pinned)


@attrs.frozen
class Seated:
    bank: int  # the fighter's
    moves: tuple[tuple[TileMove, ...], ...]  # of each share's pieces, sorted
    pinned: tuple[TileMove, ...]

    @property
    def all(self) -> list[TileMove]:
        return [*(move for moves in self.moves for move in moves), *self.pinned]


def seat_shares(shares: Sequence[Share], free: Mask, banks: Sequence[int] | None) -> Seated | None:
    """The lowest of `banks` that has room is the fighter's, so a stock board's come first."""
    for bank in banks_in(free) if banks is None else banks:
        if (found := _in_bank(shares, free.copy(), bank)) is not None:
            return found
    return None


def _in_bank(shares: Sequence[Share], free: Mask, bank: int) -> Seated | None:
    homes = [bank if share.bank is None else share.bank for share in shares]
    pinned = []
    for share, home in zip(shares, homes, strict=True):
        for move in share.pinned:
            to, size = home * BANK_TILES + move.to, move.end - move.start
            if int(free[to : to + size].sum()) < size:
                return None
            free[to : to + size] = False
            pinned.append(attrs.evolve(move, to=to))
    seated, rows = [], sheet_rows(free)
    for share, home in zip(shares, homes, strict=True):
        if (moves := share.group.seat(rows, home)) is None:
            return None
        seated.append(tuple(moves))
    return Seated(bank, tuple(seated), tuple(pinned))


def no_room(
    room: Room, key: str, shares: Sequence[Share], banks: Sequence[int] | None, *last: str
) -> Blocked:
    """`last` are further ways out."""
    free, needed = room.free(), sum(share.size for share in shares)
    why = next(_reasons(shares, free, banks), "no arrangement of its blocks was found")
    message = (
        f"Its {counted(needed, 'tile')} cannot be seated on a {room.board.title} board: {why}."
    )
    ways = [f"add blank tiles that you know to be unused to {room.draft.hint('free_tiles')}"]
    if any(share.pinned for share in shares):
        ways.append(f"move the given ranges with tile_shift = N under [{key}]")
    if banks is not None and seat_shares(shares, free, None):
        ways.insert(0, f"change host_bank under [{key}]")
    if boards := room.boards_with_room(lambda pool: seat_shares(shares, pool, banks)):
        if room.board is STOCK:
            message += f" It needs numbers from {STOCK_TILES:#x}, which take tile bit 18."
        others = f" ({' and '.join(boards[1:])} would also do)" if boards[1:] else ""
        ways.insert(0, f'add board = "{boards[0]}" at the top of the config{others}')
    remedy = ", or ".join((*ways, *last))
    return Blocked("tiles_do_not_fit", key, message, f"{remedy[0].upper()}{remedy[1:]}.")


def _reasons(shares: Sequence[Share], free: Mask, banks: Sequence[int] | None) -> Iterator[str]:
    if (short := sum(share.size for share in shares) - int(free.sum())) > 0:
        yield f"{int(free.sum()):,} are seatable and unclaimed, so it is {short:,} short"
    for share in shares:
        choices = [share.bank] if share.bank is not None else banks or banks_in(free)
        best = max(choices, key=lambda bank: free_in(free, bank))
        if (short := share.size - free_in(free, best)) > 0:
            which = "which has the most room" if len(choices) > 1 else "which they must use"
            scroll = ", and backgrounds share it" if best * BANK_TILES in SCROLL_TILES else ""
            yield (
                f"{share.size:,} must lie in one bank, and bank {best}, {which}, has "
                f"{free_in(free, best):,}, so it is {short:,} short{scroll}"
            )
        codes = [Range(move.to, move.to + move.end - move.start) for move in share.pinned]
        if codes and not any(
            _in_bank([Share(None, Group(), share.pinned)], free.copy(), bank) for bank in choices
        ):
            yield (
                f"the {total(codes):,} that were given keep their codes, from "
                f"{spell_range(codes[0])}, and no bank that they may use has those free"
            )
