"""The picture that goes with a result about tiles or sprites."""

from collections.abc import Sequence
from typing import Any

from port.core.errors import PortError
from port.core.ranges import Range
from port.core.result import Gap, Result
from port.measure.capacity.model import Capacity
from port.measure.fighters import fighter_id
from port.measure.fit import PortFit
from port.measure.footprint.model import Footprint
from port.measure.rom import Rom
from port.measure.tiles.census import graphics_of
from port.measure.tiles.model import TileCheck
from port.views import pictures
from port.views.draw import Picture
from port.views.export import draw_fighter
from port.views.words import sentence

_FRAMES = 9  # a retail fighter has hundreds, and the picture is saved with the notebook


def illustrate(result: Result[Any]) -> tuple[bytes, str] | None:
    """A PNG and its caption. None if the ROM has no graphics, or nobody declared its sprites."""
    record, asked = result.result, result._asked
    try:
        match record:
            case Picture():
                subject = result.coverage.scope.removeprefix("drawing ")
                return record.png, _caption(subject, result.coverage.not_examined)
            case Capacity() if record.tile_regions:
                key = ", ".join(f"{kind} {c}" for kind, (c, _) in pictures.CLASS_COLOURS.items())
                drawn = pictures.png(pictures.tile_map(record.tile_regions[:]))
                return drawn, f"A pixel for each tile, {pictures.MAP_WIDTH:#x} to a row: {key}."
            case PortFit() | Footprint() | TileCheck() if rom := asked.get(
                "rom", asked.get("donor")
            ):
                if asked.get("fighter") is not None:
                    return _fighter(rom, fighter_id(rom, asked["fighter"]))
                if isinstance(record, TileCheck) and record.ranges:
                    return _tiles(rom, record)
    except PortError:
        pass
    return None


def _caption(subject: str, gaps: Sequence[Gap]) -> str:
    return sentence(subject) + "".join(f" Not known: {gap.what}." for gap in gaps)


def _fighter(rom: Rom, id: int) -> tuple[bytes, str]:
    drawing = draw_fighter(rom, id, most=_FRAMES)
    return pictures.png(drawing.image), _caption(
        f"{drawing.subject} of {rom.image.name}", drawing.gaps
    )


def _tiles(rom: Rom, check: TileCheck) -> tuple[bytes, str]:
    sprites = dict.fromkeys(pictures.block(s.tile, s.width, s.height) for s in check.sprites)
    blocks = list(sprites or pictures.blocks_of(Range(r.start, r.end) for r in check.ranges))
    sheet, shown = pictures.tile_sheet(graphics_of(rom), blocks)
    what = f"{shown:,} of {len(blocks):,} {'sprites' if sprites else 'blocks of tiles'}"
    return pictures.png(sheet), f"{what} of {rom.image.name}, before any move, in false colours."
