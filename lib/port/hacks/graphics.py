"""Find conflicts in graphics, tile by tile. Tiles are read only where the files differ."""

import functools
from collections.abc import Iterator, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.record_walk import SpriteUse, walk_game
from port.analysis.rom import Rom
from port.boards.cps2.coverage import covered
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH
from port.core import masks
from port.core.errors import RomError
from port.core.masks import Mask
from port.core.ranges import Range, without
from port.core.result import Gap
from port.core.words import counted
from port.games.formats import has_sprites
from port.graphics.census import tile_census
from port.graphics.demand import block_of, spell_range
from port.hacks.common_arrays import close_gaps
from port.hacks.files import changed_files
from port.hacks.hack import HackDiff
from port.hacks.model import Conflict, Rebase
from port.relocate.allocator import BlockRequest, place

Tiles = NDArray[np.uint64]
_WORDS = TILE_SIZE // 8
_BLANK = np.iinfo(np.uint64).max


def _tiles(rom: Rom) -> Tiles:
    assert rom.image.graphics
    return np.frombuffer(rom.image.graphics(), np.uint64).reshape(-1, _WORDS)


class Graphics:
    def __init__(self, base: Rom, diffs: Sequence[HackDiff], *, always: bool) -> None:
        self._base, self._sides = base, {diff.letter: diff for diff in diffs}
        self._tiles: dict[str, Tiles] = {}
        self._given: list[Range] = []
        self._uses: dict[str, tuple[list[SpriteUse], bool]] = {}
        self.gaps: list[Gap] = []
        self.unread: set[str] = set()
        for diff in diffs if base.image.graphics else ():
            if base.image.graphics is diff.given.image.graphics:
                continue
            try:
                if always or changed_files(base, diff.given, ["graphics"]):
                    _tiles(base)
                    self._tiles[diff.letter] = _tiles(diff.given)
            except RomError as error:
                self.unread.add(diff.letter)
                self.gaps.append(Gap(f"{diff.letter}'s graphics", error.cause))
        old = _tiles(base) if self._tiles else np.zeros((0, _WORDS), np.uint64)
        self.whole = Range(0, max(map(len, [old, *self._tiles.values()])))
        self.blank = np.ones(self.whole.size, np.bool_)
        self.blank[: len(old)] = _is_fill(old)
        self.changed = {hack: self._differs(old, new) for hack, new in self._tiles.items()}

    def _differs(self, old: Tiles, new: Tiles) -> Mask:
        """Added tiles count unless they are fill. Dropped ones count unless they were."""
        common, longer = min(len(old), len(new)), max(old, new, key=len)
        differs = np.zeros(self.whole.size, np.bool_)
        differs[:common] = (old[:common] != new[:common]).any(axis=1)
        differs[common : len(longer)] = ~_is_fill(longer[common:])
        return differs

    def conflicts(self, one: HackDiff, other: HackDiff) -> Iterator[Conflict]:
        hacks = (one.letter, other.letter)
        if all(hack in self.changed for hack in hacks):
            both = self.changed[one.letter] & self.changed[other.letter]
            clashing = both & self._differs(*(self._tiles[hack] for hack in hacks))
            for run in masks.to_ranges(clashing & ~self.blank):
                detail = f"both redraw {counted(run.size, 'tile')}, each in its own way"
                yield Conflict("same_tile", hacks, "tiles", run.start, run.end, detail)
            for run in masks.to_ranges(close_gaps(clashing & self.blank, SHEET_WIDTH, self.blank)):
                detail = f"both put new art in the blank tiles {spell_range(run)}"
                found = Conflict("same_space", hacks, "tiles", run.start, run.end, detail)
                yield self._settled(found, one, other)
        yield from self._drawn_over(one, other)
        yield from self._drawn_over(other, one)

    def _drawn_over(self, painter: HackDiff, user: HackDiff) -> Iterator[Conflict]:
        """Tiles that `user` newly draws and leaves as they were, as with a block's clear corner."""
        if painter.letter not in self.changed:
            return
        hit = self._newly_drawn(user) & self.changed[painter.letter]
        hit &= ~self.changed.get(user.letter, np.zeros_like(hit))
        for was_blank in (True, False):
            for run in masks.to_ranges(hit & (self.blank == was_blank)):
                does = "fills, though they were blank" if was_blank else "redraws"
                detail = f"{user.letter}'s new sprites use tiles that {painter.letter} {does}"
                hacks = (painter.letter, user.letter)
                yield Conflict(
                    "draws_overwritten", hacks, "tiles", run.start, run.end, detail, was_blank
                )

    def _new_uses(self, diff: HackDiff) -> tuple[list[SpriteUse], bool]:
        if diff.letter not in self._uses:
            self._uses[diff.letter] = _new_uses(diff)
        return self._uses[diff.letter]

    def _newly_drawn(self, diff: HackDiff) -> Mask:
        return masks.from_ranges(_drawn_by(self._new_uses(diff)[0]), self.whole)

    def _settled(self, conflict: Conflict, one: HackDiff, other: HackDiff) -> Conflict:
        moves = (self._move(diff, conflict.start) for diff in (other, one))
        if move := next(filter(None, moves), None):
            return attrs.evolve(conflict, rebase_settles="yes", rebase=move)
        why = "neither's are all drawn by declared sprites and have room in their bank"
        return attrs.evolve(conflict, rebase_settles="unknown", detail=f"{conflict.detail}; {why}")

    def _move(self, diff: HackDiff, tile: int) -> Rebase | None:
        """Within its bank and by whole rows of the sheet, so that only tile codes change."""
        drawn, changed = self._newly_drawn(diff), self.changed[diff.letter]
        runs = masks.to_ranges(close_gaps(changed | drawn, SHEET_WIDTH, self.blank) & self.blank)
        block = next(run for run in runs if tile in run)
        uses, whole = self._new_uses(diff)
        if not whole or (changed & ~drawn)[block.start : block.end].any():
            return None
        spans = [covered([block_of(use)]) for use in uses]
        inside = [own for own in spans if any(block.overlaps(span) for span in own)]
        if not all(block.covers(span) for own in inside for span in own):
            return None
        bank = block.start - block.start % BANK_TILES
        free = self._seatable & masks.from_ranges([Range(bank, bank + BANK_TILES)], self.whole)
        request = BlockRequest(block.size, SHEET_WIDTH, phase=block.start % SHEET_WIDTH, near=0)
        if (to := place(request, without(masks.to_ranges(free), self._given))) is None:
            return None
        self._given.append(Range(to, to + block.size))
        return Rebase(diff.letter, block, to, len(inside))

    @functools.cached_property
    def _seatable(self) -> Mask:
        seatable = tile_census(self._base).seatable
        taken = [*self.changed.values(), *map(self._newly_drawn, self._sides.values())]
        free: Mask = np.pad(seatable, (0, self.whole.size - len(seatable))) & ~np.any(taken, axis=0)
        return free


