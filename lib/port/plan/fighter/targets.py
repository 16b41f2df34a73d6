"""Which values are addresses, and where in the host the ones that leave the fighter lead."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import attrs

from port.core.address import hex_address, parse_address
from port.core.ranges import Range
from port.core.words import some
from port.plan.address_kinds import Misfit, is_new, misfit_as_code, misfit_as_data
from port.plan.draft import Draft
from port.plan.fighter.pointers import settle_pointers
from port.plan.material.variables import ram_in_use
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.relocate.blocks import BlockCopy
from port.relocate.relocation import Relocation
from port.study.fighter.model import Dependency, FighterStudy


@attrs.frozen
class Targets:
    pointers: tuple[int, ...]
    links: tuple[Relocation, ...]  # each leads into the blocks, or to a key of `twins`
    twins: dict[int, int]


def settle_targets(
    draft: Draft, newcomer: Newcomer, study: FighterStudy, copy: BlockCopy, reporter: Reporter
) -> Targets:
    pointers, links = settle_pointers(newcomer, study, copy, reporter)
    needs = {need.address: need for need in study.needs}
    sure = (need for need in study.needs if need.confidence == "sure")
    twins = {need.address: need.host for need in sure if need.host is not None}
    for old, new in newcomer.entry.map.items():
        twins[parse_address(old, newcomer.donor.labels)] = draft.address(new)

    users: dict[int, list[str]] = defaultdict(list)
    for link in links:
        if copy.block_at(link.target) is None:
            users[link.target].append(hex_address(link.source))
    for table, target in study.row_targets.items():
        users[target].append(f"its row of {table}")
    ends: dict[int, int] = {}  # of what is accessed from each variable
    for run in study.runs:
        ends[run.start] = max(ends.get(run.start, 0), run.reached[-1].offset + 1)
    for target, named_by in sorted(users.items()):
        need = needs.get(target) or Dependency(target, "table", None, None, "unmatched")
        newcomer.used.add(("map", target))
        size = ends.get(target, 0) - target
        if target not in twins:
            _ask_for_twin(need, named_by, reporter)
        elif target in needs and (misfit := _misfit(draft, newcomer.key, need, size, twins, users)):
            message = f"{_what(need)} is mapped to {hex_address(twins[target])}, {misfit.why}"
            if misfit.certain:
                del twins[target]
                reporter.say("twin_unfit", "blocker", target, message, "correct it in `map`")
            else:
                reporter.ask(
                    "twin_suspect", misfit.severity, target, message, "Correct it in `map`"
                )
        elif need.differences and twins[target] == need.host:
            message = f"{_what(need)} has {_differences(need)}"
            advice = f"For the donor's behaviour, {reporter.add(_bring(target))}"
            reporter.ask("twin_differs", "review", target, message, advice)
    known = (k for k in links if k.target in twins or copy.block_at(k.target) is not None)
    return Targets(tuple(pointers), tuple(known), twins)


def _ask_for_twin(need: Dependency, named_by: list[str], reporter: Reporter) -> None:
    host = "HOST_ADDRESS" if need.host is None else hex_address(need.host)
    lines = [f'map."{hex_address(need.address)}" = "{host}"']
    lines += [_bring(need.address)] * (need.kind in ("routine", "table"))
    what = f"{_what(need)}, named by {some(named_by, 3)},"
    if need.host is None:
        reporter.say(
            "twin_missing", "blocker", need.address, f"{what} has no twin", reporter.add(*lines)
        )
        return
    message = f"{what} may be the host's {host} ({need.confidence})"
    message += f", or {some([hex_address(r) for r in need.rivals], 3)}" if need.rivals else ""
    message += f". It has {_differences(need)}" if need.differences else ""
    remedy = f"compare the two. Then, {reporter.add(*lines)}"
    reporter.say("twin_unsure", "blocker", need.address, message, remedy)


def _misfit(
    draft: Draft,
    key: str,
    need: Dependency,
    size: int,
    twins: Mapping[int, int],
    named: Iterable[int],
) -> Misfit | None:
    """What speaks against a twin that is not the match's own. `named` are all that are in use."""
    program, twin = draft.host.program, twins[need.address]
    if twin == need.host:
        return None
    if need.kind == "variable" and twin not in program.ram:
        return Misfit("which is not RAM", certain=True)
    if need.kind == "table" and not program.holds(twin):
        return Misfit("which is not in the host's program", certain=True)
    if need.kind == "routine":
        found = misfit_as_code(draft, twin)
    elif need.kind != "hardware":
        # A single byte may well move to an odd place, but nothing says that it is one.
        found = misfit_as_data(draft, twin, even=not need.address % 2)
    else:
        found = None
    if not found and need.kind == "variable" and need.host is None:
        found = _as_new_variable(draft, key, Range(twin, twin + max(size, 2 - twin % 2)))
    if found or is_new(draft, twin) or twin in need.rivals:
        return found
    if need.host is not None and need.confidence in ("sure", "likely"):
        return Misfit(f"though its twin is {hex_address(need.host)} ({need.confidence})", "review")
    if twin == need.address and need.kind in ("routine", "table"):
        return Misfit("which is its address in the donor", "review")
    others = [at for at in named if at != need.address and twins.get(at) == twin]
    return Misfit(f"as {hex_address(others[0])} is too", "review") if others else None


def _as_new_variable(draft: Draft, key: str, span: Range) -> Misfit | None:
    """With no twin in sight, the place is either free RAM or a twin that the match missed."""
    if used := ram_in_use(draft, span):
        where = f" at {hex_address(used.by)}" if used.by else ""
        return Misfit(
            f"which the host may use{where}, so it must be that variable's twin", "review"
        )
    draft.claims.add_rest("ram", [span], key)
    return None


def _differences(need: Dependency) -> str:
    return "; ".join(need.differences[:4]) + "; and more" * bool(need.differences[4:])


def _what(need: Dependency) -> str:
    return f"The donor's {need.kind} {need.label or hex_address(need.address)}"


def _bring(address: int) -> str:
    return f'"{hex_address(address)}" to bring = [...]'
