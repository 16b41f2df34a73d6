"""Conflicts with no common byte: one hack edits or points at what the other took away."""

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
from port.hacks.hack import Side, holders
from port.hacks.model import Conflict, Kind
from port.hacks.orphans import Leavings, leavings
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow
from port.rom.image import Program

_NEAR = 16  # shifted code can begin with a few bytes that happen to be the old ones
_SMALL_EDIT = 32  # of data that nothing is known to read: beyond this it may be other data now
_SEARCHES = 200  # for moved content, for one pair of hacks


class Fate(NamedTuple):
    kind: Kind
    words: str  # what the other hack did with the place
    certain: bool = True


@attrs.define
class Reliance:
    """What a hack leaves behind is worked out once for all the hacks it shares no edit with."""

    _alone: dict[Side, Leavings] = attrs.field(factory=dict)

    def spoiled(self, side: Side, user: Side, shared: Mask) -> Iterator[Conflict]:
        """What `side` spoils of `user`. Both make the edits in `shared`."""
        kept = {} if shared.any() else self._alone
        left = kept[side] = kept.get(side) or leavings(side, shared)
        yield from _cut_off(side, user)
        yield from _dead_edits(side, user, left)
        yield from _dead_references(side, user, left, shared)


def _conflict(side: Side, user: Side, place: Range, does: str, fate: Fate) -> Conflict:
    detail = f"{user.letter} {does}, which {side.letter} {fate.words}"
    hacks = (side.letter, user.letter)
    return Conflict(fate.kind, hacks, "program", place.start, place.end, detail, fate.certain)


def _cut_off(side: Side, user: Side) -> Iterator[Conflict]:
    frame, end = side.ground.frame, side.given.program.range.end
    if end < (was := side.ground.rom.program.range.end):
        fate = Fate("cut_off", f"cuts off by ending at {hex_address(end)}")
        for run in frame.ranges(frame.mask([Range(end, was)]) & user.claimed & ~side.claimed):
            if run.start < user.given.program.range.end:
                yield _conflict(side, user, run, f"edits {side.ground.what(run.start)}", fate)


def _dead_edits(side: Side, user: Side, left: Leavings) -> Iterator[Conflict]:
    ground, frame = side.ground, side.ground.frame
    edits = user.claimed & ~side.claimed
    for run in frame.ranges(edits & left.abandoned):
        sure = bool(frame.within(left.sure, run.start, run.end).any())
        if (to := left.moved_to(run.start)) is not None:
            fate = Fate("edits_moved", f"moved to {hex_address(to)}")
        else:
            fate = Fate("edits_abandoned", "no longer uses" if sure else "may no longer use", sure)
        yield _conflict(side, user, run, f"edits {ground.what(run.start)}", fate)
    copied = frame.mask(copy.range for copy in left.copies if copy.by_reader)
    for run in frame.ranges(edits & copied & ~left.abandoned):
        to = left.moved_to(run.start)
        where = "" if to is None else f" to {hex_address(to)}"
        fate = Fate("edits_copied", f"copied{where} for some of its readers", certain=False)
        if ground.row(run.start):  # a declared table is one thing, whoever else names it
            fate = Fate("edits_moved", f"moved{where}")
        yield _conflict(side, user, run, f"edits {ground.what(run.start)}", fate)


def _dead_references(side: Side, user: Side, left: Leavings, shared: Mask) -> Iterator[Conflict]:
    frame, refs = side.ground.frame, user.new_references
    refs = refs.where(
        (refs.kind != xrefs.Kind.ANCHOR)
        & ~frame.each(shared, holders(refs))
        & ~frame.each(user.claimed, refs.target)
    )
    judge = _Judge(side, left, side.claimed & ~shared)
    fates = {target: judge.fate(target) for target in np.unique(refs.target).tolist()}
    refs = refs.where(np.isin(refs.target, [at for at, fate in fates.items() if fate]))
    starts, lengths = user.rom.survey.starts, user.rom.survey.lengths
    columns = (holders(refs), refs.target, refs.kind, xrefs.WIDTHS[refs.form])
    for at, target, kind, width in dict.fromkeys(map(tuple, np.array(columns).T.tolist())):
        is_address = kind >= xrefs.Kind.ADDRESS
        if is_address and all(frame.has(m, target - 1) for m in (side.ground.blank, user.claimed)):
            continue  # the end of its own block
        place, index = Range(at, at + max(width, 1)), int(starts.searchsorted(at, "right")) - 1
        if index >= 0 and at < (end := starts.item(index) + lengths.item(index)):
            place = Range(starts.item(index), end)
        verb = {xrefs.Kind.CALL: "calls", xrefs.Kind.READ: "reads"}.get(kind, "refers to")
        if fate := fates[target]:
            yield _conflict(side, user, place, f"{verb} {hex_address(target)}", fate)


