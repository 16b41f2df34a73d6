"""A built set in memory."""

import functools
import zlib
from collections.abc import Mapping, Sequence

import attrs

from port.core.ranges import Range
from port.core.result import Finding
from port.plan.model import Edit, TileEdit
from port.rom.catalogue import KnownSet
from port.rom.layout import Layout


@attrs.frozen
class Made:
    board: str
    files: Mapping[str, bytes] = attrs.field(repr=False)
    before: Mapping[str, bytes] = attrs.field(repr=False)  # the host's
    layout: Layout | None = None  # None for an image that is one file
    known: KnownSet | None = None  # the MAME set whose place it takes
    repaired: tuple[Range, ...] = ()  # what changed beside the edits: a header's checksum
    findings: tuple[Finding, ...] = ()
    # What it is meant to hold.
    edits: Sequence[Edit] = attrs.field(default=(), repr=False)
    tile_edits: Sequence[TileEdit] = attrs.field(default=(), repr=False)

    @functools.cached_property
    def crc32(self) -> Mapping[str, int]:
        return {name: zlib.crc32(data) for name, data in self.files.items()}
