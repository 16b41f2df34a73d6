"""Literals: which of a fighter's instructions holds the constant that an operand has."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.linear import LITERAL
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.struct_offsets import copied_from
from port.analysis.match.model import Confidence
from port.m68k.decode import Instruction
from port.m68k.effects import COPIES
from port.m68k.forms import Mode
from port.study.fighter.model import FieldSite


class Literals:
    def __init__(self, analyses: Analyses, code: Mapping[int, Instruction]) -> None:
        self._graph, self._accesses, self._code = analyses.graph, analyses.accesses, code

    def of(self, it: Instruction, slot: int) -> Iterator[Instruction]:
        """The fighter's instructions that hold the value of this operand as it is."""
        operand = it.operands[slot]
        if operand.mode in LITERAL:
            yield it
        elif operand.mode <= Mode.AN:
            yield from self.in_register(it.address, operand.register)
            for load in copied_from(self._graph, it.address, operand.register):
                yield from self.of(load, 0)
        else:
            yield from self._stores.get(self._accesses.place(it, slot), ())

    def all_of(self, it: Instruction, slot: int) -> list[Instruction]:
        """As `of`, but empty unless nothing else gives the operand its value."""
        operand = it.operands[slot]
        if operand.mode > Mode.AN:
            return [it] * (operand.mode in LITERAL)
        found = reaching_definitions(self._graph, it.address, operand.register)
        loads = list(self.in_register(it.address, operand.register))
        return loads if found.is_complete and len(loads) == len(found.definitions) else []

    def in_register(self, at: int, register: int) -> Iterator[Instruction]:
        for _, found, *_ in reaching_definitions(self._graph, at, register).definitions:
            is_own_move = found.address in self._code and found.name in COPIES
            if is_own_move and found.operands[0].mode in LITERAL:
                yield found

    @functools.cached_property
    def _stores(self) -> dict[Place | None, list[Instruction]]:
        """The fighter's moves of a constant to each field or variable."""
        found = defaultdict(list)
        for it in self._code.values():
            if it.name == "move" and it.operands[0].mode is Mode.IMMEDIATE:
                found[self._accesses.place(it, 1)].append(it)
        found.pop(None, None)
        return found


def literal_site(
    it: Instruction, old: int, new: int | None, confidence: Confidence, note: str = ""
) -> FieldSite:
    """For the constant that the instruction holds."""
    operand, width = it.address + 2 + (it.size == 1), it.size
    if it.operands[0].mode is Mode.QUICK:
        operand, width = it.address + 1, int(it.name == "moveq")
    sign = -1 if it.name.startswith("sub") else 1
    return FieldSite(it.address, operand, width, old, new, confidence, 0, False, sign, note)
