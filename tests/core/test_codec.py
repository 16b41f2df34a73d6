from typing import Literal

import jsonschema
import pytest

from port.core.codec import check_format, plain, structure
from port.core.errors import FormatError
from port.core.ranges import Range
from port.core.schema import schema
from port.games.records import Field, Game, IdTable, RecordFormat

TYPED = {
    "name": "g",
    "title": "G",
    "fighters": {"0x02": "Ann", "$0A": "Bo"},
    "id_offset": 0x52,
    "tables": [{"name": "t", "address": "$1F00", "stride": 4, "kind": "value", "view": "data"}],
    "records": {"r": {"size": 4, "fields": [{"name": "f", "at": 2, "type": "u8", "count": "n"}]}},
    "reserved": ["0x10:$20"],
}
GAME = Game(
    "g",
    "G",
    fighters={2: "Ann", 10: "Bo"},
    id_offset=0x52,
    tables=(IdTable("t", 0x1F00, 4, "value", "data"),),
    records={"r": RecordFormat(4, (Field("f", 2, "u8", count="n"),))},
    reserved=(Range(0x10, 0x20),),
)


def test_hex_is_read_in_every_spelling():
    assert structure(TYPED, Game, "g.toml") == GAME


def test_plain_data_is_hex_matches_its_schema_and_reads_back():
    data = plain(GAME)
    assert data["tables"][0]["address"] == "0x001f00"
    assert data["fighters"] == {"0x02": "Ann", "0x0a": "Bo"}
    assert data["id_offset"] == "0x52"
    jsonschema.validate(data, schema(Game))
    assert structure(data, Game, "g.toml") == GAME


def test_every_fault_is_named_at_once():
    with pytest.raises(FormatError) as caught:
        structure(TYPED | {"id_step": "2", "titel": "x", "id_offset": True}, Game, "g.toml")
    assert all(word in str(caught.value) for word in ("g.toml", "id_step", "titel", "id_offset"))


def test_bare_digits_are_refused_with_their_path():
    table = TYPED["tables"][0] | {"address": "1000"}
    with pytest.raises(FormatError, match=r"tables\[0\]\.address: '1000' is not a hex number"):
        structure(TYPED | {"tables": [table]}, Game, "g.toml")


@pytest.mark.parametrize("data", [{}, {"format": 2}, {"format": True}, {"format": "1"}, []])
def test_unknown_formats_are_refused(data):
    with pytest.raises(FormatError, match=r"port\.toml"):
        check_format(data, 1, "port.toml")


def test_a_union_takes_whichever_branch_fits():
    kind = Literal["a"] | Literal["b"] | Range | int | None
    found = [structure(value, kind, "x") for value in ("a", "b", "0x1:0x2", 3, None)]
    assert found == ["a", "b", Range(1, 2), 3, None]
    for value in ("c", True, 3.0, []):
        with pytest.raises(FormatError):
            structure(value, kind, "x")


def test_a_whole_number_may_have_a_decimal_point():
    step = structure(TYPED | {"id_step": 2.0}, Game, "g.toml").id_step
    assert (step, type(step)) == (2, int)
