"""A port's candidate: the set that lies on disk now, whatever a receipt says was built."""

import os
from pathlib import Path

from port.core.errors import FileError, PortError
from port.records.acceptance.model import Candidate, contract_path
from port.records.acceptance.read import read_contract
from port.records.files import Files
from port.records.workspace import Workspace


def candidate_path(workspace: Workspace, files: Files, port: str) -> Path:
    return _located(workspace, _spelled(workspace, files, port))


def find_candidate(
    workspace: Workspace, files: Files, port: str, hashing: bool = True
) -> Candidate:
    """Never raises: what went wrong is in `why_unknown`."""
    spelled = None
    try:
        spelled = _spelled(workspace, files, port)
        if not hashing:
            return Candidate(spelled, None, "hashing is off")
        return Candidate(spelled, files.set_sha256(_located(workspace, spelled)))
    except PortError as error:
        return Candidate(spelled, None, str(error).rstrip("."))


def _spelled(workspace: Workspace, files: Files, port: str) -> str:
    named = read_contract(files, port).candidate if files.exists(contract_path(port)) else None
    if named in workspace.sets:
        return workspace.sets[named].path
    build = named or port
    if built := _built(files, build):
        return built
    if files.exists(f"builds/{build}.toml"):
        raise FileError(f"{build} has not been built", f"Run `portkernel build {build}`.")
    if named is None:
        raise FileError(
            f"no build has the id {port}",
            f'Name its set in {contract_path(port)}, as in candidate = "out/mvsc.zip".',
        )
    return named


def _built(files: Files, build: str) -> str | None:
    return None


def _located(workspace: Workspace, spelled: str) -> Path:
    return workspace.root / os.path.expanduser(spelled)  # noqa: PTH111 (it never raises)
