"""Source that GNU as would silently read otherwise than it was meant."""

import pytest

from port.build.assembler_pitfalls import misreadings
from port.cli.output import print_error
from port.core.errors import SourceError


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("c:\n\tnop\t; moveq #1,d0\n\trts", 2, "`;`"),
        ("nop\n;\tmoveq #1,d0", 2, "`;`"),
        ("/* a\nb */ nop\r\n  ;; rts\r\n", 3, "`;`"),
        ("\t.org 0x6f6\nc: nop", 1, "`.org`"),
        ("HERE = 0x6f6\nc: .ORG HERE", 2, "`.org`"),
        ("nop\n. = 0x6f6", 2, "`.org`"),
        ("move.w #0100,d0", 1, "means 64"),
        ("move.w #0x,d0", 1, "no digits"),
        ("A = 1\nB = 2\nBOTH = A|B", 3, "`|`"),
        ("x: .word 0x8000 | 4, 5", 1, "`|`"),
        ("#if 0\nnop", 1, "`#if`"),
        ("move.w 2(a5,d0),d1", 1, "d0.w"),
        ("lea 0x1234(pc),a0", 1, "$1234(pc)"),
        ("lea (TABLE,pc),a0", 1, "$2000(pc)"),
        (".bss\nn: .space 2\nc: addq.w #1,n", 3, "lost"),
        ("nop\nloop:\n.balign 4\nrts", 3, "zeros"),
        ("| about\rnop\rrts\r", 1, "CR"),
    ],
)
def test_each_misreading_is_named_on_its_line(source, line, words):
    [(number, fault)] = misreadings(source, {"TABLE": 0x2000})
    assert number == line
    assert words in fault


@pytest.mark.parametrize(
    "source",
    [
        "nop; rts;\nA = 1; B = 2   | a comment ; with 010 and .org 5",
        "* a comment ; rts\n# if it is zero\n/* ; nop\n.org 4 */ nop ;",
        ".ascii \"a ;b|010\"\nmove.b #';',d0\nmove.b #'|',d0",
        "table: .word 1\n.org table+0x20\n. = . + 4",
        ".word 5    | 0x10\n.word 6 | six of them\nnop |1",
        "move.w #$0100,d0\n.byte 00, 07, 0x010, 0b010\nlabel_010: bra 1f",
        "move.w (a5,d0.w),d1\nlea 6(pc),a0\nlea x(pc),a0\nlea $1234(pc),a0\nx: movem.l (a0),d0",
        ".bss\nn: .space 2\nmove = 4\n.text\nrts\n.balign 4\nnop\n.align 2\nnop\n.balignw 4,0x4e71",
    ],
)
def test_sound_source_is_left_alone(source):
    assert misreadings(source, {}) == []


@pytest.mark.toolchain
def test_a_build_stops_on_them_in_included_files_too(plan, host, capsys):
    files = {
        "src/a.s": '.include "b.inc"\nnop\t; moveq #1,d0\n.incbin "text.bin"',
        "src/b.inc": '.include "c.inc"',
        "src/c.inc": "nop\n.org 0x6f6",
        "src/text.bin": "not ; source",
    }
    with pytest.raises(SourceError) as raised:
        plan(host("4e75", free=[(0x1800, 0x2000)]), '[code.a]\nfile = "src/a.s"', files)
    print_error(raised.value)
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition(": ")[0] for line in lines[1:-1]] == ["src/a.s:2", "src/c.inc:2"]
