"""The truth about one fighter's data: its bytes, links, sprites, palettes and numbers."""

import re
from collections.abc import Iterator

from attrs import frozen

from port.core.ranges import Range
from port_controls.samples.answers import Relocation
from port_controls.second_engine.generator.games import Game
from port_controls.second_engine.generator.truth import Item, SpriteTile

_OFFSET = re.compile(r"\.word \((\w+)-(\w+)\)&0xffff")  # as the macro `offset` writes it
_INDEX = re.compile(r"index=(\w+)\+(\d+)")


@frozen
class Offset:
    """A word that counts from `base`."""

    address: int
    base: int
    target: int


@frozen
class TableNumber:
    """A byte that picks an entry of one of the engine's tables."""

    address: int
    value: int
    table: int


@frozen
class FighterData:
    """With its portrait, the tables in its code, and the coordinates that it shares."""

    items: tuple[Item, ...]
    pointers: tuple[Relocation, ...]  # no other long in `items` is an address
    offsets: tuple[Offset, ...]
    sprites: tuple[SpriteTile, ...]
    palettes: tuple[Range, ...]
    sounds: tuple[Range, ...]  # words that reach the sound queue
    fields: tuple[Range, ...]  # words that are offsets in the struct
    table_numbers: tuple[TableNumber, ...]

    @property
    def ranges(self) -> list[Range]:
        return [item.range for item in self.items]


def fighter_data(game: Game, name: str) -> FighterData:
    truth = game.truth
    items = [item for item in truth.items if name in item.owners and item.kind != "instruction"]
    words = {at for item in items for at in range(item.address, item.range.end, 2)}
    labels = truth.labels

    def tagged(tag: str) -> tuple[Range, ...]:
        return tuple(item.range for item in items if tag in item.tags)

    return FighterData(
        items=tuple(items),
        pointers=tuple(pointer for pointer in truth.relocations if pointer.address in words),
        offsets=tuple(
            Offset(item.address, base=labels[found[2]], target=labels[found[1]])
            for item in items
            if (found := _OFFSET.fullmatch(item.text))
        ),
        sprites=tuple(sprite for sprite in truth.sprites if sprite.address in words),
        palettes=(truth.extent(f"{name}_pal"),),
        sounds=tagged("sound"),
        fields=tagged("field"),
        table_numbers=tuple(number for item in items for number in _table_numbers(game, item)),
    )


def _table_numbers(game: Game, item: Item) -> Iterator[TableNumber]:
    for found in filter(None, map(_INDEX.fullmatch, item.tags)):
        at = item.address + int(found[2])
        yield TableNumber(at, game.plain[at], game.truth.labels[found[1]])
