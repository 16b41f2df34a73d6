"""A moved fighter draws the painter's own tiles, by the host's bias and its new bank row."""

import re
import struct
import tomllib

import attrs
import numpy as np
import pytest

from port.analysis.record_walk import walk_fighter
from port.boards.cps2.graphics import decode_tiles
from port.core.ranges import Range, total, without
from port.games.hints import Hints
from port.games.records import Field
from port.plan.config.fighter import FighterEntry
from port.plan.config.fighter import faults as fighter_faults
from port.workspace.allocations import Claim
from port_controls.samples import DONOR, HOST
from port_controls.samples.art.sheets import fighter_sheet

VESPER, TOCK, JUNIPER, BASALT = 0x02, 0x00, 0x04, 0x06


def entry(fighter=VESPER, more="", name="new", id=0x08):
    return f'[fighters.{name}]\ndonor = "donor"\nfighter = {fighter}\nid = {id}\n{more}\n'


def written(draft):
    return {
        edit.tile + n: pens
        for edit in draft.tile_edits
        for n, pens in enumerate(decode_tiles(edit.data))
    }


def bank_row(draft, id=0x08):
    return int.from_bytes(draft.read(draft.host.labels["tile_banks"] + id, 2, "opcode"))


def draws_its_paintings(draft, name="new", bank=None, bias=HOST.tile_bias):
    """Does as the host's engine does with each moved record, and compares with the painter."""
    newcomer, tiles = draft.newcomers[name], written(draft)
    if bank is None:
        word = bank_row(draft, newcomer.host_id)
        bank = word >> 13 & 3 | word >> 10 & 4
    painted = fighter_sheet(DONOR.fighter(newcomer.donor_id)).blocks
    blocks = {block.tile & 0xFFFF: block for block in painted}
    for use in walk_fighter(newcomer.donor.program, newcomer.donor.game, newcomer.donor_id).sprites:
        code, attributes = struct.unpack(">HH", draft.read(newcomer.moved(use.address), 4))
        block, first = blocks[use.tile], bank << 16 | code + bias & 0xFFFF
        assert attributes == block.attributes
        assert first % 16 + block.pens.shape[1] <= 16
        for row, column in np.ndindex(block.pens.shape[:2]):
            assert np.array_equal(tiles[first + 16 * row + column], block.pens[row, column])
    return True


def with_sprite(rom, **changes):
    block = rom.game.records["block"]
    return {
        **rom.game.records,
        "block": attrs.evolve(block, sprite=attrs.evolve(block.sprite, **changes)),
    }


def line_in(finding):
    """The TOML that a blocker offers."""
    line = re.search(r"\w+ = (\[[^]]*\]|\"[^\"]*\"|\d+)", finding.next)[0]
    assert tomllib.loads(line)
    return line


@pytest.mark.parametrize("fighter", [VESPER, TOCK, JUNIPER])
def test_a_fighter_goes_into_tiles_that_the_host_leaves_free(plan, donor, fighter):
    draft = plan(entry(fighter))
    assert draft.findings == []
    assert draws_its_paintings(draft)
    assert without(draft.claims.taken("tiles"), HOST.free_tiles) == ()
    for edit in draft.tile_edits:
        assert edit.source.set == "donor"
        assert donor.image.graphics()[edit.source.start * 128 :][: len(edit.data)] == edit.data
    assert all(edit.source for edit in draft.edits if edit.purpose == "new")


