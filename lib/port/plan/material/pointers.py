"""Rows of id tables and other stored pointers of the host, as the porter's edits leave them."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.results.xrefs import Form, Kind
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding, Severity
from port.games.layout import known_rows
from port.games.records import LINK_SIZES, Game, IdTable
from port.plan.address_kinds import Misfit, misfit_as_data, misfit_as_row
from port.plan.draft import Draft
from port.plan.material.targets import CodeTarget
from port.plan.material.views import certain_view
from port.plan.model import Edit
from port.plan.owner import Owner
from port.relocate.relocation import Relocation
from port.rom.image import View
from port.study.tables.model import Table
from port.study.tables.rows import target_of


def own_patches(draft: Draft) -> list[Edit]:
    return [edit for edit in draft.edits.patches if not edit.owner.is_generated]


def check_pointers(draft: Draft) -> Iterator[CodeTarget]:
    """Reports those that lead to data, and yields those that lead to code."""
    if not own_patches(draft):
        return
    game, rows = draft.host.game, set[int]()
    for table in game.tables if game else ():
        if game and table.kind in LINK_SIZES:
            yield from _check_rows(draft, game, table, rows)
    yield from _check_stored(draft, rows)


def writer(draft: Draft, span: Range) -> Owner | None:
    """The porter's entry or step that writes there."""
    owners = (edit.owner for edit in draft.edits.under(span))
    return next((owner for owner in owners if not owner.is_generated), None)


def _check_rows(
    draft: Draft, game: Game, declared: IdTable, judged: set[int]
) -> Iterator[CodeTarget]:
    """A table that moves is judged in both places. Each row's address is added to `judged`."""
    name, at, count = declared.name, declared.address, known_rows(game, declared)
    size, view, program = declared.row_size, declared.view, draft.host.program
    old = Table(name, at, declared.stride, size, declared.kind, view, count, count, at)
    new = attrs.evolve(old, address=draft.new_labels.get(name, at))
    held = [row for row in range(count) if program.holds(old.row(row).start, size)]
    usual = {target_of(old, row, program.read(old.row(row).start, size, view)) for row in held}
    added = (id for ids in draft.claims.taken("ids") for id in range(ids.start, ids.end))
    places = [(old, row) for row in held]
    places += [(new, row) for row in sorted({*held, *(id // game.id_step for id in added)})]
    for table, row in dict.fromkeys(places):
        if (owner := writer(draft, span := table.row(row))) is None:
            continue
        key = owner.entry
        judged.add(span.start)
        if (target := target_of(table, row, draft.read(span.start, size, view))) in usual:
            continue
        said = f"The row of id {row * game.id_step:#04x} in {name} leads to"
        if table.kind.startswith("code"):
            yield CodeTarget(key, said, target or 0)
        elif target is None:
            draft.report(Finding("not_data", "review", key, f"{said} nothing.", "Correct it."))
        else:
            record = game.records.get(declared.record or "")
            # Only a declared format shows that words are read there.
            severity: Severity = "blocker" if record else "review"
            misfit = misfit_as_row(draft, table.kind, target, usual)
            _report(draft, key, said, target, misfit, severity)
            if record:
                _check_view(draft, key, said, target, record.view)


def _check_stored(draft: Draft, judged: set[int]) -> Iterator[CodeTarget]:
    """Vectors, jump tables and pointers. A patch may give their bytes another use, so each is
    only a doubt."""
    survey, base = draft.base.survey, draft.base.program.base
    refs = survey.references
    patched = {at for edit in own_patches(draft) for at in range(edit.address - 3, edit.range.end)}
    refs = refs.where(np.isin(refs.operand, list(patched)) & refs.proven)
    refs = refs.where(np.isin(refs.kind, (Kind.CALL, Kind.JUMP, Kind.POINTER)))
    refs = refs.where(np.isin(refs.form, (Form.LONG, Form.WORD_OFFSET, Form.LONG_OFFSET)))
    for ref in refs:
        at, old = ref.operand, ref.target
        owner = writer(draft, Range(at, at + ref.width))
        if owner is None or at in judged or survey.code[at - base]:
            continue
        target = Relocation.of(survey, ref).decode(draft.read(at, ref.width, ref.stored_in))
        key, said = owner.entry, f"The pointer at {hex_address(at)} leads to"
        if target in (0, old) or not draft.base.program.holds(old):
            continue
        if survey.code[old - base]:
            yield CodeTarget(key, said, target, is_call=False, sure=False)
        else:
            misfit = misfit_as_data(draft, target, even=not old % 2)
            _report(draft, key, said, target, misfit, "review")


def _report(
    draft: Draft, key: str, said: str, target: int, misfit: Misfit | None, severity: Severity
) -> None:
    if misfit:
        message = f"{said} {hex_address(target)}, {misfit.why}."
        draft.report(Finding("not_data", severity, key, message, "Correct the address."))


def _check_view(draft: Draft, key: str, said: str, target: int, view: View) -> None:
    if (stored := certain_view(draft, Range(target, target + 1))) not in (None, view):
        message = (
            f"{said} {hex_address(target)}, which is stored for the {stored} view and is read in "
            f"the {view} view."
        )
        draft.report(Finding("wrong_view", "review", key, message, f"Store it as {view}."))
