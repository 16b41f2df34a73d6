"""Exported pictures, against the painter's canvases, an import, and MAME's screen."""

import io
import json
import struct

import attrs
import numpy as np
import pytest
from PIL import Image

from port.analysis.record_walk import walk_fighter
from port.boards.cps2.graphics import colour
from port.build.compose import compose
from port.cli import picture as command
from port.cli.main import main
from port.core.ranges import Range
from port.graphics.frames import palettes_in
from port.rig import mame, probes
from port.views import draw, picture_kinds
from port.views.pictures import png
from port_controls import samples
from port_controls.checks.support.tile_edits import graphics_with
from port_controls.samples import DONOR, HOST
from port_controls.samples.art.looks import LOOKS
from port_controls.samples.art.sheets import fighter_sheet

SHEET = '[sheets.art]\nfile = "art.png"\n'


def rgba(image):
    pixels = np.array(image.convert("RGBA"))
    return pixels * (pixels[..., 3:] > 0)


def trimmed(pixels):
    rows, columns = np.nonzero(pixels[..., 3])
    return pixels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].tobytes()


def halves(drawing, width, height):
    page = np.array(drawing.image)[20 : 20 + height]
    return page[:, 8 : 8 + width], page[:, 16 + width : 16 + 2 * width]


def test_a_fighters_frames_are_its_paintings_in_its_colours(donor):
    drawing = picture_kinds.draw_fighter(donor, DONOR.ordinary)
    width, height = json.loads(drawing.sheet.split(", origin")[0].removeprefix("cell = "))
    pixels = rgba(Image.open(io.BytesIO(png(drawing.image))))
    cells = pixels.reshape(-1, height, pixels.shape[1] // width, width, 4).swapaxes(1, 2)
    colours = [(*colour(word), 255) for word in LOOKS["vesper"].palette()[:15]] + [(0, 0, 0, 0)]
    paintings = fighter_sheet(DONOR.fighter(DONOR.ordinary)).paintings.values()
    wanted = {trimmed(np.array(colours, np.uint8)[canvas.pens]) for canvas in paintings}
    assert {trimmed(cell) for row in cells for cell in row if cell.any()} == wanted


def test_exported_frames_import_to_the_same_picture(plan, donor, frame):
    drawing = picture_kinds.draw_fighter(donor, DONOR.ordinary)
    keys = drawing.sheet.replace("], ", "]\n")
    draft = plan(f"{SHEET}{keys}\nblock = [4, 4]", files={"art.png": png(drawing.image)})
    assert draft.findings == []
    assert draft.labels["art_count"] == len(picture_kinds.frames_of(donor, DONOR.ordinary).frames)
    entry, pixels = draft.config.sheets["art"], rgba(drawing.image)
    width, height = entry.cell
    for number in range(draft.labels["art_count"]):
        row, column = divmod(number, drawing.image.width // width)
        wanted = pixels[row * height :, column * width :][:height, :width]
        assert np.array_equal(frame(draft, number, entry.cell, entry.origin), wanted)


def test_exported_tiles_import_to_the_same_tiles(plan, donor, host):
    drawing = picture_kinds.draw_tiles(donor, Range(0x35003, 0x35040))
    assert drawing.sheet == 'replace = "0x35000"'
    draft = plan(SHEET + drawing.sheet, files={"art.png": png(drawing.image)})
    [edit] = draft.tile_edits
    assert (edit.tile, edit.data) == (
        0x35000,
        donor.image.graphics()[0x35000 * 128 : 0x35040 * 128],
    )
    own = picture_kinds.draw_tiles(host, Range(0x3000, 0x3040))
    assert list(plan(SHEET + own.sheet, files={"art.png": png(own.image)}).said) == [
        "sheet_unchanged"
    ]
    own.image.putpixel((17, 16), (own.image.getpixel((17, 16)) + 1) % 15)
    [edit] = plan(SHEET + own.sheet, files={"art.png": png(own.image)}).tile_edits
    assert (edit.tile, len(edit.data)) == (0x3011, 128)


def test_a_stock_board_shows_other_tiles_or_none(host):
    graphics = host.image.graphics() + bytes(range(128)) * 16
    for board, shown in (("cps2-wide", graphics[: 16 * 128]), ("cps2x", b"\xff" * 16 * 128)):
        image = attrs.evolve(host.image, board=board, graphics=lambda: graphics)
        drawing = picture_kinds.draw_tiles(
            attrs.evolve(host, image=image), Range(0x40000, 0x40010), stock=True
        )
        image = attrs.evolve(host.image, graphics=lambda shown=shown: shown)
        plain = picture_kinds.draw_tiles(attrs.evolve(host, image=image), Range(0, 16), stock=True)
        assert (plain.differing, drawing.differing > 0) == (0, True)
        assert np.array_equal(halves(drawing, 256, 16)[1], halves(plain, 256, 16)[0])


def test_a_difference_from_a_stock_board_is_a_warning(host):
    graphics = host.image.graphics() + bytes(range(128)) * 16
    image = attrs.evolve(host.image, board="cps2-wide", graphics=lambda: graphics)
    for tiles, differs in (("0x3000:0x3010", False), ("0x40000:0x40010", True)):
        result = draw.picture(attrs.evolve(host, image=image), range=tiles, stock=True)
        assert ("stock_differs" in [finding.code for finding in result.findings]) == differs


def test_without_coordinates_each_sprite_is_shown_alone(donor, altered):
    block = donor.game.records["block"]
    block = attrs.evolve(block, sprite=attrs.evolve(block.sprite, x=None, y=None))
    drawing = picture_kinds.draw_fighter(
        altered(donor, records={**donor.game.records, "block": block}), 2
    )
    count = len(fighter_sheet(DONOR.fighter(2)).blocks)
    assert drawing.subject == f"{count} frames of id 0x02"
    assert [gap.what for gap in drawing.gaps if gap.needed] == [f"where {count} sprites go"]


def test_the_command(donor, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command, "rom_of", lambda *_: donor)
    monkeypatch.chdir(tmp_path)
    run = lambda words: main(["picture", "donor", "--out", "a.png", *words.split()])  # noqa: E731
    assert run("--fighter Vesper --swatches --palette 1 --zoom 2 --json") == 0
    assert json.loads(capsys.readouterr().out)["result"]["width"] == 512
    second = LOOKS["vesper"].palette(second=True)
    assert [Image.open("a.png").getpixel((32 * n, 0)) for n in range(16)] == list(
        map(colour, second)
    )
    before = (tmp_path / "a.png").read_bytes()
    (tmp_path / "odd.bin").write_bytes(bytes(7))
    for words, cause in (
        ("", "nothing to draw"),
        ("--swatches", "no palette 0"),
        ("--fighter Vesper --palette 2", "no palette 2"),
        ("--range 0x3ffff:0x40001", "not a range of the tiles"),
        ("--range 0x0:0x1100 --zoom 8", "pixels"),
        ("--object-ram odd.bin", "no dump of object RAM"),
        ("--range 0x0:0x10 --palette-ram odd.bin", "not palettes"),
        ("--fighter Vesper --out a.gif", "not named as a PNG"),
    ):
        assert run(words) == 2
        assert cause in capsys.readouterr().err
    assert (tmp_path / "a.png").read_bytes() == before


@pytest.mark.mame
def test_mame_shows_a_sheet_and_what_the_export_says_a_stock_board_draws(plan, host, indexed):
    """Marlin wears a sheet. His rival gets tile bit 18, and a flipped block past column 15."""
    rng = np.random.default_rng(1)
    half = rng.integers(16, size=(64, 32))
    half[:16, :16] = 0
    colours = [tuple(17 * rng.integers(16, size=3)) for _ in range(16)]
    art = indexed(np.hstack([half, half[:, ::-1]]), colours, transparency=0)

    def dress(draft):
        rival = draft.add(
            "rival", struct.pack(">HHhhHH", 0, 0, -24, -80, 0x280E - HOST.tile_bias, 0x1340)
        )
        for id, picture in ((0x00, draft.labels["art_frame_0"]), (0x02, rival)):
            for link in walk_fighter(host.program, host.game, id).links:
                if link.to == "sprite_list":
                    draft.patch("pictures", link.operand, picture.to_bytes(4))
        draft.patch("colours", host.labels["palettes"], draft.labels["art_palette"].to_bytes(4))
        draft.patch(
            "banks",
            host.labels["tile_banks"],
            struct.pack(">HH", draft.labels["art_bank"], 0x5000),
            "opcode",
        )

    keys = 'format = "sprite_list"\nblock = [2, 2]\nshare_flips = true\norigin = [32, 80]'
    draft = plan(SHEET + keys, files={"art.png": art}, step=dress)
    assert (draft.findings, sum(len(edit.data) for edit in draft.tile_edits)) == ([], 8 * 128)
    image = attrs.evolve(host.image, identity=None, files=lambda: samples.files(HOST))
    files = compose(image, "cps2", list(draft.edits), draft.tile_edits).files
    screens = probes.pictures([30])
    objects, palettes = (
        probes.memory(0x708000, 0x2000, frame=30),
        probes.memory(0x914000, 0x400, frame=30),
    )
    seen = mame.run(mame.cps2("mvsc", files), [screens, objects, palettes])
    screen, wanted = seen[screens][30], rgba(Image.open(io.BytesIO(art)))
    opaque = wanted[..., 3] > 0
    # The engine stands player 1 at x = 92, on a floor at y = 206.
    assert np.array_equal(screen[126:190, 60:124][opaque], wanted[..., :3][opaque])
    assert (screen[126:190, 60:124][~opaque] != colours[0]).any(axis=1).all()

    # The host's own code carried the bit to object RAM, as the planner's check says it does.
    assert any(y & 0xF000 == 0x5000 for _, y, _, _ in struct.iter_unpack(">4H", seen[objects][:64]))
    wide = attrs.evolve(
        host.image,
        board="cps2-wide",
        graphics=lambda: graphics_with(host.image.graphics(), draft.tile_edits),
    )
    drawing = picture_kinds.draw_screen(
        attrs.evolve(host, image=wide), seen[objects], palettes_in(seen[palettes]), stock=True
    )
    meant, stock = halves(drawing, 384, 224)
    drawn = (stock != drawing.image.getpixel((0, 0))).any(axis=2)
    assert drawn[:, 200:].sum() > 500
    assert np.array_equal(screen[drawn], stock[drawn])
    assert not np.array_equal(screen[drawn], meant[drawn])
    assert [finding.code for finding in drawing.findings] == ["tiles_absent"]
