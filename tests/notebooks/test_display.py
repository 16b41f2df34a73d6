"""Every public answer, in a notebook and as rows."""

import base64
import inspect
import io
import shutil
from html.parser import HTMLParser

import attrs
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import port
from port.analysis.survey_report.items import InstructionItem
from port.ops.support.paging import PageRequest, item_types, to_json
from port_controls.samples import DONOR, HOST

TAGS = {"div", "span", "table", "tr", "td", "th", "details", "summary", "img"}
PNG = "data:image/png;base64,"


class Page(HTMLParser):
    """Fails on any markup that the views do not write themselves."""

    def __init__(self, html):
        super().__init__()
        self.pieces, self.pictures, self.open = [], [], []
        self.feed(html)
        assert not self.open
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, given):
        given = dict(given)
        assert tag in TAGS and given.keys() <= {"style", "alt", "src"}
        if tag == "img":
            assert given["src"].startswith(PNG)
            self.pictures.append(Image.open(io.BytesIO(base64.b64decode(given["src"][len(PNG) :]))))
        else:
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        assert data.isprintable() and (data == "$" or "$" not in data)
        self.pieces.append(data)


def shown(value):
    bundle, _ = DisplayFormatter().format(value)
    assert bundle["text/plain"].replace("\n", "").isprintable()
    return " ".join(bundle["text/plain"].split()), Page(bundle["text/html"])


def answers(donor, host, workspace, out):
    package, sets = out / "port.zip", [workspace.root / workspace.sets["host"].path]
    return {
        "identify": port.identify(host),
        "survey": port.survey(host),
        "read": port.read(host, at=0x600, count=500),
        "capacity": port.capacity(host, blocks=[0x100], tiles=True),
        "rebase": port.rebase(host, ranges=["0x600:0x700"], to=[0xF8000]),
        "rows": port.rows(host, fighter=HOST.spare),
        "idtables": port.idtables(host, host),
        "discover": port.discover(host, donor=donor),
        "layouts": port.layouts(host),
        "idsafety": port.idsafety(host, id=HOST.spare),
        "footprint": port.footprint(donor, fighter=DONOR.ordinary),
        "match": port.match(donor, host, carry=True),
        "merge": port.merge(workspace.rom("host"), [workspace.rom("donor")] * 2),
        "tiles": port.tiles(donor, ranges=["0x35000:0x35040"], to=0x40000),
        "measure_port": port.measure_port(donor=donor, host=host, fighter=2, host_id=HOST.spare),
        "picture": port.picture(donor, fighter=DONOR.ordinary, swatches=True),
        "facts": port.facts(workspace),
        "acceptance": port.acceptance(workspace, "vesper"),
        "check": port.check(workspace, "vesper"),
        "plan_build": port.plan_build(workspace, "vesper"),
        "build_set": port.build_set(workspace, "vesper", accept_sets=True),
        "create_package": port.create_package(workspace, "vesper", package),
        "apply_package": port.apply_package(package, sets, out / "host.bin"),
        "ledger": port.ledger(workspace),
        "harness_snapshot": port.harness_snapshot(workspace),
        "blocker_summary": port.blocker_summary(workspace),
        "port_brief": port.port_brief(workspace, "vesper"),
        "evidence_matrix": port.evidence_matrix(workspace, "vesper"),
        "preflight_status": port.preflight_status(workspace),
        "context_search": port.context_search(workspace, "throw"),
        "artifact_lookup": (found := port.artifact_lookup(workspace, query="odd report")),
        "artifact_read_json": port.artifact_read_json(workspace, found.result.matches[0].id),
        "topic_list": (topics := port.topic_list(workspace)),
        "topic_brief": port.topic_brief(workspace, topics.result.topics[-1].id),
        "handoff_packet": port.handoff_packet(workspace, "artifact_audit", port="vesper"),
    }


