"""Where a build's set goes, and what it may replace there."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from port.build.compose import output_name
from port.core.errors import FileError
from port.core.paths import path_inside
from port.core.result import Finding
from port.plan.model import Plan
from port.records.builds import BuildReceipt
from port.records.workspace import Workspace

OUT = "out"


def output_path(
    workspace: Workspace, plan: Plan, receipts: Mapping[str, BuildReceipt], inputs: Iterable[Path]
) -> Path:
    """From the workspace's folder. Outside out/, only what a build wrote is replaced."""
    default = Path(OUT, output_name(plan.host.image, plan.board))
    out = default if plan.config.out is None else Path(plan.config.out)
    if not out.name or not str(out).isprintable():
        raise FileError(f"out: {plan.config.out!r} is not a file's name", f'Try "{default}".')
    path = path_inside(workspace.root, out)
    remedy = "Name another file with `out` at the top of the config."
    if any(path.is_relative_to(os.path.realpath(source)) for source in inputs):
        raise FileError(f"out: {out} is an input of this build", remedy)
    if os.path.lexists(path) and all(one.out != out.as_posix() for one in receipts.values()):
        for name in workspace.sets:
            if path.is_relative_to(os.path.realpath(workspace.recipe(name).path)):
                raise FileError(f"out: {out} is the set {name}, which no build wrote", remedy)
        if out.parts[0] != OUT:
            raise FileError(f"out: {out} is already there, and no build wrote it", remedy)
    return out


def sharers(build: str, out: Path, receipts: Mapping[str, BuildReceipt]) -> Iterator[Finding]:
    for other, receipt in receipts.items():
        if other != build and receipt.out == out.as_posix():
            yield Finding(
                "output_shared",
                "warning",
                out.as_posix(),
                f"{other} builds to the same file, and this set takes its place.",
                f'To keep both, add out = "{OUT}/{build}/{out.name}" at the top of the config.',
            )
