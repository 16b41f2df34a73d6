"""Everything that blocks one port, gathered from its pins, its config, its build and its lanes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import attrs

from port.core.errors import PortError
from port.core.progress import stage, tracked
from port.core.result import Coverage, Finding, Gap, Result, Status, conclude
from port.core.words import some
from port.ops.check import check
from port.ops.context.makeup import Makeup, chosen_ports, makeup_of
from port.ops.context.model import Blocker, BuildState, Effort
from port.ops.context.pins import FAILED, set_pin
from port.ops.context.text import clip
from port.plan.config import BUILDS
from port.plan.report import BuildCheck
from port.records import builds
from port.records.acceptance.judge import judge
from port.records.acceptance.model import Acceptance, contract_path
from port.records.desk import desk_of
from port.records.workspace import Workspace

_ALIKE = 3  # more findings of one code than this are told as one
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
    makeup: Makeup
    build: BuildState
    judged: Result[Acceptance]
    blockers: tuple[Blocker, ...]  # the smallest first
    doubts: tuple[Finding, ...]  # they do not block it, but some keep it from passing
    gaps: tuple[Gap, ...]

    @property
    def port(self) -> str:
        return self.makeup.port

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


def state_of(workspace: Workspace, port: str) -> PortState:
    return desk_of(workspace).once(("state", port), lambda: _Inquiry(workspace, port).state())


class _Inquiry:
    def __init__(self, workspace: Workspace, port: str) -> None:
        self._workspace, self._files = workspace, desk_of(workspace).files
        self._judged = judge(workspace, port, self._files)
        self._makeup = makeup_of(workspace, port)
        self._blockers: list[Blocker] = []
        self._doubts: list[Finding] = []
        self._gaps: list[Gap] = []

    def state(self) -> PortState:
        loadable = self._pins()
        build, receipt = self._build()
        self._config(loadable, receipt if build == "current" else None)
        self._acceptance(build)
        found = smallest_first(self._blockers), tuple(self._doubts), tuple(self._gaps)
        return PortState(self._makeup, build, self._judged, *found)

    def _block(self, effort: Effort, finding: Finding, places: Sequence[str] = ()) -> None:
        told = clip(finding.message, 500), clip(finding.next, 500)
        for part in _runs_of([clip(place, 200) for place in places or [finding.place]]):
            self._blockers.append(Blocker(self._makeup.port, effort, finding.code, part, *told))

    def _say(self, effort: Effort, code: str, place: str, message: str, remedy: str) -> None:
        self._block(effort, Finding(code, "blocker", place, message, remedy))

    def _pins(self) -> bool:
        """Whether every set can be loaded."""
        pins = [set_pin(self._workspace, name) for name in self._makeup.sets]
        for pin in pins:
            if pin.state in FAILED:
                remedy = f"Put the pinned set back, or correct [sets.{pin.name}] in port.toml."
                self._say("restore", f"set_{pin.state}", pin.name, pin.why or "", remedy)
            elif pin.state != "intact":
                self._gaps.append(Gap(f"the set {pin.name}", pin.why or ""))
        return all(pin.state in ("intact", "unpinned") for pin in pins)

    def _build(self) -> tuple[BuildState, builds.BuildReceipt | None]:
        port, build = self._makeup.port, self._makeup.build
        if build is None:
            if self._makeup.rivals:
                message = f"{some(self._makeup.rivals)} all carry it, and none is named as its own."
                remedy = f'Add candidate = "BUILD" to {contract_path(port)}.'
                self._say("edit", "build_ambiguous", port, message, remedy)
            elif not (self._makeup.contract and self._makeup.contract.candidate):
                remedy = "Write it."
                if port in self._workspace.ports:
                    remedy += f" `portkernel measure {port}` says what it will have to settle."
                place = f"{BUILDS}/{port}.toml"
                self._say("edit", "config_missing", place, "It has no build config.", remedy)
            return "none", None
        remedy = f"Run `portkernel build {build}`."
        try:
            receipt = builds.read_build_receipt(self._files, build)
        except PortError as error:
            self._say("build", "build_missing", build, error.cause, remedy)
            return "missing", None
        if receipt is None:
            self._say("build", "build_missing", build, "It has never been built.", remedy)
            return "missing", None
        changes = builds.stale_inputs(self._workspace, self._files, receipt)
        if changes := [*changes, *builds.stale_outputs(self._files, receipt)]:
            self._say(
                "build", "build_stale", build, f"Since it was built: {some(changes)}.", remedy
            )
        return "stale" if changes else "current", receipt

    def _config(self, loadable: bool, current: builds.BuildReceipt | None) -> None:
        """Planned even if the build is current: the ledger may have given its space away."""
        build, config = self._makeup.build, self._makeup.config
        if build is None:
            return
        path = f"{BUILDS}/{build}.toml"
        if not (loadable or isinstance(config, PortError)):
            self._gaps.append(Gap(f"the plan of {build}", "one of its sets cannot be loaded"))
            return
        stage(f"planning {build}")
        try:
            planned = desk_of(self._workspace).once(
                ("plan", build), lambda: _verdict(check(self._workspace, build))
            )
        except PortError as error:
            self._say("edit", "config_invalid", path, error.cause, error.remedy or "Correct it.")
            return
        for alike in _grouped(f for f in planned.findings if f.severity == "blocker").values():
            if len(alike) <= _ALIKE:
                for finding in alike:
                    self._block("edit", finding)
                continue
            message = f"Checking {build} lists all {len(alike):,}. The first: {alike[0].message}"
            self._block("edit", attrs.evolve(alike[0], message=message), [f.place for f in alike])
        reviews = [finding for finding in planned.findings if finding.severity == "review"]
        gaps = [gap for gap in planned.coverage.not_examined if gap.needed]
        if current:  # it assembled the code, which planning cannot, and so settled some of these
            reviews = [f for f in reviews if f.code in {left.code for left in current.findings}]
            gaps = [gap for gap in gaps if gap.what in {left.what for left in current.not_checked}]
        self._doubts += reviews
        self._gaps += gaps

    def _acceptance(self, build: BuildState) -> None:
        judged, own = self._judged.result, self._makeup.build
        lanes = {f"lane_{lane.state} {lane.id}": lane for lane in judged.lanes}
        # What is wrong with the candidate has been said, if it is this build's or there is none.
        unbuilt = {"config_missing", "build_ambiguous"} & by_code(self._blockers).keys()
        ours = judged.candidate.build == own or judged.candidate.path is None
        said = unbuilt or (ours and build in ("stale", "missing"))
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
            self._block(_EFFORTS[code], first, [finding.place for finding in found])
        self._gaps += (gap for gap in self._judged.coverage.not_examined if gap.needed)


def _verdict(planned: Result[BuildCheck]) -> Result[None]:
    """Without the plan, which holds its ROMs in memory."""
    return conclude(None, planned.findings, planned.coverage, {})


def _grouped(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.code, []).append(finding)
    return groups


def _runs_of(places: Sequence[str]) -> Iterator[tuple[str, ...]]:
    start = size = 0
    for end, place in enumerate(places):
        if size + len(place) > _PLACES_BYTES:
            yield tuple(places[start:end])
            start, size = end, 0
        size += len(place) + 3
    yield tuple(places[start:])
