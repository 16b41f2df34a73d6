"""Summarise the ports: a line for each, or one port's blockers, brief or lanes."""

from collections import Counter

import attrs

from port.core.errors import ArgumentError
from port.core.result import Finding, Listing, Result, conclude
from port.core.words import counted, some
from port.evidence.acceptance.model import EvidenceLine, LaneLine
from port.ops.context.acceptance import accept
from port.ops.context.model import Blockers, Brief, Harness, LaneRow, Matrix, Observation
from port.ops.context.notes import notes_of
from port.ops.context.port_parts import chosen_ports
from port.ops.context.state import PortState, by_code, smallest_first, state_of, states_of
from port.ops.context.text import clip
from port.ops.context.verdict import about_ports, port_line, shortened
from port.ops.support.declare import context_tool, with_receipts
from port.workspace.names import spelled
from port.workspace.port_toml import Workspace

_WORST_FIRST = ("blocked", "not_checked", "pass")


@context_tool("ports")
def harness_snapshot(workspace: Workspace) -> Result[Harness]:
    """Every port's state now, a line each. Start here."""
    states = states_of(workspace)
    lines = sorted(map(port_line, states), key=lambda line: _WORST_FIRST.index(line.status))
    count = Counter(line.status for line in lines)
    record = Harness(count["blocked"], count["not_checked"], count["pass"], Listing.of(lines))
    return about_ports(record, states)


@context_tool("blockers")
def blocker_summary(workspace: Workspace, port: str | None = None) -> Result[Blockers]:
    """What still blocks a port, the smallest first: its pins, config, build and lanes.

    Args:
        port: Default: all.
    """
    states = states_of(workspace, port)
    found = smallest_first(blocker for state in states for blocker in state.blockers)
    counts = by_code(found)
    return about_ports(Blockers(sum(counts.values()), counts, Listing.of(found)), states)


@context_tool()
def port_brief(workspace: Workspace, port: str) -> Result[Brief]:
    """What a port's candidate is, what people saw of it, and what blocks it."""
    state = state_of(workspace, *chosen_ports(workspace, port))
    parts, judged, port = state.parts, state.judged.result, state.parts.port
    stale = (note.id for note in notes_of(workspace).values() if note.stale and port in note.ports)
    why = judged.candidate.why_unknown
    record = Brief(
        port=port,
        what=clip(parts.what, 200),
        mission=clip(parts.contract.mission, 300) if parts.contract else "",
        build=parts.build,
        build_state=state.build,
        candidate=attrs.evolve(judged.candidate, why_unknown=why and clip(why, 200)),
        closed=judged.closed,
        lanes=judged.total,
        blocked_by=by_code(state.blockers),
        blockers=state.blockers,
        observed=observed(state),
        stale_notes=tuple(stale),
    )
    return about_ports(record, [state])


def observed(state: PortState) -> tuple[Observation, ...]:
    """Failures first."""
    seen = (lane for lane in state.judged.result.lanes if lane.state in ("rejected", "closed"))
    ordered = sorted(seen, key=lambda lane: lane.state == "closed")
    return tuple(Observation(lane.id, lane.state, clip(lane.why, 240)) for lane in ordered)


@context_tool("lanes")
def evidence_matrix(workspace: Workspace, port: str, *, lane: str | None = None) -> Result[Matrix]:
    """Each lane of a port's contract. The list `evidence` says why each run counts or not."""
    result = accept(workspace, port)
    judged, port = result.result, result.result.port
    lane = lane and spelled(lane, (one.id for one in judged.lanes), "lane")
    lanes = [one for one in judged.lanes if lane in (None, one.id)]
    if lane is not None and not lanes:
        known = some([one.id for one in judged.lanes], 12)
        raise ArgumentError(f"{port} has no lane {lane[:80]!r}", f"Its lanes: {known or 'none'}.")
    evidence: dict[str, list[EvidenceLine]] = {one.id: [] for one in lanes}
    for line in judged.evidence:
        if line.lane in evidence:
            texts = {key: getattr(line, key) for key in ("why", "saw", "reviewer")}
            short = {key: clip(text, 400) for key, text in texts.items() if text}
            evidence[line.lane].append(attrs.evolve(line, **short))  # type: ignore[arg-type]
    record = Matrix(
        port,
        judged.structure,
        judged.acceptance,
        dict(Counter(one.state for one in judged.lanes)),
        Listing.of(_row(one, evidence[one.id]) for one in lanes),
        Listing.of(line for lines in evidence.values() for line in lines),
    )
    of_lanes = {f"lane_{one.state}" for one in judged.lanes}
    findings = [shortened(finding) for finding in result.findings if finding.code not in of_lanes]
    if left := judged.total - judged.closed:
        message = f"{counted(left, 'lane is', 'lanes are')} not closed."
        findings.append(Finding("lanes_open", "blocker", port, message, "See blocker_summary."))
    answer = conclude(record, findings, result.coverage, {})
    return with_receipts(attrs.evolve(answer, meta=result.meta), ("acceptance",))


def _row(lane: LaneLine, evidence: list[EvidenceLine]) -> LaneRow:
    classes = {line.run: line.evidence_class for line in evidence}
    texts = clip(lane.expect, 300), clip(lane.why, 300)
    return LaneRow(lane.id, lane.state, *texts, lane.run, classes.get(lane.run or ""), len(classes))
