"""Relocations: fields that hold an address or a distance, what they reach, and their bytes."""

from typing import Literal

import attrs

from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Form, Kind, Seen, Xref
from port.core.address import BUS_MASK, Address
from port.core.ranges import ANYWHERE, Range
from port.m68k.decode import decode, signed
from port.m68k.encode import HIGH_RAM, number
from port.rom.image import Program

RelocationForm = Literal[
    "long",  # an address. The top byte is kept, since it may hold flags
    "short",  # an address, as a word that is sign-extended
    "low_word",  # of an address in RAM, never sign-extended
    "value",  # an address or a number that fills the field, signed or not, as a linker takes it
    "offset",  # from `origin`, which moves with the byte at `home`
    "global",  # from the register that holds the variables' base, which is `origin`
    "fixed",  # an offset that is stored nowhere
    "falls",  # code runs on into `target`
]
# go: it may lead to a jump instead. fetch: it is read in the opcode view.
Use = Literal["go", "fetch", "other"]

_FORMS: dict[int, RelocationForm] = {Form.LONG: "long", Form.SHORT: "short", Form.IMPLIED: "fixed"}
_HALF_BUS = 1 << 23


@attrs.frozen
class Relocation:
    """A reference, with all that is needed to aim it elsewhere. Addresses are before any move."""

    source: Address  # the instruction, or the stored pointer
    operand: Address
    width: int
    form: RelocationForm
    target: Address
    use: Use = "other"
    in_code: bool = False  # an operand of the instruction at `source`
    doubt: bool = False  # it may be a number
    origin: Address | None = None
    home: Address | None = None
    offsets: tuple[int, ...] = (0, 0)  # those that it can hold, as for `range`

    @staticmethod
    def of(survey: Survey, ref: Xref) -> "Relocation":
        use: Use = "other"
        if ref.kind <= Kind.BRANCH or (
            ref.rule == Rule.DECLARED_POINTER and survey.is_instruction(ref.target)
        ):
            use = "go"
        elif ref.size and ref.view == Seen.OPCODE:
            use = "fetch"
        in_code = ref.rule != Rule.JUMP_TABLE and ref.kind != Kind.POINTER
        form = "global" if ref.rule == Rule.GLOBAL_BASE else _FORMS.get(ref.form, "offset")
        what = ref.source, ref.operand, ref.width, form, ref.target, use, in_code, ref.is_doubt
        if ref.is_absolute:
            return Relocation(*what)
        home = None if form == "global" else ref.origin_home
        return Relocation(*what, ref.origin, home, _offsets(survey.program, ref))

    @staticmethod
    def field(at: int, width: int, origin: int | None = None) -> "Relocation":
        """A field that a build fills: a signed distance from `origin`, or else an address."""
        if origin is None:
            return Relocation(at, at, width, "value", 0)
        half = 1 << 8 * width - 1
        return Relocation(at, at, width, "offset", origin, origin=origin, offsets=(-half, half))

    @property
    def takes_stub(self) -> bool:
        """May it lead to a jump to its target instead, from wherever it lies?"""
        return self.use == "go" and (self.form == "offset" or self.in_code)

    def reach(self, origin: int | None = None) -> Range:
        """The targets that it can hold, if it counts from `origin` instead of its own.

        For a short address, that is the foot of the bus: no block is placed in high RAM.
        """
        if self.origin is None:
            return Range(0, min(1 << 8 * self.width - 1, ANYWHERE.end))
        origin = self.origin if origin is None else origin
        low, high = (min(max(origin + edge, 0), ANYWHERE.end) for edge in self.offsets)
        return Range(low, high)

    def encode(self, target: int, origin: int | None = None, old: bytes = b"\0") -> bytes | None:
        """The field's bytes for `target`, or None if it cannot hold that. It holds `old` now."""
        match self.form:
            case "long":
                return old[:1] + (target & BUS_MASK).to_bytes(3)
            case "short":
                return number(signed(target, 3), 2)
            case "low_word":
                return (target & 0xFFFF).to_bytes(2)
            case "value":
                is_high = self.width == 2 and HIGH_RAM <= target <= BUS_MASK
                return number(signed(target, 3) if is_high else target, self.width, signed=False)
        if self.origin is None:
            return None
        offset = target - (self.origin if origin is None else origin)
        if self.form == "global" or abs(self.target - self.origin) >= _HALF_BUS:
            offset = signed(offset, 3)  # it counts round the end of the bus
        is_short_branch = self.width == 1 and self.use == "go" and self.in_code
        if offset not in range(*self.offsets) or (is_short_branch and not offset):
            return None  # in a short branch, 0 selects the word form
        return (offset % (1 << 8 * self.width)).to_bytes(self.width)

    def decode(self, field: bytes, origin: int | None = None) -> int:
        """The target of a field of this form that holds these bytes."""
        if self.origin is None:
            return int.from_bytes(field, signed=True) & BUS_MASK
        unsigned = self.offsets[1] > 1 << 8 * self.width - 1
        offset = int.from_bytes(field, signed=not unsigned)
        return ((self.origin if origin is None else origin) + offset) & BUS_MASK


def around(origin: int) -> Range:
    """What a word displacement reaches from here."""
    return Relocation.field(origin, 2, origin).reach()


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
