"""Reading id tables and following record formats. It needs no survey."""

from port.analysis.record_walk.model import (
    Extent,
    Link,
    Root,
    Row,
    SpriteList,
    SpriteUse,
    Stop,
    Walk,
)
from port.analysis.record_walk.tables import row, rows, walk_fighter, walk_game, walk_rows
from port.analysis.record_walk.walker import walk

__all__ = [
    "Extent",
    "Link",
    "Root",
    "Row",
    "SpriteList",
    "SpriteUse",
    "Stop",
    "Walk",
    "row",
    "rows",
    "walk",
    "walk_fighter",
    "walk_game",
    "walk_rows",
]
