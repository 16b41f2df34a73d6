"""Finding room for tiles. Moves are multiples of 16, so every tile keeps its column."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np

from port.boards.cps2.profiles import PROFILES, STOCK, Profile
from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH, STOCK_TILES
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range, merged, total
from port.core.result import Finding
from port.core.sets import connected
from port.core.words import counted
from port.graphics.demand import Demand, spell
from port.graphics.model import Answer, TileFit, TileMove

BANK_ROWS = BANK_TILES // SHEET_WIDTH


@attrs.frozen
class Seating:
    fit: TileFit
    moves: tuple[TileMove, ...] = ()  # sorted; none unless it fits
    split: bool = False  # it fits only in more parts than it came in


Piece = tuple[Range, ...]  # tiles that must move together, sorted


@attrs.frozen(eq=False)
class _Shape:
    """A piece as a set of columns for each row of the sheet."""

    row: int
    columns: tuple[int, ...]
    ranges: Piece

    @staticmethod
    def of(ranges: Piece) -> "_Shape":
        row = ranges[0].start // SHEET_WIDTH
        columns = [0] * (-(-ranges[-1].end // SHEET_WIDTH) - row)
        for tiles in cut(ranges, SHEET_WIDTH):
            down, column = divmod(tiles.start, SHEET_WIDTH)
            columns[down - row] |= (1 << tiles.size) - 1 << column
        return _Shape(row, tuple(columns), ranges)


@attrs.frozen(eq=False)
class Group:
    """Pieces that must end up in one bank, since one word of the engine chooses it for all."""

    pieces: Sequence[Piece] = ()

    @functools.cached_property
    def tiles(self) -> Piece:
        return merged(itertools.chain.from_iterable(self.pieces))

    @functools.cached_property
    def size(self) -> int:
        return total(self.tiles)

    @functools.cached_property
    def whole(self) -> list[_Shape]:
        return [_Shape.of(self.tiles)] if self.pieces else []

    @functools.cached_property
    def apart(self) -> list[_Shape]:
        return list(map(_Shape.of, self.pieces))

    def seat(self, free: Ints, bank: int) -> list[TileMove] | None:
        """With one shift for all if that fits, which is the easiest to build. `free` loses them."""
        rows = range(bank * BANK_ROWS, (bank + 1) * BANK_ROWS)
        if np.bitwise_count(free[rows.start : rows.stop]).sum() < self.size:
            return None
        moves = _seat_shapes(self.whole, free, rows)
        return _seat_shapes(self.apart, free, rows) if moves is None else moves


def moved(moves: Sequence[TileMove], tile: int) -> int:
    move = moves[bisect.bisect(moves, tile, key=lambda move: move.start) - 1]
    return move.to + tile - move.start


def destinations(moves: Iterable[TileMove]) -> list[Range]:
    return [Range(move.to, move.to + move.end - move.start) for move in moves]


def banks_of(ranges: Iterable[Range]) -> set[int]:
    return {piece.start // BANK_TILES for piece in cut(ranges, BANK_TILES)}


def cut(ranges: Iterable[Range], step: int) -> Iterator[Range]:
    """The same tiles, in ranges that cross no multiple of `step`."""
    for tiles in ranges:
        inner = range(tiles.start - tiles.start % step + step, tiles.end, step)
        yield from itertools.starmap(Range, itertools.pairwise([tiles.start, *inner, tiles.end]))


def room_on(board: Profile, seatable: Mask) -> Mask:
    """The host's seatable tiles that `board` can address, and the new ones that it adds."""
    room = np.zeros(board.tiles, np.bool_)
    room[: len(seatable)] = seatable[: board.tiles]
    room[max(len(seatable), STOCK_TILES) :] = True
    return room


