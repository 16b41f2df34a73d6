"""One judgement of pointer or number, asked at different confidences."""

from itertools import pairwise

import pytest

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import XrefConfidence
from port.analysis.superset.longs import longs_into
from port.analysis.xrefs.query import confidence_at, find_xrefs
from port.core.ranges import Range

pytestmark = pytest.mark.toolchain

SOURCE = """
start: movea.l used,a0; move.w (a0),d0; move.l kept,0xff0000
add: addi.l #blank+0x3457,0xff0004; rts
used: .long text
kept: .long blank+0x1235
text: .word 1,2,3,4,5,6,7,8
.fill 16,2,0x8d31
stray: .long blank+0x2347
.fill 16,2,0x9c47
blank: .fill 0x40000,1,0xff
"""


def test_a_lower_confidence_only_adds(build):
    made = build(SOURCE)
    survey, at = made.rom.survey, made.at
    found = [{ref.operand for ref in find_xrefs(survey, least)} for least in XrefConfidence]
    assert all(lower >= higher for lower, higher in pairwise(found))
    operands = {at["used"], at["kept"], at["add"] + 2, at["stray"]}
    assert found[XrefConfidence.PROVEN] & operands == {at["used"]}
    assert found[XrefConfidence.WEAK] & operands == operands - {at["stray"]}
    assert found[XrefConfidence.CHANCE] >= operands


def test_each_weak_value_names_its_rule(build):
    made = build(SOURCE)
    blank = Range(made.at["blank"], made.at["blank"] + 0x4000)
    found = find_xrefs(made.rom.survey, XrefConfidence.CHANCE, [blank])
    found = found.where(~found.at_least(XrefConfidence.POSSIBLE))
    assert [(ref.operand, ref.target - blank.start, ref.rule) for ref in found] == [
        (made.at["add"] + 2, 0x3457, Rule.MOVED_CONSTANT),
        (made.at["kept"], 0x1235, Rule.READ_AS_LONG),
        (made.at["stray"], 0x2347, Rule.IN_RANGE),
    ]


def test_one_long_is_judged_alike(build):
    made = build(SOURCE)
    survey, at = made.rom.survey, made.at
    assert confidence_at(survey, at["used"], at["text"]) is XrefConfidence.PROVEN
    assert confidence_at(survey, at["stray"], at["blank"] + 0x2347) is XrefConfidence.CHANCE
    assert confidence_at(survey, at["text"], 0x00010002) is None


@pytest.mark.parametrize("view", [b"", b"\0", b"\0\0\0", bytes.fromhex("0000 0010 0000 0020 00")])
def test_longs_overlap_and_stop_at_the_end(view):
    ranges = [Range(0x10, 0x11), Range(0x100000, 0x100001)]
    wanted = [
        (at // 2, value)
        for at in range(0, len(view) - 3, 2)
        if any((value := int.from_bytes(view[at : at + 4])) in span for span in ranges)
    ]
    assert list(zip(*longs_into(view, ranges), strict=True)) == wanted
