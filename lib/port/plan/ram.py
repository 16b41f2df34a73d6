"""Allocate the host's work RAM for new variables."""

from typing import TYPE_CHECKING

from port.core.address import hex_address
from port.core.ranges import Range, without
from port.plan.model import Blocked
from port.relocate.allocator import BlockRequest, largest, place
from port.space.model import Region
from port.space.ram import ram_census

if TYPE_CHECKING:
    from port.plan.draft import Draft

_USES = {
    "variable": "is a variable of the host",
    "near_variable": "lies beside a variable of the host",
    "base_reach": "may be part of a struct, pool or array of the host",
    "stack": "may be reached by the host's stack",
    "guard": "lies at the end of RAM, where boards keep registers and games a stack",
}


def ram_in_use(draft: "Draft", span: Range) -> Region | None:
    """The surest use that the host, with its merged hacks, makes or may make of `span`."""
    used = (
        region
        for region in ram_census(draft.base).regions
        if region.class_ not in ("seatable", "unknown")
        and span.overlaps(Range(region.start, region.end))
    )
    return min(used, key=lambda region: region.class_ == "doubtful", default=None)


def claim_ram(draft: "Draft", purpose: str, span: Range) -> None:
    """For new variables at an address that the config names. It blocks if they cannot go there."""
    check_ram(draft, purpose, span)
    own = (claim for claim in draft.claims.made if claim.space == "ram")
    if other := next((claim for claim in own if claim.range.overlaps(span)), None):
        message = f"Its variables take {span}, and those of {other.purpose} take {other.range}."
        raise Blocked("ram_overlaps", purpose, message, _elsewhere(draft, purpose, span.size))
    draft.claims.add("ram", span, purpose)


def check_ram(draft: "Draft", purpose: str, span: Range) -> None:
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
        remedy += f' If you know that it is free, add "{span}" to {_hints(draft)}.'
    raise Blocked("ram_in_use", purpose, message, remedy)


def allocate_ram(draft: "Draft", purpose: str, size: int, align: int) -> int:
    """Claim free RAM, where the last build had it if it still fits there."""
    if (at := _offer(draft, purpose, size, align)) is None:
        most = largest(_free(draft), align)
        raise Blocked(
            "ram_needed",
            purpose,
            f"It has {size:,} bytes of variables, and the largest run of RAM that is known to be "
            f"free has {most:,}.",
            f'Add RAM that you know to be free, as "START:END", to {_hints(draft)}.',
        )
    draft.claims.add("ram", Range(at, at + size), purpose)
    return at


def _free(draft: "Draft") -> tuple[Range, ...]:
    return without(ram_census(draft.base).seatable, draft.claims.taken("ram"))


def _offer(draft: "Draft", purpose: str, size: int, align: int) -> int | None:
    """New variables go in the middle of the largest run, as far as can be from the host's."""
    runs = sorted(ram_census(draft.base).seatable, key=lambda run: -run.size)
    halves = [Range((run.start + run.end) // 2, run.end) for run in runs[:1]]
    held = tuple(draft.claims.earlier("ram", purpose))
    request = BlockRequest(size, align, held=held, prefer=(*halves, *runs))
    return place(request, _free(draft), draft.claims.promised("ram", purpose))


def _elsewhere(draft: "Draft", purpose: str, size: int) -> str:
    if (at := _offer(draft, purpose, size, 2)) is None:
        return f"Change ram under [{purpose}]."
    return f"Under [{purpose}], drop ram to get free RAM, or write ram = {hex_address(at)}."


def _hints(draft: "Draft") -> str:
    return f"hints.free under [sets.{draft.config.host}] in port.toml"
