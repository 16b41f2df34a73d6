"""Apply repairs. Stubs and carried data go after a moved block, or where one used to be."""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from port.core import masks
from port.core.ranges import ANYWHERE, Range, clipped, without
from port.m68k import encode
from port.m68k.decode import decode
from port.relocate.allocator import BlockRequest, place
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import Addition, RebaseSite, Repair
from port.relocate.rebase.repairs import Repairer
from port.relocate.rebase.sites import SiteChange, SiteFinder, deduplicated
from port.relocate.trampoline import entry_jump
from port.rom.image import Program

_SLACK = 3  # bytes of padding before a repair: to an even address, and past a short branch


class Repaired(NamedTuple):
    sites: list[RebaseSite]
    repairs: list[Repair]
    additions: list[Addition]


def repaired(repairer: Repairer, changes: Sequence[SiteChange], *, apply: bool) -> Repaired:
    """Every proposal. With `apply`, each site's first that is safe and finds room is made."""
    finder = repairer.finder
    room = _RepairSpace(finder.moves, repairer.there.program, to_host=finder.to_host)
    listed = set(repairer.sites)
    needy = [c for c in changes if c.site.action == "review" and c.site in listed]
    proposed = [(c, repairer.proposals(c)) for c in {c.site: c for c in needy}.values()]
    # The shortest reaches choose first.
    proposed.sort(key=lambda pair: pair[0].ref.width)
    repairs: list[Repair] = []
    fixed: list[RebaseSite] = []
    for change, proposals in proposed:
        site = None
        for repair, safe in proposals:
            at = room.place(repair, change) if apply and safe and not site else None
            if at is not None:
                site = _redirected(finder, change, repair, at)
                fixed.append(site)
            repairs.append(attrs.evolve(repair, placed_at=at))
    covered = {address for site in fixed for address in range(site.address, site.range.end)}
    # A repair replaces its own site, and a detour every rewrite in its instruction.
    done = {(site.source, site.target) for site in fixed}
    sites = [
        site
        for site in repairer.sites
        if site.address not in covered
        or not (site.action == "rewrite" or (site.source, site.target) in done)
    ]
    return Repaired(
        deduplicated([*sites, *fixed]) if fixed else sites,
        sorted(repairs, key=lambda repair: repair.address),
        sorted(room.additions(), key=lambda addition: addition.address),
    )


def _redirected(finder: SiteFinder, change: SiteChange, repair: Repair, at: int) -> RebaseSite:
    program = finder.survey.program
    site = attrs.evolve(change.site, action="rewrite", why="repaired", new_target=at)
    if repair.kind != "detour" and at in change.reach:
        return attrs.evolve(site, new=change.relocation.encode(at, change.origin, site.old))
    instruction = decode(program.opcodes, site.source, program.base)
    assert instruction is not None  # the repair was made from it
    here = finder.moves.after(site.source)
    old = program.read(site.source, instruction.length, "opcode")
    if repair.kind == "detour":
        new = entry_jump(Range(here, here + len(old)), at)
    else:  # `jsr (x).w` becomes `jsr stub(pc)`
        new = encode.with_pc_offset(old, 0, at - here - 2)
    return attrs.evolve(site, address=site.source, old=old, new=new)


class _RepairSpace:
    """The space after each block, and in its own game the space that the blocks leave."""

    def __init__(self, moves: Moves, there: Program, *, to_host: bool) -> None:
        self._moves = moves
        taken = [*(move.destination for move in moves.all), *there.reserved]
        self._taken = masks.from_ranges(taken, ANYWHERE)
        self._vacated = list(without(() if to_host else (move.range for move in moves.all), taken))
        self._tails = [b""] * len(moves.all)
        self._ends = np.array([move.destination.end for move in moves.all])  # with their tails
        self._left: list[Addition] = []
        self._placed: dict[bytes, list[int]] = {}

    def place(self, repair: Repair, change: SiteChange) -> int | None:
        new, window, site = repair.new, repair.window, change.site
        if new is None or window is None:
            return None
        # A short branch cannot name the word after itself.
        is_short = change.ref.width == 1 and repair.kind == "stub"
        barred = [Range(change.origin, change.origin + 1)] * is_short
        shared = self._placed.setdefault(new, [])
        usable = (a for a in shared if a in window and not (is_short and a == change.origin))
        if (at := next(usable, None)) is not None:
            return at
        within = Range(window.start, window.end - 1 + len(new))  # only its start must be reached
        finders = (self._in_tail, self._in_vacated)
        for find in finders if site.inside else reversed(finders):
            if (at := find(new, within, site, barred)) is not None:
                shared.append(at)
                return at
        return None

    def additions(self) -> Iterator[Addition]:
        yield from self._left
        for move, tail in zip(self._moves.all, self._tails, strict=True):
            if tail:
                yield Addition(move.destination.end, tail, move.range.start)

    def _in_tail(
        self, new: bytes, within: Range, site: RebaseSite, barred: list[Range]
    ) -> int | None:
        own = self._moves.block(np.array(site.address))
        in_reach = (self._ends + _SLACK >= within.start) & (self._ends + len(new) <= within.end)
        for index in sorted(np.flatnonzero(in_reach).tolist(), key=lambda index: index != own):
            end = self._ends.item(index)
            room = without([Range(end, end + len(new) + _SLACK)], barred)
            at = place(BlockRequest(len(new), within=within, near=end), clipped(room, ANYWHERE))
            if at is not None and not self._taken[end : at + len(new)].any():
                self._tails[index] += bytes(at - end) + new
                self._ends[index] = at + len(new)
                self._take(Range(end, at + len(new)))
                return at
        return None

    def _in_vacated(
        self, new: bytes, within: Range, site: RebaseSite, barred: list[Range]
    ) -> int | None:
        # At the old target, a stub also serves whatever the survey did not see.
        old_target = Range(site.target, site.target + len(new) + _SLACK)
        request = BlockRequest(len(new), within=within, prefer=(old_target,), near=0)
        runs = self._vacated[self._vacated_under(within)]
        if (at := place(request, without(runs, barred) if barred else runs)) is not None:
            self._left.append(Addition(at, new, None))
            self._take(Range(at, at + len(new)))
        return at

    def _take(self, span: Range) -> None:
        self._taken[span.start : span.end] = True
        runs = self._vacated_under(span)
        self._vacated[runs] = without(self._vacated[runs], [span])

    def _vacated_under(self, span: Range) -> slice:
        first = bisect.bisect(self._vacated, span.start, key=lambda run: run.end)
        return slice(first, bisect.bisect_left(self._vacated, span.end, key=lambda run: run.start))
