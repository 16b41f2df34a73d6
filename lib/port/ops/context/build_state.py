"""Check that a port's build is current, against port.toml, the files and a fresh plan."""

from collections.abc import Iterator

import attrs

from port.core.errors import PortError
from port.core.progress import stage
from port.core.result import Finding, Gap
from port.core.words import some
from port.evidence.acceptance.model import contract_path
from port.fighters.lookup import fighter_id
from port.ops.context.model import BuildState, Effort
from port.ops.context.port_parts import PortParts
from port.plan.check import PlanSummary, check_config
from port.plan.config.build import BUILDS, BuildConfig
from port.plan.config.fighter import FighterEntry
from port.plan.load import load_inputs
from port.workspace import build_receipts
from port.workspace.allocations import ledger_path, read_ledger
from port.workspace.port_toml import Workspace, remembered
from port.workspace.sealed import RESTORE


class BuildStateCheck:
    """`loadable` says whether every set of the port can be loaded."""

    def __init__(self, workspace: Workspace, parts: PortParts, loadable: bool) -> None:
        self._workspace, self._files, self._parts = workspace, workspace.files(), parts
        self.state: BuildState = "none"
        self.blockers: list[tuple[Effort, Finding]] = []
        self.gaps: list[Gap] = []
        if (build := parts.build) is None:
            self._without_build()
            return
        planned, receipt = self._plan(build, loadable), self._receipt(build)
        if receipt:
            self.state = self._compare(build, receipt, planned, loadable)
        if planned:
            self._left_open(planned, receipt if self.state == "current" else None)

    def _say(self, effort: Effort, code: str, place: str, message: str, remedy: str) -> None:
        self.blockers.append((effort, Finding(code, "blocker", place, message, remedy)))

    def _without_build(self) -> None:
        parts, port = self._parts, self._parts.port
        declared = port in self._workspace.ports
        if parts.rivals:
            message = f"{some(parts.rivals)} could each be its build, and none is named."
            remedy = f'Put candidate = "BUILD" in {contract_path(port)}.'
            self._say("edit", "build_ambiguous", port, message, remedy)
        elif parts.contract and parts.contract.candidate:
            why = "no build of this workspace wrote it"
            why += f", so nothing shows that it has the fighter of [ports.{port}]" * declared
            self.gaps.append(Gap(f"how the candidate of {port} was made", why, needed=declared))
        else:
            remedy = "Write it."
            remedy += f" `portkernel measure {port}` says what it will have to settle." * declared
            path = f"{BUILDS}/{port}.toml"
            self._say("edit", "config_missing", path, "It has no build config.", remedy)

    def _plan(self, build: str, loadable: bool) -> PlanSummary | None:
        workspace, config, path = self._workspace, self._parts.config, f"{BUILDS}/{build}.toml"
        if config is None:
            message = f"{build} was built, but its config is not there."
            remedy = (
                f"Put it there. If it was renamed, delete {build_receipts.receipt_path(build)}."
            )
            self._say("edit", "config_missing", path, message, remedy)
            return None
        if isinstance(config, BuildConfig):
            try:
                read_ledger(workspace.root, config.ledger_name)
            except PortError as error:
                place = str(ledger_path(config.ledger_name))
                self._say("restore", "claims_unreadable", place, error.cause, RESTORE)
                return None
            if not loadable:
                self.gaps.append(Gap(f"the plan of {build}", "one of its sets cannot be loaded"))
                return None
        stage(f"planning {build}")
        try:
            planned = plan_of(workspace, build)
        except PortError as error:
            self._say("edit", "config_invalid", path, error.cause, error.remedy or "Correct it.")
            return None
        if isinstance(config, BuildConfig):
            found = config_mismatches(workspace, self._parts.port, build, config)
            self.blockers += (("edit", finding) for finding in found)
        return planned

    def _receipt(self, build: str) -> build_receipts.BuildReceipt | None:
        receipt, why = None, "It has never been built."
        try:
            receipt = build_receipts.read_build_receipt(self._files, build)
        except PortError as error:
            why = error.cause
        if receipt is None:
            self.state = "missing"
            self._say("build", "build_missing", build, why, f"Run `portkernel build {build}`.")
        return receipt

    def _compare(
        self,
        build: str,
        receipt: build_receipts.BuildReceipt,
        planned: PlanSummary | None,
        loadable: bool,
    ) -> BuildState:
        altered = list(self._altered_sets(receipt)) if loadable else []
        self.blockers += (("restore", finding) for finding in altered)
        outputs = build_receipts.stale_outputs(self._files, receipt)
        changes = [*build_receipts.stale_inputs(self._workspace, self._files, receipt), *outputs]
        if planned and not (changes or altered):
            changes += self._replanned(receipt, planned)
        for path in build_receipts.unreadable_sources(self._workspace, receipt):
            self.gaps.append(Gap(f"{path}, which {build} read", "the server may not read it"))
        if changes:
            remedy = receipt.rebuild
            if any("symbolic link" in change for change in changes):
                remedy = "Put the real file or folder there: a build follows no link."
            message = f"Since it was built: {some(list(dict.fromkeys(changes)))}."
            self._say("build", "build_stale", build, message, remedy)
        return "stale" if changes or altered else "current"

    def _altered_sets(self, receipt: build_receipts.BuildReceipt) -> Iterator[Finding]:
        """Find sets whose files differ from the receipt's. A pin covers only the program."""
        for name in filter(receipt.sets.__contains__, self._parts.sets):
            if changes := build_receipts.changed_files(
                self._workspace.rom(name), receipt.sets[name]
            ):
                message = f"It is not the set that {receipt.build} was built from: {some(changes)}."
                remedy = f"Put that set back, or `portkernel build {receipt.build} --accept-sets`."
                yield Finding("set_altered", "blocker", name, message, remedy)

    def _replanned(self, receipt: build_receipts.BuildReceipt, planned: PlanSummary) -> list[str]:
        """Find changes that no pin shows, such as another plugin or version of portkernel."""
        if receipt.steps or (receipt.objects and planned.sha256 is None):
            return self._unrepeatable(receipt)
        if planned.sha256 is None:
            return ["its config can no longer be built"]
        return ["planning its config gives other bytes"] * (planned.sha256 != receipt.plan_sha256)

    def _unrepeatable(self, receipt: build_receipts.BuildReceipt) -> list[str]:
        """For a build with source or steps, which cannot be replanned: compare its inputs."""
        if receipt.kernel != build_receipts.kernel_sha256():
            return [f"portkernel has changed (it was {receipt.version})"]
        what = f"whether {receipt.build} would be built the same today"
        if receipt.unpinned_steps:
            why = f"no file holds {some(receipt.unpinned_steps)} as it ran; build from a script"
            self.gaps.append(Gap(what, why))
        else:
            part = "runs your own steps" if receipt.steps else "assembles its source"
            why = f"only a build {part}; the files that it read were compared"
            self.gaps.append(Gap(what, why, needed=False))
        return [
            f"the plugin's facts or the hints for {name} have changed"
            for name, read in receipt.sets.items()
            if build_receipts.facts_sha256(self._workspace.rom(name)) != read.facts
        ]

    def _left_open(self, planned: PlanSummary, current: build_receipts.BuildReceipt | None) -> None:
        reviews = [finding for finding in planned.check.findings if finding.severity == "review"]
        gaps = [gap for gap in planned.check.coverage.not_examined if gap.needed]
        if current and (current.objects or current.steps):
            # It planned more than can be planned here, so it settled some things and met others.
            reviews = []
            gaps = [gap for gap in gaps if gap.what in current.left_open]
            told, why = {gap.what for gap in gaps}, f"building {current.build} left it open"
            gaps += (Gap(what, why) for what in current.left_open if what not in told)
        stops = [one for one in planned.check.findings if one.severity == "blocker"]
        self.blockers += (("edit", one) for one in (*stops, *map(as_blocker, reviews)))
        self.gaps += gaps


