import pytest

from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.fighters.ownership import find_ownership, material
from port.fighters.rows import directory_rows


def described(pieces):
    return [(p.range.start, p.range.end, p.kind, p.evidence) for p in pieces]


def test_private_shared_and_engine(build):
    rom = build()
    ann = material(rom, 0)
    assert described(ann.private) == [
        (0x600, 0x610, "code", "measured"),
        (0xA00, 0xA06, "data", "declared"),
        (0xA08, 0xA0E, "data", "declared"),
        (0xB00, 0xB10, "data", "inferred"),
    ]
    assert {piece.borrowers for piece in ann.private} == {(3,)}
    assert [(p.range, p.owners) for p in ann.shared] == [(Range(0x700, 0x704), (0, 1))]
    assert find_ownership(rom, rom.game).is_engine(0x500)


def test_data_that_code_reads_is_the_fighters(build):
    assert any(r.covers(Range(0x640, 0x64C)) for r in material(build(), 2).ranges)


@pytest.mark.parametrize("declared", [{}, {"fighters": {"3": "Alt"}, "newcomers": []}])
def test_a_copy_owns_nothing(build, declared):
    rom = build(**declared)
    copy = material(rom, 3)
    assert (copy.private, copy.alias_of) == ((), 0)
    assert material(rom, 0).size == 44


def test_a_call_through_another_table_does_not_reach_other_fighters(build):
    # Bob dispatches on his opponent's id, through the engine's table.
    rom = build({0x620: "302c0052 e548 41f900000800 20700000 4ed0"})
    assert not material(rom, 1).shared


def test_a_table_of_responses_belongs_to_its_host(build):
    # Cy jumps by his opponent's id, to code of his own.
    code = "302c0052 d040 323b0006 4efb1002 0008 000c 0008 0008 7005 4e75 7006 4e75"
    replies = {"name": "replies", "address": 0x64E, "stride": 2, "kind": "code_offset"}
    rom = build({0x640: code}, tables=[replies | {"view": "opcode", "count": 4}])
    assert material(rom, 2).ranges[0] == Range(0x640, 0x65E)
    assert material(rom, 0).size == 44
    row = directory_rows(rom, 3).result.rows[-1]
    assert (row.verdict, row.host) == ("equal", 2)


def test_a_handler_that_only_a_table_leads_to_goes_with_the_code_before_it(build):
    dispatch = "102e0002 02400001 e548 41f900000900 20700000 4ed0"
    rom = build({0x500: dispatch, 0x900: "00000520 00000610", 0x520: "4e75", 0x610: "7007 4e75"})
    assert (0x610, 0x614, "code", "inferred") in described(material(rom, 0).private)


def test_a_routine_that_the_engine_calls_stays_the_engines(build):
    rom = build({0x500: "4ef900000610", 0x610: "7007 4e75"})
    assert material(rom, 0).ranges[0] == Range(0x600, 0x610)


def test_what_could_not_be_followed_is_a_gap(build):
    found = material(build({0xA22: "00ff0000", 0x640: "206e0010 4ed0"}), 2)
    assert (found.unresolved, found.stops[0].reason) == ((0x644,), "outside")
    assert sum(gap.needed for gap in found.gaps) == 2
    assert material(build(game=None), 0).gaps[0].needed
    with pytest.raises(ArgumentError, match="Ann"):
        material(build(), 9)


def test_ownership_is_found_once_for_one_question(build):
    rom = build()
    first = material(rom, 0).ownership
    assert find_ownership(rom, rom.game, also=[0]) is first
    assert find_ownership(rom, rom.game, also=[0], new=[0]).cast.new == {0}
    assert material(build(), 0).ownership is not first
