"""Summarise a plan for `check`: what goes where, without the bytes."""

import attrs

from port.boards.cps2.graphics import TILE_SIZE
from port.core.address import Address, Tile, hex_address
from port.core.result import Listing, Result
from port.plan.model import CopiedFrom, Edit, Plan, SoundCall, TileEdit
from port.rom.image import View
from port.workspace.allocations import Claim


@attrs.frozen
class PlannedEdit:
    start: Address
    end: Address
    view: View
    purpose: str
    copied_from: str | None  # a set and an address; None for new material


@attrs.frozen
class PlannedTiles:
    start: Tile
    end: Tile
    purpose: str
    copied_from: str | None


@attrs.frozen
class Label:
    name: str
    address: Address


@attrs.frozen
class EntrySize:
    """What one entry of the config comes to."""

    entry: str
    bytes_: int
    tiles: int


@attrs.frozen
class BuildCheck:
    build: str
    host: str
    board: str
    ledger: str
    buildable: bool  # nothing blocks it, and nothing was left unplanned
    bytes_written: int
    tiles_written: int
    entries: tuple[EntrySize, ...]
    edits: Listing[PlannedEdit]
    tile_edits: Listing[PlannedTiles]
    claims: Listing[Claim]
    labels: Listing[Label]
    sound_calls: Listing[SoundCall]


def checked_plan(planned: Result[Plan]) -> Result[BuildCheck]:
    """The answer of `check`. It holds neither the plan's bytes nor its ROMs."""
    dumps = (one for rom in planned.result.sets.values() for one in rom.controls)
    meta = attrs.evolve(planned.meta, controls=tuple(dumps))
    summary = _summary(planned.result)
    return Result(planned.status, planned.findings, planned.coverage, meta, summary)


def _summary(plan: Plan) -> BuildCheck:
    shares: dict[str, list[int]] = {}
    for edit in plan.edits:
        shares.setdefault(edit.owner.entry, [0, 0])[0] += len(edit.data)
    for tiles in plan.tile_edits:
        shares.setdefault(tiles.owner.entry, [0, 0])[1] += len(tiles.data) // TILE_SIZE
    entries = tuple(EntrySize(name, *sizes) for name, sizes in sorted(shares.items()))
    return BuildCheck(
        build=plan.build,
        host=plan.config.host,
        board=plan.board,
        ledger=plan.config.ledger_name,
        buildable=plan.complete,
        bytes_written=sum(share.bytes_ for share in entries),
        tiles_written=sum(share.tiles for share in entries),
        entries=entries,
        edits=Listing.of(map(_edit, plan.edits)),
        tile_edits=Listing.of(map(_tiles, plan.tile_edits)),
        claims=Listing.of(plan.claims),
        labels=Listing.of(Label(*pair) for pair in sorted(plan.labels.items())),
        sound_calls=Listing.of(plan.sound_calls),
    )


def _origin(source: CopiedFrom | None) -> str | None:
    return f"{source.set} {hex_address(source.start)}" if source else None


def _edit(edit: Edit) -> PlannedEdit:
    return PlannedEdit(edit.address, edit.range.end, edit.view, edit.purpose, _origin(edit.source))


def _tiles(edit: TileEdit) -> PlannedTiles:
    end = edit.tile + len(edit.data) // TILE_SIZE
    return PlannedTiles(edit.tile, end, edit.purpose, _origin(edit.source))
