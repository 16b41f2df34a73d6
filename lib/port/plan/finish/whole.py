"""Check a build with new fighters as a whole, from its bytes and not from what the steps meant."""

import functools
from collections.abc import Collection, Mapping

from port.core.address import hex_address
from port.core.words import counted
from port.plan.draft import Draft
from port.plan.finish import rows, tiles
from port.plan.finish.built import Built
from port.plan.finish.cast import changed_rows, overwritten, read_by_address
from port.plan.newcomer import Newcomer
from port.plan.tables.context import Context
from port.study.tables.model import Check
from port.study.tables.reach import reach_of

Opened = Mapping[int, Collection[Check]]  # by id: the masks and tests that now let it pass


def check_last(context: Context, opened: Opened, *, has_rows: bool) -> None:
    """Have the check run once every step has. Without `has_rows`, some row could not be made."""
    # Unused lines are reported before that, so these are held back until the check has run.
    held = {each.name: _accepted(each) - each.used for each in context.newcomers}
    for newcomer in context.newcomers:
        newcomer.used.update(held[newcomer.name])
    if has_rows:
        context.draft.last_steps.append(functools.partial(_check, context, opened, held))


def _accepted(newcomer: Newcomer) -> set[tuple[object, ...]]:
    items = (item.partition("@") for item in newcomer.entry.accept)
    ours = (item for item in items if item[0] in (*rows.CODES, *tiles.CODES) and item[2])
    return {("accept", code, newcomer.site(place)) for code, _, place in ours}


def _check(
    context: Context, opened: Opened, held: Mapping[str, set[tuple[object, ...]]], draft: Draft
) -> None:
    built, reach = Built(draft), reach_of(draft.base)
    is_whole = not draft.unplanned and all(f.severity != "blocker" for f in draft.findings)
    changes = *changed_rows(context, built), *overwritten(context, built, reach)
    for finding in (*changes, *read_by_address(context, built, reach), *tiles.overdrawn(context)):
        draft.report(finding)
    for newcomer in context.newcomers:
        newcomer.used.difference_update(held[newcomer.name])
        with draft.step(newcomer.key):
            asked = rows.check_rows(context, built, reach, newcomer, opened[newcomer.host_id])
            if is_whole:
                tiles.Sprites(context, built, newcomer).check(asked)
        for _, code, at in sorted(held[newcomer.name] - newcomer.used, key=str) if is_whole else ():
            assert isinstance(at, int)
            context.voice(newcomer).unused(
                "accept", f"{code}@{hex_address(at)}", "names no finding"
            )
    draft.examined.append(
        f"the planned result: the rows and sprites of {counted(len(context.newcomers), 'newcomer')}"
        f", and what {counted(len(context.veterans), 'fighter')} of the host read"
    )
