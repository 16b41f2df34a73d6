"""Tile placement: choose a fighter's bank, and a place in it for every tile."""

from collections.abc import Iterator, Sequence

import attrs

from port.boards.cps2.profiles import STOCK
from port.boards.cps2.sprites import BANK_TILES, SCROLL_TILES, STOCK_TILES
from port.core.masks import Mask
from port.core.ranges import Range, total
from port.core.words import counted
from port.graphics.demand import spell_range
from port.graphics.model import TileMove
from port.graphics.seating import Group, sheet_rows
from port.plan.graphics.room import Room, banks_in, free_in
from port.plan.model import Blocked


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
    ways = [
        f"add blank tiles that you know to be unused to hints.free_tiles under "
        f"[sets.{room.draft.config.host}] in port.toml"
    ]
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