def test_two_fighters_stay_put_when_a_third_party_arrives_or_their_order_changes(plan):
    two = [entry(), entry(TOCK, name="other", id=0x06)]
    first = plan("".join(two))
    assert draws_its_paintings(first)
    assert draws_its_paintings(first, "other")
    assert len(written(first)) == sum(len(edit.data) // 128 for edit in first.tile_edits)
    places = lambda draft: sorted((e.purpose, e.tile) for e in draft.tile_edits)  # noqa: E731
    assert places(plan("".join(two[::-1]))) != places(first)
    again = plan("".join(two[::-1]), claims=first.claims.made)
    assert (places(again), again.findings) == (places(first), [])
    assert sorted(again.claims.made) == sorted(first.claims.made)


def test_blocks_are_kept_whole_between_the_claims_of_others(plan):
    fences = [Claim("tiles", at, at + 8, "them", "art") for at in range(0xC040, 0xC500, 0xA0)]
    draft = plan(entry(more="host_bank = 0"), claims=fences)
    assert draws_its_paintings(draft)
    assert len({edit.tile - edit.source.start for edit in draft.tile_edits}) > 1
    assert not any(tile in fence.range for fence in fences for tile in written(draft))
    again = plan(entry(more="host_bank = 0"), claims=[*fences, *draft.claims.made])
    assert again.tile_edits == draft.tile_edits


def test_the_giant_is_refused_with_the_line_that_builds_him(plan):
    refused = plan(entry(BASALT))
    finding = refused.said["tiles_do_not_fit"]
    needed = len(fighter_sheet(DONOR.fighter(BASALT)).tiles)
    count, free, short = (int(n.replace(",", "")) for n in re.findall(r"\d,\d+", finding.message))
    assert (count, short, refused.tile_edits) == (needed, needed - free, [])
    assert 0 <= total(HOST.free_tiles) - free <= 32 * len(HOST.free_tiles)  # rows beside art
    draft = plan(f"{line_in(finding)}\n{entry(BASALT)}")
    assert list(draft.said) == ["needs_enlarged_board"]
    assert "No emulator" in draft.said["needs_enlarged_board"].message
    assert (bank_row(draft), min(written(draft))) == (0x1000, 0x40000)
    assert draws_its_paintings(draft)
    assert any("no mask drops Y bit 12" in line for line in draft.examined)
    assert not any(gap.needed for gap in draft.gaps)


def test_a_fighter_who_fits_keeps_to_stock_banks_and_cps2x_has_its_own_bit(plan):
    assert plan(f'board = "cps2-turbo"\n{entry()}').findings == []
    draft = plan(f'board = "cps2x"\n{entry(more="host_bank = 4")}')
    assert (bank_row(draft), draft.said["list_end_differs"].severity) == (0x8000, "review")


def with_code(rom, altered, old, new):
    """The ROM with one run of instructions replaced, and where."""
    old, program = bytes.fromhex(old), rom.program
    assert program.opcodes.count(old) == 1
    changed = attrs.evolve(program, opcodes=program.opcodes.replace(old, bytes.fromhex(new)))
    image = attrs.evolve(rom.image, program=changed)
    return altered(rom, image=image), program.opcodes.index(old)


def test_a_host_that_masks_bit_18_away_blocks_until_it_is_patched(plan, host, altered):
    # or.w bank(a6),d1; addi.w #bias,d2  becomes  or.w bank(a6),d1; andi.w #$63ff,d1
    masking, at = with_code(host, altered, "826e0026 06422400", "826e0026 024163ff")
    text = f'board = "cps2-wide"\n{entry(more="host_bank = 4")}'
    draft = plan(text, host=masking)
    assert draft.blockers == ["bank_bit_dropped"]
    assert f"{at + 4:#08x}" in draft.said["bank_bit_dropped"].message
    widen = lambda draft: draft.patch("mask", at + 6, b"\x73\xff", "opcode")  # noqa: E731
    assert plan(text, host=masking, step=widen).blockers == []
    # lsr.w #1,d1; nop
    shifting, _ = with_code(host, altered, "826e0026 06422400", "826e0026 e2494e71")
    assert any(gap.needed and "lost" in gap.why for gap in plan(text, host=shifting).gaps)


def test_a_bank_that_moved_code_sets_must_be_settled(plan, donor, altered):
    # move.w bank(a6),bank(a4)  becomes  move.w #$6000,bank(a4)
    setting, at = with_code(donor, altered, "396e00200020", "397c60000020")
    records = walk_fighter(donor.program, donor.game, VESPER).records
    ours = without([Range(at, at + 6), *(r.range for r in records if r.format)], [])
    finding = plan(entry(), donor=setting, copied=ours).said["bank_hard_coded"]
    assert f'"{at:#08x}" = "follow"' in finding.next
    settled = f'host_bank = 2\nbank_stores."{at:#08x}" = "follow"'
    draft = plan(entry(more=settled), donor=setting, copied=ours)
    assert draft.findings == []
    assert draft.read(draft.newcomers["new"].moved(at + 2), 1) == b"\x40"
    assert plan(entry(more=settled)).blockers == ["unknown_bank_store"]


def test_a_format_with_a_fixed_bank_is_seated_there(plan, host, altered):
    fixed = altered(host, records=with_sprite(host, bank=2, bias=0xB000))  # codes wrap round
    draft = plan(entry(), host=fixed)
    assert draws_its_paintings(draft, bank=2, bias=0xB000)
    assert bank_row(draft) == 0x4000 and "fighters.new.bank" not in {e.purpose for e in draft.edits}
    scroll = altered(host, records=with_sprite(host, bank=1))
    finding = plan(entry(), host=scroll).said["tiles_do_not_fit"]
    assert "bank 1, which they must use" in finding.message
    kept = plan(entry(more=line_in(finding)), host=scroll)
    assert (list(kept.said), kept.tile_edits) == (["sprites_kept"], [])


def test_tiles_that_the_host_has_in_a_fixed_bank_are_not_copied(plan, donor, host, altered):
    ours = altered(donor, records=with_sprite(donor, bank=3))
    image = attrs.evolve(host.image, graphics=donor.image.graphics)
    draft = plan(
        entry(), donor=ours, host=altered(host, image=image, records=with_sprite(host, bank=3))
    )
    use = walk_fighter(donor.program, donor.game, VESPER).sprites[0]
    code = int.from_bytes(draft.read(draft.newcomers["new"].moved(use.address), 2))
    assert (draft.findings, draft.tile_edits, code + HOST.tile_bias) == ([], [], use.tile)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("palette_pair", {"size": 0x80}),
        ("block", {"fields": (Field("code", 6, "u16"), Field("attributes", 4, "u16"))}),
        ("frame", {"view": "opcode"}),
        ("sprite_list", {"fields": ()}),
    ],
)
def test_formats_that_differ_block_until_accepted(plan, host, altered, name, change):
    records = {**host.game.records, name: attrs.evolve(host.game.records[name], **change)}
    other = altered(host, records=records, tables=host.game.tables[2:])
    draft = plan(entry(), host=other)
    assert draft.blockers == ["formats_differ"]
    assert line_in(draft.said["formats_differ"]) == f'accept_formats = ["{name}"]'
    accepted = plan(entry(more=f'accept_formats = ["{name}"]'), host=other)
    assert accepted.said["formats_differ"].severity == "warning"


