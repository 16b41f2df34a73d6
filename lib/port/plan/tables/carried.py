"""What the newcomer's own code does by the donor's ids: its tables, sets, masks and tests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from port.core.address import hex_address
from port.core.ranges import Range, clipped
from port.m68k import encode
from port.m68k.forms import Mode
from port.plan.config.ids import IN_DONOR, LEAVE
from port.plan.model import Blocked
from port.plan.newcomer import Newcomer
from port.plan.tables import patch_id_checks
from port.plan.tables.cells import RowValue
from port.plan.tables.checks import by_address
from port.plan.tables.config_checks import doubt_own_skip
from port.plan.tables.context import Context, add_line, game_of
from port.plan.tables.filler import Filler
from port.plan.tables.lists import put_rows
from port.study.tables.model import IdCheck, Routes, Spot, Table
from port.study.tables.rows import rows_needed


def moved_spot(newcomer: Newcomer, spot: Spot | None) -> Spot | None:
    """The spot in the build, if it came along."""
    if spot is None or (to := newcomer.to_edit(spot.address)) is None:
        return None
    shift = to - spot.address
    run = tuple(at for at in spot.run if newcomer.to_edit(at) == at + shift)
    return Spot(spot.address, run).shifted(shift)


def moved_routes(newcomer: Newcomer, routes: Routes) -> Routes:
    """Those of a donor's table that lie in the newcomer's code."""

    def spots(given: Iterable[Spot]) -> tuple[Spot, ...]:
        return tuple(filter(None, (moved_spot(newcomer, spot) for spot in given)))

    def places(given: Iterable[int]) -> tuple[int, ...]:
        return tuple(filter(None, map(newcomer.moved, given)))

    own = spots(routes.holders), spots(routes.sharers), spots(routes.adders)
    stored = tuple(map(places, routes.pointers))
    return Routes(*own, stored, places(routes.left), routes.stuck, routes.with_records)


class CarriedIds:
    def __init__(self, context: Context, newcomer: Newcomer) -> None:
        self._context, self._newcomer = context, newcomer
        self._study, self._step = context.studies[newcomer.name], context.game.id_step
        self._tests = by_address(context, newcomer.entry.tests, newcomer)
        self._masks = by_address(context, newcomer.entry.masks, newcomer)
        self._counts_as = context.counts_as(newcomer)
        self._opened: list[IdCheck] = []

    def settle(self) -> None:
        newcomer = self._newcomer
        for check in self._study.donor.checks:
            if spot := moved_spot(newcomer, check.spot):
                self._check(IdCheck(check.use, spot, moved_spot(newcomer, check.holder)))
            elif self._singles_out(check):
                if check.use.address not in self._tests:
                    self._left_behind(check)
            elif check.use.address in {*self._tests, *self._masks}:
                key = "masks" if check.use.kind == "mask" else "tests"
                place = f"{IN_DONOR}{hex_address(check.use.address)}"
                self._context.reporter(newcomer).unused(
                    key, place, "stays behind, and asks nothing"
                )
        arrays = defaultdict(list)
        for table in self._study.donor.tables:
            if newcomer.moved(table.row(table.first_row).start) is not None:
                arrays[table.start].append(table)
        for tables in arrays.values():
            with self._context.draft.step(f"{newcomer.key}.opponents"):
                self._array(tables)

    def _array(self, tables: list[Table]) -> None:
        """It holds the newcomer's answer to each opponent, so it needs the host's cast."""
        context, newcomer = self._context, self._newcomer
        key = f"{IN_DONOR}{tables[0].name}"
        if key in newcomer.entry.rows:
            doubt_own_skip(context, newcomer, tables[0])
            return
        newcomer.used.add(("opponents",))
        skip = f'rows."{key}" = {{ skip = true }}'
        remedy = f"{add_line(newcomer, skip)} Then put its rows in order with a patch or hook."
        for table in (table for table in tables if table.matrix):
            message = f"Its table at the donor's {hex_address(table.address)} {table.matrix}."
            raise Blocked("table_is_matrix", f'{newcomer.key}.rows."{key}"', message, remedy)
        if None in self._counts_as.values():
            what = f"Its table at the donor's {hex_address(tables[0].address)}"
            context.ask_for_opponents(newcomer, what, skip)
            return
        filler = Filler(context, newcomer, carried=True)
        cells = {self._in_build(table): dict(self._cells(filler, table)) for table in tables}
        known = max(game_of(newcomer).fighters, default=0) // self._step + 1
        put_rows(context, cells, known, remedy)

    def _in_build(self, table: Table) -> Table:
        start = table.row(table.first_row).start
        move = next(move for move in self._newcomer.moves if start in move.range)
        count, whole = table.count, move.range
        if count and table.row(count - 1).end > whole.end:  # the rest did not come along
            count = max((whole.end - table.address - table.size) // table.stride + 1, 1)
        routes = moved_routes(self._newcomer, table.routes)
        extent = table.extent and next(iter(clipped([table.extent], whole)), None)
        return attrs.evolve(
            table,
            name=f"{self._newcomer.name}_{table.name}",
            address=table.address + move.shift,
            start=table.start + move.shift,
            count=count,
            proven=count and min(count, table.proven or count),
            room=min(table.room, (whole.end - table.address) // table.stride),
            routes=routes,
            extent=extent and Range(extent.start + move.shift, extent.end + move.shift),
        )

    def _cells(self, filler: Filler, table: Table) -> Iterator[tuple[int, RowValue]]:
        """Where a mask that is left makes two ids share a row, the lower has it."""
        for id, taken_for in sorted(self._counts_as.items()):
            lower = [other for other in self._counts_as if other < id]
            if table.row_for(taken_for or 0, self._step) is None:
                continue  # a test keeps that opponent away
            for row in rows_needed(table, id, self._step, lower, self._opened):
                yield row, filler.from_donor(table, table, taken_for or 0)

    def _check(self, check: IdCheck) -> None:
        context, newcomer, use = self._context, self._newcomer, check.use
        # The fighter step rewrites tests for one id.
        if use.kind == "comparison" or self._tests.get(use.address) == LEAVE:
            return
        place = f"{IN_DONOR}{hex_address(use.address)}"
        leave = f'{"masks" if use.kind == "mask" else "tests"}."{place}" = "{LEAVE}"'
        lines = [leave]
        for spot in filter(None, (check.spot, check.holder)):
            context.code.remedies[spot.address] = f"{add_line(newcomer, leave)} Then add a hook."
        if use.kind == "mask":
            said = self._masks.get(use.address)
            folded = [id for id in self._counts_as if use.folds(id)]
            if said and not folded:
                context.reporter(newcomer).unused("masks", place, "changes no id of this build")
            done = not folded or said == LEAVE
            if (
                not done
                and said
                and (done := patch_id_checks.widen(context.code, check, folded, self._step))
            ):
                self._opened.append(check)
            can = not said and patch_id_checks.can_widen(context.code, check, folded, self._step)
            lines += [f'masks."{place}" = "widen"'] * can
        elif use.kind == "stored":
            done = self._store(check)
        elif use.kind == "bit_set" and use.constant is None:
            done = all((use.outcomes[id] or 0) < use.width for id in self._counts_as)
        elif use.kind != "changed" and None in self._counts_as.values():
            newcomer.used.add(("opponents",))
            context.ask_for_opponents(newcomer, f"`{use.instruction}` at {place}", leave)
            return
        else:
            done = use.kind != "changed" and self._translate(check)
        if not done:
            context.report(
                f"id_{use.kind}",
                "review" if use.confidence == "possible" else "blocker",
                place,
                f"`{use.instruction}` in {newcomer.name}'s code goes by the donor's ids.",
                add_line(newcomer, *lines),
            )

    def _translate(self, check: IdCheck) -> bool:
        code, outcomes = self._context.code, check.use.outcomes
        self._newcomer.used.add(("opponents",))
        pairs = {id: other for id, other in self._counts_as.items() if other is not None}
        if check.use.kind == "bit_set":
            members = {id: check.use.has(other) for id, other in pairs.items()}
            return patch_id_checks.set_members(code, check, members)
        differing = {id: other for id, other in pairs.items() if outcomes[id] != outcomes[other]}
        self._opened += [check] if differing else []
        return patch_id_checks.treat_as(code, check, differing, self._step)

    def _store(self, check: IdCheck) -> bool:
        context, stored = self._context, check.use.constant or 0
        id = context.in_build(self._newcomer, stored)
        if id == stored or (not stored and id is None):  # a struct is cleared with zero
            return True
        instruction, code = context.code.at(check.spot.address)
        if id is None or instruction.operands[0].mode is not Mode.IMMEDIATE:
            return False
        context.code.change(check.spot).code = new = encode.with_constant(instruction, code, id)
        return new is not None

    def _singles_out(self, check: IdCheck) -> bool:
        use, newcomer = check.use, self._newcomer
        is_paired = use.is_set and use.address in self._study.twins.values()
        if use.kind == "stored" or is_paired or use.address in self._study.absent:
            return False
        return bool(use.singles_out(newcomer.donor_id, game_of(newcomer).fighters))

    def _left_behind(self, check: IdCheck) -> None:
        newcomer, use = self._newcomer, check.use
        place = f"{IN_DONOR}{hex_address(use.address)}"
        twin = next((at for at, own in self._study.twins.items() if own == use.address), None)
        there = f"The host's is at {hex_address(twin)}." if twin else "The host has no such test."
        self._context.report(
            "donor_test",
            "review",
            place,
            f"`{use.instruction}` singles out {newcomer.name} in code that stays behind. {there}",
            "Add a hook if it matters. " + add_line(newcomer, f'tests."{place}" = "{LEAVE}"'),
        )
