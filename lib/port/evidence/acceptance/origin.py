"""Decide which build and path a port's candidate comes from, for every verdict."""

import os
from collections.abc import Mapping
from typing import Any

import attrs

from port.core.errors import PortError
from port.core.paths import located
from port.core.read import Snapshot
from port.workspace.build_receipts import BuildReceipt, readable_receipts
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
