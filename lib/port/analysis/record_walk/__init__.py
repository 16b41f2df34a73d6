"""The record walker: read id tables and follow declared record formats, with no survey."""

from port.analysis.record_walk.model import (
    RecordLink,
    RecordSpan,
    Root,
    Row,
    SpriteList,
    SpriteUse,
    Walk,
    WalkStop,
)
from port.analysis.record_walk.tables import row, rows, walk_fighter, walk_game, walk_rows
from port.analysis.record_walk.walker import walk

__all__ = [
    "RecordLink",
    "RecordSpan",
    "Root",
    "Row",
    "SpriteList",
    "SpriteUse",
    "Walk",
    "WalkStop",
    "row",
    "rows",
    "walk",
    "walk_fighter",
    "walk_game",
    "walk_rows",
]
