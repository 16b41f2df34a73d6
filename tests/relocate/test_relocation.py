"""What a field can hold, by the 68000's rules for each form."""

import pytest

from port.analysis.rom import Rom
from port.games.hints import Hints
from port.relocate.relocation import Relocation
from port.rom.image import Image, Program


def relocations(code):
    """By operand, in a program at 0x1000."""
    image = Image("a", "raw", Program.plain(bytes.fromhex(code), 0x1000), "")
    survey = Rom(image, hints=Hints((0x1000,))).survey
    return {ref.operand: Relocation.of(survey, ref) for ref in survey.references}


@pytest.mark.parametrize(
    ("target", "field"), [(0x1081, "7f"), (0x1082, None), (0xF82, "80"), (0x1002, None)]
)
def test_a_short_branch_cannot_name_the_word_after_it(target, field):
    branch = relocations("6002 4e71 4e75")[0x1001]
    assert branch.encode(target) == (field and bytes.fromhex(field))


def test_an_offset_that_may_be_read_unsigned_stays_positive():
    # andi.w #2,d1; moveq #0,d0; move.w t(pc,d1.w),d0; jmp t(pc,d0.l); t: .word 4, 6; rts; rts
    entry = relocations("0241 0002 7000 303b 1006 4efb 0802 0004 0006 4e75 4e75")[0x100E]
    assert entry.encode(0x100E + 0x7FFE) == b"\x7f\xfe"
    assert entry.encode(0x100E - 2) is None


def test_a_long_keeps_its_top_byte_and_a_short_address_is_sign_extended():
    found = relocations("4eb9 0000 100a 4ef8 100a 4e75")
    assert found[0x1002].encode(0x123456, old=b"\x80\0\0\0").hex() == "80123456"
    short = [found[0x1008].encode(at) for at in (0x7FFE, 0x8000, 0xFF7FFE, 0xFF8000)]
    assert short == [b"\x7f\xfe", None, None, b"\x80\x00"]
