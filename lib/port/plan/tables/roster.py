"""Append new ids to the host's roster, the list of fighters that it offers."""

from port.core.address import hex_address
from port.games.roster import ROSTER
from port.plan.model import Blocked
from port.plan.newcomer import Newcomer
from port.plan.tables.cells import RowValue
from port.plan.tables.context import Context, add_line
from port.plan.tables.place import Array
from port.study.tables.roster import read_roster

_ANOTHER, _LEFT_OUT = f'{ROSTER} = "ADDRESS"', f"{ROSTER} = false"


def enlist(context: Context) -> None:
    draft = context.draft
    lists: dict[int, list[Newcomer]] = {}
    for newcomer in context.newcomers:
        given = newcomer.entry.roster
        if given is False or newcomer.replaces:
            continue
        if given is True and ROSTER not in draft.host.labels:
            message = f"No list of the host's fighters is named, so {newcomer.name} is not added."
            remedy = add_line(newcomer, _ANOTHER, _LEFT_OUT)
            context.report("roster_needed", "review", f"{newcomer.key}.{ROSTER}", message, remedy)
            continue
        with draft.step(f"{newcomer.key}.{ROSTER}"):
            address = draft.address(ROSTER if given is True else given)
            lists.setdefault(address, []).append(newcomer)
    for address, newcomers in lists.items():
        with draft.step(f"{newcomers[0].key}.{ROSTER}"):
            _append(context, address, newcomers)


def _append(context: Context, address: int, newcomers: list[Newcomer]) -> None:
    draft, first, study = context.draft, newcomers[0], context.any_study
    roster, place = study.roster, f"{first.key}.{ROSTER}"
    if roster is None or roster.table.address != address:
        roster = read_roster(draft.base, address, study.host.size)
    if roster is None:
        raise Blocked(
            "roster_not_a_list",
            place,
            f"{hex_address(address)} starts no list of ids that a negative number ends.",
            add_line(first, _ANOTHER, _LEFT_OUT),
        )
    table, end = roster.table, len(roster.ids)
    if any(each.host_id >> 8 * table.size - 1 for each in newcomers):
        message = "In a list of bytes, an id from 0x80 up would read as the end."
        raise Blocked("roster_id_too_high", place, message, add_line(first, _LEFT_OUT))
    terminator = draft.read(table.row(end).start, table.size, table.view)
    if new := [
        each.host_id.to_bytes(table.size) for each in newcomers if each.host_id not in roster.ids
    ]:
        cells = {end + n: RowValue(data) for n, data in enumerate([*new, terminator])}
        remedy = add_line(first, _ANOTHER, _LEFT_OUT)
        routes = table.routes
        if not (routes.holders or routes.sharers or routes.left or any(routes.pointers)):
            message = f"Nothing is known to read the list at {hex_address(address)}"
            advice = f"If a hack has moved it, give its new place as {_ANOTHER}"
            context.reporter(first).ask(
                "roster_unread", "blocker", address, message, advice, ROSTER
            )
        if roster.lengths:
            message = f"The list at {hex_address(address)} grows from {end} to {end + len(new)} "
            message += f"ids, and the host holds its length in {', '.join(roster.lengths)}"
            advice = f"Change each with a patch, or leave the fighter off with `{_LEFT_OUT}`"
            context.reporter(first).ask(
                "roster_length", "blocker", address, message, advice, ROSTER
            )
        Array(draft, context.code, {table: cells}, 0, remedy).settle(old_too=False)
