"""The 68000's instruction set as bit patterns, after Motorola's programmer's reference manual."""

import enum
from collections.abc import Iterator
from typing import NamedTuple


class Mode(enum.IntEnum):
    """Where an operand is. The first twelve are the effective-address modes, in encoding order."""

    DN = 0
    AN = 1
    INDIRECT = 2
    POSTINC = 3
    PREDEC = 4
    DISP = 5
    INDEX = 6
    SHORT = 7
    LONG = 8
    PC_DISP = 9
    PC_INDEX = 10
    IMMEDIATE = 11
    QUICK = 12  # a number inside the first word
    LIST = 13
    BRANCH8 = 14
    BRANCH16 = 15
    SR = 16
    CCR = 17
    USP = 18
    NONE = 19


# For inner loops: Python 3.11 takes ten times as long to look up `Mode.DN`.
DN, AN, INDIRECT, POSTINC, PREDEC, DISP, INDEX, SHORT, LONG, PC_DISP, PC_INDEX = list(Mode)[:11]
IMMEDIATE, QUICK, LIST = Mode.IMMEDIATE, Mode.QUICK, Mode.LIST


class Flow(enum.IntEnum):
    """Where execution goes next. Up to TRAP, it can go on to the following instruction."""

    NEXT = 0
    BRANCH = 1
    CALL = 2
    TRAP = 3
    JUMP = 4
    RETURN = 5
    HALT = 6  # `illegal`
    INVALID = 7


