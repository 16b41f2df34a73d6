"""Assemble the sources that a config names. The planner links what comes out."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from port.build.assembler_pitfalls import misreadings
from port.core.errors import FileError, SourceError
from port.core.paths import path_inside
from port.core.read import read_inside
from port.plan.config.build import BuildConfig
from port.plan.load import MATERIAL_LIMIT
from port.plan.material.objects import MAGIC
from port.plan.material.units import INCLUDED
from port.rig.toolchain import AssemblyFailed, assemble_object
from port.workspace.port_toml import Workspace

_MOST_LINES = 40
_INCLUDE = re.compile(r'(?i)\.include\s*"([^"\n]+)"')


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
        text = source.decode("utf-8-sig", "replace")
        faults += _misread(shown, text, entry.defines)
        try:
            made = assemble_object(source, shown, workspace.root, search, entry.defines)
        except AssemblyFailed as error:
            faults += error.cause.splitlines()
            continue
        included = [_inside(workspace.root, shown, path) for path in made.included]
        for path, text_of_it in _included_sources(workspace.root, text, included):
            faults += _misread(path, text_of_it, entry.defines)
        objects |= {name: made.object, name + INCLUDED: "\n".join(included).encode()}
    if faults:
        more = [f"and {len(faults) - _MOST_LINES} more"] if len(faults) > _MOST_LINES else []
        lines = ["the source has faults:", *faults[:_MOST_LINES], *more]
        remedy = "Correct it and build again. It is read in GNU as syntax, not Motorola's."
        raise SourceError("\n".join(lines), remedy)
    return objects


def _misread(name: str, text: str, defines: Mapping[str, int]) -> list[str]:
    return [f"{name}:{line}: Error: {fault}" for line, fault in misreadings(text, defines)]


def _included_sources(root: Path, text: str, read: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The path and text of each file in `read` that .include names, at any depth."""
    texts, left = [text], set(read)
    for each in texts:
        names = {PurePosixPath(name).name for name in _INCLUDE.findall(each)}
        for path in sorted(path for path in left if PurePosixPath(path).name in names):
            left.remove(path)
            texts.append(read_inside(root, path, MATERIAL_LIMIT).data.decode(errors="replace"))
            yield path, texts[-1]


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
