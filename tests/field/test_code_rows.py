"""Short programs that other ROM tools are reported to get wrong.

A test anywhere that is named `test_row_NN_...` holds the input and the answer of one such report.
"""

import pytest

from port.analysis.survey_report.report import survey_report
from port.m68k.decode import decode
from port_controls.checks.support.loaded import raw_rom


class Surveyed:
    def __init__(self, words, base=0x1000, entry=None):
        self.code = bytes.fromhex(words)
        self.rom = raw_rom(self.code, base, [entry or base])
        report = survey_report(self.rom).result
        self.starts = [item.address for item in report.instructions]
        self.references = {(r.from_, r.kind, r.to) for r in report.references}
        self.tables = [(table.table, table.entries) for table in report.jump_tables]
        self.stops = [(stop.at, stop.reason) for stop in report.stops]

    def targets(self, source):
        return sorted(to for at, _, to in self.references if at == source)


def test_row_01_a_table_of_word_offsets_has_its_width_and_its_end():
    found = Surveyed(
        "7000 102a 0004 323b 0006 4efb 1002 0006 000a 000e 7401 4e75 7402 4e75 7403 4e75"
    )
    assert found.tables == [(0x100E, 3)]
    assert found.targets(0x100A) == [0x1014, 0x1018, 0x101C]
    survey = found.rom.survey
    assert 0x06000A not in {*survey.references.target, *survey.doubts.target}


def test_row_02_an_unguarded_table_of_branches_is_code():
    found = Surveyed("e548 4efb 0002 6000 000a 6000 0008 6000 0008 4e75 4e71 4e75 7401 4e75")
    rungs = [0x1006, 0x100A, 0x100E]
    assert set(rungs) <= set(found.starts)
    assert [found.targets(rung) for rung in rungs] == [[0x1012], [0x1014], [0x1018]]


def test_row_02_flow_resumes_after_a_call_through_long_pointers():
    found = Surveyed("e548 207b 0006 4e90 4e75 0002 1012 0002 1016 7401 4e75 7402 4e75", 0x21000)
    assert found.tables == [(0x2100A, 2)]
    assert found.targets(0x21006) == [0x21012, 0x21016]
    assert 0x21008 in found.starts


def test_row_03_the_pc_is_that_of_the_extension_word():
    found = Surveyed("4cfa 0003 0004 4e75 1122 3344 5566 7788")
    assert found.references == {(0x1000, "read", 0x1008)}


def test_row_04_addresses_are_sign_extended_and_cut_to_24_bits():
    found = Surveyed("4a78 8400 4a79 00ff 8400 4a79 ffff 8400 4a78 7ffe 4e75")
    assert [to for _, _, to in sorted(found.references)] == [0xFF8400] * 3 + [0x7FFE]


def test_row_06_every_kind_of_call_loop_and_jump_is_followed():
    found = Surveyed(
        "4e75 7001 61fa 6100 fff8 4eba fff4 51c8 fff4 4efa 0004 ffff 4e75", entry=0x1002
    )
    calls = {(at, "call", 0x1000) for at in (0x1004, 0x1006, 0x100A)}
    assert found.references == calls | {(0x100E, "branch", 0x1004), (0x1012, "jump", 0x1018)}
    assert 0x1016 not in found.starts and 0x1018 in found.starts


def test_row_07_the_longest_instruction_is_read_whole():
    assert Surveyed("23fc 0102 0304 00ff 8010 4e75").starts == [0x1000, 0x100A]


def test_row_07_a_short_buffer_is_never_padded():
    found = Surveyed("4e71 4eb9 0001")
    assert (found.starts, found.stops) == ([0x1000], [(0x1002, "truncated")])
    assert not found.references


@pytest.mark.parametrize(
    ("words", "at", "length", "target"),
    [
        ("7001 67ff 4e71 4e71 4e75", 0x1002, 2, 0x1003),
        ("43f0 1130 4e71 4e71 4e75", 0x1000, 4, 0x30),
    ],
)
def test_row_08_the_longer_forms_of_the_68020_are_not_taken(words, at, length, target):
    found = Surveyed(words)
    instruction = decode(found.code, at, 0x1000)
    assert (instruction.length, instruction.operands[0].value) == (length, target)
    assert at + length in found.starts


def test_row_08_a_mode_that_only_the_68020_allows_is_illegal():
    assert decode(bytes.fromhex("4a7a 0004"), 0x1000, 0x1000) is None
    assert Surveyed("4e71 4a7a 0004 4e75").stops == [(0x1002, "illegal")]


def test_row_09_only_the_word_access_at_an_odd_address_is_reported():
    assert Surveyed("4a38 8401 4a78 8401 4e75").rom.survey.odd_accesses == (0x1004,)
