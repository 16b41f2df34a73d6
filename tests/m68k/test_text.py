"""Encodings are GNU as's."""

import pytest

from port.m68k.decode import decode
from port.m68k.text import text


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("323b0006", "move.w $1008(pc,d0.w),d1"),
        ("4cfa00030004", "movem.l $1008(pc),d0-d1"),
        ("083a00010004", "btst #1,$1008(pc)"),
        ("48e73822", "movem.l d2-d4/a2/a6,-(a7)"),
        ("4a788400", "tst.w $ff8400.w"),
        ("4e56fff0", "link a6,#-$10"),
        ("70ff", "moveq #-1,d0"),
        ("51c8fffe", "dbra d0,$1000"),
        ("61000ffe", "bsr.w draw"),
    ],
)
def test_text(code, said):
    assert text(decode(bytes.fromhex(code), 0x1000, 0x1000), {0x2000: "draw"}) == said


@pytest.mark.parametrize("code", ["4eb90001", "4e", "", "4a7a0004", "f000"])
def test_short_or_illegal_code_is_no_instruction(code):
    assert decode(bytes.fromhex(code), 0) is None
