"""Programs with habits of hand-written games. Only the id's offset is given."""

import json
from pathlib import Path

import pytest

import port

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_id_tables_are_found_and_no_others(case, tmp_path):
    (path := tmp_path / "game.bin").write_bytes(bytes.fromhex(case["hex"]))
    rom = port.load(path, board="raw", base=case["base"], entries=[case["entry"]])
    found = port.discover(rom, id_offset=int(case["id_offset"], 16)).result
    assert {table.address for table in found.tables} == {int(at, 16) for at in case["id_tables"]}
