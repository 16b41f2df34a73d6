"""The answers of the tile checks and the tile census."""

from typing import Literal

import attrs

from port.core.address import Address, Tile
from port.core.result import Evidence, Listing

Answer = Literal["yes", "no", "unknown"]
Source = Literal["fighter", "count", "ranges", "object_ram"]
Flag = Literal["crosses_column", "crosses_bank", "ends_list", "scroll_bank", "priority_0"]
TileClass = Literal["art", "unknown", "seatable", "referenced", "reserved", "doubtful"]


@attrs.frozen
class TileRange:
    start: Tile
    end: Tile


@attrs.frozen
class TileRegion:
    start: Tile
    end: Tile
    class_: TileClass
    rule: str
    evidence: Evidence


@attrs.frozen
class TileSpace:
    """The tiles of a graphics region. The six classes add up to `size`."""

    size: int
    art: int
    unknown: int
    seatable: int
    referenced: int
    reserved: int
    doubtful: int
    blank: int  # whether seatable or not
    largest_run: int
    seatable_by_bank: tuple[int, ...]


@attrs.frozen
class TileMove:
    """The tiles from `start` to `end` go to `to` onward."""

    start: Tile
    end: Tile
    to: Tile


@attrs.frozen
class TileFit:
    board: str
    needed: int
    seatable: int  # with the space that an enlarged board adds
    shortfall: int
    fits: Answer
    why: str


@attrs.frozen
class BoardVerdict:
    board: str
    can_draw: Answer
    why: str
    confirmed_in_mame: bool


@attrs.frozen
class SpriteCheck:
    address: Address | None  # of the tile word in the program
    entry: int | None  # its number in the dump of object RAM
    tile: Tile
    moved_to: Tile | None
    width: int
    height: int
    flags: tuple[Flag, ...]
    # What stock MAME draws in each cell, left to right and top to bottom. Empty if nothing.
    stock_draws: tuple[Tile, ...]


@attrs.frozen
class Misdraw:
    """What stock MAME makes of the tiles from `start` to `end`, written as `written_for` does."""

    start: Tile
    end: Tile
    written_for: str
    effect: Literal["wrong_tile", "list_end"]
    draws: Tile | None  # in place of `start`; the others follow it


@attrs.frozen
class TileCheck:
    source: Source
    board: str  # the one that the status is about
    count: int  # of different tiles
    # The numbers that were checked, after any move. None if nothing says where the tiles go.
    span: TileRange | None
    fit: TileFit | None  # in the host, on `board`
    boards: tuple[BoardVerdict, ...]
    stock_list_end: int | None  # the entry of the dump at which stock MAME stops too early
    ranges: Listing[TileRange]  # before any move
    moves: Listing[TileMove]
    sprites: Listing[SpriteCheck]
    misdraws: Listing[Misdraw]
