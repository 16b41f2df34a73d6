"""Check the finished draft against all that it abandoned, and mend what is clear."""

from collections.abc import Sequence

from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding, Severity
from port.core.words import counted, some
from port.plan.draft import Draft
from port.plan.finish.mirror import mirror
from port.plan.finish.references import WrittenXref, written_references
from port.plan.material.redirect import aim, redirect_host
from port.plan.owner import OwnerKind
from port.plan.step_notes import Abandoned, WrittenField


def finish(draft: Draft) -> None:
    mirror(draft)
    _check_keep_old(draft)
    if not draft.abandoned:
        return
    references, mirrored = written_references(draft), len(draft.edits.patches)
    for place in draft.abandoned:
        _check_edits(draft, place, references)
    for place in draft.abandoned:
        if place.how == "replaced":
            with draft.step(place.owner.purpose):
                redirect_host(draft, place)
        references = _settle(draft, place, references)
    mirror(draft, mirrored)
    if gone := [place for place in draft.abandoned if place.how != "displaced"]:
        what = counted(len(gone), "moved or replaced place")
        draft.examined.append(f"what the build writes in, and refers to, {what}")


def _settle(draft: Draft, place: Abandoned, references: Sequence[WrittenXref]) -> list[WrittenXref]:
    """Returns the references as they are afterwards, since a table may move twice."""
    settled, stale = [], dict[str, list[WrittenXref]]()
    for reference in references:
        if _is_stale(draft, place, reference):
            if link := _to_follow(place, reference):
                with draft.step(place.owner.purpose):
                    aim(draft, place, link.relocation(reference.target), link.view)
                reference = reference._replace(
                    target=reference.target - place.span.start + place.new
                )
            else:
                stale.setdefault(reference.owner.entry, []).append(reference)
        settled.append(reference)
    for entry, found in stale.items():
        draft.report(_names_old(place, entry, found))
    return settled


def _is_stale(draft: Draft, place: Abandoned, reference: WrittenXref) -> bool:
    entry = reference.owner.entry
    if reference.target not in place.span or _may_keep(draft, place, entry):
        return False
    if place.how == "displaced":
        is_own = not reference.owner.is_generated
        return reference.found == "noted" or (reference.found == "jump" and is_own)
    if reference.link and reference.found != "noted":
        # A stub does what the host did: it reads an old table only where that is right, and it
        # returns to the code that it came from.
        came_from = (edit.owner.entry for edit in draft.edits.under(place.dead or place.span))
        return place.how != "moved" and entry not in came_from
    return True


def _may_keep(draft: Draft, place: Abandoned, entry: str) -> bool:
    """A replacement may call what it replaces."""
    return entry == place.owner.entry or entry in draft.config.keep_old


def _to_follow(place: Abandoned, reference: WrittenXref) -> WrittenField | None:
    """What a hack put in a place's stead need not serve anyone else, unless it is a known table."""
    return reference.link if place.label else None


def _names_old(place: Abandoned, entry: str, found: Sequence[WrittenXref]) -> Finding:
    verb = "may name" if all(each.found == "lookalike" for each in found) else "names"
    holders = some([hex_address(each.at) for each in found], 4)
    new = place.label or hex_address(place.new)
    remedy = f"Name {new} instead."
    if place.how == "displaced":
        remedy = "Jump to another instruction."
    elif found[0].owner.kind is OwnerKind.FIGHTER:
        remedy = f"Under [{entry}], write {new} on the right side of its `map` line, or add one."
    message = f"At {holders}, it {verb} {hex_address(found[0].target)}, {_fate(place)}."
    return Finding("names_old_place", "blocker", entry, message, f"{remedy} {_keep(entry)}")


def _check_edits(draft: Draft, place: Abandoned, references: Sequence[WrittenXref]) -> None:
    """Edits are lost where nothing leads any more."""
    dead = place.dead
    if dead is None or any(_keeps_alive(draft, place, dead, each) for each in references):
        return
    for edit in draft.edits.under(dead):
        entry, at = edit.owner.entry, hex_address(max(edit.address, dead.start))
        is_hack = edit.owner.kind is OwnerKind.MERGE
        if _may_keep(draft, place, entry) or (place.how == "hacked" and is_hack):
            continue
        severity: Severity = "blocker"
        remedy = f"Make the change in {place.label or hex_address(place.new)}. {_keep(entry)}"
        if edit.owner.kind is OwnerKind.HOST_CODE:
            severity, remedy = "review", f"Check that {place.owner} is right for the new ids."
        elif place.how == "hacked":
            remedy += f' Or write host = "{place.owner.name}", and build on it.'
        code = "edits_replaced" if place.how == "replaced" else "edits_moved"
        message = f"It edits {at}, in {dead}, {_fate(place)}."
        draft.report(Finding(code, severity, entry, message, remedy))


def _keeps_alive(draft: Draft, place: Abandoned, dead: Range, reference: WrittenXref) -> bool:
    is_sure = reference.found != "lookalike" and reference.target in dead
    return is_sure and _may_keep(draft, place, reference.owner.entry) and reference.at not in dead


def _fate(place: Abandoned) -> str:
    return {
        "moved": f"which this build moves to {hex_address(place.new)}",
        "replaced": f"which {place.owner} replaces",
        "hacked": f"whose users {place.owner} sends to {hex_address(place.new)}",
        "displaced": f"which {place.owner.entry} displaces",
    }[place.how]


def _keep(entry: str) -> str:
    return f'If it is meant, add "{entry}" to keep_old = [...] at the top of the config.'


def _check_keep_old(draft: Draft) -> None:
    if not draft.config.keep_old or draft.unplanned:
        return
    entries = sorted({edit.owner.entry for edit in draft.edits})
    for entry in draft.config.keep_old:
        if entry not in entries:
            message = f"{entry[:80]!r} writes nothing in this build."
            remedy = f"Drop it, or try {some(entries, 8)}." if entries else "Drop it."
            draft.report(Finding("key_names_nothing", "warning", "keep_old", message, remedy))
