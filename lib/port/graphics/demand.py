"""The tiles that a question is about, however they were given."""

import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from port.analysis.record_walk import SpriteUse
from port.analysis.rom import Rom
from port.boards import words
from port.boards.cps2.coverage import covered
from port.boards.cps2.profiles import PROFILES, STOCK, Y_BIT_12, Y_BIT_15, Profile, profile
from port.boards.cps2.sprites import BANK_TILES, Block, Entry
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, total
from port.core.result import Finding, Gap
from port.core.words import counted
from port.fighters.discovery.run import known_game
from port.fighters.tiles import OTHER_WAYS, fighter_tiles
from port.games.doubts import NAME_THE_BASE
from port.games.formats import has_sprites
from port.graphics import object_ram as dumps
from port.graphics.model import Source

MAX_TILES = max(board.tiles for board in PROFILES)


class Sprite(NamedTuple):
    block: Block
    address: int | None = None  # of the tile word
    number: int | None = None  # in the dump
    entry: Entry | None = None
    hidden: bool = False  # stock MAME has left the list by now

    @property
    def place(self) -> str:
        return f"entry {self.number}" if self.address is None else hex_address(self.address)


@attrs.frozen
class Demand:
    source: Source
    subject: str  # in words
    ranges: tuple[Range, ...]  # a plain count is numbered from 0
    sprites: tuple[Sprite, ...] = ()
    encoding: Profile | None = None  # of a dump
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    inputs: Mapping[str, str] = attrs.field(factory=dict)

    @property
    def count(self) -> int:
        return total(self.ranges)


def spell(tile: int) -> str:
    return f"{tile:#07x}"


def spell_range(tiles: Range) -> str:
    return f"{spell(tiles.start)}:{spell(tiles.end)}"


def block_of(use: SpriteUse) -> Block:
    """Bank 0 stands in for one that is not declared."""
    return Block((use.bank or 0) * BANK_TILES + use.tile, use.attributes)


def read_demand(
    rom: Rom | None,
    fighter: int | None,
    count: int | None,
    ranges: Sequence[Range],
    object_ram: bytes | None,
    encoding: str,
    swapped: bool | None,
) -> Demand | None:
    """None if no tiles were given."""
    if sum(given is not None for given in (fighter, count, ranges or None, object_ram)) > 1:
        raise ArgumentError(
            "the tiles were given in more than one way",
            "Give one of: a fighter, a count, ranges, a dump of object RAM.",
        )
    if fighter is not None:
        make = functools.partial(_of_fighter, rom, fighter)
        return rom.once("demand", make, given=fighter) if rom else make()
    if object_ram is not None:
        return _of_dump(object_ram, profile(encoding), swapped)
    if count is not None:
        if not 0 < count <= 16 * MAX_TILES:
            raise ArgumentError(f"{count} is not a number of tiles", "Give a count from 1 up.")
        return Demand("count", f"{counted(count, 'tile')} of unknown shape", (Range(0, count),))
    for tiles in ranges:
        if not 0 <= tiles.start < tiles.end <= 16 * MAX_TILES:
            raise ArgumentError(
                f"{spell_range(tiles)} holds no tiles", "The end is the first tile after the range."
            )
    joined = merged(ranges)
    return Demand("ranges", f"the {total(joined):,} tiles given", joined) if joined else None


def _of_fighter(rom: Rom | None, fighter: int) -> Demand:
    if rom is None:
        raise ArgumentError(
            "a fighter's tiles are read from its ROM", f"Name the ROM, {OTHER_WAYS}"
        )
    # That nobody has published a game's sprite format is an answer, not a mistake of the caller's.
    if (game := known_game(rom)) is None or not (has_sprites(game) or game.published):
        declare = "Declare" if rom.game else f"{NAME_THE_BASE} Otherwise declare"
        raise ArgumentError(
            f"no sprite format is declared for {rom.image.name}",
            f"{declare} one in a plugin or the workspace, {OTHER_WAYS}",
        )
    name, walk, tiles, gaps = fighter_tiles(rom, game, fighter)
    sprites = tuple(Sprite(block_of(use), use.address) for use in walk.sprites)
    subject = f"the {total(tiles):,} tiles of {name}"
    return Demand("fighter", subject, tiles, sprites, gaps=gaps, inputs=rom.inputs)


def _of_dump(dump: bytes, board: Profile, swapped: bool | None) -> Demand:
    inputs = {"object RAM": hashlib.sha256(dump).hexdigest()}
    dump = dumps.read_dump(dump)
    findings = []
    if swapped is None and (swapped := dumps.looks_swapped(dump, board)):
        message = "The dump only looks like sprites with its byte pairs swapped, and was read so."
        step = "Say whether it is swapped."
        findings.append(Finding("dump_swapped", "review", "object RAM", message, step))
    if swapped:
        dump = words.swapped(dump)
    sprites = []
    for entries in dumps.iter_lists(dump, board):
        hidden = False
        for number, entry in entries:
            hidden = hidden or STOCK.ends_list(entry)
            if not entry.empty:
                sprites.append(Sprite(board.block(entry), None, number, entry, hidden))
    findings += _foreign_bits(dump, sprites, board)
    gaps = [Gap("other frames", "a dump holds only what was on screen", needed=False)]
    if not sprites:
        gaps.append(Gap("the dump's tiles", "it has no sprite before the end of its list"))
    tiles = covered(sprite.block for sprite in sprites)
    subject = f"the {total(tiles):,} tiles of this object RAM, read as {board.name}"
    return Demand(
        "object_ram", subject, tiles, tuple(sprites), board, tuple(findings), tuple(gaps), inputs
    )


def _foreign_bits(dump: bytes, sprites: Sequence[Sprite], board: Profile) -> Iterable[Finding]:
    """Signs that the dump was made for another board than the one it is read as."""
    step = "If the game is for an enlarged board, give that board as the dump's encoding."
    marked = [sprite for sprite in sprites if sprite.entry and sprite.entry.y & Y_BIT_12]
    if marked and board.bit_18 != Y_BIT_12:
        message = (
            f"Y bit 12 is set in {len(marked):,} of the sprites. {board.name} ignores it; "
            "on cps2-turbo and cps2-wide it is tile bit 18."
        )
        yield Finding("ignored_tile_bit", "warning", marked[0].place, message, step)
    if board.bit_18 != Y_BIT_15 and (number := dumps.sprite_as_marker(dump, board)) is not None:
        message = (
            "The list ends at an entry that looks like a sprite with Y bit 15 set. "
            "On cps2x that is tile bit 18."
        )
        yield Finding("sprite_ends_list", "warning", f"entry {number}", message, step)
