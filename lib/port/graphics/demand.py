"""The tiles that a question is about, however they were given."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.record_walk import SpriteUse, walk_fighter
from port.analysis.rom import Rom
from port.boards.cps2.profiles import PROFILES, STOCK, Y_BIT_12, Y_BIT_15, Profile, profile
from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH, Block, Entry
from port.core import masks
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, total
from port.core.result import Finding, Gap
from port.core.words import counted
from port.fighters.contents.run import named_records
from port.games.doubts import NAME_THE_BASE, published_gaps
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


def covered(blocks: Iterable[Block]) -> tuple[Range, ...]:
    starts = defaultdict(list)  # of blocks that cover the same tiles, rows apart
    for block in blocks:
        starts[block.tile % SHEET_WIDTH, block.attributes & 0xFF00].append(block.tile)
    groups = (
        np.add.outer(np.unique(own) - column, list(Block(column, shape).tiles())).ravel()
        for (column, shape), own in starts.items()
    )
    tiles = np.concatenate([np.zeros(0, np.int64), *groups])
    used = np.zeros(tiles.max(initial=0) + 1, np.bool_)
    used[tiles] = True
    return masks.to_ranges(used)


def tiles_by_id(rom: Rom, ids: Iterable[int]) -> dict[int, tuple[Range, ...]]:
    """What each id's rows draw. A sprite of unknown bank is left out."""

    def drawn(id: int) -> tuple[Range, ...]:
        sprites = walk_fighter(rom.program, rom.game, id).sprites if rom.game else ()
        return covered(block_of(use) for use in sprites if use.bank is not None)

    wanted = sorted(ids)
    kind = dict[int, tuple[Range, ...]]
    return rom.analysis("tiles by id", kind, lambda: {id: drawn(id) for id in wanted}, wanted)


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
    other_ways = "or give a tile count, tile ranges or a dump of object RAM instead."
    if rom is None:
        raise ArgumentError(
            "a fighter's tiles are read from its ROM", f"Name the ROM, {other_ways}"
        )
    drawn = has_sprites(rom.game)
    # That nobody has published a game's sprite format is an answer, not a mistake of the caller's.
    if rom.game is None or not (drawn or rom.game.published):
        declare = "Declare" if rom.game else f"{NAME_THE_BASE} Otherwise declare"
        raise ArgumentError(
            f"no sprite format is declared for {rom.image.name}",
            f"{declare} one in a plugin or the workspace, {other_ways}",
        )
    found = walk_fighter(rom.program, rom.game, fighter)
    if found.sprites and (roots := named_records(rom, fighter)):
        found = walk_fighter(rom.program, rom.game, fighter, roots)
    name = f"{rom.game.fighters.get(fighter, 'fighter')} ({fighter:#04x})"
    sprites = tuple(Sprite(block_of(use), use.address) for use in found.sprites)
    gaps = [Gap("sprites drawn by code", "only declared records were followed", needed=False)]
    if not sprites:
        unpublished = f"no sprite format is published: declare one, {other_ways}"
        why = "its rows lead to no sprite record" if drawn else unpublished
        gaps.append(Gap(f"the tiles of {name}", why))
    gaps += published_gaps(rom.game)
    if unbanked := sum(use.bank is None for use in found.sprites):
        why = "no bank table has a row for this id, so bank 0 stands in"
        gaps.append(Gap(f"the bank of {counted(unbanked, 'sprite')}", why))
    if found.stops:
        first = found.stops[0]
        why = f"the first, at {hex_address(first.at)}, stopped the walk ({first.reason})"
        gaps.append(Gap(f"{counted(len(found.stops), 'record')} that could not be read", why))
    tiles = covered(sprite.block for sprite in sprites)
    subject = f"the {total(tiles):,} tiles of {name}"
    return Demand("fighter", subject, tiles, sprites, gaps=tuple(gaps), inputs=rom.inputs)


def _of_dump(dump: bytes, board: Profile, swapped: bool | None) -> Demand:
    inputs = {"object RAM": hashlib.sha256(dump).hexdigest()}
    dump = dumps.read_dump(dump)
    findings = []
    if swapped is None and (swapped := dumps.looks_swapped(dump, board)):
        message = "The dump only looks like sprites with its byte pairs swapped, and was read so."
        step = "Say whether it is swapped."
        findings.append(Finding("dump_swapped", "review", "object RAM", message, step))
    if swapped:
        dump = dumps.swap(dump)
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
