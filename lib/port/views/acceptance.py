"""Print a port's acceptance, with every lane."""

from port.core.result import Result
from port.core.words import counted
from port.evidence.acceptance.model import Acceptance
from port.views.result import show_findings, show_verdict
from port.views.screen import Screen

_WORST_FIRST = ("rejected", "awaits_review", "reopened", "open", "closed")


def verdicts(one: Acceptance) -> str:
    closed = f"{one.closed} of {counted(one.total, 'lane')} closed"
    return f"structure: {one.structure}   acceptance: {one.acceptance}   {closed}"


def show_acceptance(screen: Screen, result: Result[Acceptance]) -> None:
    one = result.result
    screen.line(verdicts(one))
    if one.candidate.sha256:
        screen.line(f"candidate: {one.candidate.sha256}  {one.candidate.path}")
    if one.contract_sha256:
        screen.line(f"contract:  {one.contract_sha256}")
    remedies = {f.place: f.next for f in result.findings if f.code.startswith("lane_")}
    for state in _WORST_FIRST:
        if lanes := [lane for lane in one.lanes if lane.state == state]:
            screen.heading(f"{state.replace('_', ' ').capitalize()} ({len(lanes)})")
            # With no run to speak of, what is expected says more.
            screen.pairs((lane.id, lane.why if lane.run else lane.expect) for lane in lanes)
            if remedy := remedies.get(lanes[0].id):
                screen.say(("Next: ", "dim"), remedy, indent=2)
    show_findings(screen, [f for f in result.findings if not f.code.startswith("lane_")])
    show_verdict(screen, result)
