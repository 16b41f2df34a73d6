"""Every encoding equals what GNU as makes of the same instructions."""

import pytest

from port.m68k import encode
from port.m68k.decode import decode
from port_controls.inputs.snippets import link_snippet

pytestmark = pytest.mark.toolchain
T = 0x123456


def assembled(sources):
    """One run of the assembler for all."""
    lines = (f"s{n}: {source}\ne{n}:" for n, source in enumerate(sources))
    data, at = link_snippet(f"T = {T}\n" + "\n".join(lines) + "\nnop")
    return [data[at[f"s{n}"] : at[f"e{n}"]].hex() for n in range(len(sources))]


def new_instructions():
    yield "nop; rts", encode.NOP + encode.RTS
    yield "rts; nop; nop", encode.padded(encode.RTS, 6)
    yield "jmp T:l; jsr T:l", encode.jump(T) + encode.call(T)
    yield "jmp 0x7ffe:w", encode.short_jump(0x7FFE)
    yield "bra.w .+0x8000; bra.w .-0x7ffe", encode.branch(0x7FFE) + encode.branch(-0x8000)
    yield "bra.s .+0x80; bra.s .-0x7e", encode.short_branch(0x7E) + encode.short_branch(-0x80)
    yield "bne.s 1f; nop; nop; 1:", encode.skip_unless_equal(4) + 2 * encode.NOP
    yield "pea T:l; pea 1f(pc); nop; 1:", encode.push_address(T) + encode.push_ahead(2) + encode.NOP
    yield "lea 0xffff8000:l,a1", encode.load_address(9, 0xFF8000)
    yield "move sr,-(sp); rts; move (sp)+,ccr", encode.saving_flags(encode.RTS)
    yield "movem.l d1/d2/a6,-(sp); movem.l (sp)+,d1/d2/a6", encode.saving_registers((1, 2, 14), b"")
    yield "andi #0x10,ccr; ori #9,ccr", encode.flags_of_comparing(1, 2, 2)
    for n in range(7):
        a, register = f"a{n}", 8 + n
        yield f"lea T:l,{a}", encode.load_address(register, T)
        yield f"movea.l ({a}),{a}", encode.load_through(register)
        yield f"adda.l #-T,{a}", encode.add_to(register, -T)
        yield f"suba.l (sp)+,{a}", encode.subtract_popped(register)
        yield f"pea ({a}); movea.l (sp)+,{a}", encode.push(register) + encode.pop(register)
        yield f"movem.l {a},4(sp)", encode.store_on_stack(register, 4)
        for name, source, size in ((f"w d{n}", n, 2), (f"l a{6 - n}", 14 - n, 4)):
            yield f"adda.{name},{a}", encode.add_register(register, source, size)
            yield f"movea.{name},{a}", encode.load_register(register, source, size)


def test_new_instructions():
    sources, made = zip(*new_instructions(), strict=True)
    assert dict(zip(sources, map(bytes.hex, made), strict=True)) == dict(
        zip(sources, assembled(sources), strict=True)
    )


def of_bytes(function, *more):
    return lambda _, code: function(code, *more)


def of_both(function, *more):
    return lambda instruction, code: function(instruction, code, *more)


# The old instruction, how it is changed, and what it must become. None: it cannot be.
RESPELLED = [
    ("jsr 2(a3,d1.w)", of_bytes(encode.as_jump), "jmp 2(a3,d1.w)"),
    ("bsr.w .+0x20", of_bytes(encode.as_jump), "bra.w .+0x20"),
    ("bgt.s .+8", of_bytes(encode.as_word_branch, 0x1000), "bgt.w .+0x1002"),
    ("bra.s .+8", of_both(encode.as_long_branch, T), "jmp T:l"),
    ("bsr.w .+8", of_both(encode.as_long_branch, T), "jsr T:l"),
    ("bcs.w .+8", of_both(encode.as_long_branch, T), "bcc.s .+8; jmp T:l"),
    ("dbmi d5,.", of_both(encode.as_long_branch, T), "dbmi d5,.+6; bra.s .+8; jmp T:l"),
    ("move.w .(pc),4(a2)", of_bytes(encode.with_long_address, 0, T), "move.w T:l,4(a2)"),
    ("move.l #7,8:w", of_bytes(encode.with_long_address, 1, T), "move.l #7,T:l"),
    ("movem.w .(pc),d0-d1", of_bytes(encode.with_long_address, 0, T), "movem.w T:l,d0-d1"),
    ("btst #1,.(pc)", of_bytes(encode.with_long_address, 1, T), "btst #1,T:l"),
    ("jsr 8:w", of_bytes(encode.with_pc_offset, 0, -2), "1: jsr 1b(pc)"),
    ("add.l .(pc),d3", of_bytes(encode.with_pc_index, 0, 10), "add.l 0(pc,a2.l),d3"),
    ("add.l .(pc,d0.w),d3", of_bytes(encode.with_base, 0, 10), "add.l 0:w(a2),d3"),
    *(
        (f"{name}.w #8,a4", of_both(encode.with_long_immediate, T), f"{name}.l #T,a4")
        for name in ("movea", "adda", "suba", "cmpa")
    ),
    ("move.w #8,d4", of_both(encode.with_long_immediate, T), None),
    ("lea .(pc),a1", of_both(encode.with_address, 0x7FFE), "lea 0x7ffe:w,a1"),
    ("pea 8:w", of_both(encode.with_address, 0x8000), "pea 0x8000:l"),
    ("lea 0x9000:l,a1", of_both(encode.with_address, T), "lea T:l,a1"),
    ("move.l #0x9000,4(a6)", of_both(encode.with_address, T), "move.l #T,4(a6)"),
    ("adda.w #0x900,a2", of_both(encode.with_address, T), "adda.l #T,a2"),
    ("andi.b #15,4(a6)", of_both(encode.with_constant, 0x9F), "andi.b #0x9f,4(a6)"),
    ("andi.b #15,d0", of_both(encode.with_constant, 0x100), None),
    ("moveq #15,d3", of_both(encode.with_constant, 0x7F), "moveq #0x7f,d3"),
    ("moveq #15,d3", of_both(encode.with_constant, 0x80), "move.l #0x80,d3"),
    ("move.w .(pc),d3", of_both(encode.with_constant, 0x8000), "move.w #0x8000,d3"),
    ("move.w (a0)+,d3", of_both(encode.with_constant, 1), None),
    ("btst d2,.(pc)", of_both(encode.with_constant, 0x21), "btst d2,#0x21"),
    ("btst d2,(a0)+", of_both(encode.with_constant, 0x21), None),
    ("tst.b 4(a6,d1.w)", of_both(encode.comparing, 9), "cmpi.b #9,4(a6,d1.w)"),
    ("cmpi.l #3,T:l", of_both(encode.comparing, 9), "cmpi.l #9,T:l"),
    (".word 0xb67c, 3", of_both(encode.comparing, 9), "cmpi.w #9,d3"),  # cmp.w #3,d3
    ("cmpi.w #3,(a0)+", of_both(encode.comparing, 9), None),
]


def test_instructions_in_another_form():
    old, changes, new = zip(*RESPELLED, strict=True)
    olds, news = assembled(old), assembled([source or "" for source in new])
    for source, code, change, wanted in zip(old, olds, changes, news, strict=True):
        made = change(decode(bytes.fromhex(code), 0), bytes.fromhex(code))
        assert (made or b"").hex() == wanted, source
