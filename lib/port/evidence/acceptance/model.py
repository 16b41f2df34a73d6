"""The records of acceptance (contracts, runs, reviews and verdicts), and their paths."""

import re
from typing import Literal, get_args

import attrs

from port.core.codec import plain
from port.core.result import Listing
from port.workspace.sealed import seal_of

CONTRACT_FORMAT = RUN_FORMAT = LEDGER_FORMAT = 1
CONTRACTS, LEDGERS, RUN_RECEIPTS, RUNS = "contracts", "acceptance", "receipts/runs", "runs"
REQUESTS = "requests"

# The only classes that can close a lane: someone played, or the rig played their recording back.
ClosingClass = Literal["evidence_live", "evidence_replay"]
CLOSING: tuple[ClosingClass, ...] = get_args(ClosingClass)
DIAGNOSTIC = "diagnostic_"  # starts the class of every other run
CRASH_ROLE = "crash"  # of the file that a run retains if the game crashed or froze in it
_SOUND_WORDS = re.compile(
    r"(?<![a-z])(q?sounds?|audio|audible|voices?|music|songs?|bgm|sfx|speech|hears?|heard)(?![a-z])"
)


def contract_path(port: str) -> str:
    return f"{CONTRACTS}/{port}.toml"


def ledger_path(port: str) -> str:
    return f"{LEDGERS}/{port}.jsonl"


def objections_folder(port: str) -> str:
    """Holds a copy of each rejection's and withdrawal's id, to detect a cut ledger."""
    return f"receipts/objections/{port}"


def receipt_path(run: str) -> str:
    return f"{RUN_RECEIPTS}/{run}.json"


def run_folder(run: str) -> str:
    return f"{RUNS}/{run}"


@attrs.frozen
class Lane:
    """One thing that must be seen working."""

    id: str
    expect: str  # what a reviewer must see or hear
    evidence: tuple[ClosingClass, ...] = CLOSING
    # What the run must retain, beside its input.
    artifacts: tuple[Literal["audio", "video", "snapshot"], ...] = ()

    @property
    def about_sound(self) -> bool:
        words = f"{self.id} {self.expect}".lower()
        return "audio" in self.artifacts or _SOUND_WORDS.search(words) is not None


@attrs.frozen
class Contract:
    format: int
    lanes: tuple[Lane, ...]
    mission: str = ""
    constraints: tuple[str, ...] = ()
    # A set's or a build's id, or a path from the root. By default, the port's id as a build's.
    candidate: str | None = None

    @property
    def sha256(self) -> str:
        """Of what it says: comments, spacing and line endings do not count."""
        # Defaults are left out, so that a key added by a later version reopens nothing.
        said = attrs.asdict(self, filter=lambda field, value: value != field.default)
        return seal_of(plain(said))


@attrs.frozen
class Pin:
    """A retained file."""

    role: str  # input, video, audio, snapshot, log, trace, report, request, authorisation...
    path: str  # from the root, with forward slashes
    sha256: str
    size: int


@attrs.frozen
class Conditions:
    """What the rig made sure of. An evidence run needs them all."""

    isolated_interpreter: bool = False
    authorised: bool = False
    private_staging: bool = False
    clean_config: bool = False
    clean_nvram: bool = False
    window: bool = False
    sound: bool = False
    throttled: bool = False  # at 1x
    recorded_input: bool = False
    no_script: bool = False
    no_memory_write: bool = False


@attrs.frozen
class RunReceipt:
    """What happened in one run. It has no verdict, and its class is a claim that is checked."""

    format: int
    id: str  # its file's name, and its folder's under runs/
    evidence_class: str
    candidate_sha256: str
    started: str  # UTC, as 2026-01-31T12:00:00Z
    port: str | None = None
    contract_sha256: str | None = None
    lanes: tuple[str, ...] = ()
    request: Pin | None = None
    authorisation: Pin | None = None
    mame_sha256: str | None = None
    mame_version: str | None = None
    qsound_sha256: str | None = None
    qsound_known: bool | None = None  # whether it is the image that MAME lists
    arguments: tuple[str, ...] = ()  # MAME's, without this machine's paths
    conditions: Conditions = attrs.field(factory=Conditions)
    exit_status: int | None = None
    frames: int | None = None
    speed_percent: float | None = None
    audio_peak: int | None = None  # of 32,768
    input_changes: int | None = None
    artifacts: tuple[Pin, ...] = ()
    version: str = ""  # of portkernel

    @property
    def crash(self) -> Pin | None:
        return next((pin for pin in self.artifacts if pin.role == CRASH_ROLE), None)


@attrs.frozen
class SealedRun:
    receipt: RunReceipt
    seal: str  # what a review pins


Verdict = Literal["accepted", "rejected", "withdrawn"]


@attrs.frozen
class Review:
    """A line of the ledger: what a person saw of one lane in one run."""

    port: str
    lane: str
    run: str
    verdict: Verdict
    reviewer: str
    saw: str
    recorded: str  # UTC
    candidate_sha256: str
    contract_sha256: str
    receipt_seal: str
    supersedes: tuple[str, ...] = ()  # ids of reviews that no longer count


@attrs.frozen
class Candidate:
    path: str | None  # as the workspace spells it
    sha256: str | None  # of all its files; None if it is missing or was not hashed
    why_unknown: str | None = None
    build: str | None = None  # the id of the build that writes it


@attrs.frozen
class EvidenceLine:
    """One run held against one lane."""

    lane: str
    run: str
    evidence_class: str
    standing: Literal["closes", "awaits_review", "rejected", "no_credit"]
    code: str | None = None  # of the first reason why it earns no credit
    why: str | None = None
    review: str | None = None
    reviewer: str | None = None
    saw: str | None = None


LaneState = Literal["closed", "rejected", "awaits_review", "reopened", "open"]


@attrs.frozen
class LaneLine:
    id: str
    state: LaneState
    expect: str
    why: str
    run: str | None = None  # the one that decides its state


Accepted = Literal["PASS", "BLOCKED", "NOT_CHECKED"]


@attrs.frozen
class Acceptance:
    port: str
    structure: Literal["PASS", "FAIL"]
    acceptance: Accepted
    closed: int
    total: int
    candidate: Candidate
    contract_sha256: str | None
    lanes: Listing[LaneLine]
    evidence: Listing[EvidenceLine]


@attrs.frozen
class PortStanding:
    port: str
    structure: Literal["PASS", "FAIL"]
    acceptance: Accepted
    closed: int
    total: int


@attrs.frozen
class Overview:
    ports: tuple[PortStanding, ...]
