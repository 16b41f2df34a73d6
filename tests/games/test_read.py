import subprocess
import sys
from pathlib import Path

import pytest

from port.core.codec import plain, structure
from port.core.errors import ArgumentError, FileError, FormatError
from port.core.ranges import Range
from port.games.declare import declare_tables, overlay
from port.games.read import read_game, to_game
from port.games.records import Game, IdTable

PUBLISHED = Path(__file__).parents[1] / "tables" / "published.toml"
GAME = read_game(PUBLISHED)
TABLE = {"name": "t", "address": 0x100, "stride": 4, "kind": "data_pointer", "view": "data"}


def refusal(**data):
    with pytest.raises(FormatError) as caught:
        to_game({"name": "g", "title": "G"} | data, "game.toml")
    return str(caught.value)


def record(*fields, **rest):
    return {"r": {"size": 4, "fields": [{"name": "f", "at": 0} | f for f in fields]} | rest}


def test_the_quick_reader_agrees_with_the_general_one():
    game = overlay(GAME, {"reserved": ["0x10:0x20"], "labels": {"a": "$10"}}, "test")
    assert structure(plain(game), Game, "test") == game == to_game(plain(game), "test")


def test_a_sound_file_loads_no_heavy_library():
    code = (
        "import sys, port.games.manager, port.games.read as r; r.read_game(sys.argv[1]);"
        "assert not {'cattrs', 'jsonschema', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, PUBLISHED], check=True)


def test_faults_of_type_and_of_reference_come_together():
    message = refusal(
        titel="x",
        id_step=2,
        fighters={"0x01": "Odd"},
        bank_table="banks",
        tables=[TABLE | {"stride": 2, "record": "gone"}],
        records={"r": {"size": 4, "view": "decrypted"}},
    )
    for part in ("titel", "records.r.view", "0x01", "stride 2", "'gone'", "'banks'"):
        assert part in message


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ({"id_step": True}, "id_step"),
        ({"id_step": 0}, "at least 1"),
        ({"id_step": 2.5}, "2.5 is not of type 'integer'"),
        ({"fighters": {"0x2": "A", "0x02": "B"}}, "twice"),
        ({"fighters": {"12": "A"}}, "hex"),
        ({"revisions": {"a": "abc"}}, "SHA-256"),
        ({"tables": 3}, "tables"),
        ({"tables": [TABLE, TABLE]}, "twice"),
        ({"tables": [TABLE | {"address": 0x101}]}, "even"),
        ({"tables": [TABLE | {"count": 0}]}, "count"),
        ({"tables": [TABLE | {"kind": "value", "stride": 0}]}, "stride 0"),
        ({"tables": [TABLE | {"address": 0xFFFFFE}]}, "bus"),
        ({"tables": [TABLE], "bank_table": "t"}, "must be values"),
        ({"records": {"code": {"size": 1}}}, "reserved"),
        ({"records": record({"type": "inline"})}, "needs a record format"),
        ({"records": record({"type": "pointer", "to": "x"})}, "no record format"),
        ({"records": record({"type": "u16", "to": "r"})}, "leads nowhere"),
        ({"records": record({"type": "u16", "count": "n"})}, "no field named 'n'"),
        ({"records": record({"type": "u16", "count": "to_first_target"})}, "is for pointers"),
        ({"records": record(sprite={"tile": "t"})}, "no field named 't'"),
        ({"records": record({"type": "u8", "count": "n"}, {"name": "n", "type": "u8"})}, "before"),
    ],
)
def test_faults(data, fault):
    assert fault in refusal(**data)


def test_a_table_cannot_start_at_a_record_that_borrows():
    with pytest.raises(FormatError, match="'attr' is used before"):
        overlay(GAME, {"tables": [{"name": "frames", "record": "tile"}]}, "port.toml")


def test_files(tmp_path):
    with pytest.raises(FileError, match=r"game\.toml"):
        read_game(tmp_path)
    (tmp_path / "game.toml").write_text('format = 2\nname = "g"\ntitle = "G"')
    with pytest.raises(FormatError, match="Upgrade"):
        read_game(tmp_path)


def test_overlay_changes_only_what_it_names():
    declared = {
        "fighters": {"0x2": "Rob", "0x04": "Cy"},
        "tables": [{"name": "frames", "count": 3}, TABLE],
        "reserved": ["0x10:0x20"],
    }
    game = overlay(GAME, declared, "port.toml")
    assert game.fighters == {0: "Ann", 2: "Rob", 4: "Cy"}
    assert game.newcomers == (4,)
    assert game.tables[0] == IdTable("frames", 0x10, 4, "data_pointer", "data", 3, "groups")
    assert [table.name for table in game.tables] == ["frames", "banks", "t"]
    assert (game.records, game.reserved) == (GAME.records, (Range(0x10, 0x20),))


def test_tables_from_text():
    texts = ["a=$100,code_offset,opcode,count=19,id_step=2", "b=there,value,data,stride=0x10"]
    game = declare_tables(None, texts, {"there": 0x200})
    assert game.id_step == 2
    assert game.tables == (
        IdTable("a", 0x100, 2, "code_offset", "opcode", 19),
        IdTable("b", 0x200, 16, "value", "data"),
    )
    assert declare_tables(game, ["a=0x400"]).tables[0].count == 19
    assert declare_tables(None, []) is None


@pytest.mark.parametrize(
    "text", ["0x100", "a=0x100,value,data", "a=0x100,data_pointer", "a=0x1,what", "a=0x2,count=x"]
)
def test_bad_table_text(text):
    with pytest.raises(ArgumentError, match="NAME=ADDRESS"):
        declare_tables(None, [text])
