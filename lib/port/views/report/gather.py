"""Gather a report's contents from the operations. Nothing is measured here."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.sprites import STOCK_TILES
from port.core.collector import collector_paused
from port.core.errors import PortError
from port.fighters.lookup import fighter_id
from port.ops.capacity import capacity
from port.ops.check import CONTROLS
from port.ops.context.build_state import plan_of
from port.ops.context.port_parts import chosen_ports
from port.ops.context.state import PortState, state_of
from port.ops.context.verdict import about_ports
from port.ops.support.declare import recording_loads, with_receipts
from port.plan.config.build import BuildConfig
from port.plan.report import BuildCheck
from port.views.report.fighters import Fighter, donor_id, fighters_of, title_of
from port.views.report.gallery import Gallery, gallery_of
from port.views.report.grid import IdGrid, grid_of
from port.views.report.missing import Missing, attempt
from port.views.report.sites import SiteReview, review_of
from port.views.report.space import Bank, Map, banks_of, map_of
from port.views.report.stages import Stage, stages_of
from port.views.result import evidence
from port.workspace.allocations import Claim, read_ledger
from port.workspace.port_toml import Workspace


@attrs.frozen
class Tiles:
    map: Map
    banks: Sequence[Bank]


@attrs.frozen
class Portrait:
    fighter: Fighter
    gallery: Gallery | Missing
    review: SiteReview | Missing


@attrs.frozen
class Report:
    root: Path
    state: PortState
    evidence: str  # behind the verdict
    title: str
    host: str | None  # a set's id
    board: str | None
    stages: Sequence[Stage]
    program: Map | Missing
    claims_caveat: str  # what the maps leave out
    grid: IdGrid | Missing
    tiles: Tiles | Missing
    portraits: Sequence[Portrait]
    sets: Mapping[str, str]  # the SHA-256 of each program that was read, by set
    sources: tuple[Path, ...]

    @property
    def holds_art(self) -> bool:
        return any(isinstance(one.gallery, Gallery) for one in self.portraits)


@collector_paused()
def gather(workspace: Workspace, port: str) -> Report:
    """Only a port that does not exist is an error."""
    roms: list[Rom] = []
    workspace = recording_loads(workspace, roms).memoised()
    state = state_of(workspace, *chosen_ports(workspace, port))
    build, entry = state.parts.build, workspace.ports.get(state.port)
    config = state.parts.config if isinstance(state.parts.config, BuildConfig) else None
    plan = (
        attempt(lambda: with_receipts(plan_of(workspace, build).check, CONTROLS))
        if build
        else Missing("The port has no build config.")
    )
    check = None if isinstance(plan, Missing) else plan.result
    fighters = fighters_of(workspace, state.port, config)
    host_id = config.host if config else entry.host if entry else None
    host = (
        attempt(lambda: workspace.rom(host_id))
        if host_id
        else Missing("Neither port.toml nor a config that can be read names the port's host.")
    )
    ledger = config.ledger_name if config else host_id
    claims, caveat = _claims(workspace, ledger, build, check)
    board = check.board if check else config.board if config else entry.board if entry else None
    program: Map | Missing
    grid: IdGrid | Missing
    tiles: Tiles | Missing
    if isinstance(host, Missing):
        program = grid = tiles = host
    else:
        program = attempt(lambda: _program(host, claims, build))
        grid = attempt(lambda: grid_of(host, _ids(host, fighters, claims, build), check))
        tiles = attempt(lambda: _tiles(host, claims, build, board))
    portraits = [_portrait(workspace, fighter) for fighter in fighters]
    return Report(
        root=workspace.root,
        state=state,
        evidence=evidence(about_ports(None, [state]).meta.controls),
        title=(config and config.title) or _title(workspace, state.port, fighters),
        host=host_id,
        board=board,
        stages=stages_of(state, fighters, plan),
        program=program,
        claims_caveat=caveat,
        grid=grid,
        tiles=tiles,
        portraits=portraits,
        sets={name: pin for name in state.parts.sets if (pin := _hash(workspace, name))},
        sources=tuple(path for rom in roms for path in rom.image.sources),
    )


def _title(workspace: Workspace, port: str, fighters: Sequence[Fighter]) -> str:
    names = ", ".join(fighter.name for fighter in fighters)
    return f"{names} in {title_of(workspace, fighters[0].entry.host)}" if names else port


def _hash(workspace: Workspace, name: str) -> str | None:
    rom = attempt(lambda: workspace.rom(name))
    return None if isinstance(rom, Missing) else rom.image.sha256


def _claims(
    workspace: Workspace, ledger: str | None, build: str | None, check: BuildCheck | None
) -> tuple[list[Claim], str]:
    """The ledger as it would be after this build."""
    own = list(check.claims) if check else []
    caveat = ""
    if check and not check.buildable:
        caveat = "The plan is not whole, so this build may come to claim more than is shown."
    elif build and not check:
        caveat = "There is no plan, so this build's claims are those of its last run."
    try:
        held = read_ledger(workspace.root, ledger).claims if ledger else ()
    except PortError as error:
        return own, f"The ledger's claims are not shown: {error}"
    return [*own, *(claim for claim in held if not (check and claim.is_from(check.build)))], caveat


def _program(host: Rom, claims: Sequence[Claim], build: str | None) -> Map:
    census = capacity(host).result
    limit = None if census.program.limit is None else (census.program.limit, "the key's limit")
    own = (claim for claim in claims if claim.space == "program")
    return map_of(census.regions, own, build, unit="byte", limit=limit)


def _tiles(host: Rom, claims: Sequence[Claim], build: str | None, board: str | None) -> Tiles:
    regions = capacity(host, tiles=True, board=board).result.tile_regions[:]
    own = (claim for claim in claims if claim.space == "tiles")
    tiles = map_of(regions, own, build, unit="tile", limit=(STOCK_TILES, "bit 18"))
    return Tiles(tiles, banks_of(regions, tiles))


def _ids(
    host: Rom, fighters: Sequence[Fighter], claims: Sequence[Claim], build: str | None
) -> set[int]:
    """Those that the build claims, or else those that the port asks for."""
    claimed = {claim.start for claim in claims if (claim.space, claim.owner) == ("ids", build)}
    asked = (one.entry.host_id for one in fighters if one.entry.host_id is not None)
    found = (attempt(functools.partial(fighter_id, host, id)) for id in asked)
    return claimed or {id for id in found if not isinstance(id, Missing)}


def _portrait(workspace: Workspace, fighter: Fighter) -> Portrait:
    entry = fighter.entry
    gallery = attempt(lambda: gallery_of(workspace.rom(entry.donor), donor_id(workspace, entry)))
    return Portrait(fighter, gallery, review_of(fighter.measured))
