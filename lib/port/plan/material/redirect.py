"""`replaces`: the place that it names, and the references that are led to the new material."""

import re
from collections.abc import Iterator

from port.analysis.extents.dead_code import left_dead
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Kind, Seen, Xref, Xrefs
from port.core.address import hex_address, parse_address
from port.core.ranges import Range, parse_range
from port.core.result import Finding
from port.core.words import counted
from port.plan.draft import Draft
from port.plan.material.link import Pull
from port.plan.material.views import certain_view
from port.plan.model import Blocked
from port.plan.owner import OwnerKind
from port.plan.step_notes import Abandoned
from port.relocate.relocation import Relocation
from port.rom.image import View


class Replaced:
    def __init__(self, draft: Draft, key: str, place: int | str) -> None:
        self._draft, self._key = draft, key
        self._is_range = ":" in str(place)
        if self._is_range:
            self._span = parse_range(str(place), draft.base.labels)
        else:
            start = parse_address(place, draft.base.labels)
            self._span = Range(start, start + 1)
        draft.read(self._span.start, self._span.size)  # refuses what is outside the program

    @property
    def view(self) -> View | None:
        """The view in which the host reads it, if that is known."""
        start = self._span.start
        if view := certain_view(self._draft, Range(start, start + 1)):
            return view
        refs = from_outside(self._draft.base.survey.references, self._span)
        views = set(refs.view[refs.size > 0].tolist())
        return None if len(views) != 1 else "opcode" if views == {Seen.OPCODE} else "data"

    def pulls(self, label: str) -> Iterator[Pull]:
        for ref in references_to(self._draft, self._span):
            if ref.width in (1, 2):
                reach = Relocation.of(self._draft.base.survey, ref).reach()
                yield Pull(label, ref.target - self._span.start, reach)

    def abandon(self, label: str, address: int, size: int) -> None:
        """For the block of `size` bytes at `address`."""
        draft, span = self._draft, self._span
        for other in draft.abandoned:
            if other.how == "replaced" and other.span.overlaps(span):
                message = f"It replaces {span}, and {other.owner} replaces {other.span}."
                raise Blocked("written_twice", self._key, message, "Drop one of the two.")
        dead = span if self._is_range else left_dead(draft.base.survey, span.start, max(size, 1))
        draft.abandoned.append(Abandoned("replaced", self._key, span, address, size, label, dead))

    def check_unseen_calls(self) -> None:
        """A jsr or jmp in bytes that the survey did not take for code is not redirected."""
        survey, program = self._draft.base.survey, self._draft.base.program
        pattern = rb"\x4e[\xb9\xf9]" + re.escape(self._span.start.to_bytes(4))
        for offset in (found.start() for found in re.finditer(pattern, program.opcodes)):
            at = program.base + offset
            known = at + 2 in survey.references.operand or at + 2 in survey.doubts.operand
            if not (offset % 2 or known or survey.code[offset] or survey.data[offset]):
                message = f"{hex_address(at)} is in no known code, and reads as a call of it."
                remedy = (
                    f"If it is code, add the start of its routine to {self._draft.hint('entries')}."
                )
                self._draft.report(Finding("call_unseen", "review", self._key, message, remedy))

    def check_view(self, address: int) -> None:
        stored, read = certain_view(self._draft, Range(address, address + 1)), self.view
        if stored and read and stored != read:
            message = f"It is stored for the {stored} view, and the host reads the {read} view."
            finding = Finding("wrong_view", "review", self._key, message, f"Store it as {read}.")
            self._draft.report(finding)


def from_outside(refs: Xrefs, span: Range) -> Xrefs:
    inside = (refs.source >= span.start) & (refs.source < span.end)
    return refs.where((refs.target >= span.start) & (refs.target < span.end) & ~inside)


def references_to(draft: Draft, span: Range) -> list[Xref]:
    """The proven references of the host and its hacks, one for each operand."""
    refs = from_outside(draft.base.survey.references, span)
    # A jump through a register follows the instruction that loads it.
    refs = refs.where((refs.rule != Rule.REGISTER) & refs.proven)
    return list({(ref.operand, ref.form): ref for ref in refs}.values())


def redirect_host(draft: Draft, place: Abandoned) -> None:
    draft.report_all(_doubts(draft, place))
    if not (sites := references_to(draft, place.span)):
        message = f"Nothing is known to refer to {hex_address(place.span.start)}."
        remedy = "Check the address with `portkernel read`, or patch its users one by one."
        raise Blocked("nothing_to_redirect", place.owner.purpose, message, remedy)
    for site in sites:
        with draft.step(place.owner.purpose):
            if _is_live(draft, place, site):
                aim(draft, place, Relocation.of(draft.base.survey, site), site.stored_in)
    draft.examined.append(f"{counted(len(sites), 'reference')} redirected to {place.owner}")


def aim(draft: Draft, place: Abandoned, relocation: Relocation, view: View) -> None:
    """Make a reference into the old place lead to the same byte of the new one."""
    offset, key = relocation.target - place.span.start, place.owner.purpose
    holder = relocation.source
    target = place.new + offset
    if place.size is not None and offset >= place.size:
        message = (
            f"{hex_address(holder)} refers to its byte {offset:#x}, and it has {place.size:#x} "
            "bytes."
        )
        raise Blocked("replacement_too_short", key, message, "Lengthen it.")
    field = relocation.encode(target)
    if field is None or target == relocation.origin:  # an offset of 0 may mean "none"
        raise Blocked(
            "out_of_reach",
            key,
            f"The reference at {hex_address(holder)} cannot reach {hex_address(target)}.",
            f"Add free space near it to {draft.hint('free')}, or drop replaces and hook that "
            "instruction.",
        )
    kept = relocation.form == "long"  # the top byte may hold a flag
    draft.revise(key, relocation.operand + kept, field[kept:], view)


def _is_live(draft: Draft, place: Abandoned, site: Xref) -> bool:
    """False where the build wrote over it or moved it. What it wrote is looked at on its own."""
    for copy in draft.copies:
        if copy.rows and site.operand in copy.rows and not copy.same:
            return False
    for edit in draft.edits.under(Range(site.operand, site.operand + max(site.width, 1))):
        entry = edit.owner.entry
        if entry in draft.config.keep_old:
            return False
        if edit.owner.kind is OwnerKind.MERGE:
            continue
        if site.kind in (Kind.READ, Kind.TABLE) and not site.is_absolute and edit.owner.is_stub:
            message = (
                f"{entry} displaces {hex_address(site.source)}, which reads what it replaces "
                "pc-relatively."
            )
            remedy = "Hook another instruction, or patch the old bytes and drop replaces."
            raise Blocked("hook_over_edit", place.owner.purpose, message, remedy)
        return False
    return True


def _doubts(draft: Draft, place: Abandoned) -> Iterator[Finding]:
    survey = draft.base.survey
    guessed = survey.references.where(~survey.references.proven)
    refs = from_outside(Xrefs.joined(guessed, survey.doubts), place.span)
    for operand in dict.fromkeys(refs.operand.tolist()):
        at = hex_address(operand)
        yield Finding(
            "pointer_or_number",
            "blocker",
            place.owner.purpose,
            f"The value at {at} may be the address of what it replaces, or a number.",
            f"Add {at} to hints.pointers or {draft.hint('not_pointers')}.",
        )
