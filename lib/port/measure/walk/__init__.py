"""Reading id tables and following record formats. It needs no survey."""

from port.measure.walk.model import Extent, Link, Root, Row, SpriteUse, Stop, Walk
from port.measure.walk.tables import row, rows, walk_fighter, walk_game, walk_rows
from port.measure.walk.walker import walk

__all__ = [
    "Extent",
    "Link",
    "Root",
    "Row",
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
