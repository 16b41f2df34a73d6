"""The opcode table: what an instruction's first word decides, for all 65,536 words."""

import functools
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core.masks import Ints
from port.m68k.forms import FORMS, MODES, Access, Flow, InstructionForm, Mode

Bytes = NDArray[np.uint8]

_REGISTER_MODES = {
    "D_": Mode.DN,
    "A_": Mode.AN,
    "(A_)+": Mode.POSTINC,
    "-(A_)": Mode.PREDEC,
    "d(A_)": Mode.DISP,
}
_FIXED_MODES = {
    "#": Mode.IMMEDIATE,
    "1-8": Mode.QUICK,
    "byte": Mode.QUICK,
    "vector": Mode.QUICK,
    "list": Mode.LIST,
    "near": Mode.BRANCH8,
    "far": Mode.BRANCH16,
    "sr": Mode.SR,
    "ccr": Mode.CCR,
    "usp": Mode.USP,
}
_EXTENSION = np.zeros(len(Mode), dtype=np.uint8)
_EXTENSION[[*range(Mode.DISP, Mode.IMMEDIATE + 1), Mode.LIST, Mode.BRANCH16]] = 2
_EXTENSION[Mode.LONG] = 4


@attrs.frozen(eq=False)
class OpcodeTable:
    """Indexed by first word. Arrays of two rows describe the first and second operand."""

    form: NDArray[np.uint16]  # index into FORMS; 0 for a word that is no instruction
    length: Bytes  # 2 for a word that is no instruction
    flow: Bytes
    size: Bytes
    mode: Bytes
    register: Bytes  # 0-7 are d0-d7, 8-15 a0-a7
    access: Bytes
    at: Bytes  # where the operand's extension words start, counted from the first word

    @functools.cache  # noqa: B019 - there is one table
    def named(self, *names: str) -> NDArray[np.bool_]:
        found = np.array([form.name in names for form in FORMS]).take(self.form)
        found.flags.writeable = False
        return found


def among(column: Bytes, values: Iterable[int]) -> NDArray[np.bool_]:
    """As `np.isin` for a few values, and many times as quick."""
    return np.asarray(np.logical_or.reduce([column == int(value) for value in values]))


def _words_matching(bits: str) -> Ints:
    words = np.array([int(bits.replace(".", "0"), 2)])
    for position, bit in enumerate(reversed(bits)):
        if bit == ".":
            words = np.concatenate([words, words | 1 << position])
    return words


def _operand(spec: str, form: InstructionForm, words: Ints) -> tuple[Any, Any, Any]:
    """The operand's mode and register number in each of `words`, and whether that is allowed."""
    if spec in _FIXED_MODES:
        return np.full(len(words), _FIXED_MODES[spec]), words & 0, True
    if spec == "moved" or spec in MODES:
        field, number = (words >> 6, words >> 9) if spec == "moved" else (words >> 3, words)
        mode = np.where(field & 7 == 7, 7 + (number & 7), field & 7)
        allowed = np.zeros(16, dtype=np.bool_)
        allowed[list(MODES.get(spec, MODES["dst"]))] = True
        allowed[Mode.AN] &= form.size != 1  # address registers have no byte access
        return mode, number & 7, allowed[mode]
    fixed = _REGISTER_MODES[spec.replace("x", "_").replace("y", "_")]
    return np.full(len(words), fixed), (words >> 9 if "x" in spec else words) & 7, True


@functools.cache
def table() -> OpcodeTable:
    index = np.zeros(0x10000, dtype=np.uint16)
    mode = np.full((2, 0x10000), Mode.NONE, dtype=np.uint8)
    register = np.zeros_like(mode)
    for number, form in enumerate(FORMS[1:], 1):
        words = _words_matching(form.bits)
        operands = [_operand(spec, form, words) for spec in form.operands]
        taken = index[words] == 0
        for _, _, allowed in operands:
            taken &= allowed
        index[words[taken]] = number
        for slot, (modes, numbers, _) in enumerate(operands):
            mode[slot, words[taken]] = modes[taken]
            register[slot, words[taken]] = numbers[taken]
    register[(mode >= Mode.AN) & (mode <= Mode.INDEX)] += 8

    size = np.array([form.size for form in FORMS], dtype=np.uint8)[index]
    flow = np.array([form.flow for form in FORMS], dtype=np.uint8)[index]
    padded = [(*form.access, Access.NONE, Access.NONE)[:2] for form in FORMS]
    access = np.array(padded, dtype=np.uint8)[index].T.copy()

    extension = _EXTENSION[mode]
    extension[(mode == Mode.IMMEDIATE) & (size == 4)] = 4
    at = np.stack([np.full(0x10000, 2, dtype=np.uint8), 2 + extension[0]])
    at[:, mode[1] == Mode.LIST] = [[4], [2]]  # a register list always comes first

    length = np.where(flow == Flow.INVALID, 2, 2 + extension[0] + extension[1]).astype(np.uint8)
    return OpcodeTable(index, length, flow, size, mode, register, access, at)
