"""An index of the instructions that read or write each struct field and variable."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import Graph, graph_of
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, Xrefs
from port.core.masks import Ints, Mask
from port.m68k.decode import SP, Instruction
from port.m68k.forms import FORMS, Access, Mode
from port.m68k.table import table
from port.rom.image import Program

_A5 = 13
_POINTING = ("lea", "pea", "movem", "movep")


class Place(NamedTuple):
    """A field of any struct, by its offset, or a variable, by its address."""

    is_field: bool
    at: int
    size: int

    def __str__(self) -> str:
        return f"field {self.at:+#05x}" if self.is_field else f"variable {self.at:#08x}"


class Touch(NamedTuple):
    address: int
    slot: int  # which operand
    size: int
    access: Access


def accesses_of(survey: Survey) -> "Accesses":
    """With no instruction left out."""
    return survey.derived(Accesses, lambda: accesses_in(graph_of(survey)))


def accesses_in(graph: Graph, ignored: Mask | None = None) -> "Accesses":
    """The instructions that `ignored` marks are left out."""
    program, refs, starts = graph.program, graph.survey.references, graph.survey.starts
    outside = (refs.target < program.base) | (refs.target >= program.range.end)
    refs = refs.where(outside | (refs.rule == Rule.GLOBAL_BASE))
    starts = starts if ignored is None else starts[~ignored]
    return Accesses(program, starts, refs, graph.frame_register)


class Accesses:
    def __init__(
        self,
        program: Program,
        starts: Ints,
        refs: Xrefs,
        frame_register: Callable[[int], int | None],
    ) -> None:
        """Of the instructions at `starts`. `refs` are the operands that may name variables."""
        self._base, self._frame_register, self.listed = program.base, frame_register, starts
        self._words = words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
        known, first = table(), words.take(starts - program.base >> 1)
        refs = refs.where(np.isin(refs.kind, (Kind.READ, Kind.WRITE, Kind.ADDRESS)))
        refs = refs.where(np.argsort(refs.operand, kind="stable"))
        operands = np.append(refs.operand, 1 << 30)
        self.bases: dict[int, int] = {}  # registers that hold one address throughout
        self._variables: dict[int, int] = {}  # by address plus slot
        self._named: dict[tuple[int, bool], list[Touch]] = {}
        keys, columns = [], []
        for slot in (0, 1):
            mode = known.mode[slot].take(first)
            rows = np.flatnonzero(
                (mode == Mode.INDIRECT) | (mode >= Mode.DISP) & (mode <= Mode.LONG)
            )
            at, mode, word = starts[rows], mode[rows], first[rows]
            operand, register = at + known.at[slot].take(word), known.register[slot].take(word)
            theirs = operands.searchsorted(operand)
            named = (operands[theirs] == operand) & (mode != Mode.INDIRECT)
            theirs, sites = theirs[named], at[named] + slot
            self._variables.update(zip(sites.tolist(), refs.target[theirs].tolist(), strict=True))
            by_base = (refs.rule[theirs] == Rule.GLOBAL_BASE) & (mode[named] == Mode.DISP)
            based, origins = np.flatnonzero(named)[by_base], refs.origin[theirs[by_base]]
            self.bases.update(zip(register[based].tolist(), origins.tolist(), strict=True))
            field = (mode <= Mode.DISP) & (register != SP)
            field[based] = register[based] != _A5  # another base may just be a lone struct
            offset = words.take(operand[field] - program.base >> 1, mode="clip").astype(np.int16)
            offset = offset.astype(np.int64) * (mode[field] == Mode.DISP)
            keys += [2 * offset + 1, 2 * refs.target[theirs].astype(np.int64)]
            columns += [at[field] + slot, sites]
        both = np.sort(np.concatenate(keys) << 32 | np.concatenate(columns))
        self._keys, self._sites = both >> 32, both & 0xFFFFFFFF

    def lists(self, address: int) -> bool:
        """Is there an instruction here that is not left out?"""
        index = int(self.listed.searchsorted(address))
        return index < len(self.listed) and self.listed.item(index) == address

    def variable(self, address: int, slot: int) -> int | None:
        """The address outside the program that this operand names."""
        return self._variables.get(address + slot)

    def place(self, instruction: Instruction, slot: int) -> Place | None:
        """The variable that this operand names, or the field that its displacement does."""
        operand, variable = instruction.operands[slot], self.variable(instruction.address, slot)
        if variable is not None:
            return Place(False, variable, instruction.size)
        is_field = operand.mode is Mode.DISP and operand.register != SP
        return Place(True, operand.value, instruction.size) if is_field else None

    def exactly(self, place: Place) -> Iterator[Touch]:
        """Accesses of the place's own address and size. Stack frames are no structs."""
        touches = self._naming(place, pointing=False)
        return (touch for touch in touches if touch.size == place.size)

    def pointing(self, place: Place) -> Iterator[Touch]:
        """Instructions that take the place's address, or move a block from or to there."""
        return iter(self._naming(place, pointing=True))

    def _naming(self, place: Place, *, pointing: bool) -> list[Touch]:
        """Those that point at it, or else those that access it."""
        key = 2 * place.at + place.is_field
        if (found := self._named.get((key, pointing))) is None:
            known, (low, high) = table(), self._keys.searchsorted((key, key + 1))
            addresses, slots = self._sites[low:high] & ~1, self._sites[low:high] & 1
            first = self._words[(addresses - self._base) >> 1]
            chosen = known.named(*_POINTING)[first] == pointing
            columns = addresses, slots, known.register[slots, first], known.form[first]
            rows = zip(*(column[chosen].tolist() for column in columns), strict=True)
            found = self._named[key, pointing] = [
                Touch(at, slot, FORMS[n].size, FORMS[n].access[slot])
                for at, slot, register, n in rows
                if not place.is_field or register != self._frame_register(at)
            ]
        return found

    def touching(self, place: Place) -> Iterator[Touch]:
        """Accesses of the place, or of its low word or byte."""
        for size in (4, 2, 1):
            if size <= place.size:
                yield from self.exactly(Place(place.is_field, place.at + place.size - size, size))
