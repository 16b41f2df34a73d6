"""Build a config: plan it, then write its set, ledger and receipt together."""

import gc
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import attrs

from port.build import provenance
from port.build.background_analysis import working_ahead
from port.build.compose import compose, output_name
from port.build.deliver import Delivery, stage_set
from port.build.destination import output_path, refuse_namesake, spare_other_builds
from port.build.steps import OwnSteps, steps_left_out
from port.core.collector import collector_paused
from port.core.paths import path_inside
from port.core.read import Snapshot
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.version import VERSION
from port.core.words import counted
from port.ops.check import CONTROLS
from port.ops.support.declare import recording_loads, with_receipts
from port.plan.digest import plan_sha256
from port.plan.draft import Step
from port.plan.inputs import Inputs
from port.plan.load import find_config, load_inputs
from port.plan.model import Plan, SoundCall
from port.plan.run import make_plan
from port.store.allocations import ledger_lock, updated_text
from port.store.cache import Cache
from port.store.lock import locked
from port.store.transaction import sweep, together
from port.workspace import build_receipts
from port.workspace.allocations import LEDGERS, Ledger, claims_sha256, ledger_path, read_ledger
from port.workspace.argument_checks import checked
from port.workspace.build_receipts import BuildReceipt, BuiltFile, Companion
from port.workspace.files import Files
from port.workspace.port_toml import Workspace

_PATIENCE = 300.0  # seconds


@attrs.frozen
class Built:
    """Paths are from the workspace's folder, and so is `launch`."""

    build: str
    board: str
    written: bool  # if not, nothing was changed
    sound_calls: Listing[SoundCall]
    out: str | None = None
    set: str | None = None  # its name in MAME
    candidate_sha256: str | None = None  # of all its files
    program_sha256: str | None = None
    files: tuple[BuiltFile, ...] = ()
    companions: tuple[Companion, ...] = ()
    launch: str | None = None  # None if no stock emulator runs it
    ledger: str | None = None
    receipt: str | None = None


@attrs.frozen
class _Job:
    workspace: Workspace
    config: Snapshot
    inputs: Inputs
    steps: OwnSteps
    force: bool


@collector_paused()
@checked
def build_set(
    workspace: Workspace,
    config: str | os.PathLike[str],
    *,
    steps: Iterable[Step] = (),
    accept_sets: bool = False,
    drop_steps: bool = False,
    force: bool = False,
) -> Result[Built]:
    """Build the config with this id or path. A plan that is not whole writes nothing.

    Args:
        steps: Your own. Each takes the `Draft`, after the config's steps. They run a second time
            if another build changes the ledger meanwhile.
        accept_sets: Go on although a game's files are not MAME's, or the last build's.
        drop_steps: Go on with no steps although the last build had some.
        force: Replace another config's set, or a file that portkernel did not write.
    """
    workspace = recording_loads(workspace, [])
    build, file = find_config(workspace, config)
    last = build_receipts.last_receipt(Files(workspace.root), build)
    refuse_namesake(workspace.root, build, file.name, last)
    inputs = load_inputs(workspace, build, file)
    host = workspace.rom(inputs.config.host).image
    output_name(host, inputs.config.board or host.board)  # before the work that it would waste
    inputs = assembled(workspace, inputs)
    job, name = _Job(workspace, file, inputs, OwnSteps(steps), force), inputs.config.ledger_name

    # Planned before locking, so that a refusal leaves no trace and a long analysis blocks nobody.
    with working_ahead(workspace.root, inputs.config, workspace.rom(inputs.config.host)):
        planned = make_plan(inputs, job.steps.watched)
    if not accept_sets:
        provenance.refuse_bad_dumps(workspace, planned.result.sets, last)
    if last and not accept_sets:
        provenance.refuse_changed(workspace, planned.result.sets, last)
    if not drop_steps and (loss := steps_left_out(last, job.steps.watched)):
        return _refused(planned, loss)
    if not planned.result.complete:
        return _refused(planned)
    with ledger_lock(workspace.root, name):
        if (ledger := read_ledger(workspace.root, name)) != inputs.ledger:
            planned = make_plan(attrs.evolve(inputs, ledger=ledger), job.steps.watched)
        if not planned.result.complete:
            return _refused(planned)
        free_analyses(planned.result)
        # Builds with different ledgers may still share an output.
        with locked(
            path_inside(workspace.root, build_receipts.BUILD_RECEIPTS) / "outputs", _PATIENCE
        ):
            return _write(job, planned, ledger)


def assembled(workspace: Workspace, inputs: Inputs) -> Inputs:
    if not inputs.config.code:
        return inputs
    from port.build.assemble import objects_for

    return attrs.evolve(inputs, objects=objects_for(workspace, inputs.config))


def as_written(planned: Result[Plan]) -> tuple[list[Finding], list[Gap]]:
    """A verdict on writing is on having followed the plan, so it needs none of the plan's gaps."""
    gaps = [attrs.evolve(gap, needed=False) for gap in planned.coverage.not_examined]
    return list(planned.findings), gaps


def free_analyses(plan: Plan) -> None:
    """Before writing, which needs their memory. The cache gives them back cheaply."""
    for rom in (plan.host, *plan.sets.values()):
        if isinstance(rom.cache, Cache):
            rom.forget()
    gc.collect(0)  # the collector is paused, so all that the plan left is in this generation


