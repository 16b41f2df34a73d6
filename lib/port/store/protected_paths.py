"""Refuse an output path that names one of a workspace's sets or records."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from port.core.errors import FileError, PortError
from port.core.paths import nameable, real_path
from port.evidence.acceptance import model
from port.evidence.facts.model import REGISTRY
from port.workspace.allocations import LEDGERS
from port.workspace.names import BUILDS, WORKSPACE_FILE
from port.workspace.port_toml import open_workspace

_RECORDS = (
    REGISTRY,
    LEDGERS,
    model.CONTRACTS,
    model.LEDGERS,
    model.REQUESTS,
    model.RUNS,
    "receipts",
)


def protect_workspaces(out: Path, root: Path | None = None) -> None:
    """Refuse a set or a record of the workspace at `root`, around `out` or around this folder."""
    if not nameable(out).is_file():
        return
    real = real_path(out)
    around = (*([root] if root else []), *real.parents, Path.cwd(), *Path.cwd().parents)
    for folder in dict.fromkeys(map(real_path, around)):
        if not os.path.lexists(folder / WORKSPACE_FILE):
            continue
        for path, what in _kept(folder):
            if path.exists() and any(map(path.samefile, (real, *real.parents))):
                raise FileError(
                    f"{out} would replace {what} of the workspace in {folder}",
                    "Nothing was changed. Choose another output name.",
                )


def _kept(root: Path) -> Iterator[tuple[Path, str]]:
    yield root / WORKSPACE_FILE, f"the {WORKSPACE_FILE}"
    yield from ((root / name, "a record") for name in _RECORDS)
    yield from ((path, "a build config") for path in (root / BUILDS).glob("*.toml"))
    with contextlib.suppress(PortError):  # a damaged port.toml names no sets
        workspace = open_workspace(root)
        for name, entry in workspace.sets.items():
            recipe = workspace.recipe(name)
            if entry.sha256 or not entry.base:  # an unpinned hack is still being made
                yield recipe.path, f"the set {name}"
            yield from ((path, "a hint file") for path in (*recipe.symbols, *recipe.traces))
