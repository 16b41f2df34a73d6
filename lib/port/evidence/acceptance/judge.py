"""Judge a port: whether its records are well formed, and every lane was seen working."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from port.core.errors import FileError, LaterFormatError, PortError
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.evidence.acceptance import read
from port.evidence.acceptance.candidate import build_findings, find_candidate
from port.evidence.acceptance.credit import AcceptanceTarget, CreditChecker
from port.evidence.acceptance.lanes import Runs, lane_line, rejects, standing_reviews, weigh
from port.evidence.acceptance.model import (
    RUN_RECEIPTS,
    Acceptance,
    Contract,
    EvidenceLine,
    LaneLine,
    Review,
    RunReceipt,
    SealedRun,
    contract_path,
    ledger_path,
    objections_folder,
)
from port.workspace.files import Files
from port.workspace.names import spelled
from port.workspace.port_toml import Workspace
from port.workspace.sealed import RESTORE, Journal, JournalEntry

BEYOND = Gap("whatever the contract does not list", "no lane asks for it", needed=False)
PUT_BACK = (
    "Put that file back as it was. Git does not keep runs/, so copy it from the machine that made "
    "the run. Failing that, make another run."
)


def judge(
    workspace: Workspace, port: str, files: Files | None = None, hashing: bool = True
) -> Result[Acceptance]:
    """Only an unknown port raises. A file that is wrong is a finding, and fails the structure."""
    files = files or workspace.files()
    port = read.check_port(workspace, files, port)
    contract, ledger, findings = _structure(files, port)
    try:
        spelled(port, read.port_ids(workspace, files), "port")
    except PortError as error:
        findings.insert(0, Finding("id_ambiguous", "blocker", port, error.cause, error.remedy))
    sound = not findings
    candidate = find_candidate(workspace, files, port, hashing)
    lanes: list[LaneLine] = []
    evidence: list[EvidenceLine] = []
    contract_sha256 = contract.sha256 if contract else None
    if contract and hashing and candidate.sha256 is None:
        message = f"There is no candidate to accept: {candidate.why_unknown}."
        place = candidate.path or port
        remedy = "Build it, or correct `candidate` in the contract."
        findings.append(Finding("candidate_unknown", "blocker", place, message, remedy))
    findings += build_findings(workspace, files, port, candidate)
    if contract and contract_sha256 and sound:
        subject = AcceptanceTarget(port, candidate.sha256, contract_sha256)
        reviews, runs = standing_reviews(ledger.entries), read.read_runs(files)
        lanes, evidence = _lanes(files, subject, contract, runs, reviews)
        findings += (*_dropped(contract, subject, reviews), *_run_findings(subject, runs, lanes))
    elif contract:  # what was lost may be a rejection
        lanes = [LaneLine(n.id, "open", n.expect, "the ledger is damaged") for n in contract.lanes]
    lost = {(line.lane, line.run) for line in evidence if _has_lost_a_file(line)}
    for lane in (lane for lane in lanes if lane.state != "closed"):
        finding = _blocker(port, lane)
        if lane.state == "open" and (lane.id, lane.run) in lost:
            finding = attrs.evolve(finding, next=PUT_BACK)
        findings.append(
            finding
            if sound
            else attrs.evolve(finding, next="Fix the contract and the ledger first.")
        )
    blocked = any(finding.severity == "blocker" for finding in findings)
    record = Acceptance(
        port,
        "PASS" if sound else "FAIL",
        "BLOCKED" if blocked else "PASS",
        sum(lane.state == "closed" for lane in lanes),
        len(lanes),
        candidate,
        contract_sha256,
        Listing.of(lanes),
        Listing.of(evidence),
    )
    inputs = {
        candidate.path or "": candidate.sha256,
        contract_path(port): contract_sha256,
        ledger_path(port): ledger.sha256,
    }
    of = f" on the candidate {candidate.sha256[:12]}" if candidate.sha256 else ""
    unhashed = () if hashing else (Gap("the candidate", "hashing is off"),)
    scope = f"the {counted(len(lanes), 'lane')} of {port}{of}, as reviewed in MAME"
    coverage = Coverage(scope, not_examined=(*unhashed, BEYOND))
    return conclude(record, findings, coverage, {k: v for k, v in inputs.items() if v})


def _structure(files: Files, port: str) -> tuple[Contract | None, Journal[Review], list[Finding]]:
    findings, contract = [], None
    try:
        contract = read.read_contract(files, port)
    except PortError as error:
        path = contract_path(port)
        code = "contract_invalid" if files.exists(path) else "contract_missing"
        findings.append(Finding(code, "blocker", path, error.cause, error.remedy or "Correct it."))
    path = ledger_path(port)
    try:
        # Listed first: they are written last, so a review that is being added is not missed.
        objections = files.stems(objections_folder(port), ".json")
        ledger = read.read_ledger(files, port)
    except PortError as error:
        objections, ledger = [], Journal()
        findings.append(Finding("ledger_damaged", "blocker", path, error.cause, RESTORE))
    if lost := sorted({*objections} - {entry.id for entry in ledger.entries}):
        message = f"A rejection or withdrawal was removed from the ledger: {some(lost)}."
        findings.append(Finding("ledger_damaged", "blocker", path, message, RESTORE))
    for line, fault in ledger.faults:
        message = f"This line of the ledger is invalid: {fault}."
        place = f"{path}:{line}"
        findings.append(Finding("ledger_damaged", "blocker", place, message, ledger.remedy))
    return contract, ledger, findings


def _lanes(
    files: Files,
    subject: AcceptanceTarget,
    contract: Contract,
    runs: Runs,
    reviews: Sequence[JournalEntry[Review]],
) -> tuple[list[LaneLine], list[EvidenceLine]]:
    named: dict[str, set[str]] = defaultdict(set)
    for name, run in runs.items():
        if isinstance(run, SealedRun) and run.receipt.port == subject.port:
            for lane_id in run.receipt.lanes:
                named[lane_id].add(name)

    def age(name: str) -> tuple[str, str]:
        run = runs.get(name)
        return run.receipt.started if isinstance(run, SealedRun) else "", name

    lanes, evidence, examiner = [], [], CreditChecker(files, subject)
    for lane in contract.lanes:
        own = [entry for entry in reviews if entry.record.lane == lane.id]
        names = sorted(named[lane.id] | {entry.record.run for entry in own}, key=age)
        found = {name: runs.get(name) or FileError("the file is gone") for name in names}
        lines = list(weigh(examiner, lane, found, own))
        lanes.append(lane_line(lane, lines))
        evidence += lines
    return lanes, evidence


def _dropped(
    contract: Contract, subject: AcceptanceTarget, reviews: Sequence[JournalEntry[Review]]
) -> Iterator[Finding]:
    listed = {lane.id for lane in contract.lanes}
    for entry in reviews:
        if rejects(review := entry.record, subject) and review.lane not in listed:
            yield Finding(
                "rejected_lane_dropped",
                "blocker",
                review.lane,
                f"The contract no longer lists this lane, which {review.reviewer} rejected on "
                f"this same candidate: {review.saw}",
                f"Put it back, or `portkernel acceptance withdraw {subject.port} {entry.id}`.",
            )


def _run_findings(
    subject: AcceptanceTarget, runs: Runs, lanes: Sequence[LaneLine]
) -> Iterator[Finding]:
    if bad := [name for name, run in runs.items() if isinstance(run, PortError)]:
        message = f"{counted(len(bad), 'receipt')} cannot be read ({some(bad)}): {runs[bad[0]]}"
        later = (run.remedy for run in runs.values() if isinstance(run, LaterFormatError))
        remedy = next(later, RESTORE)
        yield Finding("receipt_unreadable", "warning", RUN_RECEIPTS, message[:600], remedy)
    closing = {lane.run for lane in lanes if lane.state == "closed"}
    for one in (run.receipt for run in runs.values() if isinstance(run, SealedRun)):
        ours = (one.port, one.candidate_sha256) == (subject.port, subject.candidate_sha256)
        if ours and one.exit_status != 0:
            message = "A run of this candidate did not end cleanly."
            remedy = "If the game failed, reject the lane."
            yield Finding("run_failed", "warning", one.id, message, remedy)
        if one.crash and one.candidate_sha256 == subject.candidate_sha256:
            message = "This candidate crashed or froze in that run."
            remedy = f"{one.crash.path[:200]} names the cause. Fix it and build again."
            yield Finding("game_crashed", "blocker", one.id, message, remedy)
        if one.id in closing:
            yield from _weak_run_findings(one)


def _weak_run_findings(run: RunReceipt) -> Iterator[Finding]:
    """Warn of a run that closes lanes with no sound or no input."""
    if run.qsound_known is False:
        message = "It closes lanes, but its QSound image is not the one that MAME lists."
        remedy = "What was heard may not be what a board plays. Judge sound on another run."
        yield Finding("qsound_unknown", "warning", run.id, message, remedy)
    if run.audio_peak == 0:
        message = "It closes lanes, but the game made no sound in it."
        yield Finding("silent", "warning", run.id, message, "Judge sound on another run.")
    if run.input_changes == 0:
        message = "It closes lanes, but nothing was pressed in it."
        yield Finding("no_input", "warning", run.id, message, "Judge play on another run.")


def _has_lost_a_file(line: EvidenceLine) -> bool:
    """Whether a run that was reviewed, and so was once whole, now lacks a file."""
    lost = ("artifact_missing", "artifact_altered", "receipt_unreadable")
    return line.review is not None and line.code in lost


def _blocker(port: str, lane: LaneLine) -> Finding:
    remedy = {
        "rejected": "Fix it and build again.",
        "awaits_review": f"A person records what they saw: `portkernel acceptance review {port} "
        f"--run {lane.run} --lane {lane.id} --accept --by NAME --saw TEXT`, or --reject.",
    }.get(lane.state, f"`portkernel rig request {port} --live` asks for an evidence run.")
    message = f"{lane.why.rstrip('.')}. Expected: {lane.expect}"
    return Finding(f"lane_{lane.state}", "blocker", lane.id, message, remedy)