@pytest.fixture(scope="module")
def games(sample_zip, awkward):
    """Their files and second fighters have awkward names."""
    return [
        attrs.evolve(
            rom,
            image=attrs.evolve(rom.image, name=f"{number}{awkward}"),
            game=attrs.evolve(rom.game, fighters={**rom.game.fighters, 2: awkward}),
        )
        for number, rom in enumerate(port.load(sample_zip(game)) for game in (DONOR, HOST))
    ]


def test_every_public_answer_displays_and_gives_rows(games, project, tmp_path, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as a kernel does
    workspace = port.open_workspace(shutil.copytree(project.root, tmp_path / "copy"))
    results = answers(*games, workspace, tmp_path)
    functions = inspect.getmembers(port, inspect.isfunction)
    assert set(results) == {
        n for n, f in functions if "Result[" in str(f.__annotations__.get("return"))
    }
    drawn = set()
    for name, result in results.items():
        text, page = shown(result)
        verdict = result.status.replace("_", " ").upper()
        assert text.startswith(verdict) and page.text.startswith(verdict), name
        assert all(f.code in text and f.code in page.text for f in result.findings), name
        assert len(page.text) < 30_000, name
        drawn |= {name} if page.pictures else set()
        [summary] = result.to_rows()
        assert summary["status"] == result.status
        for listed in item_types(type(result.result)):
            rows = result.to_rows(listed)
            assert len(rows) == to_json(result, PageRequest(listed, 1))["result"]["page"]["total"]
            assert len({tuple(row) for row in rows}) <= 1, (name, listed)
            kinds = {type(cell) for row in (summary, *rows) for cell in row.values()}
            assert kinds <= {str, int, float, bool, type(None)}, (name, listed)
    assert drawn == {"capacity", "footprint", "tiles", "measure_port", "picture"}
    assert "500 in all" in shown(results["read"])[0]
    for name in ("rows", "facts", "artifact_read_json"):
        assert '<img src=x onerror="x">[red]:smile:$x$\\x1b[31m' in shown(results[name])[1].text


def test_a_long_listing_makes_only_the_items_that_it_shows():
    made = []
    listing = port.Listing(
        10**9, lambda n: made.append(n) or InstructionItem(2 * n, 2, "reached", "nop")
    )
    text, page = shown(listing)
    assert max(made) < 50
    assert all(part in both for part in ("1,000,000,000", "0x000012") for both in (text, page.text))


def test_rows_hold_hex_or_numbers(tmp_path):
    (tmp_path / "code").write_bytes(bytes.fromhex("4eb900001008 4e75 4e75"))
    result = port.survey(port.load(tmp_path / "code", board="raw", base=0x1000, entries=[0x1000]))
    table = pd.DataFrame(result.to_rows("instructions", hex=False))
    assert list(table.address + table.length) == [0x1006, 0x1008, 0x100A]
    [call] = result.to_rows("references")
    assert (call["from"], call["to"]) == ("0x001000", "0x001008")
    assert result.result.references.to_rows() == [call]
    assert result.result.unresolved.to_rows() == []
    with pytest.raises(port.PortError, match=r"The lists are: .*instructions"):
        result.to_rows("instruction")


def test_a_rom_and_a_workspace_show_without_measuring(project, monkeypatch):
    monkeypatch.setattr("port.analysis.survey.run.run_survey", pytest.fail)
    workspace = project.workspace
    rom = workspace.rom("host")
    text, page = shown(rom)
    assert "0x001000:0x001022" in text and "0x00 Plain" in page.text and "onerror" in page.text
    text, page = shown(workspace)
    assert "vesper donor 0x02 host" in text and "onerror" in page.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"range": "0x0:0x10", "swatches": True}, "one subject"),
        ({"range": "0x0:0x10", "colours": 0x1000, "palette_ram": bytes(32)}, "twice"),
        ({"range": "0x0:0x10", "zoom": 0}, "not a zoom"),
        ({"range": "0x0:0x10", "colours": 0x1000, "palette": -1}, "no palette -1"),
    ],
)
def test_a_picture_refuses_what_makes_no_sense(project, given, cause):
    with pytest.raises(port.PortError, match=cause):
        port.picture(project.workspace.rom("host"), **given)
