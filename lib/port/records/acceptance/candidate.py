"""A port's candidate: the set that lies on disk now, whatever a receipt says was built."""

import os
from collections.abc import Iterator
from pathlib import Path

from port.core.errors import FileError, PortError
from port.core.paths import located
from port.core.result import Finding
from port.core.words import some
from port.records.acceptance.model import Candidate, contract_path
from port.records.acceptance.read import read_contract
from port.records.builds import BuildReceipt, read_build_receipt, stale_inputs
from port.records.files import Files
from port.records.names import BUILDS, is_id, spelled
from port.records.workspace import Workspace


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
    """A failed rebuild leaves the last set in place, which must not pass for today's sources."""
    if candidate.sha256 is None or (receipt := _origin(workspace, files, port)[1]) is None:
        return
    remedy = f"Run `portkernel build {receipt.build}`. Lanes stay closed if the set is the same."
    if receipt.candidate_sha256 != candidate.sha256:
        message = f"This is not the set that {receipt.build} built."
        yield Finding("candidate_replaced", "blocker", receipt.out, message, remedy)
    if changes := stale_inputs(workspace, files, receipt):
        message = f"The set is older than its sources: {some(changes)}."
        yield Finding("candidate_outdated", "blocker", receipt.out, message, remedy)


def _origin(workspace: Workspace, files: Files, port: str) -> tuple[str, BuildReceipt | None]:
    """Where it lies, and the build that the workspace expects it from."""
    named = read_contract(files, port).candidate if files.exists(contract_path(port)) else None
    build = spelled(named, files.stems(BUILDS, ".toml"), "build") if named else port
    entry = workspace.sets.get(workspace.set_id(named or ""))
    path = entry.path if entry else named
    if entry is None and is_id(build):
        if receipt := read_build_receipt(files, build):
            return receipt.out, receipt
        if files.exists(f"{BUILDS}/{build}.toml"):
            raise FileError(f"{build} has not been built", f"Run `portkernel build {build}`.")
    if path is None:
        raise FileError(
            f"no build has the id {port}",
            f'Name its set in {contract_path(port)}, as in candidate = "out/mvsc.zip".',
        )
    own = read_build_receipt(files, port)  # naming its output by path does not shake it off
    real = os.path.realpath
    same = own and real(located(workspace.root, own.out)) == real(located(workspace.root, path))
    return path, own if same else None
