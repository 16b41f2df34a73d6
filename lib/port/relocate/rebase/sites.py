"""Find a rebase's sites: the references whose bytes a move changes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Form, Kind, Xref, XrefConfidence, Xrefs
from port.analysis.rom import Rom
from port.analysis.xrefs.query import find_xrefs
from port.core.ranges import Range
from port.core.result import Evidence
from port.relocate.rebase import bases
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import RebaseSite, Why
from port.relocate.rebase.sibling_diff import SettledReferences
from port.relocate.relocation import Relocation


class SiteChange(NamedTuple):
    """A site, and what a repair needs to know of it."""

    site: RebaseSite
    ref: Xref
    relocation: Relocation
    origin: int  # after the move

    @property
    def reach(self) -> Range:
        return self.relocation.reach(self.origin)


class _MovedParts(NamedTuple):
    """A reference's parts after the blocks move, before any mapping."""

    operand_moves: bool
    target_moves: bool
    origin_moves: bool
    target: int
    origin: int
    other_side: int  # an address across an edge that the target may belong with, or -1


@attrs.frozen
class SiteFinder:
    survey: Survey
    known: SettledReferences
    moves: Moves
    mapping: Mapping[int, int]
    to_host: bool

    def changes(self) -> Iterator[SiteChange]:
        moves = self.moves
        # The instruction that loads the register is the site of a jump through it.
        refs = self.known.references.where(self.known.references.rule != Rule.REGISTER)
        homes = bases.homes(self.survey, refs)
        target, origin = bases.at_home(refs.target, homes), bases.at_home(refs.origin, homes)
        origin = np.where(refs.rule == Rule.OPERAND, refs.source, origin)  # see `origin_home`
        across = np.isin(refs.operand, list(self.known.homes))
        target[across] = [self.known.homes[operand] for operand in refs.operand[across].tolist()]
        inside, relative = moves.moved(refs.operand), refs.form > Form.SHORT
        other_side = np.where(
            target == refs.target, bases.across_edges(self.survey, refs, moves), -1
        )
        # Most references are untouched, so only these are looked at one by one.
        chosen = (moves.shift(target) != moves.shift(origin) * relative) | (other_side >= 0)
        chosen |= inside & np.isin(refs.target, list(self.mapping))
        if self.to_host:
            chosen |= (inside != moves.moved(target)) | (inside & relative & ~moves.moved(origin))
        columns = (
            inside,
            moves.moved(target),
            moves.moved(origin),
            refs.target + moves.shift(target),
            refs.origin + moves.shift(origin),
            other_side,
        )
        moved = map(_MovedParts._make, zip(*(c[chosen].tolist() for c in columns), strict=True))
        for ref, parts in zip(refs.where(chosen), moved, strict=True):
            if change := self._change(ref, parts):
                yield change

    def _change(self, ref: Xref, parts: _MovedParts) -> SiteChange | None:
        program = self.survey.program
        relocation = Relocation.of(self.survey, ref)
        why, target = self._new_target(ref, parts)
        origin = parts.origin
        if parts.operand_moves and not parts.origin_moves and not ref.is_absolute:
            origin = self.mapping.get(ref.origin, origin)
            stranded = self.to_host and ref.origin not in self.mapping
            if stranded and target is not None and ref.rule != Rule.GLOBAL_BASE:
                ref, why, target = ref._replace(target=ref.origin), "unmapped", None
        if why == "unmapped" and ref.target not in program.range and ref.target not in program.ram:
            return None  # a hardware register, which is in the same place in every game
        old = program.read(ref.operand, ref.width, ref.stored_in)
        new = None if target is None else relocation.encode(target, origin, old)
        if ref.is_doubt:
            why = "pointer_or_number"
        elif why in ("moved", "mapped") and new is None:
            why = "fixed_distance" if ref.form == Form.IMPLIED else "out_of_reach"
        if new == old and why not in ("host_needs_entry", "just_outside"):
            return None
        site = RebaseSite(
            address=ref.operand,
            action="rewrite" if why in ("moved", "mapped") else "review",
            why=why,
            inside=parts.operand_moves,
            source=ref.source,
            target=ref.target,
            new_target=target,
            old=old,
            new=new,
            view=ref.stored_in,
            evidence=self._evidence(ref),
        )
        return SiteChange(site, ref, relocation, origin)

    def _new_target(self, ref: Xref, parts: _MovedParts) -> tuple[Why, int | None]:
        """Why a reference is a site, and its new target if that is known."""
        leaves = parts.operand_moves and not parts.target_moves
        if leaves and ref.target in self.mapping:
            return "mapped", self.mapping[ref.target]
        if parts.other_side >= 0 and not self.known.moves_apart(ref.operand, parts.other_side):
            # If it belongs across the edge, it moves with what is there.
            return "just_outside", ref.target + self.moves.after(
                parts.other_side
            ) - parts.other_side
        if self.to_host and leaves:
            return "unmapped", None
        if self.to_host and not parts.operand_moves and parts.target_moves:
            return "host_needs_entry", parts.target
        return "moved", parts.target

    def _evidence(self, ref: Xref) -> Evidence:
        evidence = self.survey.evidence(Rule(ref.rule), ref.source)
        witnessed = self.known.shifts.get(ref.operand) and not ref.is_doubt
        return "measured" if witnessed and evidence == "inferred" else evidence


def deduplicated(sites: Iterable[RebaseSite]) -> list[RebaseSite]:
    """In order, each once. Rewrites that want different things of one byte become conflicts."""
    # Several jumps can share one table.
    unique = {(s.address, s.why, s.target, s.new): s for s in reversed(list(sites))}
    ordered = sorted(unique.values(), key=lambda site: site.address)
    rewrites = [site for site in ordered if site.action == "rewrite"]
    clashing = {
        site
        for one, other in itertools.pairwise(rewrites)
        if other.address < one.address + len(one.old)
        and (one.address, one.new) != (other.address, other.new)
        for site in (one, other)
    }
    if not clashing:
        return ordered
    return [
        attrs.evolve(s, action="review", why="conflict") if s in clashing else s for s in ordered
    ]


def candidates(rom: Rom, moves: Moves) -> Xrefs:
    """The survey's references and doubts, and a doubt for each long that names a bare start.

    Something must lead to a block's start. If nothing known does, its pointer was passed over,
    as one with a round value is.
    """
    survey, program = rom.survey, rom.program
    refs = find_xrefs(survey, XrefConfidence.POSSIBLE)
    starts = np.array([seam for seam in moves.seams() if moves.holding(seam)])
    starts = starts[~np.isin(starts, refs.target) & (starts != program.base)]
    if not len(starts):
        return refs
    weak = find_xrefs(survey, XrefConfidence.CHANCE, [Range(at, at + 1) for at in starts.tolist()])
    weak = weak.where((weak.kind == Kind.POINTER) & ~np.isin(weak.operand, rom.hints.not_pointers))
    at, taken = weak.operand - program.base, refs.where(refs.proven).stored_bytes(program.range)
    # Past the cipher's limit the two views are one.
    plain = weak.operand >= (program.limit or program.base)
    in_view = plain | (survey.decrypted[at] == weak.operand_view)
    weak = weak.where(in_view & ~survey.code[at + 2] & ~taken[at] & ~taken[at + 3])
    weak = weak.where(np.unique(weak.operand, return_index=True)[1])
    view = survey.decrypted[weak.operand - program.base].astype(np.int64)
    rule = np.full(len(weak), Rule.LOOKALIKE)
    return Xrefs.joined(refs, attrs.evolve(weak, operand_view=view, rule=rule))
