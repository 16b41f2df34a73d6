import random

import pytest

from port.rom.patches.matches import Wanted, changed_runs


@pytest.mark.parametrize("shortest", [15, 24])
@pytest.mark.parametrize("seed", range(10))
def test_every_planted_run_is_found_whole_and_no_shorter_one(seed, shortest):
    chance = random.Random(seed)
    game, pieces, planted = chance.randbytes(4096), [], set()
    for number in range(60):
        size = chance.randrange(8, 40)
        place = chance.choice([0, len(game) - size, chance.randrange(len(game) - size)])
        # The bytes beside the run differ from the game's.
        head = bytes([game[place - 1] ^ 0xFF]) * chance.randrange(10)
        tail = bytes([game[(place + size) % len(game)] ^ 0xFF]) * chance.randrange(10)
        pieces.append(head + game[place : place + size] + tail)
        if size >= shortest:
            planted.add((number, len(head), size, place))
    assert set(Wanted(pieces).quotes(game, shortest)) == planted


def test_a_changed_run_is_one_across_the_pieces_that_are_compared():
    mib = 1 << 20
    new = bytes(mib - 3) + b"changed" + bytes(mib - 4) + b"added"
    assert changed_runs(bytes(2 * mib), new, gap=1) == [(mib - 3, mib + 4), (2 * mib, 2 * mib + 5)]
