import inspect
import re
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from port.fighters.discovery.plugin_draft import _PROJECT
from port.games import hooks
from port.games.manager import load_plugins

DOCS = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
HEAD = "from port.games.hooks import hookimpl\nfrom port.games.records import *\n"


def source(body, version=1):
    return f"{HEAD}API_VERSION = {version}\n@hookimpl\ndef games():\n    {body}\n"


GOOD = source("return [Game('good', 'Good', {'r1': 'a' * 64})]")


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def install(name, text):
        modules.append(module := f"plugin_under_test_{len(modules)}")
        (tmp_path / module).mkdir()
        (tmp_path / module / "__init__.py").write_text(text)
        return EntryPoint(name, module, hooks.GROUP)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import not_installed_anywhere", "not_installed_anywhere"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "no API version"),
        ("API_VERSION = 1", "no hook"),
        (source("return []", version=99), "API 99"),
        (source("return 1 / 0"), "ZeroDivisionError"),
        (source("yield Game('x', 'X'); raise KeyError"), "KeyError"),
        (source("pass"), "no game"),
        (source("return Game('x', 'X')"), "list of Game"),
        (source("return [Game('x', 'X', id_step='two')]"), "id_step"),
        (source("return [Game('x', 'X', bank_table='gone')]"), "gone"),
        (source("return [Game('x', 'X')] * 2"), "twice"),
        (source("return [Game('good', 'Twin')]"), "taken by the plugin good"),
        (source("return [Game('x', 'X', {'r': 'a' * 64})]"), "revision aaaa"),
        (source("return []").replace("games()", "gmaes()"), "gmaes"),
        (source("return []").replace("games()", "games(rom)"), "rom"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_load(install, text, cause):
    last = install("zed", source("return [Game('zed', 'Z')]"))
    plugins = load_plugins([install("poor", text), last, install("good", GOOD)])
    assert list(plugins.games) == ["good", "zed"]
    (fault,) = plugins.faults
    assert (fault.plugin, fault.refused) == ("poor", True)
    assert cause in fault.finding.message


def test_a_repeated_entry_point_name_is_refused(install):
    other = source("return [Game('other', 'O')]")
    plugins = load_plugins([install("good", GOOD), install("good", other)])
    assert list(plugins.games) == ["good"]
    assert "plugin name good" in plugins.faults[0].cause


def test_printing_is_caught(install, capsys):
    plugins = load_plugins([install("good", GOOD + "print('hello')")])
    assert not capsys.readouterr().out
    assert list(plugins.games) == ["good"]
    assert "hello" in plugins.faults[0].cause


def test_the_documented_plugin_loads(install, tmp_path):
    entry = install("mine", re.search(r"```python\n(.*?)```", DOCS, re.S)[1])
    (tmp_path / entry.value / "game.toml").write_text(
        re.search(r"```toml\n(# game\.toml.*?)```", DOCS, re.S)[1]
    )
    plugins = load_plugins([entry])
    assert not plugins.faults
    assert plugins.games["mygame"].tables


def test_the_documented_project_is_the_one_that_is_drafted():
    written = tomllib.loads(re.search(r"```toml\n(# pyproject\.toml.*?)```", DOCS, re.S)[1])
    names = {"name": "mygame", "project": "mygame", "package": "mygame_plugin"}
    assert written == tomllib.loads(_PROJECT.format(group=hooks.GROUP, **names))
    assert {"name", "version"} <= written["project"].keys()


def test_every_hook_is_documented():
    specs = [f for f in vars(hooks).values() if hasattr(f, f"{hooks.GROUP}_spec")]
    assert specs
    for spec in specs:
        assert re.sub(r"\b(\w+\.)+", "", f"{spec.__name__}{inspect.signature(spec)}") in DOCS


def test_the_installed_plugins_are_sound():
    plugins = load_plugins()
    assert not plugins.faults
    assert {"sample_donor", "sample_host"} <= {plugin.name for plugin in plugins.loaded}