@attrs.define
class _Judge:
    """Does a place of the base still mean, in a hack, what it meant?"""

    side: Side
    left: Leavings
    written: Mask
    searches: int = 0

    def fate(self, target: int) -> Fate | None:
        """None if it does."""
        side, ground, frame = self.side, self.side.ground, self.side.ground.frame
        if side.given.program.range.end <= target < ground.rom.program.range.end:
            return Fate("cut_off", "cuts off")
        if frame.has(self.left.abandoned, target):
            return self._abandoned(target)
        overwritten = frame.has(self.written, target)
        if frame.has(ground.blank, target):
            return Fate("points_into_overwritten", "fills") if overwritten else None
        near = frame.within(self.written, target, target + _NEAR)
        if not overwritten and 2 * np.count_nonzero(near) <= _NEAR:
            return None
        is_code = frame.has(ground.code, target)
        now = _instruction(side.rom, target) if is_code else None
        if (now or not is_code) and self._still_referred_to(target):
            return None
        run = self._run(target) if overwritten else None
        if run and now and self._is_hook(now, run):
            return None
        if (to := self._moved(target)) is not None:
            return Fate("points_into_moved", f"moved to {hex_address(to)}")
        if run is None:
            return None
        return self._code(target, run, now) if is_code else self._data(target, run)

    def _abandoned(self, target: int) -> Fate:
        """The old bytes are intact, so they work, but without the hack's changes."""
        if (to := self.left.moved_to(target)) is not None:
            return Fate("points_into_moved", f"moved to {hex_address(to)}")
        if new := next((r.new for r in self.side.redirects if r.old == target), None):
            return Fate("points_into_abandoned", f"replaced with {hex_address(new)}")
        return Fate("points_into_abandoned", "no longer uses, but leaves intact", certain=False)

    def _is_hook(self, now: Instruction, run: Range) -> bool:
        """A jump or call that stands in for what was there. One may directly follow another."""
        side, frame = self.side, self.side.ground.frame
        if now.flow not in (Flow.JUMP, Flow.CALL) or self._repurposed(now.address):
            return False
        to = now.operands[0].value
        starts_edit = run.start == now.address or frame.has(side.ground.blank, to)
        return starts_edit and frame.has(side.claimed, to)

    def _still_referred_to(self, target: int) -> bool:
        sources = holders(self.side.ground.references_to(target))
        return not self.side.ground.frame.each(self.side.claimed, sources).all()

    def _repurposed(self, target: int) -> bool:
        """The hack newly leads here, and not to resume code that used to run on to here."""
        if graph_of(self.side.ground.rom.survey).runs_into(target) is not None:
            return False
        return bool((self.side.new_references.target == target).any())

    def _run(self, target: int) -> Range:
        runs = self.side.runs
        return runs[bisect.bisect(runs, target, key=lambda run: run.start) - 1]

    def _moved(self, target: int) -> int | None:
        self.searches += 1
        side = self.side
        if (to := self.left.moved_to(target)) is not None or self.searches > _SEARCHES:
            return to
        return find_copy(side.ground, side.given.program, side.changed, target)

    def _code(self, target: int, run: Range, now: Instruction | None) -> Fate | None:
        if now is None:
            return Fate("points_into_overwritten", "overwrote; no instruction starts there now")
        if _same_shape(self.side.ground.rom.program, self.side.given.program, run):
            return None
        if run.start < target:
            return Fate("points_into_overwritten", f"overwrote from {hex_address(run.start)} on")
        if self._repurposed(target) or len(self.side.ground.references_to(target)):
            return Fate("points_into_overwritten", "rewrote, with whatever leads to it")
        return None  # rewritten from this very instruction on, so it is still the way in

    def _data(self, target: int, run: Range) -> Fate | None:
        side, ground = self.side, self.side.ground
        if ground.frame.has(side.rom.survey.code, target):
            return Fate("points_into_overwritten", "overwrote with code")
        known = ground.by_target.target
        index = int(known.searchsorted(target, "right"))
        head = known.item(index - 1) if index else -1
        between = (ground.frame.within(m, head, target).any() for m in (ground.blank, ground.code))
        if head < 0 or any(between):
            if run.size <= _SMALL_EDIT:
                return None
            return Fate("points_into_overwritten", "rewrote, maybe as other data", certain=False)
        if self._still_referred_to(head) or (side.references.target == head).any():
            return None  # the same data, with other values
        return Fate("points_into_overwritten", "stopped using and overwrote")


def _instruction(rom: Rom, address: int) -> Instruction | None:
    """None in the middle of a known instruction, or in known data."""
    found, program = rom.survey, rom.program
    if not program.holds(address, 2):
        return None
    index = int(found.starts.searchsorted(address))
    starts_here = index < len(found.starts) and found.starts.item(index) == address
    if not starts_here and any(known[address - program.base] for known in (found.code, found.data)):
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
