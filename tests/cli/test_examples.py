"""The manual's fenced examples. Each command parses, and runs if the demo has what it needs."""

import functools
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import port
from port.cli.main import build_parser
from port.core.codec import structure
from port.plan.config.build import BuildConfig
from port.workspace.allocations import read_ledger

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
TUTORIAL = "tutorial.md"
PARSER = build_parser()
# A command with one of these words is only parsed. It needs the reader's own files or ids,
# a retail game's fighter, or a window.
THE_READERS = """
    ~/mame/roms game.zip game.bin code.bin old.bin lua.bin frame.bin mvsc.7z xmvsfu.zip vsav2.zip
    boss boss/mvsc.zip first ID Rogue play played/input.inp
"""
# These run elsewhere: the demo is a fixture, CI runs the controls, and tests/material builds Bolt.
RUN_ELSEWHERE = "demo controls bolt/bolt.toml"
# The blocks that a test of their own subject runs or loads, by page and language.
TESTED_ELSEWHERE = {
    (TUTORIAL, "toml"): "cli/test_tutorial.py",
    ("views.md", "python"): "cli/test_notebooks.py",
    ("plugins.md", "python"): "games/test_plugins.py",
    ("plugins.md", "toml"): "games/test_plugins.py",
    ("acceptance.md", "toml"): "records/test_acceptance.py",
    ("hints.md", "toml"): "read/test_hint_files.py",
}


def blocks(page, language=r"\w*"):
    text = PAGES[page].read_text("utf-8")
    found = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", text)
    return [block for kind, block in found if re.fullmatch(language, kind)]


def pages_with(language):
    pages = (page for page in PAGES if blocks(page, language))
    return [page for page in pages if (page, language) not in TESTED_ELSEWHERE]


def commands(page):
    lines = "".join(blocks(page)).replace("\\\n", " ")
    found = re.findall(r"(?m)(?:^ *|^\$ |&& (?:\S*/)?)portkernel (.*?)(?: &&.*)?$", lines)
    return [shlex.split(line, comments=True) for line in found]


def runnable(page):
    """Without what the tutorial runs, unless a later line may need the file that it writes."""
    skipped = {*THE_READERS.split(), *RUN_ELSEWHERE.split()}
    done = [words for words in commands(TUTORIAL) if page == TUTORIAL or "--out" not in words]
    return [words for words in commands(page) if skipped.isdisjoint(words) and words not in done]


@pytest.fixture
def folder(demo, tmp_path, monkeypatch):
    """A copy of the demo, with its sets also under the names that a reader's would have."""
    folder = shutil.copytree(demo[0], tmp_path / "demo")
    with (folder / "port.toml").open("a", encoding="utf-8") as file:
        for entry in port.open_workspace(folder).sets.values():
            copy = Path(shutil.copy(folder / entry.path, folder))
            file.write(f'[sets.{copy.stem}]\npath = "{copy.name}"\nsha256 = "{entry.sha256}"\n')
    monkeypatch.chdir(folder)
    return folder


def test_every_command_parses():
    every = [words for page in PAGES for words in commands(page)]
    for words in every:
        assert PARSER.parse_args(words).run
    used = {word for words in every for word in words}
    assert {*THE_READERS.split(), *RUN_ELSEWHERE.split()} <= used


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.mame] * (page == "rig.md"))
        for page in filter(runnable, PAGES)
    ],
)
def test_the_commands_run(page, cli, folder):
    for words in runnable(page):
        ran = cli(*words)
        assert ran.status in (0, 1), (words, ran.err)


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_runs(page, folder, capsys, monkeypatch):
    cached = functools.partialmethod(port.Workspace.rom, cache=port.Cache())
    monkeypatch.setattr(port.Workspace, "rom", cached)
    for block in blocks(page, "python"):
        exec(block, {})
    printed = {"python.md": "['cps2-turbo', 'cps2-wide', 'cps2x']", "build.md": "mame mvsc"}
    assert printed[page] in capsys.readouterr().out


@pytest.mark.parametrize("page", pages_with("toml"))
def test_the_toml_loads(page, tmp_path):
    """A block may be a whole file, or a part of one."""
    for block in blocks(page, "toml"):
        data = tomllib.loads(block)
        if "claims" in data:
            (tmp_path / "ledgers").mkdir()
            (tmp_path / "ledgers/host.toml").write_text(block)
            assert read_ledger(tmp_path, "host").claims
        elif "sets" in data:
            head = "" if "format" in data else 'format = 1\nsets.host.path = "host.zip"\n'
            (tmp_path / "port.toml").write_text(head + block)
            assert port.open_workspace(tmp_path).sets.keys() >= data["sets"].keys()
        else:
            structure({"format": 1, "host": "host", **data}, BuildConfig, page)


def test_what_is_left_to_another_test_is_read_by_it():
    for (page, language), test in TESTED_ELSEWHERE.items():
        assert blocks(page, language)
        assert page in (ROOT / "tests" / test).read_text("utf-8")
