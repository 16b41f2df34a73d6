"""Idioms of hand-written code. The assembler says what is code."""

import pytest

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.games.hints import TableHint

pytestmark = pytest.mark.toolchain

BUSY = """move.b 6(a6),d0; addi.w #0x47,0x1c6(a6); lea 0x330(a6),a2; tst.b 0x83(a5); clr.b 0x26(a6)
    move.w 0x82(a5),d0; add.w d0,0x54(a6); movea.w 0x32(a6),a4; move.l 0x10(a4),0x14(a6)"""
STATES = "move.b 4(a6),d0; move.w t(pc,d0.w),d1; jmp t(pc,d1.w); t: .word s0-t,s1-t"

IDIOMS = {
    "a byte that the compiler has extended by its sign": f"""
        start: rts; .word -1; lone: {BUSY}; ori.b #-128,d0; {BUSY}; rts
    """,
    "small routines that are much alike": f"""
        start: bsr.s last; rts
        {"movea.l 4(sp),a0; movea.l 8(a0),a0; move.l a0,d0; rts;" * 3}
        last: rts
    """,
    "a branch in guessed code to a run that scores badly": f"""
        start: rts; .word -1; lone: {BUSY}; beq.s odd; rts
        odd: roxr.b d7,d5; abcd d3,d4; nbcd d2; sbcd -(a3),-(a1); negx.b d6; chk.w d3,d5; rts
    """,
    "a state that starts with a call, after one that ends in an address": f"""
        start: rts; .word -1; lone: {STATES}
        s0: clr.w 0x16c(a6); jmp 0x1016:l
        s1: jsr start:l; {BUSY}; {BUSY}; rts
    """,
    "a state whose last words read as the start of the next": f"""
        start: rts; .word -1; lone: {STATES}
        s0: st 0x299(a6); jmp s0(pc); nop
        s1: {BUSY}; {BUSY}; rts
    """,
    "a jump back into an unrolled loop": """
        start: neg.w d0; add.w d0,d0; jmp end(pc,d0.w)
        copy: move.l (a0)+,(a1)+; move.l (a0)+,(a1)+; move.l (a0)+,(a1)+; move.l (a0)+,(a1)+
        move.l (a0)+,(a1)+; move.l (a0)+,(a1)+
        end: rts
    """,
    "offsets of offsets": """
        start: lea t(pc),a0; adda.w (a0,d0.w),a0; adda.w (a0,d1.w),a0; jmp (a0)
        t: .word ta-t,tb-t
        ta: .word h0-ta,h1-ta
        tb: .word h2-tb,h1-tb
        h0: addq.b #2,4(a6); rts
        h1: neg.w 0x3c(a6); rts
        h2: st 0x49(a6); rts
    """,
    "an indexed table that decodes into a routine that nothing calls": """
        start: andi.w #1,d0; lea t(pc),a0; move.b (a0,d0.w),d0; rts
        t: .word 0x7001
        lone: move.b 6(a6),d0; addi.w #0x47,0x1c6(a6); lea 0x330(a6),a2; tst.b 0x83(a5); bne.s x
        addq.w #5,0x19a(a6); move.w 0x82(a5),d0; andi.w #3,d0; add.w d0,0x54(a6); clr.b 0x26(a6)
        movea.w 0x32(a6),a4; move.l 0x10(a4),0x10(a6); move.l 0x14(a4),0x14(a6); addq.b #2,6(a6)
        x: moveq #0,d0; rts
    """,
    "a trap that ends the task": """
        start: tst.w d0; beq.s x; lea pal(pc),a0; movem.l (a0)+,d0-d7; rts
        x: trap #1

        pal: .word 0x0111,0x0fd9,0x0fb8,0x0e97,0x0c86,0x0965,0x0643,0x0b00,0x0fff,0x0eec,0x0dca,0
    """,
    "a routine after a string": """
        start: lea list(pc),a1; move.l 2(a1),4(a6); rts
        list: .word 0x10; .long game; .word -1
        tx: .asciz "You must defeat my Number one student to stand a chance!."
        .even
        game: lea 0x3c6(a5),a6; moveq #7,d7
        g1: tst.b (a6); beq.s g2; move.w d7,-(sp); moveq #0,d0; move.b 0x20(a6),d0
        add.w d0,d0; bsr.s start; move.w (sp)+,d7
        g2: lea 0xc0(a6),a6; dbra d7,g1; moveq #1,d0; trap #3; bra.s game
    """,
    "a task that starts with inline data": """
        start: lea task(pc),a1; bsr.s spawn
        l: movea.l (a6),a0; jsr (a0); bra.s l
        spawn: movea.l 0x20(a5),a0; move.l a1,(a0); rts
        task: bsr.w arg; .word 0xffff; rts
        arg: movea.l (sp)+,a0; move.w (a0)+,d0; jmp (a0)
    """,
    **{
        f"a table after a call, {name}": f"""
            start: bsr.s other; move.b 4(a6),d0; bsr.w switch; t: {table}
            one: addq.b #2,4(a6); rts; two: rts
            other: move.b 5(a6),d0; jsr switch:l; u: {table.replace("-t", "-u")}
            switch: {switch}
        """
        for name, switch, table in (
            ("added", "move.l (sp)+,a0; adda.w (a0,d0.w),a0; jmp (a0)", ".word one-t,two-t"),
            ("indexed", "move.l (sp)+,a0; move.w (a0,d0.w),d0; jmp (a0,d0.w)", ".word one-t,two-t"),
            ("of pointers", "move.l (sp)+,a0; move.l (a0,d0.w),a0; jmp (a0)", ".long one,two"),
            ("of branches", "move.l (sp)+,a0; lsl.w #2,d0; jmp (a0,d0.w)", "bra.w one; bra.w two"),
            (
                "returned through",
                "move.l a0,-(sp); move.l 4(sp),a0; adda.w (a0,d0.w),a0; move.l a0,4(sp);"
                "move.l (sp)+,a0; rts",
                ".word one-t,two-t",
            ),
        )
    },
    "a small routine that only a script names": """
        start: move.l #script,0x50(a6); rts
        script: .word 4; .long flash; .word 0,2; .long script
        box: .byte 0xf0,0x40,0x10,0x0c,0xe8,0x22,0x1c,0x14
        flash: bchg #0,0x2d(a6); rts
        shk: .word 1,-1,2,-2
    """,
    "a routine that only a record names": """
        start: lea rec(pc),a0; move.l 8(a0),0x48(a6); rts
        rec: .word 0x200,0x30; .long rec,die,rec
        die: moveq #3,d7
        d1_: lea rec(pc),a1; bsr.w start; move.w d7,0x30(a0); dbra d7,d1_; bra.w start
    """,
    "a dispatcher that callers pass their own tables": """
        start: lea first(pc),a0; bsr.s go; lea second(pc),a0; bsr.s go; rts
        go: move.w (a0,d0.w),d0; jmp (a0,d0.w)
        first: .word one-first, two-first
        one: move.w #1,4(a6); rts; two: move.w #2,4(a6); rts; .word -1, -1
        second: .word three-second
        three: move.l #0x70017002,4(a6); rts
    """,
}


