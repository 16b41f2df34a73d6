"""How many bits a word costs as part of an instruction, and as data.

The weights are round guesses at 68000 code in general, written and compiled. They were not fitted
to any program, so that they carry over to programs nobody has seen.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from port.m68k.forms import FORMS, Flow, Mode
from port.m68k.table import table

Bits = NDArray[np.float32]
Odds = NDArray[np.float64]

WORDS = np.arange(0x10000)
_SIGNED = WORDS.astype(np.uint16).view(np.int16).astype(np.int64)
_HIGH, _LOW = WORDS >> 8, WORDS & 0xFF

# Occurrences in a thousand instructions. Anything not named is rare.
_RARE = 0.05
_COMMON = {
    250: "move",
    60: "movea",
    45: "jsr lea moveq",
    35: "beq bne rts bra tst",
    22: "bsr addq clr add cmpi",
    12: "cmp pea movem subq andi jmp",
    6: "sub lsl lsr btst addi adda and ext or bcc bcs bpl bmi dbra swap",
    3: "bge blt bgt ble bhi bls cmpa asr asl ori neg subi bset bclr link unlk suba",
    1: "nop not eor eori mulu muls rol ror st seq sne rte",
    0.3: "divu divs exg addx trap sf bchg subx dbeq dbne scc scs roxl roxr",
}
_MODES = {
    Mode.DN: 30, Mode.AN: 8, Mode.INDIRECT: 5, Mode.POSTINC: 6, Mode.PREDEC: 6, Mode.DISP: 28,
    Mode.INDEX: 2.5, Mode.SHORT: 2, Mode.LONG: 7, Mode.PC_DISP: 1.5, Mode.PC_INDEX: 1,
    Mode.IMMEDIATE: 12, Mode.QUICK: 10, Mode.LIST: 10, Mode.BRANCH8: 20, Mode.BRANCH16: 10,
    Mode.SR: 0.2, Mode.CCR: 0.1, Mode.USP: 0.03, Mode.NONE: 1,
}  # fmt: skip
_REGISTERS = np.array([36, 20, 12, 8, 6, 6, 6, 6, 22, 13, 10, 8, 8, 12, 15, 12]) / 100


def _bits(odds: Odds) -> Bits:
    return (-np.log2(np.maximum(odds, 2.0**-30))).astype(np.float32)


def _among(weights: NDArray[np.generic]) -> Odds:
    scaled = weights.astype(np.float64)
    return scaled / float(scaled.sum())


def _small(sign: int, knee: int = 2) -> Odds:
    """Numbers of one sign, with each doubling of size about as likely as the last."""
    return _among((_SIGNED * sign > 0) / (np.abs(_SIGNED) + knee))


@functools.cache
def number_odds() -> Odds:
    """How likely each word is as a plain number."""
    edges = 0.25 * (WORDS == 0) + 0.04 * (WORDS == 0xFFFF) + 0.04 * _among(_LOW == 0)
    return np.asarray(edges + 0.4 * _small(1) + 0.07 * _small(-1) + 0.2 / 0x10000)


@functools.cache
def data_bits() -> Bits:
    """The cheapest account of each word as data: noise, a number, or two small bytes."""
    small_bytes = 0.3 * _among((_HIGH < 0x20) & (_LOW < 0x20))
    return _bits(np.maximum(np.maximum(number_odds(), small_bytes), 2.0**-16))


@functools.cache
def opcode_bits() -> Bits:
    known = table()
    weight = np.where(known.size == 1, 0.6, 1.0)
    mode_weights = np.array([_MODES[mode] for mode in Mode])
    for mode, register in zip(known.mode, known.register, strict=True):
        weight *= mode_weights[mode] * np.where(mode <= Mode.INDEX, _REGISTERS[register], 1)
        pushes = (mode == Mode.PREDEC) | (mode == Mode.POSTINC)
        weight *= np.where(pushes, np.where(register == 15, 4, 0.5), 1)
    low = _LOW.astype(np.uint8).view(np.int8).astype(np.int64)
    near = (low % 2 == 0) * np.where(low > 0, 1, 0.35) / (np.abs(low) + 8)
    weight *= np.where(known.mode[0] == Mode.BRANCH8, near / near[:256].sum(), 1)
    weight *= np.where(known.named("moveq"), np.where(low >= -1, 1, 0.2) / (np.abs(low) + 1), 1)

    share = {name: count for count, names in _COMMON.items() for name in names.split()}
    names = sorted({form.name for form in FORMS})
    name = np.array([names.index(form.name) for form in FORMS])[known.form]
    odds = _among(np.array([share.get(n, _RARE) for n in names]))
    odds = odds[name] * weight / np.bincount(name, weight)[name]
    return _bits(np.where(known.flow == Flow.INVALID, 0, odds))


@functools.cache
def extension_bits() -> dict[str, Bits]:
    """The cost of each word in each role that an extension word can have."""
    even, noise = WORDS % 2 == 0, 1 / 0x10000
    field = 0.7 * _among((_SIGNED >= 0) / (np.abs(_SIGNED) + 8.0) ** 1.3) + 0.2 * _small(-1, 8)
    reach = _among(even * (_small(1, 16) + 0.7 * _small(-1, 16)))
    brief = _HIGH & 7 == 0
    changes = np.bitwise_count((WORDS ^ WORDS >> 1).astype(np.uint16))
    roles = {
        "displacement": field + 0.1 * noise,
        "even displacement": (field + 0.1 * noise) * np.where(even, 2, 0.002),
        "index": _among(brief * (_LOW == 0)) / 2 + _among(brief / (_LOW + 4)) / 2,
        "short address": (number_odds() + noise) / 2,  # `pea 1.w` pushes a number
        "address": np.full(0x10000, noise),
        "even address": noise * np.where(even, 2, 0.002),
        "bank": 0.7 * _among(WORDS < 0x40) + 0.28 * _among(_HIGH == 0) + 0.02 * (WORDS == 0xFFFF),
        "reach": 0.9 * reach + 0.1 * noise,
        "byte": 0.97 * _among((_HIGH == 0) / (_LOW + 4)) + 0.03 * _among(_HIGH == 0xFF),
        "number": number_odds(),
        "list": _among((WORDS > 0) * 0.2**changes),
    }
    return {role: _bits(odds + noise / 256) for role, odds in roles.items()}
