"""Load the planner's inputs from a workspace and a config."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.core.errors import ArgumentError, FileError
from port.core.paths import path_from, path_inside, real_path
from port.core.read import TEXT_LIMIT, Snapshot, read_given, read_inside
from port.plan.config.build import BUILDS, parse_config
from port.plan.inputs import Inputs
from port.workspace.allocations import read_ledger
from port.workspace.names import is_id, spelled, toml_ids
from port.workspace.port_toml import Workspace

MATERIAL_LIMIT = 128 << 20


def build_ids(root: Path) -> list[str]:
    return toml_ids(root / BUILDS)


def build_id(workspace: Workspace, build: str) -> str:
    """As its config's file spells it."""
    return spelled(build, build_ids(workspace.root), "build")


def read_config(workspace: Workspace, build: str) -> Snapshot:
    path = f"{BUILDS}/{build_id(workspace, build)}.toml"
    if not is_id(build) or not os.path.lexists(workspace.root / path):
        known = ", ".join(build_ids(workspace.root)[:12])
        remedy = f"Try {known}." if known else f"Write one as {BUILDS}/ID.toml."
        raise ArgumentError(f"no build config has the id {build[:80]!r}", remedy)
    return Snapshot(path, read_inside(workspace.root, path).data)


def find_config(workspace: Workspace, config: str | os.PathLike[str]) -> tuple[str, Snapshot]:
    """A config's id and text, from its id or its path. Its name is its path from the workspace."""
    if isinstance(config, str) and is_id(config):
        return build_id(workspace, config), read_config(workspace, config)
    path = Path(config)
    if not os.path.lexists(path) and path.stem in build_ids(workspace.root):
        raise ArgumentError(
            f"there is no file {path}", f"For the one in {BUILDS}/, give {path.stem}."
        )
    file = read_given(path, TEXT_LIMIT)
    if not is_id(path.stem):
        raise ArgumentError(
            f"{path.stem[:80]!r} cannot be a build's id",
            "Name the config with up to 64 letters, digits, - and _, and the ending .toml.",
        )
    name = path_from(workspace.root, real_path(path))
    return build_id(workspace, path.stem), Snapshot(name, file.data)


def no_files(path: str) -> Snapshot:
    raise ArgumentError(
        f"a config that is given as text cannot name a file, such as {path[:80]!r}",
        f"Save it as {BUILDS}/ID.toml, and give its id.",
    )


def inputs_of_text(workspace: Workspace, build: str, file: Snapshot) -> Inputs:
    """An agent's text must not choose which files are read."""
    if not is_id(build):
        raise ArgumentError(
            f"{build[:80]!r} is not an id", "Use up to 64 letters, digits, - and _."
        )
    return attrs.evolve(load_inputs(workspace, build, file), file=no_files)


def load_inputs(
    workspace: Workspace,
    build: str,
    file: Snapshot | None = None,
    rom: Callable[[str], Rom] | None = None,
) -> Inputs:
    """`file` stands in for the config that the workspace has under the id `build`."""
    config = parse_config(file or read_config(workspace, build), workspace)
    return Inputs(
        build_id(workspace, build),
        config,
        rom or workspace.rom,
        functools.partial(_material, workspace),
        read_ledger(workspace.root, config.ledger_name),
    )


def _material(workspace: Workspace, path: str) -> Snapshot:
    if not workspace.may_read(path_inside(workspace.root, path)):
        raise FileError(f"{path} lies outside the folders that may be read")
    return read_inside(workspace.root, path, MATERIAL_LIMIT)
