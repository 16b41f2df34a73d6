"""Addresses in RAM for the variables of new code."""

from collections.abc import Sequence

from port.core.ranges import Range
from port.plan.config.material import CodeEntry
from port.plan.draft import Draft
from port.plan.material.units import Unit, needed_alignment
from port.plan.ram import allocate_ram, check_ram, claim_ram


def place_variables(draft: Draft, units: Sequence[Unit]) -> None:
    """Those with an address come first. Unassembled source is checked at its first word."""
    assembled = {unit.key for unit in units}
    for name, entry in draft.config.code.items():
        with draft.step(key := f"code.{name}"):
            if entry.ram is not None and key not in assembled:
                check_ram(draft, key, Range(entry.ram, entry.ram + 2))
    for unit in sorted(units, key=lambda unit: _named(unit) is None):
        with draft.step(unit.key):
            _place(draft, unit)


def _named(unit: Unit) -> int | None:
    return unit.entry.ram if isinstance(unit.entry, CodeEntry) else None


def _place(draft: Draft, unit: Unit) -> None:
    sections = {i: s for i, s in enumerate(unit.object.sections) if s.kind == "ram"}
    aligns = {index: needed_alignment(section.align) for index, section in sections.items()}
    named = _named(unit)
    offsets, end = {}, named or 0
    for index, section in sections.items():
        offsets[index] = end + -end % aligns[index]
        end = offsets[index] + section.size
    # Before anything blocks, so that the labels of its variables are not reported as unknown.
    unit.ram = offsets if end else {}
    if not any(section.size for section in sections.values()):
        return
    if named is None:
        unit.ram = {index: draft.host.program.ram.start + at for index, at in offsets.items()}
        start = allocate_ram(draft, unit.key, end, max(aligns.values()))
        unit.ram = {index: start + at for index, at in offsets.items()}
    else:
        claim_ram(draft, unit.key, Range(named, end))
