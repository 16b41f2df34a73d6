import copy
import shutil

import pytest

from port_controls.checks.support.misleading import Misleading

LANES = ("jab", "kick", "throw", "super", "ending")


@pytest.fixture(scope="session")
def accepted(tmp_path_factory):
    return Misleading(tmp_path_factory.mktemp("accepted"), LANES)


def copied(project, root):
    other = copy.deepcopy(project)
    other.root = shutil.copytree(project.root, root)
    for name in ("candidate", "contract", "ledger"):
        setattr(other, name, root / getattr(project, name).relative_to(project.root))
    return other


@pytest.fixture
def project(accepted, tmp_path):
    """Built, with every lane closed. A test may change it."""
    return copied(accepted, tmp_path / "project")


@pytest.fixture(scope="session")
def blocked(accepted, tmp_path_factory):
    """Its notes still say that it is done. No test may change it."""
    project = copied(accepted, tmp_path_factory.mktemp("blocked") / "project")
    project.move_on()
    project.break_config()
    return project
