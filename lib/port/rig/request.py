"""Write and read an evidence run's request, which pins its inputs, and its authorisation."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from port.core.errors import ArgumentError
from port.core.paths import path_inside
from port.core.read import Snapshot, read_given, read_named
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.words import some
from port.evidence.acceptance.candidate import build_findings, candidate_path, find_candidate
from port.evidence.acceptance.model import REQUESTS, ClosingClass, Contract, Lane, contract_path
from port.evidence.acceptance.read import port_ids, read_contract
from port.rig import staged_files
from port.rig.diagnostic_files import stamp
from port.rig.emulator import binary_sha256, describe, find_mame
from port.rig.inp import INP_LIMIT, parse_input
from port.rig.session import RigRefused, seconds_for
from port.store.atomic import write_new
from port.store.journal import now
from port.workspace.files import Files, candidate_sha256
from port.workspace.names import is_id, spelled
from port.workspace.port_toml import Workspace
from port.workspace.sealed import parse_sealed, sealed_json

T = TypeVar("T")
FORMAT = 1
CONFIRM_DIGITS = 8
_SECONDS = range(2, 3601)


@attrs.frozen
class RunRequest:
    format: int
    id: str  # its run's too
    port: str
    lanes: tuple[str, ...]
    evidence_class: ClosingClass
    made: str
    system: str
    candidate_sha256: str
    contract_sha256: str
    mame_version: str
    mame_sha256: str
    qsound_sha256: str
    qsound_known: bool
    playback_sha256: str | None = None
    seconds: int | None = None
    video: bool = False
    # Where they are, if they were named; from the root if they lie inside it.
    mame: str | None = None
    qsound: str | None = None


@attrs.frozen
class Authorisation:
    format: int
    request: str
    request_sha256: str  # of its file
    by: str
    given: str


def request_path(name: str, ending: str = "json") -> str:
    if not is_id(name):
        raise ArgumentError(f"{name[:80]!r} is not the id of a request", "Look in requests/.")
    return f"{REQUESTS}/{name}.{ending}"


def make_request(
    workspace: Workspace,
    port: str,
    lanes: Sequence[str] = (),
    *,
    replay: Path | None = None,
    seconds: int | None = None,
    video: bool = False,
    mame: Path | None = None,
    system: str | None = None,
    qsound: Path | None = None,
) -> Result[RunRequest]:
    """Without `replay`, someone plays. Without `lanes`, it is for all that allow its class."""
    root, files = workspace.root, Files(workspace.root)
    port = spelled(port, port_ids(workspace, files), "port")
    contract = read_contract(files, port)
    kind: ClosingClass = "evidence_replay" if replay else "evidence_live"
    chosen = _lanes(contract, port, lanes, kind)
    if seconds is not None and (replay or seconds not in _SECONDS):
        raise ArgumentError(
            f"cannot end this run after {seconds:,} seconds",
            f"A live run takes {_SECONDS[0]} to {_SECONDS[-1]:,}; a replay, its recording's time.",
        )
    path, binary = candidate_path(workspace, files, port), find_mame(mame)
    roms = staged_files.candidate_files(path)
    image = staged_files.qsound_image(qsound, path, roms)
    mame_sha256 = binary_sha256(binary)
    listed = describe(binary, [system] if system else staged_files.system_names(path))
    staged_files.check_loadable(path, roms, listed)
    if not (known_image := staged_files.is_known(image, listed)):
        chosen = _without_sound(chosen, asked=bool(lanes))
    recording = read_given(replay, INP_LIMIT) if replay else None
    if recording:
        seconds = max(seconds_for(parse_input(recording, listed.name)), _SECONDS[0])

    made = now()
    request = RunRequest(
        FORMAT,
        f"{port[:40]}-{stamp(made)}",
        port,
        tuple(lane.id for lane in chosen),
        kind,
        made,
        listed.name,
        candidate_sha256(roms),
        contract.sha256,
        listed.mame_version,
        mame_sha256,
        hashlib.sha256(image).hexdigest(),
        known_image,
        recording.sha256 if recording else None,
        seconds,
        video or any("video" in lane.artifacts for lane in chosen),
        _stored_path(root, mame),
        _stored_path(root, qsound),
    )
    if recording:
        write_new(path_inside(root, request_path(request.id, "inp")), recording.data)
    write_new(path_inside(root, request_path(request.id)), sealed_json(request))
    gap = Gap("every lane", "nothing has run yet", needed=False)
    coverage = Coverage(f"writing the request {request.id}", not_examined=(gap,))
    outdated = build_findings(workspace, files, port, find_candidate(workspace, files, port))
    warnings = [attrs.evolve(finding, severity="warning") for finding in outdated]
    return conclude(request, (*warnings, *qsound_findings(request)), coverage, pins_of(request))


def authorise(root: Path, name: str, by: str, confirmation: str) -> Result[Authorisation]:
    """`confirmation` is the start of the candidate's hash, typed by whoever allows the run."""
    request, file = read_request(root, name)
    if not by.strip() or not by.isprintable():
        raise ArgumentError("an authorisation needs a name", "Give yours with --by.")
    typed = confirmation.strip().lower()
    if len(typed) < CONFIRM_DIGITS or not request.candidate_sha256.startswith(typed):
        raise RigRefused(
            f"{typed[:70]!r} does not confirm the candidate of {name}",
            f"Give at least the first {CONFIRM_DIGITS} digits of its SHA-256.",
        )
    path = request_path(name, "authorisation.json")
    if Files(root).exists(path):
        raise RigRefused(f"{name} is authorised already", f"Start it: `portkernel rig run {name}`.")
    record = Authorisation(FORMAT, name, file.sha256, by.strip(), now())
    write_new(path_inside(root, path), sealed_json(record))
    coverage = Coverage(f"authorising one run of {name}")
    return conclude(record, qsound_findings(request), coverage, {file.name: file.sha256})


