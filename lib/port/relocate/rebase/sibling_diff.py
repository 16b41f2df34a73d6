"""Tell pointers from numbers by comparing two copies of a block at different addresses."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import (
    TAKES_ADDRESS,
    WIDTHS,
    Form,
    Seen,
    Xref,
    XrefConfidence,
    Xrefs,
)
from port.analysis.rom import Rom
from port.analysis.superset.longs import long_at, longs_of
from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.m68k.decode import signed
from port.relocate.rebase import views
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.bases import BIAS, REACH
from port.relocate.rebase.model import Witnessed
from port.relocate.rebase.sibling import Sibling, side_by_side
from port.relocate.relocation import Relocation
from port.rom.image import View

_MOST_UNEXPLAINED = 0.25  # of a range; beyond this it is not the same material
_AGREEING = 3  # this many different targets make a shift known with no instruction behind it
_DECLARED = (Rule.DECLARED_POINTER, Rule.HINTED_POINTER, Rule.VECTOR)


@attrs.frozen(eq=False)
class SettledReferences:
    """The survey's references and doubts, as far as a sibling settles them."""

    references: Xrefs
    decrypted: Mask
    witnessed: tuple[Witnessed, ...] = ()
    shifts: Mapping[int, int] = attrs.field(factory=dict)  # of each operand's target, by operand
    # By operand, for an end or a base: the address that the sibling shows it to move with.
    homes: Mapping[int, int] = attrs.field(factory=dict)
    rejected: tuple[Range, ...] = ()  # ranges that are not the same material in the sibling
    places: Moves | None = None

    def moves_apart(self, operand: int, address: int) -> bool:
        """Do this operand's target and `address` have different shifts in the sibling?"""
        place = self.places.holding(address) if self.places else None
        return place is not None and self.shifts.get(operand, place.shift) != place.shift


def settle_references(rom: Rom, refs: Xrefs, sibling: Sibling | None) -> SettledReferences:
    decrypted = views.decrypted(rom.survey)
    if sibling is None or not sibling.places:
        return SettledReferences(refs, decrypted)
    diff = SiblingDiff(rom, decrypted, sibling)
    mismatches = diff.mismatches(refs)
    settled = refs if mismatches else diff.settle(refs)
    if mismatches := mismatches or diff.mismatches():
        rest = [place for place in sibling.places if place.range not in mismatches]
        found = settle_references(rom, refs, attrs.evolve(sibling, places=rest))
        return attrs.evolve(found, rejected=(*mismatches, *found.rejected))
    witnessed = tuple(sorted(dict.fromkeys(diff.witnessed), key=lambda seen: seen.address))
    return SettledReferences(
        settled, diff.sides.decrypted, witnessed, diff.shifts, diff.homes, (), diff.places
    )


