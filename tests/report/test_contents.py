"""What the page says. The figures of the sample games are those in docs/sample-games.md."""

import base64
import io
from html.parser import HTMLParser

import attrs
import numpy as np
from PIL import Image

from port.graphics.model import TileRegion
from port.views import picture_kinds
from port.views.report import grid
from port.views.report.gallery import gallery_of
from port.views.report.gather import Tiles
from port.views.report.page import render
from port.views.report.space import banks_of, map_of
from port.workspace.allocations import Claim


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page.decode())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def stages(report):
    return {stage.title: stage for stage in report.stages}


def test_the_sections_come_in_order_and_say_that_they_hold_art(report_of):
    page = Parsed(render(report_of("vesper")))
    sections = [at["id"] for tag, at in page.tags if tag in ("header", "section")]
    assert " ".join(sections) == "verdict blockers program tables tiles sprites relocations"
    assert "This page holds art and bytes of the games" in page.text
    assert "Not shown" not in page.text


def test_every_blocker_of_the_brief_and_the_measurement_has_its_next_step(report_of):
    report = report_of("basalt")
    text = Parsed(render(report)).text
    brief = report.state.blockers
    measured = stages(report)["Measurement"].of("blocker")
    assert {"tiles_do_not_fit", "build_missing", "contract_missing"} == {b.code for b in brief}
    assert "row_alias" in {finding.code for finding in measured}
    for blocker in (*brief, *measured):
        assert f"Next {blocker.next}".replace("`", "") in text


def test_a_plan_that_can_be_built_is_still_not_a_pass(report_of):
    report = report_of("vesper")
    assert {title: stage.status for title, stage in stages(report).items()} == {
        "Measurement": "blocked",
        "Plan": "not_checked",
        "Build": "blocked",
        "Acceptance": "blocked",
    }
    assert "Not checked: Vesper's sound" in Parsed(render(report)).text


def test_the_new_id_is_marked_as_an_alias_and_no_fighter_of_the_cast_is(report_of):
    found = report_of("vesper").grid
    assert [(c.id, c.ours) for c in found.columns] == [
        (8, True),
        *((n, False) for n in (0, 2, 4, 6)),
    ]
    lines = {line.first.table: line for line in found.lines}
    ours, _, ember, *_ = lines["animations"].cells
    assert (ours.mark, ours.words, ours.value) == ("alias", "alias of Ember", ember.value)
    assert lines["animations"].planned == "writes row 0x08"
    assert not [cell for line in found.lines for cell in line.cells[1:] if cell.mark == "alias"]


def test_a_fighter_that_is_to_be_replaced_still_owns_its_rows(workspace, monkeypatch):
    monkeypatch.setattr(grid, "MOST_IDS", 1)
    found = grid.grid_of(workspace.rom("host"), {0x02}, None)
    assert ([column.name for column in found.columns], found.left_out) == (["Ember"], 3)
    assert {line.cells[0].mark for line in found.lines} == {"plain"}


def test_the_giant_is_short_of_tiles_below_bit_18(report_of):
    report = report_of("basalt")
    assert [sum(bank.counts.values()) for bank in report.tiles.banks] == [0x10000] * 4
    assert sum(bank.counts.get("seatable", 0) for bank in report.tiles.banks) == 2736
    assert "No room 6,696 tiles of Basalt" in Parsed(render(report)).text


def test_a_claim_counts_in_each_bank_that_it_reaches(report_of):
    regions = [TileRegion(0, 0x40000, "seatable", "blank_rows", "inferred")]
    claims = [Claim("tiles", 0x3FFF0, 0x40100, "mine", ""), Claim("tiles", 0, 8, "theirs", "")]
    tiles = map_of(regions, claims, "mine", unit="tile")
    first, *_, last, past = banks = banks_of(regions, tiles)
    assert first.counts == {"other": 8, "seatable": 0xFFF8}
    assert last.counts == {"claimed": 0x10, "seatable": 0xFFF0}
    assert past.counts == {"claimed": 0x100, "absent": 0xFF00}
    text = Parsed(render(attrs.evolve(report_of("vesper"), tiles=Tiles(tiles, banks)))).text
    assert text.index("Bank 3") < text.index("The bit-18 limit") < text.index("Bank 4")


def test_the_frames_have_the_pixels_and_colours_of_the_exported_sheet(workspace, report_of):
    def pixels(image):
        rgba = np.array(image.convert("RGBA")).reshape(-1, 4)
        return rgba[rgba[:, 3] > 0].view(np.uint32).ravel()

    files = (
        frame.url.partition(",")[2] for _, frame in report_of("vesper").portraits[0].gallery.frames
    )
    shown = np.concatenate([pixels(Image.open(io.BytesIO(base64.b64decode(f)))) for f in files])
    sheet = pixels(picture_kinds.draw_fighter(workspace.rom("donor"), 0x02).image)
    assert np.array_equal(np.sort(shown), np.sort(sheet))


def test_every_site_under_review_is_listed(report_of):
    report = report_of("vesper")
    sites = [s for s in report.portraits[0].fighter.measured.result.sites if s.action == "review"]
    text = Parsed(render(report)).text
    assert len(sites) > 5
    assert [s for s in sites if f"{s.address:#08x}{s.source:#08x}{s.target:#08x}" not in text] == []


def test_a_donor_with_no_sprite_format_leaves_the_rest(workspace, report_of):
    donor, report = workspace.rom("donor"), report_of("vesper")
    records = {n: attrs.evolve(r, sprite=None) for n, r in donor.game.records.items()}
    gallery = gallery_of(attrs.evolve(donor, game=attrs.evolve(donor.game, records=records)), 0x02)
    report = attrs.evolve(report, portraits=[attrs.evolve(report.portraits[0], gallery=gallery)])
    text = Parsed(render(report)).text
    assert text.count("Not shown") == 1
    assert "lead to no sprite record" in text
    assert "This page holds bytes of the games" in text


def test_markup_stays_text(report_of, injected):
    page = Parsed(render(report_of("vesper")))
    text = page.text.replace("`", "")
    assert [place for place, given in injected.items() if given.replace("`", "") not in text] == []
    assert [tag for tag, _ in page.tags].count("script") == 1
    assert not [name for _, at in page.tags for name in at if name.startswith("on")]
    links = [at[name] for _, at in page.tags for name in ("src", "href") if name in at]
    assert all(link.startswith(("data:", "#")) for link in links)


def test_control_characters_are_spelt_out(report_of):
    report = attrs.evolve(report_of("vesper"), title="a\x1b[2J\u202eb\udc80")
    assert r"a\x1b[2J\u202eb\udc80" in Parsed(render(report)).text


def test_a_mission_is_labelled_as_the_contracts_words(report_of, injected):
    text = Parsed(render(report_of("vesper"))).text
    assert text.count(injected["mission"]) == 1
    assert f"The contract's mission, in its author's words: {injected['mission']}" in text
