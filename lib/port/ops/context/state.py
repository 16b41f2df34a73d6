"""Collect all that blocks one port, from its pins, config, build and lanes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import attrs

from port.core.progress import tracked
from port.core.result import Coverage, Finding, Gap, Result, Status, conclude
from port.evidence.acceptance.judge import PUT_BACK, judge
from port.evidence.acceptance.model import Acceptance
from port.ops.context.build_state import BuildStateCheck
from port.ops.context.model import Blocker, BuildState, Effort
from port.ops.context.pins import FAILED, set_pin
from port.ops.context.port_parts import PortParts, chosen_ports, parts_of
from port.ops.context.text import clip
from port.workspace.port_toml import Workspace, remembered

_PLACES_BYTES = 700  # of one blocker; the rest go in another
_EFFORTS: dict[str, Effort] = {  # of what judging the lanes finds
    "ledger_damaged": "restore",
    "candidate_unknown": "build",
    "candidate_replaced": "build",
    "candidate_outdated": "build",
    "lane_awaits_review": "review",
    "lane_open": "run",
    "lane_reopened": "run",
    "lane_rejected": "debug",
}


@attrs.frozen
class PortState:
    parts: PortParts
    build: BuildState
    judged: Result[Acceptance]
    blockers: tuple[Blocker, ...]  # the smallest first
    doubts: tuple[Finding, ...]  # they do not block it, but some keep it from passing
    gaps: tuple[Gap, ...]

    @property
    def port(self) -> str:
        return self.parts.port

    @property
    def checked(self) -> str:
        """What a verdict on it covers, and no more."""
        return "pins, config, build and reviewed lanes" if self.parts.build else "reviewed lanes"

    @property
    def status(self) -> Status:
        if self.blockers:
            return "blocked"
        return conclude(None, self.doubts, Coverage("", (), self.gaps), {}).status


def by_code(blockers: Iterable[Blocker]) -> dict[str, int]:
    return dict(Counter(one.code for one in blockers for _ in one.places))


def smallest_first(blockers: Iterable[Blocker]) -> tuple[Blocker, ...]:
    return tuple(sorted(blockers, key=lambda b: (get_args(Effort).index(b.effort), len(b.places))))


def states_of(workspace: Workspace, port: str | None = None) -> list[PortState]:
    return [state_of(workspace, n) for n in tracked("judging ports", chosen_ports(workspace, port))]


@remembered
def state_of(workspace: Workspace, port: str) -> PortState:
    return _StateCollector(workspace, port).state()


class _StateCollector:
    def __init__(self, workspace: Workspace, port: str) -> None:
        self._workspace = workspace
        self._judged = judge(workspace, port, workspace.files())
        self._parts = parts_of(workspace, port)
        self._blockers: list[Blocker] = []
        self._doubts: list[Finding] = []
        self._gaps: list[Gap] = []

    def state(self) -> PortState:
        loadable = self._pins()
        making = BuildStateCheck(self._workspace, self._parts, loadable)
        for effort, finding in making.blockers:
            self._block(effort, finding)
        self._gaps += making.gaps
        self._acceptance(making.state)
        found = smallest_first(self._blockers), tuple(self._doubts), tuple(self._gaps)
        return PortState(self._parts, making.state, self._judged, *found)

    def _block(self, effort: Effort, finding: Finding, places: Sequence[str] = ()) -> None:
        told = finding.message, finding.next
        for part in _runs_of([clip(place, 200) for place in places or [finding.place]]):
            self._blockers.append(Blocker(self._parts.port, effort, finding.code, part, *told))

    def _pins(self) -> bool:
        """Whether every set can be loaded."""
        pins = [set_pin(self._workspace, name, True) for name in self._parts.sets]
        for pin in pins:
            if pin.state in FAILED:
                remedy = f"Put the pinned set back, or correct [sets.{pin.name}] in port.toml."
                found = Finding(f"set_{pin.state}", "blocker", pin.name, pin.why or "", remedy)
                self._block("restore", found)
            elif pin.state != "intact":
                self._gaps.append(Gap(f"the set {pin.name}", pin.why or ""))
        return all(pin.state in ("intact", "unpinned") for pin in pins)

    def _acceptance(self, build: BuildState) -> None:
        judged = self._judged.result
        lanes = {f"lane_{lane.state} {lane.id}": lane for lane in judged.lanes}
        # What is wrong with the candidate has been said, if its build is wrong or there is none.
        unbuilt = {"config_missing", "build_ambiguous"} & by_code(self._blockers).keys()
        said = unbuilt or build in ("stale", "missing")
        alike: dict[tuple[str, str], list[Finding]] = {}
        for finding in self._judged.findings:
            if finding.severity != "blocker":
                self._doubts.append(finding)
            elif lane := lanes.get(f"{finding.code} {finding.place}"):
                alike.setdefault((finding.code, lane.why), []).append(finding)
            elif not (said and _EFFORTS.get(finding.code) == "build"):
                self._block(_EFFORTS.get(finding.code, "edit"), finding)
        for (code, why), found in alike.items():
            first = attrs.evolve(found[0], message=f"{why}.") if found[1:] else found[0]
            effort = "restore" if first.next == PUT_BACK else _EFFORTS[code]
            if judged.structure == "PASS" or "ledger_damaged" not in by_code(self._blockers):
                self._block(effort, first, [finding.place for finding in found])
        self._gaps += (gap for gap in self._judged.coverage.not_examined if gap.needed)


def _runs_of(places: Sequence[str]) -> Iterator[tuple[str, ...]]:
    start = size = 0
    for end, place in enumerate(places):
        if size + len(place) > _PLACES_BYTES:
            yield tuple(places[start:end])
            start, size = end, 0
        size += len(place) + 3
    yield tuple(places[start:])
