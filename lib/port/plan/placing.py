"""Where a block goes that the config gives no address."""

import itertools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import attrs

from port.core.address import hex_address
from port.core.ranges import Range, total, without
from port.core.result import Finding
from port.plan import seats
from port.plan.model import Blocked
from port.space.packing import Item, pack

if TYPE_CHECKING:
    from port.plan.draft import Draft

Places = Mapping[str, Range]  # by purpose
_MOST_ATTEMPTS = 32  # each shows the blocks that waited on those that had no room before


@attrs.frozen
class Wish:
    """The arguments of `Draft.allocate`."""

    purpose: str
    size: int
    code: bool
    align: int
    phase: int
    within: Range


def with_room(attempt: Callable[[Places], "Draft"]) -> "Draft":
    """Plan. While a block has no room, pack all the plan's blocks at once and plan again.

    Steps place their blocks one at a time, which can fail where `capacity` finds places.
    """
    draft = attempt({})
    for _ in range(_MOST_ATTEMPTS):
        if not draft.lacks_room or (places := _packed(draft)) in (None, draft.places):
            break
        draft = attempt(places or {})
    return draft


def _packed(draft: "Draft") -> Places | None:
    """Blocks stay where the last build had them, unless only moving them makes room."""
    wishes = draft.wishes
    chosen = [span for purpose in wishes for span in draft.claims.held("program", purpose)]
    runs = without(draft.seatable, without(draft.claims.taken("program"), chosen))
    items = {purpose: _item(draft, wish) for purpose, wish in wishes.items()}
    pinned = {
        purpose: Range(span.start, span.start + item.size)
        for purpose, item in items.items()
        for span in draft.claims.held("program", purpose)
        if any(span.start == old.start for old in draft.claims.earlier("program", purpose))
    }
    for kept in (pinned, {}) if pinned else ({},):
        loose = {purpose: item for purpose, item in items.items() if purpose not in kept}
        packing = pack(list(loose.values()), without(runs, kept.values()))
        if packing.fits == "yes":
            starts = zip(loose.items(), packing.starts, strict=True)
            return kept | {purpose: Range(at, at + item.size) for (purpose, item), at in starts}
    return None


def _item(draft: "Draft", wish: Wish) -> Item:
    below = min(wish.within.end, draft.window(code=wish.code).end)
    return Item(wish.size, wish.align, below, wish.within.start, wish.phase)


def spoken_for(draft: "Draft", purpose: str) -> list[Range]:
    """The places of other blocks: as they were packed, or else as the last build had them."""
    packed = [span for other, span in draft.places.items() if other != purpose]
    return packed or draft.claims.promised("program", purpose)


def choose(draft: "Draft", wish: Wish) -> int:
    """Where it was packed, or where the last build had it, or where no other block is to go."""
    draft.wishes[wish.purpose] = wish
    runs = seats.clipped(draft.free(code=wish.code), wish.within)
    spare = list(without(runs, spoken_for(draft, wish.purpose)))
    earlier = [span.start for span in draft.claims.earlier("program", wish.purpose)]
    packed = [draft.places[wish.purpose].start] if wish.purpose in draft.places else []
    usable = (
        start
        for start in (*packed, *earlier)
        if (start - wish.phase) % wish.align == 0
        and any(run.covers(Range(start, start + wish.size)) for run in spare)
    )
    others = (_best(pool, wish, draft.host.program.limit or 0) for pool in (spare, runs))
    found = next((at for at in itertools.chain(usable, others) if at is not None), None)
    if found is None:
        draft.lacks_room = True
        raise _no_room(draft, wish, seats.largest(runs, wish.align, wish.phase))
    if earlier and found not in earlier:
        moved = f"It moves from {hex_address(earlier[0])} to {hex_address(found)}."
        draft.report(Finding("claim_moved", "note", wish.purpose, moved, ""))
    return found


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
    own = [claim.range for claim in draft.claims.made if claim.space == "program"]
    others = without(draft.claims.taken("program"), own)
    if held := total(draft.seatable) - total(without(draft.seatable, others)):
        message += f" Other owners in the ledger hold {held:,} seatable bytes."
    return Blocked("no_room", wish.purpose, message, remedy + also)
