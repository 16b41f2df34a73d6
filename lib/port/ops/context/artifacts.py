"""List retained files and receipts by id, and check each against its pinned hash."""

from collections.abc import Iterator, Mapping

import attrs

from port.core.errors import ArgumentError, PortError
from port.core.progress import tracked
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.evidence.acceptance import model
from port.evidence.acceptance.candidate import find_candidate
from port.evidence.acceptance.read import read_runs
from port.ops.context.model import Artifact, ArtifactLine, ArtifactLookup, Pinning, PinState
from port.ops.context.notes import is_note
from port.ops.context.state import states_of
from port.ops.context.text import clip, file_id
from port.ops.context.verdict import not_done
from port.ops.support.declare import context_tool
from port.workspace import build_receipts
from port.workspace.memo import WorkspaceMemo
from port.workspace.names import is_id
from port.workspace.port_toml import Workspace, memo_of, remembered
from port.workspace.sealed import RESTORE

_SEAL = "seal"  # the role under which a run's receipt pins itself
_MOST_PINS = 4  # shown; all are compared


@attrs.frozen
class ArtifactCatalogue:
    lines: Mapping[str, ArtifactLine]  # by id
    pins: Mapping[str, list[Pinning]]  # by path
    broken: Mapping[str, str]  # receipts that cannot be read, by path, and why


@remembered
def catalogue_of(workspace: Workspace) -> ArtifactCatalogue:
    """Every pinned file, and every other in a subfolder. Files in the root are settings."""
    memo = memo_of(workspace)
    pins: dict[str, list[Pinning]] = {}
    broken: dict[str, str] = {}
    for path, pin in _pinnings(memo, broken):
        if "\0" not in path:
            pins.setdefault(path, []).append(pin)
    files = memo.index.files
    loose = (path for path, s in files.items() if s.regular and "/" in path and not is_note(path))
    lines = (
        ArtifactLine(file_id(path), path, files[path].size if path in files else None, path in pins)
        for path in sorted({*pins, *loose})
    )
    return ArtifactCatalogue({line.id: line for line in lines}, pins, broken)


def _pinnings(memo: WorkspaceMemo, broken: dict[str, str]) -> Iterator[tuple[str, Pinning]]:
    for name, run in tracked("listing artifacts", list(read_runs(memo.files).items())):
        path = model.receipt_path(name)
        if isinstance(run, PortError):
            broken[path] = run.cause
            continue
        one = run.receipt
        about = clip(one.evidence_class, 40), one.port, one.candidate_sha256
        yield path, Pinning(file_id(path), _SEAL, run.seal, *about)
        for pin in filter(None, (one.request, one.authorisation, *one.artifacts)):
            yield pin.path, Pinning(file_id(path), clip(pin.role, 40), pin.sha256, *about)
    for name in build_receipts.built_ids(memo.files):
        path = build_receipts.receipt_path(name)
        try:
            built = memo.files.parsed(path, build_receipts.parse_build_receipt)
        except PortError as error:
            broken[path] = error.cause
            continue
        by = file_id(path)
        yield built.out, Pinning(by, "candidate", built.candidate_sha256, whole_set=True)
        yield built.config, Pinning(by, "config", built.config_sha256)
        yield from ((file, Pinning(by, "material", sha)) for file, sha in built.material.items())
        yield from ((c.path, Pinning(by, c.kind, c.sha256)) for c in built.companions)


