"""`replaces`: aim all that the host and its hacks refer to a place with at new material."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import WIDTHS, Form, Kind, Seen, Xrefs
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.core.words import counted
from port.plan.draft import Draft
from port.plan.material import fields
from port.plan.model import Blocked
from port.plan.owner import OwnerKind
from port.plan.step_notes import Abandoned, Link


class Site(NamedTuple):
    holder: int  # the instruction, or the stored pointer
    target: int
    link: Link
    reads: bool  # it is no jump, call or address, but reads there


def from_outside(refs: Xrefs, span: Range) -> Xrefs:
    inside = (refs.source >= span.start) & (refs.source < span.end)
    return refs.where((refs.target >= span.start) & (refs.target < span.end) & ~inside)


def sites_of(draft: Draft, span: Range) -> list[Site]:
    """The sure references of the host and its hacks."""
    refs = from_outside(draft.base.survey.references, span)
    # A jump through a register follows the instruction that loads it.
    refs = refs.where((refs.rule != Rule.REGISTER) & refs.proven)
    columns = (refs.source, refs.target, refs.kind, refs.operand, refs.operand_view, refs.form)
    rows = np.stack([*columns, refs.origin], axis=1).tolist()
    found = {}
    for source, target, kind, operand, seen, form, origin in rows:
        link = Link(
            operand,
            "opcode" if seen == Seen.OPCODE else "data",
            int(WIDTHS[form]),
            None if form in (Form.LONG, Form.SHORT) else origin,
        )
        found[operand, form] = Site(source, target, link, kind in (Kind.READ, Kind.TABLE))
    return list(found.values())


def redirect_host(draft: Draft, place: Abandoned) -> None:
    for finding in _doubts(draft, place):
        draft.report(finding)
    if not (sites := sites_of(draft, place.span)):
        message = f"Nothing is known to refer to {hex_address(place.span.start)}."
        remedy = "Check the address with `portkernel read`, or patch its users one by one."
        raise Blocked("nothing_to_redirect", place.owner.purpose, message, remedy)
    for site in sites:
        with draft.step(place.owner.purpose):
            if _is_live(draft, place, site):
                aim(draft, place, site.link, site.target, site.holder)
    draft.examined.append(f"{counted(len(sites), 'reference')} redirected to {place.owner}")


def aim(draft: Draft, place: Abandoned, link: Link, old: int, holder: int) -> None:
    """Make `link`, which leads to `old`, lead to the same byte of the new place."""
    offset, key = old - place.span.start, place.owner.purpose
    target = place.new + offset
    if place.size is not None and offset >= place.size:
        message = (
            f"{hex_address(holder)} refers to its byte {offset:#x}, and it has {place.size:#x} "
            "bytes."
        )
        raise Blocked("replacement_too_short", key, message, "Lengthen it.")
    if (link.size, link.origin) == (4, None):  # the top byte may hold a flag
        draft.revise(key, link.address + 1, target.to_bytes(3), link.view)
        return
    value = target - (link.origin or 0)
    field = fields.spelled(value, link.size, signed=True) if link.size and value else None
    if field is None:
        raise Blocked(
            "out_of_reach",
            key,
            f"The reference at {hex_address(holder)} cannot reach {hex_address(target)}.",
            f"Add free space near it to hints.free under [sets.{draft.config.host}] in "
            "port.toml, or drop replaces and hook that instruction.",
        )
    draft.revise(key, link.address, field, link.view)


def _is_live(draft: Draft, place: Abandoned, site: Site) -> bool:
    """False where the build wrote over it or moved it. What it wrote is looked at on its own."""
    link = site.link
    for copy in draft.copies:
        if copy.rows and link.address in copy.rows and not copy.same:
            return False
    for edit in draft.edits.under(Range(link.address, link.address + max(link.size, 1))):
        entry = edit.owner.entry
        if entry in draft.config.keep_old:
            return False
        if edit.owner.kind is OwnerKind.MERGE:
            continue
        if site.reads and link.origin is not None and edit.owner.is_stub:
            message = (
                f"{entry} displaces {hex_address(site.holder)}, which reads what it replaces "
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
