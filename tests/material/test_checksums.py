"""A host's test of its own ROM still passes after a build, as an independent 68000 runs it."""

import attrs
import pytest

from port.build.compose import compose
from port.rig.toolchain import assemble
from port_controls.checks.support.running import call

pytestmark = pytest.mark.toolchain
PATCH = '[patches.p]\nat = 0x1500\nbytes = "1234"\nview = "data"\n'
START = "lea 0x1400,%a0; moveq #0,%d0"
WORDS = f"{START}; move.w #0x1ff,%d1; 1: add.w (%a0)+,%d0; dbra %d1,1b"
# Each leaves the sum in d0, and then compares it with SUM, or with the place `kept`.
LOOPS = {
    "stored": f"{WORDS}; cmp.w kept(%pc),%d0",
    "immediate": f"{WORDS}; cmpi.w #SUM,%d0",
    "bytes": f"{START}; moveq #0,%d2; 1: move.b (%a0)+,%d2; add.w %d2,%d0; cmpa.l #0x1800,%a0;"
    "bcs.s 1b; move.w kept(%pc),%d3; cmp.w %d0,%d3",
    "xor": f"{START}; move.w #0x200,%d1; 1: move.w (%a0)+,%d2; eor.w %d2,%d0; subq.w #1,%d1;"
    "bne.s 1b; cmpi.w #SUM,%d0",
    "nested": f"{START}; moveq #3,%d2; 2: moveq #63,%d1; 1: sub.w (%a0)+,%d0; sub.w (%a0)+,%d0;"
    "dbra %d1,1b; dbra %d2,2b; cmpi.w #SUM,%d0",
    "returned": f"bsr.s 3f; bra.s 4f; 3: {WORDS}; rts; 4: cmpi.w #SUM,%d0",
}


def tested(host, loop, **more):
    """A host that returns with d7 = -1 if its sum is right."""

    def made(sum):
        source = f"SUM = {sum}\n{loop}; seq %d7; rts; kept: .word SUM"
        return host(assemble(source, 0x1000), free=[(0x1700, 0x1800), (0x1C00, 0x2000)], **more)

    rom = made(run(made(0).program).registers[0] & 0xFFFF)
    assert passes(rom.program)
    return rom


tested.__test__ = False


def run(program):
    return call(0x1000, {0x1000: program.data}, opcodes={0x1000: program.opcodes})


def passes(program):
    return run(program).registers[7] == 0xFF


def codes(made):
    return [f.code for f in made.outcome.findings if f.code.startswith("checksum")]


@pytest.mark.parametrize("encrypted", [False, True])
@pytest.mark.parametrize("name", LOOPS)
def test_a_proven_sum_is_repaired(plan, host, name, encrypted):
    made = plan(tested(host, LOOPS[name], encrypted=encrypted), PATCH)
    assert (made.plan.complete, codes(made)) == (True, ["checksum_repaired"])
    assert passes(made.program) and made.program.read(0x1500, 2, "data") == b"\x12\x34"


def test_a_change_outside_the_sum_asks_nothing(plan, host):
    made = plan(tested(host, LOOPS["stored"]), PATCH.replace("0x1500", "0x1900"))
    assert (made.plan.complete, codes(made), len(made.plan.edits)) == (True, [], 1)


def test_a_sum_whose_test_is_not_seen_is_kept_as_it_was(plan, host):
    rom = host(assemble(f"{WORDS}; move.w %d0,0xff8000; rts", 0x1000), free=[(0x1700, 0x1800)])
    made = plan(rom, PATCH + '[code.c]\nsource = "moveq #1,d0; rts"')
    assert made.plan.complete
    assert run(made.program).registers[0] == run(rom.program).registers[0]


@pytest.mark.parametrize(
    "loop",
    [
        LOOPS["immediate"].replace("dbra", "rol.w #1,%d0; dbra"),
        "lea 5f(%pc),%a1; bra.s 6f; 5: .long 0x1400; 6: movea.l (%a1)+,%a0; moveq #0,%d0;"
        + LOOPS["immediate"].removeprefix(START + ";"),
    ],
)
def test_any_other_sum_stops_the_build_until_it_is_accepted(plan, host, loop):
    rom = tested(host, loop)
    made = plan(rom, PATCH)
    [finding] = [f for f in made.outcome.findings if f.severity == "review"]
    assert (finding.code, made.plan.complete, passes(made.program)) == (
        "checksum_wrong",
        False,
        False,
    )
    assert (line := f'"checksum_wrong@{finding.place}"') in finding.next
    assert plan(rom, f"accept = [{line}]\n{PATCH}").plan.complete


@pytest.mark.parametrize("at", [0x500, 0x900])
@pytest.mark.parametrize("end", [0x800, 0x1000])
def test_a_cartridge_gets_the_header_sum_that_its_own_loop_wants(plan, host, end, at):
    def made(sum):
        source = f""".org 0x18e; .word {sum}; .org 0x1a4; .long 0xfff; .org 0x200
            lea 0x200,%a0; moveq #0,%d0; move.w #{(end - 0x200) // 2 - 1},%d1
            1: add.w (%a0)+,%d0; dbra %d1,1b; cmp.w 0x18e,%d0; seq %d7; rts"""
        return host(assemble(source), base=0, entries=(0x200,))

    rom = made(call(0x200, {0: made(0).program.data}).registers[0] & 0xFFFF)
    rom = attrs.evolve(rom, image=attrs.evolve(rom.image, board="megadrive"))
    planned = plan(rom, PATCH.replace("0x1500", hex(at))).plan
    [built] = compose(rom.image, "megadrive", planned.edits, ()).files.values()
    assert planned.complete and call(0x200, {0: built}).registers[7] == 0xFF


def test_a_loop_that_fills_a_buffer_of_bits_is_no_checksum(plan, host):
    loop = (
        "moveq #0,%d0; moveq #0,%d3; 1: moveq #0,%d1; move.b (%a0)+,%d1; lsl.l %d3,%d1;"
        "add.l %d1,%d0; addq.l #8,%d3; cmpi.w #16,%d3; bcs.s 1b; cmpi.w #0x8b1f,%d0; seq %d7; rts"
    )
    assert codes(plan(host(assemble(loop, 0x1000)), PATCH)) == []
    summed = assemble(loop.replace("lsl.l %d3,%d1;", ""), 0x1000)
    assert codes(plan(host(summed), PATCH)) == ["checksum_wrong"]
