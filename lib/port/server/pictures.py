"""What the tile tools draw when they are given `picture`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from port.core.errors import ArgumentError
from port.core.ranges import Range

if TYPE_CHECKING:
    from port.measure.capacity.model import Capacity
    from port.measure.tiles.model import TileCheck

PICTURE = "picture"


class Picture(NamedTuple):
    png: bytes
    caption: str


@attrs.frozen
class Painter:
    help: str
    draw: Callable[[Any, Mapping[str, Any]], Picture]  # from the record and the arguments
    implies: Mapping[str, bool] = attrs.field(factory=dict)


def _tiles(check: "TileCheck", given: Mapping[str, Any]) -> Picture:
    from port.measure.tiles.census import graphics_of
    from port.views.pictures import block, blocks_of, png, tile_sheet

    if "rom" not in given or not check.ranges:
        raise ArgumentError(
            "a picture needs tile numbers and the graphics that they are in",
            "Give `rom`, with a fighter, ranges or a dump of object RAM.",
        )
    rom = given["rom"]
    sprites = dict.fromkeys(block(each.tile, each.width, each.height) for each in check.sprites)
    blocks = list(sprites or blocks_of(Range(each.start, each.end) for each in check.ranges))
    sheet, shown = tile_sheet(graphics_of(rom), blocks)
    rest = f" The rest start at tile {blocks[shown].tile:#07x}." if blocks[shown:] else ""
    return Picture(
        png(sheet, zoom=2),
        f"The picture shows {shown:,} of {len(blocks):,} {'sprites' if sprites else 'blocks'} "
        f"from {rom.image.name}, before any move, unflipped and in false colours. "
        f"Magenta is a tile that it lacks.{rest}",
    )


def _census(capacity: "Capacity", _: Mapping[str, Any]) -> Picture:
    from port.views.pictures import CLASS_COLOURS, MAP_WIDTH, png, tile_map

    if not capacity.tile_regions:
        raise ArgumentError("this set has no tiles to draw", "Leave `picture` out.")
    key = ", ".join(f"{kind} {colour}" for kind, (colour, _) in CLASS_COLOURS.items())
    caption = f"The picture has a pixel for each tile, {MAP_WIDTH:#x} to a row: {key}."
    return Picture(png(tile_map(capacity.tile_regions[:])), caption)


PAINTERS = {
    "port_tiles": Painter("Add a PNG of the tiles.", _tiles),
    "port_capacity": Painter("Add a PNG map of the tiles' classes.", _census, {"tiles": True}),
}
