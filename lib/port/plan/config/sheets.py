"""`[sheets.NAME]` of a build config."""

import re
from collections.abc import Iterator

import attrs

from port.core.address import Tile

BANKS = 8  # that a sprite's Y word can name, on any board


@attrs.frozen
class SheetEntry:
    file: str
    transparent: int | None = None  # an index, beside those that the PNG marks
    palettes: int = 1  # rows of 16 indices
    cell: tuple[int, ...] | None = None  # a frame's width and height; default: the whole picture
    origin: tuple[int, ...] | None = None  # the object's position within a cell
    block: tuple[int, ...] | None = None  # the largest sprite, in tiles; default: 1 x 1
    share_flips: bool = False
    format: str | None = None  # the host's, for the sprite lists
    host_bank: int | None = None
    replace: Tile | None = None  # repaint the host's tiles from here, and add nothing
    keep_indices: bool = False  # each index is its pen, whatever its colour


def symbol(name: str) -> str:
    """How a sheet's labels start."""
    return name.replace("-", "_")


def is_label_of(name: str, place: object) -> bool:
    """Is `place` one of the labels that the sheet `name` defines, or an offset from one?"""
    endings = r"_(palette|frames|frame_\d+|count|tile|bank)(\+.*)?"
    return bool(re.fullmatch(re.escape(symbol(name)) + endings, str(place)))


def sheet_faults(entry: SheetEntry) -> Iterator[str]:
    for key, low, high in (
        ("transparent", 0, 255),
        ("palettes", 1, 16),
        ("host_bank", 0, BANKS - 1),
    ):
        if (value := getattr(entry, key)) is not None and not low <= value <= high:
            yield f"{key}: must be from {low} to {high}"
    for key, low, high in (("cell", 1, 0x7FFF), ("origin", -0x7FFF, 0x7FFF), ("block", 1, 16)):
        pair = getattr(entry, key)
        if pair is not None and (len(pair) != 2 or not low <= min(pair) <= max(pair) <= high):
            yield f"{key}: must be two numbers from {low} to {high}, across and down"
    if entry.block == (16, 16):
        yield "block: a sprite of 16 x 16 tiles would end the sprite list"
    if entry.replace is not None:
        plain = attrs.asdict(SheetEntry(entry.file, entry.transparent, replace=entry.replace))
        plain["keep_indices"] = entry.keep_indices
        for key in (key for key, value in attrs.asdict(entry).items() if value != plain[key]):
            yield f"{key}: has no use with replace, which only repaints tiles"