def _refused(planned: Result[Plan], *more: Finding) -> Result[Built]:
    plan, findings = planned.result, (*more, *planned.findings)
    built = Built(plan.build, plan.board, False, Listing.of(plan.sound_calls))
    scope = f"building {plan.build}; nothing was written"
    if reviews := sum(one.severity == "review" for one in findings):
        scope += f", and {counted(reviews, 'open review stops', 'open reviews stop')} it"
    coverage = attrs.evolve(planned.coverage, scope=scope)
    return _vouched(conclude(built, findings, coverage, planned.meta.inputs), plan)


def _write(job: _Job, planned: Result[Plan], ledger: Ledger) -> Result[Built]:
    workspace, root, plan = job.workspace, job.workspace.root, planned.result
    host, receipts = plan.host.image, build_receipts.readable_receipts(Files(workspace.root))
    material = _material(workspace, planned)
    read = [path for rom in plan.sets.values() for path in rom.image.sources]
    read += (root / path for path in (job.config.name, *material))
    refuse_namesake(root, plan.build, job.config.name, receipts.get(plan.build))  # or a new one
    out = output_path(workspace, plan, receipts, read)
    if not job.force:
        spare_other_builds(root, plan.build, out, receipts)
    made = compose(host, plan.board, plan.edits, plan.tile_edits, out.name)
    ledger = attrs.evolve(ledger.replacing(plan.build, plan.claims), host=host.sha256)
    ledger_at, receipt_at = (
        ledger_path(plan.config.ledger_name),
        build_receipts.receipt_path(plan.build),
    )
    for path in (out, ledger_at, receipt_at):
        sweep(path_inside(root, path).parent)

    # The ledger is renamed first and the receipt last. If the machine dies between them, the
    # space is already claimed, and the receipt shows that the set is not the one it describes.
    with together(read, force=job.force) as staging:
        staging.write(
            root / ledger_at, updated_text(root, plan.config.ledger_name, ledger).encode()
        )
        delivery = stage_set(staging, root, out, host, made, plan.build, plan.config.title)
        findings, coverage = _verdict(planned, delivery)
        written = [
            str(out),
            LEDGERS,
            build_receipts.BUILD_RECEIPTS,
            *(one.path for one in delivery.companions),
        ]
        receipt = BuildReceipt(
            format=build_receipts.BUILD_FORMAT,
            build=plan.build,
            version=VERSION,
            config=job.config.name,
            config_sha256=job.config.sha256,
            host=plan.config.host,
            board=plan.board,
            set=delivery.set,
            out=out.as_posix(),
            candidate_sha256=delivery.candidate_sha256,
            program_sha256=delivery.program_sha256,
            files=delivery.files,
            companions=delivery.companions,
            sets=provenance.sets_read(workspace, plan.sets, plan.config.host),
            material=material,
            objects=_hashed(job.inputs.objects),
            steps=job.steps.names,
            labels=dict(sorted(plan.labels.items())),
            # Where a claim came from is history, and would make a rebuild's receipt differ.
            findings=tuple(finding for finding in findings if finding.code != "claim_moved"),
            not_checked=coverage.not_examined,
            left_open=_left_open(planned),
            plan_sha256=plan_sha256(plan),
            ports=provenance.ports_read(workspace, plan.config),
            ledger=plan.config.ledger_name,
            claims_sha256=claims_sha256(plan.claims),
            kernel=build_receipts.kernel_sha256(),
            step_files=job.steps.files(root, [*read, *(root / path for path in written)]),
            unpinned_steps=job.steps.unpinned,
        )
        staging.write(root / receipt_at, build_receipts.receipt_text(receipt).encode())
    built = Built(
        build=plan.build,
        board=plan.board,
        written=True,
        sound_calls=Listing.of(plan.sound_calls),
        out=receipt.out,
        set=receipt.set,
        candidate_sha256=receipt.candidate_sha256,
        program_sha256=receipt.program_sha256,
        files=receipt.files,
        companions=receipt.companions,
        launch=delivery.launch,
        ledger=str(ledger_at),
        receipt=receipt_at,
    )
    findings += provenance.other_boards(workspace, plan.config, plan.board)
    hashes = {job.config.name: job.config.sha256, **planned.meta.inputs}
    return _vouched(conclude(built, findings, coverage, hashes), plan)


def _verdict(planned: Result[Plan], delivery: Delivery) -> tuple[list[Finding], Coverage]:
    plan, (findings, gaps) = planned.result, as_written(planned)
    findings += (one for name, rom in plan.sets.items() for one in provenance.doubts(name, rom))
    read_back = "the set, loaded again: each edit in its view, and all else unchanged"
    return [*findings, *delivery.findings], Coverage(
        f"building {plan.build} as it was planned",
        (*planned.coverage.examined, read_back),
        (*gaps, *delivery.gaps),
    )


def _left_open(planned: Result[Plan]) -> tuple[str, ...]:
    return tuple(sorted({gap.what for gap in planned.coverage.not_examined if gap.needed}))


def _material(workspace: Workspace, planned: Result[Plan]) -> dict[str, str]:
    """The workspace's files that the plan read, by path."""
    sets = planned.result.sets
    others = {*sets, *(name for rom in sets.values() for name in rom.hint_files)}
    found = {path: sha256 for path, sha256 in planned.meta.inputs.items() if path not in others}
    for name, rom in sets.items():
        found |= provenance.hint_files(workspace, name, rom)
    return {Path(path).as_posix(): found[path] for path in sorted(found)}


def _hashed(objects: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(objects[name]).hexdigest() for name in sorted(objects)}


def _vouched(result: Result[Built], plan: Plan) -> Result[Built]:
    return with_receipts(
        result, CONTROLS, (one for rom in plan.sets.values() for one in rom.controls)
    )
