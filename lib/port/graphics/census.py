"""The tile census: which blank tiles may be allocated. docs/capacity.md states the rules."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.record_walk import walk_game
from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.profiles import Profile, profile
from port.boards.cps2.sprites import BANK_TILES, SCROLL_TILES, SHEET_WIDTH, STOCK_TILES
from port.core import masks
from port.core.errors import ArgumentError
from port.core.masks import Mask
from port.core.ranges import Range
from port.core.result import Evidence, Finding, Gap, Listing
from port.core.words import counted
from port.fighters.discovery.run import known_game
from port.fighters.tiles import tiles_of
from port.games.formats import has_sprites
from port.graphics.demand import spell_range
from port.graphics.model import TileClass, TileRegion, TileSpace
from port.rom.image import Graphics

SHORTEST_RUN = 64  # tiles: four rows of the sheet


class Drawn(NamedTuple):
    """The tiles that declared sprites draw, and what that leaves open."""

    tiles: tuple[Range, ...]
    gaps: tuple[Gap, ...]


class _Fills(NamedTuple):
    blank: Mask  # tiles of all ones
    zeros: Mask


class Rule(enum.IntEnum):
    ART = 0
    ZERO_FILLED = 1
    BLANK_ROWS = 2
    BESIDE_ART = 3
    ISOLATED_BLANK = 4
    SCROLL_BANK = 5
    HINTED_FREE = 6
    SPRITE = 7
    GAME_RESERVED = 8
    HINTED_RESERVED = 9
    BEYOND_BOARD = 10


_MEANING: dict[Rule, tuple[TileClass, Evidence]] = {
    Rule.ART: ("art", "measured"),
    Rule.ZERO_FILLED: ("unknown", "measured"),
    Rule.BLANK_ROWS: ("seatable", "inferred"),
    Rule.BESIDE_ART: ("doubtful", "inferred"),
    Rule.ISOLATED_BLANK: ("doubtful", "inferred"),
    Rule.SCROLL_BANK: ("doubtful", "inferred"),
    Rule.HINTED_FREE: ("seatable", "hinted"),
    Rule.SPRITE: ("referenced", "declared"),
    Rule.GAME_RESERVED: ("reserved", "declared"),
    Rule.HINTED_RESERVED: ("reserved", "hinted"),
    Rule.BEYOND_BOARD: ("reserved", "declared"),
}


@attrs.frozen(eq=False)
class TileCensus:
    space: TileSpace
    regions: Listing[TileRegion]
    seatable: Mask
    on_any_board: Mask  # also those that only a larger board could address
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]


def graphics_of(rom: Rom) -> bytes:
    return lazy_graphics(rom)()


def lazy_graphics(rom: Rom) -> Graphics:
    """For work on a few tiles."""
    if rom.image.graphics is None:
        raise ArgumentError(
            f"{rom.image.name} has no CPS-2 graphics (its board is {rom.image.board})",
            "Ask about tiles with a CPS-2 set.",
        )
    return rom.image.graphics


def tile_census(rom: Rom, board: Profile | None = None) -> TileCensus:
    """The tiles of `rom` on `board`, by default its own."""
    blank, zeros = _fills(rom)
    whole = Range(0, len(blank))
    sprites, gaps = declared_sprites(rom)
    in_sprites = masks.from_ranges(sprites, whole)
    hinted = masks.from_ranges(rom.hints.free_tiles, whole)
    starts, ends = masks.runs(blank)
    short = ends - starts < SHORTEST_RUN

    rules = np.zeros(whole.size, np.uint8)
    for rule, where in (
        (Rule.ZERO_FILLED, zeros),
        (Rule.BLANK_ROWS, blank),
        (Rule.BESIDE_ART, blank & _rows_near(~blank & ~in_sprites)),
        (Rule.ISOLATED_BLANK, masks.from_spans(starts[short], ends[short], whole)),
        (Rule.SCROLL_BANK, blank & masks.from_ranges([SCROLL_TILES], whole)),
        (Rule.HINTED_FREE, blank & hinted),
        (Rule.SPRITE, blank & in_sprites),
        (Rule.GAME_RESERVED, masks.from_ranges(rom.game.reserved_tiles if rom.game else (), whole)),
        (Rule.HINTED_RESERVED, masks.from_ranges(rom.hints.reserved_tiles, whole)),
    ):
        rules[where] = rule

    on_any_board = (rules == Rule.BLANK_ROWS) | (rules == Rule.HINTED_FREE)
    reach = (board or profile(rom.image.board)).tiles
    rules[reach:][blank[reach:]] = Rule.BEYOND_BOARD
    seatable = on_any_board & (rules != Rule.BEYOND_BOARD)
    findings = tuple(_refused_hints(rom.hints.free_tiles, seatable))
    space = _space(rules, blank, seatable)
    return TileCensus(space, _regions(rules), seatable, on_any_board, findings, gaps)


def _fills(rom: Rom) -> _Fills:
    graphics = lazy_graphics(rom)

    def measured() -> _Fills:
        blank, zeros = [], []
        for piece in graphics.pieces():
            words = np.frombuffer(piece, np.uint64).reshape(-1, TILE_SIZE // 8)
            blank.append(np.bitwise_and.reduce(words, axis=1) == np.iinfo(np.uint64).max)
            zeros.append(np.bitwise_or.reduce(words, axis=1) == 0)
        return _Fills(np.concatenate(blank), np.concatenate(zeros))

    key = graphics.key()
    return rom.analysis("tile fills", _Fills, measured, key) if key else measured()


def declared_sprites(rom: Rom) -> Drawn:
    return rom.analysis("declared sprites", Drawn, lambda: _walk_sprites(rom))


def _walk_sprites(rom: Rom) -> Drawn:
    what = "blank tiles drawn by sprites that no declared record describes"
    if (game := known_game(rom)) is None or not has_sprites(game):
        return Drawn((), (Gap(what, "no sprite format is declared for this game", needed=False),))
    found = walk_game(rom.program, game)
    count = sum(len(one.tiles) for one in found.sprite_lists)
    why = f"{counted(count, 'declared sprite was', 'declared sprites were')} followed"
    if found.stops:
        why += f", and {counted(len(found.stops), 'record')} could not be read"
    any_bank = range(STOCK_TILES // BANK_TILES)
    return Drawn(tiles_of(found.sprite_lists, any_bank), (Gap(what, why, needed=False),))


def _rows_near(art: Mask) -> Mask:
    """The rows of the sheet that hold or touch `art`, where its blocks may have blank parts."""
    rows = np.pad(art, (0, -len(art) % SHEET_WIDTH)).reshape(-1, SHEET_WIDTH).any(axis=1)
    padded = np.pad(rows, 1)
    near: Mask = np.repeat(padded[:-2] | padded[1:-1] | padded[2:], SHEET_WIDTH)
    return near[: len(art)]


def _space(rules: NDArray[np.uint8], blank: Mask, seatable: Mask) -> TileSpace:
    counts = {class_: 0 for class_, _ in _MEANING.values()}
    for rule, count in zip(Rule, np.bincount(rules, minlength=len(Rule)).tolist(), strict=True):
        counts[_MEANING[rule][0]] += count
    starts, ends = masks.runs(seatable)
    banks = range(0, len(rules), BANK_TILES)
    return TileSpace(
        size=len(rules),
        art=counts["art"],
        unknown=counts["unknown"],
        seatable=counts["seatable"],
        referenced=counts["referenced"],
        reserved=counts["reserved"],
        doubtful=counts["doubtful"],
        blank=int(blank.sum()),
        largest_run=int((ends - starts).max(initial=0)),
        seatable_by_bank=tuple(int(seatable[at : at + BANK_TILES].sum()) for at in banks),
    )


def _regions(rules: NDArray[np.uint8]) -> Listing[TileRegion]:
    edges = np.flatnonzero(np.diff(rules.astype(np.int16), prepend=-1, append=-1))

    def region(index: int) -> TileRegion:
        start, end = edges[index : index + 2].tolist()
        rule = Rule(rules.item(start))
        class_, evidence = _MEANING[rule]
        return TileRegion(start, end, class_, rule.name.lower(), evidence)

    return Listing(len(edges) - 1, region)


def _refused_hints(hints: Iterable[Range], seatable: Mask) -> Iterable[Finding]:
    for hint in hints:
        if refused := hint.size - int(seatable[hint.start : hint.end].sum()):
            yield Finding(
                "free_tiles_refused",
                "warning",
                spell_range(hint),
                f"{refused:,} of the tiles hinted free are not blank, or are in use or reserved.",
                "List the tile regions there, and narrow the hint.",
            )
