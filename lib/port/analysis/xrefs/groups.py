"""Group doubts by the table or field that they belong to, so that each is asked about once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from port.analysis.results.survey import Survey
from port.core.address import hex_address
from port.core.masks import distinct
from port.m68k.decode import SP, decode
from port.m68k.forms import Mode

_WIDEST_GAP = 0x400  # between two values of one table


class DoubtGroup(NamedTuple):
    what: str  # "the field +0x40", "the data at 0x012340"
    operands: tuple[int, ...]


def grouped(survey: Survey, operands: Iterable[int]) -> list[DoubtGroup]:
    """In order of address. A table runs from one proven label or instruction to the next."""
    refs = survey.references
    labels = distinct(np.concatenate([refs.target[refs.proven], survey.starts]))
    groups: dict[str, list[int]] = defaultdict(list)
    what, label, last = "", -1, 0
    for operand in sorted(set(operands)):
        if survey.code[operand - survey.program.base]:
            groups[_use(survey, operand)].append(operand)
            continue
        after = int(labels.searchsorted(operand, side="right"))
        if after != label or operand - last > _WIDEST_GAP:
            what, label = f"the data at {hex_address(operand)}", after
        groups[what].append(last := operand)
    return [DoubtGroup(what, tuple(found)) for what, found in groups.items()]


def _use(survey: Survey, operand: int) -> str:
    """The field or variable that a constant is stored in or compared with, else its instruction."""
    start = int(survey.starts[survey.starts.searchsorted(operand, side="right") - 1])
    instruction = decode(survey.program.opcodes, start, survey.program.base)
    if instruction and len(instruction.operands) == 2:
        target = instruction.operands[1]
        if target.mode is Mode.DISP and target.register != SP:
            return f"the field {target.value:+#x}"
        if target.mode in (Mode.SHORT, Mode.LONG):
            return f"the variable {hex_address(target.value)}"
    return f"the instruction at {hex_address(start)}"
