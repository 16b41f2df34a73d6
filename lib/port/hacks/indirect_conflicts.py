"""Find indirect conflicts: one hack edits or points at what the other moved or removed."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.results import xrefs
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.masks import Mask
from port.core.ranges import Range
from port.hacks.copies import find_copy
from port.hacks.hack import HackDiff, holders
from port.hacks.model import Conflict, Kind
from port.hacks.orphans import Orphans, find_orphans
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow
from port.rom.image import Program

_NEAR = 16  # shifted code can begin with a few bytes that happen to be the old ones
_SMALL_EDIT = 32  # of data that nothing is known to read: beyond this it may be other data now
_SEARCHES = 200  # for moved content, for one pair of hacks


class _Damage(NamedTuple):
    kind: Kind
    words: str  # what the other hack did with the place
    certain: bool = True


@attrs.define
class IndirectConflicts:
    """Keeps each hack's orphans, which are the same for all hacks that it shares no edit with."""

    _alone: dict[HackDiff, Orphans] = attrs.field(factory=dict)

    def between(self, diff: HackDiff, user: HackDiff, shared: Mask) -> Iterator[Conflict]:
        """What `diff` breaks of `user`. Both make the edits in `shared`."""
        kept = {} if shared.any() else self._alone
        orphans = kept[diff] = kept.get(diff) or find_orphans(diff, shared)
        yield from _cut_off(diff, user)
        yield from _dead_edits(diff, user, orphans)
        yield from _dead_references(diff, user, orphans, shared)


def _conflict(diff: HackDiff, user: HackDiff, place: Range, does: str, damage: _Damage) -> Conflict:
    detail = f"{user.letter} {does}, which {diff.letter} {damage.words}"
    return diff.conflict(user, damage.kind, place, detail, damage.certain)


def _cut_off(diff: HackDiff, user: HackDiff) -> Iterator[Conflict]:
    frame, end = diff.baseline.frame, diff.given.program.range.end
    if end < (was := diff.baseline.rom.program.range.end):
        damage = _Damage("cut_off", f"cuts off by ending at {hex_address(end)}")
        for run in frame.ranges(frame.mask([Range(end, was)]) & user.claimed & ~diff.claimed):
            if run.start < user.given.program.range.end:
                yield _conflict(diff, user, run, f"edits {diff.baseline.what(run.start)}", damage)


def _dead_edits(diff: HackDiff, user: HackDiff, orphans: Orphans) -> Iterator[Conflict]:
    baseline, frame = diff.baseline, diff.baseline.frame
    edits = user.claimed & ~diff.claimed
    for run in frame.ranges(edits & orphans.abandoned):
        sure = bool(frame.within(orphans.sure, run.start, run.end).any())
        if (to := orphans.moved_to(run.start)) is not None:
            damage = _Damage("edits_moved", f"moved to {hex_address(to)}")
        else:
            damage = _Damage(
                "edits_abandoned", "no longer uses" if sure else "may no longer use", sure
            )
        yield _conflict(diff, user, run, f"edits {baseline.what(run.start)}", damage)
    copied = frame.mask(copy.range for copy in orphans.copies if copy.by_reader)
    for run in frame.ranges(edits & copied & ~orphans.abandoned):
        to = orphans.moved_to(run.start)
        where = "" if to is None else f" to {hex_address(to)}"
        damage = _Damage("edits_copied", f"copied{where} for some of its readers", certain=False)
        if baseline.row(run.start):  # a declared table is one thing, whoever else names it
            damage = _Damage("edits_moved", f"moved{where}")
        yield _conflict(diff, user, run, f"edits {baseline.what(run.start)}", damage)


def _dead_references(
    diff: HackDiff, user: HackDiff, orphans: Orphans, shared: Mask
) -> Iterator[Conflict]:
    frame, refs = diff.baseline.frame, user.new_references
    refs = refs.where(
        (refs.kind != xrefs.Kind.ANCHOR)
        & ~frame.each(shared, holders(refs))
        & ~frame.each(user.claimed, refs.target)
    )
    check = _TargetCheck(diff, orphans, diff.claimed & ~shared)
    damages = {target: check.damage(target) for target in np.unique(refs.target).tolist()}
    refs = refs.where(np.isin(refs.target, [at for at, damage in damages.items() if damage]))
    starts, lengths = user.rom.survey.starts, user.rom.survey.lengths
    sites = zip(holders(refs).tolist(), refs, strict=True)
    for at, target, kind, width in dict.fromkeys(
        (at, r.target, r.kind, r.width) for at, r in sites
    ):
        is_address = kind >= xrefs.Kind.ADDRESS
        if is_address and all(
            frame.has(m, target - 1) for m in (diff.baseline.blank, user.claimed)
        ):
            continue  # the end of its own block
        place, index = Range(at, at + max(width, 1)), int(starts.searchsorted(at, "right")) - 1
        if index >= 0 and at < (end := starts.item(index) + lengths.item(index)):
            place = Range(starts.item(index), end)
        verb = {xrefs.Kind.CALL: "calls", xrefs.Kind.READ: "reads"}.get(
            xrefs.Kind(kind), "refers to"
        )
        if damage := damages[target]:
            yield _conflict(diff, user, place, f"{verb} {hex_address(target)}", damage)


