"""How a reference names its target, and which targets it can name."""

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Xref
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k.decode import decode, signed
from port.rom.image import Program

_SHORT_REACH = 0x8000


def encode(program: Program, ref: Xref, target: int, origin: int) -> bytes | None:
    """The operand that names `target` from `origin` in the same form, or None if none can."""
    old = program.read(ref.operand, ref.width, ref.stored_in)
    if ref.form == Form.LONG:
        return old[:1] + (target & BUS_MASK).to_bytes(3)  # the top byte may hold flags
    if ref.form == Form.SHORT:
        fits = -_SHORT_REACH <= signed(target, 3) < _SHORT_REACH
        return (target & 0xFFFF).to_bytes(2) if fits else None
    offset, (low, high) = signed(target - origin, 3), _offsets(program, ref)
    short_branch = ref.width == 1 and ref.rule == Rule.OPERAND and ref.kind <= Kind.BRANCH
    if not low <= offset < high or (short_branch and offset == 0):  # 0 selects the word form
        return None
    return (offset % (1 << 8 * ref.width)).to_bytes(ref.width)


def reach(program: Program, ref: Xref, origin: int) -> Range:
    """The addresses at the foot of the bus, or around `origin`, that a short operand can name."""
    if ref.form == Form.SHORT:
        return Range(0, _SHORT_REACH)
    low, high = _offsets(program, ref)
    return Range(*(min(max(origin + edge, 0), BUS_MASK + 1) for edge in (low, high)))


def target_of(ref: Xref, operand: bytes, origin: int) -> int:
    """What `ref` would name if its operand were this."""
    if ref.is_absolute:
        return int.from_bytes(operand, signed=True) & BUS_MASK
    unsigned = signed(ref.target - ref.origin, 3) >= 1 << (8 * ref.width - 1)
    return (origin + int.from_bytes(operand, signed=not unsigned)) & BUS_MASK


def _offsets(program: Program, ref: Xref) -> tuple[int, int]:
    was = signed(ref.target - ref.origin, 3)
    if ref.form == Form.IMPLIED:
        return was, was + 1
    half = 1 << (8 * ref.width - 1)
    if was < 0 or _is_signed(program, ref):
        return -half, half
    # A stored offset may be read signed or unsigned. Trust only what its old value shows.
    return 0, 2 * half if was >= half else half


def _is_signed(program: Program, ref: Xref) -> bool:
    if ref.rule != Rule.JUMP_TABLE:
        return ref.kind != Kind.POINTER or ref.width == 4
    if ref.width != 2:
        return ref.width == 4
    # A long index may have been cleared before the entry was loaded into its low word.
    jump = decode(program.opcodes, ref.source, program.base)
    return jump is not None and all(operand.index_size != 4 for operand in jump.operands)
