"""Draw a fighter's frames for the report, each as a picture of its own."""

import base64
from collections.abc import Sequence

import attrs
from PIL import Image

from port.analysis.rom import Rom
from port.graphics.census import lazy_graphics
from port.views import picture_kinds, sprites
from port.views.pictures import png
from port.views.report.missing import Missing

MOST_FRAMES = 96
_MOST_PALETTES = 16


@attrs.frozen
class Thumbnail:
    url: str
    width: int
    height: int


@attrs.frozen
class Gallery:
    frames: Sequence[tuple[int, Thumbnail]]  # with their numbers
    total: int
    palettes: Thumbnail | None
    caveats: Sequence[str]


def gallery_of(donor: Rom, id: int) -> Gallery | Missing:
    found, graphics = picture_kinds.frames_of(donor, id), lazy_graphics(donor)
    if not (total := len(found.frames)):
        return Missing(
            f"The rows of id {id:#04x} in {donor.image.name} lead to no sprite record.",
            "Declare the game's sprite format in its plugin or in port.toml.",
        )
    shown = min(total, MOST_FRAMES)
    canvases = {}
    for number in (n * total // shown for n in range(shown)):
        frame = [found.frames[number]]
        canvases[number] = sprites.frame_sheet(graphics, frame, sprites.grid_for(frame))
    blocks = {sprite.block for frame in found.frames for sprite in frame}
    slots = {sprites.slot_of(block) for block in blocks}
    palettes = dict(enumerate(found.palettes, min(slots)))
    findings = (*picture_kinds.borrowed_art(donor, id), *picture_kinds.absent_tiles(donor, blocks))
    caveats = [finding.message for finding in findings]
    caveats += [f"Not known: {gap.what}; {gap.why}." for gap in picture_kinds.frame_gaps(found)]
    if slots - palettes.keys():
        caveats.append("False colours stand in where no palette is declared.")
    swatches = found.palettes[:_MOST_PALETTES]
    return Gallery(
        [(n, _picture(_cropped(sprites.coloured(c, palettes)))) for n, c in canvases.items()],
        total,
        _picture(sprites.swatches(swatches)) if swatches else None,
        caveats,
    )


def _cropped(image: Image.Image) -> Image.Image:
    return image.crop(image.convert("RGBA").getbbox())


def _picture(image: Image.Image) -> Thumbnail:
    return Thumbnail(f"data:image/png;base64,{base64.b64encode(png(image)).decode()}", *image.size)
