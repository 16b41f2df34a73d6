"""Applying repairs: stubs and carried data go after a moved block, or where one used to be."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from port.core.address import BUS_MASK
from port.core.ranges import Range, without
from port.m68k.decode import decode
from port.relocate.rebase import widen
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import Addition, Repair, Site
from port.relocate.rebase.operands import encode
from port.relocate.rebase.repairs import Mender
from port.relocate.rebase.sites import Change, Planner, settled
from port.rom.image import Program


class Repaired(NamedTuple):
    sites: list[Site]
    repairs: list[Repair]
    additions: list[Addition]


def repaired(mender: Mender, changes: Sequence[Change], *, apply: bool) -> Repaired:
    """Every proposal. With `apply`, each site's first that is safe and finds room is made."""
    planner = mender.planner
    room = _Room(planner.moves, mender.there, to_host=planner.to_host)
    listed = set(mender.sites)
    needy = [c for c in changes if c.site.action == "review" and c.site in listed]
    proposed = [(c, mender.proposals(c)) for c in {c.site: c for c in needy}.values()]
    # The shortest reaches choose first.
    proposed.sort(key=lambda pair: pair[0].ref.width)
    repairs: list[Repair] = []
    mended: list[Site] = []
    for change, proposals in proposed:
        site = None
        for repair, safe in proposals:
            at = room.place(repair, change) if apply and safe and not site else None
            if at is not None:
                site = _redirected(planner, change, repair, at)
                mended.append(site)
            repairs.append(attrs.evolve(repair, placed_at=at))
    covered = {address for site in mended for address in range(site.address, site.range.end)}
    # A repair replaces its own site, and a detour every rewrite in its instruction.
    done = {(site.source, site.target) for site in mended}
    sites = [
        site
        for site in mender.sites
        if site.address not in covered
        or not (site.action == "rewrite" or (site.source, site.target) in done)
    ]
    return Repaired(
        settled([*sites, *mended]) if mended else sites,
        sorted(repairs, key=lambda repair: repair.address),
        sorted(room.additions(), key=lambda addition: addition.address),
    )


def _redirected(planner: Planner, change: Change, repair: Repair, at: int) -> Site:
    program = planner.survey.program
    site = attrs.evolve(change.site, action="rewrite", why="repaired", new_target=at)
    if repair.kind != "detour":
        return attrs.evolve(site, new=encode(program, change.ref, at, change.origin))
    instruction = decode(program.opcodes, site.source, program.base)
    assert instruction is not None  # the detour was made from it
    here = planner.moves.after(site.source)
    old = program.read(site.source, instruction.length, "opcode")
    return attrs.evolve(
        site, address=site.source, old=old, new=widen.branch_away(here, at, len(old))
    )


class _Room:
    """The space after each block, and in its own game the space that the blocks leave."""

    def __init__(self, moves: Moves, there: Program, *, to_host: bool) -> None:
        self._moves = moves
        self._taken = [*(move.destination for move in moves.all), *there.reserved]
        self._vacated = () if to_host else [move.range for move in moves.all]
        self._tails = dict.fromkeys(moves.all, b"")
        self._left: list[Addition] = []
        self._placed: dict[bytes, list[int]] = {}

    def place(self, repair: Repair, change: Change) -> int | None:
        new, window, site = repair.new, repair.window, change.site
        if new is None or window is None:
            return None
        # A short branch cannot name the word after itself.
        barred = change.origin if change.ref.width == 1 and repair.kind == "stub" else None
        shared = self._placed.setdefault(new, [])
        if (at := next((a for a in shared if a in window and a != barred), None)) is not None:
            return at
        finders = (self._in_tail, self._in_vacated)
        for find in finders if site.inside else reversed(finders):
            if (at := find(new, window, site, barred)) is not None:
                self._taken.append(Range(at, at + len(new)))
                shared.append(at)
                return at
        return None

    def additions(self) -> Iterator[Addition]:
        yield from self._left
        for move, tail in self._tails.items():
            if tail:
                yield Addition(move.destination.end, tail, move.range.start)

    def _in_tail(self, new: bytes, window: Range, site: Site, barred: int | None) -> int | None:
        for move in sorted(self._moves.all, key=lambda move: site.address not in move.range):
            end = move.destination.end + len(self._tails[move])
            at = end + end % 2
            at += 2 * (at == barred)
            span = Range(end, at + len(new))
            free = span.end <= BUS_MASK + 1 and not any(map(span.overlaps, self._taken))
            if free and at in window:
                self._tails[move] += bytes(at - end) + new
                self._taken.append(span)
                return at
        return None

    def _in_vacated(self, new: bytes, window: Range, site: Site, barred: int | None) -> int | None:
        free = without(self._vacated, self._taken)
        # At the old target, a stub also serves whatever the survey did not see.
        starts = [site.target, *(max(span.start, window.start) for span in free)]
        for start in starts:
            at = start + start % 2
            at += 2 * (at == barred)
            if at in window and any(span.covers(Range(at, at + len(new))) for span in free):
                self._left.append(Addition(at, new, None))
                return at
        return None
