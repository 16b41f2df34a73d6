"""Slice some bits of a stored value backwards, to the constants and memory that they come from."""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.forward_transfer import registers_in
from port.analysis.dataflow.reaching import Definition, reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.symbolic.values import LONG, compute, mask_of
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Mode

_COPIES = ("move", "movea", "moveq")
_SUMS = ("add", "addi", "addq", "adda", "or", "ori", "eor", "eori")
_WHOLE = ("moveq", "bset", "bclr", "bchg", "mulu", "muls", "divu", "divs")  # whatever their size
_UNSHIFT = {"lsl": "lsr", "asl": "lsr", "lsr": "lsl"}
_MOST_STEPS, _MOST_WAYS = 400, 64


class Term(NamedTuple):
    kind: Literal["constant", "read", "unknown"]
    at: int  # the instruction
    bits: int  # of the constant, or of what is read
    size: int = 0  # of the read
    place: Place | None = None  # the field or variable that is read
    is_shifted: bool = False


# For each way to the store, the terms that are added or ORed. One with none gives zeros.
Ways = set[tuple[Term, ...]]


class BitSlice:
    """One question. A sum is taken to carry into the bits only if a constant makes that likely."""

    def __init__(self, analyses: Analyses) -> None:
        self._graph, self._accesses = analyses.graph, analyses.accesses
        self._open: set[tuple[int, int, int]] = set()
        self._steps = 0

    def stored(self, at: int, bits: int, calls: tuple[int, ...] = (), nth: int = 0) -> Ways:
        """What the instruction puts into memory, or adds there. A `movem` has an `nth` register."""
        it = self._graph.at(at)
        if it.name == "movem":
            return self._register(at, sorted(registers_in(it.operands[0]))[nth], bits, calls)
        if it.name == "clr":
            return {()}
        if it.name in (*_COPIES, *_SUMS):
            return self._source(it, bits, calls)
        if (named := _named_bits(it)) is not None and not named & bits:
            return {()}
        return {(Term("unknown", at, bits),)}

    def _source(self, it: Instruction, bits: int, calls: tuple[int, ...]) -> Ways:
        source = it.operands[0]
        if not bits:
            return {()}
        if source.mode <= Mode.AN:
            return self._register(it.address, source.register, bits, calls)
        if source.mode in (Mode.IMMEDIATE, Mode.QUICK):
            carry = (bits & -bits) >> 1 if it.name.startswith("add") else 0
            found = source.value & (bits | carry)
            return {(Term("constant", it.address, found),) if found else ()}
        return {(Term("read", it.address, bits, it.size, self._accesses.place(it, 0)),)}

    def _register(self, at: int, register: int, bits: int, calls: tuple[int, ...]) -> Ways:
        key, unknown = (at, register, bits), (Term("unknown", at, bits),)
        if not bits:
            return {()}
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return {unknown}
        if key in self._open:  # around a loop, whose own terms are counted on the way here
            return {()}
        self._open.add(key)
        found = reaching_definitions(self._graph, at, register, calls)
        ways = {way for each in found.definitions for way in self._defined(each, bits)}
        self._open.remove(key)
        return ways if found.is_complete and 0 < len(ways) <= _MOST_WAYS else {unknown}

    def _defined(self, definition: Definition, bits: int) -> Ways:
        at, it, register, calls, _ = definition

        def before(wanted: int) -> Ways:
            return self._register(at, register, wanted, calls)

        unknown: Ways = {(Term("unknown", at, bits),)}
        if it.name == "movem" and not bits & ~mask_of(it.size):
            return {(Term("read", at, bits, it.size),)}
        last = it.operands[-1] if it.operands else None
        if last is None or last.mode > Mode.AN or last.register != register:
            return unknown
        if it.name == "swap":
            return before(compute(bits, ("swap", 4, 0)))
        own = bits & (LONG if it.name in _WHOLE else mask_of(it.size or 4))
        if last.mode is Mode.AN and own != bits:
            return unknown
        if not own or last.access is Access.READ:
            return before(bits)
        if it.name == "clr":
            return before(bits & ~own)
        if it.name in (*_COPIES, *_SUMS):
            kept = before(bits & ~own if it.name in _COPIES else bits)
            return set(_joined(self._source(it, own, calls), kept))
        if (named := _named_bits(it)) is not None:
            if it.name in ("and", "andi", "bclr"):
                return before(bits & ~named)
            return unknown if named & bits else before(bits)
        if it.name in _UNSHIFT and it.operands[0].mode is Mode.QUICK:
            ways = before(compute(bits, (_UNSHIFT[it.name], it.size, it.operands[0].value)))
            return {tuple(term._replace(is_shifted=True) for term in way) for way in ways}
        return unknown


def _named_bits(it: Instruction) -> int | None:
    """Those that a constant mask clears, or that a bit instruction changes."""
    if not it.operands or (first := it.operands[0]).mode is not Mode.IMMEDIATE:
        return None
    if it.name in ("and", "andi"):
        return ~first.value & mask_of(it.size)
    if it.name in ("bset", "bclr", "bchg"):
        return 1 << first.value % (32 if it.operands[1].mode is Mode.DN else 8)
    return None


def _joined(left: Ways, right: Ways) -> Iterator[tuple[Term, ...]]:
    return (a + b for a, b in itertools.product(left, right))
