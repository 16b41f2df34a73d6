"""What a fighter draws, and what the host makes of such records. It depends on no config.

It reads programs and declarations but no graphics, so it holds for any set with these programs.
"""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from port.analysis.record_walk import Root, SpriteUse, Walk, WalkStop, row, walk, walk_fighter
from port.analysis.rom import Rom
from port.boards.cps2.sprites import Block
from port.core.ranges import Range, merged
from port.fighters.contents.banks import BankField, bank_field_of
from port.fighters.discovery.run import formats_of, known_game
from port.games.records import FIELD_SIZES, Game, Sprite
from port.graphics.seating import Piece, joined_blocks
from port.study.graphics.formats import FormatDifference, differences, twins_of


class Word(NamedTuple):
    """One stored tile code."""

    address: int  # in the donor
    code: int  # as the hardware gets it, with the donor's bias
    attributes: int


@attrs.frozen
class SpriteGroup:
    """Those of one format that the donor draws from one bank."""

    format: str
    bank: int | None  # None if nothing declares it
    bias: int
    narrow: bool  # its codes are bytes
    # What the host does with a record of this format. If it declares none, as the donor does.
    host_bias: int
    host_bank: int | None  # None: the fighter's own
    words: tuple[Word, ...] = attrs.field(repr=False)
    # Tiles that move together, numbered within the bank.
    pieces: tuple[Piece, ...] = attrs.field(repr=False)
    is_portrait: bool = False  # stills of a fixed bank, each all that a row of the fighter's draws

    @property
    def tiles(self) -> tuple[Range, ...]:
        return merged(tiles for piece in self.pieces for tiles in piece)


@attrs.frozen
class Art:
    declared: bool = False  # the donor has a sprite format
    sprites: tuple[SpriteGroup, ...] = ()
    palettes: tuple[Range, ...] = ()  # in the donor's program
    bank_word: int | None = None  # the fighter's row of the donor's bank table
    stops: tuple[WalkStop, ...] = ()
    differences: tuple[FormatDifference, ...] = ()
    donor_field: BankField | None = None
    host_field: BankField | None = None
    not_inferred: tuple[str, ...] = ()  # why, for each table whose data has no format


def art_of(donor: Rom, id: int, host: Rom, roots: tuple[Root, ...] = ()) -> Art:
    return donor.analysis(f"art {id}", Art, lambda: study_art(donor, id, host, roots), host, roots)


def study_art(donor: Rom, id: int, host: Rom, roots: tuple[Root, ...] = ()) -> Art:
    host_field = bank_field_of(host)
    if (game := known_game(donor)) is None:
        return Art(host_field=host_field)
    found = walk_fighter(donor.program, game, id, roots)
    twins = twins_of(donor.program, game, known_game(host), id, roots)
    declared = any(record.sprite for record in game.records.values())
    colours = (r.range for r in found.records if r.format and game.records[r.format].palettes)
    return Art(
        declared=declared,
        sprites=_by_format(found, game, twins.sprites, _stills(donor, game, id)),
        palettes=merged(colours),
        bank_word=_bank_word(donor, game, id),
        stops=found.stops if declared else (),
        differences=(*differences(found, game, known_game(host)), *twins.differences),
        donor_field=bank_field_of(donor),
        host_field=host_field,
        not_inferred=() if found.sprites else _not_inferred(donor),
    )


def _not_inferred(donor: Rom) -> tuple[str, ...]:
    return tuple(f"{each.table} ({each.fault})" for each in formats_of(donor).tables if each.fault)


def _bank_word(donor: Rom, game: Game, id: int) -> int | None:
    for table in game.tables:
        listed = table.count is None or id // game.id_step < table.count
        if table.name == game.bank_table and listed:
            found = row(donor.program, game, table, id)
            return int.from_bytes(found.content.ljust(2, b"\0")) if found else None
    return None


def _stills(donor: Rom, game: Game, id: int) -> set[int]:
    """The sprites of a fixed bank that stand in the very record that a row leads to."""
    found = set[int]()
    for each in (row(donor.program, game, table, id) for table in game.tables if table.record):
        if each and each.target:
            drawn = walk(donor.program, game, [Root(each.target, each.table.record or "")])
            spans = merged(record.range for record in drawn.records)
            first, *more = drawn.sprite_lists or [None]
            if first and not more and first.fixed_bank is not None:
                own = next((span for span in spans if each.target in span), Range(0, 0))
                found.update(at for at in first.addresses if at in own)
    return found


def _by_format(
    found: Walk, game: Game, host: Mapping[str, Sprite], stills: set[int]
) -> tuple[SpriteGroup, ...]:
    groups: dict[tuple[str, int | None], list[SpriteUse]] = {}
    for use in found.sprites:
        groups.setdefault((use.format, use.bank), []).append(use)
    return tuple(
        attrs.evolve(
            _sprites(*key, uses, game, host), is_portrait=all(use.address in stills for use in uses)
        )
        for key, uses in groups.items()
    )


def _sprites(
    name: str, bank: int | None, uses: list[SpriteUse], game: Game, host: Mapping[str, Sprite]
) -> SpriteGroup:
    sprite = game.records[name].sprite
    assert sprite is not None
    in_host = host.get(name, sprite)
    size = _code_size(game, name, sprite.tile)
    # The hardware takes the low word of a longer code.
    words = tuple(Word(use.address + max(size - 2, 0), use.tile, use.attributes) for use in uses)
    blocks = {Block(word.code, word.attributes & 0xFF00) for word in words}
    pieces = joined_blocks(block.tiles() for block in blocks)
    return SpriteGroup(
        name, bank, sprite.bias, size == 1, in_host.bias, in_host.bank, words, tuple(pieces)
    )


def _code_size(game: Game, name: str, field: str) -> int:
    """The field may be borrowed from a record that leads to this one."""
    records = (game.records[name], *game.records.values())
    return next(FIELD_SIZES.get(f.type, 2) for r in records for f in r.fields if f.name == field)