class SiblingDiff:
    """A value that differs by its target's shift is a pointer. One that would have to differ, and
    does not, is a number. The surest explanations of the differing bytes are tried first.
    """

    def __init__(self, rom: Rom, decrypted: Mask, sibling: Sibling) -> None:
        self.survey, self.program, self.theirs = rom.survey, rom.program, sibling.rom.program
        self.places = Moves(self.program, sibling.places, apart=False)
        self.sides = side_by_side(self.survey, decrypted, sibling)
        self.shifts: dict[int, int] = {}
        self.homes: dict[int, int] = {}
        self.witnessed: list[Witnessed] = []
        self._same_game = self.theirs.data == self.program.data
        self._numbers = rom.hints.not_pointers
        self._unexplained_bytes = self.sides.ours != self.sides.theirs  # so far
        self._taken = np.zeros_like(self._unexplained_bytes)  # belongs to a pointer
        self._pointers: list[Xref] = []
        self._surveyed: dict[int, Literal["pointer", "doubt"]] = {}  # by operand

    def settle(self, refs: Xrefs) -> Xrefs:
        """`refs` without the numbers, with the pointers that it lacked, and with fewer doubts."""
        block = self.places.block(refs.operand)
        last = self.places.block(refs.operand + WIDTHS[refs.form] - 1)
        compared = (block >= 0) & (block == last) & (refs.form != Form.IMPLIED)
        known = list(refs.where(compared))
        self._surveyed = {ref.operand: "doubt" if ref.is_doubt else "pointer" for ref in known}
        differing = [ref for ref in known if self._differs(ref)]
        for ref in differing:
            self._accept_into_ranges(ref)
        for ref in self._unknown_longs():
            self._accept_into_ranges(ref)
        for ref in differing:  # an address for certain, so it shows its target's shift itself
            if ref.rule < Rule.POINTER_TABLE and self.places.holding(ref.target) is None:
                self._accept(ref)
        self._accept_by_neighbours([ref for ref in differing if self._differs(ref)])
        kept = [left for ref in known if (left := self._left_of(ref))]
        self.witnessed += self._unexplained()
        return Xrefs.joined(
            self._outside(refs.where(~compared)), Xrefs.of([*kept, *self._pointers])
        )

    def mismatches(self, refs: Xrefs | None = None) -> tuple[Range, ...]:
        """The ranges that are not the same material in the sibling.

        Before `settle`, give its `refs`, to learn quickly which it could not possibly explain.
        """
        base, left = self.program.base, self._unexplained_bytes
        if refs is not None:
            at = base + self._possible_longs()
            left = left & ~refs.stored_bytes(self.program.range)
            left &= ~masks.from_spans(at, at + 4, self.program.range)
        return tuple(
            span
            for span in (place.range for place in self.places.all)
            if np.count_nonzero(left[span.start - base : span.end - base])
            > max(_MOST_UNEXPLAINED * span.size, 4)
        )

    def _accept_into_ranges(self, ref: Xref) -> None:
        """A pointer into the compared material, or to its end, that differs by its shift."""
        whole, target, shift = self.program.range, ref.target, self._shift(ref)
        homes = [target, target - 1, target + BIAS]
        bare = not self.program.has_vectors and target not in self.program.ram
        if bare and whole.start - REACH <= target <= whole.end + REACH and target not in whole:
            homes = [min(max(target, whole.start), whole.end - 1)]
        elif self.places.holding(target) is None:
            return  # what is next to a range may have the same shift, so this shows nothing
        for home in homes:
            if (place := self.places.holding(home)) and place.shift == shift:
                if self._accept(ref) and home != target:
                    self.homes[ref.operand] = home
                return

    def _accept_by_neighbours(self, differing: list[Xref]) -> None:
        """Elsewhere, a shift is known from the nearest target on either side, or by agreement."""
        ram = self.program.ram
        edges = {(at, p.shift) for p in self.places.all for at in (p.range.start, p.range.end - 1)}
        marks = sorted(edges | {(ref.target, self.shifts[ref.operand]) for ref in self._pointers})
        unknown = filter(self._is_plain_long, self._unknown_longs())
        guesses = list(filter(self._leads_elsewhere, (*differing, *unknown)))
        targets = defaultdict(set)
        for ref in guesses:
            targets[self._shift(ref)].add(ref.target)
        for ref in guesses:
            shift, at = self._shift(ref), bisect.bisect(marks, (ref.target, -BUS_MASK))
            around = marks[max(at - 1, 0) : at + 1]
            near = {by for target, by in around if (target in ram) == (ref.target in ram)}
            # Word-sized numbers, such as tile codes, also go up together.
            if shift in near or (len(targets[shift]) >= _AGREEING and ref.target > 0xFFFF):
                self._accept(ref)

    def _accept(self, ref: Xref) -> bool:
        span, shift = self._bytes(ref), self._shift(ref)
        shared = ref.rule == Rule.JUMP_TABLE and ref.operand in self.shifts  # one table, two jumps
        flags_differ = ref.form == Form.LONG and self._unexplained_bytes[span.start]
        if (self._taken[span].any() and not shared) or flags_differ:
            return False
        self._unexplained_bytes[span], self._taken[span] = False, True
        self.shifts[ref.operand] = shift
        self._pointers.append(ref._replace(rule=Rule.WITNESSED) if ref.is_doubt else ref)
        self._record(ref, self.sides.theirs[span].tobytes(), shift)
        return True

    def _left_of(self, ref: Xref) -> Xref | None:
        """What remains of one of the survey's references, besides those that were accepted."""
        span = self._bytes(ref)
        inferred = Rule(ref.rule).evidence == "inferred" or self.survey.is_inferred(ref.source)
        guessed = inferred and ref.rule not in _DECLARED
        doubted = ref._replace(rule=Rule.LOOKALIKE) if ref.rule == Rule.POINTER_TABLE else ref
        if self._taken[span].any():  # by itself, or by a pointer that overlaps it
            return None if ref.operand in self.shifts or guessed else ref
        if self._differs(ref):
            return doubted
        self.shifts[ref.operand] = self._shift(ref)
        place = self.places.holding(ref.target)
        if not (ref.is_absolute and place and place.shift) or ref.rule in _DECLARED:
            return ref
        if ref.confidence >= XrefConfidence.LIKELY and self._same_game:
            return doubted  # the original is still there, and a copy may share its code and data
        if guessed or ref.kind in TAKES_ADDRESS:
            self._record(ref, self.sides.theirs[span].tobytes(), None)
            return None
        return ref

    def _outside(self, refs: Xrefs) -> Xrefs:
        """Outside the ranges, a long is a pointer if the sibling has it there too, shifted."""
        program = self.program
        if program.base != self.theirs.base:
            return refs
        sure = refs.where(refs.proven)
        barred = sure.stored_bytes(program.range) | self.sides.compared
        self._surveyed |= dict.fromkeys(refs.operand[~refs.proven].tolist(), "doubt")
        found = []
        for view in Seen:
            ours, theirs = (
                longs_of(p.opcodes if view else p.data).astype(np.int64)
                for p in (program, self.theirs)
            )
            at = np.flatnonzero(ours[: len(theirs)] != theirs[: len(ours)])
            at = 2 * at[theirs[at] - ours[at] == self.places.shift(ours[at] & BUS_MASK)]
            at = at[~barred[at] & ~barred[at + 3] & ~np.isin(program.base + at, self._numbers)]
            found.append(self._stored(at, view))
        pointers = Xrefs.joined(*found)
        for ref in pointers:
            self.shifts[ref.operand] = shift = self.places.after(ref.target) - ref.target
            self._record(ref, self.theirs.read(ref.operand, 4, ref.stored_in), shift)
        return Xrefs.joined(refs.where(~np.isin(refs.operand, pointers.operand)), pointers)

    def _stored(self, offsets: Ints, view: Seen) -> Xrefs:
        """Those of the longs at these offsets that are read in `view`, as witnessed pointers."""
        program, offsets = self.program, offsets[self.sides.decrypted[offsets] == view]
        data = np.frombuffer(program.opcodes if view else program.data, np.uint8)
        targets = long_at(data, offsets) & BUS_MASK
        return Xrefs.of_longs(program.base + offsets, targets, view, Rule.WITNESSED)

    def _possible_longs(self) -> Ints:
        """The offsets of longs that differ in their low 24 bits only, as some pointer might."""
        differs, base = self._unexplained_bytes, self.program.base
        at = np.flatnonzero(~differs[:-3] & (differs[1:-2] | differs[2:-1] | differs[3:]))
        ours, theirs = (long_at(side, at) for side in (self.sides.ours, self.sides.theirs))
        plain = ((base + at) % 2 == 0) & np.isin(ours >> 24, (0, 0xFF))
        shifted = np.isin(theirs - ours, [place.shift for place in self.places.all])
        return np.extract(plain | shifted, at)

    def _unknown_longs(self) -> Iterator[Xref]:
        """Each long whose low 24 bits hold an unexplained byte. Those at even addresses first."""
        base = self.program.base
        at = self._possible_longs()
        block = self.places.block(base + at)
        at = at[(block >= 0) & (block == self.places.block(base + at + 3))]
        reached = self.survey.starts[~self.survey.inferred] - base  # no pointer holds an opcode
        at = at[reached.searchsorted(at - 1) == reached.searchsorted(at + 4)]
        at = at[~np.isin(base + at, self._numbers)]
        views = (self._stored(at, view) for view in Seen)
        ordered = sorted(Xrefs.joined(*views), key=lambda ref: ref.operand & 1)
        return filter(self._differs, ordered)

    def _unexplained(self) -> Iterator[Witnessed]:
        for span in masks.to_ranges(self._unexplained_bytes):
            at, part = self.program.base + span.start, slice(span.start, span.end)
            ours, theirs = self.sides.ours[part].tobytes(), self.sides.theirs[part].tobytes()
            view: View = "opcode" if self.sides.decrypted[span.start] else "data"
            yield Witnessed(at, self.places.after(at), "unexplained", "nothing", ours, theirs, view)

    def _record(self, ref: Xref, theirs: bytes, shift: int | None) -> None:
        """A pointer, or with no shift a number."""
        self.witnessed.append(
            Witnessed(
                address=ref.operand,
                sibling_address=self.places.after(ref.operand),
                verdict="number" if shift is None else "pointer",
                survey=self._surveyed.get(ref.operand, "nothing"),
                ours=self.program.read(ref.operand, ref.width, ref.stored_in),
                theirs=theirs,
                view=ref.stored_in,
                target=ref.target,
                sibling_target=None if shift is None else (ref.target + shift) & BUS_MASK,
                shift=shift,
            )
        )

    def _bytes(self, ref: Xref) -> slice:
        return slice(ref.operand - self.program.base, ref.operand - self.program.base + ref.width)

    def _differs(self, ref: Xref) -> bool:
        return bool(self._unexplained_bytes[self._bytes(ref)].any())

    def _shift(self, ref: Xref) -> int:
        """How far its target is from the one that the sibling's operand names."""
        theirs = self.sides.theirs[self._bytes(ref)].tobytes()
        origin = ref.origin + self.places.after(ref.origin_home) - ref.origin_home
        shift = Relocation.of(self.survey, ref).decode(theirs, origin) - ref.target
        return shift if ref.form == Form.LONG else signed(shift, 3)

    def _is_plain_long(self, ref: Xref) -> bool:
        top = self.sides.ours[ref.operand - self.program.base]
        return ref.operand % 2 == 0 and (
            top == 0 or (top == 0xFF and ref.target in self.program.ram)
        )

    def _leads_elsewhere(self, ref: Xref) -> bool:
        """To the rest of the program in both games, or to RAM in both."""
        theirs = ref.target + self._shift(ref)
        if ref.target in self.program.ram:
            return theirs in self.theirs.ram
        outside = self.places.holding(ref.target) is None
        return outside and ref.target in self.program.range and theirs in self.theirs.range