def read_request(root: Path, name: str) -> tuple[RunRequest, Snapshot]:
    missing = RigRefused(f"there is no request {name}", "`portkernel rig request` makes one.")
    request, file = _read(root, request_path(name), RunRequest, missing)
    if request.id != name:
        raise RigRefused(f"{file.name} is {request.id[:80]}, renamed", "Make a new request.")
    return request, file


def read_authorisation(root: Path, name: str, request: Snapshot) -> Snapshot:
    how = f"The person responsible runs `portkernel rig authorise {name} --by NAME`."
    missing = RigRefused(f"{name} has not been authorised", how)
    record, file = _read(root, request_path(name, "authorisation.json"), Authorisation, missing)
    if (record.request, record.request_sha256) != (name, request.sha256):
        raise RigRefused(f"{file.name} authorises another request", "Make a new request.")
    return file


def pins_of(request: RunRequest) -> dict[str, str]:
    pins = {
        "candidate": request.candidate_sha256,
        "contract": request.contract_sha256,
        "MAME": request.mame_sha256,
        "QSound image": request.qsound_sha256,
    }
    return pins | ({"recording": request.playback_sha256} if request.playback_sha256 else {})


def qsound_findings(request: RunRequest) -> list[Finding]:
    message = "The pinned QSound image is not the one that MAME lists, so the sound may be wrong."
    remedy = "This run closes no lane about sound. Name the real image with --qsound."
    unknown = Finding("qsound_unknown", "warning", request.id, message, remedy)
    return [] if request.qsound_known else [unknown]


def _lanes(contract: Contract, port: str, asked: Sequence[str], kind: ClosingClass) -> list[Lane]:
    """Only lanes that the run could close."""
    known, where = {lane.id: lane for lane in contract.lanes}, contract_path(port)
    asked = [spelled(name, known, "lane") for name in asked]
    if unknown := [name for name in asked if name not in known]:
        raise ArgumentError(f"{where} has no lane {some(unknown)}", f"Try {some(list(known))}.")
    lanes = [known[name] for name in dict.fromkeys(asked or known)]
    barred = [lane.id for lane in lanes if kind not in lane.evidence]
    if barred and (asked or len(barred) == len(lanes)):
        other = "--live" if kind == "evidence_replay" else "--replay FILE"
        raise ArgumentError(f"{where} does not allow {kind} for {some(barred)}", f"Use {other}.")
    return [lane for lane in lanes if lane.id not in barred]


def _without_sound(lanes: Sequence[Lane], *, asked: bool) -> list[Lane]:
    barred = [lane.id for lane in lanes if lane.about_sound]
    if barred and (asked or len(barred) == len(lanes)):
        raise ArgumentError(
            f"the QSound image is not the one that MAME lists, so it cannot close {some(barred)}",
            "A lane about sound needs the real image. Name it with --qsound.",
        )
    return [lane for lane in lanes if not lane.about_sound]


def _stored_path(root: Path, given: Path | None) -> str | None:
    if given is None:
        return None
    path = given.parent.resolve() / given.name
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _read(root: Path, name: str, kind: type[T], missing: RigRefused) -> tuple[T, Snapshot]:
    if not Files(root).exists(name):
        raise missing
    file = read_named(root, name)
    return parse_sealed(file, FORMAT, kind, name)[0], file
