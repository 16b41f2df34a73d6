"""One whole trial: port a fighter, and judge what comes of it."""

from collections import Counter
from pathlib import Path
from typing import Literal

from attrs import frozen

from port.boards.load import load_image
from port.core.result import Finding
from port.plan.model import Plan
from port_controls.second_engine.judge import fights
from port_controls.second_engine.judge.audit import Audit, audit
from port_controls.second_engine.judge.causes import causes
from port_controls.second_engine.judge.play import Comparison
from port_controls.second_engine.porter.desk import Desk
from port_controls.second_engine.porter.question import Grade
from port_controls.second_engine.porter.run import Port

Verdict = Literal["right", "refused", "wrong"]


@frozen
class Judgement:
    audit: Audit
    fighter: Comparison
    cast: Comparison

    @property
    def faults(self) -> list[str]:
        return [
            *(f"linker: {fault}" for fault in self.audit.faults),
            *(f"fighter: {fault}" for fault in self.fighter.faults),
            *(f"cast: {fault}" for fault in self.cast.faults),
        ]


@frozen
class Outcome:
    config_lines: int
    findings: Counter[tuple[str, Grade | None]]  # by code and grade
    left_open: tuple[Finding, ...]
    causes: tuple[str, ...]  # the features that those findings name
    judgement: Judgement | None  # None if nothing was built

    @property
    def verdict(self) -> Verdict:
        if self.judgement is None:
            return "refused"
        return "wrong" if self.judgement.faults else "right"

    def graded(self, grade: Grade) -> int:
        return sum(count for (_, given), count in self.findings.items() if given == grade)


def _judge(desk: Desk, plan: Plan, built: Path) -> Judgement:
    pair = desk.pair
    return Judgement(
        audit(pair, plan, load_image(built).program),
        fights.fighter(pair, desk.archive(pair.donor), built),
        fights.cast(pair, desk.archive(pair.host), built),
    )


def outcome_of(desk: Desk, port: Port) -> Outcome:
    named = {cause for finding in port.left_open for cause in causes(desk.pair, finding)}
    return Outcome(
        desk.config_lines,
        Counter((finding.code, grade) for finding, grade in port.asked.items()),
        port.left_open,
        tuple(sorted(named)),
        _judge(desk, port.plan, port.out) if port.out else None,
    )
