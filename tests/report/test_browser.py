"""The page in headless Chromium. One tab serves every test, since a new one costs a process."""

import io
import itertools
import re

import attrs
import numpy as np
import pytest
from PIL import Image

from port.ops.capacity import capacity
from port.space.model import Region
from port.views.report.page import render
from port.views.report.space import map_of
from port_controls.browser import chromium

ROWS, LEFT, RIGHT, MARGIN = 32, 56, 10, 4  # as paint.js lays a map out


class Tab:
    def __init__(self, page, folder):
        self.page, self.complaints, self.requests = page, [], []
        self._files = (folder / f"{number}.html" for number in itertools.count())
        self.canvas = page.locator("#program-map canvas")
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, html):
        (file := next(self._files)).write_bytes(html)
        self.requests.clear()
        self.page.goto(file.as_uri())
        self.page.wait_for_selector("#program-map.ready")
        self.canvas.scroll_into_view_if_needed()

    def text(self, part):
        return self.page.text_content(f"#program-map .{part}")

    @property
    def view(self):
        return tuple(int(digits, 16) for digits in re.findall("0x([0-9a-f]+)", self.text("scale")))

    @property
    def cursor(self):
        return int(self.text("readout").split()[0], 16)

    def point_of(self, address):
        (start, end), box = self.view, self.canvas.bounding_box()
        row, part = divmod((address + 0.5 - start) / (end - start) * ROWS, 1)
        x = box["x"] + LEFT + part * (box["width"] - LEFT - RIGHT)
        return x, box["y"] + MARGIN + (row + 0.5) * (box["height"] - 2 * MARGIN) / ROWS

    def hover(self, address):
        self.page.mouse.move(*self.point_of(address))
        return self.text("readout")

    def go_to(self, text):
        self.page.fill("#program-map input", text)
        self.page.keyboard.press("Enter")

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)


@pytest.fixture(scope="module")
def shared_tab(tmp_path_factory):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        yield Tab(page, tmp_path_factory.mktemp("pages"))


@pytest.fixture(scope="module")
def html(report_of):
    return render(report_of("vesper"))


@pytest.fixture
def tab(shared_tab):
    """Whatever a test does, the page logs nothing and asks for nothing but itself."""
    shared_tab.complaints.clear()
    yield shared_tab
    assert shared_tab.complaints == []
    assert [url for url in shared_tab.requests[1:] if not url.startswith("data:")] == []


def test_the_pointer_hovers_zooms_and_pans(tab, html, workspace, injected):
    tab.open(html)
    assert tab.view == (0, 0x400000)
    regions = capacity(workspace.rom("host")).result.regions
    for name in ("unknown", "seatable", "doubtful", "data"):
        region = max((r for r in regions if r.class_ == name), key=lambda r: r.end - r.start)
        said = tab.hover(region.start + (region.end - region.start) // 3)
        assert f" {name} ({region.rule}, " in said
        assert f"{region.start:#08x}:{region.end:#08x}" in said
    assert f"claimed by {injected['owner']} for {injected['purpose']}" in tab.hover(0x3F4000)

    tab.page.mouse.dblclick(*tab.point_of(0x200000))
    start, end = tab.view
    assert (end - start, start < 0x200000 < end) == (0x100000, True)
    tab.page.keyboard.down("Control")
    tab.page.mouse.wheel(0, -100)
    tab.page.keyboard.up("Control")
    tab.page.wait_for_selector("#program-map .scale:has-text('16,384 bytes a row')")

    start, _ = tab.view
    tab.hover(start + 20 * 0x4000)
    tab.page.mouse.down()
    tab.page.mouse.move(*tab.point_of(start + 10 * 0x4000))
    tab.page.mouse.up()
    assert tab.view[0] == start + 10 * 0x4000

    tab.page.click("#tables tbody .place >> nth=0")
    assert "claimed by vesper for tables.animations" in tab.text("readout")
    tab.page.click("#program-map [data-do=all]")
    assert tab.view == (0, 0x400000)


def test_the_keyboard_reaches_any_byte_and_each_claim(tab, html, report_of):
    tab.open(html)
    first, second, *_ = report_of("vesper").program.claims
    tab.page.focus("#program-map input")
    tab.keys("Tab", "n", "n", "p")
    assert f"claimed by vesper for {first.purpose}" in tab.text("readout")
    tab.keys("n", "+", "ArrowRight", "ArrowDown")
    assert tab.cursor == second.start + 1 + 32
    tab.keys("End")
    assert (tab.cursor, tab.view[1]) == (0x3FFFFF, 0x400000)
    tab.go_to("$4")  # the reset vector
    assert tab.text("readout").startswith("0x000004 reserved")
    tab.go_to("0x400000")
    assert "within 0x000000:0x400000" in tab.text("readout")


def test_the_map_has_the_legends_colours_in_both_themes_and_fits_a_phone(tab, html):
    tab.open(html)
    drawn = []
    for _ in range(2):
        x, y = map(round, tab.point_of(0x3FC000))
        shot = tab.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        drawn.append(f"rgb{Image.open(io.BytesIO(shot)).getpixel((0, 0))[:3]}")
        swatch = tab.page.locator("#program-map .is-seatable")
        assert drawn[-1] == swatch.evaluate("swatch => getComputedStyle(swatch).fill")
        tab.page.click("#theme")
    assert drawn[0] != drawn[1]
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    width = tab.page.evaluate("document.documentElement.scrollWidth")
    tab.page.set_viewport_size({"width": 1200, "height": 760})
    assert width <= 360


def test_markup_does_not_run_even_without_the_policy(tab, html, injected):
    unguarded, removed = re.subn(b'<meta http-equiv="Content-Security-Policy"[^>]*>', b"", html)
    assert removed == 1
    tab.open(unguarded)
    assert injected["owner"] in tab.hover(0x3F4000)
    assert injected["title"] in tab.page.text_content("h1")
    assert tab.page.evaluate("[window.ran, document.querySelector('[onerror]')]") == [None, None]


def test_the_policy_stops_markup_that_got_through(tab, html, injected):
    tab.open(html.replace(b"<main>", b"<main>" + injected["title"].encode()))
    assert tab.page.evaluate("[window.ran, !!document.querySelector('[onerror]')]") == [None, True]
    assert any("Content Security Policy" in complaint for complaint in tab.complaints)
    tab.complaints.clear()
    tab.requests.clear()


def test_a_program_of_100_000_ranges_stays_small_and_exact(tab, html, report_of):
    random = np.random.default_rng(7)
    cuts = np.sort(random.choice(0x400000 - 1, 100_000 - 1, replace=False)) + 1
    edges = itertools.pairwise([0, *cuts.tolist(), 0x400000])
    names = itertools.cycle(("code", "data", "unknown"))
    regions = [Region(*edge, next(names), "made_up", "measured") for edge in edges]
    crowded = render(
        attrs.evolve(report_of("vesper"), program=map_of(regions, (), None, unit="byte"))
    )
    assert len(crowded) - len(html) < 2 * len(regions)
    tab.open(crowded)
    for region in (regions[76_543], regions[-1]):
        tab.go_to(hex(region.start))
        said = tab.hover(region.end - 1)
        assert said.startswith(f"{region.end - 1:#08x} {region.class_} ")
        assert f"{region.start:#08x}:{region.end:#08x}" in said
