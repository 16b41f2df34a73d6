# ruff: noqa: E501
"""Every line that a finding of the table step offers is accepted, and settles that finding."""

import re
from pathlib import Path

import pytest

import port.plan.tables
from port.games.records import IdTable

pytestmark = pytest.mark.toolchain

READ = "move.w ID(a6),d0; "
END = "\nr_end: rts\n"
PLAIN = f"""
r_plain: {READ} lea (plain).l,a0; move.w (a0,d0.w),d1; rts
plain: .word 0x11, 0x12, 0x13, 0x14
r_other: move.w ID(a6),d5; lea (other).l,a3; add.w (a3,d5.w),d2; neg.w d2; rts
other: .word 0x21, 0x22, 0x23, 0x24
"""
ACT = f"""
r_act: {READ} add.w d0,d0; lea (acts).l,a0; movea.l (a0,d0.w),a0; jmp (a0)
acts: .long act0, act1, act2, act3
act0: moveq #1,d1; rts
act2: moveq #3,d1; rts
act3: moveq #4,d1; rts
"""
ALONE = """.if HOST
r_alone: move.w ID(a6),d7; add.w d7,d7; swap d3; lea (alone).l,a3; move.l (a3,d7.w),d1; rts
alone: .long 0xa1, 0xa2, 0xa3, 0xa4
.else
r_alone: rts
.endif"""


def own(code):
    return f"{ACT}.if HOST\nact1: rts\n.else\nown:\nact1: {code}\nown_end:\n.endif"


def declared(name="plain", stride=2, count=4, shift=0):
    return lambda at: (IdTable("t", at[name] + shift, stride, "value", "data", count),)


# For each code: a source, lines of config, and the tables that the host declares.
CASES = [
    ("id_mask", f"r_a: {READ} andi.w #6,d0; move.w d0,0x20(a6); rts"),
    ("id_mask", f"r_a: {READ} andi.w #4,d0; move.w d0,0x20(a6); rts"),
    ("id_mask", own("move.w ID(a4),d2; andi.w #4,d2; move.w d2,0x20(a6); rts")),
    ("id_range_check", "r_a: cmpi.w #8,ID(a6); bcc.s 1f; moveq #1,d1\n1: rts"),
    ("id_comparison", "r_a: cmpi.w #8,ID(a6); bne.s 1f; moveq #1,d1\n1: rts"),
    ("id_bit_test", f"r_a: {READ} btst #3,d0; beq.s 1f; moveq #1,d1\n1: rts"),
    ("id_bit_set", f"r_a: .if HOST; {READ} moveq #5,d2; btst d0,d2; sne d1; .endif; rts"),
    ("id_stored", "r_a: move.w #8,ID(a6); rts"),
    ("id_changed", "r_a: eori.w #2,ID(a6); rts"),
    ("id_lost", f"r_a: {READ} mulu 4(a6),d0; rts"),
    ("id_lost", own("move.w ID(a4),d2; mulu 4(a6),d2; rts")),
    ("id_indirect_table", f"r_a: {READ} movea.l 0x60(a6),a0; move.w (a0,d0.w),d1; rts"),
    ("id_indirect_table", own("move.w ID(a4),d2; movea.l 8(a6),a1; move.w (a1,d2.w),d1; rts")),
    ("id_reader_stuck", f"r_a: {READ} beq.s 2f; bne.s 1f; nop\n1: lea t(pc,d0.w),a0\n2: move.w (a0),d1; rts\nt: .word 1,2,3,4"),
    ("table_possible", "r_a: lea r_end(pc),a2; move.w ID(a2),d0; move.w t(pc,d0.w),d1; rts\nt: .word 1,2,3,4"),
    ("row_needed", ALONE),
    ("row_needed", f"r_a: {READ} lea (t).l,a0; move.w (a0,d0.w),ID(a4); rts\nt: .word 6,4,2,0"),
    ("row_like_nobody", "r_a: move.w ID(a6),d3; beq.s 1f; move.w t-2(pc,d3.w),d1\n1: rts\nt: .word 2,3,4", 'rows."table_<t0>" = { like = "Ada" }'),
    ("row_not_read", f"r_a: {READ} m: andi.w #6,d0; move.w t(pc,d0.w),d1; rts\nt: .word 1,2,3,4", 'masks."0x<m>" = "leave"\nrows.table_<t> = { value = 1 }'),
    ("row_skipped", "", "rows.table_<plain> = { skip = true }"),
    ("row_suspect", "", 'rows.table_<plain> = { donor = "table_<other>" }'),
    ("row_alias", own("moveq #2,d1; rts"), 'rows.table_<acts> = { like = "Ada" }'),
    ("row_empty", own("moveq #2,d1; rts"), "rows.table_<acts> = { value = 0 }"),
    ("row_copied_as_is", f"r_a: {READ} move.w t(pc,d0.w),0x30(a6); rts\nt: .word 6,4,2,0"),
    ("table_length_unknown", f"r_a: {READ} lea (t).l,a0; move.w (a0,d0.w),d1; rts\nt: .fill 24,2,0x1234"),
    ("table_length_unknown", f"r_a: {READ} andi.w #14,d0; lea (t).l,a0; move.w (a0,d0.w),d1; rts\nt: .word 1,2,3,4,5,6,7,8"),
    ("table_is_matrix", f"r_a: {READ} lsl.w #2,d0; lea (t).l,a1; adda.w d0,a1; move.w ID(a4),d2; move.w (a1,d2.w),d1; rts\nt: .fill 16,2,0x7007"),
    ("table_stuck", f"r_a: {READ} move.w t(pc,d0.w),d0; move.w t(pc,d0.w),d1; rts\nt: .word 8,10,8,8,1,2", 'rows.table_<t> = { like = "Bo" }'),
    ("count_leaves_out_fighter", "", "", declared(count=2)),
    ("opponents_needed", own("move.w ID(a4),d2; move.w t(pc,d2.w),d1; rts\nt: .word 1,2,3,4")),
    ("opponents_needed", own("cmpi.w #4,ID(a4); scc d7; rts")),
    ("donor_test", "r_a: .if !HOST; cmpi.w #2,ID(a6); seq d1; .endif; rts"),
    ("donor_table", ALONE.replace(".if HOST", ".if !HOST")),
    ("roster_needed", ""),
    ("roster_not_a_list", "", 'roster = "0x<r_end>"'),
    ("roster_unread", "roster: .word 2,0,4,6,-1"),
    ("roster_id_too_high", "r_a: lea roster(pc),a0; move.b (a0)+,d0; rts\nroster: .byte 2,0,4,6,-1,0", "id = 0x80"),
    ("row_before_table", "r_a: move.w ID(a6),d3; subi.w #12,d3; move.w t(pc,d3.w),d1; rts\nt: .word 2,3,4,5"),
    ("table_reader_changed", ""),
    ("id_in_use", "r_a: lea roster(pc),a0; move.w (a0)+,d0; rts\nroster: .word 2,0,4,6,8,-1"),
]  # fmt: skip
# These offer no line of a fighter's, or have tests of their own.
ELSEWHERE = {
    *("key_names_nothing", "row_unfit", "table_unread", "table_named_elsewhere", "edits_replaced"),
    *("id_code_overwritten", "roster_length", "open_table"),
    *("row_like", "table_moved", "row_unresolved", "short_table", "handler_may_be_own"),
}


