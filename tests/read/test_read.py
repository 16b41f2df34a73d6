import re

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import port
from port.core.address import parse_address
from port.rom.image import Image, Program


def rom_of(data, opcodes=None, **more):
    program = Program(data, opcodes or data, 0x1000, **more)
    return port.Rom(Image("x", "raw", program, ""), hints=port.Hints(entries=(0x1000,)))


@pytest.fixture
def no_survey(monkeypatch):
    monkeypatch.setattr("port.analysis.survey.run.run_survey", lambda *_: pytest.fail("surveyed"))


def test_a_listing_shows_code_tables_pointers_and_data(built):
    at = built.at
    lines = {line.address: line for line in port.read(built.rom, at=at["start"]).result.lines}
    assert b"".join(line.bytes_ for line in lines.values()) == built.rom.program.data
    assert lines[at["first"]].text == f"jsr sub_{at['helper']:06x}.l"
    assert lines[at["cases"]].text == f"dc.w loc_{at['first']:06x}-jtb_{at['cases']:06x}"
    assert lines[at["pointer"]].text == f"dc.l sub_{at['helper']:06x}"
    assert lines[at["helper"]].comment == f"from ${at['first']:x}, ${at['pointer']:x}"
    classes = [lines[at[name]].class_ for name in ("start", "cases", "numbers", "pointer")]
    assert classes == ["code", "jump_table", "data", "pointer"]
    assert all(parse_address(line.label) == a for a, line in lines.items() if line.label)


def test_an_address_inside_an_instruction_shows_all_of_it(built):
    result = port.read(built.rom, at="sub_021000+2", count=1)
    assert result.result.range == port.Range(0x21000, 0x21006)
    assert [finding.code for finding in result.findings] == ["inside"]


def test_forced_code_starts_where_it_is_told(built):
    (line,) = port.read(built.rom, at=0x21008, type="code", count=1).result.lines
    assert (line.text, line.class_) == ("rts", "forced")


def test_a_generated_name_never_stands_for_another_place(built):
    name = f"sub_{built.at['helper']:06x}"
    rom = attrs.evolve(built.rom, hints=attrs.evolve(built.rom.hints, labels={name: 0x21000}))
    assert port.read(rom, at=built.at["helper"]).result.lines[0].label is None


@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("u8", [255, 254]),
        ("s8", [-1, -2]),
        ("u16", [0xFFFE, 0x8001]),
        ("s16", [-2, -0x7FFF]),
        ("u32", [0xFFFE8001, 0x1234]),
        ("s32", [-0x17FFF, 0x1234]),
        ("pointer", [0xFE8001, 0x1234]),
    ],
)
def test_numbers_need_no_survey(type, expected, no_survey):
    rom = rom_of(bytes.fromhex("fffe8001 00001234 00"))
    assert [
        v.value for v in port.read(rom, at=0x1000, type=type, count=2).result.values
    ] == expected


def test_text_ends_at_a_zero_and_is_escaped(built):
    values = port.read(built.rom, at=built.at["greeting"], type="text", count=2).result.values
    assert [value.text for value in values] == ["HI\\x1b", "THERE"]


def test_the_view_defaults_to_the_readers():
    code = bytes.fromhex("303a000a 32390000100e 4e75")  # move.w x(pc),d0; move.w y,d1; rts
    rom = rom_of(bytes(12) + bytes.fromhex("1111 2222"), code + bytes.fromhex("aaaa bbbb"))
    reading = port.read(rom, at=0x100C, type="u16").result
    assert [(v.value, v.view) for v in reading.values] == [(0xAAAA, "opcode"), (0x2222, "data")]
    assert reading.view_from == "survey"
    assert port.read(rom, at=0x100C, type="u16", view="data").result.values[0].value == 0x1111
    found = [port.read(rom, find=find).result.hits[0] for find in ("aaaa", "bbbb")]
    assert [(hit.view, hit.class_) for hit in found] == [
        ("opcode", "data"),
        ("opcode", "other_view"),
    ]


def test_references_reach_ram_and_name_the_table_entry(built):
    (write,) = port.read(built.rom, at=built.at["counter"] + 3, references=True).result.references
    assert (write.kind, write.within, write.stored_at) == ("write", "sub_021000+0x6", 0x2100C)
    (jump,) = port.read(built.rom, at=built.at["first"], references=True).result.references
    assert (jump.kind, jump.stored_at) == ("jump", built.at["cases"])


