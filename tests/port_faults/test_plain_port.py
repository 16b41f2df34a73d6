"""The port that the other cases in this folder vary."""

import pytest

pytestmark = pytest.mark.toolchain


def test_each_fighter_plays_as_in_its_own_game(pair):
    games = pair("START; CODE; bra.s start; OWN")
    port = games.port()
    assert port.open == []
    assert port.built.run("start", 3) == games.donor.run("start", 2) != games.host.run("start", 3)
    for id in (0, 1):
        assert port.built.run("start", id) == games.host.run("start", id)
