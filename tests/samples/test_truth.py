"""The linker's answers are whole, and the games hold the traps that they are meant to."""

import importlib
import struct

import pytest

from port.boards.cps2.cipher import decrypt
from port.core.ranges import Range, merged, total
from port_controls import samples
from port_controls.samples import DONOR, HOST, REVISED_ROWS, SAMPLES, truth
from port_controls.samples.__main__ import plugin_path, refreshed_plugin

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)


@each_sample
def test_each_byte_is_stored_for_its_view(sample):
    known, stored = truth(sample), samples.program(sample)
    views = {"data": stored, "opcode": decrypt(stored, sample.key)}
    plain = samples.assemble(sample).plain
    for piece in known.owned:
        span = slice(piece.range.start, piece.range.end)
        assert views[piece.view][span] == plain[span], piece.name
    assert all(set(stored[run.start : run.end]) == {0xFF} for run in known.padding)
    assert sum(piece.range.size for piece in known.owned) + total(known.padding) == len(stored)
    assert 0.04 < total(known.padding) / len(stored) < 0.15
    assert known.at(sample.key.limit) is None


@each_sample
def test_instructions_tile_the_code_and_every_jump_lands_on_one(sample):
    known = truth(sample)
    assert merged(Range(at, at + size) for at, size in known.instructions.items()) == merged(
        span for function in known.functions.values() for span in function.code
    )
    targets = [target for table in known.jump_tables.values() for target in table.targets]
    for table in known.id_tables.values():
        targets += [table.reader, *(r.target for r in table.rows if table.kind.startswith("code"))]
    assert set(targets) <= set(known.instructions)


@each_sample
def test_relocations_hold_their_targets(sample):
    known, plain = truth(sample), samples.assemble(sample).plain
    assert len(known.relocations) > 700
    for site in known.relocations:
        piece = known.at(site.address)
        origin = site.address if piece.kind == "code" else piece.range.start
        value = int.from_bytes(plain[site.address :][: site.size], signed=True)
        assert value + origin * site.relative == site.target


@each_sample
def test_id_tables_cover_every_kind_and_view(sample):
    tables = truth(sample).id_tables.values()
    kinds = {"code_pointer", "data_pointer", "code_offset", "data_offset", "value", "record"}
    assert {table.kind for table in tables} == kinds
    assert {table.view for table in tables} == {"opcode", "data"}
    assert [table.name for table in tables if table.owner is not None] == ["grips"]


def test_only_the_spare_id_aliases_and_one_table_lacks_it():
    for table in truth(DONOR).id_tables.values():
        assert [row.aliases for row in table.rows] == [None] * 4
    for table in truth(HOST).id_tables.values():
        spare = [] if table.name == "stage_colours" else [HOST.spare_aliases]
        assert [row.aliases for row in table.rows] == [None] * 4 + spare


def test_the_planted_traps():
    donor, host = ({trap.kind for trap in truth(sample).traps} for sample in SAMPLES)
    assert donor & host >= {
        *("near_twin", "tables_back_to_back", "table_after_reader", "table_in_fighter"),
        *("unchecked_jump_table", "data_in_code", "chained_frames", "pointer_lookalike"),
        *("id_mask", "id_bit_set", "live_zeros", "terminator_at_padding", "scroll_only_tiles"),
        *("bank_table", "tile_bias"),
    }
    assert donor - host >= {"type_beyond_host", "watchdog_in_fighter", "giant"}
    assert host - donor == {"spare_id_alias"}


def test_the_engines_differ_as_siblings_do():
    donor, host = truth(DONOR), truth(HOST)
    shared = donor.functions.keys() & host.functions.keys()
    assert all(donor.functions[name].address != host.functions[name].address for name in shared)
    orders = [sorted(shared, key=known.symbols.get) for known in (donor, host)]
    assert orders[0] != orders[1]
    assert donor.fields["id"] == host.fields["id"] == 0x52
    assert len({host.fields[name] - at for name, at in donor.fields.items()}) > 8
    assert len({host.globals[name] - at for name, at in donor.globals.items()}) > 8
    types = donor.jump_tables["object_types"].targets
    own_type = [donor.at(target).owner for target in types].index(DONOR.ordinary)
    assert own_type >= len(host.jump_tables["object_types"].targets)


@each_sample
def test_the_watchdog_instruction_is_in_the_code(sample):
    known, plain = truth(sample), samples.assemble(sample).plain
    watchdog = struct.pack(">3H", *sample.key.watchdog)
    owners = [known.at(at).owner for at in known.instructions if plain[at : at + 6] == watchdog]
    assert owners == ([None, DONOR.ordinary] if sample is DONOR else [None])


def test_the_revised_host_differs_as_listed():
    old, new = truth(HOST), truth(HOST, "revised")
    plains = [samples.assemble(HOST, variant).plain for variant in (None, "revised")]
    found, moved = {}, 0
    for name, table in new.id_tables.items():
        before = old.id_tables[name].rows
        for row in table.rows[len(before) :]:
            found[name, row.id] = "added"
        for was, row in zip(before, table.rows, strict=False):
            moved += was.target != row.target
            if was.owner != row.owner:
                found[name, row.id] = "own_row"
            elif row.target is None and was.data != row.data:
                found[name, row.id] = "value"
            elif name in ("palettes", "hit_boxes", "held_places"):  # these hold no pointers
                size = old.at(was.target).range.size
                if plains[0][was.target :][:size] != plains[1][row.target :][:size]:
                    found[name, row.id] = "record"
    assert found == REVISED_ROWS
    assert moved == 8 * 5


@each_sample
def test_the_plugin_declares_about_half_and_all_of_it_true(sample):
    known = truth(sample).id_tables
    (game,) = importlib.import_module(f"port_plugins.{sample.plugin}").games()
    assert 0.4 < len(game.tables) / len(known) < 0.6
    for table in game.tables:
        real = known[table.name]
        assert (table.stride, table.kind, table.view) == (real.stride, real.kind, real.view)
        assert table.count in (None, real.count)
    assert plugin_path(sample).read_text(encoding="utf-8") == refreshed_plugin(sample)
