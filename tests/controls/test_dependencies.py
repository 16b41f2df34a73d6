"""pyproject.toml names every distribution that the code imports."""

import ast
import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
RUNTIME = SETTINGS["project"]["dependencies"]
CONTROLS = [*RUNTIME, *SETTINGS["project"]["optional-dependencies"]["controls"]]
DEVELOPMENT = [*CONTROLS, *SETTINGS["dependency-groups"]["dev"]]
OWN = {"port", "port_plugins", "port_controls", "fuzz"}
FOR_DEVELOPERS = {"browser.py", "screenshot.py"}  # of the controls' package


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
    providers, undeclared = importlib.metadata.packages_distributions(), set()
    for path in (ROOT / folder).rglob("*.py"):
        allowed = set(map(canonical, DEVELOPMENT if path.name in FOR_DEVELOPERS else declared))
        for name in set(imported_by(path)) - sys.stdlib_module_names - OWN:
            if allowed.isdisjoint(map(canonical, providers.get(name, ()))):
                undeclared.add(f"{name} in {path.relative_to(ROOT)}")
    assert undeclared == set()


def test_py7zr_is_pinned_to_the_version_that_is_tested():
    """rom/sevenzip.py uses its internals."""
    assert f"py7zr=={importlib.metadata.version('py7zr')}" in RUNTIME