def as_blocker(review: Finding) -> Finding:
    return attrs.evolve(review, severity="blocker", message=f"Open review: {review.message}")


@remembered
def plan_of(workspace: Workspace, build: str) -> PlanSummary:
    return check_config(load_inputs(workspace, build))


def config_mismatches(
    workspace: Workspace, port: str, build: str, config: BuildConfig
) -> Iterator[Finding]:
    """Where it disagrees with the port's entry in port.toml.

    It loads the sets, since a fighter may be named in one place and numbered in the other.
    """
    if (entry := workspace.ports.get(port)) is None:
        return
    path = f"{BUILDS}/{build}.toml"

    def is_same(rom: str, one: int | str | None, other: int | str) -> bool:
        if one is None or one == other:
            return one == other
        try:
            loaded = workspace.rom(rom)
            return fighter_id(loaded, one) == fighter_id(loaded, other)
        except PortError:
            return False

    def seat(one: FighterEntry) -> int | str | None:
        return one.id if one.replace is None else one.replace

    # The host may be a hack of the port's, as a base for further work.
    hosted = entry.host in workspace.lineage(config.host)
    ours = (one for one in config.fighters.values() if hosted and one.donor == entry.donor)
    carried = [one for one in ours if is_same(entry.donor, one.fighter, entry.fighter)]
    if not carried:
        yield Finding(
            "fighter_not_carried",
            "blocker",
            path,
            f"None of its fighters is the one that [ports.{port}] moves to {entry.host}.",
            f'Add [fighters.{port}] with port = "{port}". If the config brings the fighter by '
            f"other means, drop [ports.{port}].",
        )
        return
    wanted = entry.host_id
    if wanted is not None and not any(is_same(config.host, seat(c), wanted) for c in carried):
        message = f"It gives the fighter another id than host_id in [ports.{port}]."
        yield Finding("port_differs", "blocker", path, message, "Make the two agree.")
    board = config.board or workspace.rom(config.host).image.board
    if entry.board not in (None, board):
        message = f"It builds for {board}, and [ports.{port}] is for {entry.board}."
        remedy = f'Put board = "{entry.board}" at the top of the config, or change the port\'s.'
        yield Finding("port_differs", "blocker", path, message, remedy)