def test_a_doubt_is_listed_and_is_no_pass():
    rom = rom_of(bytes.fromhex("0c80 0000100a 4e75 ffff 4e75"))  # cmpi.l #$100a,d0
    result = port.read(rom, range="0x1008:0x100c", references=True)
    assert [reference.evidence for reference in result.result.references] == ["doubt"]
    assert result.status == "not_checked"


@pytest.mark.parametrize(
    ("find", "classes"),
    [
        ("4E B9 00 0? ?? ??", ["code"]),
        ("0x4e754e75", ["operand"]),
        ("$01,4e ?", ["straddling"]),
        ("ff fe", ["data"]),
        ('"THERE" 00', ["unknown"]),
    ],
)
def test_hits_are_classed(built, find, classes):
    assert [hit.class_ for hit in port.read(built.rom, find=find).result.hits] == classes


@given(
    st.binary(min_size=2, max_size=40),
    st.lists(st.text("01f?", min_size=2, max_size=2), max_size=3),
)
def test_search_agrees_with_a_regular_expression(data, tail):
    data, find = bytes(byte & 0x11 for byte in data), " ".join(["?1", *tail])
    expected = [
        m.start() // 3 for m in re.finditer(f"(?={find.replace('?', '[^ ]')})", data.hex(" "))
    ]
    hits = port.read(rom_of(data), find=find, no_survey=True).result.hits
    assert [hit.address - 0x1000 for hit in hits] == expected


def test_nothing_is_read_or_found_in_a_hole(no_survey):
    rom = rom_of(b"\xff" * 12, holes=(port.Range(0x1004, 0x1008),))
    assert port.read(rom, at=0x1000, type="u8").result.range == port.Range(0x1000, 0x1004)
    hits = port.read(rom, find="ffffffff", no_survey=True).result.hits
    assert [hit.address for hit in hits] == [0x1000, 0x1008]
    assert not port.read(rom, find="00").result.hits


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "nothing to read"),
        ({"at": 0xFF8000}, "outside the program"),
        ({"at": "nowhere+4"}, "neither an address"),
        ({"at": 0x1001, "type": "code"}, "odd"),
        ({"at": 0x1003, "type": "u16"}, "whole number"),
        ({"at": 0x1000, "type": "u64"}, "no type"),
        ({"at": 0x1000, "count": 0}, "count is 0"),
        ({"at": 0x1000, "no_survey": True}, "needs the survey"),
        ({"at": 0x1000, "range": "0x1000:0x1002"}, "does not go with"),
        ({"range": "0x1000:0x1000"}, "empty"),
        ({"find": "4e b"}, "whole bytes"),
        ({"find": "?? ??"}, "everywhere"),
        ({"find": "4e", "range": "0x1000:0x2000"}, "outside the program"),
        ({"find": "4e", "references": True}, "does not go with"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(port.PortError, match=cause):
        port.read(rom_of(bytes.fromhex("4e714e75")), **arguments)


def test_the_command_pages_its_answer_unasked(built, command):
    first = command("read", "--at", "0x21000", "--limit", 3, "--json")["result"]
    cursor = first["page"]["next_cursor"]
    second = command("read", "--at", "0x21000", "--cursor", cursor, "--json")["result"]
    addresses = [int(item["address"], 16) for item in first["items"] + second["items"]]
    assert addresses == [line.address for line in port.read(built.load(), at=0x21000).result.lines]
    shown = command("read", "--at", "first", "--count", 1, "--symbols", built.folder / "a.elf")
    assert re.match(r"first:\n +0x\w+ +4eb9 0002 \w+ +jsr +helper.l", shown)
    assert "|HI..THERE" in command("read", "--at", hex(built.at["greeting"]), "--type", "bytes")


def test_a_value_whose_view_is_a_guess_does_not_pass():
    rom = rom_of(bytes(range(64)), bytes.fromhex("4e75") + bytes(62), limit=0x2000)
    guessed = port.read(rom, at=0x1020, type="u16", count=1)
    assert (guessed.status, guessed.findings[-1].code) == ("not_checked", "view_guessed")
    assert port.read(rom, at=0x1020, type="u16", count=1, view="data").status == "pass"
