"""Allocate the host's work RAM for the variables of new code."""

from collections.abc import Sequence

from port.core.address import hex_address
from port.core.ranges import Range, without
from port.plan.config.material import CodeEntry
from port.plan.draft import Draft
from port.plan.material.units import Unit, needed_alignment
from port.plan.model import Blocked
from port.relocate.allocator import BlockRequest, largest, place
from port.space.model import Region
from port.space.ram import ram_census

_USES = {
    "variable": "is a variable of the host",
    "near_variable": "lies beside a variable of the host",
    "base_reach": "may be part of a struct, pool or array of the host",
    "stack": "may be reached by the host's stack",
    "guard": "lies at the end of RAM, where boards keep registers and games a stack",
}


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


def ram_in_use(draft: Draft, span: Range) -> Region | None:
    """The surest use that the host, with its merged hacks, makes or may make of `span`."""
    used = (
        region
        for region in ram_census(draft.base).regions
        if region.class_ not in ("seatable", "unknown")
        and span.overlaps(Range(region.start, region.end))
    )
    return min(used, key=lambda region: region.class_ == "doubtful", default=None)


def claim_ram(draft: Draft, purpose: str, span: Range) -> None:
    """For new variables at an address that the config names. It blocks if they cannot go there."""
    check_ram(draft, purpose, span)
    own = (claim for claim in draft.claims.made if claim.space == "ram")
    if other := next((claim for claim in own if claim.range.overlaps(span)), None):
        message = f"Its variables take {span}, and those of {other.purpose} take {other.range}."
        raise Blocked("ram_overlaps", purpose, message, _elsewhere(draft, purpose, span.size))
    draft.claims.add("ram", span, purpose)


def check_ram(draft: Draft, purpose: str, span: Range) -> None:
    ram = draft.host.program.ram
    if not ram.covers(span):
        message = f"Its variables would take {span}, and RAM is {ram}."
        raise Blocked("not_ram", purpose, message, _elsewhere(draft, purpose, span.size))
    if (used := ram_in_use(draft, span)) is None:
        return
    message = f"Its variables would take {span}, and {hex_address(max(used.start, span.start))} "
    message += _USES.get(used.rule, "is reserved")
    message += f" (see {hex_address(used.by)})." if used.by else "."
    remedy = _elsewhere(draft, purpose, span.size)
    if used.class_ == "doubtful":
        remedy += f' If you know that it is free, add "{span}" to {draft.hint("free")}.'
    raise Blocked("ram_in_use", purpose, message, remedy)


def allocate_ram(draft: Draft, purpose: str, size: int, align: int) -> int:
    """Claim free RAM, where the last build had it if it still fits there."""
    if (at := _offer(draft, purpose, size, align)) is None:
        most = largest(_free(draft), align)
        raise Blocked(
            "ram_needed",
            purpose,
            f"It has {size:,} bytes of variables, and the largest run of RAM that is known to be "
            f"free has {most:,}.",
            f'Add RAM that you know to be free, as "START:END", to {draft.hint("free")}.',
        )
    draft.claims.add("ram", Range(at, at + size), purpose)
    return at


def _free(draft: Draft) -> tuple[Range, ...]:
    return without(ram_census(draft.base).seatable, draft.claims.taken("ram"))


def _offer(draft: Draft, purpose: str, size: int, align: int) -> int | None:
    """New variables go in the middle of the largest run, as far as can be from the host's."""
    runs = sorted(ram_census(draft.base).seatable, key=lambda run: -run.size)
    halves = [Range((run.start + run.end) // 2, run.end) for run in runs[:1]]
    held = tuple(draft.claims.earlier("ram", purpose))
    request = BlockRequest(size, align, held=held, prefer=(*halves, *runs))
    return place(request, _free(draft), draft.claims.promised("ram", purpose))


def _elsewhere(draft: Draft, purpose: str, size: int) -> str:
    if (at := _offer(draft, purpose, size, 2)) is None:
        return f"Change ram under [{purpose}]."
    return f"Under [{purpose}], drop ram to get free RAM, or write ram = {hex_address(at)}."
