import tomllib

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import port
from port.analysis.match.align import common
from port.ops.support.paging import PageRequest, to_json
from port.rom.image import Image, Program
from port_controls.checks.support.loaded import sample_rom
from port_controls.samples import DONOR, HOST

TOKENS = st.lists(st.integers(0, 3), max_size=24)


def raw(data):
    image = Image("a.bin", "raw", Program.plain(data, 0x1000), "")
    return port.Rom(image, hints=port.Hints(entries=(0x1000,)))


def codes(result):
    return [finding.code for finding in result.findings]


@given(TOKENS, TOKENS)
def test_the_common_subsequence_is_a_longest(left, right):
    row = [0] * (len(right) + 1)
    for token in left:
        above, row = row, [0]
        for k, other in enumerate(right):
            row.append(above[k] + 1 if token == other else max(above[k + 1], row[k]))
    pairs = common(left, right)
    assert len(pairs) == row[-1]
    assert all(left[i] == right[j] for i, j in pairs)
    assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))


@given(st.binary(max_size=120), st.binary(max_size=120))
def test_any_bytes_get_an_answer_in_every_list(left, right):
    start = bytes.fromhex("7001 6102 4e75")
    result = port.match(raw(start + left), raw(start + right), at=[0x1000, 0x1006], fields=[0])
    for name, total in to_json(result)["result"]["lists"].items():
        assert len(to_json(result, PageRequest(name, 0))["result"]["items"]) == total


def test_a_program_without_code_is_refused():
    blank = port.Rom(Image("blank.bin", "raw", Program.plain(b"\xff" * 64), ""))
    with pytest.raises(port.PortError, match=r"no code was found in blank\.bin"):
        port.match(sample_rom(DONOR), blank)


def test_unrelated_programs_are_no_pass():
    result = port.match(sample_rom(DONOR), raw(bytes.fromhex("4e70 4e73")))
    assert (result.status, codes(result)) == ("not_checked", ["unrelated_programs"])


def test_the_verdict_is_about_what_was_asked():
    donor, host = sample_rom(DONOR), sample_rom(HOST)
    assert port.match(donor, host).status == "not_checked"  # the fighters have no twins
    result = port.match(donor, host, at="sound_voice", fields="$210")
    assert result.status == "pass"
    assert result.result.asked[0].host == host.labels["sound_voice"]
    assert result.result.asked_fields[0].host == 0x270
    lost = port.match(donor, host, at=0xFFF000, fields="-0x40")
    assert (lost.status, codes(lost)) == ("not_checked", ["no_twin", "no_twin"])
    with pytest.raises(port.PortError, match="not a hex number"):
        port.match(donor, host, fields="health")


def test_carried_facts_can_be_pasted_into_a_workspace(tmp_path, sample_zip):
    known = sample_rom(HOST)
    known = attrs.evolve(known, hints=port.Hints(labels={"nowhere": 0xFFF000}))
    result = port.match(known, sample_rom(HOST), at=0xFF40B2, carry=True)
    assert codes(result) == ["not_carried"]
    assert {item.evidence for item in result.result.carried} == {"derived"}
    pasted = "\n".join(result.result.workspace)
    assert "# Not carried: the label nowhere" in pasted
    assert tomllib.loads(pasted)["sets"]["mvsc"]["game"]["labels"]["was_ff40b2"] == "0xff40b2"
    head = f"format = 1\n[sets.mvsc]\npath = '{sample_zip(HOST)}'\n"
    (tmp_path / "port.toml").write_text(head + pasted)
    rom = port.open_workspace(tmp_path).rom("mvsc")
    assert (rom.game.tables, rom.labels["was_ff40b2"]) == (known.game.tables, 0xFF40B2)


def test_carrying_says_when_there_is_nothing_to_carry_or_another_game():
    donor, host = sample_rom(DONOR), sample_rom(HOST)
    result = port.match(raw(bytes.fromhex("4e75")), host, carry=True)
    assert "addresses to carry" in [gap.what for gap in result.coverage.not_examined if gap.needed]
    assert "not_a_revision" in codes(port.match(donor, host, carry=True))
