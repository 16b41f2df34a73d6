"""Find and hash a port's candidate: the built set as it is on disk now."""

from collections.abc import Iterator
from pathlib import Path

from port.core.errors import FileError, PortError
from port.core.paths import located
from port.core.result import Finding
from port.core.words import some
from port.evidence.acceptance.model import Candidate, contract_path
from port.evidence.acceptance.origin import origin_of
from port.evidence.acceptance.read import read_contract
from port.workspace.build_receipts import BuildReceipt, read_build_receipt, stale_inputs
from port.workspace.files import Files
from port.workspace.port_toml import Workspace


def candidate_path(workspace: Workspace, files: Files, port: str) -> Path:
    return located(workspace.root, _origin(workspace, files, port)[0])


def find_candidate(
    workspace: Workspace, files: Files, port: str, hashing: bool = True
) -> Candidate:
    """Never raises: what went wrong is in `why_unknown`."""
    given = build = None
    try:
        given, receipt = _origin(workspace, files, port)
        build = receipt.build if receipt else None
        if not hashing:
            return Candidate(given, None, "hashing is off", build)
        return Candidate(given, files.set_sha256(located(workspace.root, given)), None, build)
    except PortError as error:
        return Candidate(given, None, str(error).rstrip("."), build)


def build_findings(
    workspace: Workspace, files: Files, port: str, candidate: Candidate
) -> Iterator[Finding]:
    """Block a candidate that was replaced, or is older than its sources."""
    if candidate.sha256 is None or (receipt := _origin(workspace, files, port)[1]) is None:
        return
    remedy = f"{receipt.rebuild} Lanes stay closed if the set is the same."
    if receipt.candidate_sha256 != candidate.sha256:
        message = f"This is not the set that {receipt.build} built."
        cure = remedy
        if (path := candidate.path or receipt.out) != receipt.out:
            cure = f'Copy {receipt.out} there, or make candidate = "{receipt.build}".'
        yield Finding("candidate_replaced", "blocker", path, message, cure)
    if changes := stale_inputs(workspace, files, receipt):
        message = f"The set is older than its sources: {some(changes)}."
        yield Finding("candidate_outdated", "blocker", receipt.out, message, remedy)


def _origin(workspace: Workspace, files: Files, port: str) -> tuple[str, BuildReceipt | None]:
    """The candidate's path, and the receipt of the build that should have written it."""
    named = read_contract(files, port).candidate if files.exists(contract_path(port)) else None
    origin = origin_of(workspace, files, port, named)
    receipt = read_build_receipt(files, origin.build) if origin.build else None
    if origin.path:
        return origin.path, receipt
    if receipt:
        return receipt.out, receipt
    if build := origin.build:
        raise FileError(f"{build} has not been built", f"Run `portkernel build {build}`.")
    remedy = f'Name its build in {contract_path(port)}, as in candidate = "BUILD".'
    if origin.rivals:
        raise FileError(f"{some(origin.rivals)} all have the fighter of {port}", remedy)
    remedy += " For a set that was made elsewhere, give its path."
    raise FileError(f"no build has the id {port}, or has its fighter", remedy)
