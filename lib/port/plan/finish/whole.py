"""Check a build with new fighters as a whole, from its bytes and not from what the steps meant."""

import functools

from port.core.words import counted
from port.plan.draft import Draft
from port.plan.finish import rows, tiles
from port.plan.finish.built import BuiltTables
from port.plan.finish.cast import changed_rows, overwritten, read_by_address
from port.plan.tables.run import PlannedTables
from port.study.tables.reach import reach_of

_CODES = {*rows.CODES, *tiles.CODES}


def check_last(draft: Draft, planned: PlannedTables) -> None:
    """Have the check run once every step has, unless some row could not be made."""
    draft.accepts.unchecked |= _CODES
    if planned.has_rows:
        draft.last_steps.append(functools.partial(_check, planned))


def _check(planned: PlannedTables, draft: Draft) -> None:
    context, opened = planned.context, planned.opened
    built, reach = BuiltTables(draft), reach_of(draft.base)
    is_whole = not draft.unplanned and all(f.severity != "blocker" for f in draft.findings)
    draft.report_all([*changed_rows(context, built), *overwritten(context, built, reach)])
    draft.report_all([*read_by_address(context, built, reach), *tiles.overdrawn(context)])
    for newcomer in context.newcomers:
        with draft.step(newcomer.key):
            asked = rows.check_rows(context, built, reach, newcomer, opened[newcomer.host_id])
            if is_whole:
                tiles.BuiltSprites(context, built, newcomer).check(asked)
    if is_whole:
        draft.accepts.unchecked -= _CODES
    draft.examined.append(
        f"the planned result: the rows and sprites of {counted(len(context.newcomers), 'newcomer')}"
        f", and what {counted(len(context.veterans), 'fighter')} of the host read"
    )
