"""From a config to a package."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np

from port.build.compose import compose
from port.build.leak_search import (
    RUN,
    Haystack,
    Sample,
    Search,
    files_of,
    views_of,
    workspace_games,
)
from port.build.package.format import (
    KIND,
    PACKAGE_FORMAT,
    Needed,
    Package,
    Write,
    content_sha256,
    package_text,
)
from port.build.package.writes import describe, replay
from port.build.run import as_written, assembled, free_analyses
from port.build.steps import steps_left_out
from port.core.collector import collector_paused
from port.core.errors import PatchError
from port.core.result import Finding, Result, conclude
from port.core.version import VERSION
from port.core.words import some
from port.ops.check import CONTROLS
from port.ops.support.declare import recording_loads, with_receipts
from port.plan.draft import Step
from port.plan.load import find_config, load_inputs
from port.plan.model import Edit, Plan, TileEdit
from port.plan.run import make_plan
from port.rom.containers import Container
from port.rom.image import Image
from port.rom.patches.files import holds_patches
from port.store.outputs import write_output
from port.store.protected_paths import protect_workspaces
from port.workspace.argument_checks import checked
from port.workspace.build_receipts import last_receipt
from port.workspace.port_toml import Workspace

_ALLOW = "For a package that you will not publish, add --allow-game-bytes."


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


@attrs.frozen
class _Taken:
    """A game's bytes that the package would hold."""

    purpose: str
    sets: tuple[str, ...]  # the one with most comes first
    size: int
    is_art: bool

    @property
    def cause(self) -> str:
        how = "cut anew, flipped or recoloured" if self.is_art else "from a file or reordered"
        whose = " or ".join(f"the set {name}" for name in self.sets)
        return (
            f"{self.purpose} holds at least {self.size:,} bytes of {whose}, {how}, "
            "which a package cannot copy"
        )

    @property
    def remedy(self) -> str:
        if self.is_art:
            return (
                "It can copy only tiles that are unchanged, so port the fighter or draw your own."
            )
        return (
            "It can copy from the program and the graphics as `portkernel dump` writes them, so "
            "cut the bytes from a dump and keep their order."
        )


@collector_paused()
@checked
def create_package(
    workspace: Workspace,
    config: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    steps: Iterable[Step] = (),
    allow_game_bytes: bool = False,
    force: bool = False,
) -> Result[Packaged]:
    """Write what `build_set` would build as a package, which holds no bytes of the games.

    Args:
        allow_game_bytes: Write it although it holds some, for private use.
        force: Replace a file at `out` that portkernel did not write.
    """
    protect_workspaces(Path(out), workspace.root)
    workspace = recording_loads(workspace, [])
    build, file = find_config(workspace, config)
    steps = tuple(steps)
    planned = make_plan(assembled(workspace, load_inputs(workspace, build, file)), steps)
    plan, findings, coverage = planned.result, planned.findings, planned.coverage
    record, scope = Packaged(build, False), f"packaging {build}; nothing was written"
    if left_out := steps_left_out(last_receipt(workspace.files(), build), steps):
        findings = (left_out, *findings)
    elif plan.complete:
        free_analyses(plan)
        games, writes, taken = _described(workspace, plan)
        if taken and not allow_game_bytes:
            others = [one.purpose for one in taken[1:]]
            cause = taken[0].cause + (f", and so for {some(others)}" if others else "")
            raise PatchError(cause, f"Nothing was written. {taken[0].remedy} {_ALLOW}")
        package = _package(workspace, plan, games, writes)
        read = [path for rom in plan.sets.values() for path in rom.image.sources]
        read += (workspace.root / name for name in (file.name, *planned.meta.inputs))
        write_output(
            Path(out), package_text(package).encode(), read, force=force, shareable=not taken
        )
        record, scope = _record(package, Path(out)), f"packaging {build} as it was planned"
        said, gaps = as_written(planned)
        said += map(_also_needs, sorted(package.sets.keys() - plan.sets.keys()))
        said += (
            Finding("package_holds_game_bytes", "warning", t.purpose, f"{t.cause}.", t.remedy)
            for t in taken
        )
        findings, coverage = tuple(said), attrs.evolve(coverage, not_examined=tuple(gaps))
    result = conclude(record, findings, attrs.evolve(coverage, scope=scope), planned.meta.inputs)
    return with_receipts(result, CONTROLS)


