"""Print what blocks each port."""

from collections.abc import Sequence

from port.core.result import Result
from port.ops.context.model import Blockers, PortLine
from port.views.result import show_findings, show_verdict
from port.views.screen import Screen, verdict
from port.views.words import sentence


def show_status(screen: Screen, result: Result[Blockers], lines: Sequence[PortLine]) -> None:
    for number, line in enumerate(lines):
        if number:
            screen.line()
        screen.say((line.port, "bold"), "  ", verdict(line.status), f"  {line.line}")
        own = (blocker for blocker in result.result.blockers if blocker.port == line.port)
        for step, one in enumerate(own, 1):
            places = ", ".join(one.places)
            screen.say(f"{step}. ", (one.effort, "cyan"), f" {one.code}: {places}", indent=2)
            screen.say(sentence(one.message), indent=5)
            screen.say(("Next: ", "dim"), one.next, indent=5)
    show_findings(screen, [finding for finding in result.findings if finding.severity != "blocker"])
    show_verdict(screen, result)
