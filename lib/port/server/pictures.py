"""Draw the PNG that the tile tools add when they are given `picture`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from port.core.errors import ArgumentError

if TYPE_CHECKING:
    from port.graphics.model import TileCheck
    from port.space.model import Capacity

PICTURE = "picture"


class ToolPicture(NamedTuple):
    png: bytes
    caption: str


@attrs.frozen
class Painter:
    help: str
    draw: Callable[[Any, Mapping[str, Any]], ToolPicture]  # from the record and the arguments
    implies: Mapping[str, bool] = attrs.field(factory=dict)


def _tiles(check: "TileCheck", given: Mapping[str, Any]) -> ToolPicture:
    from port.graphics.census import graphics_of
    from port.views.pictures import checked_tiles, png

    if "rom" not in given or not check.ranges:
        raise ArgumentError(
            "a picture needs tile numbers and the graphics that they are in",
            "Give `rom`, with a fighter, ranges or a dump of object RAM.",
        )
    rom = given["rom"]
    sheet, count, following = checked_tiles(graphics_of(rom), check)
    rest = "" if following is None else f" The rest start at tile {following:#07x}."
    return ToolPicture(
        png(sheet, zoom=2),
        f"The picture shows {count} from {rom.image.name}, before any move, unflipped and in "
        f"false colours. Magenta is a tile that it lacks.{rest}",
    )


def _census(capacity: "Capacity", _: Mapping[str, Any]) -> ToolPicture:
    from port.views.pictures import MAP_KEY, png, tile_map

    if not capacity.tile_regions:
        raise ArgumentError("this set has no tiles to draw", "Leave `picture` out.")
    return ToolPicture(png(tile_map(capacity.tile_regions[:])), f"The picture has {MAP_KEY}.")


PAINTERS = {
    "port_tiles": Painter("Add a PNG of the tiles.", _tiles),
    "port_capacity": Painter("Add a PNG map of the tiles' classes.", _census, {"tiles": True}),
}
