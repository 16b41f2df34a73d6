"""Whole games with nothing declared but their ids, against their plugins and their linkers."""

import attrs
import pytest

import port
from port.analysis.record_walk import walk, walk_fighter, walk_game
from port.boards.cps2.sprites import Block
from port.core.errors import ArgumentError
from port.core.ranges import merged
from port.fighters.contents.run import contents_of
from port.fighters.discovery.run import known_game, with_discovered, with_game
from port.fighters.ownership import material
from port.games.hints import FormatHint, Hints
from port.games.validate import game_faults
from port.graphics.demand import block_of
from port.workspace.hints.files import check_formats
from port_controls.checks.support import ported
from port_controls.second_engine.generator.recipe import FEATURES, Recipe
from port_controls.second_engine.pair import pair_of
from port_controls.second_engine.porter.port_files import PortFiles


def art(program, game, id):
    found = walk_fighter(program, game, id)
    colours = (r for r in found.records if r.format and game.records[r.format].palettes)
    return (
        {(use.address, use.tile, use.attributes, use.bank) for use in found.sprites},
        {(record.start, record.end) for record in colours},
    )


@pytest.mark.parametrize("name", ["donor", "host"])
def test_the_sample_games_need_no_declared_format(name):
    declared, game = ported.workspace().rom(name), known_game(ported.undeclared(name))
    assert game_faults(attrs.evolve(game, inferred=())) == []
    for id in game.cast:
        sprites, palettes = art(declared.program, game, id)
        assert sprites and palettes
        assert (sprites, palettes) == art(declared.program, declared.game, id)
    ours, theirs = (walk_game(declared.program, each).links for each in (game, declared.game))
    assert {link[:3] for link in ours if link.to in game.inferred} >= {
        link[:3] for link in theirs if link.to in declared.game.records and link.origin
    }


def test_a_declared_format_is_checked_against_the_code():
    rom = ported.workspace().rom("donor")

    def warned(**records):
        game = attrs.evolve(rom.game, records={**rom.game.records, **records})
        findings = port.discover(with_game(rom, game)).findings
        return [f.message for f in findings if f.code == "format_contradicted"]

    block, frame = rom.game.records["block"], rom.game.records["frame"]
    assert warned() == []
    [bias] = warned(block=attrs.evolve(block, sprite=attrs.evolve(block.sprite, bias=0)))
    assert "block.code" in bias and "the code adds 0x1800" in bias
    fields = tuple(field for field in frame.fields if field.name != "picture")
    [pointer] = warned(frame=attrs.evolve(frame, fields=fields))
    assert "frame+0x04" in pointer and "follows a pointer" in pointer


def test_sprites_are_inferred_beside_a_declared_sprite_format():
    declared = rom = ported.workspace().rom("donor")
    block = rom.game.records["block"]
    unused = {"block": attrs.evolve(block, sprite=attrs.evolve(block.sprite, bank=1))}
    game = attrs.evolve(rom.game, tables=(), records=unused, bank_table=None)
    game = known_game(attrs.evolve(rom, game=game))
    for id in game.cast:
        assert art(rom.program, game, id) == art(rom.program, declared.game, id)


def test_vesper_gets_the_same_tiles_with_nothing_declared():
    config = ported.entry("vesper", 8)
    plans = ported.whole(config, bare=True), ported.whole(config)
    ours, theirs = ([(edit.tile, edit.data) for edit in plan.tile_edits] for plan in plans)
    assert ours == theirs != []


NAMED_BY_CODE = ("prop_frames", "spawn_lists", "script_calls", "inline_scripts", "script_fields")


@pytest.mark.parametrize("notes", ["bare", "usual"])
def test_props_spawn_lists_and_scripts_get_formats(tmp_path, notes):
    pair = pair_of(Recipe(3, frozenset(NAMED_BY_CODE)))
    rom = PortFiles(pair, tmp_path, notes=notes).save().rom(pair.donor.side.set_name)
    truth, own = pair.donor.truth, material(with_discovered(rom), pair.donor_id)
    contents = contents_of(rom, own, own.ownership)
    named = {truth.labels[f"{pair.fighter}_{part}"] for part in ("prop", "spawns", "script")}
    assert named <= {*contents.named}
    links = {(k.operand, k.target) for k in contents.records.links if k.origin is None}
    spans = merged(record.range for record in contents.records.records)
    linked = (each for each in truth.relocations if any(each.address in span for span in spans))
    assert links == {(each.address, each.target) for each in linked if each.size == 4}
    moved = walk(rom.program, known_game(rom), contents.roots).sprites
    sprites = {each.address for each in truth.sprites if any(each.address in s for s in spans)}
    assert {use.address for use in moved} == sprites != set()


def test_the_second_engine_s_pointers_and_sprites_are_the_linker_s(tmp_path):
    pair = pair_of(Recipe(3, frozenset(FEATURES)))
    rom = PortFiles(pair, tmp_path, notes="bare").save().rom(pair.donor.side.set_name)
    truth, own = pair.donor.truth, material(with_discovered(rom), pair.donor_id)
    contents = contents_of(rom, own, own.ownership)
    walks = own.ownership.walk_of(pair.donor_id), contents.records
    links = {(k.operand, k.target) for w in walks for k in w.links if k.origin is None}
    linked = {(each.address, each.target) for each in truth.relocations if each.size == 4}
    assert links <= linked
    spans = merged(record.range for walk in walks for record in walk.records if record.format)
    assert {link for link in linked if any(link[0] in span for span in spans)} <= links
    drawn = {use.address: block_of(use).tiles() for walk in walks for use in walk.sprites}
    sprites = [each for each in truth.sprites if truth.item_at(each.address).owner == pair.fighter]
    assert len(sprites) > 100
    assert drawn == {each.address: Block(each.tile, each.attributes).tiles() for each in sprites}


@pytest.mark.parametrize(("name", "cause"), [("frames", "not declared"), ("block", None)])
def test_a_hinted_format_must_be_declared(name, cause):
    rom, hints = ported.workspace().rom("donor"), Hints(formats=(FormatHint(0x1000, name),))
    if cause:
        with pytest.raises(ArgumentError, match=cause):
            check_formats(hints, rom.game)
    else:
        walked = attrs.evolve(rom, hints=hints, cache=None).survey
        assert walked.data[0x1000:0x1008].all()
        assert not rom.survey.data[0x1000:0x1008].any()
