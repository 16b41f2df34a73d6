"""Assemble the sources that a config names. The planner links what comes out."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from port.core.errors import FileError, FormatError
from port.core.paths import path_inside
from port.core.read import read_inside
from port.plan.config import BuildConfig
from port.plan.load import MATERIAL_LIMIT
from port.plan.material.objects import MAGIC
from port.plan.material.units import INCLUDED
from port.records.workspace import Workspace
from port.rig.toolchain import AssemblyFailed, assemble_object

_MOST_LINES = 40


def objects_for(workspace: Workspace, config: BuildConfig) -> Mapping[str, bytes]:
    """The planner's `Inputs.objects`. One error lists the faults of every source."""
    objects: dict[str, bytes] = {}
    faults: list[str] = []
    for name, entry in config.code.items():
        if entry.file is None:
            source, shown, search = (entry.source or "").encode(), f"code.{name}.source", "."
        else:
            try:
                file = read_inside(workspace.root, entry.file, MATERIAL_LIMIT)
            except FileError:
                continue  # the planner says so, along with all else that is wrong
            source = file.text().encode() if file.is_utf16 else file.data
            shown, search = entry.file, str(PurePosixPath(entry.file).parent)
        if source.startswith(MAGIC):
            continue
        try:
            made = assemble_object(source, shown, workspace.root, search, entry.defines)
        except AssemblyFailed as error:
            faults += error.cause.splitlines()
            continue
        included = [_inside(workspace.root, shown, path) for path in made.included]
        objects |= {name: made.object, name + INCLUDED: "\n".join(included).encode()}
    if faults:
        more = [f"and {len(faults) - _MOST_LINES} more"] if len(faults) > _MOST_LINES else []
        lines = ["the assembler reports:", *faults[:_MOST_LINES], *more]
        raise FormatError("\n".join(lines), "Correct the source and build again.")
    return objects


def _inside(root: Path, source: str, path: str) -> str:
    """From the workspace's folder. A build that read anything else could not be repeated."""
    relative = Path(os.path.relpath(os.path.realpath(root / path), root))
    try:
        path_inside(root, relative)
    except FileError:
        raise FileError(
            f"{source} includes {path}, which lies outside the workspace",
            "Copy it into the workspace.",
        ) from None
    return relative.as_posix()
