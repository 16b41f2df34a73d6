"""`layouts`, drafted formats and the `formats` hint. The linker is the truth."""

import re
import tomllib
from pathlib import Path

import attrs
import pytest

import port
from port.analysis.record_walk import walk_fighter
from port.cli.main import main
from port.fighters.discovery.plugin_draft import draft_plugin
from port.fighters.discovery.run import known_game, with_game
from port.study.graphics.formats import differences
from port_controls.checks.layouts import bare
from port_controls.checks.support.loaded import raw_rom, sample_rom
from port_controls.checks.support.wrong_formats import MISTAKES
from port_controls.inputs.snippets import link_snippet
from port_controls.samples import DONOR, HOST, truth

DOCS = Path(__file__).parents[2] / "docs/layouts.md"


def routine_at(address):
    functions = truth(DONOR).functions.values()
    return next(f.name for f in functions if any(address in span for span in f.code))


def drafted(sample, folder):
    text = draft_plugin(bare(sample_rom(sample)), "mine")["mine_plugin/game.toml"]
    (folder / "game.toml").write_text(text)
    return port.read_game(folder)


def test_inferred_formats_have_readable_names_and_the_linkers_readers():
    found = port.layouts(bare(sample_rom(DONOR))).result
    fields = {(field.format, field.name): field for field in found.fields}
    jump, tile = fields["frame", "jump"], fields["sprite", "tile"]
    assert (jump.at, jump.width, jump.to, jump.given) == (16, 4, "frame", "flags&0x8000==0x8000")
    assert {routine_at(at) for at in jump.instructions} == {"anim_load"}
    assert (tile.meanings, routine_at(tile.instructions[0])) == (("tile",), "blocks_banked")


def test_data_of_no_format_blames_its_own_reader():
    sources = {s.address: s for s in port.layouts(sample_rom(DONOR)).result.sources}
    for name, reader in (("hit_boxes", "attack_test"), ("held_places", "throw_hold")):
        table = truth(DONOR).id_tables[name]
        source = sources[table.address]
        assert (source.format, source.why_not) == (None, "it has rows of unknown number")
        assert routine_at(source.lost_at) == reader


def test_an_address_inside_a_record_shows_that_record():
    rom, known = sample_rom(DONOR), truth(DONOR)
    link = next(k for k in walk_fighter(rom.program, rom.game, 2).links if k.to == "sprite_list")
    [pointer] = (each for each in known.relocations if each.address == link.operand)
    answer = port.layouts(rom, at=pointer.address + 1)
    first = answer.result.records[0]
    assert (first.address, first.format) == (pointer.address - 4, "frame")
    assert f"picture={pointer.target:#08x}" in first.values
    assert all(f"picture={pointer.target:#08x}" in t for t in answer._repr_mimebundle_().values())
    assert next(f for f in answer.result.fields if f.name == "picture").instructions


def test_any_address_of_an_unknown_program_can_be_asked_about():
    source = """lea data:l,a0; move.w (a0)+,d7; 1: movea.l (a0)+,a1; move.w (a1),d0;
        add.w d0,0xff8000; dbra d7,1b; 2: bra.s 2b;
        data: .word 1; .long one,two; one: .word 1; two: .word 2; unread: .word 3"""
    program, at = link_snippet(source.replace(";", "\n"), 0x10000)
    rom = raw_rom(program, 0x10000, [0x10000])
    shown = {record.address for record in port.layouts(rom, at=at["data"]).result.records}
    assert shown == {at["data"], at["data"] + 2, at["data"] + 6, at["one"], at["two"]}
    [source] = port.layouts(rom, at=at["unread"]).result.sources
    assert source.format is None
    assert "no reader" in source.why_not
    assert port.layouts(rom, at=0x10002).result.sources[0].why_not == "it is code"
    assert port.layouts(rom).status == "not_checked"


@pytest.mark.parametrize(
    ("asked", "cause"),
    [({"at": 0xFFFFF0}, "not in the program"), ({"only": "x"}, "no table"), ({"fighter": 3}, "id")],
)
def test_bad_questions_are_refused(asked, cause):
    with pytest.raises(port.PortError, match=cause):
        port.layouts(sample_rom(DONOR), **asked)


def test_a_misplaced_record_is_one_disagreement():
    answer = port.layouts(MISTAKES[1].made_in(sample_rom(DONOR)))
    assert answer.status == "not_checked"
    assert [f.place for f in answer.findings if f.code == "format_disagrees"] == ["frame.next"]


def test_a_format_may_leave_out_what_a_pointer_leads_to():
    partial = attrs.evolve(MISTAKES[0], change={"to": None})
    assert not port.layouts(partial.made_in(sample_rom(DONOR))).findings


def test_a_draft_loads_and_walks_as_the_inferred_formats_do(tmp_path):
    rom, game = bare(sample_rom(DONOR)), drafted(DONOR, tmp_path)
    assert {"animation_list", "frame", "sprite_list", "sprite", "palettes"} <= set(game.records)
    [banks] = (table for table in game.tables if table.name == game.bank_table)
    assert banks.address == truth(DONOR).id_tables["tile_banks"].address
    for id in game.fighters:
        ours, theirs = (walk_fighter(rom.program, g, id) for g in (game, known_game(rom)))
        assert ours.sprites and not ours.stops
        assert {link[:4] for link in ours.links} == {link[:4] for link in theirs.links}
        assert {use[:-1] for use in ours.sprites} == {use[:-1] for use in theirs.sprites}
    assert not port.layouts(with_game(rom, game)).findings
    assert not list(differences(ours, game, drafted(HOST, tmp_path)))


def test_the_manuals_hint_gives_an_address_a_format(tmp_path, sample_zip, capsys):
    [example] = re.findall(r"(?s)```toml\n(.*?)```", DOCS.read_text())
    [hint] = tomllib.loads(example)["sets"]["donor"]["hints"]["formats"]
    example = example.replace("roms/donor/xmvsf.zip", sample_zip(DONOR).as_posix())
    (tmp_path / "port.toml").write_text(f"format = 1\n{example}")
    assert main(["layouts", "donor", "--at", hex(hint["address"]), "--root", str(tmp_path)]) == 0
    words, out = sample_rom(DONOR).program.read(hint["address"], 4, "data"), capsys.readouterr().out
    assert f"stage_colours  0x{words[:2].hex()},0x{words[2:].hex()}" in out
    assert "stage_colours (declared): size 0x80, 1 record in 128 bytes" in out


@pytest.mark.parametrize("reason", ["code", "odd"])
def test_a_hint_where_no_record_can_be_is_not_passed(tmp_path, sample_zip, capsys, reason):
    [example] = re.findall(r"(?s)```toml\n(.*?)```", DOCS.read_text())
    reset = sample_rom(DONOR).program.number(4, 4, "opcode")
    example = example.replace("0x100400", hex(reset if reason == "code" else 0x100401))
    example = example.replace("roms/donor/xmvsf.zip", sample_zip(DONOR).as_posix())
    (tmp_path / "port.toml").write_text(f"format = 1\n{example}")
    main(["layouts", "donor", "--root", str(tmp_path)])
    assert re.search(rf"cannot be read \([\w\s]*{reason}", capsys.readouterr().out)
