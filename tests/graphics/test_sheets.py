"""A sheet is read back by the hardware's rules, and compared with its PNG."""

import io
import itertools
import struct

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from port.boards.cps2.graphics import colour
from port.core.errors import PortError
from port.core.ranges import without
from port.core.read import Snapshot
from port.plan.config.sheets import SheetEntry, sheet_faults
from port.plan.graphics.png import colour_word, read_png
from port_controls.samples import HOST

SHEET = '[sheets.art]\nfile = "art.png"\n'


def noise(height, width, colours=16, seed=0):
    return np.random.default_rng(seed).integers(colours, size=(height, width))


def rgba(png):
    pixels = np.array(Image.open(io.BytesIO(png)).convert("RGBA"))
    return pixels * (pixels[..., 3:] > 0)


@settings(max_examples=15)
@given(
    cell=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    block=st.tuples(st.integers(1, 16), st.integers(1, 15)),
    clear=st.integers(0, 15),
    seed=st.integers(0, 99),
)
def test_every_frame_shows_its_cell(plan, indexed, frame, cell, block, clear, seed):
    pixels = noise(cell[1] * 2, cell[0] * 2, seed=seed)
    pixels[: cell[1] // 2, : cell[0] + 20] = clear
    pixels[-1, -1] = 15 - clear
    png = indexed(pixels, transparency=clear)
    text = f"{SHEET}cell = {list(cell)}\nblock = {list(block)}\norigin = [9, -4]"
    draft = plan(text, files={"art.png": png})
    assert (draft.findings, draft.labels["art_count"]) == ([], 4)
    assert without(draft.claims.taken("tiles"), HOST.free_tiles) == ()
    for number, (row, column) in enumerate(itertools.product(range(2), repeat=2)):
        wanted = rgba(png)[row * cell[1] :, column * cell[0] :][: cell[1], : cell[0]]
        assert np.array_equal(frame(draft, number, cell, (9, -4)), wanted)


@pytest.mark.parametrize(("flips", "count"), [("false", 3), ("true", 1)])
def test_duplicates_are_shared_and_blank_tiles_dropped(plan, indexed, frame, flips, count):
    tile = noise(16, 16)
    png = indexed(
        np.hstack([tile, tile * 0, tile, tile[:, ::-1], tile[::-1, ::-1]]), transparency=0
    )
    draft = plan(f"{SHEET}share_flips = {flips}", files={"art.png": png})
    assert sum(len(edit.data) for edit in draft.tile_edits) == 128 * count
    assert np.array_equal(frame(draft, 0, (80, 16)), rgba(png))


def test_scattered_indices_and_several_palettes(plan, indexed, frame):
    scattered = indexed(noise(16, 16, 15) * 17, transparency=34)
    rows = indexed(np.hstack([noise(16, 16), noise(16, 16, 15) + 33]), transparency=0)
    for png, more, width in ((scattered, "", 16), (rows, "palettes = 3", 32)):
        draft = plan(SHEET + more, files={"art.png": png})
        assert np.array_equal(frame(draft, 0, (width, 16)), rgba(png))


def test_an_empty_frame_keeps_its_number(plan, indexed, frame):
    png = indexed(np.hstack([noise(16, 16) * 0, noise(16, 16), noise(16, 16) * 0]), transparency=0)
    draft = plan(f"{SHEET}cell = [16, 16]", files={"art.png": png})
    assert draft.labels["art_count"] == 2
    assert not frame(draft, 0, (16, 16)).any()


def test_colours_are_exact_where_the_board_has_them():
    assert colour_word((255, 136, 0)) == 0xFF80
    assert colour_word((250, 130, 7)) == 0xFF80
    for word in range(0, 0x10000, 257):
        assert colour(colour_word(colour(word))) == colour(word)


def test_rounding_and_a_drawn_background_are_said(plan, indexed):
    draft = plan(SHEET, files={"art.png": indexed(np.ones((16, 16)), [(0, 0, 0), (250, 130, 7)])})
    assert "up to 7 of" in draft.said["colours_rounded"].message
    assert "transparent = 1" in draft.said["sheet_opaque"].next


def test_a_sheet_stays_put_beside_a_new_one(plan, indexed):
    files = {"art.png": indexed(noise(64, 64), transparency=0)}
    first = plan(SHEET, files=files)
    both = plan(
        SHEET.replace("sheets.art", "sheets.a-b") + SHEET, files=files, claims=first.claims.made
    )
    assert {name: both.labels[name] for name in first.new_labels} == first.new_labels
    assert both.labels["a_b_tile"] != both.labels["art_tile"]


def test_a_sheet_too_large_for_the_host(plan, indexed):
    files = {"art.png": indexed(noise(640, 640), transparency=0)}
    finding = plan(f"{SHEET}block = [8, 8]", files=files).said["tiles_do_not_fit"]
    assert "1,600 must lie in one bank" in finding.message
    draft = plan(f'board = "cps2-wide"\n{SHEET}block = [8, 8]', files=files)
    assert (draft.labels["art_bank"], list(draft.said)) == (0x1000, ["needs_enlarged_board"])


def other(mode, **options):
    file = io.BytesIO()
    Image.new(mode, (16, 16)).save(file, **options)
    return file.getvalue()


def test_pictures_that_cannot_work(plan, indexed):
    good = indexed(noise(32, 32), transparency=0)
    cases = [
        (other("P", format="GIF"), "", "not a PNG"),
        (other("RGBA", format="PNG"), "", "has no palette"),
        (good[: len(good) - 200], "", "damaged"),
        (good[:16] + struct.pack(">II", 99999, 99999) + good[24:], "", "more than"),
        (indexed(noise(16, 16)), "", "16 colours"),
        (indexed(noise(16, 16, 40), transparency=0), "", "palettes = 3"),
        (indexed(noise(16, 16, 40), transparency=0), "palettes = 2", "palettes = 3"),
        (indexed(noise(16, 16, 32), transparency=0), "palettes = 2", "index 16"),
        (indexed(noise(16, 16, 2) * 16 + 1), "palettes = 2", "mixes palettes 0 and 1"),
        (indexed(np.eye(16)[::-1], transparency=b"\0\x80"), "", "partly transparent at (15, 0)"),
        (indexed(np.zeros((16, 16)), transparency=0), "", "wholly transparent"),
        (good, "cell = [20, 16]", "do not fill"),
        (indexed(np.ones((16, 16 * 1025))), "", "1,025 sprites"),
        (good, 'format = "frame"', "Try sprite_list"),
        (good, 'replace = "0x3000"', "index 15"),
        (good, 'replace = "0x300f"', "column 15"),
        (indexed(noise(32, 32, 15)), 'replace = "0x3fff0"', "past the host's graphics"),
    ]
    for png, more, words in cases:
        draft = plan(SHEET + more, files={"art.png": png})
        [finding] = (f for f in draft.findings if f.severity == "blocker")
        assert words in f"{finding.message} {finding.next}", more
        assert (finding.place, draft.tile_edits, list(draft.edits)) == ("sheets.art", [], [])


def test_a_damaged_png_is_refused_or_read_right(indexed):
    """Each byte in turn is changed, with and without the checksums that end the file."""
    good = indexed(noise(16, 16), [(n, n, n) for n in range(16)], transparency=0)
    for at, cut in itertools.product(range(len(good)), (0, 17, 20, 22)):
        png = good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]
        try:
            found = read_png(Snapshot("art.png", png[: len(png) - cut]))
        except PortError:
            continue
        assert np.array_equal(found.indices, noise(16, 16)), (at, cut)


def test_the_faults_of_an_entry():
    entry = SheetEntry("a.png", palettes=17, cell=(16,), block=(16, 16))
    keys = lambda entry: [fault.partition(":")[0] for fault in sheet_faults(entry)]  # noqa: E731
    assert keys(entry) == ["palettes", "cell", "block"]
    assert keys(attrs.evolve(SheetEntry("a.png"), replace=0, cell=(8, 8))) == ["cell"]
