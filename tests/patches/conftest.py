import pytest

import port
from port_controls import samples


@pytest.fixture(scope="session")
def both_games(sample_zip):
    """The sample games' paths by id, and a port.toml that pins them."""
    games = {"donor": sample_zip(samples.DONOR), "host": sample_zip(samples.HOST)}
    sets = (
        f'[sets.{name}]\npath = "{path.as_posix()}"\nsha256 = "{port.load(path).image.sha256}"\n'
        for name, path in games.items()
    )
    return games, "format = 1\n" + "".join(sets)