def offered(finding):
    """Without those that have a blank to fill in, or belong in port.toml."""
    lines = re.findall(r"`([^`]* = [^`]*)`", finding.next)
    lines += [f"accept = [{item}]" for item in re.findall(r'("[^"]+") to accept', finding.next)]
    return [line for line in lines if not re.search("ADDRESS|HEX|^count", line)]


def with_line(config, line):
    """A line takes the place of one with the same key."""
    key = line.partition(" = ")[0].replace('"', "")
    kept = (old for old in config.splitlines() if old.partition(" = ")[0].replace('"', "") != key)
    return "\n".join([*kept, line])


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_each_line_settles_its_finding(siblings, case):
    code, source, lines, tables = (*case, *("", None)[len(case) - 2 :])
    games = siblings(PLAIN + source + END)
    games = games.with_host(tables=tables(games.at)) if tables else games
    at = games.at | {"t0": games.at.get("t", 0) - 2}
    config = with_line("id = 8", re.sub(r"<(\w+)>", lambda m: f"{at[m[1]]:06x}", lines))

    def hack(draft):
        if code == "table_reader_changed":
            draft.patch("merge.hack", games.at["r_plain"] + 8, b"\xa0\x00", "opcode")

    def still_open(text):
        findings = games.port(text, earlier=hack).draft.findings
        return [f for f in findings if f.severity in ("blocker", "review")]

    before = still_open(config)
    findings = [finding for finding in before if finding.code == code]
    assert findings
    for finding in findings:
        lines = offered(finding)
        assert lines or re.search("Drop the line|hints.free", finding.next)
        for line in lines:
            after = still_open(with_line(config, line))
            assert (finding.place, finding.message) not in [(f.place, f.message) for f in after], (
                line
            )
            # A skipped table is then asked about, since something else must fill it.
            new = {(f.code, f.place) for f in after} - {(f.code, f.place) for f in before}
            assert {code for code, _ in new} <= {"row_skipped", "donor_table"}, line
            assert (code, finding.place) not in [(f.code, f.place) for f in after], line


def test_every_finding_has_a_case():
    names = r"(?:Blocked|report|ask|_blocked|Finding)\(\s*\"([a-z_]+)\""
    files = Path(port.plan.tables.__file__).parent.glob("*.py")
    codes = {code for file in files for code in re.findall(names, file.read_text("utf-8"))}
    tested = {case[0] for case in CASES}
    assert {code for code in codes - tested - ELSEWHERE if not code.startswith("type")} == set()
