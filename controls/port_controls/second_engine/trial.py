"""One whole trial: port a fighter, and judge what comes of it."""

from collections import Counter
from collections.abc import Mapping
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
from port_controls.second_engine.porter.port_files import PortFiles
from port_controls.second_engine.porter.question import Grade
from port_controls.second_engine.porter.run import Port

Verdict = Literal["right", "unplayed", "refused", "wrong"]  # unplayed: the audit found no fault


@frozen
class Judgement:
    audit: Audit
    played: Mapping[str, Comparison]  # "fighter" and "cast", or nothing if MAME was not run

    @property
    def faults(self) -> list[str]:
        return [
            *(f"linker: {fault}" for fault in self.audit.faults),
            *(f"{who}: {fault}" for who, one in self.played.items() for fault in one.faults),
        ]


@frozen
class Outcome:
    config_lines: int
    declared_lines: int  # those of them that are in port.toml
    findings: Counter[tuple[str, Grade | None]]  # by code and grade
    left_open: tuple[Finding, ...]
    causes: tuple[str, ...]  # the features that those findings name
    judgement: Judgement | None  # None if nothing was built

    @property
    def verdict(self) -> Verdict:
        if self.judgement is None:
            return "refused"
        if self.judgement.faults:
            return "wrong"
        return "right" if self.judgement.played else "unplayed"

    def graded(self, grade: Grade) -> int:
        return sum(count for (_, given), count in self.findings.items() if given == grade)


def _judge(files: PortFiles, plan: Plan, built: Path, *, play: bool) -> Judgement:
    pair = files.pair
    played = {}
    if play:
        played["fighter"] = fights.fighter(pair, files.archive(pair.donor), built)
        played["cast"] = fights.cast(pair, files.archive(pair.host), built)
    return Judgement(audit(pair, plan, load_image(built).program), played)


def outcome_of(files: PortFiles, port: Port, *, play: bool = True) -> Outcome:
    named = {cause for finding in port.left_open for cause in causes(files.pair, finding)}
    return Outcome(
        files.config_lines,
        files.declared_lines,
        Counter((finding.code, grade) for finding, grade in port.asked.items()),
        port.left_open,
        tuple(sorted(named)),
        _judge(files, port.plan, port.out, play=play) if port.out else None,
    )