def _package(
    workspace: Workspace, plan: Plan, games: dict[str, Image], writes: tuple[Write, ...]
) -> Package:
    edits, tiles = replay(writes, games)
    made = compose(plan.host.image, plan.board, edits, tiles)
    if _written(edits, tiles) != _written(plan.edits, plan.tile_edits):
        raise PatchError(f"the package would not rebuild {plan.build}", "Report this fault.")
    used = {plan.config.host, *(part.copy.set for w in writes for part in w.parts if part.copy)}
    for name in used - plan.sets.keys():  # a hack that is kept as patches needs its bases
        if holds_patches(Container(workspace.recipe(name).path)):
            used.update(workspace.lineage(name))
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


def _written(edits: Iterable[Edit], tiles: Iterable[TileEdit]) -> list[tuple[object, ...]]:
    return [*((e.address, e.view, e.data) for e in edits), *((e.tile, e.data) for e in tiles)]


def _described(
    workspace: Workspace, plan: Plan
) -> tuple[dict[str, Image], tuple[Write, ...], list[_Taken]]:
    """New material is searched in every set of the workspace, and what one has becomes a copy.

    What cannot become one is listed, once for each purpose.
    """
    games = {name: rom.image for name, rom in plan.sets.items()}
    named, base = dict(games), plan.host.program.base
    sheets = plan.config.sheets.items()
    repaints = {f"sheets.{n}.tiles": plan.config.host for n, s in sheets if s.replace is not None}
    edits: tuple[Edit | TileEdit, ...] = (*plan.edits, *plan.tile_edits)

    def has_new_bytes(game: Haystack) -> bool:
        search = Search([sample for _, sample in _new_material(writes, base)])
        return any(marked.any() for marked in search.runs(game))

    writes, taken = describe(edits, games, repaints), list[_Taken]()
    if not any(_new_material(writes, base)) and not any(_new_tiles(writes, plan.tile_edits)):
        return games, writes, []
    for name, image in itertools.chain(named.items(), workspace_games(workspace, without=named)):
        is_hack = name not in named and bool(workspace.sets[name].base)
        if name not in named and has_new_bytes(Haystack(name, views_of(image), False, is_hack)):
            games[name] = workspace.rom(name).image
            writes = describe(edits, games, repaints)
    for name, image in itertools.chain(named.items(), workspace_games(workspace, without=named)):
        is_hack = name not in named and bool(workspace.sets[name].base)
        game = Haystack.of(name, image, files_of(image), named=name in named, is_hack=is_hack)
        taken += _taken(game, writes, plan)
    joined: dict[str, _Taken] = {}
    for one in sorted(taken, key=lambda one: -one.size):
        first = joined.get(one.purpose, one)
        joined[one.purpose] = attrs.evolve(first, sets=(*dict.fromkeys(first.sets + one.sets),))
    return games, writes, list(joined.values())


def _taken(game: Haystack, writes: Sequence[Write], plan: Plan) -> Iterator[_Taken]:
    new = list(_new_material(writes, plan.host.program.base))
    tiles = list(_new_tiles(writes, plan.tile_edits))
    for is_art, samples in ((False, new), (True, tiles)):
        search, sizes = Search([sample for _, sample in samples]), Counter[str]()
        marks = search.pixels(game) if is_art else search.marks(game)
        for (purpose, _), marked in zip(samples, marks, strict=True):
            sizes[purpose] += int(marked.sum())
        yield from (_Taken(purpose, (game.name,), n, is_art) for purpose, n in sizes.items() if n)


def _new_material(writes: Iterable[Write], base: int) -> Iterator[tuple[str, Sample]]:
    for write in writes:
        offset = write.at - (0 if write.view == "gfx" else base)
        for part in write.parts:
            if part.new and len(part.new) >= RUN:
                yield write.purpose, Sample(part.new, offset, any_order=write.view != "gfx")
            offset += part.copy.size if part.copy else len(part.new or b"")


def _new_tiles(writes: Iterable[Write], edits: Iterable[TileEdit]) -> Iterator[tuple[str, Sample]]:
    """The edits' tiles, each with the bytes that the package spells out."""
    for write, edit in zip((w for w in writes if w.view == "gfx"), edits, strict=True):
        held, at = np.ones(len(edit.data), np.bool_), 0
        for part in write.parts:
            if part.copy:
                held[at : at + part.copy.size] = False
                for offset, change in part.copy.changes.items():
                    held[at + offset : at + offset + len(change)] = True
            at += part.copy.size if part.copy else len(part.new or b"")
        if held.any():
            yield write.purpose, Sample(edit.data, write.at, held)


def _also_needs(name: str) -> Finding:
    return Finding(
        "package_needs_set",
        "note",
        name,
        f"The set {name} has some of the new material, so the package copies it from there.",
        f"Players need that set too. If it is your own earlier build, give [sets.{name}] a base.",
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
