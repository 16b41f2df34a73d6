"""Literals: which of a fighter's instructions holds the constant that an operand has."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.linear import LITERAL
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.struct_offsets import copied_from
from port.m68k.decode import SP, Instruction
from port.m68k.effects import COPIES
from port.m68k.forms import Mode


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
            yield from self._stores.get(self.place(it, slot), ())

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
                found[self.place(it, 1)].append(it)
        found.pop(None, None)
        return found

    def place(self, it: Instruction, slot: int) -> Place | None:
        operand = it.operands[slot]
        if (variable := self._accesses.variable(it.address, slot)) is not None:
            return Place(False, variable, it.size)
        is_field = operand.mode is Mode.DISP and operand.register != SP
        return Place(True, operand.value, it.size) if is_field else None
