"""What a fighter's own bytes ask of the rest of the game."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.analysis.struct_operands import points_at_struct
from port.core import masks
from port.core.ranges import Range
from port.fighters.discovery.run import follower_of
from port.fighters.footprint.model import FieldUse, Need, NumberUse, Whose
from port.fighters.numbers.flow import Follower
from port.fighters.ownership import Ownership
from port.fighters.ownership.unlinked_code import blocks_in
from port.m68k.forms import Access, Mode

T = TypeVar("T", int, str)
_FIELD_USES = {
    Access.READ: ("read",),
    Access.WRITE: ("write",),
    Access.MODIFY: ("read", "write"),
}


class Needs:
    """Only what the fighter names itself. What a routine of the engine needs is that routine's."""

    def __init__(self, rom: Rom, ownership: Ownership, own: Sequence[Range]) -> None:
        self._rom, self._ownership, self._spans = rom, ownership, own
        self._own = masks.from_ranges(own, rom.program.range)
        self.routines: list[Need] = []
        self.tables: list[Need] = []
        self.variables: list[Need] = []
        self.hardware: list[Need] = []
        labels = {address: name for name, address in rom.labels.items()}
        named: dict[int, set[tuple[str, int]]] = defaultdict(set)
        for target, use, site in self._references():
            named[target].add((use, site))
        for target, held in sorted(named.items()):
            if (whose := self._whose(target) if rom.program.holds(target) else None) != "own":
                uses, sites = {use for use, _ in held}, {site for _, site in held}
                need = Need(target, labels.get(target), whose, _ordered(uses), _ordered(sites))
                self._list_for(target).append(need)

    def _list_for(self, target: int) -> list[Need]:
        if self._rom.program.holds(target):
            return self.routines if self._ownership.xref_graph.is_code(target) else self.tables
        return self.variables if target in self._rom.program.ram else self.hardware

    def _is_own(self, address: int) -> bool:
        program = self._rom.program
        return program.holds(address) and bool(self._own[address - program.base])

    def _whose(self, address: int) -> Whose:
        if (piece := self._ownership.at(address)) is None:
            return "own" if self._is_own(address) else "unknown"
        return "engine" if piece.engine else "own" if self._is_own(address) else "shared"

    def _references(self) -> Iterator[tuple[int, str, int]]:
        refs, xref_graph = self._rom.survey.references, self._ownership.xref_graph
        refs = refs.where(self._own[refs.source - self._rom.program.base])
        refs = refs.where(refs.kind != Kind.ANCHOR)
        # A jump through the engine's table needs the table, and not each thing that it leads to.
        through = [j.site for j in self._rom.survey.jump_tables if not self._is_own(j.table)]
        refs = refs.where(~np.isin(refs.source, through) | (refs.kind > Kind.BRANCH))
        uses = (Kind(kind).name.lower() for kind in refs.kind.tolist())
        yield from zip(refs.target.tolist(), uses, refs.source.tolist(), strict=True)
        starts = self._rom.survey.starts
        for span in self._spans:
            for block in blocks_in(xref_graph, span)[-1:]:
                if xref_graph.runs_on(block):
                    end = xref_graph.ends[block]
                    yield end, "falls_through", starts.item(int(starts.searchsorted(end)) - 1)

    def fields(self) -> list[FieldUse]:
        """Offsets from address registers, other than the stack's and those into the program."""
        survey = self._rom.survey
        follower = follower_of(self._rom)
        found: dict[int, list[tuple[int, Access, int]]] = defaultdict(list)
        for at in survey.starts[self._own[survey.starts - survey.program.base]].tolist():
            instruction = follower.graph.at(at)
            for slot, operand in enumerate(instruction.operands):
                if _is_field(follower, at, slot):
                    size = instruction.size if operand.access in _FIELD_USES else 0
                    found[operand.value].append((size, operand.access, at))
        return [
            FieldUse(
                offset,
                _ordered({size for size, _, _ in held if size}),
                _ordered({use for _, how, _ in held for use in _FIELD_USES.get(how, ("address",))}),
                _ordered({at for _, _, at in held}),
            )
            for offset, held in sorted(found.items())
        ]

    def numbers(self) -> list[NumberUse]:
        found: dict[tuple[int, int], NumberUse] = {}
        for switch in self._ownership.switches:
            if switch.stepped and not switch.alone:
                continue  # a state, which every object keeps at the same offset
            table, sites = switch.jumps.table, defaultdict(list)
            for choice in switch.choices:
                if self._is_own(choice.at):
                    sites[choice.number, choice.entry, choice.handler].append(choice)
            for (number, entry, handler), choices in sites.items():
                sure, at = any(c.sure for c in choices), _ordered({c.at for c in choices})
                what = (number, entry, handler, self._whose(handler), sure, at)
                found[table, number] = NumberUse(table, str(switch.place), *what)
        return [found[key] for key in sorted(found)]


def _is_field(follower: Follower, at: int, slot: int) -> bool:
    operand = follower.graph.at(at).operands[slot]
    if operand.mode not in (Mode.DISP, Mode.INDIRECT) or operand.access is Access.GOTO:
        return False
    return points_at_struct(follower, at, slot)


def _ordered(items: set[T]) -> tuple[T, ...]:
    return tuple(sorted(items))
