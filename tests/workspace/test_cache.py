"""A cached survey is the fresh one, and no state of the cache changes an answer."""

import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest

import port
from port.analysis.survey import run
from port.cli.main import main
from port.games.manager import load_plugins
from port.rom.image import Image, Program
from port.server.rom_cache import RomCache
from port.workspace import cache as reading
from port.workspace.cache_codec import pack, unpack
from port.workspace.gate import PACKAGE
from port.workspace.source_files import sources_of
from port_controls.samples import HOST

CODE = bytes.fromhex("6100 0004 4e75 7001 4e75") + bytes(0x100)


def assert_same(a, b):
    if isinstance(b, np.ndarray):
        assert a.dtype == b.dtype and np.array_equal(a, b)
    elif attrs.has(type(b)):
        assert type(a) is type(b)
        for field in attrs.fields(type(b)):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(b, Mapping):
        assert_same(tuple(a.items()), tuple(b.items()))
    elif isinstance(b, tuple):
        assert type(a) is tuple
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    else:
        assert a == b and (type(a) is type(b) or isinstance(b, np.generic))


def small(cache, entry=0x1000):
    image = Image("a.bin", "raw", Program.plain(CODE, 0x1000), "")
    return port.Rom(image, hints=port.Hints(entries=(entry,)), cache=cache)


@pytest.fixture
def runs(monkeypatch):
    """Grows by one with each survey that is really made."""
    made, real = [], run.run_survey
    monkeypatch.setattr(run, "run_survey", lambda *given: made.append(1) or real(*given))
    return made


def test_a_cached_survey_equals_a_fresh_one_and_holds_no_rom(sample_zip, tmp_path, runs):
    fresh, cached = (port.load(sample_zip(HOST), cache=port.Cache(tmp_path)) for _ in range(2))
    assert fresh.survey.jump_tables and fresh.survey.causes
    assert_same(cached.survey, fresh.survey)
    assert len(runs) == 1 and cached.survey.program is cached.program
    (stored,) = (path.read_bytes() for path in tmp_path.iterdir())
    offsets = fresh.survey.starts[::50].tolist()
    for view in (fresh.program.data, fresh.program.opcodes):
        assert not any(view[at : at + 16] in stored for at in offsets)


@attrs.frozen
class Later:
    spans: Mapping[str, tuple[port.Range | None, ...]]
    grid: np.ndarray
    anything: object = None


def test_fields_that_a_survey_may_gain_are_kept_or_refused():
    record = Later({"a": (port.Range(1, 2), None), "b": ()}, np.array([[-1, 1 << 40]]), {1.5})
    assert_same(unpack(memoryview(pack(record, None)), Later, None), record)
    for strange in (b"ROM", print, np.array([None])):
        with pytest.raises(TypeError, match="cannot be packed"):
            pack(attrs.evolve(record, anything=strange), None)
    with pytest.raises(KeyError, match="Hints"):  # no annotation mentions it
        unpack(memoryview(pack(attrs.evolve(record, anything=port.Hints()), None)), Later, None)


def test_all_that_a_survey_is_made_from_is_in_its_key(monkeypatch):
    rom = small(None)
    changes = [{"opcodes": CODE[::-1]}, {"data": CODE[::-1]}, {"base": 0}, {"entries": (0x1006,)}]
    programs = [attrs.evolve(rom.program, **change) for change in changes]
    others = [attrs.evolve(rom, image=attrs.evolve(rom.image, program=p)) for p in programs]
    others += [small(None, 0x1006), attrs.evolve(rom, game=port.Game("a", "A"))]
    keys = [reading.key_of(each) for each in (rom, *others)]
    assert reading.key_of(small(None)) == keys[0]
    monkeypatch.setattr(reading, "source_digest", lambda: "edited")
    assert len({*keys, reading.key_of(rom)}) == len(keys) + 1


def test_the_digest_covers_what_the_survey_imports():
    covered = {path for pattern in reading.SOURCES for path in PACKAGE.glob(pattern)}
    assert {PACKAGE / name for name in sources_of(["port.analysis.survey.run"])} <= covered


@pytest.mark.parametrize(
    "damage", [lambda d: b"", lambda d: d[:-9], lambda d: d[:-1] + bytes([d[-1] ^ 1])]
)
def test_a_damaged_entry_is_made_again(tmp_path, runs, damage):
    fresh = small(port.Cache(tmp_path)).survey
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert_same(small(port.Cache(tmp_path)).survey, fresh)
    assert len(runs) == 2


def test_one_entry_cannot_pass_for_another(tmp_path):
    assert len(small(port.Cache(tmp_path)).survey.starts) == 4
    other = small(port.Cache(tmp_path), 0x1006)
    next(tmp_path.iterdir()).rename(tmp_path / f"{reading.key_of(other)}.survey")
    assert_same(other.survey, small(None, 0x1006).survey)


def test_a_folder_that_cannot_be_made_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert_same(small(port.Cache(tmp_path / "file" / "cache")).survey, small(None).survey)


def test_the_longest_unused_go_and_other_files_stay(tmp_path):
    def ask(entry, limit=1 << 20):
        rom = small(port.Cache(tmp_path, limit), entry)
        assert entry in rom.survey.starts
        return tmp_path / f"{reading.key_of(rom)}.survey"

    mine, draft = tmp_path / "mine.survey", tmp_path / ".0123456789ab.part"
    for path in (mine, draft):
        path.write_bytes(bytes(9000))
        os.utime(path, (0, 0))
    first, _ = ask(0x1000), ask(0x1006)
    ask(0x1000)
    third = ask(0x1008, limit=first.stat().st_size * 5 // 2)
    assert set(tmp_path.iterdir()) == {mine, first, third}


def test_writers_and_trimmers_at_once(tmp_path):
    entries = [0x1000, 0x1006, 0x1008] * 6
    fresh = {entry: small(None, entry).survey for entry in set(entries)}
    one = fresh[0x1000]
    cache = port.Cache(tmp_path, len(reading.entry("", one, one.program)) * 3 // 2)
    with ThreadPoolExecutor(6) as pool:
        surveys = pool.map(
            lambda entry: cache.survey(small(None, entry), lambda: fresh[entry]), entries
        )
        for entry, survey in zip(entries, surveys, strict=True):
            assert_same(survey, fresh[entry])
    assert not list(tmp_path.glob("*.part"))


def test_commands_write_it_and_the_server_only_reads(tmp_path, monkeypatch, capsys, runs):
    folder, rom = tmp_path / "cache", tmp_path / "a.bin"
    monkeypatch.setenv(reading.FOLDER_VARIABLE, str(folder))
    rom.write_bytes(CODE)
    (tmp_path / "port.toml").write_text(
        'format = 1\n[sets.a]\npath = "a.bin"\nboard = "raw"\nbase_address = "0x1000"\n'
    )

    def command(name, *more):
        main([name, "a", "--root", str(tmp_path), "--json", *more])
        return json.loads(capsys.readouterr().out)["result"]

    def served():
        return RomCache(tmp_path, (), load_plugins(), reading.CacheReader()).rom("a").survey

    uncached, fresh = command("survey", "--no-cache"), served()
    assert len(runs) == 2 and not folder.exists()
    assert command("survey") == command("survey") == uncached
    command("capacity")
    assert_same(served(), fresh)
    assert len(runs) == 3
    command("survey", "--no-cache")
    assert len(runs) == 4
