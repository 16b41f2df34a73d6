"""Each declared sprite must draw in the build the tiles that it drew in its own game."""

import bisect
import functools
from collections.abc import Collection, Iterator

import attrs

from port.analysis.record_walk import Root, SpriteUse, walk
from port.analysis.record_walk.tables import bank_word_of
from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.sprites import Block
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.games.formats import has_sprites
from port.games.records import Game, IdTable
from port.graphics.census import declared_sprites, lazy_graphics
from port.graphics.demand import block_of, spell
from port.plan.draft import Draft
from port.plan.finish.built import BuiltTables
from port.plan.graphics.doubts import can_do_without
from port.plan.newcomer import Newcomer
from port.plan.tables.context import Context, name_of
from port.study.graphics.art import art_of
from port.study.tables.model import Table
from port.study.tables.reach import overlapping
from port.study.tables.rows import target_for

CODES = ("tiles_misdrawn",)
_BLANK = b"\xff" * TILE_SIZE


def overdrawn(context: Context) -> Iterator[Finding]:
    """No tile may be copied over one that the host's declared sprites draw."""
    draft = context.draft
    edits = [edit for edit in draft.tile_edits if edit.owner.is_unasked]
    for edit in edits:
        tiles = Range(edit.tile, edit.tile + len(edit.data) // TILE_SIZE)
        for used in overlapping(declared_sprites(draft.host).tiles, tiles)[:1]:
            message = f"It writes tile {spell(max(used.start, tiles.start))}, which the host draws."
            remedy = "Give it other tiles, or check hints.free_tiles in port.toml."
            yield Finding("cast_changed", "blocker", edit.owner.entry, message, remedy)


class BuiltSprites:
    """What one newcomer's rows draw in the build."""

    def __init__(self, context: Context, built: BuiltTables, newcomer: Newcomer) -> None:
        self._context, self._built, self._newcomer = context, built, newcomer
        self._tiles = _Tiles(context.draft)
        self._moves = sorted(newcomer.moves, key=lambda move: move.to)
        self._starts = [move.to for move in self._moves]
        self._tables = {t.name: t for t in context.any_study.host.tables}

    def check(self, but: Collection[str]) -> None:
        """In all tables `but` those that were asked about already."""
        context, newcomer, game = self._context, self._newcomer, self._context.game
        if not newcomer.moves or not has_sprites(game):
            return
        declared = [table for table in game.tables if table.name in self._tables]
        placed = tuple(self._placed(table) for table in declared)
        bank = bank_word_of(
            self._built.program, attrs.evolve(game, tables=placed), newcomer.host_id
        )
        own = self._own()
        for table in (table for table in declared if table.record and table.name not in but):
            for use in self._drawn(table, bank):
                why = self._fault(self._tables[table.name], use, own)
                if why and not self._built.is_asked_for(Range(use.address, use.address + 2)):
                    message = f"In the build, its row of {table.name} leads to a sprite at "
                    message += f"{hex_address(use.address)}, which {why}"
                    advice, line = (
                        "Give it a row of its own, or check its bank",
                        f"rows.{table.name}",
                    )
                    context.reporter(newcomer).ask(
                        *CODES, "review", table.address, message, advice, line
                    )
                    break

    def _placed(self, table: IdTable) -> IdTable:
        address = self._built.table(self._tables[table.name]).address
        return attrs.evolve(table, address=address, count=None)

    def _drawn(self, declared: IdTable, bank: int | None) -> tuple[SpriteUse, ...]:
        table, game = self._tables[declared.name], self._context.game
        row = self._newcomer.host_id // game.id_step
        if table.lookups and all(k.rows[self._newcomer.host_id] is None for k in table.lookups):
            return ()
        starts = [self._built.table(table).row(row).start]
        view = table.view if table.kind == "record" else None
        starts = starts if view else self._built.way(table, row)[-1:]
        roots = (Root(start, declared.record or "", view, bank) for start in starts)
        return walk(self._built.program, game, roots).sprites

    def _own(self) -> dict[int, Block | None]:
        """What each of its tile words draws in the donor. None where the config decides."""
        newcomer, found = self._newcomer, dict[int, Block | None]()
        entry, host = newcomer.entry, self._context.draft.host
        art = art_of(newcomer.donor, newcomer.donor_id, host, newcomer.roots)
        for group in art.sprites:
            bank = entry.donor_bank if group.bank is None else group.bank
            is_left = group.format in entry.keep_sprites or group.narrow or bank is None
            is_left |= can_do_without(newcomer, group)
            for word in group.words:
                block = None if is_left else Block((bank or 0) << 16 | word.code, word.attributes)
                found[word.address] = block
        return found

    def _fault(self, table: Table, use: SpriteUse, own: dict[int, Block | None]) -> str | None:
        newcomer, draft = self._newcomer, self._context.draft
        if use.bank is None:
            return None
        move = self._moves[bisect.bisect(self._starts, use.address) - 1]
        if use.address - move.shift in move.range:
            block = own.get(use.address - move.shift)
            same = block is None or self._tiles.same(block_of(use), newcomer.donor, block)
            return None if same else "draws other tiles than in the donor"
        if use.bank_word is None or draft.edits.under(Range(use.address, use.address + 2)):
            return None  # its format fixes the bank, or it is new
        lender = self._lender(table)
        if lender is None or bank_word_of(draft.base.program, self._game, lender) == use.bank_word:
            return None
        return f"is {name_of(self._game, lender)}'s, and draws other tiles from its bank"

    @property
    def _game(self) -> Game:
        return self._context.game

    def _lender(self, table: Table) -> int | None:
        """The fighter of the host whose row it has, unless most have that row."""
        step, program = self._game.id_step, self._context.draft.base.program
        way = (
            self._built.way(table, self._newcomer.host_id // step) if table.kind != "record" else []
        )
        same = [id for id in self._game.fighters if target_for(program, table, id, step) in way]
        return min(same) if same and 2 * len(same) <= len(self._game.fighters) else None


class _Tiles:
    """The graphics of the build."""

    def __init__(self, draft: Draft) -> None:
        self._host = draft.base
        self._written = {
            edit.tile + at // TILE_SIZE: edit.data[at : at + TILE_SIZE]
            for edit in draft.tile_edits
            for at in range(0, len(edit.data), TILE_SIZE)
        }
        self.same = functools.cache(self._same)

    def _same(self, new: Block, donor: Rom, old: Block) -> bool:
        drawn = [self._written.get(tile) or _tile(self._host, tile) for tile in _numbers(new)]
        return drawn == [_tile(donor, tile) for tile in _numbers(old)]


def _numbers(block: Block) -> list[int]:
    return sorted(block.tiles()) if block.attributes >> 8 else [block.tile]  # as most are


def _tile(rom: Rom, number: int) -> bytes:
    return lazy_graphics(rom)[number * TILE_SIZE : (number + 1) * TILE_SIZE] or _BLANK
