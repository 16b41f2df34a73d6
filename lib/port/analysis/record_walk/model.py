"""The roots that a record walk starts from, and the records and links that it finds."""

import functools
from collections.abc import Sequence
from itertools import chain
from typing import Literal, NamedTuple

import attrs
import numpy as np

from port.core.address import Address, FighterId, Offset, Tile
from port.core.masks import Ints
from port.core.ranges import Range
from port.games.records import IdTable
from port.rom.image import View

StopReason = Literal[
    "outside",  # the record, or a list in it, is not all in the program
    "odd",  # words or code at an odd address
    "count",  # negative, implausibly large, or a list that never meets its first target
    "no_case",  # a type that the format does not list
    "unknown",  # the format says that it does not know such a record
    "no_field",  # a field that is needed was not read on the way here
    "budget",  # too much work: the data is probably not in this format
]


@attrs.frozen
class Row:
    table: IdTable
    id: FighterId
    address: Address
    content: bytes  # as read in the table's view
    target: Address | None  # None for a value, a record or a null pointer

    @property
    def range(self) -> Range:
        return Range(self.address, self.address + len(self.content))

    @property
    def value(self) -> int:
        return int.from_bytes(self.content)


@attrs.frozen
class Root:
    address: Address
    format: str
    view: View | None = None  # default: the format's
    bank_word: Offset | None = None  # for the sprites whose format fixes no bank


class RecordSpan(NamedTuple):
    """One record, or a packed list of records that lead nowhere. A table's row has no format."""

    start: Address
    end: Address
    format: str | None
    view: View

    @property
    def range(self) -> Range:
        return Range(self.start, self.end)


class RecordLink(NamedTuple):
    """A stored pointer or offset. A pointer's top byte is not part of the address."""

    operand: Address
    view: View  # in which the operand is read
    target: Address
    origin: Address | None  # what an offset counts from; None for a pointer
    to: str | None  # a format, "code", or None for data of no known format
    target_view: View
    signed: bool = False  # of an offset

    @property
    def size(self) -> int:
        return 4 if self.origin is None else 2


class SpriteUse(NamedTuple):
    address: Address  # of the tile word
    view: View
    tile: Tile  # the 16-bit code, with the bias added
    attributes: Offset
    bank: int | None  # in units of 0x10000 tiles; None if nothing declares it
    bank_word: Offset | None  # the bank table's row that gave `bank`, as bits of the Y word
    format: str = ""  # the one that marks it as a sprite


class SpriteList(NamedTuple):
    """Sprites that one record holds, as columns. The fields are those of `SpriteUse`."""

    addresses: Sequence[Address]
    view: View
    tiles: tuple[Tile, ...]
    attributes: tuple[Offset, ...]
    fixed_bank: int | None  # the format's own, which the bank table cannot change
    bank_word: Offset | None
    format: str

    @property
    def bank(self) -> int | None:
        if (word := self.bank_word) is None:
            return self.fixed_bank
        # Bits 13 and 14 are the stock bank. Enlarged boards take a third from bit 12 or 15.
        return (word >> 13 & 3) | (4 if word & 0x9000 else 0)


@attrs.frozen
class WalkStop:
    """A place where the walk could not go on."""

    at: Address
    format: str | None
    reason: StopReason
    source: Address | None = None  # the pointer, offset or record that led here


@attrs.frozen
class Walk:
    """Each list is free of repeats, in an order that depends on structure and not on addresses."""

    records: tuple[RecordSpan, ...] = ()
    links: tuple[RecordLink, ...] = ()
    sprite_lists: tuple[SpriteList, ...] = ()
    stops: tuple[WalkStop, ...] = ()

    @functools.cached_property
    def spans(self) -> Ints:
        """A row for each record: start, end, is it in the opcode view, has it a format."""
        rows = ((start, end, view == "opcode", bool(to)) for start, end, to, view in self.records)
        return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 4)

    @functools.cached_property
    def sprites(self) -> tuple[SpriteUse, ...]:
        found: list[SpriteUse] = []
        for one in self.sprite_lists:
            view, rest = one.view, (one.bank, one.bank_word, one.format)
            columns = zip(one.addresses, one.tiles, one.attributes, strict=True)
            found += [SpriteUse(at, view, tile, word, *rest) for at, tile, word in columns]
        return tuple(dict.fromkeys(found))
