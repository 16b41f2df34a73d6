"""Hooks, judged by running the host before and after on an independent 68000."""

import pytest

from port.rig.toolchain import run_tool
from port_controls.checks.support.running import call

pytestmark = pytest.mark.toolchain
FAR = [(0x30000, 0x30200)]
# Every register gets a value of its own, and X, N and Z are set.
SETUP = "; ".join(
    [*(f"moveq #{2 * n},d{n}" for n in range(8)), *(f"lea {0x7000 + n}.w,a{n}" for n in range(7))]
)
COUNT = 0xFF8000
# addq.w #1,COUNT; move.l d0,COUNT+4; spoil d0, d7, a0, a6 and the flags; rts
VANDAL = bytes.fromhex("5278 8000 21c0 8004 70ff 7eff 91c8 9dce 44fc 0003 4e75")


@pytest.fixture
def hosted(host, tmp_path):
    (tmp_path / "vandal").write_bytes(VANDAL)

    def assembled(source, **options):
        (tmp_path / "h.s").write_text(f"{SETUP}; move #0x1c,ccr\n{source}\n.even\n")
        run_tool("as", "--register-prefix-optional", "h.s", "-o", "h.o", folder=tmp_path)
        link = ("-Ttext=0x1000", "-e", "0", "--oformat=binary")
        run_tool("ld", *link, "h.o", "-o", "h.bin", folder=tmp_path)
        return host((tmp_path / "h.bin").read_bytes(), **options)

    return assembled


AT = 0x1000 + 16 + 28 + 4  # after the set-up


def hook(more="", at=AT):
    routine = "[binaries.r]\nfile = 'vandal'\nview = 'opcode'\n"
    return f"{routine}[hooks.h]\nat = {at}\ncall = 'r'\n{more}"


def before(rom):
    program = rom.program
    return call(0x1000, {0x1000: program.data}, opcodes={0x1000: program.opcodes})


TABLE = "t: .word 0x1111, 0x8222, 0x3333, 0x4444, 0x5555"
CASES = {
    "flags reach a branch": "seq d1; beq.s 1f; nop; nop; moveq #9,d2; 1: rts",
    "branch not taken": "bne.w 1f; moveq #9,d2; nop; 1: rts",
    "loop": "nop; dbra d3,1f; moveq #9,d2; 1: rts",
    "call, then more": "bsr.s 1f; addq.w #1,d2; nop; rts; 1: moveq #9,d2; rts",
    "local of a callee": "bsr.w 1f; nop; rts; 1: clr.l -(sp); addq.l #1,(sp); move.l (sp)+,d2; rts",
    "last call sees its return address": "nop; bsr.w 1f; rts; 1: move.l (sp),d2; rts",
    "call through a register": "lea 1f(pc),a1; jsr (a1); rts; 1: move.l (sp),d2; rts",
    "jump": "nop; jmp 1f(pc); nop; 1: moveq #9,d2; rts",
    "constant": f"add.w t+2(pc),d1; nop; rts; {TABLE}",
    "odd byte": f"move.b t+3(pc),d1; nop; rts; {TABLE}",
    "bit of a constant": f"btst #7,t+2(pc); rts; {TABLE}",
    "register list": f"movem.w t(pc),d1/d2/a0; rts; {TABLE}",
    "pushed address": f"pea t(pc); movea.l (sp)+,a1; rts; {TABLE}",
    "indexed": f"move.w t(pc,d1.w),d2; nop; rts; {TABLE}",
    "indexed to memory": f"move.w t(pc,d1.l),2(a0); movea.w 2(a0),a1; rts; {TABLE}",
    "indexed list": f"movem.w t(pc,d1.w),d2/a0/a1; rts; {TABLE}",
    "indexed address": f"lea t(pc,a0.w),a0; nop; rts; {TABLE}",
    "indexed push": f"pea t(pc,d1.w); movea.l (sp)+,a1; rts; {TABLE}",
    "indexed jump": "nop; jmp 1f(pc,d1.w); 1: bra.s 2f; bra.s 3f; 2: moveq #8,d2; 3: rts",
    "indexed call": "jsr 1f(pc,d1.w); addq.w #1,d2; rts; 1: bra.s 2f; bra.s 3f; 2: nop; 3: rts",
    "indexed last call": "nop; jsr 1f(pc,d0.w); rts; 1: bra.w 2f; 2: move.l (sp),d2; rts",
}
# With one view, these are respelled in another way or must reach further.
PLAIN = ("loop", "odd byte", "bit of a constant", "register list", "indexed")


@pytest.mark.parametrize(
    ("case", "encrypted"), [*((c, True) for c in CASES), *((c, False) for c in PLAIN)]
)
def test_the_host_cannot_tell(plan, hosted, case, encrypted):
    room = {"free": [(0x1800, 0x1A00)]} if encrypted else {"free": FAR, "size": 0x2F200}
    rom = hosted(CASES[case], encrypted=encrypted, **room)
    made = plan(rom, hook())
    assert not made.found
    assert made.program.read(AT, 2, "opcode") == b"\x4e\xf9"
    run, expected = made.run(), before(rom)
    assert expected.returned and run.returned
    assert run.registers == expected.registers
    assert run.memory[COUNT + 1] == 1


