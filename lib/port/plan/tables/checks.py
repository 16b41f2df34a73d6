"""The host's masks, tests and bit sets, for each newcomer's id."""

from collections.abc import Mapping
from typing import TypeVar

from port.core.address import hex_address, parse_address
from port.core.result import Finding, Severity
from port.fighters.discovery.accesses import NEAR
from port.fighters.discovery.run import follower_of
from port.plan.config.ids import IN_DONOR, LEAVE
from port.plan.lookups import fighter_in
from port.plan.newcomer import Newcomer
from port.plan.tables import patch_id_checks
from port.plan.tables.context import Context, add_line, name_of
from port.study.tables.model import IdCheck, Table

T = TypeVar("T")


def by_address(
    context: Context, given: Mapping[str, T], own: Newcomer | None = None
) -> dict[int, T]:
    """The entries for the host's code or, with `own`, for that newcomer's."""
    if own is None:
        return {context.draft.address(k): v for k, v in given.items() if not k.startswith(IN_DONOR)}
    return {
        parse_address(key.removeprefix(IN_DONOR), own.donor.labels): value
        for key, value in given.items()
        if key.startswith(IN_DONOR)
    }


class Checks:
    def __init__(self, context: Context) -> None:
        self._context, self._step = context, context.game.id_step
        self._all = context.any_study.host.checks
        self._masks = {n.name: by_address(context, n.entry.masks) for n in context.newcomers}
        self._tests = {n.name: by_address(context, n.entry.tests) for n in context.newcomers}
        # By id: the masks and tests that no longer keep it from a table.
        self.opened: dict[int, list[IdCheck]] = {n.host_id: [] for n in context.newcomers}

    def settle(self) -> None:
        for check in sorted(self._all, key=lambda check: check.use.kind != "mask"):
            with self._context.draft.step(hex_address(check.use.address)):
                self._note_remedy(check)
                if check.use.kind == "mask":
                    self._mask(check)
                elif check.use.kind == "bit_set":
                    self._bit_set(check)
                else:
                    self._test(check)
        self._indirect()

    def _note_remedy(self, check: IdCheck) -> None:
        """For the case that the instruction cannot be rewritten."""
        key = "masks" if check.use.kind == "mask" else "tests"
        line = f'{key}."{hex_address(check.use.address)}" = "{LEAVE}"'
        remedy = f"{add_line(self._context.newcomers[0], line)} Then rewrite it with a hook."
        for spot in filter(None, (check.spot, check.holder)):
            self._context.code.remedies[spot.address] = remedy

    def _mask(self, check: IdCheck) -> None:
        context, use = self._context, check.use
        folded = [n for n in context.newcomers if use.folds(n.host_id)]
        said = {masks[use.address] for masks in self._masks.values() if use.address in masks}
        for newcomer in () if folded else context.newcomers:
            if use.address in self._masks[newcomer.name]:
                self._unused(newcomer, "masks", check)
        if (
            not folded
            or said == {LEAVE}
            or not (said or any(self._folds_otherwise(n, check) for n in folded))
        ):
            return
        first = folded[0]
        widen, leave = (f'masks."{hex_address(use.address)}" = "{how}"' for how in ("widen", LEAVE))
        ids = [n.host_id for n in folded]
        changed = [id for id in context.veterans if use.folds(id)]
        changed = [id for id in changed if id % (1 << max(ids).bit_length()) != use.outcomes[id]]
        can = not changed and patch_id_checks.can_widen(context.code, check, ids, self._step)
        if len(said) > 1:
            why = "is widened for one fighter and left for another"
            self._block("id_mask", first, check, why, "Say the same for both.")
        elif not said and not (can and all(self._has_own_row(n, check) for n in folded)):
            taken = name_of(context.game, use.outcomes[first.host_id] or 0)
            why = f"takes id {first.host_id:#04x} for {taken}{self._fed(check, first.host_id)}"
            self._block("id_mask", first, check, why, add_line(first, *[widen] * can, leave))
        elif changed:
            why = f"cannot be widened: that would change {name_of(context.game, changed[0])} too"
            self._block("id_mask", first, check, why, add_line(first, leave))
        elif patch_id_checks.widen(context.code, check, ids, self._step):
            for id in ids:
                self.opened[id].append(check)
        else:
            why = "is no constant that keeps the id's low bits, so it cannot be widened"
            self._block("id_mask", first, check, why, add_line(first, leave))

    def _folds_otherwise(self, newcomer: Newcomer, check: IdCheck) -> bool:
        """False if the donor's twin of the mask takes the fighter for the same other fighter.

        False too if it is the same mask, and does not decide whom the fighter is taken for.
        """
        twin, id = self._twin(newcomer, check), newcomer.donor_id
        if twin is None or twin.use.kind != "mask" or not twin.use.folds(id):
            return True
        if twin.use.constant == check.use.constant and not self._picks_fighter(check):
            return False
        taken_for = self._context.in_build(newcomer, twin.use.outcomes[id] or 0)
        return taken_for != check.use.outcomes[newcomer.host_id]

    def _picks_fighter(self, mask: IdCheck) -> bool:
        """False if it wraps an id that was just stepped, or cuts a copy that selects nothing."""
        if not mask.use.detail:
            return True
        if any(c.use.kind == "changed" and self._next(c) == mask.use.address for c in self._all):
            return False
        follower = follower_of(self._context.draft.base)
        place = follower.accesses.place(follower.graph.at(mask.use.address), 1)
        if place is None or place.is_field:
            return True
        places = follower.places
        users = (
            *places.named(place),
            *places.in_blocks(place),
            *places.pointed(place, range(NEAR)),
        )
        return any(not user.writes for user in users)

    def _next(self, check: IdCheck) -> int:
        return check.use.address + self._context.code.at(check.use.address)[0].length

    def _has_own_row(self, newcomer: Newcomer, check: IdCheck) -> bool:
        """Does the mask feed tables, whose twins in the donor all give the fighter its own row?"""
        study, id = self._context.studies[newcomer.name], newcomer.donor_id
        donors = {table.name: table for table in study.donor.tables}
        twins = [donors.get(study.pairs.get(table.name, "")) for table in self._tables_fed(check)]
        twin = self._twin(newcomer, check)
        if check.use.detail or not twins or twin is None or twin.use.outcomes[id] != id:
            return False
        # The same mask in both may only be too wide for the donor's id to show it.
        is_wider = not twin.use.folds(newcomer.host_id)
        return is_wider and all(t and t.row_for(id, self._step) in t.rows for t in twins)

    def _tables_fed(self, check: IdCheck) -> list[Table]:
        tables = self._context.any_study.host.tables
        return [t for t in tables if any(k.id_read == check.use.id_read for k in t.lookups)]

    def _fed(self, check: IdCheck, id: int) -> str:
        tables = [f"{t.name} ({t.count or 'unknown'} rows)" for t in self._tables_fed(check)]
        needs = f", where this id needs {id // self._step + 1}"
        return f". It feeds {', '.join(tables)}{needs}" if tables else ""

    def _is_behind_change(self, check: IdCheck, id: int) -> bool:
        """What was measured here no longer holds if the id gets here in another way."""
        return any(c is not check and c.use.id_read == check.use.id_read for c in self.opened[id])

    def _bit_set(self, check: IdCheck) -> None:
        context, use = self._context, check.use
        members, first = {}, None
        for newcomer in context.newcomers:
            id, said = newcomer.host_id, self._tests[newcomer.name].get(use.address)
            bit = use.outcomes[id]
            if said is not None and bit is None and not self._is_behind_change(check, id):
                self._unused(newcomer, "tests", check)
            if said == LEAVE or self._unknown(newcomer, check) or bit is None:
                continue
            shared = [o for o in context.veterans if use.outcomes[o] == bit % use.width]
            if bit >= use.width or shared:
                self._ask(newcomer, check, f"has no bit of its own for id {id:#04x}")
            elif use.tests_set:
                twin = self._twin(newcomer, check) if said is None else None
                first = first or newcomer
                if twin and twin.use.is_set:
                    members[id] = twin.use.has(newcomer.donor_id)
                elif said is not None:
                    members[id] = check.use.has(fighter_in(context.draft.host, said))
                elif (like := context.like(newcomer)) is not None:
                    members[id] = check.use.has(like)
                else:
                    why = f"tests the set {use.constant:#x}, and the donor has no such set"
                    also = f' Or one line, like = "{context.example}", settles all such sets.'
                    asked = self._ask(newcomer, check, why, like=True, also=also)
                    context.for_like[newcomer.name][asked] = use.address
        if first and not patch_id_checks.set_members(context.code, check, members):
            self._ask(first, check, "tests a set that cannot be rewritten")

    def _twin(self, newcomer: Newcomer, check: IdCheck) -> IdCheck | None:
        study = self._context.studies[newcomer.name]
        twin = study.twins.get(check.use.address)
        return next((each for each in study.donor.checks if each.use.address == twin), None)

    def _test(self, check: IdCheck) -> None:
        context, use = self._context, check.use
        taken_for = {}
        for newcomer in context.newcomers:
            id, said = newcomer.host_id, self._tests[newcomer.name].get(use.address)
            if said == LEAVE:
                if not (self._is_behind_change(check, id) or self._trouble(newcomer, check)):
                    self._unused(newcomer, "tests", check)
                continue
            possible = use.kind in ("comparison", "range_check") and patch_id_checks.can_treat_as(
                context.code, check, self._step
            )
            if said is not None and possible:
                taken_for[id] = other = fighter_in(context.draft.host, said)
                if use.outcomes[id] != use.outcomes[other]:
                    self.opened[id].append(check)
            elif said is not None:
                self._ask(newcomer, check, "is no plain comparison, so it cannot be rewritten")
            elif not self._unknown(newcomer, check) and (why := self._trouble(newcomer, check)):
                self._ask(newcomer, check, why, like=possible)
        patch_id_checks.treat_as(context.code, check, taken_for, self._step)

    def _unknown(self, newcomer: Newcomer, check: IdCheck) -> bool:
        if behind := self._is_behind_change(check, newcomer.host_id):
            self._ask(newcomer, check, "follows a mask or test that the config changes")
        return behind

    def _trouble(self, newcomer: Newcomer, check: IdCheck) -> str | None:
        context, use, id = self._context, check.use, newcomer.host_id
        if (outcome := use.outcomes[id]) is None:
            return None
        match use.kind:
            case "changed":
                is_harmless = outcome == id or self._is_masked_next(check, id, outcome)
                return None if is_harmless else f"changes id {id:#04x} to {outcome:#04x}"
            case "stored":
                in_use = outcome and not newcomer.replaces
                return f"stores id {id:#04x}, so the game already uses it" if in_use else None
            case "comparison":
                return f"singles out id {id:#04x}" if outcome else None
        ways = {use.outcomes[other] for other in context.game.fighters} - {None}
        if ways == {outcome}:
            return None
        if (like := context.like(newcomer)) is not None and use.outcomes[like] == outcome:
            return None
        whose = "only some fighters take" if outcome in ways else "no fighter takes"
        return f"sends id {id:#04x} a way that {whose}"

    def _is_masked_next(self, check: IdCheck, id: int, changed: int) -> bool:
        """Does the next instruction make it a fighter's id again? That mask has its own line."""
        masks = (c for c in self._all if (c.use.kind, c.use.address) == ("mask", self._next(check)))
        left = (mask.use for mask in masks if mask.use.detail and mask not in self.opened[id])
        return any(use.outcomes[changed] in self._context.veterans for use in left)

    def _unused(self, newcomer: Newcomer, key: str, check: IdCheck) -> None:
        why = f"is not needed for id {newcomer.host_id:#04x}"
        self._context.reporter(newcomer).unused(key, hex_address(check.use.address), why)

    def _ask(
        self, newcomer: Newcomer, check: IdCheck, why: str, *, like: bool = False, also: str = ""
    ) -> Finding:
        answers = (LEAVE, self._context.example)[: 1 + like]
        lines = (f'tests."{hex_address(check.use.address)}" = "{answer}"' for answer in answers)
        return self._block(
            f"id_{check.use.kind}", newcomer, check, why, add_line(newcomer, *lines) + also
        )

    def _block(
        self, code: str, newcomer: Newcomer, check: IdCheck, why: str, remedy: str
    ) -> Finding:
        use = check.use
        doubted = use.confidence == "possible"
        message = f"`{use.instruction}` {why}{', if what it has is the id' * doubted}."
        severity: Severity = "review" if doubted else "blocker"
        return self._context.report(code, severity, hex_address(use.address), message, remedy)

    def _indirect(self) -> None:
        for table in self._context.any_study.host.indirect:
            place = hex_address(table.reader)
            for newcomer in self._context.newcomers:
                in_rom = table.through == "directory" and table.confidence != "possible"
                if table.reader in self._tests[newcomer.name] or (
                    table.through == "ram" and newcomer.replaces
                ):
                    continue
                what = {
                    "directory": f"each of the {len(table.arrays)} arrays of a directory",
                    "ram": "a table in RAM, whose length is unknown",
                    "pointer": "something behind a pointer",
                }[table.through]
                self._context.report(
                    "id_indirect_table",
                    "blocker" if in_rom else "review",
                    place,
                    f"The id indexes {what}. No row is made for {newcomer.name} there.",
                    "Patch in what it needs. " + add_line(newcomer, f'tests."{place}" = "{LEAVE}"'),
                )
