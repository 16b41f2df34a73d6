"""pyproject.toml names every distribution that the code imports, and imports form no cycle."""

import ast
import functools
import graphlib
import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
RUNTIME = SETTINGS["project"]["dependencies"]
CONTROLS = [*RUNTIME, *SETTINGS["project"]["optional-dependencies"]["controls"]]
DEVELOPMENT = [*CONTROLS, *SETTINGS["dependency-groups"]["dev"]]
OWN = {"port", "port_plugins", "port_controls", "fuzz"}
FOR_DEVELOPERS = {"browser.py", "screenshot.py"}  # of the controls' package


distributions = functools.cache(importlib.metadata.packages_distributions)


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "declared"),
    [("lib", RUNTIME), ("plugins", RUNTIME), ("controls", CONTROLS), ("tests", DEVELOPMENT)],
)
def test_each_import_is_declared(folder, declared):
    providers, undeclared = distributions(), set()
    for path in (ROOT / folder).rglob("*.py"):
        allowed = set(map(canonical, DEVELOPMENT if path.name in FOR_DEVELOPERS else declared))
        for name in set(imported_by(path)) - sys.stdlib_module_names - OWN:
            if allowed.isdisjoint(map(canonical, providers.get(name, ()))):
                undeclared.add(f"{name} in {path.relative_to(ROOT)}")
    assert undeclared == set()


def test_py7zr_is_pinned_to_the_version_that_is_tested():
    """rom/sevenzip.py uses its internals."""
    assert f"py7zr=={importlib.metadata.version('py7zr')}" in RUNTIME


def test_ci_runs_every_default_session():
    text = (ROOT / "noxfile.py").read_text("utf-8")
    default = set(re.findall(r"@nox\.session\ndef (\w+)", text))
    launcher = text[: text.index('if __name__ == "__main__"')]
    assert len(default) >= 6
    assert default <= set(re.findall(r'"(\w+)"', launcher))


def test_no_module_imports_itself_by_way_of_others():
    """import-linter compares siblings, so it misses a cycle through a package's `__init__`."""
    graph = grimp.build_graph("port", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, which names the modules
