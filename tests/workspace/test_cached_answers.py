"""An answer from the cache equals a fresh one, and any change of its inputs makes a new one."""

import hashlib
import zipfile

import attrs
import pytest

import port
from port.build.sets import write_zip
from port.cli.demo_files import write_demo
from port.cli.main import main
from port.fighters.discovery import run as discovering
from port.workspace.cache import analysis_key, graphics_key
from port.workspace.files import Files
from port_controls.samples import DONOR, HOST

COSTLY = (
    "fighters.discovery.run._follow_id",
    "analysis.match.run._matched",
    "study.fighter.run.study_fighter",
    "study.tables.run.study_tables",
    "study.graphics.art.study_art",
    "space.census._count",
    "space.ram._count",
    "fighters.ownership.claims._settled",
)
QUESTIONS = {
    "measure": lambda d, h: port.measure_port(donor=d, host=h, fighter="Vesper", host_id=8),
    "rebase": lambda d, h: port.rebase(d, host=h, fighter="Vesper"),
    "match": lambda d, h: port.match(d, h),
    "footprint": lambda d, h: port.footprint(d, fighter="Basalt"),
    "tiles": lambda d, h: port.tiles(d, fighter="Vesper", host=h),
    "idtables": lambda d, h: port.idtables(h, d),
    "rows": lambda d, h: port.rows(h, fighter=10),
    "idsafety": lambda d, h: port.idsafety(h, id=10),
    "capacity": lambda d, h: port.capacity(h, tiles=True, ram=True),
}


@pytest.fixture(scope="module")
def games(sample_zip):
    loaded = [port.load(sample_zip(sample)) for sample in (DONOR, HOST)]
    return lambda cache: [attrs.evolve(rom, cache=cache) for rom in loaded]


@pytest.fixture(scope="module")
def cache(games, tmp_path_factory):
    filled = port.Cache(tmp_path_factory.mktemp("cache"))
    roms = games(filled)
    for ask in QUESTIONS.values():
        ask(*roms)
    return filled


def test_cached_answers_equal_fresh_ones_and_repeat_no_analysis(games, cache, monkeypatch):
    roms = games(None)
    fresh = {name: ask(*roms) for name, ask in QUESTIONS.items()}
    # This one was never asked, so it is put together from the cached analyses.
    anew = {"fighter": "Vesper", "host_id": 8, "board": "cps2"}
    port_fit = port.measure_port(donor=roms[0], host=roms[1], **anew)
    for name in COSTLY:
        monkeypatch.setattr(f"port.{name}", lambda *_, name=name: pytest.fail(name))
    for name, ask in QUESTIONS.items():
        assert ask(*games(cache)) == fresh[name], name
    donor, host = games(cache)
    assert port.measure_port(donor=donor, host=host, **anew) == port_fit
    monkeypatch.setattr("port.study.fit.run.port_fit", lambda *_: pytest.fail("measured again"))
    for whole in ("fighters.footprint.run.footprint", "graphics.check.check_tiles"):
        monkeypatch.setattr(f"port.{whole}", lambda *_, **__: pytest.fail("answered again"))
    for name in ("measure", "footprint", "tiles"):
        assert QUESTIONS[name](*games(cache)) == fresh[name]
    assert {"footprint", "match"} < {one.module for one in fresh["rebase"].meta.controls}


def test_a_sets_hash_is_cached_until_a_byte_of_its_archive_changes(tmp_path, monkeypatch):
    def hashed(data):
        write_zip(tmp_path / "set.zip", {"a": data})
        return Files(tmp_path, cache=port.Cache(tmp_path / "c")).set_sha256(tmp_path / "set.zip")

    listings = [f"{hashlib.sha256(data).hexdigest()}  a\n".encode() for data in (b"1", b"2")]
    assert [hashed(b"1"), hashed(b"2")] == [hashlib.sha256(one).hexdigest() for one in listings]
    monkeypatch.setattr("port.workspace.files._hash_set", lambda _: pytest.fail("unpacked again"))
    assert hashed(b"1") == hashlib.sha256(listings[0]).hexdigest()


def test_a_port_is_measured_anew_when_the_hosts_graphics_change(games, cache):
    donor, host = games(cache)
    full = bytes(len(host.image.graphics()))
    other = attrs.evolve(host, image=attrs.evolve(host.image, graphics=lambda: full))
    fits = [QUESTIONS["measure"](donor, each).result.tiles.fits for each in (host, other)]
    assert fits == ["yes", "no"]


def test_the_key_of_packed_graphics_changes_with_one_byte_of_them(sample_zip, tmp_path):
    whole = port.load(sample_zip(HOST))
    part, copy = whole.image.layout.parts("graphics")[0], tmp_path / whole.image.name
    with zipfile.ZipFile(sample_zip(HOST)) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            data = bytearray(old.read(name))
            data[0] ^= name == part.name
            new.writestr(name, data)
    keys = [graphics_key(port.load(path)) for path in (sample_zip(HOST), copy)]
    assert graphics_key(whole) == keys[0] != keys[1]


def test_a_derived_rom_shares_no_entry_with_one_that_was_declared_so(games, cache):
    _, host = games(cache)
    wide = discovering.with_discovered(host)
    sized = (discovering.with_field(host, size=size) for size in (1, 2))
    roms = [host, wide, attrs.evolve(host, game=wide.game), *sized]
    assert len({analysis_key("a", (rom,)) for rom in roms}) == len(roms)


def test_a_check_is_cached_until_anything_that_it_read_changes(cache, tmp_path, monkeypatch):
    write_demo(tmp_path)
    config, note = tmp_path / "builds/vesper.toml", tmp_path / "note.bin"
    config.write_text(config.read_text() + '[binaries.note]\nfile = "note.bin"\n')
    note.write_bytes(b"ab")
    opened = port.open_workspace(tmp_path)
    roms = {name: opened.rom(name, cache=cache) for name in ("donor", "host")}

    def check():
        unused = {name: attrs.evolve(rom) for name, rom in roms.items()}  # with nothing in memory
        return port.check(attrs.evolve(opened, loader=unused.__getitem__), "vesper")

    def cut_the_donors_graphics():
        image = attrs.evolve(roms["donor"].image, graphics=lambda: bytes(128))
        roms["donor"] = attrs.evolve(roms["donor"], image=image)

    seen = [check()]
    with monkeypatch.context() as patch:
        patch.setattr("port.plan.run.make_plan", lambda *_: pytest.fail("planned again"))
        assert check() == seen[0]
    claim = "--claim", "0x8:0x9", "--space", "ids", "--owner", "notes", "--purpose", "x"
    for change in (
        lambda: note.write_bytes(b"abcd"),
        lambda: config.write_text(config.read_text().replace('like = "Ember"', "")),
        cut_the_donors_graphics,
        lambda: main(["ledger", "host", "--root", str(tmp_path), *claim]),
    ):
        change()
        seen.append(check())
        assert (seen[-1].findings, seen[-1].result) != (seen[-2].findings, seen[-2].result)
