import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2]))  # fuzz/ is not installed

from fuzz.world import World


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"))
