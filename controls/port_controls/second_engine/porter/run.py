"""Plan, answer what is open, and plan again, until nothing new can be answered. Then build."""

from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from port.build.run import assembled, build_set
from port.core.collector import collector_paused
from port.core.result import Finding
from port.plan.load import load_inputs
from port.plan.model import Plan
from port.plan.run import make_plan
from port_controls.second_engine.porter import moving, new_id
from port_controls.second_engine.porter.port_files import BUILD, PortFiles
from port_controls.second_engine.porter.question import Grade, NotOffered, Question

_ANSWERS = moving.ANSWERS | new_id.ANSWERS
_MOST_TURNS = 12


@frozen
class Port:
    plan: Plan
    out: Path | None  # None if the build was refused
    asked: dict[Finding, Grade | None]  # None for what was not answered
    left_open: tuple[Finding, ...]


@collector_paused()
def port(files: PortFiles) -> Port:
    asked: dict[Finding, Grade | None] = {}
    for _ in range(_MOST_TURNS):
        workspace = files.save()
        planned = make_plan(assembled(workspace, load_inputs(workspace, BUILD)))
        new = [finding for finding in _open(planned.findings) if finding not in asked]
        for finding in new:
            asked[finding] = answer(Question(finding, files))
        if not any(asked[finding] for finding in new):
            break
    # Even with findings open: it is the kernel that must refuse.
    built = build_set(workspace, BUILD)
    out = files.root / built.result.out if built.result.out else None
    return Port(planned.result, out, asked, _open(built.findings))


def answer(question: Question) -> Grade | None:
    """Write the truth's answer, if there is one and the finding offers its line."""
    try:
        return _ANSWERS.get(question.finding.code, lambda _: None)(question)
    except NotOffered:
        return None


def _open(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(finding for finding in findings if finding.severity in ("blocker", "review"))
