"""Groups of hacks of zlib, and how each pair conflicts. A pair that is not listed is compatible."""

from typing import NamedTuple

from port_controls.checks.support.merge_hacks import FREE, Hack


class Group(NamedTuple):
    hacks: dict[str, Hack]
    conflicts: dict[tuple[str, str], str]  # the kinds, in alphabetical order; "?" if undecided


def _slot(number: int) -> int:
    return FREE + 0x400 * number


def counter(place: int) -> Hack:
    """Hooks zmemzero with a routine that has a table and a pointer of its own."""
    return Hack(f"""
        at zmemzero; jmp (new).l
        at {place}
        new: move.l 8(%sp),%d0; beq.s 1f; move.l %d0,%d1; andi.w #6,%d1
        lea (weights).l,%a0; move.w (%a0,%d1.w),%d1; add.w %d1,(0xff9000).l; jmp (zmemzero@2).l
        1: rts
        weights: .word 3,5,7,11
    """)


def logger(place: int) -> Hack:
    """Hooks the middle of deflateTune with a longer routine."""
    return Hack(f"""
        at deflateTune@9; jsr (new).l
        at {place}
        new: move.l 0x14(%sp),0x7e(%a0); movem.l %d0-%d1/%a0-%a1,-(%sp); pea (name).l
        jsr (zlibVersion).l; addq.l #4,%sp; move.l %d0,(0xff9100).l; clr.w (0xff9104).l
        movem.l (%sp)+,%d0-%d1/%a0-%a1; rts
        name: .asciz "deflateTune was called"; .even
    """)


def _uses(hooked: int, number: int, code: str) -> Hack:
    """Hooks one of deflateTune's four stores, and runs `code`."""
    hook = f"at deflateTune@{hooked}; jsr (new).l"
    return Hack(f"{hook}\nat {_slot(number)}\nnew: nop; {code}; rts")


EDITS = Group(
    {
        "counter": counter(_slot(0)),
        "logger": logger(_slot(0)),
        "logger elsewhere": logger(_slot(1)),
        "source operand": Hack("at deflateTune@8; move.l 0x10(%sp),0x8a(%a0)"),
        "same source operand": Hack(
            "at deflateTune@8; move.l 0x10(%sp),0x8a(%a0)\n"
            "at deflateTune@11; move.l 0x18(%sp),2(%a0)"
        ),
        "target operand": Hack("at deflateTune@8; move.l 0xc(%sp),0x86(%a0)"),
        "next instruction": Hack("at deflateTune@10; move.l 0x10(%sp),0x8e(%a0)"),
        "pointer's low byte": Hack(
            "at configuration_table+20; .long deflate_fast+(deflate_fast@1-deflate_fast@0)"
        ),
        "pointer's high bytes": Hack(
            f"at configuration_table+20; .long new\nat {_slot(8)}+(deflate_fast&0xff)\n"
            "new: moveq #1,%d0; jmp (deflate_fast).l"
        ),
        "next pointer": Hack("at configuration_table+32; .long deflate_slow"),
        "returns into the hook": Hack(
            f"at inflateMark@11; jsr (new).l\nat {_slot(3)}\n"
            "new: move.l 0x1bc8(%a0),%d0; swap %d0; tst.l %d0; jmp (zmemzero@1).l"
        ),
        "calls the hooked": Hack(
            f"at zError@4; jsr (new).l\nat {_slot(4)}\n"
            "new: jsr (zmemzero).l; jsr (deflateTune).l; lea (z_errmsg).l,%a0; rts"
        ),
        "appends": Hack("at zlibVersion; jmp (new).l\nat END\nnew: moveq #13,%d0; swap %d0; rts"),
        "appends more": Hack(
            "at zmemcpy@5; jsr (new).l\nat END\n"
            "new: move.b (%a1,%d0.l),%d2; not.b %d2; move.b %d2,(%a0,%d0.l); rts"
        ),
    },
    {
        ("counter", "logger"): "same_space",
        ("counter", "returns into the hook"): "points_into_overwritten",
        ("logger", "logger elsewhere"): "same_instruction same_variable?",
        ("source operand", "target operand"): "same_instruction",
        ("same source operand", "target operand"): "same_instruction",
        ("pointer's low byte", "pointer's high bytes"): "same_pointer",
        ("appends", "appends more"): "same_space",
    },
)
SETTLED = {("counter", "logger"), ("appends", "appends more")}

MOVES = Group(
    {
        "moves zmemcpy": Hack(moves=(("zmemcpy", _slot(0)),)),
        "moves and wipes inflate_table": Hack(moves=(("inflate_table", _slot(1)),), wipes=True),
        "moves the configuration": Hack(moves=(("configuration_table", _slot(2)),)),
        "moves and reuses crc_table": Hack(
            "at crc_table\nnew: moveq #9,%d0; mulu.w %d0,%d1; lsl.l #3,%d1; rts\n"
            "at zlibVersion; jmp (new).l",
            moves=(("crc_table", _slot(3)),),
        ),
        "replaces zError": Hack(
            f"at zError; jmp (new).l\nat {_slot(5)}\nnew: lea (text).l,%a0; move.l %a0,%d0; rts\n"
            'text: .asciz "error"'
        ),
        "edits zmemcpy": Hack("at zmemcpy@6; addq.l #2,%d0"),
        "edits the configuration": Hack("at configuration_table+26; .word 77"),
        "edits zError": Hack("at zError@3; lsl.l #2,%d0"),
        "edits x2n_table": Hack("at x2n_table+8; .long 0x12345678"),
        "calls zmemcpy": _uses(8, 6, "jsr (zmemcpy).l"),
        "calls inflate_table": _uses(9, 7, "jsr (inflate_table).l"),
        "reads crc_table": _uses(10, 8, "move.l (crc_table+4).l,%d0"),
        "uses what stays": _uses(
            11, 9, "jsr (zError).l; jsr (inflate_fast).l; move.l (x2n_table+8).l,%d0"
        ),
    },
    {
        ("moves zmemcpy", "edits zmemcpy"): "edits_moved",
        ("moves zmemcpy", "calls zmemcpy"): "points_into_moved",
        ("moves and wipes inflate_table", "calls inflate_table"): "points_into_moved",
        ("moves the configuration", "edits the configuration"): "edits_moved",
        ("moves and reuses crc_table", "reads crc_table"): "points_into_moved",
        ("replaces zError", "edits zError"): "edits_abandoned",
    },
)
