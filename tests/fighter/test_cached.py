"""The planner's analyses in the cache. The sample games are analysed once for all these tests."""

import functools
import shutil
import subprocess
from pathlib import Path

import attrs
import pytest

import port
from port.analysis.match import run as matching
from port.analysis.survey import run as surveying
from port.build import background_analysis
from port.core.read import Snapshot
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port.space import census
from port.study.fighter import run as fighter
from port.study.graphics import art
from port.study.tables import run as tables
from port.workspace import cache as reading
from port.workspace.gate import PACKAGE
from port.workspace.source_files import sources_of
from port_controls.checks.support import ported
from port_controls.samples import HOST

VESPER = ported.entry("vesper", HOST.spare)
COSTLY = {
    "run_survey": surveying,
    "study_fighter": fighter,
    "study_tables": tables,
    "study_art": art,
    "_count": census,
}


def inputs(cache, config=VESPER):
    """With games that know nothing yet, as in a new process."""
    workspace = ported.workspace()
    rom = functools.cache(lambda name: attrs.evolve(workspace.rom(name), cache=cache))
    return load_inputs(workspace, "x", Snapshot("x.toml", (ported.HEAD + config).encode()), rom)


def outcome(cache, config=VESPER):
    planned = make_plan(inputs(cache, config))
    assert planned.result.complete
    return attrs.evolve(planned.result, host=None, sets=None), planned.findings, planned.coverage


def same(one, other):
    plans = (attrs.astuple(each[0], recurse=False) for each in (one, other))
    return next(plans) == next(plans) and one[1:] == other[1:]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyses")
    return folder, outcome(port.Cache(folder))


@pytest.fixture
def filled(first, tmp_path):
    return Path(shutil.copytree(first[0], tmp_path / "cache"))


@pytest.fixture
def made(monkeypatch):
    """The names of the costly functions that really run."""
    names = []
    for name, module in COSTLY.items():

        def noted(*given, name=name, real=getattr(module, name)):  # noqa: B008
            names.append(name)
            return real(*given)

        monkeypatch.setattr(module, name, noted)
    return names


def test_a_cached_plan_equals_a_fresh_one_and_analyses_nothing(first, filled, made):
    assert same(outcome(port.Cache(filled)), first[1])
    edited = outcome(port.Cache(filled), VESPER.replace('like = "Ember"', 'like = "Quill"'))
    assert edited[0].edits != first[1][0].edits
    assert not made


def test_damaged_analyses_are_made_again_and_a_reader_mends_nothing(first, filled, made):
    for path in filled.glob("*.analysis"):
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    before = {path: path.read_bytes() for path in filled.iterdir()}
    assert same(outcome(reading.CacheReader(filled)), first[1])
    assert sorted(made) == sorted(COSTLY.keys() - {"run_survey"})
    assert {path: path.read_bytes() for path in filled.iterdir()} == before


def test_all_that_an_analysis_is_made_from_is_in_its_key(monkeypatch):
    donor, host = map(ported.workspace().rom, ("donor", "host"))
    others = [
        attrs.evolve(host, hints=port.Hints(labels={"roster": 0x1000})),
        attrs.evolve(host, game=attrs.evolve(host.game, id_offset=0x54)),
        *(
            attrs.evolve(host, image=attrs.evolve(host.image, **{name: value}))
            for name, value in (("key", bytes(20)), ("name", "a"), ("program", donor.program))
        ),
    ]
    given = [(donor, host), (host, donor), (donor, host, (port.Range(2, 4),))]
    keys = [reading.analysis_key("a", each) for each in (*given, *((donor, o) for o in others))]
    assert reading.analysis_key("a", (donor, attrs.evolve(host))) == keys[0]
    keys.append(reading.analysis_key("b", given[0]))
    monkeypatch.setattr(reading, "PLANNER_SOURCES", ("plan/fighter/*.py",))
    assert len({*keys, reading.analysis_key("a", given[0])}) == len(keys) + 1


def test_the_digest_covers_what_the_analyses_import():
    patterns = (*reading.SOURCES, *reading.PLANNER_SOURCES)
    covered = {path for pattern in patterns for path in PACKAGE.glob(pattern)}
    imported = sources_of([module.__name__ for module in COSTLY.values()])
    assert {PACKAGE / name for name in imported} <= covered


def test_a_second_process_leaves_the_entries_that_the_planner_would(first, tmp_path, monkeypatch):
    started, real = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(real(*a, **k)) or started[-1]
    )
    monkeypatch.setattr(background_analysis, "cores", lambda: 2)

    def work(cache, *, wait=False):
        given = inputs(cache)
        with background_analysis.working_ahead(
            ported.workspace().root, given.config, given.rom("host")
        ):
            assert not wait or started[-1].wait(120) == 0

    work(port.Cache(tmp_path))  # the sample is too small to be worth it
    monkeypatch.setattr(background_analysis, "_MANY_ROUTINES", 0)
    for cache in (None, reading.CacheReader(tmp_path), port.Cache(first[0])):
        work(cache)
    assert not started
    work(port.Cache(tmp_path))
    assert started[0].returncode  # it does not outlive the plan
    work(port.Cache(tmp_path), wait=True)
    left = list(tmp_path.iterdir())
    assert sorted(path.suffix for path in left) == [".analysis"] * 4 + [".survey"]
    assert all(path.read_bytes() == (first[0] / path.name).read_bytes() for path in left)


def test_a_cached_match_answers_as_a_fresh_one(first, monkeypatch):
    def answers(cache):
        roms = (attrs.evolve(ported.workspace().rom(n), cache=cache) for n in ("donor", "host"))
        match = matching.match_engines(*roms)
        lists = match.functions, match.unmatched, match.tables, match.fields, match.differences
        return [list(each) for each in (*lists, match.variables)]

    fresh = answers(None)
    monkeypatch.setattr(matching, "search", None)
    assert answers(port.Cache(first[0])) == fresh
    assert fresh[0]
