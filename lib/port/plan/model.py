"""The records of a plan: its edits and their sources, and the exceptions that end a step."""

from collections.abc import Mapping

import attrs

from port.analysis.rom import Rom
from port.core.address import Address, Tile
from port.core.ranges import Range
from port.core.result import Finding
from port.plan.config.build import BuildConfig
from port.plan.owner import Owner, owner_of
from port.rom.image import View
from port.workspace.allocations import Claim


@attrs.frozen
class CopiedFrom:
    """Where an edit's bytes were copied from, before any of them were changed.

    A port package names it in place of the bytes, so every byte of a game must come with one.
    """

    set: str  # an id of the workspace
    start: Address  # for tiles, a tile number
    view: View = "data"


@attrs.frozen
class Edit:
    """Bytes of the program, as a read in `view` is to see them."""

    address: Address
    data: bytes = attrs.field(repr=False)
    view: View
    owner: Owner = attrs.field(converter=owner_of)
    source: CopiedFrom | None = None

    @property
    def purpose(self) -> str:
        return self.owner.purpose

    @property
    def range(self) -> Range:
        return Range(self.address, self.address + len(self.data))

    def part(self, span: Range) -> "Edit":
        skip = span.start - self.address
        source = self.source and attrs.evolve(self.source, start=self.source.start + skip)
        data = self.data[skip : skip + span.size]
        return attrs.evolve(self, address=span.start, data=data, source=source)


@attrs.frozen
class TileEdit:
    """Whole tiles, as in the unshuffled graphics."""

    tile: Tile
    data: bytes = attrs.field(repr=False)
    owner: Owner = attrs.field(converter=owner_of)
    source: CopiedFrom | None = None

    @property
    def purpose(self) -> str:
        return self.owner.purpose


@attrs.frozen
class SoundCall:
    """A place where moved code asks for a sound. Its number is still the donor's."""

    purpose: str
    donor: Address
    address: Address | None  # in the build
    number: Address | None  # None if it is not a constant


@attrs.frozen
class Plan:
    build: str  # the config's id
    config: BuildConfig
    host: Rom = attrs.field(repr=False)
    sets: Mapping[str, Rom] = attrs.field(repr=False)  # every set that was read, by id
    board: str
    edits: tuple[Edit, ...]  # by address; none overlap
    tile_edits: tuple[TileEdit, ...]
    claims: tuple[Claim, ...]
    labels: Mapping[str, int]  # those that the build adds
    sound_calls: tuple[SoundCall, ...]
    complete: bool  # false while a blocker or review is open, or a step is left unplanned


class Waiting(Exception):
    """Ends a step that needs a label of something blocked or unassembled. That has been said."""


class Blocked(Exception):
    """Ends one step of a plan with a blocker. The other steps still run."""

    def __init__(self, code: str, place: str, message: str, remedy: str) -> None:
        super().__init__(message)
        self.finding = Finding(code, "blocker", place, message, remedy)


def unused_line(place: str, key: str, item: str, why: str) -> Finding:
    return Finding(
        "setting_unused", "warning", place, f"In {key}, {item} {why}.", "Check or drop it."
    )
