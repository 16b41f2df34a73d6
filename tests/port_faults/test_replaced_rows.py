"""Replacing a fighter changes no other fighter's play unasked."""

import pytest

pytestmark = pytest.mark.toolchain

SOURCE = """
START; CODE; moveq #0,d0; move.b 0x382(a6),d0; add.w d0,d0; lea speeds:l,a0
move.w (a0,d0.w),0x10(a6); bra.s start; ROWS code
A_code: %s; rts; B_code: subq.w #2,0x52(a6); rts; .if DONOR; C_code: not.w 0x50(a6); rts; .endif
speeds: .word 0x111,0x222,0x333,0x222; after: .word 0; tst.w after:l; rts
"""


@pytest.mark.parametrize(("row", "codes"), [(2, ["row_read_directly"]), (0, [])])
def test_code_that_names_the_replaced_row_is_asked_about(pair, row, codes):
    games = pair(SOURCE % f"move.w speeds+{row}:l,0x60(a6)")
    assert games.port(place='replace = "B"').codes == codes
