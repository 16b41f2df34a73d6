"""The tiles that a fighter's declared sprite records draw."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from port.analysis.record_walk import Root, SpriteList, Walk, walk_fighter
from port.analysis.rom import Rom
from port.boards.cps2.coverage import covered_by
from port.boards.cps2.sprites import BANK_TILES
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Gap
from port.core.words import counted
from port.fighters.contents.run import named_records
from port.fighters.discovery.run import known_game
from port.games.doubts import published_gaps
from port.games.formats import has_sprites
from port.games.records import Game

OTHER_WAYS = "or give a tile count, tile ranges or a dump of object RAM instead."


class FighterTiles(NamedTuple):
    name: str
    walk: Walk
    tiles: tuple[Range, ...]
    gaps: tuple[Gap, ...]


def tiles_of(lists: Sequence[SpriteList], unknown_banks: Sequence[int] = ()) -> tuple[Range, ...]:
    """A sprite of unknown bank is counted in each of `unknown_banks`."""
    banked = [
        (one, bank) for one in lists for bank in (unknown_banks if one.bank is None else [one.bank])
    ]
    chain = itertools.chain.from_iterable
    codes = np.fromiter(chain(one.tiles for one, _ in banked), np.int64)
    attributes = np.fromiter(chain(one.attributes for one, _ in banked), np.int64)
    banks = np.array([bank for _, bank in banked], np.int64)
    counts = np.array([len(one.tiles) for one, _ in banked], np.int64)
    return covered_by(codes + banks.repeat(counts) * BANK_TILES, attributes)


def tiles_by_id(rom: Rom, ids: Iterable[int]) -> dict[int, tuple[Range, ...]]:
    """What each id's rows draw. A sprite of unknown bank is left out."""

    def drawn(id: int) -> tuple[Range, ...]:
        game = known_game(rom)
        return tiles_of(walk_fighter(rom.program, game, id).sprite_lists) if game else ()

    wanted = sorted(ids)
    kind = dict[int, tuple[Range, ...]]
    return rom.analysis("tiles by id", kind, lambda: {id: drawn(id) for id in wanted}, wanted)


def fighter_tiles(rom: Rom, game: Game, id: int) -> FighterTiles:
    """From its rows, and from the records that only its code names."""
    found = walk_fighter(rom.program, game, id)
    named = functools.partial(named_records, rom, id)
    if found.sprite_lists and (roots := rom.analysis("named records", tuple[Root, ...], named, id)):
        found = walk_fighter(rom.program, game, id, roots)
    name = f"{game.fighters.get(id, 'fighter')} ({id:#04x})"
    gaps = [Gap("sprites drawn by code", "only declared records were followed", needed=False)]
    if not found.sprite_lists:
        unpublished = f"no sprite format is published: declare one, {OTHER_WAYS}"
        why = "its rows lead to no sprite record" if has_sprites(game) else unpublished
        gaps.append(Gap(f"the tiles of {name}", why))
    gaps += published_gaps(game)
    if unbanked := {at for one in found.sprite_lists if one.bank is None for at in one.addresses}:
        why = "no bank table has a row for this id, so bank 0 stands in"
        gaps.append(Gap(f"the bank of {counted(len(unbanked), 'sprite')}", why))
    if found.stops:
        first = found.stops[0]
        why = f"the first, at {hex_address(first.at)}, stopped the walk ({first.reason})"
        gaps.append(Gap(f"{counted(len(found.stops), 'record')} that could not be read", why))
    return FighterTiles(name, found, tiles_of(found.sprite_lists, [0]), tuple(gaps))
