"""Ways to mend a reference that no longer reaches."""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import WIDTHS, Form, Kind, Seen, Xref
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow, Mode
from port.relocate.rebase import views, widen
from port.relocate.rebase.model import Repair, Site
from port.relocate.rebase.operands import reach
from port.relocate.rebase.sites import Change, Planner
from port.rom.image import Program

_PC_RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX)


class Proposal(NamedTuple):
    repair: Repair
    safe: bool = False  # it does what the original did, and nothing else has to move


@attrs.frozen
class Mender:
    planner: Planner
    sites: Sequence[Site]  # in order
    there: Program

    def proposals(self, change: Change) -> list[Proposal]:
        """Best first. Empty if the site needs none, or if only a mapping can help."""
        site, ref, _ = change
        if site.why == "unmapped" and _reads_decrypted(ref):
            return list(self._carried(change))
        if site.why != "out_of_reach" or site.new_target is None:
            return []
        found = [*self._stub(change), *self._carried(change), *self._widened(change)]
        return found or [
            Proposal(Repair(site.address, "move_along", None, self._reach(change), 0, False))
        ]

    def _stub(self, change: Change) -> Iterator[Proposal]:
        site, ref, _ = change
        to_code = ref.rule == Rule.DECLARED_POINTER and ref.target in self.planner.survey.starts
        if (ref.kind <= Kind.BRANCH or to_code) and site.new_target is not None:
            new = widen.jump(site.new_target)
            yield Proposal(
                Repair(site.address, "stub", new, self._reach(change), len(new), False), True
            )

    def _carried(self, change: Change) -> Iterator[Proposal]:
        """A copy of what is read pc-relatively, in reach of its reader or of a copy of that."""
        site, ref, _ = change
        mapped = ref.target in self.planner.mapping and site.inside
        if mapped or not _reads_decrypted(ref) or (data := self._constant(ref)) is None:
            return
        data += bytes(len(data) % 2)
        yield Proposal(
            Repair(site.address, "carry", data, self._reach(change), len(data), False), True
        )
        instruction = self._instruction(ref)
        if instruction and ref.form == Form.BYTE_OFFSET and (code := self._code(instruction, site)):
            moved = bytearray(code + self._way_back(instruction))
            moved[ref.operand - ref.source] = len(moved) - (ref.origin - ref.source)
            yield Proposal(self._detour(site, bytes(moved) + data, changes_view=False), True)

    def _widened(self, change: Change) -> Iterator[Proposal]:
        site, ref, _ = change
        instruction = self._instruction(ref)
        if instruction is None or site.new_target is None:
            return
        whole = Range(ref.source, ref.source + instruction.length)
        at, offset = self.planner.moves.after(ref.source), ref.operand - ref.source
        new = widen.widened(instruction, self._rewritten(whole), offset, site.new_target, at)
        if new is None:
            return
        changes_view = _reads_decrypted(ref)
        other_relative = ref.form == Form.SHORT and instruction.operands[0].mode in _PC_RELATIVE
        if instruction.flow is Flow.NEXT and not other_relative and self._code(instruction, site):
            detour = self._detour(
                site, new + self._way_back(instruction), changes_view=changes_view
            )
            read = Range(site.new_target, site.new_target + ref.size)
            yield Proposal(detour, not (changes_view and views.is_encrypted(self.there, read)))
        yield Proposal(
            Repair(site.address, "widen", new, None, len(new) - whole.size, changes_view)
        )

    def _detour(self, site: Site, new: bytes, *, changes_view: bool) -> Repair:
        origin = self.planner.moves.after(site.source) + 2
        window = Range(max(origin - 0x8000, 0), min(origin + 0x8000, BUS_MASK + 1))
        return Repair(site.address, "detour", new, window, len(new), changes_view)

    def _way_back(self, instruction: Instruction) -> bytes:
        return widen.jump(self.planner.moves.after(instruction.address) + instruction.length)

    def _reach(self, change: Change) -> Range:
        return reach(self.planner.survey.program, change.ref, change.origin)

    def _instruction(self, ref: Xref) -> Instruction | None:
        """The instruction that holds the operand, if one does."""
        if ref.rule in (Rule.JUMP_TABLE, Rule.GLOBAL_BASE) or ref.kind == Kind.POINTER:
            return None
        program = self.planner.survey.program
        return decode(program.opcodes, ref.source, program.base)

    def _code(self, instruction: Instruction, site: Site) -> bytes | None:
        """The instruction, if it can run somewhere else: nothing else in it is in question."""
        span = Range(instruction.address, instruction.address + instruction.length)
        open_sites = (other for other in self._within(span) if other.action == "review")
        return None if any(other != site for other in open_sites) else self._rewritten(span)

    def _constant(self, ref: Xref) -> bytes | None:
        """All that the reference can read, if that is known and a copy would serve as well."""
        survey, size = self.planner.survey, ref.size
        if ref.kind == Kind.TABLE:
            table = next((t for t in survey.data_tables if t.reader == ref.source), None)
            if table is None or table.address != ref.target or not (table.count and table.stride):
                return None
            size += (table.count - 1) * table.stride
        span, refs = Range(ref.target, ref.target + size), self.planner.known.references
        if not survey.program.range.covers(span):
            return None
        stored = (refs.operand + WIDTHS[refs.form] > span.start) & (refs.operand < span.end)
        # A bare image may be loaded into RAM, and then its data can be variables.
        touched = np.isin(
            refs.kind, (Kind.WRITE, Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER)
        )
        touched &= (refs.target + np.maximum(refs.size, 1) > span.start) & (refs.target < span.end)
        variable = not survey.program.has_vectors and touched.any()
        in_question = any(site.action == "review" for site in self._within(span))
        if variable or in_question or (self.planner.to_host and stored.any()):
            return None
        return self._rewritten(span)

    def _rewritten(self, span: Range) -> bytes:
        data = bytearray(self.planner.survey.program.read(span.start, span.size, "opcode"))
        for site in self._within(span):
            if site.action == "rewrite":
                for address, byte in enumerate(site.new or b"", site.address):
                    if address in span:
                        data[address - span.start] = byte
        return bytes(data)

    def _within(self, span: Range) -> list[Site]:
        first, last = (
            bisect.bisect_left(self.sites, edge, key=lambda site: site.address)
            for edge in (span.start - 3, span.end)
        )
        return [site for site in self.sites[first:last] if site.range.overlaps(span)]


def _reads_decrypted(ref: Xref) -> bool:
    return ref.rule == Rule.OPERAND and ref.size > 0 and ref.view == Seen.OPCODE
