import attrs
import pytest

from port.core.errors import ArgumentError
from port.fighters.table_diff import diff_tables
from port.games.declare import declare_tables
from port.ops.support.paging import PageRequest, to_json


def differences(answer):
    return {(r.table, r.id): r.verdict for r in answer.result.rows if r.verdict != "same"}


def test_a_build_against_itself(build):
    answer = diff_tables(build(), build())
    assert (answer.status, answer.result.verdicts) == ("pass", {"same": 16})
    assert [(a.id, a.of, a.before) for a in answer.result.aliases] == [(3, 0, True)] * 3
    assert len(to_json(answer, PageRequest("rows"))["result"]["items"]) == 16


def test_row_22_a_table_that_grew(build):
    old, new = (
        build({0x900: rows}, game=declare_tables(None, [f"t=0x900,value,data,stride=2,count={n}"]))
        for rows, n in (("0001 0002 0003 0004", 4), ("0001 0002 0009 0004 0005", 5))
    )
    answer = diff_tables(old, new)
    assert differences(answer) == {("t", 2): "changed", ("t", 4): "added"}
    assert differences(diff_tables(new, old)) == {("t", 2): "changed", ("t", 4): "missing"}
    assert len(set(answer.meta.inputs.values())) == 2


def test_row_22_a_count_that_leaves_out_a_fighter_blocks(build):
    short = build(tables=[{"name": "speeds", "count": 2}])
    assert diff_tables(short, short).findings[0].code == "table_too_short"


MOVE_BOB, MOVE_CY = {0x804: "00000c00"}, {0x808: "00000c00"}
LOOKS, COLOURS = {0x814: "00000c00"}, {0x824: "00000c00"}


@pytest.mark.parametrize(
    ("changes", "row", "verdict", "compared"),
    [
        (MOVE_BOB | {0xC00: "7002 4eb900000700 4e75"}, ("moves", 1), "relocated", "code"),
        (MOVE_BOB | {0xC00: "7003 4eb900000700 4e75"}, ("moves", 1), "changed", "code"),
        # Alike once addresses are blanked, but it calls or loads something else.
        (MOVE_BOB | {0xC00: "7002 4eb900000500 4e75"}, ("moves", 1), "changed", "code"),
        (MOVE_CY | {0xC00: "7003 41fa0006 3210 4e75 4321"}, ("moves", 2), "changed", "code"),
        (MOVE_CY | {0xC00: "7003 41fa0006 3210 4e75 1234"}, ("moves", 2), "relocated", "code"),
        ({0x64A: "4321"}, ("moves", 2), "changed", "code"),
        (LOOKS | {0xC00: "0003 00000c06 0004 00000000"}, ("looks", 1), "relocated", "structure"),
        (LOOKS | {0xC00: "0003 00000c06 0009 00000000"}, ("looks", 1), "changed", "structure"),
        (LOOKS | {0xC00: "0003 00000c06 0004 00000c00"}, ("looks", 1), "changed", "structure"),
        (LOOKS | {0xC00: "0003 80000c06 0004 00000000"}, ("looks", 1), "changed", "structure"),
        (COLOURS | {0xC00: "f222" * 8}, ("colours", 1), "relocated", "bytes"),
        (COLOURS | {0xC00: "f222" * 7 + "f000"}, ("colours", 1), "changed", "bytes"),
        ({0x824: "00000000"}, ("colours", 1), "changed", "row"),
    ],
)
def test_one_row(build, changes, row, verdict, compared):
    answer = diff_tables(build(), build(changes))
    assert differences(answer) == {row: verdict}
    (found,) = (r for r in answer.result.rows if (r.table, r.id) == row)
    assert (found.compared, found.undecided) == (compared, False)


@pytest.mark.parametrize(
    "changes", [COLOURS | {0xC00: "f222" * 7}, LOOKS | {0xC00: "0003 00ff0000"}]
)
def test_undecidable_is_not_relocated(build, changes):
    answer = diff_tables(build(), build(changes))
    assert list(differences(answer).values()) == ["changed"]
    assert answer.status == "not_checked"


def test_an_edit_to_the_engine_changes_no_row(build):
    assert not differences(diff_tables(build(), build({0x500: "7001"})))


def test_a_half_filled_id_blocks_and_a_finished_one_does_not(build):
    assert diff_tables(build(), build({0x836: "0077"})).status == "blocked"
    assert diff_tables(build(), build(finished=True)).status == "pass"
    assert diff_tables(build(), build({0x830: "0077", 0x836: "0077"})).status == "pass"


@pytest.mark.parametrize(
    "changes",
    [
        {0x82C: "00000c00", 0xC00: "f111" * 8},  # an exact copy of Ann's colours
        {0x82C: "00000c00", 0xC00: "f111" * 7},  # undecided
        {0x81C: "00000c00", 0xC00: "0001 00000c06 0002 00000000"},
        {0x836: "0020"},  # no longer Ann's speed, though it is Bob's
    ],
)
def test_any_row_parted_from_its_fighter_blocks_the_rest(build, changes):
    answer = diff_tables(build(), build(changes))
    assert (answer.status, answer.findings[0].code) == ("blocked", "row_alias")
    assert "still point at Ann" in answer.findings[0].message


def test_a_copy_that_moves_with_its_fighter_passes(build):
    moved = {0x820: "00000c00", 0x82C: "00000c00", 0xC00: "f111" * 8}
    assert diff_tables(build(), build(moved)).status == "pass"


@pytest.mark.parametrize(
    ("table", "changes", "status"),
    [
        ("0x830,value,data,stride=2", {}, "pass"),
        ("0x830,value,data,stride=2", {0x836: "0077"}, "not_checked"),
        ("0x820,data_pointer,data", {0xB30: "0000"}, "not_checked"),
    ],
)
def test_rows_that_no_count_vouches_for(build, table, changes, status):
    game = declare_tables(attrs.evolve(build().game, tables=()), [f"t={table}"])
    old, new = (build(edits, finished=True, game=game) for edits in ({}, changes))
    answer = diff_tables(old, new)
    assert answer.status == status
    places = [f.message for f in answer.findings if f.code == "skipped_rows_differ"]
    assert ["t[0x03]" in message for message in places] == [True] * bool(changes)


def test_a_fighter_that_becomes_an_alias_is_reviewed(build):
    answer = diff_tables(build(), build({0x824: "00000b20"}))
    assert [(a.table, a.id, a.of) for a in answer.result.aliases if not a.before] == [
        ("colours", 1, 2)
    ]
    assert ("row_alias", "review") in [(f.code, f.severity) for f in answer.findings]


def test_what_is_declared_for_one_build_only_is_not_checked(build):
    extra = {"name": "x", "address": 0x900, "stride": 1, "kind": "value", "view": "data"}
    assert diff_tables(build(), build(tables=[extra])).status == "not_checked"
    assert diff_tables(build(), build(tables=[extra]), tables=["moves"]).status == "pass"
    assert diff_tables(build(), build(game=None)).status == "not_checked"
    with pytest.raises(ArgumentError, match="no table is named"):
        diff_tables(build(), build(), tables=["y"])
