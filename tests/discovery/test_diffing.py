"""The id-table diff, on discovered tables that no declaration could describe."""

import pytest

from port.fighters.table_diff import diff_tables

pytestmark = pytest.mark.toolchain

SOURCE = """
r_a: move.w 0x52(a6),d0; lea plain,a0; move.w (a0,d0.w),d1; rts
r_b: move.w 0x52(a6),d0; cmpi.w #12,d0; bcc.s out
     subq.w #4,d0; bmi.s out; lea late,a0; move.w (a0,d0.w),d1
out: rts
plain: .word 1,2,3,4
late: .word 5,6,{},8
r_c: rts
"""


def test_an_edit_to_a_table_whose_first_ids_have_no_row_does_not_pass(program):
    old, new = (program(SOURCE.format(value)) for value in (7, 9))
    assert not old.tables["late"].regular
    assert diff_tables(old.rom, old.rom).status == "pass"
    answer = diff_tables(old.rom, new.rom)
    assert answer.status == "not_checked"
    assert [(f.code, old.tables["late"].name in f.message) for f in answer.findings] == [
        ("skipped_rows_differ", True)
    ]
