"""The bundled retail plugins. Invented programs are catalogued in the retail ones' place."""

import re
from importlib.metadata import EntryPoint
from pathlib import Path
from unittest import mock

import attrs
import pytest

import port
from port.analysis.record_walk import walk_fighter
from port.boards.cps2.catalogue import catalogue
from port.build.sets import write_folder
from port.core.codec import plain
from port.core.errors import FormatError
from port.core.ranges import Range, merged
from port.games.choose import choose_game
from port.games.doubts import published_findings, published_gaps
from port.games.manager import load_plugins
from port.games.published import TableCheck, claim_of, for_sets
from port.games.read import to_game
from port.rom.image import Program
from port_controls import samples, standin

MARVEL = ("xmcota", "msh", "xmvsf", "mshvsf", "mvsc")
NAMES = (*MARVEL, "vsav", "vsav2", "vhunt2", "sfa3", "sfa2", "ssf2t")
EMPTY = Program(b"", b"", limit=0x100000)
CREDITS = (Path(__file__).parents[2] / "docs" / "credits.md").read_text()


@pytest.fixture(scope="module")
def games():
    plugins = load_plugins().opened()
    assert not plugins.faults
    return plugins.games


def laid_out(pieces, over=bytes(0x400000)):
    data = bytearray(over)
    for at, text in pieces.items():
        data[at : at + len(bytes.fromhex(text))] = bytes.fromhex(text)
    return bytes(data)


def codes(findings):
    return {finding.code for finding in findings}


def only(game, table):
    return attrs.evolve(game, tables=tuple(t for t in game.tables if t.name in table))


@pytest.mark.parametrize("name", NAMES)
def test_each_fact_has_a_credited_source_and_a_catalogued_set(games, name):
    game, sets = games[name], catalogue().sets
    published = game.published
    assert not (game.tables or game.labels or game.reserved or game.revisions)
    assert {sets[table.set].family for table in published.tables} == {name}
    assert {one for fact in published.facts for one in fact.sets} <= set(sets)
    for source in published.sources.values():
        assert re.fullmatch("[0-9a-f]{40}", source.commit or "") or source.note
        assert source.repository in CREDITS or source.note.startswith("MAME")


def test_data_is_read_only_when_wanted():
    plugins = load_plugins()
    assert not set(NAMES) & set(plugins.games)
    opened = plugins.opened(lambda plugin: plugin.name == "msh")
    assert set(NAMES) & set(opened.games) == {"msh"}
    assert [p.name for p in opened.loaded] == [p.name for p in plugins.loaded]


@pytest.mark.parametrize(
    ("family", "published", "cause"),
    [
        ("b", "Published('a')", "families() must name"),
        ("a", "Published('a', chosen=('a',))", "only a ROM can decide"),
    ],
)
def test_a_fault_shows_once_the_data_is_read(tmp_path, monkeypatch, family, published, cause):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"waiting_{family}.py").write_text(
        "import port\nfrom port.games.records import *\nAPI_VERSION = 1\n"
        f"@port.hookimpl\ndef families(): return ['{family}']\n"
        f"@port.hookimpl\ndef games(): return [Game('a', 'A', published={published})]\n"
    )
    plugins = load_plugins([EntryPoint("late", f"waiting_{family}", "portkernel")])
    assert not plugins.faults
    assert cause in plugins.opened().faults[0].cause
    assert not plugins.opened().loaded


def test_a_fact_needs_a_source(games):
    data = plain(games["mvsc"])
    data["published"]["tables"][0]["sources"] = ["hearsay"]
    with pytest.raises(FormatError, match="no source is 'hearsay'"):
        to_game(data, "test")


