"""What a set of files turned out to be."""

from typing import Literal

import attrs

from port.rom.layout import Crc, Region, Size

Match = Literal[
    "exact",  # every file is there and matches
    "incomplete",  # the files that are there match
    "modified",  # some match and some differ
    "layout",  # only names and sizes fit, which says nothing about the contents
    "unknown",
]


@attrs.frozen
class FileState:
    name: str
    region: Region
    # An unlisted file has no checksum to be compared with.
    state: Literal["matching", "modified", "missing", "unlisted"]
    expected_size: Size
    expected_crc32: Crc | None
    found_as: str | None = None  # container/member
    size: Size | None = None
    crc32: Crc | None = None
    hashed: Literal["computed", "directory"] | None = None
    # An unmodified copy, under another name, that MAME would load in place of this file.
    shadowed_by: str | None = None


@attrs.frozen
class Identity:
    match: Match
    set: str | None  # the catalogue's closest set, or the one whose layout fits
    family: str | None  # that set's parent, or itself
    title: str | None
    catalogue: str
    placed_by: Literal["catalogue", "declaration", "numbering"]
    files: tuple[FileState, ...]
    unused: tuple[str, ...] = ()  # members that are no part of the set
    equally_close: tuple[str, ...] = ()
    other_sets: tuple[str, ...] = ()  # in the same merged archive
    missing_parent: str | None = None