class Access(enum.IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2
    MODIFY = 3
    ADDRESS = 4
    GOTO = 5


class InstructionForm(NamedTuple):
    name: str
    size: int  # bytes that the operation handles; 0 if unsized
    bits: str
    operands: tuple[str, ...]
    access: tuple[Access, ...]
    flow: Flow


# The effective-address modes that each operand class allows.
MODES = {
    "any": range(12),
    "data": (0, *range(2, 12)),
    "data-#": (0, *range(2, 11)),
    "alterable": range(9),
    "dst": (0, *range(2, 9)),
    "memory": range(2, 9),
    "control": (2, *range(5, 11)),
    "store": (2, *range(4, 9)),
    "load": (2, 3, *range(5, 11)),
}
CONDITIONS = "t f hi ls cc cs ne eq vc vs pl mi ge lt gt le".split()  # noqa: SIM905

# name, size, bits, operands, what is done with each. The first row that matches a word has it.
# `ss` in the bits makes three sizes and `cccc` sixteen conditions. An operand ending in x takes
# its register from bits 11-9, one ending in y from bits 2-0.
_ROWS = """
ori     b 0000000000111100 #,ccr        rm
ori     w 0000000001111100 #,sr         rm
andi    b 0000001000111100 #,ccr        rm
andi    w 0000001001111100 #,sr         rm
eori    b 0000101000111100 #,ccr        rm
eori    w 0000101001111100 #,sr         rm
ori     s 00000000ss...... #,dst        rm
andi    s 00000010ss...... #,dst        rm
subi    s 00000100ss...... #,dst        rm
addi    s 00000110ss...... #,dst        rm
eori    s 00001010ss...... #,dst        rm
cmpi    s 00001100ss...... #,dst        rr
btst    b 0000100000...... #,data-#     rr
bchg    b 0000100001...... #,dst        rm
bclr    b 0000100010...... #,dst        rm
bset    b 0000100011...... #,dst        rm
movep   w 0000...100001... d(Ay),Dx     rw
movep   l 0000...101001... d(Ay),Dx     rw
movep   w 0000...110001... Dx,d(Ay)     rw
movep   l 0000...111001... Dx,d(Ay)     rw
btst    b 0000...100...... Dx,data      rr
bchg    b 0000...101...... Dx,dst       rm
bclr    b 0000...110...... Dx,dst       rm
bset    b 0000...111...... Dx,dst       rm
movea   l 0010...001...... any,Ax       rw
movea   w 0011...001...... any,Ax       rw
move    b 0001............ any,moved    rw
move    l 0010............ any,moved    rw
move    w 0011............ any,moved    rw
move    w 0100000011...... sr,dst       rw
move    w 0100010011...... data,ccr     rw
move    w 0100011011...... data,sr      rw
negx    s 01000000ss...... dst          m
clr     s 01000010ss...... dst          w
neg     s 01000100ss...... dst          m
not     s 01000110ss...... dst          m
ext     w 0100100010000... Dy           m
ext     l 0100100011000... Dy           m
nbcd    b 0100100000...... dst          m
swap    w 0100100001000... Dy           m
pea     - 0100100001...... control      a
illegal - 0100101011111100 -            -
tas     b 0100101011...... dst          m
tst     s 01001010ss...... dst          r
trap    - 010011100100.... vector       r
link    w 0100111001010... Ay,#         mr
unlk    - 0100111001011... Ay           m
move    l 0100111001100... Ay,usp       rw
move    l 0100111001101... usp,Ay       rw
reset   - 0100111001110000 -            -
nop     - 0100111001110001 -            -
stop    w 0100111001110010 #            r
rte     - 0100111001110011 -            -
rts     - 0100111001110101 -            -
trapv   - 0100111001110110 -            -
rtr     - 0100111001110111 -            -
jsr     - 0100111010...... control      g
jmp     - 0100111011...... control      g
movem   w 0100100010...... list,store   rw
movem   l 0100100011...... list,store   rw
movem   w 0100110010...... load,list    rw
movem   l 0100110011...... load,list    rw
lea     - 0100...111...... control,Ax   aw
chk     w 0100...110...... data,Dx      rr
db      w 0101cccc11001... Dy,far       mg
s       b 0101cccc11...... dst          w
addq    s 0101...0ss...... 1-8,alterable rm
subq    s 0101...1ss...... 1-8,alterable rm
b       - 0110cccc00000000 far          g
b       - 0110cccc........ near         g
moveq   l 0111...0........ byte,Dx      rw
divu    w 1000...011...... data,Dx      rm
divs    w 1000...111...... data,Dx      rm
sbcd    b 1000...100000... Dy,Dx        rm
sbcd    b 1000...100001... -(Ay),-(Ax)  rm
or      s 1000...0ss...... data,Dx      rm
or      s 1000...1ss...... Dx,memory    rm
suba    w 1001...011...... any,Ax       rm
suba    l 1001...111...... any,Ax       rm
subx    s 1001...1ss000... Dy,Dx        rm
subx    s 1001...1ss001... -(Ay),-(Ax)  rm
sub     s 1001...0ss...... any,Dx       rm
sub     s 1001...1ss...... Dx,memory    rm
cmpa    w 1011...011...... any,Ax       rr
cmpa    l 1011...111...... any,Ax       rr
cmpm    s 1011...1ss001... (Ay)+,(Ax)+  rr
cmp     s 1011...0ss...... any,Dx       rr
eor     s 1011...1ss...... Dx,dst       rm
mulu    w 1100...011...... data,Dx      rm
muls    w 1100...111...... data,Dx      rm
abcd    b 1100...100000... Dy,Dx        rm
abcd    b 1100...100001... -(Ay),-(Ax)  rm
exg     l 1100...101000... Dx,Dy        mm
exg     l 1100...101001... Ax,Ay        mm
exg     l 1100...110001... Dx,Ay        mm
and     s 1100...0ss...... data,Dx      rm
and     s 1100...1ss...... Dx,memory    rm
adda    w 1101...011...... any,Ax       rm
adda    l 1101...111...... any,Ax       rm
addx    s 1101...1ss000... Dy,Dx        rm
addx    s 1101...1ss001... -(Ay),-(Ax)  rm
add     s 1101...0ss...... any,Dx       rm
add     s 1101...1ss...... Dx,memory    rm
"""
_ACCESS = dict(zip("-rwmag", Access, strict=True))
_FLOW = {"bra": Flow.JUMP, "jmp": Flow.JUMP, "bsr": Flow.CALL, "jsr": Flow.CALL}
_FLOW |= {"trap": Flow.TRAP, "illegal": Flow.HALT}
_FLOW |= dict.fromkeys(("rts", "rte", "rtr"), Flow.RETURN)


def _shift_rows() -> Iterator[str]:
    for kind, stem in enumerate(("as", "ls", "rox", "ro")):
        for left, side in enumerate("rl"):
            yield f"{stem}{side} w 11100{kind:02b}{left}11...... memory m"
            yield f"{stem}{side} s 1110...{left}ss0{kind:02b}... 1-8,Dy rm"
            yield f"{stem}{side} s 1110...{left}ss1{kind:02b}... Dx,Dy rm"


def _variants(name: str, size: str, bits: str) -> Iterator[tuple[str, int, str]]:
    if size == "s":
        for code in range(3):
            yield name, 1 << code, bits.replace("ss", f"{code:02b}")
        return
    width = {"-": 0, "b": 1, "w": 2, "l": 4}[size]
    if "cccc" not in bits:
        yield name, width, bits
        return
    for code, condition in enumerate(CONDITIONS):
        full = {"bt": "bra", "bf": "bsr", "dbf": "dbra"}.get(name + condition, name + condition)
        yield full, width, bits.replace("cccc", f"{code:04b}")


def _forms() -> Iterator[InstructionForm]:
    yield InstructionForm("invalid", 0, "", (), (), Flow.INVALID)
    for row in (*_ROWS.strip().splitlines(), *_shift_rows()):
        stem, sizes, pattern, operands, letters = row.split()
        specs = () if operands == "-" else tuple(operands.split(","))
        access = tuple(_ACCESS[letter] for letter in letters)
        for name, size, bits in _variants(stem, sizes, pattern):
            flow = _FLOW.get(name, Flow.BRANCH if Access.GOTO in access else Flow.NEXT)
            yield InstructionForm(name, size, bits, specs, access, flow)


FORMS = tuple(_forms())
