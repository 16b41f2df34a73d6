import shutil
from pathlib import Path

import pytest


@pytest.fixture
def root(tmp_path):
    """A copy of the samples, so that no test can change one."""
    return shutil.copytree(Path(__file__).with_name("samples"), tmp_path / "samples")
