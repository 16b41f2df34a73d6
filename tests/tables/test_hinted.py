"""Tables that a user declares, over the tiny game. Its loop reads only the table at 0x800."""

import pytest

import port

REAL, INVENTED = "t=0x800,code_pointer,data,count=4", "t=0xb0e,value,data,stride=16,count=3"


@pytest.fixture
def path(build, tmp_path):
    (tmp_path / "tiny.bin").write_bytes(build(finished=True).program.data)
    return tmp_path / "tiny.bin"


def doubted(rom):
    answer = port.rows(rom, fighter=1)
    assert [row.verdict for row in answer.result.rows if row.table == "t"] == ["own"]
    return answer.status, [gap.what for gap in answer.coverage.not_examined if gap.needed]


def test_only_a_table_that_code_names_can_pass_and_a_hack_inherits_the_doubt(path):
    real, invented = (port.load(path, board="raw", base=0, tables=[t]) for t in (REAL, INVENTED))
    assert doubted(real) == ("pass", [])
    for rom in (invented, port.load(path, board="raw", base=0, hack_of=invented)):
        assert doubted(rom) == ("not_checked", ["that the game has the tables t"])


@pytest.mark.parametrize(
    ("table", "confirmed"),
    [
        ("address = 0x800, stride = 4", True),
        ("address = 0x800, stride = 8", False),
        ("address = 0x64a, stride = 2", False),  # named by Cy's code, but indexed by no id
        ("address = 0x64a, stride = 2, reader = 0x646", True),
    ],
)
def test_with_an_id_field_the_id_must_index_it(path, table, confirmed):
    (path.parent / "port.toml").write_text(
        'format = 1\n[sets.a]\npath = "tiny.bin"\nboard = "raw"\nbase_address = 0\n'
        "[sets.a.game]\nid_offset = 0x52\n"
        f'tables = [{{ name = "t", kind = "value", view = "data", count = 2, {table} }}]\n'
    )
    answer = port.rows(port.open_workspace(path.parent).rom("a"), fighter=0)
    assert any(gap.needed for gap in answer.coverage.not_examined) != confirmed
