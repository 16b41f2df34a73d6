"""What the assembler and the linker know of one game. Never hand this to the kernel."""

import bisect
import functools
from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

from port.core.ranges import Range
from port.rom.image import View
from port_controls.samples.answers import Relocation
from port_controls.second_engine.generator.ram import Ram

ENGINE = "engine"
FILLER = "filler"
Kind = Literal["instruction", "opcode_data", "data", "padding"]


@frozen
class Item:
    """The bytes of one statement."""

    address: int
    size: int
    kind: Kind
    owners: tuple[str, ...]  # ENGINE, FILLER or fighters' names; none for padding
    text: str
    tags: tuple[str, ...]

    @property
    def range(self) -> Range:
        return Range(self.address, self.address + self.size)

    @property
    def owner(self) -> str | None:
        """None for padding, and for what fighters share."""
        return self.owners[0] if len(self.owners) == 1 else None

    @property
    def view(self) -> View:
        return "opcode" if self.kind in ("instruction", "opcode_data") else "data"


@frozen
class IdTable:
    name: str
    address: int
    kind: str
    stride: int
    view: str
    count: int


@frozen
class SpriteTile:
    address: int  # of the word that holds its code
    tile: int  # the top left one that is drawn: with the bias and the bank
    attributes: int


@frozen(eq=False, repr=False)
class Truth:
    ram: Ram
    items: tuple[Item, ...]  # by address; they cover the program
    labels: Mapping[str, int]
    relocations: tuple[Relocation, ...]  # the absolute ones
    id_tables: tuple[IdTable, ...]
    tiles: Mapping[str, tuple[int, ...]]  # by a fighter's name, or "NAME portrait"
    sprites: tuple[SpriteTile, ...]
    # Of the donor: each word that differs when it is assembled for the host's RAM, by address.
    translated: tuple[tuple[int, int], ...] = field(default=())

    def item_at(self, address: int) -> Item:
        return self.items[bisect.bisect(self.items, address, key=lambda item: item.address) - 1]

    def label_at(self, address: int) -> tuple[str, int]:
        """The last label at or before this address, and how far before."""
        index = bisect.bisect(self._by_address, address, key=lambda entry: entry[0]) - 1
        start, name = self._by_address[index] if index >= 0 else (0, "")
        return name, address - start

    def extent(self, label: str) -> Range:
        """From this label to the next."""
        start = self.labels[label]
        return Range(start, next(at for at, _ in self._by_address if at > start))

    def tagged(self, tag: str, owner: str | None = None) -> list[Item]:
        return [item for item in self.items if tag in item.tags and owner in (None, item.owner)]

    def owned_by(self, owner: str) -> list[Item]:
        return [item for item in self.items if item.owner == owner]

    @functools.cached_property
    def pointers(self) -> dict[int, Relocation]:
        """The relocations by address."""
        return {relocation.address: relocation for relocation in self.relocations}

    @functools.cached_property
    def _by_address(self) -> list[tuple[int, str]]:
        return sorted((address, name) for name, address in self.labels.items())
