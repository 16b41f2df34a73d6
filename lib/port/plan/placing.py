"""Where a block goes that the config gives no address."""

from typing import TYPE_CHECKING

import attrs

from port.core.address import hex_address
from port.core.ranges import Range, without
from port.core.result import Finding
from port.plan import seats
from port.plan.model import Blocked

if TYPE_CHECKING:
    from port.plan.draft import Draft


@attrs.frozen
class Wish:
    """The arguments of `Draft.allocate`."""

    purpose: str
    size: int
    code: bool
    align: int
    phase: int
    within: Range


def choose(draft: "Draft", wish: Wish) -> int:
    """Where the last build had it, or else where it takes no other block's earlier place."""
    runs = seats.clipped(draft.free(code=wish.code), wish.within)
    spare = without(runs, draft.claims.promised("program", wish.purpose))
    earlier = draft.claims.earlier("program", wish.purpose)
    for start in (span.start for span in earlier if (span.start - wish.phase) % wish.align == 0):
        if any(run.covers(Range(start, start + wish.size)) for run in spare):
            return start
    for pool in (spare, runs):
        if (found := _best(list(pool), wish, draft.host.program.limit or 0)) is not None:
            if earlier:
                moved = f"It moves from {hex_address(earlier[0].start)} to {hex_address(found)}."
                draft.report(Finding("claim_moved", "note", wish.purpose, moved, ""))
            return found
    raise _no_room(draft, wish, seats.largest(runs, wish.align, wish.phase))


def _best(runs: list[Range], wish: Wish, limit: int) -> int | None:
    """Code prefers the encrypted range, and data leaves that range to it."""
    first = seats.clipped(runs, Range(0, limit) if wish.code else Range(limit, seats.ANYWHERE.end))
    found = seats.snuggest(first, wish.size, wish.align, wish.phase)
    return seats.snuggest(runs, wish.size, wish.align, wish.phase) if found is None else found


def _no_room(draft: "Draft", wish: Wish, largest: int) -> Blocked:
    confined = draft.free(code=wish.code) != draft.free()
    where = " below the key's limit" if confined else ""
    where += f" within reach ({wish.within})" if wish.within != seats.ANYWHERE else ""
    remedy = (
        f"Add space that you know to be free to hints.free under [sets.{draft.config.host}] "
        "in port.toml"
    )
    if draft.host.image.board in ("raw", "megadrive"):
        remedy += ", or lengthen the image with grow_to = END at the top of the config"
    also = ", or add code_above_limit = true at the top of the config." if confined else "."
    message = f"It needs {wish.size:,} bytes, and the largest free run{where} has {largest:,}."
    return Blocked("no_room", wish.purpose, message, remedy + also)
