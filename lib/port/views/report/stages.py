"""Summarise a port's stages (measurement, plan, build, acceptance) and their blockers."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from port.core.result import Coverage, Finding, Gap, Result, Status, conclude
from port.core.words import counted, some
from port.ops.context.build_state import as_blocker
from port.ops.context.state import PortState
from port.plan.report import BuildCheck
from port.views.port import summary
from port.views.report.fighters import Fighter
from port.views.report.missing import Missing
from port.views.result import evidence

# For each fault that leaves nothing to plan, what its card says to do.
_OF_THE_CONFIG = {
    "config_missing": "No config to plan: write {place}",
    "config_invalid": "The config cannot be planned: correct it",
    "build_ambiguous": "Several configs fit: name one in the contract",
}
_BEFORE_THE_CONFIG = (
    "This is the work that a config has to do. The plan says what is left of it, so these do not "
    "count towards the verdict."
)


@attrs.frozen
class Stage:
    title: str
    status: Status
    line: str  # a few words for its card
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    basis: str = ""  # what the status covers, and on what evidence
    facts: Sequence[tuple[str, str]] = ()
    superseded: str = ""  # why its blockers are not the port's, if they are not

    def of(self, *severities: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity in severities]


def stages_of(
    state: PortState, fighters: Sequence[Fighter], plan: Result[BuildCheck] | Missing
) -> list[Stage]:
    planned = not isinstance(plan, Missing)
    told = {f.code for f in state.judged.findings}
    told |= set() if isinstance(plan, Missing) else {f.code for f in plan.findings}
    others = [
        Finding(one.code, "blocker", some(one.places), one.message, one.next)
        for one in state.blockers
        if one.code not in told
    ]
    return [
        *_measurements(fighters, planned),
        _plan(state, plan, [f for f in others if f.code in _OF_THE_CONFIG]),
        _build(state, [f for f in others if f.code not in _OF_THE_CONFIG]),
        _acceptance(state),
    ]


def _measurements(fighters: Sequence[Fighter], planned: bool) -> Iterator[Stage]:
    if not fighters:
        why = "Neither port.toml nor a config that can be read names a donor's fighter for it."
        yield _unasked("Measurement", Missing(why))
    for fighter in fighters:
        title = f"Measurement of {fighter.name}" if fighters[1:] else "Measurement"
        if isinstance(fighter.measured, Missing):
            yield _unasked(title, fighter.measured)
            continue
        stage = attrs.evolve(
            _stage(title, fighter.measured), facts=summary(fighter.measured.result)
        )
        if planned and stage.status != "pass":
            line = f"{stage.line}, before the config"
            stage = attrs.evolve(stage, line=line, superseded=_BEFORE_THE_CONFIG)
        yield stage


def _plan(state: PortState, plan: Result[BuildCheck] | Missing, faults: list[Finding]) -> Stage:
    if isinstance(plan, Missing):
        if faults:
            line = _OF_THE_CONFIG[faults[0].code].format(place=faults[0].place)
            return Stage("Plan", "blocked", line, tuple(faults))
        return _unasked("Plan", plan)
    # A current build has settled what planning alone cannot, such as code to assemble.
    findings = [f for f in plan.findings if f.severity != "review"]
    stops = {(one.code, one.message) for one in state.blockers}
    reviews = (as_blocker(f) for f in plan.findings if f.severity == "review")
    findings += (f for f in reviews if (f.code, f.message) in stops)
    gaps = tuple(g for g in plan.coverage.not_examined if not g.needed or g in state.gaps)
    left = conclude(None, findings, Coverage(plan.coverage.scope, (), gaps), {})
    stage, check = _stage("Plan", attrs.evolve(left, meta=plan.meta)), plan.result
    writes = f"{counted(check.bytes_written, 'byte')} and {counted(check.tiles_written, 'tile')}"
    line = f"Can be built; {stage.line.lower()}" if check.buildable else stage.line
    return attrs.evolve(stage, line=line, facts=[("Writes", f"{writes}.")] * check.buildable)


def _build(state: PortState, faults: list[Finding]) -> Stage:
    line = {
        "current": "Up to date with its inputs",
        "stale": "Out of date",
        "missing": "Not built",
        "none": "Nothing to build",
    }[state.build]
    if any(fault.code.startswith("set_") for fault in faults):
        line = "A set is missing or has changed"
    gaps = tuple(gap for gap in state.gaps if gap.what.startswith("the set "))
    if state.build == "none":
        gaps += (Gap("a build", "The port has no config of its own."),)
    status = conclude(None, faults, Coverage("", (), gaps), {}).status
    basis = "The pinned sets, and the build's receipt against the files on disk."
    return Stage("Build", status, line, tuple(faults), gaps, basis)


def _acceptance(state: PortState) -> Stage:
    judged = state.judged.result
    stage = _stage("Acceptance", state.judged)
    closed = f"{judged.closed} of {counted(judged.total, 'lane')} closed"
    return attrs.evolve(stage, line=closed if judged.total else "Nothing seen in play yet")


def _stage(title: str, result: Result[Any]) -> Stage:
    severities = [finding.severity for finding in result.findings]
    gaps = result.coverage.not_examined
    if blockers := severities.count("blocker"):
        line = counted(blockers, "blocker")
    elif left := severities.count("review") + sum(gap.needed for gap in gaps):
        line = f"{left:,} left open"
    else:
        line = "Nothing open"
    basis = f"For {result.coverage.scope} ({evidence(result.meta.controls)})."
    return Stage(title, result.status, line, result.findings, gaps, basis)


def _unasked(title: str, missing: Missing) -> Stage:
    gap = Gap(f"the {title[0].lower()}{title[1:]}", f"{missing.why} {missing.next}".strip())
    return Stage(title, "not_checked", "Not made", gaps=(gap,))
