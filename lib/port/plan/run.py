"""Run every step of a config over one draft."""

from collections.abc import Iterator, Sequence

import attrs

from port.core.address import hex_address
from port.core.collector import collector_paused
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.plan.config.build import BuildConfig
from port.plan.draft import Draft, Step
from port.plan.finish.run import finish
from port.plan.inputs import Inputs
from port.plan.model import Plan

_MOST_ATTEMPTS = 32  # each shows the blocks that waited on those that had no room before


@collector_paused()
def make_plan(inputs: Inputs, steps: Sequence[Step] = ()) -> Result[Plan]:
    """`steps` are a porter's own. They see every label, and are checked like the kernel's."""
    draft = draft_plan(inputs, steps)
    read = [_loaded(draft, finding) for rom in draft.sets.values() for finding in rom.findings]
    found = list(dict.fromkeys((*read, *draft.findings, *_code_above_limit(draft))))
    findings = draft.accepts.settle(found)
    is_open = any(finding.severity in ("blocker", "review") for finding in findings)
    plan = Plan(
        build=inputs.build,
        config=inputs.config,
        host=draft.host,
        sets=draft.sets,
        board=draft.board,
        edits=tuple(draft.edits),
        tile_edits=tuple(sorted(draft.tile_edits, key=lambda edit: edit.tile)),
        claims=tuple(sorted(draft.claims.made)),
        labels=draft.new_labels,
        sound_calls=tuple(draft.sound_calls),
        complete=not draft.unplanned and not is_open,
    )
    hashes = {name: rom.image.sha256 for name, rom in draft.sets.items()}
    hashes |= {
        name: digest for rom in draft.sets.values() for name, digest in rom.hint_files.items()
    }
    hashes |= {path: file.sha256 for path, file in draft.files.items()}
    scope = f"the plan of {inputs.build}"
    coverage = Coverage(scope, tuple(draft.examined), tuple(dict.fromkeys(draft.gaps)))
    return conclude(plan, findings, coverage, hashes)


def draft_plan(inputs: Inputs, steps: Sequence[Step] = ()) -> Draft:
    """Run every step. While a block has no room, pack all blocks at once and run again."""
    draft = _drafted(Draft(inputs), steps)
    for _ in range(_MOST_ATTEMPTS):
        places = draft.placer.repacked() if draft.placer.lacks_room else None
        if places in (None, draft.placer.packed):
            break
        draft = _drafted(Draft(inputs, places), steps)
    return draft


def _drafted(draft: Draft, steps: Sequence[Step]) -> Draft:
    _run(draft, (Draft.check_ledger, *_own_steps(draft.config)))
    draft.is_porters_turn = True
    _run(draft, steps)
    draft.is_porters_turn = False
    _run(draft, (finish,))
    for check in draft.last_steps:
        check(draft)
    return draft


def _run(draft: Draft, steps: Sequence[Step]) -> None:
    for step in steps:
        with draft.step(getattr(step, "__name__", "step")):
            step(draft)


def _loaded(draft: Draft, finding: Finding) -> Finding:
    """An unpinned set stops no build: its receipt pins the set, and refuses another later."""
    if finding.code != "hash_not_pinned":
        return finding
    draft.gaps.append(Gap(f"the identity of {finding.place}", finding.message))
    return attrs.evolve(finding, severity="warning")


def _own_steps(config: BuildConfig) -> tuple[Step, ...]:
    """In order: merged hacks, places for new material, fighters, sheets, then that material."""
    from port.plan.fighter.run import port_fighters
    from port.plan.material.run import MaterialSteps, reserve_fixed

    material = MaterialSteps()
    steps: tuple[Step, ...] = (port_fighters,)
    if config.sheets:
        from port.plan.graphics.sheets import add_early_sheets, add_sheets

        steps = add_early_sheets, *steps, add_sheets
    steps = reserve_fixed, material.place, *steps, material.fill
    if config.merge:
        from port.plan.material.merging import merge_hacks

        steps = merge_hacks, *steps
    return steps


def _code_above_limit(draft: Draft) -> Iterator[Finding]:
    limit = draft.host.program.limit
    above = [e for e in draft.edits if limit and e.view == "opcode" and e.range.end > limit]
    if above and limit:
        yield Finding(
            "code_above_limit",
            "warning",
            above[0].purpose,
            f"Code at {hex_address(max(above[0].address, limit))} lies above the key's limit. It "
            "is stored plain, as MAME needs; the MiSTer core decrypts it and crashes.",
            "Keep code below the limit if the set is meant for MiSTer.",
        )
