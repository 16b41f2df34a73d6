"""Is an id that no declared fighter has really free? A hack or the game itself may use it."""

from port.core.words import some
from port.plan.newcomer import Newcomer
from port.plan.tables.context import Context
from port.study.tables.model import Table
from port.study.tables.rows import target_in

_TELLING = 2  # rows of its own. One alone may be a placeholder.


def doubt_free_id(context: Context, newcomer: Newcomer) -> None:
    id, study = newcomer.host_id, context.studies[newcomer.name]
    if newcomer.replaces:
        return
    signs = ["is in the roster"] if study.roster and id in study.roster.ids else []
    own = [table.name for table in study.host.tables if _has_own_row(context, table, id)]
    if signs or len(own) >= _TELLING:
        signs += [f"has a row of its own in {some(own, 4)}"] if own else []
        message = f"Id {id:#04x} {' and '.join(signs)}. Whoever has it would be overwritten"
        context.reporter(newcomer).ask("id_in_use", "blocker", id, message, "Give a free id", "id")


def _has_own_row(context: Context, table: Table, id: int) -> bool:
    """Does its row lead into the program, and where no other row does?"""
    program, rows = context.draft.base.program, range(table.first_row, table.count or 0)
    own, *shared = (table.row_for(each, context.game.id_step) for each in (id, *context.game.cast))
    if own not in rows or own in shared or table.kind == "ladder":
        return False
    target, targets = target_in(program, table, own), [target_in(program, table, r) for r in rows]
    return target is not None and program.holds(target) and targets.count(target) == 1
