"""Propose repairs for a reference that no longer reaches: stubs, detours and copies of data."""

import bisect
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.survey import DataTable
from port.analysis.results.xrefs import Kind, Seen, Xref
from port.analysis.rom import Rom
from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range
from port.m68k import encode
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Mode
from port.relocate import trampoline
from port.relocate.rebase import views
from port.relocate.rebase.model import RebaseSite, Repair
from port.relocate.rebase.sites import SiteChange, SiteFinder
from port.relocate.relocation import around


class Proposal(NamedTuple):
    repair: Repair
    safe: bool = False  # it does what the original did, and nothing else has to move


class _Moved(NamedTuple):
    """An instruction as rewritten so far, decoded at its new address."""

    instruction: Instruction
    code: bytes
    targets: dict[int, int]  # by slot, for its operands that do not reach

    @property
    def span(self) -> Range:
        return Range(self.instruction.address, self.instruction.address + len(self.code))


@attrs.frozen
class Repairer:
    finder: SiteFinder
    sites: Sequence[RebaseSite]  # in order
    there: Rom

    def proposals(self, change: SiteChange) -> list[Proposal]:
        """Best first. Empty if the site needs none, or if only a mapping can help."""
        site = change.site
        if site.why == "unmapped" and _reads_decrypted(change.ref):
            return list(self._carried(change))
        if site.why != "out_of_reach" or site.new_target is None:
            return []
        found = [*self._stubs(change), *self._carried(change), *self._widened(change)]
        move_along = Repair(site.address, "move_along", None, change.reach, 0, False)
        return found or [Proposal(move_along)]

    def _stubs(self, change: SiteChange) -> Iterator[Proposal]:
        site, relocation = change.site, change.relocation
        if relocation.use != "go" or site.new_target is None:
            return
        windows, new = [change.reach], encode.jump(site.new_target)
        if relocation.form == "short" and relocation.takes_stub:  # as `jsr stub(pc)`
            windows.append(around(self.finder.moves.after(site.address)))
        for window in windows:
            yield Proposal(Repair(site.address, "stub", new, window, len(new), False), True)

    def _carried(self, change: SiteChange) -> Iterator[Proposal]:
        """A copy of what is read pc-relatively, in reach of its reader or of a copy of that."""
        site, ref = change.site, change.ref
        mapped = ref.target in self.finder.mapping and site.inside
        if mapped or not _reads_decrypted(ref) or (data := self._constant(ref)) is None:
            return
        data += bytes(len(data) % 2)
        yield Proposal(Repair(site.address, "carry", data, change.reach, len(data), False), True)
        moved = self._moved(change)
        if moved and ref.width == 1 and len(moved.targets) == 1 and self._is_settled(change, moved):
            (slot,) = moved.targets
            literal = trampoline.StubPart(data, moved.instruction.operands[slot].value)
            if new := trampoline.detour(moved.instruction, moved.code, literal=literal):
                yield Proposal(_detour(site, moved, new, changes_view=False), True)

    def _widened(self, change: SiteChange) -> Iterator[Proposal]:
        site = change.site
        if (moved := self._moved(change)) is None:
            return
        instruction, code, targets = moved
        fetches = trampoline.fetching_slot(instruction) is not None
        if not change.relocation.takes_stub and self._is_settled(change, moved):
            keep_view = self._needs_view(change, moved)
            if new := trampoline.detour(
                instruction, code, targets=targets, keep_view=bool(keep_view)
            ):
                repair = _detour(site, moved, new, changes_view=fetches and not keep_view)
                yield Proposal(repair, keep_view is not None and not self._may_be_biased(change))
        try:
            new = trampoline.displace(instruction, code, targets=targets, keep_view=False)
        except trampoline.CannotDisplace:
            return
        if encode.slot_of(instruction, Mode.BRANCH8) == 0 and targets[0] in around(moved.span.end):
            new = encode.as_word_branch(code, targets[0] - moved.span.end)
        yield Proposal(Repair(site.address, "widen", new, None, len(new) - len(code), fetches))

    def _may_be_biased(self, change: SiteChange) -> bool:
        """An index that starts above 0 has its base in code, though its table may move along."""
        ref, survey = change.ref, self.finder.survey
        is_indexed = ref.width == 1 and survey.program.holds(ref.target)
        return is_indexed and bool(survey.code[ref.target - survey.program.base])

    def _needs_view(self, change: SiteChange, moved: _Moved) -> bool | None:
        """Must its pc-relative read stay one? None if the view of a mapped place is not known."""
        if (slot := trampoline.fetching_slot(moved.instruction)) is None:
            return False
        target = moved.targets.get(slot, moved.instruction.operands[slot].value)
        program = self.there.program
        if not views.is_encrypted(program, Range(target, target + 1)):
            return False
        if change.ref.target not in self.finder.mapping or not _reads_decrypted(change.ref):
            return True
        is_fetched = program.holds(target) and self.there.survey.decrypted[target - program.base]
        return True if is_fetched else None

    def _moved(self, change: SiteChange) -> _Moved | None:
        """The instruction that holds the operand, if one does and it has a longer form."""
        ref, program = change.ref, self.finder.survey.program
        old = decode(program.opcodes, ref.source, program.base)
        if old is None or not change.relocation.in_code or ref.rule == Rule.GLOBAL_BASE:
            return None
        span, here = (
            Range(ref.source, ref.source + old.length),
            self.finder.moves.after(ref.source),
        )
        code = self._rewritten(span)
        far = [site for site in self._within(span) if site.why == "out_of_reach"]
        targets = {}
        for site in (*far, change.site):
            if (slot := trampoline.slot_at(old, site.address - ref.source)) is None:
                return None
            targets[slot] = site.new_target or 0
        instruction = decode(code, here, here)
        return instruction and _Moved(instruction, code, targets)

    def _is_settled(self, change: SiteChange, moved: _Moved) -> bool:
        """Can it run somewhere else? Not while anything else in it is in question."""
        span = Range(change.ref.source, change.ref.source + len(moved.code))
        others = (site for site in self._within(span) if site != change.site)
        return all(site.action == "rewrite" or site.why == "out_of_reach" for site in others)

    def _constant(self, ref: Xref) -> bytes | None:
        """All that the reference can read, if that is known and a copy would serve as well."""
        survey, size = self.finder.survey, ref.size
        if ref.kind == Kind.TABLE:
            table = self._tables.get(ref.source)
            if table is None or table.address != ref.target or not (table.count and table.stride):
                return None
            size += (table.count - 1) * table.stride
        span, base = Range(ref.target, ref.target + size), survey.program.base
        if not survey.program.range.covers(span):
            return None
        in_question = any(site.action == "review" for site in self._within(span))
        if in_question or self._not_constant[span.start - base : span.end - base].any():
            return None
        return self._rewritten(span)

    @functools.cached_property
    def _tables(self) -> dict[int, DataTable]:
        return {table.reader: table for table in reversed(self.finder.survey.data_tables)}

    @functools.cached_property
    def _not_constant(self) -> Mask:
        """Bytes for which a copy will not do."""
        program, refs = self.finder.survey.program, self.finder.known.references
        found = np.zeros(program.range.size, np.bool_)
        if self.finder.to_host:  # a pointer would lead into the donor
            found |= refs.stored_bytes(program.range)
        if not program.has_vectors:  # a bare image may be loaded into RAM, and hold variables
            kinds = (Kind.WRITE, Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER)
            refs = refs.where(np.isin(refs.kind, kinds))
            ends = refs.target + np.maximum(refs.size, 1)
            found |= masks.from_spans(refs.target, ends, program.range)
        return found

    def _rewritten(self, span: Range) -> bytes:
        data = bytearray(self.finder.survey.program.read(span.start, span.size, "opcode"))
        for site in self._within(span):
            if site.action == "rewrite":
                for address, byte in enumerate(site.new or b"", site.address):
                    if address in span:
                        data[address - span.start] = byte
        return bytes(data)

    def _within(self, span: Range) -> list[RebaseSite]:
        first, last = (bisect.bisect_left(self._places, at) for at in (span.start - 3, span.end))
        return [site for site in self.sites[first:last] if site.range.overlaps(span)]

    @functools.cached_property
    def _places(self) -> list[int]:
        return [site.address for site in self.sites]


def _detour(site: RebaseSite, moved: _Moved, new: bytes, *, changes_view: bool) -> Repair:
    window = trampoline.entry_windows(moved.span)[0]
    return Repair(site.address, "detour", new, window, len(new), changes_view)


def _reads_decrypted(ref: Xref) -> bool:
    return ref.rule == Rule.OPERAND and ref.size > 0 and ref.view == Seen.OPCODE
