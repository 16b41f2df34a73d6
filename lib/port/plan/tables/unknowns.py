"""Findings for the uses of the id that discovery could not follow."""

from collections.abc import Iterable

from port.core.address import hex_address
from port.fighters.discovery.model import IdUse
from port.plan.config.ids import IN_DONOR, LEAVE
from port.plan.newcomer import Newcomer
from port.plan.tables.checks import by_address
from port.plan.tables.context import Context, add_line
from port.study.tables.model import Table


def report_unknowns(context: Context) -> None:
    host, first = context.any_study.host, context.newcomers[0]
    seen = {at for n in context.newcomers for at in by_address(context, n.entry.tests)}
    _lost(context, first, (use for use in host.lost if use.address not in seen), "")
    for finding in host.doubts:
        context.draft.report(finding)
    _unread(context)
    for newcomer in context.newcomers:
        for table in host.possible:
            if any(lookup.rows[newcomer.host_id] is not None for lookup in table.lookups):
                _possible(context, newcomer, table, f"no row is made for {newcomer.name}")
        _in_own_code(context, newcomer)
        _left_behind(context, newcomer)


def _lost(context: Context, newcomer: Newcomer, uses: Iterable[IdUse], prefix: str) -> None:
    for use in uses:
        place = f"{prefix}{hex_address(use.address)}"
        message = f"The id could not be followed past `{use.instruction}`: {use.detail}."
        advice = "Read on from there. Declare a table that it leads to, and hook anything else."
        line = add_line(newcomer, f'tests."{place}" = "{LEAVE}"')
        context.report("id_lost", "review", place, message, f"{advice} Then: {line}")


def _possible(context: Context, newcomer: Newcomer, table: Table, outcome: str) -> None:
    reader = hex_address(table.routes.holders[0].address)
    message = f"{reader} may index {table.name} by the id, and {outcome}"
    advice = "If it does, declare the table in port.toml"
    reporter = context.reporter(newcomer)
    reporter.ask("table_possible", "review", table.address, message, advice, f"rows.{table.name}")


def _unread(context: Context) -> None:
    """A row in a table that the user declared at a wrong address would overwrite something."""
    base = context.draft.base
    readers = {table.name: table.reader for table in context.game.tables}
    for table in context.any_study.host.tables:
        is_named = table.routes.holders or table.routes.sharers or table.start != table.address
        is_read = table.lookups or (readers.get(table.name) is not None and is_named)
        if table.name in base.hinted_tables and not is_read:
            message = f"{table.name} is declared, but no code is known to index it by the id."
            remedy = "Correct the declaration, or give its reader."
            context.report("table_unread", "review", hex_address(table.address), message, remedy)


def _in_own_code(context: Context, newcomer: Newcomer) -> None:
    """It goes by the donor's ids there, and cannot be rewritten for the build's."""
    donor = context.studies[newcomer.name].donor
    said = by_address(context, newcomer.entry.tests, newcomer)

    def is_open(address: int) -> bool:
        return newcomer.moved(address) is not None and address not in said

    _lost(context, newcomer, (use for use in donor.lost if is_open(use.address)), IN_DONOR)
    for table in donor.possible:
        if any(is_open(spot.address) for spot in table.routes.holders):
            _possible(context, newcomer, table, "it stays in the order of the donor's ids")
    for indirect in donor.indirect:
        if is_open(indirect.reader) and indirect.through != "ram":
            place = f"{IN_DONOR}{hex_address(indirect.reader)}"
            message = "The id indexes something behind a pointer, in the order of the donor's ids."
            line = add_line(newcomer, f'tests."{place}" = "{LEAVE}"')
            context.report("id_indirect_table", "review", place, message, f"Patch it. {line}")
    for finding in donor.doubts if newcomer.moves else ():
        place = f"{IN_DONOR}{finding.place}"
        context.report(finding.code, finding.severity, place, finding.message, finding.next)


def _left_behind(context: Context, newcomer: Newcomer) -> None:
    rows, study = newcomer.entry.rows, context.studies[newcomer.name]
    used = {row.donor for row in rows.values()} | {
        key.removeprefix(IN_DONOR) for key in rows if key.startswith(IN_DONOR)
    }
    for table in study.donor.tables:
        name = table.name
        if name in study.unplaced and name not in used and not newcomer.moved(table.address):
            line = f'rows."{IN_DONOR}{name}" = {{ skip = true }}'
            context.report(
                "donor_table",
                "review",
                f"{IN_DONOR}{hex_address(table.address)}",
                f"{name} has no twin in the host, so {newcomer.name}'s row stays behind.",
                f"If the host has no use for it: {add_line(newcomer, line)}",
            )
