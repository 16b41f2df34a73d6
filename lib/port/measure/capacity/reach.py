"""How far an indexed access can reach, from the few instructions that lead to it."""

from typing import NamedTuple

import numpy as np

from port.core.masks import Ints
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow, Mode
from port.m68k.table import table
from port.measure.survey.model import Survey

_LOOK_BACK = 8
_WORD = 0xFFFF


class Index(NamedTuple):
    size: int  # of the index register, in bytes
    highest: int | None  # None unless the code proves it to lie between 0 and this


class _Bound(NamedTuple):
    low_word: int = _WORD  # its highest value
    high_clear: bool = False


def index_of(survey: Survey, site: int, joins: Ints) -> Index:
    """`joins` holds the sorted addresses that are entered from elsewhere."""
    program = survey.program
    access = decode(program.opcodes, site, program.base)
    indexed = [o for o in access.operands if o.mode in _INDEXED] if access else []
    if len(indexed) != 1:
        return Index(max((operand.index_size for operand in indexed), default=4), None)
    register, size = indexed[0].index, indexed[0].index_size
    bound = _Bound()
    for step in _leading_to(survey, site, joins):
        word = program.number(step.address, 2, "opcode")
        if step.name == "movem" or table().writes.item(word) >> register & 1:
            bound = _after(step, register, bound)
    proved = bound.low_word < 0x8000 and (size == 2 or bound.high_clear)
    return Index(size, bound.low_word if proved else None)


_INDEXED = (Mode.INDEX, Mode.PC_INDEX)


def _leading_to(survey: Survey, site: int, joins: Ints) -> list[Instruction]:
    """The instructions that always run just before `site`."""
    program, steps = survey.program, list[Instruction]()
    last = int(np.searchsorted(survey.starts, site))
    for start in survey.starts[max(last - _LOOK_BACK, 0) : last][::-1].tolist():
        joined = np.searchsorted(joins, site) != np.searchsorted(joins, site, "right")
        step = decode(program.opcodes, start, program.base)
        if joined or not step or start + step.length != site or step.flow > Flow.BRANCH:
            break
        steps.insert(0, step)
        site = start
    return steps


def _after(step: Instruction, register: int, before: _Bound) -> _Bound:
    """Only the usual ways of making an index are understood; after any other, nothing is known."""
    source, target = step.operands[0], step.operands[-1]
    if target.mode is not Mode.DN or target.register != register:
        return _Bound()
    value, clear = before
    constant = source.value if source.mode in (Mode.IMMEDIATE, Mode.QUICK) else -1
    wide = step.size > 1
    if step.name == "moveq" and constant >= 0:
        value, clear = constant, True
    elif step.name == "clr" and wide:
        value, clear = 0, clear or step.size == 4
    elif step.name in ("and", "andi") and constant >= 0 and (wide or value <= 0xFF):
        value = min(value, constant & _WORD)
        clear = clear or (step.size == 4 and constant <= _WORD)
    elif step.name == "move" and step.size < 4:
        value = _WORD if wide else value | 0xFF
    elif step.name == "add" and wide and source.mode is Mode.DN and source.register == register:
        value *= 2
    elif step.name in ("lsl", "asl") and wide and constant >= 0:
        value <<= constant
    elif step.name == "mulu" and constant >= 0:
        value, clear = value * constant, True
    else:
        return _Bound()
    return _Bound(value, clear) if value <= _WORD else _Bound()