@pytest.mark.parametrize(
    ("more", "seen", "d0", "d1"),
    [
        ("", 0, 5, 5),
        ("when = 'after'", 5, 5, 5),
        ("when = 'instead'", 0, 0, 0),
        ("when = 'after'\nchanges = ['d0']", 5, 0xFFFFFFFF, 0xFFFFFFFF),
    ],
)
def test_when_and_changes(plan, hosted, more, seen, d0, d1):
    made = plan(hosted("moveq #5,d0; move.l d0,d1; nop; rts", free=[(0x1800, 0x1A00)]), hook(more))
    run = made.run()
    assert (run.memory[COUNT + 7], *run.registers[:2], run.registers[7]) == (seen, d0, d1, 14)


def test_flags_are_handed_on_when_asked(plan, hosted):
    rom = hosted("nop; nop; nop; rts", free=[(0x1800, 0x1A00)])
    assert plan(rom, hook()).run().registers[-1] == 0x1C
    assert plan(rom, hook("changes = ['ccr']")).run().registers[-1] == 3


def test_a_branch_serves_where_a_jump_would_be_entered(plan, hosted):
    source = "moveq #1,d1; nop; 1: addq.w #1,d2; dbra d1,1b; rts"
    rom = hosted(source, free=[(0x1800, 0x1A00)])
    near = plan(rom, hook())
    assert near.program.read(AT, 2, "opcode") == b"\x60\x00"
    assert near.run().registers == before(rom).registers
    [refusal] = plan(hosted(source, free=FAR, size=0x2F200), hook()).found
    assert refusal.code == "hook_entered"
    assert f"{AT + 6:#08x} leads to {AT + 4:#08x}" in refusal.message


def test_a_short_jump_serves_where_no_branch_reaches(plan, hosted):
    source = "jmp (2f).l; .org 0x1000, 0xff; .fill 0x4000, 2, 0x4afc\n"
    source += "2: moveq #1,d1; nop; 1: addq.w #1,d2; dbra d1,1b; rts"
    rom = hosted(source, free=[(0x1800, 0x1A00)], size=0x9000)
    made = plan(rom, hook(at=0xA000))
    assert made.program.read(0xA000, 2, "opcode") == b"\x4e\xf8"
    assert made.run().registers == before(rom).registers


@pytest.mark.parametrize(
    ("source", "config", "code"),
    [
        ("nop; 1: nop; nop; dbra d1,1b; rts", hook(), "hook_entered"),
        ("1: nop; nop; nop; move.w 1b(pc),d0; rts", hook(), "hook_entered"),
        ("nop; nop; nop; rts", hook(f"[code.c]\nsource = 'jmp loc_{AT + 2:06x}'"), "hook_entered"),
        ("rts; nop; nop", hook(), "hook_too_short"),
        *(
            (
                f"bsr.w 1f; moveq #9,d2; rts; 1: tst.w d0; bne.s 2f; {use}; 2: rts",
                hook(),
                "cannot_displace",
            )
            for use in (
                "addq.l #2,(sp)",
                "movea.l (sp)+,a0; jmp 2(a0)",
                "movea.l (sp),a0; tst.w (a0)",
            )
        ),
        ("move.l #1,0xff0000; rts", hook(at=AT + 2), "not_an_instruction"),
        ("rts", hook(at=0x1700), "not_an_instruction"),
        ("rts", hook(at=0x9000), "bad_argument"),
        ("nop; nop; nop; rts", hook("expect = '4e714e75'"), "unexpected_bytes"),
        ("jmp (1f).l; 1: rts", hook("when = 'after'"), "hook_never_runs"),
        ("move.w 1f(pc,d0.w),-(sp); addq.l #2,sp; rts; 1: .word 1", hook(), "bad_argument"),
        ("nop; nop; nop; rts", hook(f"[hooks.i]\nat = {AT}\ncall = 'r'"), "hook_over_edit"),
    ],
)
def test_refusals(plan, hosted, source, config, code):
    made = plan(hosted(source, free=[(0x1800, 0x1A00)]), config)
    assert made.codes == [code]
    assert not made.plan.complete


def test_displaced_bytes_name_their_source(plan, hosted):
    rom = hosted(f"add.w t(pc),d1; moveq #0x55,d2; rts; {TABLE}", free=[(0x1800, 0x1A00)],
                 encrypted=True)  # fmt: skip
    edits = [e for e in plan(rom, hook()).plan.edits if e.source]
    assert [(e.source.set, e.source.start - AT) for e in edits] == [("host", n) for n in (0, 4, 8)]
    assert [e.data.hex() for e in edits[1:]] == ["7455", "1111"]
