"""Judge a port's acceptance: its lanes first, then its pins, config and build."""

from collections.abc import Mapping

import attrs

from port.core.result import Coverage, Finding, Gap, Result, Status, conclude
from port.core.words import counted
from port.evidence.acceptance.judge import BEYOND, judge
from port.evidence.acceptance.model import Acceptance, Accepted, Overview, PortStanding
from port.evidence.acceptance.read import port_ids
from port.ops.context.state import state_of
from port.ops.context.verdict import as_finding, gaps_of
from port.ops.support.declare import with_receipts
from port.workspace.argument_checks import checked
from port.workspace.port_toml import Workspace

_VERDICTS: Mapping[Status, Accepted] = {
    "pass": "PASS",
    "blocked": "BLOCKED",
    "not_checked": "NOT_CHECKED",
}
_CONTROLS = ("acceptance",)
_LATER = Gap("the sets and the plan", "`portkernel status` checks them", needed=False)


@checked
def acceptance(workspace: Workspace, port: str) -> Result[Acceptance]:
    """Judge a port's records, and each lane of its contract against the set on disk.

    It passes only if `blocker_summary` would.
    """
    return with_receipts(accept(workspace.memoised(), port), _CONTROLS)


def accept(workspace: Workspace, port: str) -> Result[Acceptance]:
    """If the lanes already block it, no ROM is loaded and nothing is planned."""
    judged = judge(workspace, port, workspace.files())
    gaps = judged.coverage.not_examined
    if judged.status == "blocked":
        coverage = attrs.evolve(judged.coverage, not_examined=(*gaps, _LATER))
        return attrs.evolve(judged, coverage=coverage)
    state = state_of(workspace, judged.result.port)
    blockers = map(as_finding, state.blockers)
    coverage = attrs.evolve(judged.coverage, not_examined=(*gaps_of([state]), *gaps))
    record = attrs.evolve(judged.result, acceptance=_VERDICTS[state.status])
    result = conclude(record, (*blockers, *state.doubts), coverage, judged.meta.inputs)
    return with_receipts(result, ("acceptance", *("build",) * bool(state.parts.build)))


def overview(workspace: Workspace) -> Result[Overview]:
    results = [accept(workspace, port) for port in port_ids(workspace, workspace.files())]
    lines, findings = [], []
    gaps = [] if results else [Gap("acceptance", "the workspace has no port, build or contract")]
    for result in results:
        one = result.result
        lines.append(PortStanding(one.port, one.structure, one.acceptance, one.closed, one.total))
        remedy = f"`portkernel acceptance {one.port}` lists all that is left."
        if result.status == "blocked":
            message = result.findings[0].message
            findings.append(Finding("port_blocked", "blocker", one.port, message, remedy))
        elif result.status == "not_checked":
            gaps.append(Gap(f"all of {one.port}", remedy.rstrip(".")))
        else:
            gaps += result.coverage.not_examined
    inputs = {name: sha for result in results for name, sha in result.meta.inputs.items()}
    scope = f"the contracts of {counted(len(lines), 'port')}, as reviewed in MAME"
    coverage = Coverage(scope, (), tuple(dict.fromkeys((*gaps, BEYOND))))
    return with_receipts(conclude(Overview(tuple(lines)), findings, coverage, inputs), _CONTROLS)
