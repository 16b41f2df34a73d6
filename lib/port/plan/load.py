"""From a workspace and a config to the planner's inputs."""

import os
from collections.abc import Callable
from pathlib import Path

from port.core.errors import ArgumentError
from port.core.read import Snapshot, read_inside
from port.measure.rom import Rom
from port.plan.config import BUILDS, parse_config
from port.plan.inputs import Inputs
from port.records.allocations import read_ledger
from port.records.names import is_id
from port.records.workspace import Workspace

MATERIAL_LIMIT = 128 << 20


def build_ids(root: Path) -> list[str]:
    return sorted(path.stem for path in (root / BUILDS).glob("*.toml") if is_id(path.stem))


def read_config(workspace: Workspace, build: str) -> Snapshot:
    path = f"{BUILDS}/{build}.toml"
    if not is_id(build) or not os.path.lexists(workspace.root / path):
        known = ", ".join(build_ids(workspace.root)[:12])
        remedy = f"Try {known}." if known else f"Write one as {BUILDS}/ID.toml."
        raise ArgumentError(f"no build config has the id {build[:80]!r}", remedy)
    return Snapshot(path, read_inside(workspace.root, path).data)


def load_inputs(
    workspace: Workspace,
    build: str,
    file: Snapshot | None = None,
    rom: Callable[[str], Rom] | None = None,
) -> Inputs:
    """`file` stands in for the config that the workspace has under the id `build`."""
    config = parse_config(file or read_config(workspace, build), workspace)
    return Inputs(
        build,
        config,
        rom or workspace.rom,
        lambda path: read_inside(workspace.root, path, MATERIAL_LIMIT),
        read_ledger(workspace.root, config.ledger_name),
    )
