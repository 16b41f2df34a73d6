"""What the survey takes each word of the host for, so that a config's addresses can be doubted."""

import enum
from typing import Literal, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from port.measure.rom import Rom
from port.plan.draft import Draft


class _Word(enum.IntEnum):
    UNKNOWN = 0
    DATA = 1
    OPERAND = 2
    INSTRUCTION = 3
    ENTRY = 4  # something names it, or nothing runs into it


@attrs.frozen(eq=False)
class Landmarks:
    words: NDArray[np.uint8]


class Misfit(NamedTuple):
    why: str  # a clause that follows the address
    severity: Literal["blocker", "review"] = "blocker"
    certain: bool = False  # no survey is needed to tell, so it cannot be accepted


_NO_CODE = {
    _Word.UNKNOWN: Misfit("where no instruction is known"),
    _Word.DATA: Misfit("which is read as data"),
    _Word.OPERAND: Misfit("which is the middle of an instruction"),
    _Word.INSTRUCTION: Misfit("in the middle of a routine, where nothing else leads", "review"),
}


def misfit_as_code(draft: Draft, address: int) -> Misfit | None:
    if not draft.host.program.holds(address):
        return Misfit("which is not in the host's program", certain=True)
    if address % 2:
        return Misfit("which is odd", certain=True)
    word = _word(draft, address)
    return None if word is None else _NO_CODE.get(word)


def misfit_as_data(draft: Draft, address: int, *, even: bool) -> Misfit | None:
    """`even` if what it stands in for is."""
    program = draft.host.program
    if not program.holds(address) and address not in program.ram:
        return Misfit("which is neither in the host's program nor in RAM")
    if even and address % 2:
        return Misfit("which is odd, so reading a word there would crash")
    is_code = program.holds(address) and (_word(draft, address) or 0) >= _Word.OPERAND
    return Misfit("which is code") if is_code else None


def is_new(draft: Draft, address: int) -> bool:
    """Does this build put something of its own there?"""
    return any(claim.space == "program" and address in claim.range for claim in draft.claims.made)


def measure_landmarks(host: Rom) -> Landmarks:
    from port.m68k.forms import Flow
    from port.m68k.table import table

    survey, program = host.survey, host.program
    words = np.where(survey.code[::2], _Word.OPERAND, survey.data[::2]).astype(np.uint8)
    starts = (survey.starts - program.base) // 2
    first_words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)[starts]
    onward = (survey.starts + survey.lengths)[table().flow[first_words] < Flow.JUMP]
    named = np.concatenate((survey.functions, survey.references.target))
    entered = np.isin(survey.starts, named) | ~np.isin(survey.starts, onward)
    words[starts] = np.where(entered, _Word.ENTRY, _Word.INSTRUCTION)
    return Landmarks(words)


def _word(draft: Draft, address: int) -> _Word | None:
    if is_new(draft, address):
        return None
    host = draft.host
    found = host.analysis("landmarks", Landmarks, lambda: measure_landmarks(host))
    return _Word(found.words[(address - host.program.base) // 2])
