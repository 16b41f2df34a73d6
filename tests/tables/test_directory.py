import pytest

from port.core.errors import ArgumentError
from port.fighters.rows import directory_rows
from port.games.declare import declare_tables
from port.ops.support.paging import to_json


def verdicts(answer):
    return {row.table: (row.verdict, *row.whose) for row in answer.result.rows}


def uncounted(*names):
    return [{"name": name, "count": None} for name in names]


@pytest.mark.parametrize("id", [0, 1, 2])
def test_the_cast_raises_no_alarm(build, id):
    answer = directory_rows(build(), id)
    assert (answer.status, answer.findings) == ("pass", ())
    assert "not declared" in answer.coverage.not_examined[0].what


@pytest.mark.parametrize("declared", [{}, {"fighters": {"3": "Dee"}}])
def test_a_new_id_that_copies_a_fighter_is_blocked_even_once_named(build, declared):
    answer = directory_rows(build(**declared), 3)
    assert [row.verdict for row in answer.result.rows] == ["alias"] * 3 + ["equal"]
    assert [(f.code, f.severity) for f in answer.findings] == [
        ("row_alias", "blocker"),
        ("row_equal", "blocker"),
    ]
    assert "Ann" in answer.findings[0].message
    assert to_json(answer)["result"]["alias_of"] == "0x00"


def test_a_copy_in_the_original_cast_passes(build):
    rom = build(fighters={"3": "Alt"}, newcomers=[])
    assert directory_rows(rom, 3).status == "pass"
    assert directory_rows(rom, 3, new=True).status == "blocked"


def test_a_replaced_fighter_can_alias_a_higher_id(build):
    answer = directory_rows(build({0x800: "00000640"}, finished=True), 0, new=True)
    assert verdicts(answer)["moves"] == ("alias", 2)


def test_a_finished_id_passes(build):
    answer = directory_rows(build(finished=True), 3)
    assert (answer.status, answer.result.verdicts) == ("pass", {"own": 4})


@pytest.mark.parametrize(
    ("changes", "table", "verdict", "status"),
    [
        ({0x82C: "00000b10"}, "colours", ("alias", 1), "blocked"),
        ({0x80C: "00000622"}, "moves", ("inside", 1), "blocked"),
        ({0x81C: "00000a18"}, "looks", ("inside", 1), "blocked"),
        ({0x82C: "00000b14"}, "colours", ("inside", 1), "not_checked"),
        ({0xA32: "00000a08"}, "looks", ("borrows", 0), "not_checked"),
        ({0x80C: "00000700"}, "moves", ("shared", 0, 1), "not_checked"),
        ({0x80C: "00000500"}, "moves", ("default",), "pass"),
        ({0x820: "00000b00" * 4}, "colours", ("default", 0, 1, 2), "pass"),
        ({0x836: "0010"}, "speeds", ("equal", 0), "not_checked"),
        ({0x82C: "00000000"}, "colours", ("empty",), "not_checked"),
        ({0x82C: "00000e00"}, "colours", ("empty",), "not_checked"),
        ({0x82C: "ffffffff"}, "colours", ("invalid",), "blocked"),
        ({0x80C: "00000661"}, "moves", ("invalid",), "blocked"),
    ],
)
def test_one_row_left_wrong(build, changes, table, verdict, status):
    rom = build(changes, finished=True)
    answer = directory_rows(rom, 3)
    assert (verdicts(answer)[table], answer.status) == (verdict, status)
    assert directory_rows(rom, 3, accept=[table]).status == "pass"
    assert all(directory_rows(rom, id).status == "pass" for id in range(3))


def test_past_the_end_says_what_would_be_read(build):
    answer = directory_rows(build(), 4, accept=["moves", "looks", "colours", "speeds"])
    assert (answer.status, answer.result.verdicts) == ("blocked", {"past_end": 4})
    assert "the row of Ann (0x00) in looks" in answer.result.rows[0].detail
    assert directory_rows(build(), 0xFFFF).result.rows[0].value is None


def test_a_fighter_in_use_beyond_the_declared_count_is_an_error(build):
    rom = build({0x830: "0001 0002 0003 0004"}, tables=[{"name": "speeds", "count": 2}])
    assert directory_rows(rom, 2).status == "blocked"


def test_an_unknown_count(build):
    tables = uncounted("moves", "speeds")
    answer = directory_rows(build(finished=True, tables=tables), 3)
    assert (answer.status, answer.result.verdicts) == ("not_checked", {"unknown": 2, "own": 2})
    assert verdicts(directory_rows(build(tables=tables), 3))["moves"] == ("alias", 0)
    assert verdicts(directory_rows(build(tables=tables), 4))["moves"] == ("past_end", 0)


def test_one_table_and_no_names(build):
    rom = build(game=declare_tables(None, ["moves=0x800,code_pointer,data,count=4"]))
    assert [directory_rows(rom, id).status for id in range(4)] == ["pass"] * 3 + ["blocked"]


def test_no_tables_is_not_checked(build):
    answer = directory_rows(build(game=None), 0)
    assert answer.status == "not_checked"
    remedy = answer.findings[0].next
    assert remedy.index("--hack-of") < remedy.index("`base`") < remedy.index("declare a table")


def test_bad_arguments(build):
    with pytest.raises(ArgumentError, match="Known: moves"):
        directory_rows(build(), 0, accept=["movse"])
    with pytest.raises(ArgumentError, match="not a fighter id"):
        directory_rows(build(), -1)
