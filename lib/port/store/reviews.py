"""Record a person's review of a run. One that could not count is refused."""

import json
from collections.abc import Callable, Sequence

import attrs

from port.core.errors import ArgumentError
from port.core.paths import path_inside
from port.core.words import some
from port.evidence.acceptance import read
from port.evidence.acceptance.candidate import find_candidate
from port.evidence.acceptance.credit import AcceptanceTarget, CreditChecker
from port.evidence.acceptance.lanes import rejects, standing_reviews
from port.evidence.acceptance.model import (
    LEDGER_FORMAT,
    RUN_RECEIPTS,
    Review,
    Verdict,
    ledger_path,
    objections_folder,
)
from port.store.atomic import write_bytes
from port.store.journal import append, check_length, now
from port.workspace.files import Files
from port.workspace.names import spelled
from port.workspace.port_toml import Workspace
from port.workspace.sealed import Journal

_NOTHING = "Nothing was recorded."


def record_review(
    workspace: Workspace,
    port: str,
    run: str,
    lanes: Sequence[str],
    *,
    accept: bool,
    reviewer: str,
    saw: str,
) -> list[str]:
    """One review for each lane, all or none. Returns their ids.

    Accepting needs a run that can close the lane. A failure counts from any run of the candidate.
    """
    _check_words(reviewer, saw)
    files = Files(workspace.root)
    port = read.check_port(workspace, files, port)
    run = spelled(run, files.stems(RUN_RECEIPTS, ".json"), "run")
    contract, found = read.read_contract(files, port), read.read_run(files, run)
    candidate = find_candidate(workspace, files, port)
    if candidate.sha256 is None:
        raise ArgumentError(f"{port} has no candidate: {candidate.why_unknown}", _NOTHING)
    if found.receipt.candidate_sha256 != candidate.sha256:
        raise ArgumentError(
            f"{run} is of the candidate {found.receipt.candidate_sha256}, and {candidate.path} "
            f"is now {candidate.sha256}",
            f"{_NOTHING} Run the present one.",
        )
    subject = AcceptanceTarget(port, candidate.sha256, contract.sha256)
    listed = {lane.id: lane for lane in contract.lanes}
    lanes = [spelled(name, listed, "lane") for name in lanes]
    examiner = CreditChecker(files, subject)
    for name in lanes:
        if name not in listed:
            raise ArgumentError(
                f"{port} has no lane {name[:80]!r}", f"Try {some(list(listed), 12)}."
            )
        if accept and (refused := examiner.refusal(found.receipt, listed[name])):
            raise ArgumentError(f"{run} cannot close {name}: it {refused.why}", _NOTHING)
    hashes = candidate.sha256, contract.sha256, found.seal
    verdict: Verdict = "accepted" if accept else "rejected"

    def make(ledger: Journal[Review]) -> list[Review]:
        for entry in standing_reviews(ledger.entries):
            if accept and entry.record.lane in lanes and rejects(entry.record, subject):
                raise ArgumentError(
                    f"{entry.record.reviewer} rejected {entry.record.lane} on this candidate: "
                    f"{entry.record.saw}",
                    f"{_NOTHING} If that was a mistake, "
                    f"`portkernel acceptance withdraw {port} {entry.id}` first.",
                )
        words = reviewer.strip(), saw.strip(), now()
        return [Review(port, lane, run, verdict, *words, *hashes) for lane in dict.fromkeys(lanes)]

    return _append(workspace, port, make, objection=not accept)


def withdraw_review(workspace: Workspace, port: str, review: str, *, by: str, why: str) -> str:
    """The review stays in the ledger, followed by who took it back and why."""
    _check_words(by, why)
    port = read.check_port(workspace, Files(workspace.root), port)

    def make(ledger: Journal[Review]) -> list[Review]:
        old = ledger.entry(review, "review")
        if old not in standing_reviews(ledger.entries):
            raise ArgumentError(f"the review {old.id} is already withdrawn or superseded", _NOTHING)
        taken_back = attrs.evolve(old.record, verdict="withdrawn", supersedes=(old.id,))
        return [attrs.evolve(taken_back, reviewer=by.strip(), saw=why.strip(), recorded=now())]

    return _append(workspace, port, make, objection=True)[0]


def _append(
    workspace: Workspace,
    port: str,
    make: Callable[[Journal[Review]], list[Review]],
    *,
    objection: bool,
) -> list[str]:
    folder = path_inside(workspace.root, objections_folder(port))
    ids = append(workspace.root, ledger_path(port), LEDGER_FORMAT, read.parse_ledger, make)
    for name in ids if objection else ():
        witness = json.dumps({"format": LEDGER_FORMAT, "review": name})
        write_bytes(folder / f"{name}.json", f"{witness}\n".encode())
    return ids


def _check_words(reviewer: str, saw: str) -> None:
    if not (reviewer.strip() and saw.strip()):
        raise ArgumentError("a review must say who saw what", _NOTHING)
    check_length(name=reviewer, text=saw)
