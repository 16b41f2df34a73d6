"""A game that runs as tasks is all reached, however an entry gets to the scheduler."""

import pytest

from port.analysis.cfg import graph_of
from port.analysis.survey_report.evidence_chain import why

pytestmark = pytest.mark.toolchain

TASK = """
    task: lea 0x3c6(a5),a6; moveq #7,d7
    each: tst.b (a6); beq.s next; move.w d7,-(sp); bsr.s step; move.w (sp)+,d7
    next: lea 0xc0(a6),a6; dbra d7,each; bra.s task
    step: moveq #0,d0; move.b 0x20(a6),d0; addq.w #5,0x19a(a6); clr.b 0x26(a6); rts
"""
SLOT = "create: lea 0x6000(a5),a0; move.b #8,(a0,d3.w); move.l a2,8(a0,d3.w); rte"
SCAN = "scan: lea 0x6000(a5),a3; more: lea 0x20(a3),a3; tst.b (a3); beq.s more"
JUMP = f"{SCAN}; movea.l 8(a3),a1; jmp (a1)"
STACK = "create: movea.l 0x6004(a5),a0; move.l d0,-(a0); clr.w -(a0); move.l a0,0x6004(a5); rte"
SWITCH = f"{SCAN}; movea.l 4(a3),sp; rte"

# What starts the task, and the rest of the kernel.
KERNELS = {
    "an indexed slot": ("movea.l #task,a2; trap #1", f"{JUMP}; {SLOT}"),
    "behind wrappers": (
        "lea task(pc),a2; bsr.s a",
        f"{JUMP}; a: bsr.s b; rts; b: bsr.s c; rts; c: trap #1; rts; {SLOT}",
    ),
    "a data register": ("move.l #task,d2; trap #1", f"{JUMP}; {SLOT.replace('a2', 'd2')}"),
    "resumed by an exception frame": (
        "lea task(pc),a2; trap #1",
        f"{SCAN}; move.l 8(a3),-(sp); move.w 2(a3),-(sp); rte; {SLOT}",
    ),
    "a slot under another name": (
        "lea task(pc),a2; trap #1",
        f"{JUMP}; create: move.l a2,0x6028(a5); rte",
    ),
    "a stack of its own": ("lea task(pc),a1; move.l a1,d0; trap #1", f"{SWITCH}; {STACK}"),
    "the trap returns into it": (
        "lea task(pc),a2; trap #1",
        "idle: bra.s idle; create: move.l a2,2(sp); rte",
    ),
    "a table of tasks": (
        "move.w 4(a5),d0; lsl.w #2,d0; lea tasks(pc),a0; movea.l (a0,d0.w),a2; trap #1",
        f"{JUMP}; {SLOT}; tasks: .long task, task",
    ),
    "a list of tasks": (
        "lea tasks(pc),a1; one: move.w (a1)+,d3; bmi.s scan; movea.l (a1)+,a2; trap #1; bra.s one",
        f"{JUMP}; {SLOT}; tasks: .word 0x20; .long task; .word -1",
    ),
}


def booted(build, source):
    vectors = ".long 0xff8000, start; .org 0x84; .long create; .org 0x400"
    return build(f"{vectors}; start: lea 0xff8000,a5; {source}", base=0, entry=None, vectors=True)


@pytest.mark.parametrize("name", KERNELS)
def test_a_task_is_reached(build, name):
    made = booted(build, "; ".join((*KERNELS[name], ".org 0x1234,0xff", TASK)))
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts
    assert not survey.inferred.any()
    assert why(survey, made.at["step"])[-1].rule in ("vector", "stored_handler")


def test_a_task_that_only_unreached_code_starts_is_not_reached(build):
    idle = "lone: move.b 6(a6),d0; addi.w #0x47,0x1c6(a6); lea task(pc),a2; trap #1; rts"
    made = booted(build, f"trap #1; {JUMP}; {SLOT}; {idle}; {TASK}")
    assert made.rom.survey.starts.tolist() == made.starts
    assert made.rom.survey.is_inferred(made.at["task"])


def test_data_after_a_trap_is_stepped_over(build):
    made = booted(
        build,
        "trap #1; .word 0x7001; idle: bra.s idle;"
        "create: movea.l 2(sp),a0; move.w (a0),d0; addq.l #2,2(sp); rte",
    )
    assert made.rom.survey.starts.tolist() == made.starts


def test_data_after_a_trap_that_ends_the_task_is_no_code(build):
    made = booted(
        build,
        "bsr.s end; .word 0x7001, 0x7002, 0x4e75; end: trap #1; .word 0x7003, 0x7004, 0x4e75;"
        "create: clr.b (a3); addq.l #6,sp; idle: bra.s idle",
    )
    assert len(made.rom.survey.never_return) == 2
    assert made.rom.survey.starts[~made.rom.survey.inferred].tolist() == made.starts


def test_the_nop_after_a_shortened_jump_is_code_that_leads_nowhere(build):
    made = build("start: bsr.s sub; jmp sub(pc); pad: nop; sub: moveq #1,d0; rts")
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts
    assert made.at["pad"] not in survey.functions
    assert graph_of(survey).predecessors(made.at["sub"])[0] == [made.starts[1]]


def test_a_ladder_of_shortened_jumps_has_every_rung(build):
    rungs = "".join(f"jmp {name}(pc); nop;" for name in "abc")
    made = build(f"start: jmp t(pc,d0.w); t: {rungs} a: rts; b: st (a0); rts; c: sf (a0); rts")
    assert [(t.entries, t.stride) for t in made.rom.survey.jump_tables] == [(3, 6)]
    assert made.rom.survey.starts.tolist() == made.starts


def test_a_base_register_may_first_carry_return_addresses(build):
    calls = "".join(f"lea b{n}(pc),a5; bra.s check; b{n}: " for n in range(3))
    made = build(
        f"start: {calls} lea 0xff8000,a5; bsr.s use; idle: bra.s idle;"
        "check: clr.w (a0)+; jmp (a5); use: move.w 0x52(a5),d0; rts"
    )
    survey = made.rom.survey
    assert survey.starts.tolist() == made.starts and not survey.inferred.any()
    assert survey.proven.target[survey.proven.source == made.at["use"]].tolist() == [0xFF8052]
