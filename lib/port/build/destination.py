"""Where a build's set goes, and whose work it must not replace."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from port.build.compose import output_name
from port.core.errors import ArgumentError, FileError, PortError
from port.core.paths import located, path_inside
from port.plan.model import Plan
from port.workspace.build_receipts import BuildReceipt
from port.workspace.files import Files
from port.workspace.names import BUILDS
from port.workspace.port_toml import Workspace

OUT = "out"


def output_path(
    workspace: Workspace, plan: Plan, receipts: Mapping[str, BuildReceipt], inputs: Iterable[Path]
) -> Path:
    """From the workspace's folder. It is never an input, nor a set that no build wrote."""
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
    return out


def spare_other_builds(
    root: Path, build: str, out: Path, receipts: Mapping[str, BuildReceipt]
) -> None:
    """Refuse to replace the set that another config built."""
    sharing = {n: one for n, one in receipts.items() if _is_same(root / one.out, root / out)}
    if not sharing.keys() - {build}:
        return
    try:
        found = Files(root).set_sha256(root / out)
    except PortError:  # no build wrote it
        return
    makers = [name for name, one in sharing.items() if one.candidate_sha256 == found]
    if makers and build not in makers:
        raise FileError(
            f"{out.as_posix()} is the set that {makers[0]} built, and {build} would replace it",
            f'Nothing was changed. To keep both, add out = "{OUT}/{build}/{out.name}" at the top '
            "of the config. To replace it, build with --force.",
        )


def refuse_namesake(root: Path, build: str, config: str, last: BuildReceipt | None) -> None:
    """An id owns claims and a receipt, so it stands for one config. That one may be moved."""
    for other in (f"{BUILDS}/{build}.toml", *([last.config] if last else [])):
        if (path := located(root, other)).exists() and not _is_same(path, located(root, config)):
            raise ArgumentError(
                f"{config} and {other} would both be the build {build}, and each would replace "
                "the other's claims and receipt",
                "Nothing was changed. Give one of them another file name.",
            )


def _is_same(one: Path, other: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return one.samefile(other)
    return False