@context_tool("matches")
def artifact_lookup(
    workspace: Workspace, artifact: str | None = None, *, query: str | None = None
) -> Result[ArtifactLookup]:
    """Check a retained file against its pin, or find its id.

    Args:
        artifact: An id.
        query: Parts of its name, its role or its hash.
    """
    if artifact is not None and query is not None:
        raise ArgumentError("both an id and a query were given", "Give one of them.")
    catalogue = catalogue_of(workspace)
    words = (query or "").casefold().split()

    def matches(line: ArtifactLine) -> bool:
        pins = catalogue.pins.get(line.path, ())
        said = f"{line.id} {line.path.casefold()}"
        return all(w in said or any(_is_of(w, pin) for pin in pins) for w in words)

    if artifact is not None:
        found = [line_named(workspace, artifact)]
    else:
        found = sorted(filter(matches, catalogue.lines.values()), key=lambda one: not one.pinned)
    if len(found) != 1:
        gap = Gap("their hashes", "name one artifact to check it")
        coverage = Coverage(f"the names of {counted(len(found), 'artifact')}", (), (gap,))
        return conclude(ArtifactLookup(None, Listing.of(found)), (), coverage, {})
    checked = examine(workspace, found[0])
    record = ArtifactLookup(checked.result, Listing.of(found))
    findings = (*checked.findings, *not_done(states_of(workspace)))
    return conclude(record, findings, checked.coverage, checked.meta.inputs)


def _is_of(word: str, pin: Pinning) -> bool:
    hashes = (pin.sha256, pin.candidate_sha256 or "") if len(word) >= 8 else ()
    named = word in (pin.role, (pin.port or "").casefold(), pin.evidence_class)
    return named or any(sha256.startswith(word) for sha256 in hashes)


def line_named(workspace: Workspace, name: str) -> ArtifactLine:
    if line := catalogue_of(workspace).lines.get(name):
        return line
    refusal = "" if is_id(name) else "Paths are refused. "
    remedy = f"{refusal}artifact_lookup with `query` finds an artifact's id by its name."
    raise ArgumentError(f"no artifact has the id {name[:80]!r}", remedy)


def examine(workspace: Workspace, line: ArtifactLine) -> Result[Artifact]:
    """A pass says that the file is the pinned one, and nothing of what it holds."""
    catalogue, files = catalogue_of(workspace), workspace.files()
    pins, path = catalogue.pins.get(line.path, []), clip(line.path, 200)
    state: PinState = "intact" if pins else "unpinned"
    sha256, fault = None, catalogue.broken.get(line.path)
    try:
        whole_set = any(pin.whole_set for pin in pins)
        sha256 = files.set_sha256(files.root / line.path) if whole_set else files.sha256(line.path)
    except PortError as error:
        state, fault = "unreadable" if files.exists(line.path) else "missing", error.cause
    wrong = [pin for pin in pins if pin.role != _SEAL and pin.sha256 != sha256]
    if any(pin.whole_set and pin.sha256 == sha256 for pin in pins):
        wrong = []  # several builds may write one set
    if sha256 and (fault or wrong):
        state = "altered"
        fault = fault or f"It is {sha256[:12]}, and {wrong[0].by} pins {wrong[0].sha256[:12]}."
    findings = list(_evidence_warnings(workspace, pins[0], path)) if pins else []
    if fault:
        built = pins and not any(pin.evidence_class for pin in pins)
        remedy = "If the change is meant, build again." if built else RESTORE
        findings.append(Finding(f"artifact_{state}", "blocker", path, clip(fault, 300), remedy))
    gaps = (Gap("its hash", "no receipt pins it"),) * (state == "unpinned")
    shown = tuple(dict.fromkeys((*wrong, *pins)))[:_MOST_PINS]
    record = Artifact(line.id, path, line.size, sha256, state, shown)
    coverage = Coverage(f"the hash of {path}, not what it says", (), gaps)
    return conclude(record, findings, coverage, {path: sha256} if sha256 else {})


def _evidence_warnings(workspace: Workspace, pin: Pinning, path: str) -> Iterator[Finding]:
    """Warn if the file is from a diagnostic run or an older candidate."""
    remedy = "evidence_matrix says what counts."
    if pin.evidence_class and pin.evidence_class not in model.CLOSING:
        message = f"It is from a run of the class {pin.evidence_class}, which closes nothing."
        yield Finding("not_evidence", "warning", path, message, remedy)
    if pin.port and pin.candidate_sha256:
        now = find_candidate(workspace, workspace.files(), pin.port)
        if now.sha256 != pin.candidate_sha256:
            message = f"It is of {pin.candidate_sha256[:12]}, not the candidate of {pin.port}."
            yield Finding("other_candidate", "warning", path, message, remedy)