def test_what_is_unknown_or_disputed_is_left_out_and_named(games):
    game = for_sets(games["vsav"], ["vsavj"], EMPTY)
    used = {table.address for table in game.tables}
    unused = {table.address for table in game.published.tables} - used
    assert unused == {0x0211E4, 0x04FFA8, 0x0BDB7A, 0x0BE3FA}
    assert (game.bank_table, game.reserved) == ("tile_banks", ())
    said = {finding.code: finding.message for finding in published_findings(game, "vsavj.zip")}
    assert "jump_physics (stride 32 in cps2recomp, 48 in VampireSaved)" in said["table_incomplete"]
    assert "box_data" in said["view_inferred"]
    assert "no stride, no view" in next(published_gaps(game)).what


def test_only_a_check_of_the_same_claim_completes_a_table(games):
    [table] = [t for t in games["sfa3"].published.tables if t.name == "normal_moves"]
    place = table.name, table.address
    check = TableCheck(*place, claim_of(table), "confirmed", "", 4, "code_pointer", "data")

    def kinds(*checks):
        game = for_sets(games["sfa3"], ["sfa3"], EMPTY, checks)
        return [t.kind for t in game.tables if t.name == table.name]

    assert kinds(check) == ["code_pointer"]
    assert kinds() == kinds(attrs.evolve(check, claim="stride 8")) == []


@pytest.mark.parametrize(
    ("name", "table", "size", "duration", "picture"),
    [
        ("xmcota", 0x0C14EA, 8, 6, 0),
        ("msh", 0x09E6FE, 32, 2, 4),
        ("xmvsf", 0x08A918, 16, 2, 4),
        ("mshvsf", 0x137476, 16, 2, 4),
        ("mvsc", 0x0E676C, 16, 2, 4),
    ],
)
def test_marvel_frames(games, name, table, size, duration, picture):
    first, second = 0x1004, 0x1004 + size
    pieces = {table + 4: "00001000", 0x1000: "0002 0002", second + size: f"{first:08x}"}
    pieces |= {first + duration: "0005", first + picture: "80002000"}
    pieces |= {second + duration: "8005", second + picture: "00002100"}
    game = only(for_sets(games[name], [name], EMPTY), ["animations"])
    found = walk_fighter(Program.plain(laid_out(pieces)), game, 0x02)
    assert merged(r.range for r in found.records) == (
        Range(0x1000, second + size + 4),
        Range(table + 4, table + 8),
    )
    assert {link.target for link in found.links} == {0x1000, 0x1002, first, 0x2000, 0x2100}
    assert not found.stops


@pytest.mark.parametrize(
    ("name", "set_name", "table", "banks", "strip"),
    [("vsav", "vsavj", 0x0BCEFA, 0x0282D4, 0x44A0), ("vsav2", "vsav2", 0x0D7098, 0x027530, 0x4EA0)],
)
def test_vampire_frames_and_sprite_lists(games, name, set_name, table, banks, strip):
    pieces = {
        table + 4: "00001000",
        banks + 2: "6000",
        0x1000: "0004 0038",
        0x1004: "0500 0000 00002000",  # runs on
        0x101C: "0580 0000 00002020",
        0x1034: "00001004",  # loops
        0x1038: "0500 0000 00002040",
        0x1050: "0500 0000 00002080",
        0x1068: "0540 0000 00002060",  # holds, so nothing follows
        0x1080: "0500 0000 00ffffff",
        0x2000: "0000 0002 1105 00003000 0010 0012",
        0x2020: "0002 0009 0001 00003010 0020 0001 0021 0002",
        0x2040: "0004 0001 0000 0ca0 0f03 00000000",
        0x2060: "000c 0000 0000 0000 000020a0",
        0x2080: "000a",
        0x20A0: "0000 0001 0000 00003000 0077",
    }
    game = only(for_sets(games[name], [set_name], EMPTY), ["animations_0bcefa", "tile_banks"])
    found = walk_fighter(Program.plain(laid_out(pieces)), game, 0x01)
    drawn = {(0x10, 0x1105, 3), (0x12, 0x1105, 3), (0x20, 1, 3), (0x21, 2, 3), (strip, 0xF03, 1)}
    nests = name == "vsav2"  # Vampire Savior has no type 12
    assert {(s.tile, s.attributes, s.bank) for s in found.sprites} - drawn == (
        {(0x77, 0, 3)} if nests else set()
    )
    assert len(found.sprites) == len(drawn) + nests
    assert [(s.at, s.reason) for s in found.stops] == ([] if nests else [(0x2060, "no_case")])


