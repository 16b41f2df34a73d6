"""Settle a conflict over blank space by finding a rebase of one hack's new material."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from port.core.address import BUS_MASK
from port.core.masks import Mask
from port.core.ranges import ANYWHERE, Range
from port.hacks.base import Baseline
from port.hacks.blank_tails import possible_end
from port.hacks.hack import HackDiff
from port.hacks.model import Conflict, Rebase
from port.relocate.allocator import BlockRequest, place
from port.relocate.rebase.model import Move, RebaseSite
from port.relocate.rebase.plan import plan_rebase
from port.space.census import program_census

_PLANS = 32  # each takes a pass over every reference
_MARGIN = 16  # of fill before and after: a block may end in bytes that equal it


@attrs.define(slots=False)
class SpaceConflicts:
    """Keeps the places that it has given out, so that all its moves can be made together."""

    baseline: Baseline
    diffs: Sequence[HackDiff]
    _moves: dict[tuple[str, Range], Rebase | str] = attrs.field(factory=dict)
    _given: list[Range] = attrs.field(factory=list)

    def settle(self, conflict: Conflict, one: HackDiff, other: HackDiff) -> Conflict:
        blocks = [
            (next(run for run in diff.runs if conflict.start in run), diff, rival)
            for diff, rival in ((other, one), (one, other))
        ]
        # A block that already has to move comes first, then the smaller one.
        blocks.sort(key=lambda b: ((b[1].letter, b[0]) not in self._moves, b[0].size))
        reasons = []
        for block, diff, rival in blocks:
            key = (diff.letter, block)
            if key not in self._moves:
                self._moves[key] = self._move(diff, rival, block)
            if isinstance(move := self._moves[key], Rebase):
                return attrs.evolve(conflict, rebase_settles="yes", rebase=move)
            reasons.append(f"{diff.letter}'s {block} {move}")
        detail = f"{conflict.detail}; {', and '.join(reasons)}"
        return attrs.evolve(conflict, rebase_settles="unknown", detail=detail)

    def _move(self, diff: HackDiff, rival: HackDiff, block: Range) -> Rebase | str:
        """The move, or why none is offered."""
        frame = self.baseline.frame
        if not frame.within(self.baseline.blank, block.start, block.end).all():
            return "continues the base's own bytes"
        if len(self._moves) >= _PLANS:
            return f"was not tried, after {_PLANS} other blocks"
        size = possible_end(diff, block) - block.start
        if (to := self._place(diff, block, size)) is None:
            return "has no free place to go"
        plan = plan_rebase(diff.rom, [Move(block, to)]).result
        sites = [site for site in plan.sites if self._matters(diff, site)]
        incoming = [site for site in sites if not site.inside]
        if doubtful := [site for site in sites if site.action == "review"]:
            return f"has a site for review ({doubtful[0].why} at {doubtful[0].address:#08x})"
        if any(at in block for at in diff.rom.survey.unresolved):
            return "holds a jump whose targets are not all known"
        if not any(site.target == block.start for site in sites) or not incoming:
            return "has no known reference to its start"
        if any(frame.has(rival.claimed, site.address) for site in incoming):
            return "is entered from a place that both hacks edit"
        self._given.append(Range(to - _MARGIN, to + size + _MARGIN))
        return Rebase(diff.letter, block, to, len(sites))

    def _matters(self, diff: HackDiff, site: RebaseSite) -> bool:
        """A guessed pointer in the base's bytes cannot mean a block that the hack added."""
        if site.why == "open_table":  # the block is bounded by padding, so its tables are whole
            return False
        return site.evidence != "inferred" or self.baseline.frame.has(diff.claimed, site.address)

    @functools.cached_property
    def _free(self) -> Mask:
        frame, taken = self.baseline.frame, np.any([diff.claimed for diff in self.diffs], axis=0)
        free: Mask = frame.mask(program_census(self.baseline.rom).seatable) & ~taken
        return free

    @functools.cached_property
    def _tails(self) -> list[Range]:
        """Where some hack's new data may go on."""
        frame, blank = self.baseline.frame, self.baseline.blank
        runs = ((diff, run) for diff in self.diffs for run in frame.ranges(diff.claimed & blank))
        return [Range(run.end, possible_end(diff, run)) for diff, run in runs]

    def _place(self, diff: HackDiff, block: Range, size: int) -> int | None:
        """The nearest place, which keeps branches in reach. What is encrypted stays so."""
        frame, limit = self.baseline.frame, diff.given.program.limit
        taken = [*self._given, *self._tails]
        free = list(frame.ranges(self._free & ~frame.mask(taken)))
        if self.baseline.is_one_file:  # so it can grow
            end = max([frame.whole.end, *(span.end for span in taken)])
            free.append(Range(end, max(end, BUS_MASK + 1 - 0x10000)))
        free = [Range(r.start + _MARGIN, r.end - _MARGIN) for r in free if r.size > 2 * _MARGIN]
        within = Range(0, limit) if limit is not None and block.start < limit else ANYWHERE
        return place(BlockRequest(size, 2, within, block.start % 2, near=block.start), free)
