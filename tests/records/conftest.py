import json

import pytest

from port.cli import main
from port_controls.checks.support.ledgers import Project


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and the JSON or else the words that were printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main.main(words)
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words else " ".join((out + err).split())

    return run


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, ["walk", "throw"])


@pytest.fixture
def accepted(project):
    """Both lanes are closed by the run `good`."""
    project.run("good", ["walk", "throw"])
    project.review("good", "walk", "throw")
    assert project.judge().status == "pass"
    return project
