"""Link new material: place each block within reach of what it names, then apply relocations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from port.core.address import hex_address
from port.core.ranges import ANYWHERE, Range, clipped, without
from port.core.sets import connected
from port.m68k.decode import signed
from port.plan.draft import Draft
from port.plan.material.names import Labels
from port.plan.material.objects import ABSOLUTE, ElfRelocation, Section, Symbol
from port.plan.material.units import SectionGroup, Unit
from port.plan.model import Blocked
from port.plan.step_notes import WrittenField
from port.relocate.allocator import BlockRequest, largest, place
from port.relocate.relocation import Relocation


class Pull(NamedTuple):
    """A short field outside the new material needs `label`, plus `offset`, to lie `within`."""

    label: str
    offset: int
    within: Range


class _Spot(NamedTuple):
    """So far into a block or, without one, an address."""

    block: SectionGroup | None
    offset: int

    @property
    def address(self) -> int | None:
        start = self.block.address if self.block else 0
        return None if start is None else start + self.offset


class _Tie(NamedTuple):
    """The distance from `origin` to `target` must lie in `reach`."""

    origin: _Spot
    target: _Spot
    reach: Range


class Linker:
    def __init__(self, draft: Draft, names: Labels, units: Sequence[Unit]) -> None:
        self._draft, self._names, self._units = draft, names, units
        self._exports: dict[str, tuple[Unit, Symbol]] = {}
        every = [(unit, symbol) for unit in units for symbol in unit.exports]
        for unit, symbol in sorted(every, key=lambda pair: pair[1].scope == "weak"):
            if symbol.scope != "weak" or names.known(symbol.name) is None:
                self._exports.setdefault(symbol.name, (unit, symbol))
        names.promise(*self._exports)

    def place(self, pulls: Sequence[Pull]) -> None:
        """Allocate every block, and define the labels."""
        ties = [*self._ties(), *self._pulled(pulls)]
        waiting = {block: unit for unit in self._units for block in unit.blocks}
        for block in waiting:  # `at` was settled before anything else could take the place
            held = next(self._draft.claims.held("program", block.purpose), None)
            block.address = held.start if held else None
        # Where `at` was refused, that has been reported.
        fixed = {unit.blocks[0] for unit in waiting.values() if unit.entry.at is not None}
        waiting = {block: unit for block, unit in waiting.items() if block not in fixed}
        while waiting:
            windows = {block: _window(block, ties) for block in waiting}
            block = min(windows, key=lambda b: windows[b].size)
            with self._draft.step(waiting.pop(block).key):
                block.address = self._allocate(block, windows[block], ties)
        for unit in self._units:
            for symbol in unit.exports:
                yields = symbol.scope == "weak" and self._exports.get(symbol.name) != (unit, symbol)
                spot = _own(unit, symbol)
                if not yields and spot and spot.address is not None:
                    with self._draft.step(unit.key):
                        self._names.define(unit.key, symbol.name, spot.address)

    def write(self, unit: Unit) -> dict[int, bytes]:
        """Store each section for its view. Returns those that are complete, by index."""
        linked = {}
        for index, view in unit.views.items():
            section, address = unit.object.sections[index], unit.address_of(index)
            data, whole = bytearray(section.data), True
            for relocation in section.relocations:
                field = None
                with self._draft.step(unit.key):
                    field = self._field(unit, section, address, relocation)
                if field is not None:
                    data[relocation.offset : relocation.offset + len(field)] = field
                if field is not None and address is not None and relocation.relative:
                    site = address + relocation.offset
                    self._draft.links.append(
                        WrittenField(site, view, len(field), site - relocation.addend)
                    )
                whole &= field is not None
            if (block := unit.block_of(index)) and address is not None and data:
                self._draft.write(block.purpose, address, bytes(data), view)
                if whole:
                    linked[index] = bytes(data)
        return linked

    def _spot(self, unit: Unit, symbol: Symbol) -> _Spot | None:
        """None if nothing defines it."""
        if symbol.section is not None and symbol.scope != "weak":
            return _own(unit, symbol)
        if symbol.name in self._exports:
            return _own(*self._exports[symbol.name])
        address = self._names.known(symbol.name)
        if address is None and symbol.scope == "weak":
            address = 0
        return None if address is None else _Spot(None, address)

    def _ties(self) -> Iterator[_Tie]:
        for unit in self._units:
            for index in unit.views:
                start = _own(unit, Symbol("", index))
                for field in unit.object.sections[index].relocations:
                    target = self._spot(unit, field.symbol)
                    if field.size == 4 or start is None or target is None:
                        continue
                    target = _Spot(target.block, target.offset + field.addend)
                    if field.relative:
                        origin = _Spot(start.block, start.offset + field.offset)
                        yield _Tie(
                            origin, target, Range(*Relocation.field(0, field.size, 0).offsets)
                        )
                    else:
                        yield _Tie(_Spot(None, 0), target, Relocation.field(0, field.size).reach())

    def _pulled(self, pulls: Sequence[Pull]) -> Iterator[_Tie]:
        for pull in pulls:
            if pull.label in self._exports and (spot := _own(*self._exports[pull.label])):
                target = _Spot(spot.block, spot.offset + pull.offset)
                yield _Tie(_Spot(None, 0), target, pull.within)

    def _allocate(self, block: SectionGroup, window: Range, ties: Sequence[_Tie]) -> int:
        draft = self._draft
        runs = clipped(draft.free(code=block.is_code), window)
        fits = largest(runs, block.align) >= block.size
        if not fits:
            # Wherever it goes, each field that falls short is then reported by name.
            window = ANYWHERE
        elif not draft.placer.held(block.purpose):
            window = self._room_for(_company(block, ties), runs) or window
        return draft.allocate(
            block.purpose, block.size, code=block.is_code, align=block.align, within=window
        )

    def _room_for(self, company: Sequence[SectionGroup], runs: Sequence[Range]) -> Range | None:
        """The first of several blocks must not take a gap that leaves the others out of reach."""
        if len(company) < 2:
            return None
        size = sum(block.size + block.align - 1 for block in company)
        if any(block.is_code for block in company):
            runs = without(runs, without(runs, self._draft.free(code=True)))
        runs = without(runs, self._draft.placer.promised(company[0].purpose))
        start = place(BlockRequest(size, 1), runs)
        return None if start is None else Range(start, start + size)

    def _field(
        self, unit: Unit, section: Section, address: int | None, relocation: ElfRelocation
    ) -> bytes | None:
        symbol, size = relocation.symbol, relocation.size
        spot = self._spot(unit, symbol)
        value = spot.address if spot else self._names.find(unit.key, symbol.name or ".bss")
        if value is None or address is None:
            return None
        value += relocation.addend
        site = address + relocation.offset
        is_branch = _is_short_branch(section, relocation)
        if relocation.relative:
            # A byte counts from its extension word, or from the end of a branch.
            self._names.used[value + (size == 1) * (1 if is_branch else -1)] = unit.key
            field = Relocation.field(site, size, site).encode(value)
        else:
            if size == 4:
                self._names.used[value] = unit.key
            field = Relocation.field(site, size).encode(signed(value, 4))
        if field is not None and not (is_branch and field == b"\0"):  # 0 means a word follows
            return field
        name = symbol.name or unit.object.sections[symbol.section or 0].name
        what = (
            f"{name} lies {value - site:+,} bytes away"
            if relocation.relative
            else f"{name} is {hex_address(value)}"
        )
        raise Blocked(
            "out_of_reach",
            unit.key,
            f"The {8 * size}-bit field at {section.name}+{relocation.offset:#x} "
            f"({hex_address(site)}) cannot hold its target: {what}.",
            "Use a longer form: jsr, jmp or a long address reaches everywhere.",
        )


def _is_short_branch(section: Section, relocation: ElfRelocation) -> bool:
    """An index word of d6 starts with the same digit, but its addend counts from before it."""
    at = relocation.offset
    is_byte = section.kind == "code" and relocation.relative and relocation.size == 1 == at % 2
    return is_byte and section.data[at - 1] >> 4 == 6 and relocation.addend != 1


def _own(unit: Unit, symbol: Symbol) -> _Spot | None:
    """Where a symbol that the unit defines lies. None in a section that has no place."""
    if symbol.section is None or symbol.section == ABSOLUTE:
        return _Spot(None, symbol.value)
    if block := unit.block_of(symbol.section):
        return _Spot(block, block.offsets[symbol.section] + symbol.value)
    start = unit.ram.get(symbol.section)
    return None if start is None else _Spot(None, start + symbol.value)


def _window(block: SectionGroup, ties: Sequence[_Tie]) -> Range:
    """Where the whole block can lie, given all that has an address by now."""
    first, last = 0, ANYWHERE.end - block.size  # of its start
    for origin, target, reach in ties:
        if target.block is block and (there := origin.address) is not None:
            low = there + reach.start - target.offset
        elif origin.block is block and (there := target.address) is not None:
            low = there - (reach.end - 1) - origin.offset
        else:
            continue
        first, last = max(first, low), min(last, low + reach.size - 1)
    return Range(first, last + block.size) if first <= last else Range(0, 0)


def _company(block: SectionGroup, ties: Sequence[_Tie]) -> list[SectionGroup]:
    """The block, and all that are tied to it and still need a place."""
    pairs = ({b for b in (t.origin.block, t.target.block) if b and b.address is None} for t in ties)
    return [block, *next((each - {block} for each in connected(pairs) if block in each), ())]
