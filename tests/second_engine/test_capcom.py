"""The `capcom` features, and the truth about a fighter's data."""

import pytest

from port_controls.second_engine.generator.cast import DONOR, HOST, TICKS
from port_controls.second_engine.generator.design import Design
from port_controls.second_engine.generator.fighter_data import fighter_data
from port_controls.second_engine.generator.games import generate
from port_controls.second_engine.generator.recipe import CAPCOM, USUAL, Recipe, switched
from port_controls.second_engine.judge.play import Round, compare, record

RECIPE = Recipe(1, switched(on=["capcom", "data_class"]))


def test_they_are_off_unless_asked_for():
    assert switched().isdisjoint(CAPCOM)
    assert switched(on=["capcom"]) == USUAL | set(CAPCOM)
    assert switched(on=["tasks"]) == USUAL | {"tasks"}


def played(game, folder):
    """Abel against Dara, whom both games have alike."""
    archive = folder / f"{game.side.set_name}.zip"
    archive.write_bytes(game.archive)
    ignored = ("opp", "owner", "own0", "own1")  # addresses, and the donor's own fields
    rounds = [Round(0, 3, 4)]
    return record(game.side.set_name, archive, game.truth.ram, rounds, picks=True, ignored=ignored)


def values(log, field):
    """All that player 1 has there."""
    at = log.names.index(f"p1.{field}")
    return {int.from_bytes(tick.state[at : at + 2]) for tick in log.ticks.values()}


def check_traces(log, design):
    for field in ("greeting", "handicap", "reach", "recovery", "pose", "taunt"):
        assert values(log, field) == {design.value("Abel", field, 1, 0x4000)}
    assert values(log, "shade") == set(design.values("Abel", ("shade",), 4, 1, 0x4000))
    assert values(log, "tint") == {sum(design.values("Abel", ("tint",), 4, 1, 0x4000))}
    assert values(log, "toggle") == {0, 0x200}
    assert values(log, "far") == {0, 0x200, 0x400}
    for field in ("cue", "prop_time", "scripted", "side"):
        assert len(values(log, field)) > 1
    for field in ("theme", "rival", "special"):
        assert values(log, field) != {0}


@pytest.mark.mame
@pytest.mark.toolchain
def test_both_games_play_alike_and_the_features_leave_their_traces(tmp_path):
    donor, host = (played(generate(RECIPE, side), tmp_path) for side in (DONOR, HOST))
    alike = compare(donor, host)
    assert (alike.same_states, alike.faults) == (TICKS - 1, ())
    check_traces(donor, Design(RECIPE, DONOR))


@pytest.mark.toolchain
def test_a_fighters_data_agrees_with_the_linked_bytes():
    game = generate(RECIPE, DONOR)
    data, labels = fighter_data(game, "Sable"), game.truth.labels

    def word(at):
        return int.from_bytes(game.plain[at : at + 2])

    assert data.offsets
    assert all(word(o.address) == (o.target - o.base) & 0xFFFF for o in data.offsets)
    targets = {link.target for link in (*data.pointers, *data.offsets)}
    named = ("anim_a0", "pic0", "atk", "coda", "called1", "debris1")
    assert {labels[f"Sable_{part}"] for part in named} <= targets
    heads = {labels["Sable_box_words1"], labels["Sable_descriptors1"]}
    assert heads.isdisjoint(pointer.address for pointer in data.pointers)

    biases = {(sprite.tile - word(sprite.address)) & 0xFFFF for sprite in data.sprites}
    assert biases == {0, DONOR.bias}
    tiles = {*game.truth.tiles["Sable"], *game.truth.tiles["Sable portrait"]}
    assert {sprite.tile for sprite in data.sprites} <= tiles

    classes = {n.value for n in data.table_numbers if n.table == labels["classes"]}
    assert classes == set(range(10))
    assert {word(span.start) for span in data.fields} <= set(game.truth.ram.fields.values())
    assert [span.size for span in (*data.palettes, *data.sounds)] == [64, 16]
