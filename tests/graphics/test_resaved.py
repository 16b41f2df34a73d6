"""Exports that an editor has saved with another palette."""

import io
import random

import numpy as np
import pytest
from PIL import Image

import port
from port.boards.cps2.graphics import decode_tiles

REPAINT = '[sheets.art]\nfile = "art.png"\nreplace = "0x03000"\n'
NEW = '[sheets.art]\nfile = "art.png"\n'
UNKNOWN = b"".join((0xF000 + 0x111 * pen ^ 0x35).to_bytes(2) for pen in range(16))


def exported(host, **colours):
    return Image.open(io.BytesIO(port.picture(host, range="0x3000:0x3040", **colours).result.png))


def saved(image, order=None):
    """With only the indices in `order`, in that order."""
    order = order or list(range(len(image.getpalette()) // 3))
    file = io.BytesIO()
    image.remap_palette(order).save(file, "PNG", transparency=order.index(15))
    return {"art.png": file.getvalue()}


def orders(image):
    used = sorted(set(image.tobytes()) - {15})
    return [15, *used], [*reversed(used), 15], [*random.Random(1).sample(range(15), 15), 15]


@pytest.mark.parametrize(
    "colours", [{"fighter": "Marlin"}, {"fighter": "Marlin", "palette": 1}, {}]
)
def test_a_known_palette_in_any_order_gives_the_same_tiles(plan, host, colours):
    image = exported(host, **colours)
    for order in orders(image):
        assert list(plan(REPAINT, files=saved(image, order)).said) == ["sheet_unchanged"]
    pen = next(p for p in orders(image)[0][1:] if p != image.getpixel((17, 16)))
    image.putpixel((17, 16), pen)
    for order in orders(image):
        [edit] = plan(REPAINT, files=saved(image, order)).tile_edits
        assert (edit.tile, decode_tiles(edit.data)[0, 0, 1]) == (0x3011, pen)


def test_an_unknown_palette_is_taken_only_in_its_order(plan, host):
    image = exported(host, palette_ram=UNKNOWN)
    assert list(plan(REPAINT, files=saved(image)).said) == ["sheet_unchanged"]
    for order in orders(image):
        draft = plan(REPAINT, files=saved(image, order))
        assert (len(draft.blockers), draft.tile_edits) == (1, [])
    told = plan(f"{REPAINT}keep_indices = true", files=saved(image, orders(image)[2]))
    assert told.blockers == []
    assert told.tile_edits


def test_a_colour_that_the_palette_lacks_is_named(plan, host):
    image = exported(host, fighter="Marlin")
    palette, pen = image.getpalette(), orders(image)[0][1]
    palette[3 * pen : 3 * pen + 3] = 1, 2, 3
    image.putpalette(palette)
    assert "#010203" in plan(REPAINT, files=saved(image)).said["pens_unknown"].message


def test_a_new_sheet_keeps_the_pens_of_a_known_palette(plan, host):
    image = exported(host)
    wanted = plan(NEW, files=saved(image)).tile_edits
    assert wanted
    for order in orders(image):
        draft = plan(NEW, files=saved(image, order))
        assert (draft.blockers, draft.tile_edits) == ([], wanted)


def test_new_art_whose_colours_fit_two_costumes_is_not_guessed(plan, host):
    image = exported(host, fighter="Marlin").rotate(180)
    for sheet in (NEW, REPAINT):
        assert plan(sheet, files=saved(image)).blockers == []
        assert (
            "several"
            in plan(sheet, files=saved(image, orders(image)[0])).said["pens_unknown"].message
        )


def test_a_figure_that_has_lost_its_transparency_is_a_review(plan, indexed):
    figure = indexed(np.pad(np.ones((8, 8)), 4), [(0, 0, 0), (255, 0, 0)])
    assert plan(NEW, files={"art.png": figure}).said["sheet_opaque"].severity == "review"


def test_two_new_sheets_with_one_palette_must_agree(plan, host):
    image, both = exported(host, palette_ram=UNKNOWN), NEW + NEW.replace("art", "more")
    more = {"more.png": saved(image)["art.png"]}
    assert plan(both, files=saved(image) | more).blockers == []
    files = saved(image, orders(image)[1]) | more
    assert plan(both, files=files).blockers == ["pens_unknown"]
    assert plan(f"{both}keep_indices = true", files=files).blockers == []
