"""Draw the picture that a notebook shows with a result about tiles or sprites."""

from collections.abc import Sequence
from typing import Any

from port.analysis.rom import Rom
from port.core.errors import PortError
from port.core.result import Gap, Result
from port.fighters.footprint.model import Footprint
from port.fighters.lookup import fighter_id
from port.graphics.census import graphics_of
from port.graphics.model import TileCheck
from port.space.model import Capacity
from port.study.fit import PortFit
from port.views import pictures
from port.views.draw import Picture
from port.views.picture_kinds import borrowed_art, draw_fighter
from port.views.words import sentence

_FRAMES = 9  # a retail fighter has hundreds, and the picture is saved with the notebook


def illustrate(result: Result[Any]) -> tuple[bytes, str] | None:
    """A PNG and its caption. None if the ROM has no graphics, or nobody declared its sprites."""
    record, asked = result.result, result._asked
    rom = asked.get("rom", asked.get("donor"))
    try:
        match record:
            case Picture():
                subject = result.coverage.scope.removeprefix("drawing ")
                return record.png, _caption(subject, result.coverage.not_examined)
            case Capacity() if record.tile_regions:
                drawn = pictures.png(pictures.tile_map(record.tile_regions[:]))
                return drawn, sentence(pictures.MAP_KEY)
            case PortFit() | Footprint() | TileCheck() if rom:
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
    caption = _caption(f"{drawing.subject} of {rom.image.name}", drawing.gaps)
    aliases = (finding.message for finding in borrowed_art(rom, id))
    return pictures.png(drawing.image), " ".join((caption, *aliases))


def _tiles(rom: Rom, check: TileCheck) -> tuple[bytes, str]:
    sheet, what, _ = pictures.checked_tiles(graphics_of(rom), check)
    return pictures.png(sheet), f"{what} of {rom.image.name}, before any move, in false colours."