@pytest.mark.parametrize("name", IDIOMS)
def test_exactly_the_code_is_found(build, name):
    made = build(IDIOMS[name])
    assert made.rom.survey.starts.tolist() == made.starts
    assert not made.rom.survey.stops


def test_a_register_that_walks_a_list_is_no_global_base(build):
    calls = "; ".join(f"bsr.w r{n}" for n in range(12))
    routines = "; ".join(f"r{n}: addq.w #1,0x22(a6); rts" for n in range(12))
    for step, globals_ in (("movea.l 4(a6),a6", 0), ("nop", 12)):
        made = build(f"start: lea 0xff0100,a6; loop: {calls}; {step}; bra.s loop; {routines}")
        assert (made.rom.survey.references.rule == Rule.GLOBAL_BASE).sum() == globals_


def test_a_pointer_with_a_flag_byte_is_a_doubt(build):
    made = build(
        "start: lea rows(pc),a2; move.l (a2)+,d0; movea.l d0,a0; move.w (a0)+,d2; rts;"
        "rows: .long 0x04000000+art, 0x05000000+more; art: .word 8,0x1122; more: .word 8,0x6666"
    )
    assert made.rom.survey.doubts.target.tolist() == [made.at["art"], made.at["more"]]


ROUND = ".balign 256; t: .fill 256,2,3"  # by its value alone, 0x1100 is a number
POINTERS = {
    "a flagged constant": (f"move.l #t+(1<<30),d0; movea.l d0,a0; tst.w (a0); rts; {ROUND}", 1),
    "loaded by movem": (
        f"movem.l r(pc),a0-a1; cmpm.w (a0)+,(a1)+; rts; r: .long t,t+256; {ROUND}", 2,
    ),
    "added to an index": (f"move.w 4(a6),d0; addi.l #t,d0; move.l d0,a0; st (a0); rts; {ROUND}", 1),
    "a table of word addresses": (
        "movea.w r(pc,d0.w),a0; jmp (a0); r: .word t,u; t: clr.w 2(a6); rts; u: rts", 2,
    ),
    "speeds that look like addresses": (
        "lea r(pc),a0; move.l (a0,d0.w),d1; add.l d1,0x10(a6); rts;"
        f"r: .long 0x1120,0x1140,0x1160,0x1180; {ROUND}", 0,
    ),
    "offsets in a large struct": (
        "move.l #0x1122,d0; clr.l (a2,d0.l); move.l #0x1126,d0; clr.l (a2,d0.l);"
        f"move.l #0x112a,d0; clr.l (a2,d0.l); rts; {ROUND}", 0,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", POINTERS)
def test_use_tells_a_pointer_from_a_number(build, name):
    source, pointers = POINTERS[name]
    made = build(f"start: {source}", base=0x1000)
    refs = made.rom.survey.references
    assert ((refs.target >= made.at["t"]) & (refs.form <= Form.SHORT)).sum() == pointers


def test_a_switch_table_whose_address_was_loaded_long_before(build):
    made = build(
        "start: cmpi.w #1,d1; bhi.s one; add.w d1,d1; move.w (a0,d1.w),d1; jmp t(pc,d1.w);"
        "t: .word one-t, two-t; one: clr.w 2(a6); rts; two: clr.w 4(a6); rts"
    )
    assert [(t.table, t.entries) for t in made.rom.survey.jump_tables] == [(made.at["t"], 2)]


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        (lambda at: {"data": (Range(at["start"], at["start"] + 2),)}, "as an entry and as data"),
        (lambda at: {"tables": (TableHint(at["start"], 60000),)}, "cannot have 60,000 entries"),
    ],
)
def test_impossible_hints_are_refused(build, hints, cause):
    with pytest.raises(ArgumentError, match=cause):
        _ = build("start: rts", hints=hints).rom.survey
