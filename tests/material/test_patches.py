"""Patches, rows and `replaces`."""

import pytest

from port.games.records import Game, IdTable

FREE = [(0x1800, 0x2000)]
# Field case 12: 0x100c is read pc-relatively, and 0x100e through a0.
TWO_VIEWS = "303a 000a 41fa 0008 3210 4e75 1111 2222"


def patch(name="p", **keys):
    return f"[patches.{name}]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


@pytest.fixture(scope="module")
def keyed(host):
    return host(TWO_VIEWS, encrypted=True, plain=[0x100E], free=FREE)


def test_row_12_the_view_comes_from_the_survey(plan, keyed):
    config = patch(at=0x100D, bytes="33", expect="11") + patch("q", at=0x100E, value=-2, size=2)
    made = plan(keyed, config + patch("r", at=0x1008, bytes="3410", expect="3210"))
    assert not made.found
    assert made.run().registers[:3] == (0x1133, 0, 0xFFFE)


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"at": 0x1400, "bytes": "00"}, "view_needed"),
        ({"at": 0x100C, "bytes": "00000000"}, "view_needed"),
        ({"at": 0x100C, "bytes": "0000", "view": "data"}, "wrong_view"),
        ({"at": 0x100C, "bytes": "0000", "expect": "2222"}, "unexpected_bytes"),
        ({"at": 0x100E, "value": 0x10000, "size": 2}, "out_of_reach"),
        ({"at": 0x1001, "value": 0x3A00, "size": 2}, "odd_address"),
        ({"at": 0x1FFF, "bytes": "0000"}, "bad_argument"),
        ({"at": "nowhere", "bytes": "00"}, "unknown_label"),
        ({"table": "t", "id": 0, "bytes": "00"}, "unknown_table"),
    ],
)
def test_faults(plan, keyed, keys, code):
    assert plan(keyed, patch(**keys)).codes == [code]


def test_nothing_is_allocated_over_a_patch_in_free_space(plan, host):
    config = '[binaries.b]\nfile = "b"\n' + patch(at=0x1800, value="b+0x2")
    made = plan(host("4e75", free=FREE), config, {"b": b"abcd"})
    assert made.program.read(0x1800, 8, "data") == bytes.fromhex("00001806") + b"abcd"


@pytest.fixture(scope="module")
def tabled(host):
    tables = (
        IdTable("moves", 0x1002, 2, "data_offset", "data", 2),
        IdTable("art", 0x1006, 4, "data_pointer", "data", 2),
    )
    game = Game("g", "G", fighters={0: "Ann", 2: "Bob"}, id_step=2, tables=tables)
    free = [*FREE, (0x20000, 0x20004)]
    return host("4e75 0100 0100 00001100 00001100", size=0x20000, free=free, game=game)


def test_rows_take_pointers_and_offsets_which_draw_their_target_near(plan, tabled):
    config = '[binaries.near]\nfile = "b"\n[binaries.far]\nfile = "b"\n'
    config += patch(table="moves", id="bob", value="near", expect="0100")
    made = plan(tabled, config + patch("q", table="art", id=0, value="far"), {"b": b"abcd"})
    assert made.program.read(0x1002, 12, "data").hex(" ", 2) == "0100 07fe 0002 0000 0000 1100"
    twice = patch(table="art", id=0, value=1) + patch("q", table="art", id="Ann", value=2)
    assert plan(tabled, twice).codes == ["written_twice"]
    assert plan(tabled, patch(table="art", id=4, value=1)).codes == ["no_such_row"]
    assert plan(tabled, patch(table="moves", id=0, bytes="000000")).codes == ["row_size"]


ROW_10 = "41f9 0002 1014 0c80 0002 1014 323c 0002 1014 4e75 1234"
REPLACES = '[binaries.b]\nfile = "b"\nreplaces = "{}"\n'


def test_row_10_only_real_references_are_redirected(plan, host):
    place = {"base": 0x21000, "free": [(0x21800, 0x21900)]}
    config, files = REPLACES.format("0x21014:0x21016"), {"b": b"\x56\x78"}
    asked = plan(host(ROW_10, **place), config, files)
    assert asked.codes == ["pointer_or_number"]
    assert "0x021008" in asked.found[0].message
    made = plan(host(ROW_10, **place, not_pointers=(0x21008,)), config, files)
    assert made.plan.complete
    for program in (asked.program, made.program):
        expected = bytes.fromhex(ROW_10.replace("0002 1014", "0002 1800", 1))
        assert program.read(0x21000, 22, "data") == expected


def test_row_10_a_reference_that_cannot_reach_blocks(plan, host):
    code, config = "6100 000c 41fa 000a 6002 ffff 4e75 4e75 1234", REPLACES.format("0x1010")
    far = plan(host(code, size=0x20000, free=[(0x20000, 0x20100)]), config, {"b": b"ab"})
    assert far.codes == ["out_of_reach"]
    assert "0x001004" in far.found[0].message
    near = plan(host(code, size=0x20000, free=[*FREE, (0x20000, 0x20002)]), config)
    assert near.run().registers[8] == near.labels["b"] == 0x1800


def test_a_replacement_is_stored_for_the_view_of_its_readers(plan, keyed):
    for place, registers in (("0x100c", (0x6162, 0x2222)), ("0x100e", (0x1111, 0x6162))):
        made = plan(keyed, REPLACES.format(place), {"b": b"ab"})
        assert (made.codes, made.run().registers[:2]) == ([], registers)
    unused = plan(keyed, REPLACES.format("0x1400") + 'view = "data"')
    assert unused.codes == ["nothing_to_redirect"]