def test_records_and_palettes_that_stay_behind_block(plan, donor):
    records = walk_fighter(donor.program, donor.game, VESPER).records
    for left, word in (("block", "sprite records"), ("palette_pair", "palettes")):
        copied = without((r.range for r in records if r.format not in (None, left)), [])
        assert word in plan(entry(), copied=copied).said["art_left_behind"].message


def test_banks_that_nobody_declares_are_asked_for(plan, donor, host, altered):
    unbanked = altered(donor, bank_table=None)
    assert plan(entry(), donor=unbanked).blockers == ["bank_unknown"]
    assert draws_its_paintings(plan(entry(more="donor_bank = 3"), donor=unbanked))
    bare = altered(host, bank_table=None)
    finding = plan(entry(), host=bare).said["no_bank_table"]
    draft = plan(entry(more=line_in(finding)), host=bare)
    assert list(draft.said) == ["bank_not_written"]
    assert draws_its_paintings(draft, bank=0)


def test_without_a_sprite_format_ranges_keep_their_codes(plan, donor, host, altered):
    bare = altered(donor, records=with_no_sprites(donor))
    assert plan(entry(), donor=bare).blockers == ["tiles_unknown"]
    assert list(plan(entry(more="tiles = []"), donor=bare).said) == ["no_tiles_copied"]
    given = 'tiles = ["0x35000:0x35340"]'
    assert "tile_shift" in plan(entry(more=given), donor=bare).said["tiles_do_not_fit"].next
    # The host's bias less the donor's, in a bank where that place is free.
    shift = f"tile_shift = {HOST.tile_bias - DONOR.tile_bias}"
    draft = plan(f'board = "cps2-wide"\n{entry(more=f"{given}{chr(10)}{shift}")}', donor=bare)
    assert set(draft.said) == {"tile_codes_not_rewritten", "needs_enlarged_board"}
    draft.newcomers["new"] = attrs.evolve(draft.newcomers["new"], donor=donor)
    assert draws_its_paintings(draft)
    missing = plan(f'board = "cps2-wide"\n{entry(more=given.replace("0x3", "0x4"))}', donor=bare)
    assert missing.blockers == ["tiles_absent"]


def with_no_sprites(rom):
    return {name: attrs.evolve(each, sprite=None) for name, each in rom.game.records.items()}


def test_reserved_tiles_are_left_alone(plan, host, altered):
    careful = altered(host, hints=Hints(reserved_tiles=(Range(0xC000, 0xC400),)))
    draft = plan(entry(), host=careful)
    assert bank_row(draft) == 0x4000
    assert draws_its_paintings(draft)


def test_the_faults_of_an_entry():
    wrong = FighterEntry(
        donor="donor", fighter=0, id=8, tiles=(Range(5, 5),), tile_shift=8, host_bank=8
    )
    keys = [fault.partition(":")[0] for fault in fighter_faults(wrong, "host", {})]
    assert keys == ["host_bank", "tiles[0]", "tile_shift"]