def newly_drawn(diff: HackDiff) -> Sequence[Range]:
    """The tiles of the declared sprites that the base lacks."""
    return _drawn_by(_new_uses(diff)[0])


def _drawn_by(uses: Sequence[SpriteUse]) -> Sequence[Range]:
    return covered(block_of(use) for use in uses if use.bank is not None)


def _new_uses(diff: HackDiff) -> tuple[list[SpriteUse], bool]:
    """The declared sprites that the base lacks, and whether every record could be read."""
    base, game = diff.baseline.rom, diff.rom.game
    if not (game and diff.changed.any() and has_sprites(game)):
        return [], False

    def drawings() -> set[tuple[int | None, int, int]]:
        return set(map(_drawing, walk_game(base.program, base.game).sprites if base.game else ()))

    old, walk = base.once("drawings", drawings), walk_game(diff.given.program, game)
    uses = [use for use in walk.sprites if _drawing(use) not in old]
    return uses, not walk.stops and all(use.bank is not None for use in uses)


def _is_fill(tiles: Tiles) -> Mask:
    fill: Mask = (np.bitwise_and.reduce(tiles, axis=1) == _BLANK) | ~tiles.any(axis=1)
    return fill


def _drawing(use: SpriteUse) -> tuple[int | None, int, int]:
    return use.bank, use.tile, use.attributes >> 8  # the block's size, without palette or flips
