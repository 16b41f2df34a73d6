"""From a config to a package."""

import os
from collections.abc import Iterable
from pathlib import Path

import attrs

from port.build.compose import compose
from port.build.package.format import (
    KIND,
    PACKAGE_FORMAT,
    Needed,
    Package,
    content_sha256,
    package_text,
)
from port.build.package.writes import Describer, replay
from port.build.run import as_written, assembled
from port.core.errors import PatchError
from port.core.result import Result, conclude
from port.core.version import VERSION
from port.ops.check import CONTROLS
from port.ops.declare import noting, vouched
from port.plan.draft import Step
from port.plan.load import find_config, load_inputs
from port.plan.model import Plan
from port.plan.run import make_plan
from port.records.given import checked
from port.records.spared import spare_workspaces
from port.records.workspace import Workspace
from port.store.atomic import write_bytes


@attrs.frozen
class NeededSet:
    id: str
    name: str
    sha256: str


@attrs.frozen
class Packaged:
    build: str
    written: bool
    out: str | None = None
    copied_bytes: int = 0  # which the player's own sets supply
    changed_bytes: int = 0  # among those, by relocation
    new_bytes: int = 0
    needs: tuple[NeededSet, ...] = ()


@checked
def create_package(
    workspace: Workspace,
    config: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    steps: Iterable[Step] = (),
) -> Result[Packaged]:
    """Write what `build_set` would build as a package, which holds no bytes of the games."""
    spare_workspaces(Path(out), workspace.root)
    workspace = noting(workspace, [])
    build, file = find_config(workspace, config)
    planned = make_plan(assembled(workspace, load_inputs(workspace, build, file)), tuple(steps))
    plan, findings, coverage = planned.result, planned.findings, planned.coverage
    record, scope = Packaged(build, False), f"packaging {build}; nothing was written"
    if plan.complete:
        package = _package(workspace, plan)
        read = [path for rom in plan.sets.values() for path in rom.image.sources]
        read += (workspace.root / name for name in (file.name, *planned.meta.inputs))
        write_bytes(Path(out), package_text(package).encode(), read)
        record, scope = _record(package, Path(out)), f"packaging {build} as it was planned"
        said, gaps = as_written(planned)
        findings, coverage = tuple(said), attrs.evolve(coverage, not_examined=tuple(gaps))
    result = conclude(record, findings, attrs.evolve(coverage, scope=scope), planned.meta.inputs)
    return vouched(result, CONTROLS)


def _package(workspace: Workspace, plan: Plan) -> Package:
    games = {name: rom.image for name, rom in plan.sets.items()}
    describer = Describer(games)
    writes = tuple(
        describer.write(edit) for edits in (plan.edits, plan.tile_edits) for edit in edits
    )
    made = compose(plan.host.image, plan.board, *replay(writes, games))
    if made.files != compose(plan.host.image, plan.board, plan.edits, plan.tile_edits).files:
        raise PatchError(f"the package would not rebuild {plan.build}", "Report this fault.")
    used = {plan.config.host, *(part.copy.set for w in writes for part in w.parts if part.copy)}
    return Package(
        format=PACKAGE_FORMAT,
        build=plan.build,
        title=plan.config.title,
        host=plan.config.host,
        board=plan.board,
        content_sha256=content_sha256(made),
        sets={name: _needed(workspace, name, used) for name in sorted(used)},
        writes=writes,
        grow_to=plan.config.grow_to,
        kind=KIND,
        portkernel=VERSION,
    )


def _needed(workspace: Workspace, name: str, used: set[str]) -> Needed:
    image, recipe = workspace.rom(name).image, workspace.recipe(name)
    files = image.identity().files if image.identity else ()
    return Needed(
        name=image.name,
        sha256=image.sha256,
        board=image.board,
        set=recipe.set,
        base_address=recipe.base_address,
        layout=recipe.layout,
        base=next((base for base in workspace.lineage(name)[1:2] if base in used), None),
        files={file.name: file.crc32 for file in files if file.crc32 is not None},
    )


def _record(package: Package, out: Path) -> Packaged:
    parts = [part for write in package.writes for part in write.parts]
    copies = [part.copy for part in parts if part.copy]
    return Packaged(
        build=package.build,
        written=True,
        out=str(out),
        copied_bytes=sum(copy.size for copy in copies),
        changed_bytes=sum(len(change) for copy in copies for change in copy.changes.values()),
        new_bytes=sum(len(part.new or b"") for part in parts),
        needs=tuple(NeededSet(name, one.name, one.sha256) for name, one in package.sets.items()),
    )
