"""Give a context answer its status, so that no answer about a blocked port passes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.words import counted, some
from port.ops.context.model import Blocker, PortLine
from port.ops.context.state import PortState, by_code
from port.ops.context.text import clip
from port.ops.support.declare import with_receipts

T = TypeVar("T")
_MOST_GAPS = 3


def port_line(state: PortState) -> PortLine:
    judged, counts = state.judged.result, by_code(state.blockers)
    parts = [f"{judged.closed} of {counted(judged.total, 'lane')} closed"] * bool(judged.total)
    parts += [f"build {state.build}"] * (state.build == "current")
    if counts:
        causes = [f"{code} x{n}" if n > 1 else code for code, n in counts.items()]
        parts.append(f"blocked by {some(causes, 12)}")
    elif state.status != "pass":
        open_ = [*(g.what for g in state.gaps if g.needed), *(f.code for f in state.doubts)]
        parts.append(f"not checked: {some(list(dict.fromkeys(open_)), 3)}")
    elif state.gaps:
        parts.append(f"not examined: {some([gap.what for gap in state.gaps], 2)}")
    return PortLine(state.port, state.status, sum(counts.values()), clip("; ".join(parts), 400))


def blocked(states: Sequence[PortState]) -> Iterator[Finding]:
    """One finding for all the blocked ports, to leave room for the answer."""
    if stuck := [state for state in states if state.blockers]:
        total = sum(sum(by_code(state.blockers).values()) for state in stuck)
        place, message = some([state.port for state in stuck]), f"{counted(total, 'blocker')} now."
        yield Finding("port_blocked", "blocker", place, message, "blocker_summary lists them.")


def gaps_of(states: Sequence[PortState]) -> tuple[Gap, ...]:
    """First those that keep a port from passing. Of several ports, only a few."""
    every = dict.fromkeys(gap for state in states for gap in state.gaps)
    gaps = sorted(every, key=lambda gap: not gap.needed)
    if len(states) == 1:
        return tuple(gaps)
    if len(gaps) > _MOST_GAPS:
        rest = gaps[_MOST_GAPS - 1 :]
        gaps[_MOST_GAPS - 1 :] = [Gap(f"{len(rest)} more", "ask about each port", rest[0].needed)]
    return tuple(Gap(clip(gap.what, 100), clip(gap.why, 160), gap.needed) for gap in gaps)


def unsettled(states: Sequence[PortState]) -> tuple[Gap, ...]:
    """A gap for the ports that are not checked, so that the answer cannot pass."""
    ports = [state.port for state in states if state.status == "not_checked"]
    return (Gap(f"all of {some(ports)}", "blocker_summary says what is open"),) if ports else ()


def not_done(states: Sequence[PortState]) -> Iterator[Finding]:
    """Warn that a pass about files is not a pass of the port."""
    if ports := [state.port for state in states if state.status != "pass"]:
        message = "The port is NOT done. This answer is about files alone."
        yield Finding("port_not_done", "warning", some(ports), message, "See blocker_summary.")


def about_ports(record: T, states: Sequence[PortState]) -> Result[T]:
    """Wrap `record` in a result that has the status of these ports."""
    doubts = dict.fromkeys(doubt for state in states for doubt in state.doubts)
    gaps = gaps_of(states)
    if not states:
        gaps = (Gap("any port", "the workspace has no port, build config or contract"),)
    named = states[0].port if len(states) == 1 else counted(len(states), "port")
    alike = {state.checked for state in states}
    checked = alike.pop() if len(alike) == 1 else "reviewed lanes, and what builds there are,"
    coverage = Coverage(f"the {checked} of {named}", (), gaps)
    found = (*blocked(states), *doubts)
    planned = any(state.parts.build for state in states)
    behind = ("acceptance",) * bool(states) + ("build",) * planned
    return with_receipts(conclude(record, found, coverage, _candidate(states)), behind)


def as_finding(one: Blocker) -> Finding:
    return Finding(one.code, "blocker", some(one.places), one.message, one.next)


def shortened(finding: Finding) -> Finding:
    told = clip(finding.place, 120), clip(finding.message, 300), clip(finding.next, 200)
    return Finding(finding.code, finding.severity, *told)


def _candidate(states: Sequence[PortState]) -> Mapping[str, str]:
    found = states[0].judged.result.candidate if len(states) == 1 else None
    return {found.path: found.sha256} if found and found.path and found.sha256 else {}
