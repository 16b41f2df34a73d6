"""Lines about tables and tests that the ROMs speak against. `accept` overrules a doubt."""

from collections.abc import Iterator

from port.core.address import hex_address
from port.core.result import Severity
from port.plan.address_kinds import misfit_as_row
from port.plan.config.ids import IN_DONOR, LEAVE
from port.plan.model import Blocked
from port.plan.newcomer import Newcomer
from port.plan.tables.checks import by_address
from port.plan.tables.context import Context
from port.study.tables.model import Table
from port.study.tables.rows import target_of


def report_strays(context: Context, newcomer: Newcomer) -> None:
    for key, what in _strays(context, newcomer):
        message = f"No {what} is known there."
        remedy = "Drop the line. `portkernel discover` lists the tables and uses of the id."
        context.report("key_names_nothing", "blocker", f"{newcomer.key}.{key}", message, remedy)


def _strays(context: Context, newcomer: Newcomer) -> Iterator[tuple[str, str]]:
    study, entry = context.studies[newcomer.name], newcomer.entry
    tables = {table.name for table in study.host.tables}
    skips = {f"{IN_DONOR}{table.name}" for table in study.donor.tables}
    for name, row in entry.rows.items():
        if name not in tables and not (name in skips and row.skip):
            yield f"rows.{name}", "id table"
    for ids, own in ((study.host, None), (study.donor, newcomer)):
        masks = {check.use.address for check in ids.checks if check.use.kind == "mask"}
        tests = {check.use.address for check in ids.checks if check.use.kind != "mask"}
        tests |= {table.reader for table in ids.indirect} | {use.address for use in ids.lost}
        tests |= set(ids.followed)
        for key, said, places in (("masks", entry.masks, masks), ("tests", entry.tests, tests)):
            for address in by_address(context, said, own).keys() - places:
                yield (
                    f'{key}."{IN_DONOR if own else ""}{hex_address(address)}"',
                    f"{key[:-1]} of the id",
                )
    compared = {check.use.address for check in study.host.checks}
    unread = {table.reader for table in study.host.indirect} | {u.address for u in study.host.lost}
    unread |= set(study.host.followed)
    for address, answer in by_address(context, entry.tests).items():
        if answer != LEAVE and address in unread - compared:
            yield f'tests."{hex_address(address)}"', "comparison that could take it for another"


def doubt_skip(context: Context, newcomer: Newcomer, table: Table) -> None:
    """A patch by address, a hook or a step may fill the row too, so this cannot block."""
    patches = context.draft.config.patches.values()
    if not any(table.name in (patch.table, str(patch.at).partition("+")[0]) for patch in patches):
        message = f"No patch names {table.name}, so id {newcomer.host_id:#04x} reads what is there"
        advice = "Give it a row, or fill the row with a patch or hook"
        _ask(context, newcomer, table, "row_skipped", "review", message, advice)


def doubt_own_skip(context: Context, newcomer: Newcomer, table: Table) -> None:
    message = f"Its own {table.name} stays in the order of the donor's ids"
    advice, line = (
        "Drop the line, or reorder it with a patch or hook",
        f'rows."{IN_DONOR}{table.name}"',
    )
    context.reporter(newcomer).ask("row_skipped", "review", table.address, message, advice, line)


def doubt_donor_table(context: Context, newcomer: Newcomer, table: Table, given: str) -> None:
    pairs = context.studies[newcomer.name].pairs
    twin, others = pairs.get(table.name), [own for own, name in pairs.items() if name == given]
    reasons = [f"its twin is {twin}"] * bool(twin)
    reasons += [f"that is the twin of the host's {own}" for own in others[:1]]
    if twin != given and reasons:
        message = f"The row is taken from the donor's {given}, but {' and '.join(reasons)}"
        severity: Severity = "blocker" if twin and others else "review"
        _ask(context, newcomer, table, "row_suspect", severity, message)


def doubt_target(context: Context, newcomer: Newcomer, table: Table, target: int) -> None:
    draft = context.draft
    rows = range(table.first_row, table.count or table.first_row + 1)
    data = ((row, draft.read(table.row(row).start, table.size, table.view)) for row in rows)
    misfit = misfit_as_row(draft, table.kind, target, (target_of(table, *each) for each in data))
    if misfit is None:
        if not table.kind.startswith("data"):
            draft.calls.append((f"{newcomer.key}.rows.{table.name}", target))
        return
    message = f"The row leads to {hex_address(target)}, {misfit.why}"
    if misfit.certain:
        place = f"{newcomer.key}.rows.{table.name}"
        raise Blocked("row_unfit", place, f"{message}.", "Correct the line.")
    _ask(context, newcomer, table, "row_suspect", misfit.severity, message)


def doubt_id(context: Context, newcomer: Newcomer, table: Table, value: int) -> None:
    everyone = {*context.game.fighters, *(each.host_id for each in context.newcomers)}
    if (
        (table.holds_ids, table.kind) == ("yes", "value")
        and 0 <= value < 0x80
        and value not in everyone
    ):
        message = f"The table holds ids, and no fighter of the build has {value:#04x}"
        _ask(context, newcomer, table, "row_suspect", "review", message)


def _ask(
    context: Context,
    newcomer: Newcomer,
    table: Table,
    code: str,
    severity: Severity,
    message: str,
    advice: str = "Correct the line",
) -> None:
    line = f"rows.{table.name}"
    context.reporter(newcomer).ask(code, severity, table.address, message, advice, line)