@attrs.define
class _TargetCheck:
    """Checks whether an address of the base still holds the same thing in a hack."""

    diff: HackDiff
    orphans: Orphans
    written: Mask
    searches: int = 0

    def damage(self, target: int) -> _Damage | None:
        """What the hack did to it, or None if a reference to it is still right."""
        diff, baseline, frame = self.diff, self.diff.baseline, self.diff.baseline.frame
        if diff.given.program.range.end <= target < baseline.rom.program.range.end:
            return _Damage("cut_off", "cuts off")
        if frame.has(self.orphans.abandoned, target):
            return self._abandoned(target)
        overwritten = frame.has(self.written, target)
        if frame.has(baseline.blank, target):
            return _Damage("points_into_overwritten", "fills") if overwritten else None
        near = frame.within(self.written, target, target + _NEAR)
        if not overwritten and 2 * np.count_nonzero(near) <= _NEAR:
            return None
        is_code = frame.has(baseline.code, target)
        now = _instruction(diff.rom, target) if is_code else None
        if (now or not is_code) and self._still_referred_to(target):
            return None
        run = self._run(target) if overwritten else None
        if run and now and self._is_hook(now, run):
            return None
        if (to := self._moved(target)) is not None:
            return _Damage("points_into_moved", f"moved to {hex_address(to)}")
        if run is None:
            return None
        return self._code(target, run, now) if is_code else self._data(target, run)

    def _abandoned(self, target: int) -> _Damage:
        """The old bytes are intact, so they work, but without the hack's changes."""
        if (to := self.orphans.moved_to(target)) is not None:
            return _Damage("points_into_moved", f"moved to {hex_address(to)}")
        if new := next((r.new for r in self.diff.redirects if r.old == target), None):
            return _Damage("points_into_abandoned", f"replaced with {hex_address(new)}")
        return _Damage("points_into_abandoned", "no longer uses, but leaves intact", certain=False)

    def _is_hook(self, now: Instruction, run: Range) -> bool:
        """A jump or call that stands in for what was there. One may directly follow another."""
        diff, frame = self.diff, self.diff.baseline.frame
        if now.flow not in (Flow.JUMP, Flow.CALL) or self._newly_entered(now.address):
            return False
        to = now.operands[0].value
        starts_edit = run.start == now.address or frame.has(diff.baseline.blank, to)
        return starts_edit and frame.has(diff.claimed, to)

    def _still_referred_to(self, target: int) -> bool:
        sources = holders(self.diff.baseline.references_to(target))
        return not self.diff.baseline.frame.each(self.diff.claimed, sources).all()

    def _newly_entered(self, target: int) -> bool:
        """The hack newly leads here, and not to resume code that used to run on to here."""
        if graph_of(self.diff.baseline.rom.survey).runs_into(target) is not None:
            return False
        return bool((self.diff.new_references.target == target).any())

    def _run(self, target: int) -> Range:
        runs = self.diff.runs
        return runs[bisect.bisect(runs, target, key=lambda run: run.start) - 1]

    def _moved(self, target: int) -> int | None:
        self.searches += 1
        diff = self.diff
        if (to := self.orphans.moved_to(target)) is not None or self.searches > _SEARCHES:
            return to
        return find_copy(diff.baseline, diff.given.program, diff.changed, target)

    def _code(self, target: int, run: Range, now: Instruction | None) -> _Damage | None:
        if now is None:
            return _Damage("points_into_overwritten", "overwrote; no instruction starts there now")
        if _same_shape(self.diff.baseline.rom.program, self.diff.given.program, run):
            return None
        if run.start < target:
            return _Damage("points_into_overwritten", f"overwrote from {hex_address(run.start)} on")
        if self._newly_entered(target) or len(self.diff.baseline.references_to(target)):
            return _Damage("points_into_overwritten", "rewrote, with whatever leads to it")
        return None  # rewritten from this very instruction on, so it is still the way in

    def _data(self, target: int, run: Range) -> _Damage | None:
        diff, baseline = self.diff, self.diff.baseline
        if baseline.frame.has(diff.rom.survey.code, target):
            return _Damage("points_into_overwritten", "overwrote with code")
        head = baseline.references.last_target(target)
        between = (
            baseline.frame.within(m, head, target).any() for m in (baseline.blank, baseline.code)
        )
        if head < 0 or any(between):
            if run.size <= _SMALL_EDIT:
                return None
            return _Damage("points_into_overwritten", "rewrote, maybe as other data", certain=False)
        if self._still_referred_to(head) or (diff.references.target == head).any():
            return None  # the same data, with other values
        return _Damage("points_into_overwritten", "stopped using and overwrote")


def _instruction(rom: Rom, address: int) -> Instruction | None:
    """None in the middle of a known instruction, or in known data."""
    found, program = rom.survey, rom.program
    if not program.holds(address, 2):
        return None
    is_known = found.code[address - program.base] or found.data[address - program.base]
    if is_known and not found.is_instruction(address):
        return None
    return decode(program.opcodes, address, program.base)


def _same_shape(base: Program, hack: Program, run: Range) -> bool:
    """Are these the same operations, with only operands changed?"""
    at = run.start
    while at < run.end:
        old, new = (decode(program.opcodes, at, program.base) for program in (base, hack))
        if not (old and new) or (old.name, old.length) != (new.name, new.length):
            return False
        at += old.length
    return True
