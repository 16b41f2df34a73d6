"""Find a port's candidate, the built set as it is on disk now, and the build that it comes from."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from port.core.errors import FileError, PortError
from port.core.paths import located
from port.core.read import Snapshot
from port.core.result import Finding
from port.core.words import some
from port.evidence.acceptance.model import Candidate, contract_path
from port.evidence.acceptance.read import read_contract
from port.workspace.build_receipts import (
    BuildReceipt,
    read_build_receipt,
    readable_receipts,
    stale_inputs,
)
from port.workspace.files import Files
from port.workspace.names import BUILDS, is_id, spelled
from port.workspace.port_toml import Workspace


@attrs.frozen
class CandidateOrigin:
    path: str | None  # of a candidate that the contract names as a set or a path
    build: str | None  # it has a config, or else a receipt whose config is gone
    rivals: tuple[str, ...] = ()  # if several builds could be the port's, and so none is


def origin_of(workspace: Workspace, files: Files, port: str, named: str | None) -> CandidateOrigin:
    """`named` is the contract's candidate. Even a path is checked against the port's build."""
    configs = list(filter(is_id, files.stems(BUILDS, ".toml")))
    try:
        receipts = readable_receipts(files)
    except PortError:  # whoever needs one says what is wrong with their folder
        receipts = {}
    path = None
    if named and (entry := workspace.sets.get(workspace.set_id(named))):
        path = entry.path
    elif named and (build := spelled(named, configs or receipts, "build")) in {*configs, *receipts}:
        return CandidateOrigin(None, build)
    elif named:
        path = named
    writers = [name for name, one in receipts.items() if _is_same(workspace, one.out, path)]
    for builds in (configs, list(receipts)):
        own = [name for name in builds if name == port]
        carriers = [n for n in builds if _has_port(workspace, files, n, receipts.get(n), port)]
        for group in (own, carriers, builds):
            if found := [name for name in group if name in writers]:
                return _one_of(path, found)
        if found := own or carriers:
            return _one_of(path, found)
    return CandidateOrigin(path, None)


def _one_of(path: str | None, builds: list[str]) -> CandidateOrigin:
    return (
        CandidateOrigin(path, None, tuple(builds))
        if builds[1:]
        else CandidateOrigin(path, builds[0])
    )


def _is_same(workspace: Workspace, out: str, path: str | None) -> bool:
    if path is None:
        return False
    try:
        one, other = (os.path.realpath(located(workspace.root, each)) for each in (out, path))
    except (PortError, ValueError):
        return False
    return one == other


def _has_port(
    workspace: Workspace, files: Files, build: str, receipt: BuildReceipt | None, port: str
) -> bool:
    """Whether the build has the port's fighter, by its config or else its last receipt."""
    try:
        config = files.parsed(f"{BUILDS}/{build}.toml", Snapshot.toml)
    except PortError:
        return receipt is not None and port in receipt.ports
    entry = workspace.ports.get(port)
    wanted = entry and _folded(entry.host, entry.donor, entry.fighter)
    return any(
        _folded(one.get("port")) == _folded(port)
        or _folded(config.get("host"), one.get("donor"), one.get("fighter")) == wanted
        for one in _fighters(config)
    )


def _fighters(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    tables = config.get("fighters")
    return [t for t in tables.values() if isinstance(t, dict)] if isinstance(tables, dict) else []


def _folded(*values: object) -> tuple[object, ...]:
    return tuple(value.casefold() if isinstance(value, str) else value for value in values)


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
