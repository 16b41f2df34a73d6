"""Redirect the references of the host and its hacks to the material that `replaces` a place."""

from collections.abc import Iterator

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Kind, Xref, Xrefs
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.core.words import counted
from port.plan.draft import Draft
from port.plan.model import Blocked
from port.plan.owner import OwnerKind
from port.plan.step_notes import Abandoned
from port.relocate.relocation import Relocation
from port.rom.image import View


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
    for finding in _doubts(draft, place):
        draft.report(finding)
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
            f"Add free space near it to hints.free under [sets.{draft.config.host}] in "
            "port.toml, or drop replaces and hook that instruction.",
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
            f"Add {at} to hints.pointers or hints.not_pointers under "
            f"[sets.{draft.config.host}] in port.toml.",
        )
