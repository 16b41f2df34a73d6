"""Carry out an evidence run: check every pin, run once, and write the receipt."""

import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import attrs

from port.boards.cps2.catalogue import QSOUND_NAME
from port.core.codec import plain
from port.core.paths import path_inside
from port.core.read import read_inside
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.version import VERSION
from port.evidence.acceptance import model
from port.evidence.acceptance.candidate import candidate_path
from port.evidence.acceptance.model import Conditions, Pin, RunReceipt
from port.evidence.acceptance.read import read_contract
from port.rig import conditions, staged_files
from port.rig.conditions import Observed, UnmetCondition
from port.rig.controller import controller_file
from port.rig.diagnostic_files import DiagnosticRun, crash_report, retain
from port.rig.emulator import binary_sha256, find_mame
from port.rig.inp import INP_LIMIT
from port.rig.observe import identity
from port.rig.replay import replay_for_crashes
from port.rig.request import (
    RunRequest,
    pins_of,
    qsound_findings,
    read_authorisation,
    read_request,
    request_path,
)
from port.rig.session import RigRefused, Session, check_desktop, running
from port.store.journal import now
from port.store.runs import write_run_receipt
from port.workspace.files import Files, candidate_sha256
from port.workspace.port_toml import Workspace

IRREGULAR = f"{model.DIAGNOSTIC}irregular"
_REPORT_FORMAT = 1


@attrs.frozen
class EvidenceRun:
    port: str
    lanes: tuple[str, ...]
    observed: Observed
    run: DiagnosticRun


def is_isolated() -> bool:
    return bool(sys.flags.isolated)


def run_evidence(
    workspace: Workspace, name: str, controls: Path | None = None
) -> Result[EvidenceRun]:
    """Refuse what is wrong before MAME starts, since starting uses the request up."""
    if not is_isolated():
        raise RigRefused(
            "an evidence run needs an isolated interpreter",
            f"Use `portkernel rig run {name}`, or start Python with -I.",
        )
    root = workspace.root
    request, asked = read_request(root, name)
    allowed = read_authorisation(root, name, asked)
    if any(map(Files(root).exists, (model.run_folder(name), model.receipt_path(name)))):
        raise _used(name)
    check_desktop()
    session, binary = _pinned_session(workspace, request, controls)

    started, prefix = now(), f"{model.run_folder(name)}/"
    try:
        path_inside(root, prefix).mkdir(parents=True)  # of two who start it at once, one wins
    except FileExistsError:
        raise _used(name) from None
    papers = {"request": asked, "authorisation": allowed}
    request_pin, authorisation_pin = retain(
        root, prefix, ((role, f"{role}.json", file.data) for role, file in papers.items())
    )
    with running(session) as ended:
        seen = conditions.observed(session, ended)
        faults = conditions.faults(session, ended, binary, seen)
        crashed, unwatched = replay_for_crashes(session, ended, seen, request.system, {})
        faults += unwatched
        report = ("report", "report.json", _report(seen, faults))
        pins = retain(root, prefix, [*ended.artifacts(), report, *crash_report(crashed)])
    unmet = {fault.condition for fault in faults}
    receipt = RunReceipt(
        model.RUN_FORMAT,
        name,
        IRREGULAR if faults or crashed else request.evidence_class,
        request.candidate_sha256,
        started,
        port=request.port,
        contract_sha256=request.contract_sha256,
        lanes=request.lanes,
        request=request_pin,
        authorisation=authorisation_pin,
        mame_sha256=request.mame_sha256,
        mame_version=request.mame_version,
        qsound_sha256=request.qsound_sha256,
        qsound_known=request.qsound_known,
        arguments=session.arguments,
        conditions=Conditions(**{key: key not in unmet for key in attrs.fields_dict(Conditions)}),
        exit_status=ended.exit_status,
        frames=seen.frames,
        speed_percent=seen.speed_percent,
        audio_peak=seen.audio_peak,
        input_changes=seen.input_changes,
        artifacts=pins,
        version=VERSION,
    )
    write_run_receipt(root, receipt)

    files = tuple(pin.path.removeprefix(prefix) for pin in pins)
    kept = DiagnosticRun(name, receipt.evidence_class, str(root / prefix), files)
    findings = [
        *crashed,
        *(Finding(f"unmet_{f.condition}", "blocker", name, f.seen, f.remedy) for f in faults),
        *qsound_findings(request),
        *_weak_run_findings(name, seen, pins),
    ]
    gap = Gap("what the game showed", "only a person's review closes a lane", needed=False)
    coverage = Coverage(f"the conditions of the evidence run {name}", not_examined=(gap,))
    record = EvidenceRun(request.port, request.lanes, seen, kept)
    return conclude(record, findings, coverage, pins_of(request))


def _pinned_session(
    workspace: Workspace, request: RunRequest, controls: Path | None
) -> tuple[Session, tuple[int, ...]]:
    """A session made of the bytes that were hashed, and the identity of MAME's file."""
    root, files, pins = workspace.root, Files(workspace.root), pins_of(request)

    def check(what: str, found: str) -> None:
        if found != pins[what]:
            raise RigRefused(
                f"the {what} has changed since {request.id} was requested: its SHA-256 is "
                f"{found}, and the pin is {pins[what]}",
                "Put it back, or make a new request.",
            )

    check("contract", read_contract(files, request.port).sha256)
    playback = None
    if request.playback_sha256:
        playback = read_inside(root, request_path(request.id, "inp"), INP_LIMIT)
        check("recording", playback.sha256)
    path = candidate_path(workspace, files, request.port)
    roms = staged_files.candidate_files(path)
    check("candidate", candidate_sha256(roms))
    image = staged_files.qsound_image(root / request.qsound if request.qsound else None, path, roms)
    check("QSound image", hashlib.sha256(image).hexdigest())
    mame = find_mame(root / request.mame if request.mame else None)
    binary = identity(mame)
    check("MAME", binary_sha256(mame))
    session = Session(
        mame,
        request.system,
        {**roms, QSOUND_NAME: image},
        controller_file(controls),
        playback.data if playback else None,
        request.seconds,
        request.video,
    )
    return session, binary


def _used(name: str) -> RigRefused:
    return RigRefused(
        f"{name} has been run already", "A request is good for one run; make another."
    )


def _report(seen: Observed, faults: Sequence[UnmetCondition]) -> bytes:
    report = {"format": _REPORT_FORMAT, "observed": plain(seen), "faults": plain(faults)}
    return f"{json.dumps(report, indent=2)}\n".encode()


def _weak_run_findings(name: str, seen: Observed, pins: Sequence[Pin]) -> list[Finding]:
    """Tell a reviewer what the run lacks."""
    lacks = {
        "silent": (
            not seen.audio_peak,
            "The game made no sound.",
            "Judge sound on another run.",
        ),
        "no_input": (seen.input_changes == 0, "Nothing was pressed.", "Check that was meant."),
        "no_snapshot": (
            all(pin.role != "snapshot" for pin in pins),
            "No snapshot was taken.",
            "For a lane that needs one, press F12 during the run.",
        ),
    }
    return [
        Finding(code, "warning", name, message, remedy)
        for code, (lacking, message, remedy) in lacks.items()
        if lacking
    ]