def _seat(
    demand: Demand, seatable: Mask, board: Profile, groups: Callable[[], list[Group]]
) -> Seating:
    room = room_on(board, seatable)
    needed, free = demand.count, int(room.sum())

    def answer(
        fits: Answer, why: str, moves: Iterable[TileMove] = (), *, split: bool = False
    ) -> Seating:
        fit = TileFit(board.name, needed, free, max(needed - free, 0), fits, why)
        return Seating(fit, tuple(sorted(moves, key=lambda move: move.start)), split)

    if needed > free:
        return answer("no", f"{needed:,} are needed and {free:,} seatable: {needed - free:,} short")
    if not needed:
        return answer("unknown", "no tiles were found to seat")
    if (moves := _seat_by_bank(groups(), sheet_rows(room))) is not None:
        return answer("yes", f"they go from {spell(min(move.to for move in moves))}", moves)
    if demand.source == "count":
        return answer("yes", "as single tiles, in several runs", _scatter(needed, room), split=True)
    pieces = [piece for group in groups() for piece in group.apart]
    if why := _obstacle(pieces, room):
        return answer("no", why)
    if (
        moves := _seat_shapes(pieces, sheet_rows(room), range(0, len(room) // SHEET_WIDTH))
    ) is None:
        return answer("unknown", "enough are seatable, but no arrangement of the blocks was found")
    if demand.source == "fighter":
        return answer("unknown", "they fit only across more banks than the fighter now uses")
    return answer("yes", "across more banks than they now use", moves, split=True)


def seat_everywhere(demand: Demand, seatable: Mask) -> dict[str, Seating]:
    """By board name."""
    groups = functools.cache(lambda: _groups_by_bank(demand))
    return {board.name: _seat(demand, seatable, board, groups) for board in PROFILES}


def fit_findings(demand: Demand, seatings: dict[str, Seating], board: Profile) -> Iterator[Finding]:
    fit, moves = seatings[board.name].fit, seatings[board.name].moves
    others = ", ".join(name for name, seating in seatings.items() if seating.fit.fits == "yes")
    step = "Free more tiles with a hint, or draw fewer."
    if others:
        step = f"Use a board that has room ({others}), or free more tiles with a hint."
    if fit.fits == "no":
        message = f"The tiles do not fit on a {board.title} board: {fit.why}."
        if board is STOCK and others:
            message += f" They need numbers from {spell(STOCK_TILES)}, which it cannot draw."
        yield Finding("tiles_do_not_fit", "blocker", board.name, message, step)
    elif fit.fits == "unknown":
        message = f"It is not known whether the tiles fit: {fit.why}."
        yield Finding("tile_fit_unknown", "review", board.name, message, step)
    elif seatings[board.name].split:
        yield Finding(
            "tiles_split",
            "warning",
            board.name,
            f"The tiles fit only {fit.why} (banks {sorted(banks_of(destinations(moves)))}).",
            "Blocks need whole rectangles, and a fighter one bank: check the sprites themselves.",
        )


def sheet_rows(tiles: Mask) -> Ints:
    """A bit for each column, for each row of whole banks."""
    return np.packbits(tiles, bitorder="little").view("<u2").astype(np.int64)


def _groups_by_bank(demand: Demand) -> list[Group]:
    """Blocks that share a tile are one piece. So is a range, whose blocks are not known."""
    if demand.sprites:
        groups = joined_blocks(
            block.tiles() for block in {sprite.block for sprite in demand.sprites}
        )
    else:
        groups = [(tiles,) for tiles in cut(demand.ranges, BANK_TILES)]
    banks = itertools.groupby(groups, lambda ranges: ranges[0].start // BANK_TILES)
    found = (Group(list(parts)) for _, parts in banks)
    return sorted(found, key=lambda group: -group.size)


def joined_blocks(blocks: Iterable[set[int]]) -> list[Piece]:
    """Blocks that share a tile are joined. The result is sorted."""
    return list(map(_as_ranges, sorted(map(sorted, connected(blocks)))))


def _as_ranges(tiles: list[int]) -> Piece:
    if tiles[-1] - tiles[0] < len(tiles):
        return (Range(tiles[0], tiles[-1] + 1),)
    runs = (list(run) for _, run in itertools.groupby(enumerate(tiles), lambda n: n[1] - n[0]))
    return tuple(Range(run[0][1], run[-1][1] + 1) for run in runs)


def _seat_by_bank(groups: list[Group], free: Ints) -> list[TileMove] | None:
    moves = []
    for group in groups:
        tries = (group.seat(free, bank) for bank in range(len(free) // BANK_ROWS))
        if not (found := next(filter(None, tries), None)):
            return None
        moves += found
    return moves


def _seat_shapes(pieces: Sequence[_Shape], free: Ints, rows: range) -> list[TileMove] | None:
    """Largest first, each at the first row with room. `free` changes only if all are seated."""
    left = free[rows.start : rows.stop].copy()
    moves = []
    for piece in sorted(pieces, key=lambda piece: (-len(piece.columns), -total(piece.ranges))):
        if (row := _first_row(piece, left)) is None:
            return None
        left[row : row + len(piece.columns)] &= ~np.array(piece.columns)
        shift = (rows.start + row - piece.row) * SHEET_WIDTH
        moves += [TileMove(tiles.start, tiles.end, tiles.start + shift) for tiles in piece.ranges]
    free[rows.start : rows.stop] = left
    return _fewest(moves)


def _first_row(piece: _Shape, free: Ints) -> int | None:
    """`free` starts at the start of a bank."""
    first, height = piece.columns[0], len(piece.columns)
    rows = np.flatnonzero(free & first == first)
    rows = rows[rows % BANK_ROWS + height <= BANK_ROWS]
    for down, columns in enumerate(piece.columns):
        if not len(rows := rows[free[rows + down] & columns == columns]):
            return None
    return int(rows[0])


def _fewest(moves: Iterable[TileMove]) -> list[TileMove]:
    joined: list[TileMove] = []
    for move in sorted(moves, key=lambda move: move.start):
        last = joined[-1] if joined else None
        if last and last.end == move.start and last.to - last.start == move.to - move.start:
            joined[-1] = TileMove(last.start, move.end, last.to)
        else:
            joined.append(move)
    return joined


def _obstacle(pieces: Sequence[_Shape], room: Mask) -> str:
    """A proof that no arrangement exists, or nothing."""
    wanted = np.array([columns for piece in pieces for columns in piece.columns])
    supply = room.reshape(-1, SHEET_WIDTH).sum(axis=0).tolist()
    for column, free in enumerate(supply):
        if (needed := int((wanted >> column & 1).sum())) > free:
            tiles = counted(needed, "tile")
            return f"column {column} of the sheet needs {tiles} and has {free:,} seatable"
    rows = sheet_rows(room)
    for piece in {piece.columns: piece for piece in pieces}.values():
        if _first_row(piece, rows) is None:
            size, start = total(piece.ranges), spell(piece.ranges[0].start)
            return f"no gap has the shape of the {size:,} tiles from {start}, which move together"
    return ""


def _scatter(count: int, room: Mask) -> Iterator[TileMove]:
    done = 0
    for run in sorted(cut(masks.to_ranges(room), BANK_TILES), key=lambda run: -run.size):
        if done < count:
            yield TileMove(done, min(done + run.size, count), run.start)
        done += run.size