@pytest.fixture(scope="module")
def roms(tmp_path_factory):
    """The sample host's code with mvsc's two tables, as mvsc, as mvscu and as a hack."""
    pieces = {0x0E676C: "00300000" * 23, 0x1C7268: "00300100" * 23}
    pieces[0x300000] = "0002 0002 0000 8005 00300200 00000000 00000000 00300004"
    program = laid_out(pieces, samples.program(samples.HOST))
    folder = tmp_path_factory.mktemp("retail")
    files = {}
    for name, mark in (("mvsc", "00"), ("mvscu", "01"), ("hack", "02")):
        files[name] = standin.files(laid_out({0x3F0000: mark}, program))
        write_folder(folder / name, files[name])
    with (
        standin.catalogued("mvsc", files["mvsc"]),
        standin.catalogued("mvscu", files["mvscu"], "mvsc"),
    ):
        base = port.load(folder / "mvsc")
        with mock.patch.dict(catalogue().sha1, {catalogue().sets["mvsc"].files[0].checksum: "0"}):
            forged = port.load(folder / "mvsc")
        return {
            "forged": forged,
            "mvsc": base,
            "mvscu": port.load(folder / "mvscu", set="mvscu"),
            "unnamed hack": port.load(folder / "hack"),
            "hack": port.load(folder / "hack", hack_of=base),
        }


def test_the_exact_set_gets_its_addresses_and_says_they_are_unverified(roms):
    rom = roms["mvsc"]
    assert (rom.labels["palettes"], rom.labels["load_frame"]) == (0x1C7268, 0x001DFC)
    said = codes(port.identify(rom).findings)
    assert said >= {"facts_unverified", "view_inferred", "view_unpublished"}
    assert port.identify(rom).status == "pass"


def test_another_revision_gets_no_address(roms):
    rom = roms["mvscu"]
    assert (rom.game.fighters[0x06], rom.game.id_offset, rom.labels) == ("Hulk", 0x52, {})
    [finding] = [f for f in rom.findings if f.code == "other_revision"]
    assert "portkernel match mvsc.zip" in finding.next


def test_a_hack_inherits_only_from_a_named_base(roms):
    assert roms["unnamed hack"].game is None
    assert codes(roms["unnamed hack"].findings) == {"modified_program"}
    assert [table.name for table in roms["hack"].game.tables] == ["animations", "palettes"]
    assert "facts_unverified" in codes(roms["hack"].findings)


def test_file_names_give_no_retail_fact(sample_zip):
    rom = port.load(sample_zip(samples.HOST))
    assert (rom.game.name, rom.findings) == ("sample_host", ())
    assert not choose_game(load_plugins(), rom.image, plugin="mvsc").game.tables


def test_the_right_crc_with_another_sha1_is_not_the_game(roms):
    assert roms["forged"].game is None


def test_answers_name_the_missing_format(roms):
    image = attrs.evolve(roms["mvsc"].image, graphics=lambda: b"\xff" * 0x800000)
    rom = attrs.evolve(roms["mvsc"], image=image)
    for result in (
        port.rows(rom, fighter=0x06),
        port.tiles(rom, fighter=0x06),
        port.capacity(rom, donor=rom, fighter=0x06),
    ):
        assert result.status == "not_checked"
        assert any("frame.picture" in gap.what for gap in result.coverage.not_examined)
    # As in a build, data of no format also raises the planner's questions.
    measured = port.measure_port(donor=rom, host=rom, fighter=0x06)
    assert any("frame.picture" in gap.what for gap in measured.coverage.not_examined)
    blockers = {finding.code for finding in measured.findings if finding.severity == "blocker"}
    assert {"data_unexplained", "fighter_incomplete"} <= blockers
