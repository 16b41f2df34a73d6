"""Work out a lane's state from its runs and the reviews that still count."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from port.core.errors import PortError
from port.evidence.acceptance.credit import AcceptanceTarget, CreditChecker, NoCredit
from port.evidence.acceptance.model import (
    EvidenceLine,
    Lane,
    LaneLine,
    LaneState,
    Review,
    SealedRun,
)
from port.workspace.sealed import JournalEntry

Runs = Mapping[str, SealedRun | PortError]
_OUTDATED = ("other_candidate", "other_contract")


def standing_reviews(entries: Sequence[JournalEntry[Review]]) -> list[JournalEntry[Review]]:
    """Those that no other supersedes. Their order in the ledger decides nothing."""
    gone = {name for entry in entries for name in entry.record.supersedes}
    return [e for e in entries if e.id not in gone and e.record.verdict != "withdrawn"]


def rejects(review: Review, subject: AcceptanceTarget) -> bool:
    """Whether the review rejects this candidate. Only a new candidate clears a rejection."""
    return review.verdict == "rejected" and review.candidate_sha256 == subject.candidate_sha256


def weigh(
    examiner: CreditChecker, lane: Lane, runs: Runs, reviews: Sequence[JournalEntry[Review]]
) -> Iterator[EvidenceLine]:
    """`runs` are those made for the lane or named by its `reviews`, oldest first."""
    subject = examiner.subject
    for name, run in runs.items():
        claimed = run.receipt.evidence_class[:80] if isinstance(run, SealedRun) else "unknown"
        line = EvidenceLine(lane.id, name, claimed, "awaits_review")
        own = [entry for entry in reviews if entry.record.run == name]
        if isinstance(run, SealedRun):
            refused = examiner.refusal(run.receipt, lane)
        else:
            refused = NoCredit("receipt_unreadable", f"has no valid receipt: {run.cause[:300]}")
        if refused and not own:
            yield _refused(line, refused)
        elif not own:
            yield line
        for entry in own:
            review = entry.record
            seen = attrs.evolve(line, review=entry.id, reviewer=review.reviewer, saw=review.saw)
            if rejects(review, subject):
                yield attrs.evolve(seen, standing="rejected")
            elif why := refused or _mismatch(review, run, subject):
                yield _refused(seen, why)
            else:
                yield attrs.evolve(seen, standing="closes")


def _refused(line: EvidenceLine, refused: NoCredit) -> EvidenceLine:
    return attrs.evolve(line, standing="no_credit", code=refused.code, why=refused.why)


def _mismatch(
    review: Review, run: SealedRun | PortError, subject: AcceptanceTarget
) -> NoCredit | None:
    """Refuse a valid run that is not the one that the reviewer accepted."""
    reviewed = review.port, review.candidate_sha256, review.contract_sha256
    same = isinstance(run, SealedRun) and review.receipt_seal == run.seal
    if same and review.verdict == "accepted" and reviewed == attrs.astuple(subject):
        return None
    return NoCredit("other_review", "is not the one that its review describes")


def lane_line(lane: Lane, evidence: Sequence[EvidenceLine]) -> LaneLine:
    """A rejection outweighs any acceptance, so retrying a failed lane cannot close it."""
    newest = {line.standing: line for line in evidence}
    if line := newest.get("rejected"):
        why = f"{line.reviewer} rejected it in {line.run} (review {line.review}): {line.saw}"
        return LaneLine(lane.id, "rejected", lane.expect, why, line.run)
    if line := newest.get("closes"):
        why = f"{line.reviewer} saw it in {line.run}: {line.saw}"
        return LaneLine(lane.id, "closed", lane.expect, why, line.run)
    if line := newest.get("awaits_review"):
        why = f"{line.run} has no review that counts"
        return LaneLine(lane.id, "awaits_review", lane.expect, why, line.run)
    if not evidence:
        return LaneLine(lane.id, "open", lane.expect, "no run was made for it")
    line = max(reversed(evidence), key=_relevance)
    state: LaneState = "reopened" if _is_outdated_review(line) else "open"
    return LaneLine(lane.id, state, lane.expect, f"{line.run} {line.why}", line.run)


def _is_outdated_review(line: EvidenceLine) -> bool:
    return line.review is not None and line.code in _OUTDATED


def _relevance(line: EvidenceLine) -> tuple[bool, bool]:
    """A fault in an evidence run of today's candidate says more than the age of another."""
    return line.code not in (*_OUTDATED, "not_evidence"), _is_outdated_review(line)
