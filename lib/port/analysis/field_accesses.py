"""An index of the instructions that read or write each struct field and variable."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import Graph, graph_of
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.masks import Mask
from port.m68k.decode import SP
from port.m68k.forms import FORMS, Access, Mode
from port.m68k.table import table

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
    return survey.derived(Accesses, lambda: Accesses(graph_of(survey)))


class Accesses:
    def __init__(self, graph: Graph, ignored: Mask | None = None) -> None:
        """The instructions that `ignored` marks are left out."""
        self._graph = graph
        survey, known = graph.survey, table()
        program, refs, starts = survey.program, survey.references, survey.starts
        words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
        self.listed = starts = starts if ignored is None else starts[~ignored]
        index = (starts - program.base) >> 1
        first = words[index]
        named = refs.where(np.isin(refs.kind, (Kind.READ, Kind.WRITE, Kind.ADDRESS)))
        named = named.where((named.target < program.base) | (named.target >= program.range.end))
        by_base = refs.where(refs.rule == Rule.GLOBAL_BASE)
        self.bases: dict[int, int] = {}  # registers that hold one address throughout
        self._variables: dict[tuple[int, int], int] = {}
        self._named: dict[tuple[bool, int], list[tuple[Touch, str]]] = {}
        self._words = words
        keys, columns = [], []
        for slot in (0, 1):
            operand = starts + known.at[slot][first]
            mode, register = known.mode[slot][first], known.register[slot][first]
            extended = (mode >= Mode.DISP) & (mode <= Mode.LONG)
            _, mine, theirs = np.intersect1d(
                np.where(extended, operand, -1), named.operand, return_indices=True
            )
            sites = ((address, slot) for address in starts[mine].tolist())
            self._variables.update(zip(sites, named.target[theirs].tolist(), strict=True))
            _, based, refer = np.intersect1d(
                np.where(mode == Mode.DISP, operand, -1), by_base.operand, return_indices=True
            )
            origins = by_base.origin[refer].tolist()
            self.bases.update(zip(register[based].tolist(), origins, strict=True))
            field = ((mode == Mode.DISP) | (mode == Mode.INDIRECT)) & (register != SP)
            field[based] = register[based] != _A5  # another base may just be a lone struct
            offset = words[(operand[field] - program.base) >> 1].astype(np.int16).astype(np.int64)
            keys += [2 * offset * (mode[field] == Mode.DISP) + 1, 2 * named.target[theirs]]
            columns += [2 * starts[field] + slot, 2 * starts[mine] + slot]
        order = np.argsort(np.concatenate(keys), kind="stable")
        self._keys, self._sites = np.concatenate(keys)[order], np.concatenate(columns)[order]

    def lists(self, address: int) -> bool:
        """Is there an instruction here that is not left out?"""
        index = int(self.listed.searchsorted(address))
        return index < len(self.listed) and self.listed.item(index) == address

    def variable(self, address: int, slot: int) -> int | None:
        """The address outside the program that this operand names."""
        return self._variables.get((address, slot))

    def exactly(self, place: Place) -> Iterator[Touch]:
        """Accesses of the place's own address and size. Stack frames are no structs."""
        for touch, name in self._naming(place):
            if touch.size == place.size and name not in _POINTING:
                yield touch

    def pointing(self, place: Place) -> Iterator[Touch]:
        """Instructions that take the place's address, or move a block from or to there."""
        return (touch for touch, name in self._naming(place) if name in _POINTING)

    def _naming(self, place: Place) -> list[tuple[Touch, str]]:
        if (key := (place.is_field, place.at)) not in self._named:
            self._named[key] = list(self._find(*key))
        return self._named[key]

    def _find(self, is_field: bool, at: int) -> Iterator[tuple[Touch, str]]:
        graph, known, key = self._graph, table(), 2 * at + is_field
        low, high = self._keys.searchsorted((key, key + 1))
        addresses, slots = np.divmod(np.sort(self._sites[low:high]), 2)
        first = self._words[(addresses - graph.program.base) >> 1]
        columns = addresses, slots, known.register[slots, first], known.form[first]
        for address, slot, register, n in zip(*(each.tolist() for each in columns), strict=True):
            if not is_field or register != graph.frame_register(address):
                yield Touch(address, slot, FORMS[n].size, FORMS[n].access[slot]), FORMS[n].name

    def touching(self, place: Place) -> Iterator[Touch]:
        """Accesses of the place, or of its low word or byte."""
        for size in (4, 2, 1):
            if size <= place.size:
                yield from self.exactly(Place(place.is_field, place.at + place.size - size, size))
