"""From a host and edits to the files of the new set. Nothing is read back or written here."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.graphics import SHUFFLE_BLOCK, TILE_SIZE, unshuffle
from port.boards.cps2.regions import split_regions
from port.boards.load import SET_BOARDS
from port.build.built_set import Made
from port.build.cartridge import with_checksum
from port.build.enlarge import enlarged
from port.core.errors import ArgumentError
from port.core.masks import distinct
from port.plan.apply import stored_program
from port.plan.model import Edit, TileEdit
from port.rom.catalogue import KnownSet
from port.rom.image import Image
from port.rom.lanes import place, write_back
from port.rom.layout import Layout

_ENDINGS = {"megadrive": ".md", "raw": ".bin"}
_UNIT = 8  # bytes that the shuffle keeps together


def mame_set(host: Image) -> KnownSet | None:
    name = host.identity().set if host.identity and host.board in SET_BOARDS else None
    return known_set(name) if name else None


def output_name(host: Image, board: str) -> str:
    """The name that its emulator wants. It refuses what cannot be built."""
    if host.board not in (*SET_BOARDS, *_ENDINGS):
        raise ArgumentError(
            f"{host.name} is a {host.board} set, which can be measured but not built",
            "Save its program with `portkernel dump`, and build on that as a raw image.",
        )
    if board not in (able := SET_BOARDS if host.board in SET_BOARDS else (host.board,)):
        raise ArgumentError(
            f"{host.name} is a {host.board} image, and cannot be built for {board!r}",
            f"Use board = {' or '.join(able)}.",
        )
    known, stem = mame_set(host), PurePath(host.name).stem
    return (known.name if known else stem) + _ENDINGS.get(board, ".zip")


def compose(
    host: Image,
    board: str,
    edits: Sequence[Edit],
    tile_edits: Sequence[TileEdit],
    name: str | None = None,
) -> Made:
    """`name` is that of an image that is one file."""
    default = output_name(host, board)
    name = name or default
    for edit in edits:
        host.program.read(edit.address, len(edit.data), edit.view)  # refuses what lies outside
    program = stored_program(host, edits)
    if not (host.layout and host.files):
        if tile_edits:
            raise ArgumentError(f"{tile_edits[0].purpose} writes tiles, and {host.name} has none")
        made = Made(board, {name: program}, {name: host.program.data}, edits=edits)
        return with_checksum(made) if board == "megadrive" else made
    known, before = mame_set(host), dict(host.files())
    end = max((edit.tile * TILE_SIZE + len(edit.data) for edit in tile_edits), default=0)
    layout = enlarged(host.layout, board, end, known.name if known else PurePath(host.name).stem)
    files = before | {p.name: b"\xff" * p.size for p in layout.files if p.name not in before}
    files |= split_regions(layout, {"program": program})
    if tile_edits:
        files |= dict(_with_tiles(layout, files, tile_edits))
    return Made(board, files, before, layout, known, edits=edits, tile_edits=tile_edits)


def _with_tiles(
    layout: Layout, files: dict[str, bytes], edits: Sequence[TileEdit]
) -> Iterator[tuple[str, bytes]]:
    """Only the files that hold an edit are touched, which spares shuffling the whole region."""
    for edit in edits:
        if edit.tile < 0 or len(edit.data) % TILE_SIZE:
            raise ArgumentError(f"{edit.purpose} does not write whole tiles")
    stored_at = np.arange(SHUFFLE_BLOCK // _UNIT, dtype=np.uint64)
    unshuffle(stored_at.view(np.uint8))
    per_tile, per_block = TILE_SIZE // _UNIT, len(stored_at)
    units = np.concatenate([e.tile * per_tile + np.arange(len(e.data) // _UNIT) for e in edits])
    places = units - units % per_block + stored_at[units % per_block].astype(np.intp)
    values = np.frombuffer(b"".join(edit.data for edit in edits), np.uint64)

    block, held = np.zeros(per_block, np.uint64), np.zeros(len(units), np.bool_)
    for part in layout.parts("graphics"):
        if (inside := (places >= part.start // _UNIT) & (places < part.end // _UNIT)).any():
            data = bytearray(files[part.name])
            for number in distinct(places[inside] // per_block).tolist():
                base, here = number * SHUFFLE_BLOCK, inside & (places // per_block == number)
                place(block.view(np.uint8), part, files[part.name], base)
                block[places[here] % per_block] = values[here]
                write_back(block.view(np.uint8), part, data, base)
            held |= inside
            yield part.name, bytes(data)
    if not held.all():
        raise ArgumentError(
            f"no graphics file of this {layout.board} set holds tile "
            f"{int(units[held.argmin()]) // per_tile:#07x}",
            "Put the tiles elsewhere, or build for an enlarged board.",
        )
