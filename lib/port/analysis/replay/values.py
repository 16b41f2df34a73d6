"""Partly known values, with where each came from, and the 68000's arithmetic on them."""

import enum
from math import gcd
from typing import NamedTuple

from port.m68k.decode import signed

MASKS = (0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF)  # by size
SMALL = -1  # for `known`: nothing is, but that the unknown part fits in a word
X, N, Z, V, C = 16, 8, 4, 2, 1
_LONG, _FAR = MASKS[4], 0x8000


class Trust(enum.IntEnum):
    """What a use of a value shows about its source."""

    ADDRESS = 0  # it is known to be one
    DIRECT = 1
    VARIABLE = 2  # another routine has loaded it
    WEAK = 3  # it may be another struct's field, or an offset from an unknown base
    SHIFTED = 4  # only some of its bits are left


class Source(NamedTuple):
    """A long that may be an address. All cells from which `site` loads this value are one."""

    site: int
    value: int
    trust: Trust


class Value(NamedTuple):
    """The low `known` bytes are those of `bits`. If none is, add any multiple of `stride`."""

    bits: int
    known: int = 4
    stride: int = 1
    source: Source | None = None
    is_data: bool = False  # worked out from what was read in the program


class Flags(NamedTuple):
    bits: int = 0
    known: int = 0
    is_data: bool = False


UNKNOWN, INDEX = Value(0, 0), Value(0, SMALL)


def extended(value: Value, size: int) -> Value:
    """With its sign, to a long."""
    if size == 4:
        return value
    if value.known >= size:
        return Value(signed(value.bits, size) & _LONG, is_data=value.is_data)
    return INDEX if value.known > 0 else Value(signed(value.bits, size), SMALL, value.stride)


def merged(old: Value, new: Value, size: int) -> Value:
    """A data register, after `size` bytes of it are written."""
    source = new.source or (
        old.source if old.source and old.source.trust is Trust.SHIFTED else None
    )
    if new.known >= size:
        mask = MASKS[size]
        bits = old.bits & ~mask if old.known > size else 0
        return Value(bits | new.bits & mask, max(old.known, size), 1, source, new.is_data)
    is_small = old.known == SMALL or (old.known == 4 and old.bits <= MASKS[2])
    return Value(new.bits * (new.known <= 0), SMALL * is_small, new.stride, source)


def summed(left: Value, right: Value, size: int = 4, sign: int = 1) -> Value:
    """An address plus an index or a small number keeps its source."""
    source, other = left.source, right
    if right.source and sign > 0 and (not source or right.source.trust < source.trust):
        source, other = right.source, left
    if source and source.trust is not Trust.SHIFTED and size == 4:
        is_far = other.known == 4 and abs(signed(other.bits, 4)) >= max(source.value, _FAR)
        if other.source and (sign < 0 or other.source.trust == source.trust):
            source = None
        elif is_far or (other.known == 0 and other.stride == 1):
            source = source._replace(trust=source.trust and Trust.WEAK)
    bits = left.bits + sign * right.bits & _LONG
    if left.known >= size and right.known >= size:
        return Value(bits, size, 1, source, not source and (left.is_data or right.is_data))
    stride, known = 0, SMALL
    for term in (left, right):
        if term.known >= size:
            known *= size < 4 or abs(signed(term.bits, 4)) < _FAR
        else:
            stride, known = gcd(stride, term.stride), known * (term.known == SMALL)
            bits = bits - term.bits * (term.known > 0) & _LONG
    if left is right:
        stride *= 2
    return Value(bits, known, stride, source)


def scaled(value: Value, factor: int) -> Value:
    """An unknown value times a constant."""
    if value.known > 0 or not 0 < factor < _FAR:
        return UNKNOWN
    return Value(value.bits * factor & _LONG, value.known, value.stride * factor)


def shifted(name: str, bits: int, count: int, size: int, extend: int) -> tuple[int, int]:
    """The result of a shift or rotation, and the last bit that went out."""
    top, out = 8 * size - 1, 0
    for _ in range(count):
        out = bits >> top if name[-1] == "l" else bits & 1
        incoming = {"rox": extend, "ro": out}.get(name[:-1], name == "asr" and bits >> top)
        bits = (
            bits << 1 & MASKS[size] | incoming if name[-1] == "l" else bits >> 1 | incoming << top
        )
        extend = out
    return bits, out


def holds(condition: str, flags: Flags) -> bool | None:
    """None if a flag that it needs is not known."""
    needed, outcomes = _CONDITIONS[condition]
    return None if needed & ~flags.known else outcomes[flags.bits & 15]


def _conditions() -> dict[str, tuple[int, list[bool]]]:
    n, z, v, c = ([bool(bits & flag) for bits in range(16)] for flag in (N, Z, V, C))
    less = [a != b for a, b in zip(n, v, strict=True)]
    found = {}
    for name, opposite, needed, outcomes in (
        ("t", "f", 0, [True] * 16),
        ("ls", "hi", C | Z, list(map(max, c, z))),
        ("cs", "cc", C, c),
        ("eq", "ne", Z, z),
        ("vs", "vc", V, v),
        ("mi", "pl", N, n),
        ("lt", "ge", N | V, less),
        ("le", "gt", N | V | Z, list(map(max, less, z))),
    ):
        found[name], found[opposite] = (needed, outcomes), (needed, [not o for o in outcomes])
    return found


_CONDITIONS = _conditions()
