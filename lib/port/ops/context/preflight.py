"""Check every pinned input of a port, or of the whole workspace."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

import attrs

from port.core.errors import PortError
from port.core.progress import tracked
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.evidence.acceptance import model
from port.evidence.acceptance.candidate import find_candidate
from port.evidence.acceptance.read import read_runs
from port.ops.context.model import PinLine, PinState, Preflight
from port.ops.context.pins import file_pin, set_pin
from port.ops.context.port_parts import PortParts, chosen_ports, parts_of
from port.ops.context.state import PortState, states_of
from port.ops.context.text import clip
from port.ops.context.verdict import as_finding, not_done, shortened
from port.ops.support.declare import context_tool
from port.workspace import build_receipts
from port.workspace.port_toml import Workspace

_REMEDIES = {
    "altered": "Put the pinned file back; if the change is meant, build or pin again.",
    "missing": "Put it back, or build again.",
    "unreadable": "Its line in the list says why.",
}
_OF_RECEIPTS = ("set_altered", "build_stale", "candidate_replaced")
_UNCHECKED = {
    "outside": "they lie outside the server's folders",
    "unpinned": "port.toml pins no hash for them",
}


@context_tool("pins")
def preflight_status(
    workspace: Workspace, port: str | None = None, *, hashing: bool = True
) -> Result[Preflight]:
    """Are the pinned sets, sources, outputs and evidence present and right?

    Args:
        port: Default: all.
        hashing: False is quicker, and cannot pass.
    """
    all_parts = [parts_of(workspace, name) for name in chosen_ports(workspace, port)]
    sets = tuple(workspace.sets) if port is None else all_parts[0].sets
    lines = [set_pin(workspace, name, hashing) for name in tracked("hashing sets", sets)]
    lines += (line for name in sets for line in _lost_hints(workspace, name))
    for parts in all_parts:
        lines += (*_of_build(workspace, parts, hashing), *_of_runs(workspace, parts, hashing))
    lines = sorted(dict.fromkeys(lines), key=lambda line: get_args(PinState).index(line.state))
    named = {s: [clip(n.name, 80) for n in lines if n.state == s] for s in get_args(PinState)}
    findings = [
        Finding(f"pin_{state}", "blocker", some(names, 3), f"{len(names):,} {state}.", remedy)
        for state, remedy in _REMEDIES.items()
        if (names := named[state])
    ]
    if hashing:
        states = states_of(workspace, port)
        findings += () if findings else _receipt_blockers(states)
        findings += not_done(states)
    gaps = [Gap(some(named[state], 3), why) for state, why in _UNCHECKED.items() if named[state]]
    if not hashing:
        gaps.append(Gap("every hash", "hashing is off, so the files were only looked for"))
    if not lines:
        gaps.append(Gap("any pin", "nothing is pinned"))
    if sets:
        why = "a set's own pin is of its program"
        gaps.append(Gap("graphics and sound that no build has read", why, needed=False))
    record = Preflight(hashing, dict(Counter(line.state for line in lines)), Listing.of(lines))
    scope = f"the {counted(len(lines), 'pin')} of {port or 'the workspace'}, and no port's verdict"
    return conclude(record, findings, Coverage(scope, (), tuple(gaps)), {})


def _receipt_blockers(states: Sequence[PortState]) -> Iterator[Finding]:
    """A build's receipt pins more than files: its ports, its claims and its plan."""
    blockers = (one for state in states for one in state.blockers if one.code in _OF_RECEIPTS)
    if one := next(blockers, None):
        yield shortened(as_finding(one))


def _lost_hints(workspace: Workspace, name: str) -> Iterator[PinLine]:
    """Symbol files and traces have no pin, but their set does not load without them."""
    recipe = workspace.recipe(name)
    for path in (*recipe.symbols, *recipe.traces):
        if workspace.may_read(path) and not path.exists():
            yield PinLine("hints", os.path.relpath(path, workspace.root), "missing")


def _of_build(workspace: Workspace, parts: PortParts, hashing: bool) -> Iterator[PinLine]:
    if parts.build is None:
        return
    try:
        receipt = build_receipts.read_build_receipt(workspace.files(), parts.build)
    except PortError as error:
        path = build_receipts.receipt_path(parts.build)
        yield PinLine("output", path, "unreadable", clip(error.cause, 400))
        return
    if receipt is None:
        return
    pinned = [
        *((PinLine("source", path, "intact"), sha256) for path, sha256 in receipt.sources.items()),
        (PinLine("candidate", receipt.out, "intact"), receipt.candidate_sha256),
        *((PinLine("output", one.path, "intact"), one.sha256) for one in receipt.companions),
    ]
    for line, sha256 in pinned:
        found = file_pin(workspace, line, sha256, hashing=hashing)
        if found.state == "altered":  # for another build with the same `out` it may be intact
            found = attrs.evolve(found, why=f"{found.why}, which the build {parts.build} pins")
        yield found


def _of_runs(workspace: Workspace, parts: PortParts, hashing: bool) -> Iterator[PinLine]:
    """Check the runs that could close a lane. Without hashing, the newest names the candidate."""
    files = workspace.files()
    runs = (run.receipt for run in read_runs(files).values() if isinstance(run, model.SealedRun))
    own = [r for r in runs if r.port == parts.port and r.evidence_class in model.CLOSING]
    candidate = find_candidate(workspace, files, parts.port, hashing)
    if candidate.path and candidate.build is None and candidate.sha256 is None and hashing:
        yield PinLine(
            "candidate", candidate.path, "unreadable", clip(candidate.why_unknown or "", 400)
        )
    if not own:
        return
    sha256 = candidate.sha256 or max(own, key=lambda run: run.started).candidate_sha256
    for run in tracked("hashing artifacts", [r for r in own if r.candidate_sha256 == sha256]):
        for pin in filter(None, (run.request, run.authorisation, *run.artifacts)):
            line = PinLine("artifact", pin.path, "intact")
            yield file_pin(workspace, line, pin.sha256, hashing=hashing)
