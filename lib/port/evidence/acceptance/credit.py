"""Check whether a run can close a lane, by its receipt and its retained files."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

import attrs

from port.core.codec import plain
from port.core.errors import PortError
from port.core.paths import path_inside
from port.core.read import Snapshot
from port.core.words import some
from port.evidence.acceptance.model import CLOSING, Lane, Pin, RunReceipt, run_folder
from port.evidence.acceptance.read import pin_state
from port.workspace.files import Files
from port.workspace.sealed import is_sha256

# MAME's options, short names included, that let something other than a player steer the game.
_STEERING = (
    *("autoboot_script", "script", "autoboot_command", "ab", "plugin", "console"),
    *("debug", "d", "debugscript", "cheat", "c", "state", "autosave", "nothrottle", "bench"),
)
# What a receipt must repeat from the request that was authorised, under the same keys.
REQUESTED = (
    *("id", "port", "lanes", "evidence_class"),
    *("candidate_sha256", "contract_sha256", "mame_sha256", "qsound_sha256"),
)
_FASTEST = 110.0  # percent. A slow machine shows less than 100, and hides nothing by it
_EMPTY = hashlib.sha256().hexdigest()


@attrs.frozen
class AcceptanceTarget:
    """What is being accepted."""

    port: str
    candidate_sha256: str | None
    contract_sha256: str


@attrs.frozen
class NoCredit:
    code: str
    why: str  # completes "the run ..."


class CreditChecker:
    """Checks each run's files once, however many lanes it was made for."""

    def __init__(self, files: Files, subject: AcceptanceTarget) -> None:
        self.subject = subject
        self._files = files
        self._on_disk: dict[str, NoCredit | None] = {}

    def refusal(self, receipt: RunReceipt, lane: Lane) -> NoCredit | None:
        """The first reason why it earns no credit. Files come last, so old runs cost little."""
        if refused := next(_receipt_faults(receipt, self.subject, lane), None):
            return refused
        if receipt.id not in self._on_disk:
            self._on_disk[receipt.id] = next(_on_disk(self._files, receipt), None)
        return self._on_disk[receipt.id]


def _receipt_faults(
    receipt: RunReceipt, subject: AcceptanceTarget, lane: Lane
) -> Iterator[NoCredit]:
    claimed = receipt.evidence_class
    if receipt.crash and receipt.candidate_sha256 == subject.candidate_sha256:
        yield NoCredit("game_crashed", "ended with the game crashed or frozen")
    if claimed not in CLOSING:
        yield NoCredit("not_evidence", f"is of the class {claimed[:80]}, which closes nothing")
    if receipt.port != subject.port:
        yield NoCredit("other_port", f"was made for {receipt.port or 'no port'}")
    if lane.id not in receipt.lanes:
        yield NoCredit("other_lane", f"was not requested for {lane.id}")
    if subject.candidate_sha256 is None:
        yield NoCredit("candidate_unknown", "cannot be compared with a candidate that has no hash")
    if receipt.candidate_sha256 != subject.candidate_sha256:
        yield NoCredit(
            "other_candidate", f"is of another candidate, {receipt.candidate_sha256[:12]}"
        )
    if receipt.contract_sha256 != subject.contract_sha256:
        yield NoCredit("other_contract", "was made under another version of the contract")
    if claimed not in lane.evidence:
        yield NoCredit("class_not_allowed", f"is {claimed}; the lane needs {some(lane.evidence)}")
    for why in _irregularities(receipt):
        yield NoCredit("irregular_run", why)
    if receipt.exit_status != 0:
        yield NoCredit("run_failed", f"did not end cleanly (exit status {receipt.exit_status})")
    roles = {pin.role for pin in receipt.artifacts if pin.sha256 != _EMPTY}
    if lacking := [role for role in ("input", *lane.artifacts) if role not in roles]:
        yield NoCredit("artifact_missing", f"retained no {some(lacking)}")
    if lane.about_sound and receipt.audio_peak == 0:
        yield NoCredit("silent_run", "is silent, and the lane is about sound")
    if lane.about_sound and not receipt.qsound_known:
        yield NoCredit("qsound_unknown", "had a stand-in QSound image, and the lane is about sound")


def _irregularities(receipt: RunReceipt) -> Iterator[str]:
    if unmet := [name for name, met in attrs.asdict(receipt.conditions).items() if not met]:
        yield f"lacks these conditions of an evidence run: {', '.join(unmet)}"
    if receipt.id.lower().startswith("diagnostic"):
        yield "has the id of a diagnostic run"
    if not (is_sha256(receipt.mame_sha256) and is_sha256(receipt.qsound_sha256)):
        yield "does not pin both MAME and the QSound image"
    if (receipt.speed_percent or 0) > _FASTEST:
        yield f"went at {receipt.speed_percent:.0f}% speed"
    options = _options(receipt.arguments)
    for name, value in options:
        muted = name in ("video", "sound") and value == "none"
        hurried = name == "speed" and value not in ("1", "1.0")
        if muted or hurried or (name in _STEERING and value != ""):
            yield f"gave MAME the option -{name}"
    names = {name for name, _ in options}
    replayed, recorded = bool(names & {"playback", "pb"}), bool(names & {"record", "rec"})
    if replayed != (receipt.evidence_class == "evidence_replay") or not (replayed or recorded):
        yield f"did not give MAME the input options of {receipt.evidence_class}"


def _options(words: Sequence[str]) -> list[tuple[str, str | None]]:
    """Each option's name, and the word after it."""
    pairs = zip(words, [*words[1:], None], strict=False)
    return [(word.lstrip("-"), following) for word, following in pairs if word.startswith("-")]


def _on_disk(files: Files, receipt: RunReceipt) -> Iterator[NoCredit]:
    yield from _unauthorised(files, receipt)
    folder = f"{run_folder(receipt.id)}/"
    if stray := [pin.path for pin in receipt.artifacts if not pin.path.startswith(folder)]:
        yield NoCredit("artifact_foreign", f"claims {stray[0][:200]}, which is not in {folder}")
    yield from _changed(files, receipt.artifacts)


def _unauthorised(files: Files, receipt: RunReceipt) -> Iterator[NoCredit]:
    request, authorisation = receipt.request, receipt.authorisation
    if request is None or authorisation is None or request.path == authorisation.path:
        yield NoCredit("not_authorised", "has no request with a separate authorisation")
        return
    yield from _changed(files, (request, authorisation))
    try:
        asked, allowed = (files.parsed(pin.path, _fields) for pin in (request, authorisation))
    except PortError as error:
        yield NoCredit("not_authorised", f"has an unreadable request: {error.cause[:300]}")
        return
    if other := [key for key in REQUESTED if asked.get(key) != plain(getattr(receipt, key))]:
        yield NoCredit("not_authorised", f"differs from its request in {', '.join(other)}")
    if allowed.get("request_sha256") != request.sha256:
        yield NoCredit("not_authorised", "carries the authorisation of another request")


def _fields(file: Snapshot) -> Mapping[str, object]:
    return data if isinstance(data := file.json(), dict) else {}


def _changed(files: Files, pins: Sequence[Pin]) -> Iterator[NoCredit]:
    for pin in pins:
        if (state := pin_state(files, pin)) != "intact":
            how: str = state
            try:
                path_inside(files.root, pin.path)
            except PortError:
                how = "behind a link, or outside the workspace"
            yield NoCredit(f"artifact_{state}", f"pins {pin.path[:200]}, which is {how}")
